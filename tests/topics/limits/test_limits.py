"""Tables and verdicts, on synthetic studies whose truth is known."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from burstlab.base.units import MIB, percent
from burstlab.bursts.instances import _timings
from burstlab.design.study import Study
from burstlab.formats.journal import of_kind
from burstlab.formats.sample import AT_LEAST, FAILED
from burstlab.ledger import topologies
from support.synthetic import EXPERIMENTS, Model, analyse, fill, synthetic_study
from support.workflow import findings_of, run_rules, table_of

pytestmark = pytest.mark.usefixtures("quick_run_files")


def only(*names):
    return {name: EXPERIMENTS[name] for name in names}


def tampered(folder, tamper, model=None, **config):
    study = fill(synthetic_study(folder, **config), model or Model(), tamper=tamper)
    return study, analyse(study)


def instances_of(plan, events, writers):
    return [event for event in of_kind(events, "instance") if len(event["samples"]) == writers]


def test_the_definitions_on_a_worked_example(tmp_path):
    def set_times(plan, events):
        (instance,) = instances_of(plan, events, 4)
        for sample, seconds in zip(instance["samples"], (2, 8, 1, 4), strict=True):
            sample["seconds"] = seconds

    study, _ = tampered(
        tmp_path,
        set_times,
        experiments={"many_pairs": {"pairs": 4, "burst_size": "64M"}},
        runs=1,
        analysis={"peak": {"bandwidth": "80MiB/s"}},
    )
    rows = table_of(study.folder, "instances").set_index("writers")
    expected = {
        "bytes": 256 * MIB,
        "seconds": 8,
        "aggregate_bytes_per_s": 32 * MIB,
        "eab": 32 / (4 * 80),
        "node_bytes_per_s": 24 * MIB,
        "eb": 24 / 80,
        "gain_drop_1": 1,
        "gain_drop_2": 3,
        "gain_drop_all": 7,
        "gain_proven": 1,
    }
    assert rows.loc[4, list(expected)].to_dict() == pytest.approx(expected)
    assert rows.loc[1, ["gain_drop_1", "gain_drop_2", "gain_drop_all"]].isna().all()
    assert table_of(study.folder, "peak")["source"].tolist() == ["configured"]


def test_eb_counts_the_targets_that_a_striped_file_really_reaches(tmp_path):
    short = {"total_sizes": "2M", "processes": 1, "stripe_counts": 8, "other_stripe_sizes": []}
    config = {"experiments": {"striping": short}, "analysis": {"peak": {"bandwidth": "100M"}}}
    study = synthetic_study(tmp_path, Model(), runs=1, **config)
    analyse(study)
    (row,) = table_of(study.folder, "instances").query("stripe_count == 8").itertuples()
    assert row.targets == 2
    assert row.eb == row.eab == pytest.approx(row.aggregate_bytes_per_s / (200 * MIB))


@pytest.mark.slow
def test_the_peak_is_the_percentile_of_the_saturation_runs(tmp_path):
    study = synthetic_study(tmp_path, Model(pipeline=100), experiments=only("target_saturation"))
    analyse(study)
    (peak,) = table_of(study.folder, "peak").itertuples()
    rates = table_of(study.folder, "instances")["aggregate_bytes_per_s"]
    assert peak.bytes_per_s == pytest.approx(np.percentile(rates, 97.3))
    assert peak.bytes_per_s_low <= peak.bytes_per_s <= peak.bytes_per_s_high
    assert peak.bytes_per_s == pytest.approx(300 * MIB, rel=0.07)
    assert not peak.lower_bound


def test_a_failed_burst_never_counts_and_never_looks_fast(tmp_path):
    def fail(plan, events):
        for sample in instances_of(plan, events, 1)[0]["samples"]:
            sample.update(status=FAILED, seconds=1e-6)

    study, _ = tampered(tmp_path, fail, experiments=only("target_saturation"))
    failed = table_of(study.folder, "instances").query("status == 'failed'")
    assert len(failed) == 6
    assert not failed["counted"].any()
    assert failed[["aggregate_bytes_per_s", "eab", "seconds"]].isna().all(axis=None)
    assert table_of(study.folder, "peak")["bytes_per_s"].item() < 400 * MIB


@pytest.mark.parametrize(("seconds", "counts"), [(100, True), (0.001, False)])
def test_an_unfinished_burst_counts_only_once_it_is_known_to_be_slow(tmp_path, seconds, counts):
    def cut(plan, events):
        if plan.job.startswith("1-"):
            for sample in instances_of(plan, events, 2)[0]["samples"]:
                sample.update(status=AT_LEAST, seconds=seconds, bytes=0)

    study, _ = tampered(tmp_path, cut, experiments=only("target_saturation"))
    (row,) = table_of(study.folder, "instances").query("status == 'at_least'").itertuples()
    assert (row.counted, row.bytes) == (counts, 0)
    assert row.aggregate_bytes_per_s == pytest.approx(512 * MIB / seconds)
    assert table_of(study.folder, "peak")["bytes_per_s"].item() < 400 * MIB


def test_misplaced_files_do_not_raise_the_peak(tmp_path):
    def misplace(plan, events):
        (instance,) = instances_of(plan, events, 8)
        for number, (layout, sample) in enumerate(
            zip(instance["layouts"], instance["samples"], strict=True)
        ):
            layout["targets"] = [f"t{number}"]
            sample["seconds"] /= 8

    study, _ = tampered(tmp_path, misplace, experiments=only("target_saturation"))
    assert table_of(study.folder, "runs")["misplaced_instances"].tolist() == [1] * 6
    assert table_of(study.folder, "peak")["bytes_per_s"].item() < 400 * MIB


@pytest.mark.parametrize(
    ("model", "verdict", "words"),
    [
        (Model(), "yes", "The targets themselves limit writes"),
        (Model(server=700), "yes", "The servers limit writes"),
        (Model(network=2000), "yes", "The network, or another stage"),
        (Model(network=500), "yes", "The network, or another stage"),
        (Model(pipeline=200), "unknown", "16 clients did not saturate the targets"),
        (Model(pipeline=200, server=700), "yes", "by its pipeline, at full load the servers"),
        (Model(servers=8), "unknown", "run many_pairs with 32 pairs"),
        (Model(node=700), "yes", "held back by the node, at full load the targets"),
        (Model(pipeline=20), "unknown", "target was not saturated, so its peak is a lower bound"),
        (Model(pipeline=80, targets_per_server=16), "unknown", "server was not saturated"),
        (Model(pair_noise=0.5), "unknown", "to settle it"),
        (Model(straggler_share=0.15), "unknown", "to settle it"),
        (Model(servers=1, server=700), "unknown", "the network was not tested"),
        (Model(server=300, target=1000, targets_per_server=1), "unknown", "only one target"),
        (Model(one_host=True), "unknown", "clients are processes that share a host"),
    ],
)
@pytest.mark.slow
def test_the_planted_bottleneck_is_named(tmp_path, model, verdict, words):
    study = synthetic_study(tmp_path, model)
    finding = analyse(study)["bottleneck"]
    assert (finding["verdict"], bool(finding["needs"])) == (verdict, verdict == "unknown")
    assert words in finding["statement"]
    if model.pipeline == 20:
        assert table_of(study.folder, "peak")["lower_bound"].item()
    if model.one_host:
        stages = table_of(study.folder, "bottleneck").set_index("stage")["falls_short"]
        assert stages.to_dict() == {"pipeline": "no", "node": "unknown", "server": "unknown"}


@pytest.mark.slow
def test_flash_that_the_sweeps_leave_out_is_not_part_of_their_capacity(tmp_path):
    def add_flash(plan, events):
        events[0]["targets"] += [{"name": f"f{n}", "server": "f", "tier": 1} for n in range(16)]

    study, findings = tampered(tmp_path, add_flash)
    assert findings["bottleneck"]["details"] == {"stage": "target"}
    assert table_of(study.folder, "targets")["tier"].count() == 16


def as_advised(needs):
    """The experiment that the advice asks for, and its nodes."""
    if pairs := re.search(r"many_pairs with (\d+) pairs", needs):
        return {"many_pairs": {"pairs": int(pairs[1])}}, int(pairs[1])
    layouts = dict(re.findall(r"(\w+): ([\w.]+)", needs))
    return {"layouts": layouts | {"collective": False}}, int(layouts["clients"])


@pytest.mark.parametrize(
    ("model", "stage", "limit"),
    [
        (Model(servers=8), "target", 32 * 300),
        (Model(servers=8, server=700), "server", 8 * 700),
        (Model(servers=8, network=7000), "network", 7000),
        (Model(pipeline=200), "target", 16 * 300),
        (Model(pipeline=200, node=250), "target", 16 * 300),
        (Model(pipeline=200, network=3600), "network", 3600),
    ],
)
@pytest.mark.slow
def test_the_job_that_is_advised_settles_the_bottleneck(tmp_path, model, stage, limit):
    experiments = only("target_saturation", "server_saturation", "fan_out")
    experiments["many_pairs"] = {"pairs": 8}
    before = analyse(synthetic_study(tmp_path / "a", model, experiments=experiments))["bottleneck"]
    assert (before["verdict"], before["details"]) == ("unknown", {"stage": None})
    assert before["value"] < limit * MIB
    added, nodes = as_advised(before["needs"])
    assert f"{nodes} clients would settle" in before["headline"]
    config = {
        "experiments": experiments | added,
        "clients": {"nodes": nodes, "processes_per_node": 8},
    }
    after = analyse(synthetic_study(tmp_path / "b", model, **config))["bottleneck"]
    assert after["details"] == {"stage": stage}
    assert (after["value"], after["unit"]) == (pytest.approx(limit * MIB, rel=0.06), "bytes_per_s")


@pytest.mark.slow
def test_the_fixed_cost_of_small_bursts_is_not_taken_for_a_server_limit(tmp_path):
    small = {"server_saturation": {"clients": [1, 4, 8, 16], "total_sizes": "12M"}}
    study = synthetic_study(tmp_path, Model(pipeline=200), experiments=EXPERIMENTS | small)
    finding = analyse(study)["bottleneck"]
    assert finding["verdict"] == "unknown"
    assert "fixed cost of its smaller bursts" in finding["statement"]


@pytest.mark.slow
def test_unevenly_loaded_servers_are_neither_the_network_nor_stragglers(tmp_path):
    model = Model(server=600, targets_per_server=3, extra_on_first_server=3)
    findings = analyse(synthetic_study(tmp_path, model))
    assert "network, or another" not in findings["bottleneck"]["statement"]
    assert findings["stragglers"]["verdict"] == "unknown"
    assert "2 times as many pairs" in findings["stragglers"]["statement"]
    assert "at 12 pairs" in findings["stragglers"]["needs"]


def test_stragglers_are_not_taken_for_the_network(tmp_path):
    many = {"many_pairs": {"pairs": 16, "rounds": 5}}
    study = synthetic_study(tmp_path, experiments=EXPERIMENTS | many)

    def straggle(plan, events):
        for event in instances_of(plan, events, 16):
            if plan.runs[event["run"]].key.experiment == "many_pairs":
                event["samples"][0]["seconds"] *= 3

    findings = analyse(fill(study, Model(), tamper=straggle))
    assert "targets themselves" in findings["bottleneck"]["statement"]
    assert findings["stragglers"]["verdict"] == "yes"
    worst = table_of(study.folder, "stragglers").query("dropped == '1'")["ratio"].item()
    assert worst == pytest.approx(3, rel=0.05)


@pytest.mark.parametrize(
    ("key", "experiment", "model", "verdict"),
    [
        ("stragglers", "many_pairs", Model(), "no"),
        ("stragglers", "many_pairs", Model(straggler_share=0.3), "yes"),
        ("stragglers", "many_pairs", Model(straggler_share=0.3, one_host=True), "unknown"),
        ("write_sharing", "write_sharing", Model(shared_file=0.6), "yes"),
        ("write_sharing", "write_sharing", Model(), "no"),
        ("write_sharing", "write_sharing", Model(pair_noise=0.4), "unknown"),
        ("striping", "striping", Model(), "yes"),
        ("striping", "striping", Model(node=250), "no"),
        ("striping", "striping", Model(servers=1, targets_per_server=1), "unknown"),
    ],
)
def test_verdicts(tmp_path, key, experiment, model, verdict):
    finding = analyse(synthetic_study(tmp_path, model, experiments=only(experiment)))[key]
    assert finding["verdict"] == verdict
    assert verdict == "unknown" or "95 % interval" in finding["statement"]
    if verdict != "unknown":
        assert finding["low"] <= finding["value"] <= finding["high"]
        assert percent(finding["value"] - 1, "+") in finding["statement"]


@given(st.lists(st.floats(0.01, 100), min_size=2, max_size=50))
def test_no_gain_is_proven_on_a_full_fabric_however_it_is_shared(weights):
    # Each pair gets its weight's share of what the unfinished ones have between them.
    seconds = [np.minimum(np.array(weights) / weight, 1).sum() for weight in weights]
    pairs = pd.DataFrame({"instance": 0, "seconds": seconds})
    assert _timings(pairs, 1)["gain_proven"].item() == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize(("full", "verdict"), [(False, "yes"), (True, "unknown")])
@pytest.mark.slow
def test_a_lone_pair_tells_a_slow_third_from_a_full_network(tmp_path, full, verdict):
    def slow_third(plan, events):
        for event in instances_of(plan, events, 12):
            for sample in event["samples"][:4]:
                sample["seconds"] *= 1.5

    model = Model(network=2000 if full else 1e6)
    _, findings = tampered(tmp_path, slow_third, model, experiments={"many_pairs": {"pairs": 12}})
    assert findings["stragglers"]["verdict"] == verdict
    assert findings["stragglers"]["value"] == pytest.approx(1.5, rel=0.05)
    assert full == ("sweep at 3 pairs" in findings["stragglers"]["needs"])


def test_striping_is_also_held_against_fanning_out(tmp_path):
    study = synthetic_study(tmp_path, Model(), experiments=only("striping", "fan_out"))
    assert "unstriped files on separate targets" in analyse(study)["striping"]["notes"][1]
    (row,) = table_of(study.folder, "striping").itertuples()
    assert (row.ratio, row.over_fan_out) == pytest.approx((4, 4 / 8), rel=0.05)


@pytest.mark.parametrize("runs", [0, 1, 4])
@pytest.mark.slow
def test_fewer_than_five_jobs_settle_nothing(tmp_path, runs):
    model = Model(shared_file=0.3, straggler_share=0.3) if runs else None
    findings = analyse(synthetic_study(tmp_path, model, runs=runs or 1, rounds=3))
    assert [finding["verdict"] for finding in findings.values()] == ["unknown"] * 4
    assert all("at least 5 jobs" in finding["needs"] for finding in findings.values())
    assert not any("nan" in finding["statement"] for finding in findings.values())


@pytest.mark.parametrize(
    ("hit", "words"), [((1,), "points to the network"), ((1, 8), "does not tell")]
)
@pytest.mark.slow
def test_outliers_that_fade_with_clients_point_to_the_network(tmp_path, hit, words):
    def congest(plan, events):
        if int(plan.job.partition("-")[0]) % 5 == 0:
            for sample in (s for n in hit for s in instances_of(plan, events, n)[0]["samples"]):
                sample["seconds"] *= 4

    experiments = {"target_saturation": {"clients": [1, 8], "burst_sizes": "256M"}}
    model = Model(job_noise=0, pair_noise=0)
    study, findings = tampered(tmp_path, congest, model, experiments=experiments, runs=80)
    assert table_of(study.folder, "outliers")["share"].tolist() == [0.2, 0.2 if 8 in hit else 0]
    assert words in findings["bottleneck"]["notes"][-1]


@pytest.mark.parametrize("counts", [True, False])
def test_doubtful_runs_are_flagged_and_the_config_decides(tmp_path, counts):
    def disturb(plan, events):
        instances = of_kind(events, "instance")
        if plan.job.startswith("2-"):
            for sample in (s for event in instances[7:] for s in event["samples"]):
                sample["seconds"] *= 2
        instances[0]["rival_probe"] = plan.job.startswith("4-")

    conditions = {"count_shifted": counts, "count_overlapped": counts}
    config = {"experiments": only("target_saturation"), "analysis": {"conditions": conditions}}
    study, _ = tampered(tmp_path, disturb, rounds=3, **config)
    runs = table_of(study.folder, "runs").astype({"run": int}).set_index("run")
    assert runs.index[runs["shifted"]].tolist() == [2]
    assert runs.loc[2, "shift"] == pytest.approx(0.5, rel=0.1)
    assert runs.index[runs["overlapped"]].tolist() == [4]
    counted = table_of(study.folder, "instances").query("counted")["run"].astype(int).unique()
    assert sorted(counted) == ([1, 2, 3, 4, 5, 6] if counts else [1, 3, 5, 6])


def test_overlap_with_another_campaign_is_seen_from_the_times(tmp_path):
    def at_the_start(plan, events):
        for sample in (s for event in of_kind(events, "instance") for s in event["samples"]):
            sample["start"], sample["seconds"] = 1.7e9, 0.5

    study = synthetic_study(tmp_path, Model(), experiments=only("many_pairs"))
    fill(Study.open(tmp_path, "other"), Model(), tamper=at_the_start)
    analyse(study)
    assert table_of(study.folder, "runs")["overlapped"].tolist() == [True] + [False] * 5


def test_a_trial_on_one_host_is_not_pooled_with_real_nodes(tmp_path):
    synthetic_study(tmp_path, Model(one_host=True), experiments=only("many_pairs"), runs=2)
    study = synthetic_study(tmp_path, Model(), experiments=only("many_pairs"), runs=7)
    assert "5 jobs" in analyse(study)["stragglers"]["statement"]
    assert table_of(study.folder, "runs")["stand_in"].tolist() == [True] * 2 + [False] * 5


@pytest.mark.slow
def test_strided_writes_are_held_against_files_with_the_same_calls(tmp_path):
    def slow_down(plan, events):
        for event in of_kind(events, "instance"):
            instance = plan.runs[event["run"]].instances[event["instance"]]
            for sample in event["samples"]:
                sample["seconds"] *= (
                    6 if instance.piece_bytes else 2 if instance.transfer_bytes else 1
                )

    sharing = {"clients": 4, "burst_sizes": "16M", "piece_sizes": "64K"}
    study, findings = tampered(tmp_path, slow_down, experiments={"write_sharing": sharing})
    ratios = table_of(study.folder, "write_sharing").set_index("piece_bytes")["ratio"]
    assert [ratios[0], ratios[65536]] == pytest.approx([1, 1 / 3], rel=0.03)
    assert "in strided pieces of 64 KiB" in findings["write_sharing"]["statement"]
    run_rules(study.folder, "figure-write_sharing")


@pytest.mark.slow
def test_outliers_on_neighbouring_nodes_are_shown_as_such(tmp_path):
    def congest_neighbours(plan, events):
        for event in instances_of(plan, events, 2):
            one, other = plan.runs[event["run"]].instances[event["instance"]].writers
            for sample in event["samples"]:
                sample["seconds"] *= 3 if abs(one.client - other.client) == 1 else 1

    experiments = {"target_saturation": {"clients": 2, "burst_sizes": "256M", "rounds": 15}}
    study = synthetic_study(tmp_path, experiments=experiments | {"many_pairs": {"pairs": 16}})
    line = "node,x\n" + "".join(f"n{n},{n}\n" for n in range(16))
    topologies.keep(study.folder, topologies.GIVEN, line.encode())

    findings = analyse(fill(study, Model(pair_noise=0, job_noise=0), tamper=congest_neighbours))
    words = "100 % had all their nodes within 1 hop, as had 0.0 % of the other instances"
    assert words in findings["bottleneck"]["notes"][-1]
    table = table_of(study.folder, "outlier_distances")
    assert (table["low_outliers"] + table["others"]).sum() == 90
    run_rules(study.folder, "figure-outlier_distances")


@pytest.mark.slow
def test_a_target_that_gets_less_of_its_server_has_a_low_score(tmp_path):
    def starve(plan, events):
        for event in of_kind(events, "instance"):
            for layout, sample in zip(event["layouts"], event["samples"], strict=True):
                sample["seconds"] *= 1.25 if layout["targets"][0] == "t1" else 1

    experiments = {"server_saturation": {"clients": [1, 4, 5, 6, 7], "total_sizes": "4G"}}
    study, _ = tampered(tmp_path, starve, Model(servers=1), experiments=experiments)
    run_rules(study.folder, "figure-server_scores")
    scores = table_of(study.folder, "server_scores")
    assert scores["leb_median"].tolist() == pytest.approx([1, 0.8, 1, 1], abs=0.03)
    assert set(scores["pairs"]) == {6}


def test_the_bound_on_stragglers_says_why_it_is_below_the_gain_from_dropping_one(tmp_path):
    model, wide = Model(pair_noise=0.05), {"many_pairs": {"pairs": [1, 2]}}
    run_rules(synthetic_study(tmp_path, model, experiments=wide).folder, "stragglers")
    finding, costs = findings_of(tmp_path)["stragglers"], table_of(tmp_path, "stragglers")
    assert finding["value"] < costs.query("dropped == '1'")["ratio"].iloc[-1]
    assert "at most" in finding["statement"]
    assert "not counting ordinary jitter" in finding["statement"]
    assert "another measure" in finding["notes"][0]
