"""Verdicts: on SYNTHETIC results with known answers, and on a real mount with known rates."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from burstlab.bursts.workloads import read_workloads
from burstlab.design.criteria import Criterion
from burstlab.design.study import Study
from burstlab.ledger.scan import take_inventory
from burstlab.topics.acceptance.verdicts import judge_all
from burstlab.topics.workloads.targets import target_table
from support.mounts import throttled
from support.studies import burstlab, edit_config, make_study, probe, probe_files
from support.workflow import findings_of, run_rules, table_of
from support.workload_runs import add_runs, site_of

STEADY = [1.01, 0.99, 1, 1.02, 0.98]
STREAM = {"operation": "write", "file_size": "1GiB", "duration": "5s"}


def results(rates, setting="size=1", **changes):
    usual = {"system": "s", "workload": "w", "operation": "write", "setting": setting}
    usual |= {"seconds": 10.0, "cached": False, "status": "ok", "late_ratio": 1.0}
    usual |= {"whole_ratio": 1.0, "source": "burstlab"}
    rates = 100 * np.array(rates, float)
    columns = {"job": map(str, range(len(rates))), "bytes_per_s": rates, "ops_per_s": rates}
    return pd.DataFrame(usual | {name: list(own) for name, own in columns.items()} | changes)


def judged(*frames, targets=None, planned=(), **criterion):
    asked = Criterion.model_validate({"workload": "w", **criterion}).model_dump()
    table = judge_all([asked], pd.concat(frames, ignore_index=True), targets, planned)
    return table.iloc[0]


@pytest.mark.parametrize(
    ("frames", "verdict", "reason"),
    [
        ([results(STEADY)], "pass", ""),
        ([results(np.multiply(STEADY, 0.8))], "fail", "88.9 % of the requirement"),
        ([results([1.2, 0.7, 1, 1.1, 0.9])], "undecided", "more jobs would tell"),
        ([results(STEADY[:3])], "undecided", "needs 2 more jobs"),
        ([results(STEADY * 4, job="one")], "undecided", "needs 4 more jobs"),
        ([results(STEADY, cached=True)], "undecided", "a cached figure never passes"),
        ([results(STEADY, cached=True), results(np.multiply(STEADY, 0.5))], "fail", "55.5 %"),
        ([results(STEADY), results([1], status="failed")], "undecided", "1 phase had I/O errors"),
        ([results(STEADY, whole_ratio=0.5)], "undecided", "over the whole run it was 50 % lower"),
        ([results(np.multiply(STEADY, 3), whole_ratio=0.5, late_ratio=0.6)], "pass", ""),
        ([results(STEADY, late_ratio=0.6)], "undecided", "second half was 40 % slower"),
        (
            [results(STEADY), results([0.01], job="x", status="unfinished", seconds=900)],
            "undecided",
            "",
        ),
        ([results(STEADY), results([9], job="x", status="unfinished", seconds=1)], "pass", ""),
        ([results(np.multiply(STEADY, 0.5)), results(STEADY, "size=2")], "pass", ""),
        ([results(np.multiply(STEADY, 0.5)), results([2], "size=2")], "undecided", "4 more jobs"),
    ],
)
def test_a_criterion_passes_only_if_its_interval_does(frames, verdict, reason):
    row = judged(*frames, bandwidth="90B/s")
    assert (row["verdict"], reason in row["reason"]) == (verdict, True), row["reason"]


def test_a_named_setting_is_the_only_one_that_counts():
    frames = results(np.multiply(STEADY, 0.5)), results(STEADY, "size=2")
    assert judged(*frames, bandwidth="90B/s", setting="size=1")["verdict"] == "fail"


def test_a_rate_that_has_to_last_does_not_pass_on_a_shorter_run():
    assert judged(results(STEADY), rate=90, lasting="10s")["verdict"] == "pass"
    row = judged(results(STEADY), rate=90, lasting="5m")
    assert (row["verdict"], "kept it up only 10 s" in row["reason"]) == ("undecided", True)


def test_an_import_of_the_same_name_does_not_stand_in_for_a_workload():
    imported = results(STEADY, "bs=1m", source="fio")
    assert judged(imported, rate=90)["verdict"] == "pass"
    assert judged(imported, rate=90, planned=[["w", "write", "size=1"]])["verdict"] == "undecided"


def test_nothing_fails_while_a_setting_is_still_to_be_measured():
    row = judged(results(STEADY), planned=[["w", "write", "size=2"]], bandwidth="200B/s")
    assert (row["verdict"], row["more_jobs"]) == ("undecided", 5)


def test_the_best_of_many_settings_does_not_pass_by_luck():
    random = np.random.default_rng(0)

    def verdict():
        frames = (results(random.lognormal(0, 0.1, 5), f"size={n}") for n in range(8))
        return judged(*frames, bandwidth="100B/s")["verdict"]

    # Without allowing for the choice, one in five would pass.
    assert sum(verdict() == "pass" for _ in range(25)) <= 1


def synthetic_study(folder, site, workload=STREAM, runs=5, **physics):
    clients = {"nodes": site.nodes, "processes_per_node": site.processes_per_node}
    study = make_study(
        folder,
        **{"experiments": {}, "runs": runs, "rounds": 1, "clients": clients},
        **{"workloads": {"w": workload}, "acceptance": [{"targets_within": "10%"}]},
    )
    add_runs(study, site, **physics)
    return study


@pytest.mark.parametrize(
    ("site", "slow", "verdict", "reason"),
    [
        (site_of(8), {}, "pass", "8 targets at 100.2 MB/s each"),
        (
            site_of(6),
            {},
            "pass",
            "6 targets",
        ),  # Two of them have two processes, and get twice as much.
        (site_of(8), {"OST0003": 0.8}, "fail", "OST0003 is the slowest target"),
        (site_of(8), {"OST0003": 0.9}, "undecided", "more jobs would tell"),
        (site_of(12), {}, "undecided", "targets had under 5 jobs"),
        (
            site_of(8, unusable=["OST0001"]),
            {},
            "undecided",
            "OST0001 (stopped) could not be measured",
        ),
        (site_of(0), {}, "undecided", "no workload loaded single targets"),
    ],
)
def test_targets_are_held_against_each_other_under_equal_load(
    tmp_path, site, slow, verdict, reason
):
    study = synthetic_study(tmp_path, site, slow=slow)
    own = read_workloads(study.folder, take_inventory(study.folder).attempts)
    targets = target_table(own, 0.1)
    row = judged(own.results, targets=targets, targets_within="10%")
    assert (row["verdict"], reason in row["reason"]) == (verdict, True), row["reason"]
    assert verdict != "fail" or row["low"] < 0.2 < row["high"]
    assert set(targets.query("verdict == 'slow'")["name"]) <= set(slow)


def test_even_writes_do_not_pass_for_targets_that_failed_or_were_never_tried(tmp_path):
    site = site_of(12)
    tiers = [replace(own, tier=n // 8, pool="ab"[n // 8]) for n, own in enumerate(site.targets)]

    def row(name, workload):
        study = synthetic_study(tmp_path / name, replace(site, targets=tuple(tiers)), workload)
        own = read_workloads(study.folder, take_inventory(study.folder).attempts)
        targets = target_table(own, 0.1)
        failed = results([1], operation="read", status="failed")
        read = [["w", "read", own.results["setting"][0]]]
        return [
            judged(own.results, *more, targets=targets, planned=planned, targets_within="10%")
            for more, planned in (([], []), ([failed], []), ([], read))
        ]

    assert "OST0008 (other hardware)" in row("main", STREAM)[0]["reason"]
    whole, failing, unread = row("both", STREAM | {"pool": ["a", "b"]})
    assert [own["verdict"] for own in (whole, failing, unread)] == ["pass", *["undecided"] * 2]
    assert "I/O errors" in failing["reason"]
    assert "w read in the pool" in unread["reason"]


def test_a_slower_target_never_turns_a_failure_into_a_pass(tmp_path):
    for share in (0.5, 0.01):
        workload = STREAM | {"duration": "22s"}
        study = synthetic_study(
            tmp_path / str(share), site_of(8), workload, slow={"OST0003": share}
        )
        own = read_workloads(study.folder, take_inventory(study.folder).attempts)
        assert judged(own.results, bandwidth="600MB/s")["verdict"] != "pass"


@pytest.mark.slow
def test_the_vendor_s_page_has_the_verdict_the_slowest_and_no_folder(tmp_path):
    study = tmp_path / "private-folder"
    synthetic_study(study, site_of(8), slow={"OST0003": 0.5})
    edit_config(study, scheduler={"account": "secret-project"})
    run_rules(study, "acceptance_page", "report", "metrics")
    page = (study / "results/acceptance.html").read_text()
    for words in (
        "The criterion fails",
        "OST0003",
        "-50 %",
        "Method",
        "targets_within: 0.1",
        " ior ",
    ):
        assert words in page
    assert "private-folder" not in page
    assert "secret-project" not in page
    findings = findings_of(study)
    assert findings["workload_targets"]["headline"] == "Target OST0003 fell behind in the workloads"
    assert "The criterion fails" in (study / "results/report.html").read_text()
    burstlab("pack", study, tmp_path / "pack.tar.gz")
    burstlab("unpack", tmp_path / "pack.tar.gz", tmp_path / "copy")
    run_rules(tmp_path / "copy", "acceptance")
    for name in ("workloads", "workload_progress", "acceptance"):
        pd.testing.assert_frame_equal(table_of(tmp_path / "copy", name), table_of(study, name))


@pytest.mark.slow
def test_a_real_mount_with_known_rates(tmp_path):
    """Each folder has its own rates, and two processes keep it busy."""
    limits = {
        "a": {"write": 2e6, "read": 4e6, "create": 60},
        "b": {"write": 1e6, "read": 2e6, "create": 30},
    }
    truth = {"write": 3e6, "read": 6e6, "create": 90}
    study, mount = tmp_path / "study", tmp_path / "mount"
    stream = {"operation": ["write", "read"], "transfer_size": "32KiB", "file_size": "1GiB"}
    meta = {"operation": "create", "files_per_process": 1000}
    criteria = [
        {"workload": "stream", "operation": "write", "bandwidth": "2MB/s"},
        {"workload": "meta", "rate": 60},
        {"workload": "stream", "operation": "read", "bandwidth": "1MB/s"},
        {"workload": "stream", "operation": "write", "bandwidth": "3.3MB/s"},
        {"workload": "meta", "rate": 100},
        {"targets_within": "10%"},
    ]
    with throttled(mount, tmp_path / "store", 1e12, json.dumps(limits)):
        opened = make_study(
            study,
            filesystem={"path": str(mount), "directories": ["a", "b"]},
            clients={"nodes": 2, "processes_per_node": 2},
            workloads={
                name: own | {"duration": "1s"} for name, own in (("stream", stream), ("meta", meta))
            },
            **{"experiments": {}, "runs": 5, "rounds": 1, "acceptance": criteria},
        )
        assert [probe(opened, numbers=[run]) for run in range(1, 6)] == [""] * 5
    assert not list((tmp_path / "store").glob("*/*")) + probe_files(study)
    said = burstlab("accept", study, expect=3).stdout
    assert "3 of 6 criteria fail" in said
    assert "2 MB/s (2,000,000 bytes/s)" in said
    table = table_of(study, "acceptance")
    assert table["verdict"].tolist() == ["pass", "pass", "undecided", "fail", "fail", "fail"]
    assert "a cached figure never passes" in table["reason"][2]
    assert table["measured"][5] == pytest.approx(0.5, abs=0.1)
    for name in ("workload_results", "workloads"):
        rows = table_of(study, name)
        shares = rows["bytes_per_s"].fillna(rows["ops_per_s"]) / rows["operation"].map(truth)
        assert shares.max() <= 1
    assert shares.min() > 0.8
    slow = table_of(study, "workload_targets").query("verdict == 'slow'")
    assert {*zip(slow["kind"], slow["name"], strict=True)} == {
        ("target", "b"),
        ("metadata target", "b"),
    }

    exactly = {"workload": "meta", "rate": table["measured"][1]}
    edit_config(study, acceptance=[criteria[0], exactly])
    assert "more jobs would tell" in burstlab("accept", study, expect=4).stdout
    assert Study.open(study).wanted() == opened.wanted()
