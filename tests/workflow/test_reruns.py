"""What real Snakemake does, and does not do, a second time."""

import os
import shutil

import pandas as pd
import pytest

from support.projects import copy_of_project, dates, edit, snakemake
from support.studies import (
    PAIRS,
    burstlab,
    edit_config,
    jobs_started,
    measurements,
    steps_run,
    until,
    write_config,
)

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("blank_figures")]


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


def test_an_edited_rule_or_an_upgrade_measures_nothing(study, tmp_path):
    project, environment = copy_of_project(tmp_path / "clone")
    before = measurements(study)
    edit(
        project / "workflow/rules/measure.smk",
        "{params.step} launch.probe",
        "nice {params.step} launch.probe",
    )
    edit(project / "workflow/burstlab/probe/team.py", "import time\n", "import os, time\n")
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
    refused = snakemake(study.parent, "-n", "--config", "campaign=2026.10", expect=1)
    assert "as a number" in refused
    environment = {**os.environ, "BURSTLAB_CAMPAIGN": "2026.10"}
    assert "--campaign 2026.10 " in snakemake(study.parent, "-n", "-p", env=environment)


def test_plain_snakemake_does_the_same(tmp_path):
    study = write_config(tmp_path / "study", runs=2)
    snakemake(tmp_path, "--until", "instances", "stragglers")
    snakemake(tmp_path, warm=True)  # Forty more new interpreters would take a minute.
    before = measurements(study), dates(study)
    assert "2 jobs" in (study / "results/report.html").read_text()
    assert "Nothing to be done" in snakemake(tmp_path)
    burstlab("run", study)
    assert (measurements(study), dates(study)) == before
    snakemake(tmp_path, "--report", "snakemake.html")
    assert (study / "snakemake.html").exists()
    snakemake(tmp_path, "--delete-all-output")
    snakemake(tmp_path, "--forceall", "--until", "instances", warm=True)
    assert (measurements(study), jobs_started(study)) == (before[0], 2)

    edit_config(study, runs=3)
    shutil.rmtree(study / ".snakemake")
    snakemake(tmp_path, "results/tables/runs.csv", warm=True)
    assert len(pd.read_csv(study / "results/tables/runs.csv")) == 3


def test_a_file_of_a_new_study_can_be_asked_for(tmp_path):
    study = write_config(tmp_path / "study")
    done = burstlab("run", study, "--", "results/tables/instances.csv")
    assert len(pd.read_csv(study / "results/tables/instances.csv")) == 4
    assert "Report:" not in done.stdout
    assert not (study / "results/report.html").exists()
