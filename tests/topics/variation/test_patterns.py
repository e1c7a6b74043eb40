"""Patterns in target numbering, in time and in placement, on synthetic pair tables."""

import itertools
import re
from functools import partial

import numpy as np
import pandas as pd
import pytest

from burstlab.base.units import percent
from burstlab.machine.topology.numbering import in_order, target_numbers
from burstlab.topics.variation.predictable import _instance_gains
from support.pair_tables import MONDAY, analysed, fixed, pair_table, slowed

pytestmark = pytest.mark.usefixtures("quick_run_files")

by_number = partial(analysed, rules=["target_pattern"])
by_history = partial(analysed, rules=["predictable"])
by_time = partial(analysed, rules=["calendar"])
by_place = partial(analysed, rules=["locality"])


def number(table):
    return table["target"].str[1:].astype(int)


@pytest.fixture(scope="module")
def wide():
    return pair_table(jobs=12, nodes=120, targets=120, servers=17, rounds=2)


@pytest.mark.parametrize(
    ("slow", "words"),
    [
        (lambda n: n // 12 % 2 == 0, "every other block of 12 targets, starting at t0"),
        (lambda n: (n + 13) // 20 % 2 == 1, "every other block of 20 targets, starting at t7"),
        (lambda n: n < 10, "the targets from t0 to t9"),
        (lambda n: (n >= 41) & (n < 78), "the targets from t41 to t77"),
        (lambda n: n % 8 == 3, "one target in every 8, starting at t3"),
        (lambda n: n // 10 % 3 == 2, "one block of 10 targets in every 30, starting at t20"),
    ],
)
@pytest.mark.slow
def test_a_pattern_is_found_without_being_told(tmp_path, wide, slow, words):
    results = by_number(tmp_path, slowed(wide, slow(number(wide)), 0.2))
    finding, row = results.finding("target_pattern"), results.table("target_pattern").iloc[0]
    assert (finding["verdict"], words in finding["statement"]) == ("yes", True), finding
    assert row["names"].split(";") == [f"t{n}" for n in range(120) if slow(n)]
    assert row["ratio_low"] < 0.8 < row["ratio_high"]


def test_the_papers_two_patterns_together_with_a_target_missing(tmp_path, wide):
    table = slowed(slowed(wide, number(wide) // 24 % 2 == 0, 0.2), number(wide) < 10, 0.08)
    table = table.assign(target=number(table).map("OST{:04x}".format))
    finding = analysed(tmp_path, table[table["target"] != "OST0020"]).finding("target_pattern")
    assert "every other block of 24 targets, starting at OST0000" in finding["statement"]
    assert "the targets from OST0000 to OST0009" in finding["notes"][0]


@pytest.mark.parametrize(
    "query", ["target in ['t17', 't18', 't93']", "server == 's3'", "run == 5 and server < 's15'"]
)
@pytest.mark.slow
def test_slow_parts_and_a_bad_job_are_no_pattern(tmp_path, wide, query):
    assert by_number(tmp_path, slowed(wide, query, 0.3)).verdict("target_pattern") != "yes"


@pytest.mark.slow
def test_no_pattern_and_no_telling(tmp_path, wide):
    assert by_number(tmp_path / "no", wide).verdict("target_pattern") == "no"
    assert by_number(tmp_path / "few", pair_table()).verdict("target_pattern") == "unknown"
    table = pair_table(nodes=48, targets=48, pairing=fixed)
    finding = by_number(tmp_path / "rack", slowed(table, number(table) < 12)).finding(
        "target_pattern"
    )
    assert (finding["verdict"], "nodes that wrote" in finding["statement"]) == ("unknown", True)


def test_numbers_in_names():
    assert target_numbers(["fs-OST0010_UUID", "OST000f"]) == [16, 15]
    assert target_numbers([f"OST{n:04d}" for n in range(30)]) == list(range(30))
    assert target_numbers(["/mnt/disk2/x", "/mnt/disk10/x"]) == [2, 10]
    assert target_numbers(["a1", "b2"]) is target_numbers(["red", "green"]) is None
    assert in_order(["b1", "a10", "a2"]) == ["a2", "a10", "b1"]


def test_avoiding_a_slow_target_gains_what_it_should(tmp_path):
    results = by_history(tmp_path, slowed(pair_table(), "target == 't1'", 0.5))
    gains = (
        results.table("predictable").set_index(["memory", "measure"]).loc["all its earlier jobs"]
    )
    assert gains.loc["moved", "ratio_low"] < 2 < gains.loc["moved", "ratio_high"]
    assert 1.5 < gains.loc["instance", "ratio"] < 2
    assert (gains["jobs"].max(), results.verdict("predictable")) == (19, "yes")


@pytest.mark.slow
def test_a_new_straggler_in_every_job_cannot_be_avoided(tmp_path):
    """Chosen with hindsight, the gain would be 400 %."""
    table = pair_table(jobs=40, nodes=40, targets=40)
    results = by_history(tmp_path, slowed(table, number(table) == table["run"] * 7 % 40, 0.8))
    finding = results.finding("predictable")
    assert finding["verdict"] == "no"
    # It prints the interval that ruled the gain out, and not the wider one that holds over all.
    best = results.table("predictable").sort_values("ratio").iloc[-1]
    assert finding["high"] == pytest.approx(best["alone_high"])
    assert f"to {percent(best['alone_high'] - 1, '+')}," in finding["statement"]
    assert best["alone_high"] < min(1.1, best["ratio_high"])


@pytest.mark.slow
def test_a_hot_spot_that_moves_slowly_can(tmp_path):
    table = pair_table(jobs=48, nodes=16, targets=16)
    results = by_history(tmp_path, slowed(table, number(table) == (table["run"] - 1) // 4, 0.5))
    assert "its last job" in results.finding("predictable")["statement"]
    assert (results.verdict("predictable"), results.blamed) == ("yes", {})


def test_dropping_targets_at_random_gains_nothing():
    logs = np.sort(np.random.default_rng(0).normal(size=6))
    pairs = dict.fromkeys(("instance", "job"), np.zeros(6, int))
    pairs |= {"target": np.arange(6), "relative": logs}
    gains = [
        _instance_gains(pairs, np.isin(np.arange(6), chosen)[None]).item()
        for chosen in itertools.combinations(range(6), 2)
    ]
    assert (np.mean(gains), max(gains) > 0) == (pytest.approx(0, abs=1e-12), True)


def local(table, zone="UTC"):
    return pd.to_datetime(table["start"], unit="s", utc=True).dt.tz_convert(zone).dt


@pytest.fixture(scope="module")
def months():
    """A job every 17 hours, from January into May: across a change of the clocks."""
    return pair_table(jobs=170, nodes=2, targets=2, rounds=1, job=0.02, cell=0.01, hours=17)


def test_slow_nights_are_found_in_the_sites_own_time(tmp_path, months):
    table = slowed(months, local(months, "America/Denver").hour < 6)
    results = analysed(tmp_path, table, timezone="America/Denver")
    finding = results.finding("hour_of_day")
    assert (
        "from 00:00 to 06:00 (America/Denver), the median pair's bandwidth is -25 %"
        in finding["statement"]
    )
    assert finding["verdict"] == "yes"
    assert results.verdict("day_of_week") != "yes"
    hours = results.table("calendar").query("cycle == 'hour_of_day'").set_index("slot")
    assert hours["peb_median"][:6].max() < 0.85 * hours["peb_median"][6:].min()
    assert hours["pairs"].sum() == len(table)


@pytest.mark.slow
def test_slow_weekends_and_mondays(tmp_path, months):
    weekday = local(months).day_of_week
    for which, words in ((weekday > 4, "on Saturdays and Sundays"), (weekday == 0, "on Mondays")):
        finding = by_time(tmp_path / words, slowed(months, which)).finding("day_of_week")
        assert (finding["verdict"], words in finding["statement"]) == ("yes", True)


@pytest.mark.slow
def test_a_steady_system_has_no_pattern(tmp_path, months):
    results = by_time(tmp_path, months)
    assert [results.verdict(key) for key in ("hour_of_day", "day_of_week")] == ["no", "no"]


@pytest.mark.slow
@pytest.mark.parametrize(("key", "hours"), [("hour_of_day", 7), ("day_of_week", 25)])
def test_the_jobs_that_are_asked_for_test_every_stretch(tmp_path, key, hours):
    def finding(jobs):
        table = pair_table(jobs, nodes=2, targets=2, rounds=1, job=0.01, cell=0.01, hours=hours)
        return by_time(tmp_path / str(jobs), table).finding(key)

    assert re.search(f"add 50 jobs or more .*spacing: {hours}h", finding(4)["needs"])
    assert finding(54)["verdict"] == "no"


@pytest.mark.slow
def test_many_pairs_in_few_jobs_show_no_pattern(tmp_path):
    table = pair_table(jobs=30, nodes=100, targets=100, job=0.3, hours=5)
    results = by_time(tmp_path, table)
    assert [results.verdict(key) for key in ("hour_of_day", "day_of_week")] == ["unknown"] * 2


@pytest.mark.slow
def test_one_bad_weekend_is_no_weekly_pattern(tmp_path):
    table = pair_table(jobs=170, nodes=2, targets=2, rounds=1, job=0.02, hours=5)
    days = (table["start"] - MONDAY) // 86400
    assert (
        by_time(tmp_path, slowed(table, days.isin([12, 13]), 0.7)).verdict("day_of_week") != "yes"
    )


@pytest.mark.slow
def test_a_steep_fall_is_no_weekly_pattern(tmp_path):
    table = pair_table(jobs=170, nodes=2, targets=2, rounds=1, job=0.02, cell=0.01, hours=5)
    table["seconds"] *= 3 ** (table["run"] / 170)
    assert by_time(tmp_path, table).verdict("day_of_week") == "no"


@pytest.mark.slow
def test_a_slow_month_of_night_jobs_is_no_daily_pattern(tmp_path):
    table = pair_table(jobs=56, nodes=2, targets=2, rounds=1, job=0.02, hours=24)
    late = table["run"] > 28
    table["start"] += 3600 * (np.where(late, 0, 12) + table["run"] % 6)
    assert by_time(tmp_path, slowed(table, late, 0.4)).verdict("hour_of_day") != "yes"


@pytest.mark.slow
def test_larger_bursts_at_night_are_no_daily_pattern(tmp_path, months):
    table = months.assign(bytes=months["bytes"].where(local(months).hour < 8, 2**20))
    assert by_time(tmp_path, table).verdict("hour_of_day") != "yes"


@pytest.mark.slow
def test_disks_at_night_are_no_daily_pattern(tmp_path, months):
    night = local(months).hour < 8
    table = slowed(months, night, 0.6).assign(pool=np.where(night, "disk", "flash"))
    assert by_time(tmp_path, table).verdict("hour_of_day") == "unknown"


@pytest.mark.slow
def test_weekends_under_another_name_are_not_cleared(tmp_path, months):
    weekend = local(months).day_of_week > 4
    table = slowed(months, weekend).assign(experiment=np.where(weekend, "a", "b"))
    assert by_time(tmp_path, table).verdict("day_of_week") == "unknown"


def series(seconds_by_target, step_s=20):
    rows = [
        {"instance": 10 * visit + place, "target": target, "seconds": seconds}
        | {"start": MONDAY + step_s * visit + place}
        for place, (target, times) in enumerate(seconds_by_target.items())
        for visit, seconds in enumerate(times)
        if seconds
    ]
    return pd.DataFrame(rows).assign(experiment="time_series", run=1, node="n", bytes=1000)


def test_stretches_worked_by_hand(tmp_path):
    """Of 35 samples, the 7 slow ones are below the 0.2 quantile."""
    times = {"a": [9, 1, 1, 1, 9, 9, 9, 1, 9, 1, 1, 9, 9], "b": [1] * 12 + [0] * 5 + [1] * 10}
    results = analysed(tmp_path, series(times))
    stretches = results.table("stretches").query("quantile == 0.2")
    assert stretches[["target", "state", "seconds", "censored"]].values.tolist() == [
        ["a", "low", 20, True],
        ["a", "normal", 60, False],
        ["a", "low", 60, False],
        ["a", "normal", 20, False],
        ["a", "low", 20, False],
        ["a", "normal", 40, False],
        ["a", "low", 40, True],
        ["b", "normal", 240, True],  # A gap in the samples ends a series.
        ["b", "normal", 200, True],
    ]
    summary = results.table("persistence").query("quantile == 0.2").set_index("state")
    # Kaplan and Meier: of four low stretches one ends at 20 s, and the last one left at 60 s.
    assert summary.loc["low", ["median_s", "ended_in_1_min", "stays"]].tolist() == [60, 1, 0.5]
    assert summary.loc["normal", "ended_in_2_min"] == pytest.approx(0.6)
    assert np.isnan(summary.loc["normal", "ended_in_10_min"])
    assert set(results.table("stretches")["quantile"]) == {0.05, 0.1, 0.2}


RING = "node,x,router\n" + "".join(f"n{n},{n},r{n // 8}\n" for n in range(400))


def placed(jobs=30, sets=30):
    """Each job's eight nodes are evenly spaced, from 1 to 40 apart."""

    def spaced(random, nodes, targets, job):
        return np.arange(8) * (1 + job % sets * 17 % 40), random.permutation(8)

    table = pair_table(jobs=jobs, nodes=400, pairing=spaced, job=0.02, cell=0.01, pair=0.01)
    return table, 1 + (table["run"] - 1) % sets * 17 % 40


def test_dense_sets_are_slower_for_large_bursts_only(tmp_path):
    table, spacing = placed()
    small = table.assign(bytes=2**20, instance=table["instance"] + 5)
    large = table.assign(seconds=table["seconds"] * np.exp(-spacing / 80))
    results = analysed(tmp_path, pd.concat([small, large]), RING)
    finding = results.finding("locality")
    assert (finding["verdict"], "bursts of 64 MiB" in finding["statement"]) == ("yes", True)
    effects = results.table("locality").query("by == 'distance' and of == 'aggregate'")
    for row, slope in zip(effects.itertuples(), (0, 1 / 80 / 3), strict=True):
        assert row.ratio_low < np.exp(slope * (row.dense - row.sparse)) < row.ratio_high
    first = results.table("node_sets").iloc[0]
    assert first[["nodes", "distance", "routers"]].tolist() == [8, 3, 1]


@pytest.mark.slow
def test_placement_that_does_not_matter(tmp_path):
    assert by_place(tmp_path, placed()[0], RING).verdict("locality") == "no"


@pytest.mark.slow
def test_many_jobs_on_three_sets_are_three_samples(tmp_path):
    table, spacing = placed(sets=3)
    finding = by_place(tmp_path, slowed(table, spacing == 1, 0.5), RING).finding("locality")
    assert (finding["verdict"], "3 sets of nodes" in finding["statement"]) == ("unknown", True)


@pytest.mark.parametrize(
    ("topology", "words"),
    [("", "not known where the nodes are"), ("node,x\nn0,0\nn1,1\n", "knows only 13 %")],
)
@pytest.mark.slow
def test_locality_without_positions_says_so(tmp_path, topology, words):
    finding = by_place(tmp_path, placed()[0], topology).finding("locality")
    assert (finding["verdict"], words in finding["statement"]) == ("unknown", True), finding
