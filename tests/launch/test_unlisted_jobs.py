"""No job is submitted while another may run, whatever the scheduler's listings say (a double)."""

import time
from pathlib import Path

import pytest

from burstlab.base.errors import UserError
from burstlab.engine import executor, variables
from burstlab.launch import batch
from burstlab.ledger.jobs import cancel_open_job, list_jobs
from burstlab.ledger.scan import take_inventory
from burstlab.ledger.ticket import LAG_S, Ticket
from burstlab.machine.schedulers.base import State
from burstlab.topics.census import batch_job
from burstlab.topics.census.take import Options
from support.queue_double import Site, ready


@pytest.fixture(params=["pbs", "slurm"])
def site(request, monkeypatch):
    return Site(request.param).install(monkeypatch)


@pytest.fixture
def study(tmp_path):
    return ready(tmp_path)


def test_a_listing_that_lags_by_a_minute_costs_no_job(site, study):
    site.lag_s, site.broken = 60, {"qselect": "qselect: No such file or directory"}
    site.wait(study, 40, step_s=5)
    assert take_inventory(study.folder).jobs[0].running  # As `status` sees it meanwhile.
    site.wait(study, 2 * LAG_S)
    site.lag_s = 1e9  # The cache is empty for a moment.
    site.wait(study, 60)
    site.lag_s = 60
    site.wait(study, 2 * LAG_S)
    assert (len(site.jobs), site.cancels) == (1, 0)


def test_a_job_that_shows_life_is_never_taken_for_gone(site, study):
    site.lag_s = 1e9
    site.wait(study)
    (job,) = list_jobs(study.measurements)
    job.note_start()
    site.wait(study, 3 * LAG_S, beating=job.folder)
    assert (len(site.jobs), site.cancels) == (1, 0)


def test_a_job_that_is_never_listed_is_cancelled_before_the_next(site, study):
    site.lag_s, site.broken = 1e9, {"qselect": "qselect: No such file or directory"}
    site.wait(study, LAG_S + 100)
    first, second = site.jobs
    assert first.at + LAG_S <= first.gone_at <= second.at
    assert "the scheduler no longer knows the job" in list_jobs(study.measurements)[0].failure()


def test_a_job_that_cannot_be_cancelled_has_no_successor(site, study):
    site.wait(study)
    site.broken = dict.fromkeys(("qstat", "qdel", "squeue", "scancel"), "cannot connect")
    for _ in range(2):
        with pytest.raises(UserError, match="could not be cancelled"):
            site.wait(study, 4000, step_s=500)
    assert len(site.jobs) == 1
    site.broken = {}
    site.wait(study, 200)
    assert [*site.listed()] == ["2"]


def test_a_job_that_ctrl_c_cancelled_is_not_waited_for(site, study):
    site.wait(study)
    cancel_open_job(study.measurements)
    site.wait(study)
    assert [*site.listed()] == ["2"]


def test_a_submission_whose_answer_is_lost_is_found_by_name(site, study):
    site.lag_s, site.loses_answers = 60, True
    site.wait(study, 3 * LAG_S)
    assert (len(site.jobs), site.cancels) == (1, 0)


def test_so_is_the_job_of_a_driver_that_died_while_submitting(site, study, monkeypatch):
    def submit_and_die(*arguments, submit=batch.submit):
        submit(*arguments)
        raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(batch, "submit", submit_and_die)
        site.wait(study)
    monkeypatch.setattr("burstlab.ledger.process.Process.is_running", lambda _: False)
    site.wait(study, 2 * LAG_S)
    assert len(site.jobs) == 1


def test_a_submission_that_never_arrived_uses_up_no_try(site, tmp_path):
    study = ready(tmp_path, scheduler={"retries": 0})
    site.broken = dict.fromkeys(("qsub", "sbatch"), "Socket timed out on send/recv operation")
    site.wait(study)
    site.broken = {}
    site.wait(study, LAG_S - 40)
    assert site.jobs == []
    site.wait(study, 140)
    assert len(site.jobs) == 1


@pytest.mark.parametrize(
    "words",
    [
        "qsub: would exceed queue generic's per-user limit of jobs in 'Q' state",
        "qsub: Maximum number of jobs for user me already in queue debug",
        "sbatch: error: MaxSubmitJobsPerAccount",
        "sbatch: error: QOSMaxSubmitJobPerUserLimit",
    ],
)
def test_a_submit_limit_is_waited_out(site, study, words):
    site.broken = dict.fromkeys(("qsub", "sbatch"), words)
    site.wait(study, 700, step_s=100)
    site.broken = {}
    site.wait(study, 400, step_s=100)
    assert len(site.jobs) == 1


def test_a_walltime_kill_is_named_without_job_history(site, study):
    site.wait(study)
    (job,) = list_jobs(study.measurements)
    job.close("the job was interrupted (SIGTERM)")
    (job.folder / "scheduler.log").write_text(
        "=>> PBS: job killed: walltime 11 exceeded limit 5\n"
        "slurmstepd: error: *** JOB 1 ON n1 CANCELLED AT 2026-03-01T10:00:00 DUE TO TIME LIMIT ***"
    )
    site.jobs[0].gone_at = 0
    assert "the job reached its walltime; " in take_inventory(study.folder).jobs[0].failure


def test_a_census_is_waited_for_and_not_started_twice(site, study, monkeypatch):
    def sleep(seconds):
        site.ahead_s += seconds

    monkeypatch.setattr(time, "sleep", sleep)
    monkeypatch.setattr(time, "monotonic", lambda: site.ahead_s)
    site.lag_s, site.loses_answers = 90, True
    order = (study, [study.folder], Options(1), site.scheduler, 600)
    job = batch_job.submit(*order)
    with pytest.raises(UserError, match="may still be counting"):
        batch_job.submit(*order)
    with pytest.raises(UserError, match="stays in the queue"):
        batch_job.wait_for(job, 3 * LAG_S)
    assert (len(site.jobs), site.cancels) == (1, 0)
    site.jobs[0].gone_at = 0
    batch_job.submit(*order)
    assert len(site.jobs) == 2


def test_an_analysis_job_has_its_memory_and_ends_by_its_own_word(site, study, monkeypatch):
    monkeypatch.setenv(variables.STUDY, str(study.folder))
    script = study.folder / "jobscript"
    script.write_text('# properties = {"rule": "figure", "resources": {"mem_mb": 1234}}\n')
    site.lag_s = 1e9
    job = executor.submit(site.scheduler, str(script))
    assert {"--mem=1234", "select=1:ncpus=1:mpiprocs=1:mem=1234mb"} & set(site.jobs[0].words)
    assert executor.status(job) == "running"
    Path(executor._ticket(job).folder, "outcome").write_text("ok\n")
    assert executor.status(job) == "success"
    monkeypatch.setattr(
        Ticket, "state", lambda _: State("queued", "QOSMinNode", fix="ask for more")
    )
    assert (executor.status(job), site.listed()) == ("failed", {})
