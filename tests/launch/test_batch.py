"""Waiting, retrying and giving up, against a scripted stand-in for a scheduler (a test double)."""

import time

import pytest

from burstlab.base.commands import CommandFailed
from burstlab.base.errors import UserError
from burstlab.launch import watch
from burstlab.launch.batch import advance
from burstlab.launch.preflight.check import trial_study
from burstlab.launch.runtime import SAVED, Runtime
from burstlab.ledger.jobs import list_jobs
from burstlab.ledger.scan import take_inventory
from burstlab.machine.schedulers.base import State
from burstlab.machine.schedulers.registry import SCHEDULERS
from burstlab.machine.schedulers.slurm import Slurm
from support.queue_double import ready
from support.studies import PAIRS

DAY_S = 86400


class Scripted(Slurm):
    NAME, LAUNCHER = "Scripted", "true"

    def __init__(self):
        self.answer, self.refusal = State("queued"), None
        self.submitted, self.cancelled, self.asked, self.said = 0, 0, 0, []
        self.ahead_s, self.memos = 0, {}

    def submit(self, request):
        if self.refusal:
            raise CommandFailed(self.refusal)
        self.submitted += 1
        return str(self.submitted)

    def state(self, job_id, name, folder):
        self.asked += 1
        if self.answer is None:
            raise CommandFailed("Socket timed out")
        return self.answer

    def cancel(self, job_id):
        self.cancelled += 1

    def poll(self, study, after_s=0, keys=None):
        self.ahead_s += after_s
        memo = self.memos.setdefault(study.folder, watch.Memo("command"))
        return advance(study, keys or study.wanted(), "slurm", memo, self.said.append)


@pytest.fixture
def scheduler(monkeypatch):
    scripted, now = Scripted(), time.time
    monkeypatch.setitem(SCHEDULERS, "slurm", scripted)
    monkeypatch.setattr(time, "time", lambda: now() + scripted.ahead_s)
    return scripted


@pytest.mark.parametrize(
    ("answer", "patience_s", "words"),
    [
        (State("queued", "Priority"), 7 * DAY_S, "max_wait"),
        (State("suspended", "SUSPENDED"), 7 * DAY_S, "max_wait"),
        (State("running"), 315 + watch.PATIENCE_S, "past its walltime"),
        (None, watch.UNANSWERED_S, "has not answered"),
    ],
)
def test_no_job_is_waited_for_for_ever(scheduler, tmp_path, answer, patience_s, words):
    study = ready(tmp_path, scheduler={"retries": 0})
    scheduler.poll(study)
    scheduler.answer = answer
    scheduler.poll(study)
    scheduler.poll(study, patience_s - 100)
    assert scheduler.cancelled == 0
    scheduler.poll(study, 200)
    assert scheduler.cancelled == 1
    with pytest.raises(UserError, match=words):
        scheduler.poll(study)


def test_a_job_that_can_never_start_is_given_up_at_once_and_not_tried_again(scheduler, tmp_path):
    study = ready(tmp_path, launch={"walltime": "5m"}, runs=2)
    first, second = ([key] for key in study.wanted())
    scheduler.poll(study, keys=first)
    scheduler.answer = State("queued", "PartitionConfig", fix="ask for less")
    scheduler.poll(study, keys=first)
    for keys in (first, second):
        with pytest.raises(UserError, match=r"\(PartitionConfig\); ask for less; it has 2 nodes"):
            scheduler.poll(study, keys=keys)
    assert (scheduler.submitted, scheduler.cancelled) == (1, 1)


def test_one_unanswered_question_does_not_lose_a_queued_job(scheduler, tmp_path):
    study = ready(tmp_path)
    scheduler.poll(study)
    scheduler.answer, scheduler.ahead_s = None, DAY_S
    scheduler.poll(study)
    assert take_inventory(tmp_path).jobs[0].running
    assert (scheduler.submitted, scheduler.cancelled) == (1, 0)


def test_a_long_wait_asks_the_scheduler_seldom(scheduler, tmp_path):
    study = ready(tmp_path)
    for _ in range(720):
        scheduler.poll(study, 5)
    assert scheduler.asked < 250


def test_an_outage_uses_up_no_tries(scheduler, tmp_path):
    study = ready(tmp_path, scheduler={"retries": 0})
    scheduler.refusal = (
        "Batch job submission failed: Unable to contact slurm controller (connect failure)"
    )
    for after_s in (0, 10, 300, 301):
        scheduler.poll(study, after_s)
    assert len(list_jobs(study.measurements)) == 3
    scheduler.refusal = None
    scheduler.poll(study, 301)
    assert scheduler.submitted == 1


def test_a_retry_puts_the_run_that_stopped_last_and_asks_for_more_time(scheduler, tmp_path):
    small = {"total_sizes": "64K"}
    study = ready(tmp_path, experiments={**PAIRS, "fan_out": small, "striping": small})
    scheduler.answer = State("over", failed=True)
    for _ in range(3):
        scheduler.poll(study)
    plans = [job.plan() for job in list_jobs(study.measurements)]
    assert len({plan.runs[0].key for plan in plans}) == 3
    assert [plan.walltime_s == 3600 for plan in plans] == [False, True, True]
    with pytest.raises(UserError):
        scheduler.poll(study)


def test_a_run_waits_for_a_checks_job(scheduler, tmp_path):
    study = ready(tmp_path)
    trial = trial_study(study)
    Runtime().save(trial.folder / SAVED)
    scheduler.poll(trial)
    scheduler.poll(study)
    assert scheduler.submitted == 1
    scheduler.answer = State("over")
    scheduler.poll(study, 1)
    assert scheduler.submitted == 2
