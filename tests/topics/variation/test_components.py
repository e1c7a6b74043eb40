"""Scores and verdicts of components, on synthetic pair tables whose faults are known."""

import itertools
from functools import partial

import numpy as np
import pandas as pd
import pytest

import small_sites
from burstlab.base.errors import UserError
from burstlab.plotting.canvas import FOOTER_COLUMNS
from burstlab.topics.variation.score_file import scored
from support.pair_tables import BURST, analysed, fixed, pair_table, slowed

pytestmark = pytest.mark.usefixtures("quick_run_files")

judged = partial(analysed, rules=["components"])


def test_leb_and_peb_worked_by_hand(tmp_path):
    rows = [
        # run, instance, node, target, seconds, bytes, shared, stripe_count
        (1, 0, "a", "x", 1, 100, False, 1),
        (1, 0, "b", "y", 2, 100, False, 1),
        (2, 0, "a", "y", 4, 100, False, 1),
        (2, 0, "b", "x", 5, 100, False, 1),
        (2, 1, "a", "x", 8, 200, False, 1),  # Another size, so its own equivalent set.
        (2, 1, "b", "y", 2, 200, False, 1),
        (2, 2, "a", "x", 0.1, 100, True, 1),
        (2, 2, "b", "x", 9, 100, True, 1),
        (2, 3, "a", "x", 0.1, 100, False, 4),
        (2, 3, "b", "y", 9, 100, False, 4),
    ]
    columns = ["run", "instance", "node", "target", "seconds", "bytes", "shared", "stripe_count"]
    table = pd.DataFrame(rows, columns=columns).assign(experiment="e", server="s")
    results = analysed(tmp_path, table.assign(start=1.7e9 + 100 * table["run"]))
    header = (tmp_path / "results/tables/components.csv").read_text().partition("\n")[0]
    assert header.startswith(
        "kind,name,runs,pairs,leb_min,leb_median,leb_mean,leb_max,peb_min,peb_median,peb_mean,"
        "peb_max,effect,effect_low,effect_high,q_value,verdict,"
    )
    components = results.components
    assert components.loc["x", "runs":"peb_max"].tolist() == pytest.approx(
        [2, 3, 0.25, 0.8, 2.05 / 3, 1, 0.2, 0.25, 1.45 / 3, 1]
    )
    assert components.loc["b", "leb_min":"leb_max"].tolist() == pytest.approx(
        [0.5, 0.8, 2.3 / 3, 1]
    )
    assert components.loc["s", ["kind", "pairs", "peb_min"]].tolist() == ["server", 6, 0.2]
    assert components["verdict"].to_dict() == dict.fromkeys("xyab", "too_few") | {"s": "untested"}
    assert results.verdict("slow_components") == "unknown"


def test_a_healthy_system_is_cleared(tmp_path):
    results = analysed(tmp_path, pair_table(servers=4))
    assert set(results.components["verdict"]) == {"normal"}
    assert results.table("suspects").empty
    assert [results.verdict(key) for key in ("slow_components", "predictable")] == ["no", "no"]


def test_a_target_a_node_and_a_server_are_told_apart(tmp_path):
    table = pair_table(nodes=16, targets=16, servers=4)
    for query in ("target == 't3'", "node == 'n5'", "server == 's2'"):
        table = slowed(table, query)
    results = judged(tmp_path, slowed(table, "target == 't6'", 0.4))
    inherited = dict.fromkeys(("t2", "t10", "t14"), "inherited")
    assert results.blamed == {**dict.fromkeys(("t3", "t6", "s2", "n5"), "slow"), **inherited}
    for name, truth in {"t3": -0.25, "n5": -0.25, "s2": -0.25, "t6": -0.55}.items():
        row = results.components.loc[name]
        assert row["effect_low"] < row["effect"] < row["effect_high"] < -0.1
        assert (row["effect"], row["q_value"] < 0.05) == (pytest.approx(truth, abs=0.035), True)
    assert list(results.table("suspects")["name"][:2]) == ["s2", "t6"]
    assert results.verdict("slow_components") == "yes"


@pytest.mark.parametrize("targets", [2, 3, 4])
@pytest.mark.slow
def test_the_effect_is_against_the_others_however_few(tmp_path, targets):
    results = judged(tmp_path, slowed(pair_table(nodes=2, targets=targets), "target == 't1'", 0.5))
    assert results.blamed == {"t1": "slow"}
    assert results.components.loc["t1", "effect"] == pytest.approx(-0.5, abs=0.03)


@pytest.mark.parametrize("site", ["2 targets", "2 targets, in turn"])
@pytest.mark.slow
def test_a_faint_effect_between_two_is_neither_doubled_nor_too_sure(site):
    trials = [small_sites.trial(small_sites.SITES[site], seed) for seed in range(30)]
    effects, held, _ = np.array(trials).T
    assert effects.mean() == pytest.approx(-small_sites.SLOWDOWN, abs=0.015)
    assert held.sum() >= 26


@pytest.mark.parametrize("targets", [2, 4])
@pytest.mark.slow
def test_the_gain_from_avoiding_one_of_few_targets_is_its_own_loss(tmp_path, targets):
    table = pair_table(nodes=targets, targets=targets, cell=0.01, pair=0.01)
    gains = analysed(tmp_path, slowed(table, "target == 't1'", 0.2)).table("predictable")
    ratios = gains.groupby("measure")["ratio"].median()
    # A target dropped at random is the slow one, too, once in so many.
    expected = {"moved": 1.25, "instance": 1.25 ** (1 - 1 / targets)}
    assert ratios.to_dict() == pytest.approx(expected, abs=0.025)


@pytest.mark.slow
def test_one_slow_target_of_two_is_not_its_servers_fault(tmp_path):
    results = judged(tmp_path, slowed(pair_table(servers=4), "target == 't1'", 0.6))
    assert results.blamed == {"t1": "slow"}
    assert results.components.loc["s1", "verdict"] == "normal"


@pytest.mark.slow
def test_one_fast_target_does_not_make_the_other_server_slow(tmp_path):
    table = slowed(pair_table(nodes=4, targets=4, servers=2), "target == 't1'", -0.6)
    assert judged(tmp_path, table).blamed == {}


@pytest.mark.slow
def test_a_server_with_one_target_is_not_blamed_with_it(tmp_path):
    results = judged(tmp_path, slowed(pair_table(servers=8), "target == 't1'"))
    assert results.blamed == {"t1": "slow", "s1": "confounded"}
    (suspect,) = results.table("suspects").itertuples()
    assert (suspect.name, "only target of s1" in suspect.evidence) == ("t1", True)


@pytest.mark.slow
def test_a_server_that_was_given_more_pairs_is_not_called_slow(tmp_path):
    table = pair_table(nodes=12, targets=12)
    table["server"] = table["target"].str[1:].astype(int).map(lambda n: f"s{max(n // 2 - 1, 0)}")
    results = judged(tmp_path, slowed(table, "server == 's0'", 0.45))
    assert set(results.blamed.values()) == {"confounded"}
    assert results.verdict("slow_components") == "unknown"
    assert list(results.table("suspects")["name"]) == ["s0"]


@pytest.mark.slow
def test_a_target_that_was_busy_for_one_job_is_not_slow(tmp_path):
    table = slowed(pair_table(jobs=6, rounds=40), "target == 't1' and run == 3", 0.95)
    results = judged(tmp_path, table)
    assert (results.blamed, len(results.table("suspects"))) == ({}, 0)


@pytest.mark.slow
def test_any_number_of_pairs_in_four_jobs_gives_only_a_lead(tmp_path):
    results = judged(tmp_path, slowed(pair_table(jobs=4, rounds=50), "target == 't1'", 0.6))
    assert set(results.components["verdict"]) == {"too_few"}
    assert results.suspects == [("t1", "slow", "watch")]
    assert "5 more jobs" in results.finding("slow_components")["needs"]


@pytest.mark.slow
def test_runs_of_one_job_count_once(tmp_path):
    table = slowed(pair_table(), "target == 't1'", 0.6)
    results = judged(tmp_path, table.assign(job=table["run"] % 3))
    assert results.components.loc["t1", ["runs", "jobs", "verdict"]].tolist() == [20, 3, "too_few"]


@pytest.mark.slow
def test_a_slowdown_under_the_practical_size_is_not_slow(tmp_path):
    table = slowed(pair_table(jobs=60, cell=0.01), "target == 't1'", 0.07)
    assert judged(tmp_path / "10", table).components.loc["t1", "verdict"] == "normal"
    assert judged(tmp_path / "5", table, practical_size=0.05).blamed == {"t1": "slow"}


def in_islands(random, nodes, targets, job):
    """Nodes 0 and 1 only ever write to targets 0 and 1, and so on."""
    return np.arange(nodes), np.arange(nodes) ^ np.repeat(random.integers(2, size=nodes // 2), 2)


@pytest.mark.parametrize(
    ("pairing", "query", "names"),
    [
        (fixed, "node == 'n3'", {"n3", "t3"}),
        (in_islands, "node in ['n2', 'n3']", {"n2", "n3", "t2", "t3"}),
    ],
)
@pytest.mark.slow
def test_a_pairing_that_hides_the_cause_is_confounded(tmp_path, pairing, query, names):
    results = analysed(tmp_path, slowed(pair_table(pairing=pairing), query))
    assert results.blamed == dict.fromkeys(names, "confounded")
    assert "cannot tell node from target" in results.finding("slow_components")["statement"]
    assert results.verdict("predictable") == "unknown"


@pytest.mark.slow
def test_within_an_island_the_cause_can_still_be_found(tmp_path):
    table = slowed(pair_table(pairing=in_islands), "target == 't2'", 0.4)
    blamed = judged(tmp_path, table).blamed
    assert blamed["t2"] == "slow"
    assert [name for name, verdict in blamed.items() if verdict == "slow"] == ["t2"]


@pytest.mark.slow
def test_a_slow_node_does_not_smear_the_target_that_it_mostly_used(tmp_path):
    def mostly_fixed(random, nodes, targets, job):
        return np.arange(nodes), random.permutation(nodes) if job % 3 == 0 else np.arange(nodes)

    table = slowed(pair_table(jobs=30, pairing=mostly_fixed), "node == 'n3'", 0.4)
    blamed = judged(tmp_path, table).blamed
    assert blamed.get("n3") in ("slow", "confounded")
    assert blamed.get("t3") != "slow"


@pytest.mark.slow
def test_fresh_nodes_in_every_job_do_not_hide_a_slow_target(tmp_path):
    def fresh(random, nodes, targets, job):
        return job * targets + np.arange(targets), np.arange(targets)

    table = slowed(pair_table(nodes=160, pairing=fresh), "target == 't1'")
    assert judged(tmp_path, table).blamed == {"t1": "slow"}


@pytest.mark.parametrize("rounds", [16, 1])
@pytest.mark.slow
def test_lone_pairs_are_compared_across_instances_or_jobs(tmp_path, rounds):
    def lone(random, nodes, targets, job):
        return random.integers(nodes, size=1), random.integers(targets, size=1)

    table = pair_table(jobs=20 if rounds > 1 else 100, targets=4, rounds=rounds, pairing=lone)
    assert judged(tmp_path, slowed(table, "target == 't1'", 0.4)).blamed == {"t1": "slow"}


@pytest.mark.slow
def test_a_target_that_always_has_two_writers_is_not_slow_for_that(tmp_path):
    def two_on_the_first(random, nodes, targets, job):
        return random.permutation(nodes), np.arange(nodes) % targets

    table = pair_table(nodes=9, pairing=two_on_the_first)
    assert judged(tmp_path, slowed(table, "target == 't0'", 0.5)).blamed == {}


@pytest.fixture
def disks_and_flash():
    table = pair_table(nodes=12, targets=12, servers=6)
    disk = table["server"].isin(["s0", "s1"])
    return slowed(slowed(table, disk, 0.7), "target == 't6'"), disk


@pytest.mark.slow
def test_disks_are_not_slow_because_flash_exists(tmp_path, disks_and_flash):
    table, disk = disks_and_flash
    results = judged(tmp_path, table.assign(pool=np.where(disk, "disk", "flash")))
    assert results.blamed == {"t6": "slow"}
    assert results.components.loc["t6", "effect"] == pytest.approx(-0.25, abs=0.04)


@pytest.mark.parametrize("patterns", [["t[0-1,6-7]"], ["t0", "t1", "t[67]"], ["s0", "s1"]])
@pytest.mark.slow
def test_classes_stand_in_for_pools(tmp_path, disks_and_flash, patterns):
    results = judged(tmp_path, disks_and_flash[0], classes={"disk": patterns, "tape": ["q*"]})
    assert results.blamed == {"t6": "slow"}
    assert "classes: tape" in results.finding("slow_components")["notes"][-1]


@pytest.mark.slow
def test_nodes_have_classes_too_and_only_one_each(tmp_path):
    table = slowed(pair_table(), "node in ['n0', 'n1', 'n2']", 0.5)
    assert judged(tmp_path, table, classes={"old": ["n[0-2]"]}).blamed == {}
    with pytest.raises(UserError, match="node n2 is in both old and new"):
        judged(tmp_path, table, classes={"old": ["n[0-2]"], "new": ["n[2-7]"]})


@pytest.mark.slow
def test_a_target_that_only_ever_times_out_is_slow_and_first(tmp_path):
    table = slowed(slowed(pair_table(), "target == 't1'", 0.3), "target == 't5'", 0.7)
    table.loc[table["target"] == "t1", "status"] = "at_least"
    results = analysed(tmp_path, table)
    assert results.blamed == {"t1": "slow", "t5": "slow"}
    assert results.table("suspects")[["name", "problem"]].values.tolist() == [
        ["t1", "fails"],
        ["t5", "slow"],
    ]


@pytest.mark.slow
def test_a_bound_clears_nobody_and_flatters_nobody(tmp_path):
    table = slowed(pair_table(pair=0.01, cell=0.01), "target == 't1'", 0.05)
    table = slowed(table, cut := table.eval("target == 't2' and instance == 0"), -50)
    table.loc[cut | (table["target"] == "t1"), "status"] = "at_least"
    components = judged(tmp_path, table).components
    assert components.loc["t1", "verdict"] == "too_few"
    assert abs(components.loc["t2", "effect"]) < 0.02
    assert components["leb_median"].min() > 0.9


def test_repeated_failures_head_the_suspects_without_their_partners(tmp_path):
    table = slowed(pair_table(servers=2), "node == 'n5'", 0.5)
    failed = table.eval("(target == 't1' and run % 2 == 0) or (target == 't4' and run == 7)")
    table.loc[failed, ["status", "seconds"]] = "failed", 0.001
    results = analysed(tmp_path, table)
    suspects = results.table("suspects")
    assert suspects[["name", "problem"]].values.tolist() == [["t1", "fails"], ["n5", "slow"]]
    assert suspects["evidence"][0] == "30 bursts failed, in 10 jobs"
    assert results.components["leb_median"].min() > 0.4  # No failed burst was the fastest.


@pytest.mark.slow
def test_a_target_that_went_bad_lately_is_a_suspect(tmp_path):
    results = analysed(tmp_path, slowed(pair_table(jobs=50), "target == 't1' and run > 42", 0.5))
    (suspect,) = results.table("suspects").itertuples()
    assert (suspect.name, suspect.problem) == ("t1", "slow lately")
    assert "last 8 jobs" in suspect.evidence
    assert (suspect.severity, results.verdict("slow_components")) == ("act", "yes")
    assert results.components.loc["t1", "slow_lately_jobs"] == 8
    assert results.verdict("predictable") != "no"


@pytest.mark.parametrize("targets", [2, 8])
@pytest.mark.slow
def test_a_slow_target_that_recovered_is_said_to_have(tmp_path, targets):
    table = slowed(pair_table(jobs=30, targets=targets), "target == 't1' and run <= 22", 0.4)
    results = judged(tmp_path, table)
    assert (results.blamed, results.verdict("slow_components")) == ({"t1": "slow"}, "yes")
    row = results.components.loc["t1"]
    assert (row["recovered_jobs"], row["recovered_effect"]) == (8, pytest.approx(0, abs=0.05))
    statement = results.finding("slow_components")["statement"]
    assert statement.startswith("Target t1 was slow for a while")
    for words in (statement, results.table("suspects")["evidence"][0]):
        assert "since recovered: its latest jobs are at" in words
        assert "8 jobs)" in words


@pytest.mark.slow
def test_a_relapse_a_short_respite_and_a_flapping_target_are_no_recovery(tmp_path):
    table = pair_table(jobs=40, nodes=16, targets=16)
    for name, runs, share in (
        ("t1", "run <= 30", 0.6),
        ("t2", "(run <= 30 or run == 40)", 0.4),
        ("t3", "run <= 36", 0.4),
        ("t4", "run <= 34 and (run <= 10 or run > 17)", 0.5),
    ):
        table = slowed(table, f"target == '{name}' and {runs}", share)
    results = judged(tmp_path, table)
    assert results.blamed == dict.fromkeys(("t1", "t2", "t3", "t4"), "slow")
    assert results.components.query("recovered_jobs > 0")["recovered_jobs"].to_dict() == {"t1": 10}
    assert results.table("suspects")["name"].iloc[-1] == "t1"
    assert list(results.table("suspects")["severity"]) == ["act", "act", "act", "watch"]


@pytest.mark.slow
def test_a_failover_credits_each_server_with_its_own_time(tmp_path):
    table = pair_table(jobs=30, nodes=12, targets=12, servers=4)
    table.loc[table.eval("server == 's0' and run > 15"), "server"] = "spare"
    results = judged(tmp_path, slowed(table, "server == 'spare'", 0.4))
    assert results.components.loc[["s0", "spare"], "verdict"].tolist() == ["normal", "slow"]
    assert "slow" not in {results.blamed.get(f"t{n}") for n in range(12)}


@pytest.mark.slow
def test_a_node_under_two_spellings_is_one(tmp_path):
    table = pair_table(nodes=4, targets=4)
    table["node"] = "x4209c2s4b0" + table["node"]
    table.loc[table["run"] > 10, "node"] += "-hsn0.hsn.cm.example.org"
    components = judged(tmp_path, table).components
    assert components.loc[components["kind"] == "node", "runs"].to_dict() == {
        f"x4209c2s4b0n{n}": 20 for n in range(4)
    }


@pytest.mark.slow
def test_reads_have_a_verdict_of_their_own(tmp_path):
    writes = pair_table()
    reads = slowed(pair_table(seed=1), "target == 't1'", 0.8).assign(direction="read")
    results = judged(tmp_path, pd.concat([writes, reads.assign(instance=reads["instance"] + 9)]))
    assert (results.blamed, results.components.loc["t1", "pairs"]) == ({}, 120)
    assert results.components.loc["t1", "read_effect"] == pytest.approx(-0.8, abs=0.02)
    assert results.components["read_verdict"].value_counts().to_dict() == {"normal": 15, "slow": 1}
    assert results.suspects == [("t1", "slow reads", "act")]


@pytest.mark.slow
def test_without_targets_nodes_are_still_judged(tmp_path):
    table = slowed(pair_table(), "node == 'n2'").assign(target="", bytes=BURST)
    results = analysed(tmp_path, table)
    assert results.blamed == {"n2": "slow"}
    assert "name no target" in " ".join(results.finding("slow_components")["notes"])


def in_groups(own_jobs):
    """Targets 0 to 3, 4 to 7, and so on, never share an instance. The second group is slow."""
    turns = itertools.count()

    def group(random, nodes, targets, job):
        return random.permutation(4), 4 * ((job if own_jobs else next(turns)) % 4) + np.arange(4)

    table = pair_table(jobs=60 if own_jobs else 20, nodes=4, targets=16, rounds=4, pairing=group)
    return slowed(table, table["target"].isin(["t4", "t5", "t6", "t7"]), 0.4)


@pytest.mark.parametrize("own_jobs", [False, True])
@pytest.mark.slow
def test_targets_that_share_no_instance_are_compared_more_widely(tmp_path, own_jobs):
    results = judged(tmp_path, in_groups(own_jobs))
    assert results.blamed == dict.fromkeys(["t4", "t5", "t6", "t7"], "slow")


@pytest.mark.slow
def test_groups_measured_one_after_the_other_are_neither_blamed_nor_cleared(tmp_path):
    table = in_groups(own_jobs=True)
    table["start"] += 1e7 * (table["target"].str[1:].astype(int) // 4 - 4)
    table = pd.concat(
        [table.assign(run=table["run"] + 100 * n, start=table["start"] + 2e6 * n) for n in range(4)]
    )
    results = analysed(tmp_path, table)
    assert set(results.components.query("kind == 'target'")["verdict"]) == {"too_few"}
    for key in ("slow_components", "target_pattern", "predictable"):
        assert "within groups" in results.finding(key)["statement"]


@pytest.mark.slow
def test_small_bursts_do_not_hide_a_slow_target_or_make_a_slow_node(tmp_path):
    small = pair_table(rounds=6, seed=1)
    small = small.assign(bytes=4096, instance=small["instance"] + 9)
    table = slowed(pair_table(), "target == 't3'", 0.2)
    table.loc[table["node"] == "n0", "bytes"] = BURST // 4
    results = judged(tmp_path, pd.concat([table, small]))
    assert results.blamed == {"t3": "slow"}


@pytest.mark.slow
def test_a_lone_writers_timeouts_make_a_suspect(tmp_path):
    def lone(random, nodes, targets, job):
        return random.integers(nodes, size=1), random.integers(targets, size=1)

    table = pair_table(targets=4, rounds=12, pairing=lone)
    table.loc[table.eval("target == 't3' and run % 3 == 0"), ["status", "seconds"]] = "at_least", 60
    suspects = analysed(tmp_path, table).table("suspects")
    assert suspects[["name", "problem"]].values.tolist() == [["t3", "fails"]]


@pytest.mark.slow
def test_a_slow_majority_is_held_against_the_faster_few(tmp_path):
    table = pair_table(nodes=16, targets=16)
    results = judged(tmp_path, slowed(table, table["target"].str[1:].astype(int) < 10, 0.3))
    assert results.blamed == {f"t{number}": "slow" for number in range(10)}
    assert set(results.table("suspects")["severity"]) == {"watch"}  # They may be older.


@pytest.mark.slow
def test_a_figures_footer_counts_only_the_instances_that_have_scores(tmp_path):
    others = [{"experiment": "file_creation"}, {"role": "application"}, {"cached": True}]
    table = pair_table(jobs=2).assign(role="probe", cached=False)
    parts = [
        table.assign(run=table["run"] + 10 * n, **changes)
        for n, changes in enumerate([{}, *others])
    ]
    results = analysed(tmp_path, pd.concat(parts))
    assert len(scored(results.table("instances")[FOOTER_COLUMNS])) == 6
    assert results.components.loc["t0", "pairs"] == 6


def test_pairs_that_took_turns_do_not_crowd_their_server(tmp_path):
    turns = itertools.cycle(range(5))

    def one_at_a_time(random, nodes, targets, job):
        return random.integers(nodes, size=1), np.array([next(turns)])

    # Server s0 has three of the five targets, and so the most pairs in every job.
    table = pair_table(jobs=10, targets=5, servers=2, rounds=10, pairing=one_at_a_time)
    results = judged(tmp_path, slowed(table, "server == 's0'", 0.3))
    assert "more pairs than its peers" not in set(results.components["confounded_with"])
    assert results.components.loc["s0", "effect"] == pytest.approx(-0.3, abs=0.06)
