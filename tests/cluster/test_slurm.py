"""Studies under real Slurm, with four nodes on this machine."""

import json
import os
import signal
from pathlib import Path
from unittest import mock

import pandas as pd
import pytest

from burstlab.design.creation import create_study
from burstlab.design.study import Study
from burstlab.formats import trace
from burstlab.machine.schedulers.slurm import Slurm
from support.cluster import FAST, POLL, child_of, first_child, slurm_cluster
from support.preloaded import BLANK_FIGURES
from support.studies import (
    edit_config,
    jobs_started,
    measurements,
    pairs_of,
    probe_files,
    until,
    wait_until,
    with_fault,
    write_config,
)

pytestmark = pytest.mark.slow

SLURM = ("--profile", "slurm")
MEASURE = (*SLURM, *until(), *POLL)
SELDOM = (POLL[0], "3")
"""For analysis jobs, since each look at one starts an interpreter."""
TOGETHER = {"target_saturation": {"clients": 2, "burst_sizes": "16K"}}


@pytest.fixture(scope="module")
def running_cluster():
    with slurm_cluster() as cluster:
        yield cluster


@pytest.fixture
def cluster(running_cluster):
    yield running_cluster
    running_cluster.run("scancel", "--user=root")
    running_cluster.run("scontrol", "update", "partition=debug", "state=up")


def queue(cluster, *filters):
    return cluster.run("squeue", "--noheader", "--format=%i", *filters).stdout.split()


def hanging_study(folder, **changes):
    """Its first job hangs in its second instance, and later ones do not."""
    launch = with_fault("hang", 1, 2, folder / "hanging", launcher=Slurm.LAUNCHER)
    return write_config(folder / "study", experiments=TOGETHER, launch=launch, **changes)


def until_hanging(folder):
    wait_until((folder / "hanging").exists, "the burst to hang")
    (folder / "hanging.off").touch()


def table(study, name):
    return pd.read_csv(study / f"results/tables/{name}.csv")


def test_a_job_of_the_quick_preset_on_four_nodes(cluster, container, tmp_path):
    """test_container.py runs all six, and makes the report."""
    edit_config(study := create_study(tmp_path / "study", "quick").parent, runs=1)
    cluster.burstlab("run", study, *SLURM, *until("provenance", "locality"), *POLL)
    provenance, runs = table(study, "provenance"), table(study, "runs")
    assert provenance["names"].str.cat(sep=";") == "n1;n2;n3;n4"
    # Slurm's own topology has two nodes on each of two switches.
    assert table(study, "node_sets")[["nodes", "distance"]].round(2).values.tolist() == [[4, 1.33]]
    assert set(provenance["container"] + " " + provenance["scheduler"]) == {"apptainer slurm"}
    assert (len(runs), runs["complete"].all(), runs["overlapped"].any()) == (11, True, False)
    assert not table(study, "instances")["shared_hosts"].any()
    assert probe_files(study) == []


def test_lammps_and_the_daily_preset_on_the_nodes(cluster, container, lammps, tmp_path):
    study = write_config(
        tmp_path / "lammps", clients={"nodes": 4}, experiments={**TOGETHER, "lammps": True}
    )
    cluster.burstlab("run", study, *MEASURE)
    pairs = pairs_of(Study.open(study)).query("experiment == 'lammps'")
    assert set(pairs.groupby("instance")["node"].agg(" ".join)) == {"n1", "n1 n2 n3 n4"}
    (traces,) = study.glob("measurements/_jobs/*/application-*")
    seen = (file for _, files in trace.read_ranks(traces) for file in files)
    sizes = [file.file_bytes for file in seen if file.pattern >= 0]
    assert (len(pairs), sorted(pairs["bytes"])) == (30, sorted(sizes))
    assert (jobs_started(study), probe_files(study)) == (1, [])

    daily = create_study(tmp_path / "daily", "daily").parent
    edit_config(daily, experiments={"daily": {"burst_size": "1M", "small_transfer": "64K"}})
    cluster.burstlab("run", daily, *SLURM, *until("observations"), *POLL)
    assert table(daily, "observations")["bytes_per_s"].count() == 8
    assert set(table(daily, "runs")["hosts"]) == {2}


def test_check_passes_and_names_each_fault(cluster, container, tmp_path):
    study = write_config(tmp_path, clients={"nodes": 4}, container="required")
    lines = cluster.burstlab("check", study, *SLURM).stdout
    assert "4 hosts: n1, n2, n3, n4" in lines
    assert "2 nodes for 60 min: sbatch --test-only takes it" in lines
    assert not (study / "measurements").exists()
    unmounted = {"path": "/run/cluster/local", "directories": "a"}
    faults = [
        ({"launch": {"launcher": "srun --mpi=none -n {ranks}"}}, "world size", "--mpi=pmi2"),
        ({"launch": {"launcher": "srun --mpi=pmi2 -n {ranks} -N 1 -O"}}, "hosts", "on each node"),
        ({"filesystem": {"path": "/run/cluster/local"}}, "path", "that all nodes share"),
        ({"filesystem": unmounted, "container": "required"}, "path", "all nodes mount"),
        ({"scheduler": {"queue": "nope"}}, "job", "invalid partition"),
    ]
    write_config(tmp_path, launch={"walltime": "2h"}, container="required", image="missing.sif")
    lines = cluster.burstlab("check", study, *SLURM, expect=1).stdout
    assert "2 nodes for 2 h is refused (partition debug has MaxTime=01:00:00)" in lines
    for change, subject, fix in faults:
        write_config(tmp_path, clients={"nodes": 4}, **change)
        last = cluster.burstlab("check", study, *SLURM, expect=1).stdout.splitlines()[-1]
        assert last.startswith(f"failed       {subject}")
        assert fix in last


@pytest.mark.parametrize(
    ("blow", "words"),
    [
        (("scancel", "--user=root"), "the job was cancelled"),
        (("sbatch", "-p", "urgent", "-N", "4", "-o", "/dev/null", "--wrap", "true"), "pre-empted"),
    ],
    ids=["cancelled", "pre-empted"],
)
def test_a_job_that_is_struck_down_is_kept_and_retried(cluster, tmp_path, blow, words):
    study = hanging_study(tmp_path)
    command = cluster.meanwhile(tmp_path / "log", "run", study, *SLURM, *FAST)
    until_hanging(tmp_path)
    cluster.run(*blow)
    assert command.result(600) == 0
    assert words in (tmp_path / "log").read_text()
    runs = table(study, "runs")
    assert runs["complete"].tolist() == [False, True]
    assert (runs["instances"] - runs["unfinished_instances"]).tolist() == [1, 2]
    assert probe_files(study) == []


def test_a_timed_out_job_is_explained_and_retried_no_more_than_asked(cluster, tmp_path):
    study = hanging_study(tmp_path, scheduler={"flags": "--time=1", "retries": 0})
    cluster.burstlab("run", study, *SLURM, *until("instances"), expect=1)
    status = cluster.burstlab("status", study).stdout
    assert "the job reached its walltime" in status
    assert Path(status.partition("Log: ")[2].splitlines()[0]).exists()
    assert (jobs_started(study), len(measurements(study)), probe_files(study)) == (1, 1, [])
    assert table(study, "instances")["status"][0] == "ok"


def test_a_queued_job_outlives_a_kill_and_a_logout_and_is_adopted(cluster, tmp_path):
    study, log = write_config(tmp_path / "study", experiments=TOGETHER), tmp_path / "log"
    cluster.run("scontrol", "update", "partition=debug", "state=down")
    for how, words in ((signal.SIGKILL, "submitted"), (signal.SIGHUP, "waiting for Slurm job")):
        process = cluster.start(log, "run", study, *SLURM)
        wait_until(lambda words=words: words in log.read_text(), words)
        driver = child_of(process)
        snakemake = first_child(first_child(driver))  # The command runs under a supervisor.
        os.kill(driver, how)
        if how == signal.SIGKILL:
            os.killpg(snakemake, how)
        process.wait(60)
        (queued,) = queue(cluster)
        status = cluster.burstlab("status", study).stdout
        assert f"Slurm job {queued}: queued (PartitionDown)" in status

    edit_config(study, runs=2, seed=5)
    command = cluster.meanwhile(log, "run", study, *SLURM, *FAST)
    wait_until(lambda: f"waiting for Slurm job {queued}" in log.read_text(), "the adoption")
    assert queue(cluster) == [queued]
    cluster.run("scontrol", "update", "partition=debug", "state=up")
    assert command.result(600) == 0
    assert (jobs_started(study), len(measurements(study))) == (2, 2)
    jobs = json.loads((study / "results/provenance.json").read_text())["jobs"].values()
    assert [(job["scheduler_job"] == queued, job["seed"]) for job in jobs] == [
        (True, 0),
        (False, 5),
    ]


def test_ctrl_c_cancels_the_job(cluster, tmp_path):
    study = hanging_study(tmp_path)
    driver = cluster.start(tmp_path / "log", "run", study, *SLURM)
    until_hanging(tmp_path)
    os.kill(child_of(driver), signal.SIGINT)
    assert driver.wait(120) != 0
    assert "cancelled Slurm job" in (tmp_path / "log").read_text()
    wait_until(lambda: not queue(cluster), "the job to go")
    assert "the job was cancelled" in cluster.burstlab("status", study).stdout
    assert probe_files(study) == []


def test_spacing_holds_no_nodes_and_a_job_that_never_starts_is_given_up(cluster, tmp_path):
    study = write_config(
        tmp_path / "study", runs=2, scheduler={"spacing": "20s", "flags": "--job-name=renamed"}
    )
    command = cluster.meanwhile(tmp_path / "log", "run", study, *SLURM, *FAST)
    wait_until(lambda: "to start in" in (tmp_path / "log").read_text(), "the second job")
    shown = cluster.run("scontrol", "show", "job", *queue(cluster)).stdout
    assert all(it in shown for it in ("Reason=BeginTime", "OverSubscribe=NO", "TimeLimit=00:06"))
    assert command.result(600) == 0
    runs = table(study, "runs")
    assert pd.Timestamp(runs["start"][1]) - pd.Timestamp(runs["end"][0]) > pd.Timedelta("19s")

    edit_config(study, runs=3, scheduler={"max_wait": "2s", "retries": 1, "flags": "--hold"})
    assert "JobHeldUser" in cluster.burstlab("run", study, *MEASURE, expect=1).stderr
    assert (jobs_started(study), queue(cluster)) == (4, [])


def test_a_padded_job_from_within_another_job(cluster, tmp_path):
    """As under scrontab, where the outer job's memory is in the environment."""
    scheduler = {
        "queues": [{"name": "urgent", "min_nodes": 4}],
        "setup": "export FIRST=one",
        "environment": {"SECOND": "two $FIRST"},
    }
    seen = f"sh -c 'echo $FIRST $SECOND $SLURM_MEM_PER_NODE >{tmp_path}/seen; exec \"$@\"' sh"
    launch = {"launcher": f"{Slurm.LAUNCHER} {seen}"}
    experiments = {**TOGETHER, "single_pipeline": {"burst_sizes": "16K", "processes": 2}}
    clients = {"nodes": 2, "processes_per_node": 2}
    changes = {"scheduler": scheduler, "launch": launch, "experiments": experiments}
    study = write_config(tmp_path / "study", clients=clients, **changes)
    outer = {"SLURM_JOB_ID": "999", "SLURM_MEM_PER_CPU": "100", "SLURM_CPUS_PER_TASK": "7"}
    with mock.patch.dict(cluster.environment, outer):
        said = cluster.burstlab("run", study, *SLURM, *FAST).stderr
    assert "on 2 nodes of the 4 that the queue asks for" in said
    assert (tmp_path / "seen").read_text().startswith("one two $FIRST")
    provenance = table(study, "provenance")
    assert (set(provenance["names"]), provenance["memory_bytes"].min() > 2**20) == ({"n1;n2"}, True)


def test_analysis_as_jobs(cluster, tmp_path):
    study = write_config(tmp_path, scheduler={"analysis": "jobs", "inherit_environment": False})
    cluster.burstlab("run", study, *SLURM, *until("collect"), *SELDOM)
    with mock.patch.dict(cluster.environment, BLANK_FIGURES):
        cluster.burstlab("analyse", study)  # Here, since forty more jobs would show nothing new.
    (study / "results/figures/many_pairs.png").unlink()
    (study / "results/report.html").unlink()
    cluster.burstlab("analyse", study, *SLURM, "--", *SELDOM)
    names = cluster.run("squeue", "--states=all", "--noheader", "--format=%j").stdout
    assert "burstlab-collect-" in names
    assert "burstlab-figure-" in names and "burstlab-report-" in names
    assert "in 4 instances and 1 job" in (study / "results/report.html").read_text()
