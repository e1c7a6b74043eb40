"""Shifts and the finding `regression`, on synthetic histories with known answers."""

import math
import re

import numpy as np
import pandas as pd
import pytest
from ruptures import Pelt

from burstlab.topics.history.levels import propose
from support.histories import NOISES, day, declining, history, judge, noise


@pytest.mark.parametrize("kind", NOISES)
def test_the_fast_search_agrees_with_plain_pelt(kind):
    values = noise(np.random.default_rng(1), 120, kind) * np.repeat([1, 0.6, 0.9], 40)
    price = 3 * np.diff(values).var() / 2 * math.log(len(values))
    expected = Pelt("l2", min_size=7, jump=1).fit_predict(values, pen=price)[:-1]
    assert len(expected) >= 2
    assert propose(values, 3, 7) == expected


@pytest.mark.parametrize("kind", NOISES)
def test_noise_alone_is_seldom_a_regression(kind):
    """benchmarks/shifts.py has the full count."""
    verdicts = [judge(history(seed, kind=kind))[1].verdict for seed in range(12)]
    assert verdicts.count("yes") <= 1


def test_a_planted_fall_is_sized_dated_and_tied_to_its_kernel():
    changes, finding = judge(history(probes=8, shifts=[(200, 0.65)]))
    (fall,) = changes.itertuples()
    assert (fall.probe, fall.start[:10], fall.regression, fall.lasting) == (
        "probe0",
        day(200),
        True,
        True,
    )
    assert 0.6 < fall.ratio_low < 0.65 < fall.ratio_high < 0.7
    assert fall.provenance_change == "kernel: 5.14 -> 5.15"
    assert finding.verdict == "yes"
    assert day(200) in finding.statement
    assert "when the kernel went from 5.14 to 5.15, and has not recovered" in finding.statement


def test_a_fall_that_recovered_is_said_to_have():
    changes, finding = judge(history(shifts=[(100, 0.6), (170, 1 / 0.6)]))
    assert changes[["regression", "lasting"]].to_numpy().tolist() == [[True, False], [False, True]]
    assert f"recovered on {day(170)}" in finding.statement


def test_half_a_recovery_is_none():
    changes, _ = judge(history(shifts=[(100, 0.4), (180, 1.8)]))
    assert list(changes["lasting"]) == [True, True]


def test_a_recent_fall_is_first_a_suspicion_and_then_found():
    rows = history(days=130, probes=8, shifts=[(120, 0.6)], scatter=0.02)
    verdicts = [judge(rows[rows["start"] < day(end)])[1] for end in (120, 123, 130)]
    assert [finding.verdict for finding in verdicts] == ["no", "unknown", "yes"]
    assert f"From {day(120)} to {day(122)}, on 3 days with a result" in verdicts[1].statement


def test_a_rise_and_a_small_fall_are_no_regression():
    changes, finding = judge(history(shifts=[(100, 1.5), (250, 0.96)], scatter=0.01))
    assert list(changes["regression"]) == [False, False]
    assert finding.verdict == "no"
    assert "rose" in finding.notes[0]


def test_small_falls_add_up():
    changes, finding = judge(history(shifts=[(100, 0.93), (250, 0.93)], scatter=0.01))
    assert list(changes["regression"]) == [False, True]
    assert "with the small falls before it" in finding.statement


def test_a_slow_decline_is_never_ruled_out():
    for seed in range(5):
        rows = history(seed, scatter=0.02)
        rows["bytes_per_s"] *= np.linspace(1, 0.86, len(rows))
        assert judge(rows)[1].verdict != "no"


@pytest.mark.parametrize(
    ("days", "scatter", "reason"),
    [(1, 0.02, "1 day"), (10, 0.02, "10 days"), (40, 0.02, "too few days"), (365, 0.2, "varies")],
)
def test_unknown_says_what_would_settle_it(days, scatter, reason):
    finding = judge(history(days=days, scatter=scatter))[1]
    assert finding.verdict == "unknown"
    assert reason in finding.statement
    assert finding.needs


def test_results_without_any_noise():
    rows = history(days=100).assign(bytes_per_s=1e9)
    assert judge(rows)[1].verdict == "no"
    rows.loc[60:, "bytes_per_s"] = 5e8
    (fall,) = judge(rows)[0].itertuples()
    assert (fall.start[:10], fall.ratio) == (day(60), pytest.approx(0.5))


def test_many_repeats_on_one_bad_day_are_one_bad_day():
    rows = history(scatter=0.02)
    repeats = rows.iloc[[200] * 50].assign(bytes_per_s=2e8)
    assert judge(pd.concat([rows, repeats]))[0].empty


def test_a_fall_in_the_middle_of_a_day_starts_there():
    hours = pd.date_range("2025-01-01", periods=40 * 6, freq="4h").strftime("%Y-%m-%dT%H:%M:%SZ")
    for first in (122, 124):
        rows = history(days=len(hours), shifts=[(first, 0.5)], kind="skewed", scatter=0.02)
        (fall,) = judge(rows.assign(start=hours))[0].itertuples()
        assert fall.start[:19] == hours[first][:19]


def test_a_fall_during_a_gap_is_not_dated_to_its_end():
    rows = history(shifts=[(200, 0.3)], scatter=0.02).drop(range(190, 220))
    assert f"between {day(190)} and {day(220)}" in judge(rows)[1].statement


def test_only_a_fact_that_seldom_changes_and_changed_then_is_matched():
    rows, days = history(shifts=[(200, 0.6)], scatter=0.03), np.arange(365)
    facts = {
        "commit": days,
        "image_digest": (days + 3) // 7,
        "os": np.random.default_rng(0).integers(0, 2, 365),
        "mpi_library": days >= 150,
        "lustre_server": days == 200,
        "lustre_client": (days + 11) // 30,
    }
    rows = rows.assign(**{name: values.astype(str) for name, values in facts.items()})
    rows["hdf5"] = pd.Series({0: "old", 300: "new"})
    changes, finding = judge(rows)
    assert list(changes["provenance_change"]) == ["kernel: 5.14 -> 5.15; lustre_client: 6 -> 7"]
    assert f"the Lustre client went from 6 to 7 on {day(199)}" in finding.statement


def quiet(seed=0, **shape):
    return history(seed, kind="skewed", scatter=0.02, **shape)


@pytest.mark.parametrize("seed", range(6))
def test_a_gradual_loss_of_any_size_and_place_is_one_fall_of_its_whole_size(seed):
    random = np.random.default_rng(seed)
    first, length, ratio = *random.integers([0, 50], [100, 120]).tolist(), random.uniform(0.5, 0.8)
    changes, finding = judge(declining(quiet(seed, days=220), first, first + length, ratio))
    (fall,) = changes.itertuples()
    assert (fall.gradual, fall.regression, fall.lasting) == (True, True, True)
    assert day(first - 21) < fall.start < day(first + 21)
    assert day(first + length - 21) < fall.end < day(first + length + 21)
    assert finding.low < finding.value == pytest.approx(ratio, abs=0.04)
    assert "gradually" in finding.headline


def test_two_clear_steps_are_no_gradual_loss():
    changes, _ = judge(quiet(days=160, shifts=[(40, 0.7), (100, 0.7)]))
    assert list(changes["start"].str[:10]) == [day(40), day(100)]


def test_a_gradual_loss_that_was_mended_is_only_to_watch():
    changes, finding = judge(declining(quiet(shifts=[(200, 1 / 0.6)]), 80, 200, 0.6))
    assert list(changes["gradual"]) == [True, False]
    assert f"recovered on {day(200)}" in finding.statement
    assert (finding.verdict, finding.severity) == ("yes", "watch")


def test_the_end_of_a_good_spell_is_a_return_and_no_regression():
    changes, finding = judge(quiet(shifts=[(40, 2), (150, 0.5)]))
    assert list(changes["returned"]) == [False, True]
    assert finding.verdict == "no"
    assert f"a return to its level before {day(40)}" in finding.notes[1]


@pytest.mark.parametrize(
    "shifts",
    [
        pytest.param([(40, 2), (150, 0.35)], id="to under the old level"),
        pytest.param([(12, 2), (345, 0.5)], id="from the usual level"),
        pytest.param([(60, 0.5), (140, 2), (220, 0.5)], id="again after a recovery"),
    ],
)
def test_these_falls_after_a_rise_are_regressions(shifts):
    last = judge(quiet(shifts=shifts))[0].iloc[-1]
    assert (last["regression"], last["returned"]) == (True, False)


def test_bad_days_before_an_outage_do_not_date_the_fall():
    rows = quiet(days=150, shifts=[(90, 0.15)]).drop(range(70, 90))
    rows.loc[[68, 69], "bytes_per_s"] *= [0.04, 0.6]
    (fall,) = judge(rows)[0].itertuples()
    assert fall.start[:10] == day(90)


def follow(needs, rows):
    """Judge the history as it is once the advice has been taken."""
    days = re.search(r"results on (\d+) days", needs)
    length = re.search(r"ruled_out_days` to (\d+)", needs)
    end = int(days[1]) if days else 90
    return judge(rows[rows["start"] < day(end)], ruled_out_days=int(length[1]) if length else 28)[1]


@pytest.mark.slow
@pytest.mark.parametrize("days", [20, 90])
def test_what_an_unknown_needs_does_settle_it(days):
    verdicts = []
    for seed in range(12):
        rows = history(seed, days=1500, kind="student", scatter=0.1)
        if (finding := judge(rows[:days])[1]).verdict == "unknown":
            verdicts.append(follow(finding.needs, rows).verdict)
    assert verdicts.count("no") >= 0.7 * len(verdicts) > 4


def test_a_probe_that_was_given_up_does_not_keep_the_question_open():
    rows = quiet(days=100, probes=2)
    finding = judge(rows[(rows["probe"] == "probe0") | (rows["start"] < day(20))])[1]
    assert finding.verdict == "no"
    assert "Ended too early to rule out a fall: probe1" in finding.notes[-1]
