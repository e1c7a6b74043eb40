"""The search, on SYNTHETIC machines."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from burstlab.formats.sample import OK
from burstlab.search.levels import Look, levels_of
from burstlab.search.order import SETTLED
from burstlab.search.results import Timing, rate_of
from support.triage_cases import CASES, SMALL, after
from support.triage_machine import BAD, MIB, triage

quick = settings(max_examples=60, derandomize=True, deadline=None)


@pytest.mark.parametrize("name", [name for name in CASES if "1,000" not in name])
def test_the_fault_is_named_and_nothing_else(name):
    outcome = CASES[name].outcome(seed=0)
    assert CASES[name].verdict(outcome) == (True, False)
    assert outcome.machine.left_s() > 0


def test_a_target_at_half_speed_heads_a_thousand_that_others_are_using():
    outcome = triage(targets=1000, slow={BAD: 0.5})
    assert outcome.names[0] == BAD
    assert math.exp(outcome.leads[0].level) == pytest.approx(0.5, abs=0.07)
    assert len({part.name for part in outcome.parts if part.operation == "read"}) > 1000


@pytest.mark.parametrize("hangs", [{BAD: 0}, {BAD: 30}, {"oss03": 0}, {"oss03": 30}])
def test_what_hangs_costs_one_deadline(hangs):
    outcome = triage(**SMALL, hangs=hangs)
    assert 0 < outcome.machine.lost_s <= outcome.evidence.policy.deadline_s
    assert outcome.ended == SETTLED


def test_when_everything_hangs_no_part_is_blamed():
    outcome = triage(**SMALL, hangs={"all": 20})
    assert (outcome.failed, outcome.names) == ([], [])
    assert outcome.evidence.failures.of_everything
    assert outcome.machine.left_s() >= 0


def test_a_target_that_one_node_cannot_reach_is_not_blamed():
    outcomes = [triage(seed, **SMALL, hangs={("cn2", BAD): 0}) for seed in range(4)]
    assert {name for outcome in outcomes for name in outcome.failed} == {"cn2"}


def test_a_target_that_recovers_is_not_slow_now():
    outcome = triage(**SMALL, slow={BAD: lambda now, operation: 0.3 if now < 60 else 1})
    assert f"returning to {BAD}" in outcome.machine.steps
    assert outcome.names == []


def test_what_was_slow_throughout_comes_before_what_became_slower():
    outcome = triage(**SMALL, slow={BAD: 0.6, "OST0002": after(25, 0.3)})
    assert outcome.names == [BAD, "OST0002"]


def test_a_healthy_machine_is_left_early_and_the_bytes_are_held():
    assert triage(**SMALL, hiccups=0).machine.now < 120
    held = triage(**SMALL, most_bytes=20_000 * MIB)
    assert 10_000 * MIB < held.machine.written <= 20_000 * MIB
    assert "budget.bytes_written" in held.ended


def test_the_same_seed_takes_the_same_steps():
    first, second = (triage(3, **SMALL, nodes=2, slow={BAD: 0.5}) for _ in range(2))
    assert first.evidence.results == second.evidence.results


@quick
@given(st.lists(st.floats(0.01, 100), min_size=1, max_size=40))
def test_a_rate_is_one_that_was_really_reached(seconds):
    rate = rate_of([Timing("", 0, 1000, own, OK) for own in seconds])
    assert rate >= 1000 * len(seconds) / max(seconds) * (1 - 1e-9)
    assert any(rate <= 1000 * sum(s <= t for s in seconds) / t * (1 + 1e-9) for t in seconds)


def test_streams_that_take_turns_add_up_to_no_more_than_the_device():
    assert rate_of([Timing("", 0, 1000, turn, OK) for turn in range(1, 17)]) == 1000


@quick
@given(st.lists(st.floats(-1, 1), min_size=2, max_size=60), st.floats(-20, 20))
def test_levels_do_not_depend_on_the_unit_or_on_looks_that_were_chosen(values, shift):
    looks = [Look(f"t{n}", n, value, frozenset()) for n, value in enumerate(values)]
    levels, noise = levels_of(looks)
    again = [Look("t0", 100 + n, -5, frozenset(), chosen=True) for n in range(30)]
    with_chosen, same_noise = levels_of(looks + again)
    assert (with_chosen[: len(looks)].tolist(), same_noise) == (levels.tolist(), noise)
    exact = [look._replace(log_rate=round(64 * look.log_rate) / 64) for look in looks]
    shifted = [look._replace(log_rate=look.log_rate + round(shift)) for look in exact]
    assert levels_of(shifted)[0] == pytest.approx(levels_of(exact)[0])
