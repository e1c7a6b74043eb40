"""Verdicts under other users' load, and at several loads of our own. All pairs are SYNTHETIC."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from burstlab.stats.spells import LEAST_MEMORY_S
from burstlab.topics.variation import dips
from burstlab.topics.variation.occasions import Clock, clock_of
from burstlab.topics.variation.stalls import find_stalls
from support.pair_tables import BURST, Results, import_table, pair_table, slowed
from support.workflow import run_rules

pytestmark = pytest.mark.usefixtures("quick_run_files")

HOUR = 3600
seeds = st.integers(0, 2**16)
quick = settings(max_examples=15, derandomize=True, deadline=None)


def analysed(folder, table):
    import_table(folder, table)
    run_rules(folder, "components")
    return Results(folder)


@quick
@given(st.lists(st.floats(0, 30 * HOUR), min_size=1, max_size=40))
def test_an_occasion_is_shorter_than_the_memory_and_the_next_begins_after_it(gaps):
    clock = Clock(np.cumsum(gaps), LEAST_MEMORY_S)
    starts = pd.Series(clock.start).groupby(clock.occasion)
    assert (starts.max() - starts.min() < LEAST_MEMORY_S).all()
    assert (starts.min().diff().dropna() >= LEAST_MEMORY_S).all()


def busy_cells(seed, spell_hours, members=300, jobs=24):
    """Jobs five hours apart. A member is busy in one spell of twelve."""
    random = np.random.default_rng(seed)
    member, job = np.indices((members, jobs)).reshape(2, -1)
    spell = (5 * job / spell_hours + random.random(members)[member]).astype(int)
    busy = random.random((members, spell.max() + 1))[member, spell] < 1 / 12
    level = random.normal(0, 0.06, len(job)) - 0.7 * busy
    return pd.DataFrame({"member": member, "server": member, "job": job, "level": level})


def clock(cells):
    return clock_of(5.0 * HOUR * np.arange(cells["job"].max() + 1), cells)


@pytest.mark.parametrize(("spell_hours", "least", "most"), [(1, 4, 4), (12, 8, 16), (30, 32, 64)])
def test_the_memory_is_as_long_as_the_busy_spells(spell_hours, least, most):
    assert least <= clock(busy_cells(0, spell_hours)).memory_s / HOUR <= most


def test_one_servers_fault_does_not_lengthen_the_memory():
    cells = busy_cells(0, 1, members=8).assign(server=lambda cells: cells["member"] // 4)
    cells.loc[cells.eval("server == 0 and job < 12"), "level"] -= 1
    assert (clock(cells).memory_s, clock(cells).longest_spell_s) == (LEAST_MEMORY_S, 0)


def test_lasting_faults_about_as_deep_as_a_dip_are_not_taken_for_spells():
    cells = busy_cells(1, 1, members=40, jobs=12)
    cells.loc[cells["member"] < 6, "level"] -= 0.2
    assert clock(cells).spacing_s == 6 * HOUR


def test_a_few_long_spells_among_short_ones_call_for_a_longer_study():
    cells = busy_cells(1, 1, jobs=12)
    assert clock(cells).is_spread(np.zeros(12, int), np.arange(12), 1).all()
    cells.loc[cells.eval("member < 2 and 3 <= job < 9"), "level"] -= 1
    assert clock(cells).memory_s == LEAST_MEMORY_S
    assert 30 <= clock(cells).spacing_s / HOUR <= 35
    assert not clock(cells).is_spread(np.zeros(12, int), np.arange(12), 1).any()


def heavy_tailed_units(seed):
    random = np.random.default_rng(seed)
    member, unit = np.indices((40, 30)).reshape(2, -1)
    tail = random.exponential(0.6, len(unit)) * (random.random(len(unit)) < 0.1)
    return pd.DataFrame(
        {"member": member, "unit": unit, "level": random.normal(0, 0.07, len(unit)) - tail}
    )


@quick
@given(seeds)
def test_dips_that_all_parts_share_are_never_strong_evidence(seed):
    assert max(dip.log_odds for dip in dips.find_dips(heavy_tailed_units(seed), -0.1)) < np.log(4e4)


@quick
@given(seeds, st.integers(0, 20), st.floats(0.7, 3))
def test_an_episode_is_found_with_its_dates_at_any_depth(seed, first, depth):
    units = heavy_tailed_units(seed)
    units.loc[units.eval(f"member == 7 and {first} <= unit < {first + 9}"), "level"] -= depth
    best = max(dips.find_dips(units, -0.1), key=lambda dip: dip.log_odds)
    assert (best.member, best.shape) == (7, dips.EPISODE)
    assert np.flatnonzero(best.low)[[0, -1]] == pytest.approx([first, first + 8], abs=2)


def test_the_chance_of_stalls_is_not_understated_for_any_shared_tail():
    member, job, _ = np.indices((20, 10, 3)).reshape(3, -1)
    least = [
        find_stalls(
            member,
            10 * member + job,
            job,
            -np.random.default_rng(seed).pareto(3, 600),
            np.bincount(member),
        )["p_value"].min()
        for seed in range(100)
    ]
    assert (20 * np.array(least) < 0.05).sum() <= 8


def odd_table(seed):
    """A small site with any of: unnamed parts, failures, time-outs, reads, and slow parts."""
    random = np.random.default_rng(seed)
    sizes = {name: int(random.choice([1, 2, 3, 9])) for name in ("jobs", "nodes", "targets")}
    noise = {name: random.choice([0, 0.05, 0.6]) for name in ("job", "cell", "pair")}
    servers, hours = int(random.choice([0, 1, 2, 5])), random.choice([0.01, 30])
    table = pair_table(**sizes, **noise, servers=servers, hours=hours, seed=seed)
    for column in ("node", "target", "server"):
        slow = table[column].isin(table[column].sample(2, replace=True, random_state=seed))
        table.loc[slow, "seconds"] *= random.choice([1, 1, 3, 100])
        table[column] = table[column].mask(
            random.random(len(table)) < random.choice([0, 0, 0.3, 1]), ""
        )
    bad = random.random(len(table)) < random.choice([0, 0.2, 1], p=[0.6, 0.3, 0.1])
    table.loc[bad, "status"] = random.choice(["failed", "at_least"])
    reads = table["instance"] < random.choice([0, 1, 3])
    return table.assign(direction=np.where(reads, "read", "write"), cached=random.random() < 0.2)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_any_table_gets_a_verdict_in_whole_words(tmp_path, seed):
    results = analysed(tmp_path, odd_table(seed))
    finding, suspects = results.finding("slow_components"), results.table("suspects")
    words = " ".join([finding["statement"], *finding["notes"], *suspects["evidence"]])
    assert not re.search(r"\b(nan|inf)\b", words)
    assert bool(finding["needs"]) == (finding["verdict"] == "unknown")
    assert suspects[["severity", "first_seen", "last_seen"]].notna().all(axis=None)


@pytest.mark.slow
@pytest.mark.parametrize(("hours", "severity"), [(0.1, "watch"), (7, "act")])
def test_the_same_jobs_give_a_lead_in_one_sitting_and_a_verdict_over_days(
    tmp_path, hours, severity
):
    results = analysed(tmp_path, slowed(pair_table(jobs=8, hours=hours), "target == 't1'", 0.5))
    assert results.suspects == [("t1", "slow", severity)]
    assert results.blamed == ({"t1": "slow"} if severity == "act" else {})
    assert ("one user's job" in results.table("suspects")["next_step"][0]) == (severity == "act")


@pytest.mark.slow
def test_a_long_sitting_counts_once_beside_the_jobs_of_other_days(tmp_path):
    sitting = slowed(pair_table(jobs=30, hours=0.05), "target == 't1'", 0.5)
    later = pair_table(jobs=6, hours=24, seed=1)
    later = later.assign(run=later["run"] + 30, start=later["start"] + 24 * HOUR)
    results = analysed(tmp_path, pd.concat([sitting, later]))
    assert (results.blamed, results.suspects) == ({}, [])


def at_load(writers, capacity, seed):
    """Each pair of a plain table as so many processes, which get `capacity` times what one does."""
    table = pair_table(jobs=10, rounds=1, seed=seed)
    table = table.assign(instance=writers, setting=f"writers={writers}", bytes=BURST // writers)
    table["seconds"] /= table["target"].map(capacity).fillna(capacity["others"])
    return pd.concat([table] * writers)


@pytest.mark.slow
def test_a_target_that_is_slow_only_under_load_is_slow_and_says_what_it_kept_up_with(tmp_path):
    loads = at_load(1, {"others": 1}, 0), at_load(4, {"others": 2.5, "t1": 1.2}, 1)
    results = analysed(tmp_path, pd.concat(loads))
    assert (results.blamed, results.suspects) == ({"t1": "slow"}, [("t1", "slow", "act")])
    tested = results.components["tested_bytes_per_s"] / (BURST / 0.25)
    assert tested[["t0", "t1"]].tolist() == pytest.approx([2.5, 1], rel=0.15)
    assert results.components.loc["t0", "verdict"] == "normal"


@pytest.mark.slow
def test_load_behind_one_server_at_a_time_is_no_test_of_its_targets(tmp_path):
    light = pair_table(servers=2)
    heavy = pd.concat([pair_table(servers=2, rounds=1, seed=1)] * 3).assign(setting="server")
    heavy = heavy.assign(
        instance=heavy["server"].map({"s0": 7, "s1": 8}), seconds=heavy["seconds"] * 4
    )
    results = analysed(tmp_path, pd.concat([light, slowed(heavy, "server == 's1'", 0.3)]))
    assert set(results.components.query("kind == 'target'")["verdict"]) == {"normal"}


@pytest.mark.slow
@pytest.mark.parametrize("one_host", [False, True])
def test_targets_that_still_scale_are_not_cleared(tmp_path, one_host):
    table = pd.concat([at_load(1, {"others": 1}, 0), at_load(4, {"others": 3.9}, 1)])
    results = analysed(tmp_path, table.assign(node="n0") if one_host else table)
    assert ("several nodes" in results.finding("slow_components")["needs"]) == one_host
    assert set(results.components.query("kind == 'target'")["verdict"]) == {"untested"}
    assert "more processes" in results.finding("slow_components")["needs"]


@pytest.mark.slow
def test_reads_that_may_be_cached_can_accuse_but_not_clear(tmp_path):
    reads = slowed(pair_table(), "target == 't1'", 0.6).assign(direction="read", cached=True)
    results = analysed(tmp_path, reads)
    assert set(results.components["read_verdict"].drop("t1")) == {"untested"}
    assert results.suspects == [("t1", "slow reads", "act")]


@pytest.mark.slow
def test_a_part_that_is_slow_both_ways_is_one_suspect(tmp_path):
    reads = pair_table(seed=1).assign(direction="read", instance=lambda rows: rows["instance"] + 9)
    results = analysed(tmp_path, slowed(pd.concat([pair_table(), reads]), "node == 'n1'", 0.4))
    assert results.table("suspects")[["name", "problem", "direction"]].values.tolist() == [
        ["n1", "slow", "both"]
    ]


@pytest.mark.slow
def test_disks_that_all_dip_and_stall_are_not_held_against_flash_that_never_does(tmp_path):
    table = pair_table(jobs=30, nodes=44, targets=44, rounds=1)
    disk = table["target"].isin(["t0", "t1", "t2", "t3"])
    table = slowed(table, disk & (np.random.default_rng(0).random(len(table)) < 0.2), 0.9)
    suspects = analysed(tmp_path, table.assign(pool=np.where(disk, "disk", "flash"))).suspects
    assert not [suspect for suspect in suspects if suspect.name.startswith("t")]


@pytest.mark.slow
def test_a_few_newer_servers_set_their_own_standard(tmp_path):
    table = slowed(pair_table(nodes=48, targets=48, servers=12, rounds=1), "server == 's3'", -1)
    results = analysed(tmp_path, slowed(table, "target == 't15'", 0.5))
    assert results.suspects == [("t15", "slow", "act")]


@pytest.mark.slow
def test_a_collapse_in_the_latest_job_is_slow_now(tmp_path):
    table = slowed(pair_table(jobs=40), "target == 't1' and run > 38", 0.9)
    assert analysed(tmp_path, table).suspects == [("t1", "slow now", "watch")]


@pytest.mark.slow
@pytest.mark.parametrize("full, usual", [(0.9, 0.55), (90, 55), ("90%", "55,0 %")])
def test_fullness_is_read_as_a_share_or_in_percent(tmp_path, full, usual):
    table = pair_table(jobs=1)
    results = analysed(
        tmp_path, table.assign(fullness=np.where(table["target"] == "t1", full, usual))
    )
    assert results.components["fullness"][["t0", "t1"]].tolist() == pytest.approx([0.55, 0.9])
