"""The study as the rules see it: recipes, requests and receipts, all under `work/`."""

import contextlib
import hashlib
import json
import os
import secrets
import shlex
import sys
from itertools import product
from pathlib import Path
from typing import Any

from burstlab.base.commands import CommandFailed
from burstlab.base.errors import UserError
from burstlab.base.messages import ERROR_PREFIX
from burstlab.base.project import SCRIPTS
from burstlab.base.publish import write_if_changed
from burstlab.base.textfiles.text import read_bytes
from burstlab.design.creation import create_study
from burstlab.design.registry import EXPERIMENTS
from burstlab.design.study import Study
from burstlab.engine.fingerprint import Fingerprints
from burstlab.figures.catalog import (
    APPLICATIONS,
    OBSERVATIONS,
    PLACED_KERNEL,
    SEVERAL_HOSTS,
    Entry,
)
from burstlab.figures.stages import ALL_FIGURES, STAGES
from burstlab.formats.plan import PROBE
from burstlab.launch.remaining_work import outlook
from burstlab.ledger import topologies
from burstlab.ledger.inventory import Inventory, take_inventory
from burstlab.machine.schedulers.registry import SCHEDULERS
from burstlab.report.contents import TABLES
from burstlab.telemetry.kept import kept_files as kept_telemetry
from burstlab.topics.history.kept import kept_files

STUDY_VARIABLE = "BURSTLAB_STUDY"
CAMPAIGN_VARIABLE = "BURSTLAB_CAMPAIGN"
SCHEDULER_VARIABLE = "BURSTLAB_SCHEDULER"
PHASE_VARIABLE = "BURSTLAB_PHASE"
"""`measure` or `analyse`. Plain `snakemake` does both in one go."""

STEP = f"{shlex.quote(sys.executable)} -P -m burstlab.steps"
FINDINGS = [
    *("bottleneck", "stragglers", "write_sharing", "striping", "slow_components"),
    *("target_pattern", "predictable", "locality", "hour_of_day", "day_of_week"),
    "applications",
    "regression",
]
_EXPERIMENTS = "experiments beyond the daily probes"
_CHOSEN = "work/chosen.json"
"""What the driver decided from the state of the study, for the Snakemake inside a batch job."""


def _kinds_of_runs(study: Study, inventory: Inventory, batch_jobs_first: bool) -> set[str]:
    """What figures may need of the study's runs. The empty text stands for any run."""
    attempts = inventory.attempts_of(**study.selection)
    there = {*study.designs, *(attempt.key.experiment for attempt in attempts)}
    if there - {"daily"}:
        there.add(_EXPERIMENTS)
    if there:
        there.add("")
    if batch_jobs_first or any(attempt.hosts > 1 for attempt in attempts):
        there.add(SEVERAL_HOSTS)
        if "xgc_io" in there:
            there.add(PLACED_KERNEL)
    roles = {it.settings.ROLE for it in study.designs.values()} | {it.role for it in attempts}
    if roles - {PROBE}:
        there.add(APPLICATIONS)
    return there


def _asked(there: set[str]) -> list[str]:
    """A study of a history, of logs or of a census does not ask the experiments' questions."""
    if _EXPERIMENTS in there or not there:
        return FINDINGS
    return ["regression"] if OBSERVATIONS in there else []


class Wiring:
    """Made once, each time Snakemake reads the Snakefile."""

    def __init__(self, study: Study, phase: str, scheduler: str = "", writes: bool = True) -> None:
        """Without `writes`, as inside a batch job, the driver's files stay as they are."""
        self.study = study
        self._writes = writes
        self.fingerprints = Fingerprints(study.work)
        self.measures, self.analyses = phase != "analyse", phase != "measure"
        config = study.config
        self.analysis = config.analysis.model_dump(mode="json")
        self.selection = study.selection
        self.observations = kept_files(study.folder, study.imports)
        self.telemetry = kept_telemetry(study.folder)
        daily = getattr(config.experiments, "daily", None)
        self.daily_probes = list(product(daily.motifs, daily.directions)) if daily else []
        self.stages = {name: it.kept_files(study.folder) for name, it in STAGES.items()}
        self.stages_on = [name for name, files in self.stages.items() if files]
        self.receipts: list[str] = []
        self._chosen: dict[str, list[str]] = {"figures": [], "asked": [], "topologies": []}
        if writes:
            self._prepare(scheduler)
        elif self.analyses:
            self._chosen = json.loads((study.folder / _CHOSEN).read_text())
        self.figures = {it.name: it for it in ALL_FIGURES if it.name in self._chosen["figures"]}
        self.topologies = self._chosen["topologies"]
        on = [STAGES[name] for name in self.stages_on]
        self.findings = [*FINDINGS, *(key for stage in on for key in stage.findings)]
        self.tables = [*TABLES, *(table for stage in on for table in stage.tables)]
        self.asked = [*self._chosen["asked"], *self.findings[len(FINDINGS) :]]

    def _prepare(self, scheduler: str) -> None:
        study, config = self.study, self.study.config
        inventory = take_inventory(study.folder)
        if self.measures:
            ahead = outlook(study, inventory, scheduler)
            if ahead.refusals:
                raise UserError(f"nothing was started: {ahead.refusals[0]}")
            snapshot = study.snapshot()
            for job in ahead.schedule.jobs:
                self._request(snapshot, [vars(key) for key in job.keys])
        if self.receipts:
            image = {
                "container": config.container,
                "image": config.image,
                "programs": study.programs(),
                "command": secrets.token_hex(8),
            }
            self._write("work/requests/image.json", {"settings": image})
        batch_jobs = bool(self.receipts and scheduler)
        if batch_jobs:
            with contextlib.suppress(CommandFailed):
                if text := SCHEDULERS[scheduler].topology():
                    topologies.keep(study.folder, topologies.SLURM, text.encode())
        file = config.analysis.topology.file
        if path := topologies.configured_file(study.folder, file):
            topologies.keep(study.folder, topologies.CONFIGURED, read_bytes(path))
        if self.analyses:
            inventory.save(study.folder)
            there = _kinds_of_runs(study, inventory, batch_jobs) | {*self.stages_on}
            if "daily" in there or self.observations:
                there.add(OBSERVATIONS)
            self._chosen = {
                "figures": [entry.name for entry in ALL_FIGURES if entry.needs in there],
                "asked": _asked(there),
                "topologies": topologies.in_force(study.folder, configured=bool(file)),
            }
            self._write(_CHOSEN, self._chosen)

    def _write(self, path: str, document: object) -> str:
        write_if_changed(self.study.folder / path, json.dumps(document, indent=1))
        return path

    def _request(self, config: dict[str, Any], runs: list[dict[str, Any]]) -> None:
        """Ask for a job. Its receipt cannot be true, since these runs are not on disk."""
        digest = hashlib.sha256(json.dumps([config, runs, self.analyses]).encode()).hexdigest()
        name = f"run{runs[0]['run']}-{digest[:8]}"
        receipt = f"work/receipts/{name}.done"
        (self.study.folder / receipt).unlink(missing_ok=True)
        settings = {"config": config, "runs": runs, "analysis_follows": self.analyses}
        self._write(f"work/requests/{name}.json", {"settings": {**settings, "receipt": receipt}})
        self.receipts.append(receipt)

    def recipe(self, step: str, **settings: object) -> str:
        """A file that changes when, and only when, the step's settings or code do."""
        return self._recipe(step, [f"burstlab.steps.{step}"], settings)

    def _recipe(self, name: str, modules: list[str], settings: dict[str, object]) -> str:
        path = f"work/recipes/{name}.json"
        if self.analyses and self._writes:
            self._write(path, {"settings": settings, "code": self.fingerprints.of(*modules)})
        return path

    def figure_recipe(self, entry: Entry) -> str:
        modules = ["burstlab.steps.figure", f"burstlab.figures.{entry.name}"]
        settings = {"name": entry.name, "tables": entry.tables, **self.analysis["figures"]}
        settings["experiment"] = entry.needs if entry.needs in EXPERIMENTS else ""
        settings["synthetic"] = self.study.config.synthetic
        settings["names"] = self.study.config.report.names
        return self._recipe(f"figure-{entry.name}", modules, settings)


def wire(config: dict[str, Any], start: Path, is_driver: bool) -> Wiring:
    """From `--config study=DIR campaign=NAME`, or from what the `burstlab` command passes on."""
    try:
        for key, variable in (("study", STUDY_VARIABLE), ("campaign", CAMPAIGN_VARIABLE)):
            # Snakemake has already turned 2026.10 into 2026.1, whatever quotes it had.
            if not isinstance(config.get(key, ""), str):
                raise UserError(f"Snakemake reads that {key} as a number; set {variable} instead")
        folder = start / (os.environ.get(STUDY_VARIABLE) or str(config.get("study", "study")))
        if not (folder / "config.yaml").exists():
            create_study(folder, "quick")
        campaign = os.environ.get(CAMPAIGN_VARIABLE) or config.get("campaign")
        study = Study.open(folder, None if campaign is None else str(campaign))
        # For the cluster profiles' commands, and for the Snakemake inside an analysis job.
        os.environ["PATH"] = f"{SCRIPTS}{os.pathsep}{os.environ.get('PATH', os.defpath)}"
        os.environ["BURSTLAB_PYTHON"] = sys.executable
        os.environ[STUDY_VARIABLE] = str(study.folder)
        phase = os.environ.get(PHASE_VARIABLE, "both")
        if is_driver and phase != "analyse":
            study = study.for_measuring()
        scheduler = os.environ.get(SCHEDULER_VARIABLE) or config.get("scheduler", "")
        return Wiring(study, phase, scheduler, writes=is_driver)
    except (UserError, OSError) as error:
        print(f"{ERROR_PREFIX}{error}", file=sys.stderr, flush=True)
        raise SystemExit(1) from None
