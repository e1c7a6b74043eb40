"""Each kind of edit reruns exactly the rules that it concerns."""

import contextlib
import re
import shutil

import pytest

from support.preloaded import BLANK_FIGURES
from support.projects import copy_of_project, edit
from support.studies import burstlab, edit_config, steps_run

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("blank_figures")]

PACKAGE = "workflow/burstlab"
LIMITS = {f"figure-{name}" for name in ("many_pairs", "completion_times", "stragglers")}
LIMITS |= {"figure-write_sharing"}
SCORES = {f"figure-{name}" for name in ("components", "component_scores", "heat_map")}
SCORES |= {"figure-predictable", "figure-calendar"}
AFTER_A_FINDING = {"findings", "metrics", "report"}
AFTER_A_TABLE = {"methods", *AFTER_A_FINDING}
WITHOUT_PANDAS = {"empty_tables", "inventory"}


class Project:
    """A copy of the project, and a study that it has analysed."""

    def __init__(self, folder, finished):
        self.root, self.environment = copy_of_project(folder / "clone")
        self.study = shutil.copytree(finished, folder / "study")
        # So that there is a relative import to follow.
        (self.root / PACKAGE / "topics/limits/nearby.py").write_text("VALUE = 1\n")
        with (self.root / PACKAGE / "topics/limits/write_sharing.py").open("a") as module:
            module.write("from .nearby import VALUE\n")
        burstlab("analyse", self.study, env=self.environment | BLANK_FIGURES)

    def would_run(self, *words, **environment):
        done = burstlab("run", self.study, "--", *words, "-n", env=self.environment | environment)
        return set(re.findall(r"log: work/logs/(\S+)\.log", done.stdout + done.stderr)) - {
            "recipes"
        }

    @contextlib.contextmanager
    def edited(self, name, old, new):
        path = self.root / name
        original = path.read_text()
        edit(path, old, new)
        try:
            yield
        finally:
            path.write_text(original)


@pytest.fixture(scope="module")
def project(tmp_path_factory, finished):
    return Project(tmp_path_factory.mktemp("edits"), finished)


EDITS = {
    "a comment and a docstring": (
        f"{PACKAGE}/topics/limits/striping.py",
        '"""',
        '# A remark.\n"""Other words. ',
        set(),
    ),
    "an analysis": (
        f"{PACKAGE}/topics/limits/striping.py",
        "\nimport ",
        "\nimport os\nimport ",
        {"striping", *AFTER_A_TABLE},
    ),
    "a module that is imported relatively": (
        f"{PACKAGE}/topics/limits/nearby.py",
        "1",
        "2",
        {"write_sharing", *AFTER_A_TABLE},
    ),
    "a rule": (
        "workflow/rules/limits.smk",
        "--instances {input.instances:q} --table {output.table:q} ",
        "--table {output.table:q} --instances {input.instances:q} ",
        {"outliers", "bottleneck", *AFTER_A_TABLE},
    ),
    "a scheduler": (f"{PACKAGE}/machine/schedulers/slurm.py", '"sbatch"', '"submit"', set()),
    "an experiment's code": (
        f"{PACKAGE}/design/experiments/many_pairs.py",
        "\nfrom ",
        "\nimport os\nfrom ",
        set(),
    ),
    "a caption": (
        f"{PACKAGE}/topics/limits/__init__.py",
        "is the cost of locking",
        "is what locks cost",
        {"report"},
    ),
    "a question": (
        f"{PACKAGE}/topics/limits/__init__.py",
        "Does striping help one client?",
        "Stripe or not?",
        AFTER_A_FINDING,
    ),
    "a table's declared columns": (
        f"{PACKAGE}/topics/limits/__init__.py",
        "low_outliers:int",
        "low_outliers",
        {"outliers", "bottleneck", *AFTER_A_TABLE},
    ),
    "one figure": (
        f"{PACKAGE}/topics/variation/figures/heat_map.py",
        '"RdBu"',
        '"PuOr"',
        {"figure-heat_map", "report"},
    ),
    "what some figures share": (
        f"{PACKAGE}/plotting/boxes.py",
        "\nimport ",
        "\nimport os\nimport ",
        {"figure-many_pairs", "figure-write_sharing", "report"},
    ),
    "the page's style": (f"{PACKAGE}/report/report.css", "60rem", "61rem", {"report"}),
    "a topic's template": (
        f"{PACKAGE}/topics/variation/section.html.j2",
        "Act on a problem",
        "Mend a problem",
        {"report"},
    ),
}


@pytest.mark.parametrize(("name", "old", "new", "rerun"), EDITS.values(), ids=EDITS)
def test_an_edit_of(project, name, old, new, rerun):
    with project.edited(name, old, new):
        assert project.would_run() == rerun


def test_an_edited_rule_is_noticed_without_snakemakes_metadata(project):
    *change, rerun = EDITS["a rule"]
    aside = (project.study / ".snakemake").rename(project.study.parent / "aside")
    try:
        with project.edited(*change):
            assert project.would_run() == rerun
            assert project.would_run("results/tables/outliers.csv") == {"outliers"}
    finally:
        shutil.rmtree(project.study / ".snakemake", ignore_errors=True)
        aside.rename(project.study / ".snakemake")


def with_version(project, folder, library):
    """An environment in which the library claims another version (a test double)."""
    (info := folder / f"{library}-99.dist-info").mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {library}\nVersion: 99\n")
    return {"PYTHONPATH": f"{project.environment['PYTHONPATH']}:{folder}"}


def test_a_new_matplotlib_redraws_and_a_new_pandas_analyses_again(project, tmp_path):
    redrawn = project.would_run(**with_version(project, tmp_path, "matplotlib"))
    assert redrawn == {*LIMITS, *SCORES, "provenance", "methods", "report"}
    everything = project.would_run("--forceall")
    rerun = project.would_run(**with_version(project, tmp_path, "pandas"))
    assert rerun == everything - WITHOUT_PANDAS
    assert {"collect", "instances", "components"} < rerun


def test_a_setting_reruns_what_depends_on_it_and_so_does_its_return(study):
    outliers = {"recipes", "outliers", "bottleneck", *AFTER_A_TABLE}
    edit_config(study, analysis={"outliers": {"fence": 3}})
    burstlab("run", study)
    assert steps_run(study) == outliers
    shutil.rmtree(study / ".snakemake")
    edit_config(study, analysis={"figures": {"dpi": 60}, "timezone": "CET"})
    burstlab("run", study)
    assert steps_run(study) == {*outliers, *LIMITS, *SCORES, "calendar"}
