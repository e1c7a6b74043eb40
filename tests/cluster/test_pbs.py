"""PBS, against captured OpenPBS output and the double that replays it."""

import json
from unittest import mock

import pandas as pd
import pytest

from burstlab.base.commands import Answer, CommandFailed
from burstlab.machine.schedulers import pbs
from burstlab.machine.schedulers.base import FORGOTTEN, UNKNOWN
from support import pbs_double
from support.cluster import FAST, POLL, slurm_cluster
from support.studies import (
    BIN,
    jobs_started,
    probe_files,
    until,
    wait_until,
    with_fault,
    write_config,
)

pytestmark = pytest.mark.slow

PBS = ("--profile", "pbs", *FAST)
MEASURE = ("--profile", "pbs", *until(), *POLL)


def state_after(monkeypatch, *cases, name=None, folder="/ours"):
    answers = [Answer(*pbs_double.captured(case)) for case in cases]
    name = name or pbs._attributes(answers[-1].output).get("Job_Name", "")
    monkeypatch.setattr(pbs, "ask", lambda *_: answers.pop(0))
    state = pbs.Pbs().state("1.pbshead", name, folder)
    assert answers == []
    return state


@pytest.mark.parametrize(
    ("case", "phase", "failed", "detail"),
    [
        ("queued", "queued", False, "Can Never Run: Not enough total nodes available"),
        ("held", "queued", False, "held"),
        ("running", "running", False, ""),
        ("finished_ok", "over", False, ""),
        ("failed", "over", True, ""),
        ("walltime", "over", True, "the job reached its walltime"),
        ("deleted_running", "over", True, "and terminated by user1@pbshead"),
        ("deleted_queued", "over", True, "the job was deleted before it started"),
        ("unknown", "unknown", False, UNKNOWN.detail),
    ],
)
def test_every_captured_state(monkeypatch, case, phase, failed, detail):
    state = state_after(monkeypatch, f"{case}.full")
    assert (state.phase, state.failed, bool(state.detail)) == (phase, failed, bool(detail))
    assert state.detail.endswith(detail)


def test_with_job_history_off(monkeypatch):
    off = "history_disabled.full"
    assert state_after(monkeypatch, off, "running.full").phase == "running"
    assert state_after(monkeypatch, off, "history_disabled_no_x") == UNKNOWN
    assert state_after(monkeypatch, off, "finished_no_x") == FORGOTTEN


def test_another_job_with_our_id_is_not_ours(monkeypatch):
    assert state_after(monkeypatch, "running.full", name="burstlab-1") == FORGOTTEN
    renamed = state_after(monkeypatch, "running.full", name="x", folder="/home/user1/site/home")
    assert renamed.phase == "running"


def test_a_server_that_does_not_answer_is_not_a_vanished_job(monkeypatch):
    monkeypatch.setattr(pbs, "ask", lambda *_: Answer(1, "", "qstat: cannot connect to server"))
    with pytest.raises(CommandFailed, match="cannot connect"):
        pbs.Pbs().state("1.pbshead", "x", "/ours")


@pytest.mark.parametrize("case", ["qdel_unknown", "qdel_finished"])
def test_cancelling_a_job_that_is_gone(monkeypatch, case):
    asked = []
    answer = Answer(*pbs_double.captured(case))
    monkeypatch.setattr(pbs, "ask", lambda words, _: asked.append(words) or answer)
    pbs.Pbs().cancel("3.pbshead")
    assert asked == [["qdel", "3.pbshead"]]


@pytest.fixture(scope="module")
def cluster():
    with slurm_cluster() as cluster:
        yield cluster


@pytest.fixture
def site(cluster, tmp_path):
    """The double, in the test cluster's namespaces, where its made-up hosts reach no network."""
    with mock.patch.dict(cluster.environment, pbs_double.install(tmp_path / "pbs")):
        yield cluster


@pytest.mark.parametrize("history", [True, False])
def test_a_study_end_to_end(site, container, tmp_path, history):
    if not history:
        (tmp_path / "pbs/no-history").touch()
    scheduler = {"account": "abc", "spacing": "3s", "inherit_environment": history}
    scheduler["setup"] = f"export PATH={tmp_path / 'pbs/bin'}:$PATH"
    config = {"container": "never" if history else "required", "runs": 2, "scheduler": scheduler}
    study = write_config(tmp_path / "my study", **config)
    site.burstlab("run", study, *PBS)
    provenance = pd.read_csv(study / "results/tables/provenance.csv")
    assert set(provenance["scheduler"]) == {"pbs"}
    assert set(provenance["container"]) == {"none" if history else "apptainer"}
    assert provenance["scheduler_job"].tolist() == ["1.pbshead", "2.pbshead"]
    assert set(provenance["names"]) == {"pbsn1;pbsn2"}
    assert "select=2:ncpus=1:mpiprocs=1" in json.loads(
        (tmp_path / "pbs/1.pbshead/words").read_text()
    )
    assert probe_files(study) == []


def test_deleted_jobs_are_retried(site, tmp_path):
    ours = f"{BIN}/{pbs.Pbs.LAUNCHER}"  # The one on PATH may be Open MPI's.
    launch = with_fault("hang", 1, 2, tmp_path / "hanging", launcher=ours)
    experiments = {"target_saturation": {"clients": 2, "burst_sizes": "16K"}}
    config = {"launch": launch, "experiments": experiments, "scheduler": {"retries": 3}}
    study, log = write_config(tmp_path / "study", **config), tmp_path / "log"
    (tmp_path / "pbs/hold").touch()
    command = site.meanwhile(log, "run", study, *PBS)

    wait_until(lambda: "submitted PBS job 1" in log.read_text(), "the first job")
    site.run("qdel", "1.pbshead")
    wait_until(lambda: "submitted PBS job 2" in log.read_text(), "the second job")
    (tmp_path / "pbs/hold").unlink()
    wait_until((tmp_path / "hanging").exists, "the burst to hang")
    (tmp_path / "hanging.off").touch()
    site.run("qdel", "2.pbshead")

    assert command.result(600) == 0
    for words in ("deleted before it started", "deleted or killed"):
        assert words in log.read_text()
    assert pd.read_csv(study / "results/tables/runs.csv")["complete"].tolist() == [False, True]
    assert probe_files(study) == []


def test_a_setting_that_fails_every_job_does_not_use_up_the_allocation(site, tmp_path):
    config = {"runs": 5, "launch": {"launcher": "false"}, "scheduler": {"retries": 0}}
    study = write_config(tmp_path / "study", **config)
    assert (
        "the launcher ended with code 1" in site.burstlab("run", study, *MEASURE, expect=1).stderr
    )
    assert jobs_started(study) == 2


def test_a_queue_that_does_not_exist(site, tmp_path):
    study = write_config(tmp_path / "study", scheduler={"queue": "nope"})
    said = site.burstlab("run", study, *MEASURE, expect=1).stderr
    assert said.count("qsub: Unknown queue") == 1
