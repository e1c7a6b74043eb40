"""The budget holds what jobs really spent. The scheduler is a double."""

import os
import time
from datetime import timedelta

import pytest

from burstlab.base.errors import UserError
from burstlab.design.study import Study
from burstlab.launch.remaining_work import remaining_work
from burstlab.ledger.jobs import list_jobs
from burstlab.ledger.scan import take_inventory
from burstlab.ledger.spending import spent_by
from support.queue_double import Site, ready
from support.studies import edit_config, make_study, probe


@pytest.fixture
def site(monkeypatch):
    return Site("slurm").install(monkeypatch)


def spent(study):
    return spent_by(study, take_inventory(study.folder))


def crash_after(site, study, seconds):
    """The latest job beats for that long and dies, and nobody looks until a day later."""
    job = list_jobs(study.measurements)[-1]
    job.note_start()
    os.utime(job.folder / "started", (time.time() + seconds,) * 2)
    site.jobs[-1].gone_at = 0
    site.ahead_s += 86400


def test_failed_jobs_count_in_this_command_and_the_next(site, tmp_path):
    study = ready(tmp_path, budget={"node_hours": 0.5}, scheduler={"retries": 9})
    site.wait(study)
    crash_after(site, study, 300)
    site.wait(study)
    assert spent(study).node_hours == pytest.approx(2 * 300 / 3600, rel=0.05)
    # A retry would ask for an hour, and ten minutes of two nodes are left.
    assert list_jobs(study.measurements)[-1].plan().walltime_s == pytest.approx(600, rel=0.05)
    crash_after(site, study, 600)
    with pytest.raises(UserError, match=r"the next job needs .* have spent 0\.5"):
        site.wait(study)
    assert len(site.jobs) == 2
    (refusal,) = remaining_work(study, take_inventory(tmp_path), None).refusals
    assert "`budget.node_hours` allows 0.5 node-hours, of which" in refusal
    assert spent(Study.open(tmp_path, "another")).node_hours == 0


def test_a_daily_probe_has_its_budget_each_day(site, tmp_path):
    study = ready(tmp_path, experiments={"daily": {"burst_size": "64K", "small_transfer": "4K"}})
    site.wait(study)
    crash_after(site, study, 1800)
    assert spent(study).node_hours == pytest.approx(1, rel=0.05)
    vars(study)["today"] = study.today + timedelta(days=1)
    assert spent(study).node_hours == 0


@pytest.mark.slow
def test_the_bytes_of_a_real_job_count(tmp_path):
    study = make_study(tmp_path, budget={"bytes_written": "400K"})
    assert probe(study) == ""
    assert spent(study).bytes_written == 384 * 1024  # As planned.
    assert spent(study).node_hours > 0
    edit_config(tmp_path, runs=2)
    (refusal,) = remaining_work(Study.open(tmp_path), take_inventory(tmp_path)).refusals
    assert "needs 384 KiB and `budget.bytes_written` allows 400 KiB, of which" in refusal
