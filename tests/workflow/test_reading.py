"""Reading the Snakefile changes nothing, and Snakemake finds no fault with it."""

import pytest

from burstlab.base.project import ROOT
from burstlab.config.load import read_yaml
from burstlab.engine.passed_on import PassedOn, limit_to_measuring
from support.kept import copy_of_format_1
from support.projects import snakemake, state_of
from support.studies import burstlab, edit_config, write_config

LOOKS = [("--lint",), ("-n",), ("--rulegraph",), ("--list-rules",), ("--summary",)]


@pytest.mark.slow
def test_no_study_is_created(tmp_path):
    assert "good condition" in snakemake(tmp_path, "--lint")
    assert "rule probe" in snakemake(tmp_path, "-n")
    shown = burstlab("run", tmp_path / "new", "--", "-np")
    assert "launch.probe --request" in shown.stdout + shown.stderr
    assert state_of(tmp_path) == {}


@pytest.mark.slow
def test_nothing_changes_in_a_study_with_work_to_do(study):
    moved = {"path": "elsewhere", "directories": ["c", "d"]}
    edit_config(study, runs=2, filesystem=moved, analysis={"practical_size": 0.2})
    before = state_of(study)
    for words in LOOKS:
        snakemake(study.parent, *words)
    burstlab("run", study, "--", "-np")
    assert state_of(study) == before


@pytest.mark.slow
def test_every_rule_passes_the_lint_and_a_dead_job_is_left_as_it_is(tmp_path):
    study = copy_of_format_1(tmp_path / "study")  # It has data for every topic.
    config = study / "config.yaml"
    config.write_text(config.read_text().replace("/srv/scratch", "scratch"))
    before = state_of(study)
    assert "good condition" in snakemake(tmp_path, "--lint")
    rules = snakemake(tmp_path, "--list-rules")
    for name in (
        "probe",
        "peak",
        "scores",
        "kernels",
        "trends",
        "darshan_jobs",
        "devices",
        "census",
    ):
        assert f"\n{name}" in f"\n{rules}"
    assert state_of(study) == before


@pytest.mark.slow
def test_probes_are_refused_where_they_would_not_get_their_nodes(tmp_path):
    study = write_config(tmp_path / "study")
    executor = ("--executor", "cluster-generic", "--cluster-generic-submit-cmd", "false", "-j", "1")
    assert "does not submit through burstlab" in snakemake(tmp_path, *executor, expect=1)
    assert not (study / "measurements").exists()


@pytest.mark.parametrize(
    ("words", "runs_jobs", "makes_the_report"),
    [
        ("-np", False, False),
        ("--lin", False, False),
        ("--report page.html", False, False),
        ("-p", True, True),
        ("-k --forcerun=report", True, True),
        ("results/tables/instances.csv", True, False),
        ("-U instances", True, False),
    ],
)
def test_arguments_are_read_as_snakemake_reads_them(words, runs_jobs, makes_the_report):
    passed_on = PassedOn.parse(words.split())
    assert (passed_on.runs_jobs, passed_on.makes_the_report) == (runs_jobs, makes_the_report)


@pytest.mark.parametrize(
    ("words", "until"),
    [("x.csv --until instances peak -R report", []), ("--until image", ["image"])],
)
def test_steps_of_the_analysis_are_not_named_while_measuring(words, until):
    from snakemake.cli import get_argument_parser

    limit_to_measuring(options := get_argument_parser().parse_args(words.split()))
    assert (options.targets, list(options.until), list(options.forcerun or [])) == ([], until, [])


def test_the_rules_environment_has_the_pinned_versions():
    environment = read_yaml(ROOT / "envs/analysis.yaml")
    pins = (ROOT / "envs/requirements.txt").read_text().splitlines()
    assert list(environment["dependencies"][-1]["pip"]) == [pin for pin in pins if pin[0] != "#"]
