"""The adaptive survey's sequential statistics, on SYNTHETIC levels."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from burstlab.formats.decisions import Policy
from burstlab.stats.screening import Screen
from burstlab.stats.spells import Spells
from burstlab.stats.visits import Bursts, against_controls, medians

HOUR = 3600
quick = settings(max_examples=40, derandomize=True, database=None, deadline=None)


def job_of(random, speeds, visits=4, scatter=0.03, cut_off=()):
    """Every target, eight to an instance."""
    target = np.concatenate([random.permutation(len(speeds)) for _ in range(visits)])
    place, logs = np.arange(len(target)), np.log(speeds)[target]
    logs = logs + random.normal(0, scatter, len(target)) + random.normal()
    return Bursts(0 * place, place // 8, target, place % 8, logs, np.isin(target, cut_off))


def screened(speeds_by_job, hours=7, **job):
    random, count = np.random.default_rng(0), len(speeds_by_job[0])
    screen = Screen(np.full(count, -1), Policy(0.2, 1), count)
    for number, speeds in enumerate(speeds_by_job):
        screen.add(job_of(random, np.array(speeds), **job), number * hours * HOUR)
    return screen


@quick
@given(st.lists(st.tuples(st.integers(0, 5), st.floats(-9, 9))))
def test_medians_by_group(rows):
    table = pd.DataFrame(rows, columns=["group", "value"]).astype({"group": int, "value": float})
    ours = medians(table["value"].to_numpy(), table["group"].to_numpy(), 6)
    np.testing.assert_allclose(ours, table.groupby("group")["value"].median().reindex(range(6)))


@quick
@given(st.integers(0, 2**32), st.integers(1, 26))
def test_however_many_leads_a_job_holds_the_controls_set_the_standard(seed, leads):
    controls = np.arange(32) >= leads
    bursts = job_of(np.random.default_rng(seed), np.where(controls, 1, 0.5))
    visits = against_controls(bursts, controls, controls | True, -0.1)
    assert np.exp(np.median(visits.level[visits.target < leads])) == pytest.approx(0.5, rel=0.1)


@pytest.mark.parametrize("stays", [0.1, 0.5, 0.8])
def test_evidence_against_healthy_targets_seldom_gets_large_however_long_spells_last(stays):
    """Each is followed only while it stays low, and looked at after every occasion."""
    random, count = np.random.default_rng(1), 2000
    low = np.cumprod(random.random((8, count)) < np.array([0.1, *[stays] * 7])[:, None], 0) > 0
    seen, largest = np.vstack([np.ones(count, bool), low[:-1]]), np.zeros(count)
    for end in range(2, 9):
        chance = np.full((end, count), 0.1)
        spells = Spells(
            7.0 * HOUR * np.arange(end), seen[:end], low[:end], chance, np.arange(count)
        )
        for target in np.flatnonzero(low[end - 1]):
            largest[target] = max(largest[target], spells.evidence(target))
    assert 0 < (largest >= 8).mean() <= 1 / 8
    assert (largest >= 200).mean() <= 1 / 200


ONE_SLOW = [0.7, *[1] * 15]


@pytest.mark.parametrize(
    ("jobs", "hours", "outcome"), [(5, 7, "slow"), (4, 30, "open"), (16, 1, "open"), (5, 5, "open")]
)
def test_slow_takes_five_occasions_and_a_day(jobs, hours, outcome):
    assert screened([ONE_SLOW] * jobs, hours).outcomes() == [outcome, *["passed"] * 15]


def test_an_interval_reaches_the_peers_until_other_users_are_ruled_out():
    early, late = screened([ONE_SLOW]), screened([ONE_SLOW] * 5)
    assert early.lower[0] < np.log(0.7) < 0 < early.upper[0]
    assert late.lower[0] < np.log(0.7) < late.upper[0] < np.log(0.8)


def test_where_load_lasts_for_days_a_week_of_slowness_is_only_a_lead():
    busy_too = [0.7, 0.5, 0.5, *[1] * 13]
    jobs = [busy_too] * 4 + [ONE_SLOW] * 8
    assert screened(jobs[:8], hours=24).outcomes()[0] == "open"
    assert screened(jobs, hours=24).outcomes()[0] == "slow"


def test_a_control_that_turns_slow_is_taken_up_again():
    screen = screened([[1] * 16] * 2 + [ONE_SLOW] * 6)
    assert screen.outcomes()[0] == "slow"
    assert np.exp(screen.value[0]) == pytest.approx(0.7, abs=0.04)


@pytest.mark.parametrize(
    ("speeds", "outcomes"),
    [
        ([1], ["alone"]),
        ([1, 0.5], ["passed", "slow"]),
        ([1, 1, np.nan], ["passed", "passed", "fails"]),
        ([1] * 6 + [0.6] * 10, ["passed"] * 6 + ["slow"] * 10),
    ],
)
def test_odd_pools_are_settled(speeds, outcomes):
    assert screened([speeds] * 16).outcomes() == outcomes


def test_a_burst_that_was_cut_off_can_count_against_a_target_but_never_for_it():
    assert screened([ONE_SLOW] * 5, cut_off=[0, 1]).outcomes()[:3] == ["slow", "open", "passed"]
