"""The study as the rules see it. Reading it changes nothing: whatever writes is a job."""

import os
import secrets
import shlex
import sys
from functools import cached_property
from pathlib import Path
from typing import Any

from burstlab.base.errors import UserError
from burstlab.base.messages import say
from burstlab.base.plugins import topics
from burstlab.base.project import PACKAGE, ROOT, SCRIPTS
from burstlab.design.creation import unwritten_study
from burstlab.design.study import Study
from burstlab.engine import delegate, variables
from burstlab.engine.custom_rules import CustomRules
from burstlab.engine.data import EXPERIMENTS, kinds_of_runs
from burstlab.engine.exits import exit_on_error
from burstlab.engine.recipes import Recipes, data_seen_by_driver
from burstlab.launch.profiles import scheduler_of_executor
from burstlab.launch.remaining_work import jobs_to_measure
from burstlab.ledger import topologies
from burstlab.ledger.packed import runs_due
from burstlab.ledger.scan import take_inventory
from burstlab.results.topic import NOTES
from burstlab.topics.notes.systems_named import check_systems


class Wiring:
    """Made each time that Snakemake reads the Snakefile."""

    def __init__(self, workflow: Any, study: Study, prefix: str, phase: str, batch: bool) -> None:
        self._workflow = workflow
        self.rules_before: set[str] = set()
        self.study = study
        self.prefix = prefix or None
        """The study's folder from the working folder, if they differ."""
        self.analyses = phase != "measure"
        self.custom = CustomRules(study)
        self.kept = {topic.name: topic.kept(study) for topic in topics() if topic.kept}

        self.command = secrets.token_hex(8)
        """Tells this command's jobs from earlier ones', whose receipts therefore never count."""
        self.request = f"work/requests/{self.command}.json"
        self.receipt = f"work/receipts/{self.command}/{{job}}.done"
        self.jobs: dict[str, list[str]] = {}
        self.inventory_is_stale = False
        if workflow.is_main_process:
            inventory = take_inventory(study.folder, read_only=True)
            for remark in check_systems(study, inventory) if self.analyses else ():
                say(remark)
            inventory = inventory.named(study.joined_names)
            if phase != "analyse":
                self.jobs = jobs_to_measure(study, inventory)
            is_saved = inventory.is_saved_as(study.work / "inventory.json")
            self.inventory_is_stale = bool(self.jobs) or not is_saved
            self.data = kinds_of_runs(study, inventory, bool(self.jobs) and batch)
            self.data |= {f"kept by {name}" for name, files in self.kept.items() if files}
        else:
            self.data = data_seen_by_driver(study.folder)
        self.receipts = [self.receipt.format(job=job) for job in self.jobs]
        self.priorities = {job: len(self.jobs) - place for place, job in enumerate(self.jobs)}
        self.runs_due = runs_due(study, measuring=bool(self.jobs))
        topology = study.config.analysis.topology.file
        self.topology_checksums = topologies.checksums(study.folder, topology)
        self.recipes = Recipes(study.folder, self.data, workflow.is_main_process)

        self.topics = {
            topic.name: topic
            for topic in topics()
            if not (topic.when or topic.kept) or self.data & {*topic.when, f"kept by {topic.name}"}
        }
        """Those that have data."""
        self.reported_topics = [t for t in topics() if t.name in self.topics or not t.optional]
        self.is_probed = EXPERIMENTS in self.data or not self.data - {NOTES}
        self.tables = [name for topic in self.topics.values() for name in topic.tables]
        standing_in = (name for topic in self.topics.values() for name in topic.stands_in_for)
        self.tables += [name for name in standing_in if name not in self.tables]
        reported = (name for topic in self.reported_topics for name in topic.tables)
        self.empty_tables = [name for name in reported if name not in self.tables]
        self.findings = [key for topic in self.topics.values() for key in topic.findings]
        self.figures = {
            name: figure
            for topic in self.topics.values()
            for name, figure in topic.figures.items()
            if self.data >= {*figure.needs, figure.experiment} - {""}
            and (not figure.when or self.data & {*figure.when})
        }

    @cached_property
    def rule_files(self) -> list[str]:
        """`bursts` comes first, so that any other file can name its rules' outputs."""
        names = sorted(self.topics, key=lambda name: name != "bursts")
        paths = (ROOT / "workflow" / "rules" / f"{name}.smk" for name in names)
        return [str(path) for path in paths if path.exists()]

    def own_rules(self) -> list[Any]:
        """Without those of a workflow that uses this one as a module."""
        return [rule for rule in self._workflow.rules if rule.name not in self.rules_before]

    def targets(self, *results: str) -> list[str]:
        """The inputs of `rule all`. Asking for a missing recipe is what reruns its step."""
        paths = [*results, *self.custom.outputs, *self.recipes.missing]
        paths = paths if self.analyses else self.receipts
        return [f"{self.prefix}/{path}" if self.prefix else path for path in paths]

    def snakemakes_own_folders(self) -> list[str]:
        """The folder of logs changes with every run. That of metadata is new if it was lost."""
        logs = Path(self._workflow.workdir_init, ".snakemake", "log")
        paths = map(os.path.relpath, filter(Path.exists, (self._workflow.persistence.path, logs)))
        return [path for path in paths if "{" not in path]  # That would start a wildcard.

    def step_command(self, wildcards: Any, output: Any) -> str:
        """The start of every shell line. Snakemake reruns nothing when a function of `output`
        changes, and another path to Python is no reason to."""
        start = [sys.executable, "-P", "-m", "burstlab.engine.step"]
        if any(str(way) == "conda" for way in self._workflow.deployment_settings.deployment_method):
            start[:1] = "env", f"PYTHONPATH={PACKAGE.parent}", "python"
        elif os.environ.get(delegate.VARIABLE):
            start = [sys.executable, "-I", "-S", delegate.__file__]
        return shlex.join([*start, self.prefix or "."])

    def scheduler(self) -> str:
        """Where the probes go. The executor is known only once the Snakefile has been read."""
        with exit_on_error():
            return scheduler_of_executor(self._workflow)

    def seconds_between_status_checks(self) -> float:
        settings = self._workflow.remote_execution_settings
        return float(settings.seconds_between_status_checks if settings else 0)


def wire(config: dict[str, Any], workflow: Any) -> Wiring:
    """From `--config study=DIR campaign=NAME`, a module's config, or the `burstlab` command."""
    stands_alone = workflow.modifier.is_main_snakefile()
    environment = os.environ if stands_alone else {}
    with exit_on_error():
        for key, variable in (("study", variables.STUDY), ("campaign", variables.CAMPAIGN)):
            # Snakemake has already turned 2026.10 into 2026.1, whatever quotes it had.
            if isinstance(config.get(key), int | float):
                raise UserError(f"Snakemake reads that {key} as a number; set {variable} instead")
        folder = Path(environment.get(variables.STUDY) or config.get("study", "study"))
        campaign = environment.get(variables.CAMPAIGN) or config.get("campaign")
        phase = environment.get(variables.PHASE, "both")
        is_new = not (folder / "config.yaml").exists()
        has_begun = phase == "measure" or not workflow.is_main_process
        read = Study.open_midway if has_begun else Study.open
        study = unwritten_study(folder, campaign) if is_new else read(folder, campaign)
        if workflow.is_main_process and phase != "analyse":
            study = study.for_measuring()

        # Snakemake creates a `workdir` as soon as it reads the name, and a module cannot have one.
        prefix = "" if stands_alone and not is_new else str(folder)
        if prefix and (".." in folder.parts or workflow.modifier.modify_path(prefix) != prefix):
            prefix = str(study.folder)  # No further prefix is put before an absolute path.
        if {"{", "}"} & set(prefix):
            raise UserError(f"Snakemake takes the braces in {prefix} for a wildcard; rename it")

        # For the cluster profiles' commands, and for the Snakemake inside an analysis job.
        os.environ["PATH"] = f"{SCRIPTS}{os.pathsep}{os.environ.get('PATH', os.defpath)}"
        os.environ["BURSTLAB_PYTHON"] = sys.executable
        os.environ[variables.STUDY] = str(study.folder)
        # Each `use rule` reads the Snakefile again, and all its rules must agree on their files.
        wirings: dict[object, Wiring] = vars(workflow).setdefault("burstlab_wirings", {})
        if (which := (study.folder, study.config.campaign)) not in wirings:
            wirings[which] = Wiring(workflow, study, prefix, phase, "scheduler" in config)
    wirings[which].rules_before = {rule.name for rule in workflow.rules}
    return wirings[which]
