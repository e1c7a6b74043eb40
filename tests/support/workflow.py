"""The real rule graph, run in this process.

Snakemake reads the real Snakefile, and each step gets what its rule's shell line hands it. Only the
scheduling is left out, which takes seconds and has its own tests in `workflow/`. Every step that a
target depends on runs, whether or not it is up to date.
"""

import contextlib
import json
import os
import shlex
from pathlib import Path
from unittest import mock

from snakemake import parser
from snakemake.api import SnakemakeApi
from snakemake.iocontainers import Namedlist
from snakemake.settings.types import OutputSettings, Quietness, ResourceSettings
from snakemake.utils import format as fill_in

from burstlab.base.plugins import topics
from burstlab.base.project import ROOT
from burstlab.config.load import read_yaml
from burstlab.engine import variables
from burstlab.engine.fingerprint import Fingerprints
from burstlab.engine.perform import call
from burstlab.results.catalog import table_in
from burstlab.results.tables import read_table


def table_of(folder, name):
    return read_table(table_in(folder, name))


def findings_of(folder):
    """The answers of the steps that have run, by their keys."""
    return {path.stem: json.loads(path.read_text()) for path in folder.glob("work/findings/*.json")}


def set_analysis(folder, **settings):
    """Change keys of the config's `analysis`."""
    config = json.loads(json.dumps(read_yaml(folder / "config.yaml")))
    config["analysis"] = (config.get("analysis") or {}) | settings
    (folder / "config.yaml").write_text(json.dumps(config, indent=1))


def _filled(paths, wildcards):
    """A rule's named inputs or outputs, for these wildcards."""

    def fill(value):
        value = getattr(value, "callable", None) or value
        if callable(value):
            return value(wildcards)
        if isinstance(value, str):
            return value.format_map(dict(wildcards.items())) if wildcards else str(value)
        return [fill(each) for each in value]

    return Namedlist(fromdict={name: fill(value) for name, value in paths.items()})


def _paths(named):
    return [path for value in named for path in ([value] if isinstance(value, str) else value)]


class _Graph:
    def __init__(self, workflow):
        self.wiring, self.done = workflow.globals["wiring"], set()
        self.jobs = {rule.name: (rule, Namedlist()) for rule in workflow.rules}
        for name in self.wiring.figures:
            self.jobs[f"figure-{name}"] = self.jobs["figure"][0], Namedlist(fromdict={"name": name})
        for name in ("all", "image", "probe", "recipes", "figure"):
            self.jobs.pop(name, None)
        self.makers = {
            path: name
            for name, (rule, wildcards) in self.jobs.items()
            for path in _paths(_filled(rule.output, wildcards))
        }
        for path, content in self.wiring.recipes.missing.items():
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            Path(path).write_text(json.dumps(content))

    def run(self, name):
        if name in self.done:
            return
        self.done.add(name)
        rule, wildcards = self.jobs[name]
        inputs, outputs = _filled(rule.input, wildcards), _filled(rule.output, wildcards)
        for path in _paths(inputs):
            if path in self.makers:
                self.run(self.makers[path])
        line = fill_in(
            rule.shellcmd.removesuffix("2> {log:q}"),
            input=inputs,
            output=outputs,
            params=Namedlist(fromdict={"step": "."}),
            threads=2,
        )
        call(shlex.split(line))


_fingerprints = Fingerprints(topic.package for topic in topics())
"""The code does not change while the tests run."""
_translated = {}


def _translate_once(path, workflow, linemap, rulecount):
    """Snakemake turns a rule file into Python at every reading, which outlasts most steps."""
    name = path.get_path_or_uri(secret_free=True)
    if (key := (name, Path(name).read_bytes(), rulecount)) not in _translated:
        lines = {}
        _translated[key] = parser.parse(path, workflow, lines, rulecount=rulecount), lines
    translation, lines = _translated[key]
    linemap.update(lines)
    return translation


def run_rules(folder, *names, **analysis):
    """Run these rules and all that they need. A figure's rule is called `figure-NAME`."""
    if analysis:
        set_analysis(folder, **analysis)
    environment = {variables.STUDY: str(Path(folder).resolve()), variables.PHASE: "analyse"}
    with (
        mock.patch.dict(os.environ, environment),
        mock.patch("snakemake.workflow.parse", _translate_once),
        mock.patch("burstlab.engine.recipes.Fingerprints", lambda _: _fingerprints),
        contextlib.chdir(folder),
        SnakemakeApi(OutputSettings(quiet={Quietness.ALL}, dryrun=True)) as api,
    ):
        workflow = api.workflow(ResourceSettings(cores=1), snakefile=ROOT / "Snakefile")._workflow
        graph = _Graph(workflow)
        for name in names:
            graph.run(name)
