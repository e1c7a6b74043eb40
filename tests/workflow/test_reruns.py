"""What real Snakemake does, and does not do, a second time."""

import compileall
import os
import shutil
import subprocess

import pytest

from burstlab.base.project import ROOT
from burstlab.engine.passed_on import for_measuring
from support.studies import (
    BIN,
    PAIRS,
    burstlab,
    edit_config,
    jobs_started,
    measurements,
    steps_run,
    until,
    write_config,
)

SHARING = {"write_sharing": {"clients": 2, "burst_sizes": "16K"}}
FIGURES = {f"figure-{name}" for name in ("many_pairs", "completion_times", "stragglers")}
FIGURES |= {f"figure-{name}" for name in ("write_sharing", "components", "component_scores")}
FIGURES |= {f"figure-{name}" for name in ("heat_map", "predictable", "calendar")}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = write_config(tmp_path_factory.mktemp("finished"), experiments=PAIRS | SHARING)
    burstlab("run", folder)
    return folder


@pytest.fixture
def study(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "study")


@pytest.fixture
def clone(tmp_path):
    """A copy of the project to edit, and the environment in which it is the one that runs."""
    for name in ("workflow", "config", "profiles"):
        shutil.copytree(ROOT / name, tmp_path / "clone" / name)
    compileall.compile_dir(tmp_path / "clone/workflow", quiet=1)
    shutil.copy(ROOT / "Snakefile", tmp_path / "clone")
    return tmp_path / "clone", {**os.environ, "PYTHONPATH": str(tmp_path / "clone/workflow")}


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def dates(folder):
    return {path: path.stat().st_mtime_ns for path in (folder / "results").rglob("*")}


def test_an_idle_rerun_does_nothing(study):
    before = measurements(study), dates(study)
    assert f"Report: {study}/results/report.html" in burstlab("run", study).stdout
    assert (measurements(study), dates(study)) == before
    assert "Nothing to be done" in (study / "work/logs/analyse.log").read_text()
    assert "Nothing is left to measure" in burstlab("plan", study).stdout


def test_raising_runs_measures_only_the_new_ones_and_other_directories_are_pointed_out(study):
    before = measurements(study)
    edit_config(study, runs=2, filesystem={"path": "scratch", "directories": ["c", "d"]})
    burstlab("run", study, "--", "--dry-run")
    assert measurements(study) == before
    burstlab("run", study)
    after = measurements(study)
    assert before.items() <= after.items()
    assert [name.rpartition("/")[2] for name in after.keys() - before.keys()] == ["2.1.h5"] * 2
    assert jobs_started(study) == 2
    assert "2 jobs" in (study / "results/findings.json").read_text()
    assert "2 set-ups are pooled" in (study / "results/report.html").read_text()


def test_a_setting_reruns_only_what_depends_on_it(study):
    edit_config(study, analysis={"outliers": {"fence": 3}})
    burstlab("run", study)
    assert steps_run(study) == {"outliers", "bottleneck", "findings", "metrics", "report"}
    shutil.rmtree(study / ".snakemake")
    edit_config(
        study, analysis={"outliers": {"fence": 3}, "figures": {"dpi": 60}, "timezone": "CET"}
    )
    burstlab("run", study)
    assert steps_run(study) == {*FIGURES, "calendar", "findings", "metrics", "report"}


def test_a_module_reruns_only_what_imports_it(study, clone):
    project, environment = clone
    package = project / "workflow/burstlab"
    edit(package / "analysis/striping.py", '"""Striped against', '# A remark.\n"""Stripes against')
    burstlab("run", study, env=environment)
    assert steps_run(study) == set()

    edit(package / "analysis/striping.py", "Does striping help one client?", "Stripe or not?")
    burstlab("run", study, env=environment)
    assert steps_run(study) == {"striping", "findings", "metrics", "report"}
    assert "Stripe or not?" in (study / "results/report.html").read_text()

    edit(package / "figures/boxes.py", "0.45", "0.5")
    burstlab("run", study, env=environment)
    assert steps_run(study) == {"figure-many_pairs", "figure-write_sharing", "report"}

    edit(package / "report/report.css", "60rem", "61rem")
    burstlab("run", study, env=environment)
    assert steps_run(study) == {"report"}


def test_an_edited_rule_or_an_upgrade_measures_nothing(study, clone):
    project, environment = clone
    before = measurements(study)
    edit(project / "workflow/rules/measure.smk", "{STEP} probe", "nice {STEP} probe")
    edit(project / "workflow/burstlab/probe/team.py", "0.001, 0.02", "0.002, 0.02")
    edit(project / "workflow/burstlab/__init__.py", '__version__ = "', '__version__ = "9')
    burstlab("run", study, *until("instances"), env=environment)
    assert (measurements(study), jobs_started(study)) == (before, 1)


def test_forcing_and_deleting_lose_and_redo_nothing(study):
    before = measurements(study)
    table = (study / "results/tables/instances.csv").read_bytes()

    burstlab("run", study, *until("instances"), "--forceall")
    assert {"collect", "instances"} <= steps_run(study)
    burstlab("run", study, "--", "--delete-all-output")
    assert not (study / "results/report.html").exists()
    assert measurements(study) == before

    for name in ("work", "results", ".snakemake"):
        shutil.rmtree(study / name, ignore_errors=True)
    burstlab("run", study, *until("instances"))
    assert (measurements(study), jobs_started(study)) == (before, 1)
    assert (study / "results/tables/instances.csv").read_bytes() == table


def test_a_receipt_does_not_outlive_its_measurement(study):
    for _ in range(2):  # The second time, the very receipt that is needed is there already.
        (lost,) = study.glob("measurements/main/many_pairs-*/1.1.h5")
        lost.unlink()
        burstlab("run", study, *until())
        assert lost.exists()
    assert (len(measurements(study)), jobs_started(study)) == (2, 3)


def test_a_corrupt_file_is_named_and_the_rest_analysed_without_mpi(study, tmp_path):
    (damaged,) = study.glob("measurements/main/many_pairs-*/1.1.h5")
    damaged.chmod(0o644)
    damaged.write_bytes(damaged.read_bytes()[:5000])
    (tmp_path / "mpi4py.py").write_text("raise ImportError('no MPI here')")
    done = burstlab("analyse", study, env={**os.environ, "PYTHONPATH": str(tmp_path)})
    name = str(damaged.relative_to(study))
    assert name in done.stderr
    assert name in (study / "results/report.html").read_text()
    assert "write_sharing" in (study / "results/tables/instances.csv").read_text()
    assert (damaged.stat().st_size, jobs_started(study)) == (5000, 1)


def test_a_second_campaign_is_measured_and_reported_apart(study):
    before = measurements(study)
    edit_config(study, experiments=PAIRS)
    assert "measurements/main" in burstlab("run", study, "--campaign", "autumn").stderr
    assert before.items() < measurements(study).items()
    assert ",main," not in (study / "results/tables/instances.csv").read_text()
    assert not (study / "results/figures/write_sharing.png").exists()
    burstlab("analyse", study, *until("instances"))
    assert ",autumn," not in (study / "results/tables/instances.csv").read_text()


def test_plain_snakemake_will_not_round_a_campaigns_name(study):
    command = [BIN / "snakemake", "-s", ROOT / "Snakefile", "-c", "1", "-n", "--config"]
    done = subprocess.run([*command, "campaign=2026.10"], cwd=study.parent, capture_output=True)
    assert (done.returncode, b"as a number" in done.stderr) == (1, True)
    environment = {**os.environ, "BURSTLAB_CAMPAIGN": "2026.10"}
    subprocess.run(command[:-1], cwd=study.parent, env=environment, check=True)
    assert '"2026.10"' in (study / "work/recipes/collect.json").read_text()


def test_plain_snakemake_does_the_same(tmp_path):
    study = write_config(tmp_path / "study", runs=2)

    def snakemake(*words):
        command = [BIN / "snakemake", "--snakefile", ROOT / "Snakefile", "--cores", "2", *words]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stderr

    snakemake()
    before = measurements(study), dates(study)
    assert "2 jobs" in (study / "results/report.html").read_text()
    assert "Nothing to be done" in snakemake()
    burstlab("run", study)
    assert (measurements(study), dates(study)) == before
    snakemake("--report", "snakemake.html")
    assert (study / "snakemake.html").exists() or (tmp_path / "snakemake.html").exists()
    snakemake("--delete-all-output")
    snakemake("--forceall", "--until", "instances")
    assert (measurements(study), jobs_started(study)) == (before[0], 2)


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ("--until instances peak -n", "-n"),
        ("-c 1 --forcerun=report -k", "-c 1 -k"),
        ("--until image", "--until image"),
    ],
)
def test_steps_of_the_analysis_are_not_named_while_measuring(given, kept):
    assert for_measuring(given.split()) == kept.split()
