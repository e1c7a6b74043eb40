"""An adaptive survey from job to job. But for the last test, the timings are SYNTHETIC."""

import json

import numpy as np
import pandas as pd
import pytest

from burstlab.base.errors import UserError
from burstlab.cli.plan import show_ior, show_plan
from burstlab.cli.status import show_status
from burstlab.design.progress import progress
from burstlab.design.study import Study
from burstlab.formats.journal import FILE_NAME as JOURNAL
from burstlab.launch import probe as probe_step
from burstlab.launch.batch import advance
from burstlab.launch.measure import NothingMissing, claim_next
from burstlab.launch.remaining_work import jobs_to_measure, remaining_work
from burstlab.launch.runtime import SAVED, Runtime
from burstlab.ledger.jobs import list_jobs
from burstlab.ledger.scan import take_inventory
from burstlab.packing.transfer import pack, unpack
from support import mounts, synthetic
from support.projects import snakemake
from support.queue_double import Site, ready
from support.studies import edit_config, jobs_started, write_config
from support.workflow import run_rules

NAMES = [f"t{n}" for n in range(40)]


def survey_in(folder, **changes):
    config = {
        "filesystem": {"path": "scratch", "name": "SYNTHETIC", "directories": NAMES},
        "clients": {"nodes": 4},
        "runs": 9,
        "rounds": 1,
        "experiments": {"target_survey": {"adaptive": True, "burst_size": "16M"}},
    }
    return ready(folder, **config | changes)


class OneSlow(synthetic.Model):
    def seconds(self, instance, layouts, server_of, random):
        for layout in layouts:
            yield random.lognormal(0, 0.02) * (0.2 if layout.targets == ("t7",) else 0.1)


def carry_out(job, instances=None):
    """Journal what the probe would have measured, seven hours after the run before."""
    plan = job.plan()
    number = plan.runs[0].key.run
    clock = [1.7e9 + 7 * 3600 * number + job.number]
    events = list(synthetic.job_events(plan, OneSlow(), np.random.default_rng(number), clock))
    lines = (f"{json.dumps(event)}\n" for event in events[: instances and 1 + instances])
    (job.folder / JOURNAL).write_text("".join(lines))
    job.close("killed" if instances else "")
    return plan


def go_on(study, jobs=99):
    plans = []
    try:
        while len(plans) < jobs:
            plans.append(carry_out(claim_next(study, study.wanted())))
    except NothingMissing:
        pass
    return plans


def journal(study):
    return {path.name: path.read_bytes() for path in study.measurements.glob("_decisions/*/*/*")}


def test_it_returns_to_the_lead_stops_and_says_why(tmp_path, capsys):
    study = survey_in(tmp_path)
    show_plan(study)
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    expected, greatest = (next(r for r in rows if r[:1] == [w]) for w in ("Expected", "Greatest"))
    assert (expected[1], greatest[1]) == ("7", "9")
    assert not journal(study)
    with pytest.raises(UserError, match="has not laid out run 2"):
        show_ior(study, "target_survey:2")

    first, *later = go_on(study)
    assert len(later) == 4
    assert all(len(plan.runs[0].instances) < len(first.runs[0].instances) for plan in later)
    frozen = later[-1].provenance["adaptive"]["target_survey"]
    assert frozen.items() >= {"policy": 1, "loss": 0.2, "leads": {"write": 1}}.items()
    assert jobs_to_measure(study, take_inventory(tmp_path)) == {}
    show_status(study)
    said = " ".join(capsys.readouterr().out.split())
    assert "stopped after 5 of at most 9 runs: every target is settled" in said
    assert "1 slow (t7) and 39 not 20 % slower" in said
    assert "target_survey 5 0 0 0 0 0" in said


def test_a_retry_and_an_unpacked_copy_go_on_as_the_study_would_have(tmp_path):
    straight = [plan.runs for plan in go_on(survey_in(tmp_path / "straight"))]
    study = survey_in(tmp_path / "broken")
    go_on(study, 2)
    killed = carry_out(claim_next(study, study.wanted()), instances=2)
    before = journal(study)
    with pytest.raises(NothingMissing):  # Run 4 waits for run 3.
        claim_next(study, study.wanted()[3:])
    pack(study, tmp_path / "study.tar.gz")
    unpack(tmp_path / "study.tar.gz", tmp_path / "copy")
    Runtime().save(tmp_path / "copy" / SAVED)
    copy = Study.open(tmp_path / "copy")
    assert journal(copy) == before
    for own in (study, copy):
        assert [killed.runs, *(plan.runs for plan in go_on(own))] == [straight[2], *straight[2:]]
        assert journal(own).items() >= before.items()


def test_it_stops_at_the_budget_or_the_runs_and_goes_on_once_they_are_raised(tmp_path):
    study = survey_in(tmp_path, runs=4, budget={"bytes_written": "700M"})
    assert remaining_work(study, take_inventory(tmp_path)).refusals == []
    assert len(go_on(study)) == 1
    assert "after 1 of at most 4 runs: the budget is spent" in next(progress(study))
    assert not take_inventory(tmp_path).missing(study.wanted(), study.selection)
    edit_config(tmp_path, budget={"bytes_written": "9G"})
    study = Study.open(tmp_path)
    assert len(go_on(study)) == 3
    show_status(study)
    assert "raise `runs` to go on. Targets: 1 still open (t7)" in next(progress(study))
    edit_config(tmp_path, runs=9)
    assert len(go_on(Study.open(tmp_path))) == 1


@pytest.mark.parametrize(
    "damage", ["", "[]", '{"format_version": 1, "directions": {}, "run": "2"}']
)
def test_a_damaged_decision_is_named(tmp_path, damage):
    study = survey_in(tmp_path)
    claim_next(study, study.wanted())
    (path,) = study.measurements.glob("_decisions/*/*/*")
    path.unlink()
    path.write_text(damage)
    with pytest.raises(UserError, match=r"000001\.json is damaged; restore it"):
        study.wanted()


@pytest.mark.parametrize("scheduler", ["slurm", "pbs"])
def test_under_a_scheduler_no_needless_job_is_submitted(scheduler, tmp_path, monkeypatch):
    site = Site(scheduler).install(monkeypatch)
    study = survey_in(tmp_path, scheduler={"spacing": "7h", "retries": 0})

    def the_queue_runs_it():
        if not (job := list_jobs(study.measurements)[-1]).has_ended():
            carry_out(job)
            site.jobs[-1].gone_at = 0
        site.ahead_s += 600

    def measure_through(frozen, keys, *_):
        while not advance(frozen, keys, scheduler, site.memo, site.said.append):
            the_queue_runs_it()

    monkeypatch.setattr(probe_step, "measure_through", measure_through)
    request = tmp_path / "request.json"
    request.write_text(json.dumps({"study": study.snapshot(), "scheduler": scheduler}))
    for runs in jobs_to_measure(study, take_inventory(tmp_path)).values():
        probe_step.run(tmp_path, request, runs, 0, tmp_path / "receipt")
    assert len(site.jobs) == 5
    assert all("to start in" in line for line in site.said[1:] if "submitted" in line)
    assert study.stop_of("target_survey").named("slow") == ["t7"]


@pytest.mark.slow
def test_a_real_run_under_plain_snakemake(tmp_path):
    rate, study = 4 * 2**20, tmp_path / "study"
    limits = {name: {"write": rate, "read": rate} for name in NAMES[:12]}
    limits["t7"]["write"] = rate / 6
    write_config(
        study,
        filesystem={"path": "scratch", "directories": list(limits)},
        clients={"nodes": 2},
        runs=4,
        rounds=1,
        budget={"bytes_written": "18M"},
        experiments={"target_survey": {"adaptive": True, "burst_size": "256K"}},
    )
    with mounts.throttled(study / "scratch", tmp_path / "store", rate, json.dumps(limits)):
        snakemake(tmp_path, "--until", "probe", "--config", f"study={study}")
    run_rules(study, "components", "coverage")
    tables = study / "results/tables"
    coverage, jobs = pd.read_csv(tables / "coverage.csv"), jobs_started(study)
    assert 2 <= jobs < 4
    assert list(coverage["state"]) == ["done"] * jobs + ["skipped"] * (4 - jobs)
    assert "not needed: the budget is spent" in coverage["reason"].iloc[-1]
    suspects = pd.read_csv(tables / "suspects.csv")
    assert list(suspects.loc[0, ["name", "problem", "severity"]]) == ["t7", "slow", "watch"]
