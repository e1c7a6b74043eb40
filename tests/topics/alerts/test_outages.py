"""Outages, on SYNTHETIC days: told that day, once, and again when they are over."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from burstlab.topics.alerts.tail import Tail
from support import histories
from support.watching import Cron, changes_of, days, during, outages_of

QUIET = {"targets": 16, "nodes": 2, "busy": (), "hiccups": 0, "jobs": 16}


def heads(lines):
    return {day: [line.partition(":")[0] for line in own] for day, own in lines.items()}


@pytest.mark.parametrize(
    ("factor", "where", "head", "words"),
    [
        (0.2, "job >= 0", "SLOW NOW", "SYNTHETIC is at 2"),
        (0.2, "target == 17", "SLOW NOW", "target OST0011 on SYNTHETIC is at 2"),
        (0.2, "target == 17 and setting == 1", "SLOW NOW", "of its usual read bandwidth"),
        (0.2, "server == 3", "SLOW NOW", "server oss03 on SYNTHETIC is at 2"),
        (0.1, "server < 4", "SLOW NOW", "servers oss00, oss01, oss02, oss03 on SYNTHETIC are"),
        (0.2, "node == 1", "SLOW NOW", "node cn0001 on SYNTHETIC is at 2"),
        (0, "target == 17", "FAILS", "target OST0011 on SYNTHETIC fails"),
        (0, "node == 1", "FAILS", "node cn0001 on SYNTHETIC fails"),
        (0, "job >= 0", "FAILS", "probes "),
    ],
)
def test_one_alert_on_the_day_and_one_when_it_is_over(factor, where, head, words):
    history = days(1, during(14, 17, factor, where), jobs=19, nodes=2)
    lines = Cron().follow(history, [14, 18])
    assert heads(lines) == {14: [head], 18: ["OVER"]}
    assert words in lines[14][0] and "since 2024-01-15 " in lines[14][0]


def test_a_healthy_year_is_quiet_and_no_verdict_looks_ahead():
    assert all(days(seed, targets=48).outages()["outage"].nunique() <= 2 for seed in (0, 1))
    history = days(2, during(20, 23, 0.2, "target == 5"), targets=1000, jobs=25)
    later, then = (table.iloc[0] for table in (history.outages(), history.until(20).outages()))
    assert history.outages()["outage"].nunique() == 1
    assert (later["name"], later["noticed"]) == ("OST0005", then["noticed"])


def test_an_outage_between_two_looks_is_told_once():
    lines = Cron().follow(days(0, during(8, 11, 0.1), **QUIET), [6, 14, 15])
    assert heads(lines) == {14: ["WAS SLOW"]}
    assert all(words in lines[14][0] for words in ("from 2024-01-09", "on 4 days", "Back at"))


def test_a_second_outage_and_a_turn_to_failure_are_new():
    def fault(rows):
        factors = rows["job"].map({8: 0.1, 10: 0.1, 11: 0, 12: 0.1}).fillna(1)
        return factors.where(rows["target"] == 3, 1)

    assert heads(Cron().follow(days(0, fault, **QUIET), range(8, 14))) == {
        8: ["SLOW NOW"],
        9: ["OVER"],
        10: ["SLOW NOW"],
        11: ["FAILS"],
        13: ["OVER"],
    }


def test_a_slow_target_hides_no_later_outage():
    def fault(rows):
        return during(6, 99, 0.1, "target == 3")(rows) * during(10, 10, 0.2)(rows)

    lines = Cron().follow(days(0, fault, **QUIET), [6, 10, 11])
    assert heads(lines) == {6: ["SLOW NOW"], 10: ["SLOW NOW"], 11: ["OVER"]}
    assert "SYNTHETIC is at" in lines[10][0] and "OST0003" not in lines[11][0]


def test_slower_hardware_is_no_outage_but_can_have_one():
    def fault(rows):
        return during(0, 99, 0.2, "server < 2")(rows) * during(9, 99, 0.2, "target == 1")(rows)

    table = days(0, fault, **QUIET).outages().query("not side_effect")
    assert list(table["name"]) == ["OST0001"] and table["start"][0].startswith("2024-01-10")


def test_a_bad_minute_of_the_whole_file_system_blames_no_target():
    def fault(rows):
        return np.where((rows["job"] == 9) & (rows["instance"] % 8 < 2), 0.1, 1)

    assert set(days(0, fault, **QUIET).outages()["kind"]) <= {"probe", "filesystem"}


def imported(factors, **history):
    rows = histories.history(**history)
    day = (pd.to_datetime(rows["start"]) - histories.FIRST_DAY).dt.days
    return rows.assign(bytes_per_s=rows["bytes_per_s"] * day.map(factors).fillna(1), status="ok")


@pytest.mark.parametrize("kind", histories.NOISES)
def test_a_day_at_a_fifth_stands_out_of_any_noise(kind):
    table = outages_of(imported({59: 0.2}, days=60, probes=3, kind=kind))
    assert (table.query("kind == 'filesystem'")["state"] == "open").sum() == 1


def test_the_first_look_leaves_out_the_distant_past_and_later_looks_nothing():
    rows, cron = (
        imported({20: 0.1, 70: 0.1, 100: 0.1}, days=200, kind="skewed", scatter=0.01),
        Cron(),
    )
    (first,) = cron.look(outages=outages_of(rows[:80]), observations=rows[:80])
    (later,) = cron.look(outages=outages_of(rows), observations=rows)
    assert histories.day(70) in first and histories.day(100) in later


def test_an_outage_that_leaves_the_results_gets_a_last_word():
    rows, cron = imported({9: 0.1}, days=10, kind="skewed"), Cron()
    assert cron.look(outages=outages_of(rows), observations=rows)[0].startswith("SLOW NOW")
    assert "no longer shows" in cron.look(observations=rows)[0]
    assert cron.look(observations=rows) == []


def test_a_probe_that_is_no_longer_run_is_not_said_to_last_or_to_be_over():
    rows = imported({}, days=40, probes=4, kind="skewed", scatter=0.01)
    rows.loc[19, "bytes_per_s"] /= 10
    assert list(outages_of(rows.drop(range(20, 40)))["state"]) == ["unseen"]


def test_a_lasting_fall_is_not_over_when_it_only_bounces_off_a_worse_day():
    factors = dict.fromkeys(range(60, 90), 0.15) | {70: 0.03} | dict.fromkeys((9, 19, 29), 0.1)
    table = outages_of(imported(factors, days=90, kind="skewed")).query("kind == 'probe'")
    assert list(table.query("start > '2025-02-15'")["state"]) == ["open"]


LEVELS = st.lists(st.floats(-6, 1), max_size=80).map(np.array)


@settings(max_examples=40, derandomize=True, database=None, deadline=None)
@given(LEVELS, LEVELS, st.floats(-8, -1), st.floats(0, 3))
def test_a_deeper_dip_is_never_likelier_however_the_history_came(first, second, level, deeper):
    limit = math.log(0.4)
    whole, in_turn = Tail(limit).including(np.append(first, second)), Tail(limit).including(first)
    assert 0 < whole.chance(level - deeper) <= whole.chance(level) <= 1
    assert in_turn.including(second).chance(level) == pytest.approx(whole.chance(level))


def test_a_lasting_outage_is_not_told_again_as_each_probes_regression():
    rows = imported(dict.fromkeys(range(30, 45), 0.2), days=62, probes=3, kind="skewed")
    dates, cron, lines = rows["start"].str[:10], Cron(), {}
    for day in (30, 44, 46, 61):
        known = rows[dates <= histories.day(day)]
        changes = changes_of(known)
        assert day != 44 or (changes["regression"] & changes["lasting"]).sum() == 3
        lines[day] = cron.look(outages=outages_of(known), observations=known, changes=changes)
    assert heads(lines) == {30: ["SLOW NOW"], 44: [], 46: ["OVER"], 61: []}
