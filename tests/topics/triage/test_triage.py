"""`burstlab triage`, through real MPI on real mounts."""

import json
import shlex
import sys
import threading
from pathlib import Path

import pytest

import burstlab as package
from burstlab.base.errors import UserError
from burstlab.cli.triage import triage
from burstlab.design.study import Study
from burstlab.formats import journal
from burstlab.ledger.scan import take_inventory
from burstlab.topics.triage.history import Comparison
from support import mounts, throttled_targets
from support.cluster import slurm_cluster
from support.studies import burstlab, make_study, measurements, probe, run_files, wait_until
from support.throttled_targets import FAULTS, NAMES, ONE_STREAM, limits
from support.workflow import findings_of, run_rules, table_of

FOUR = NAMES[:4]


def quickly(folder, capsys, minutes=0.3, nodes=None):
    """The job and the terminal's answer, without the report."""
    found = triage(Study.open(folder), minutes, nodes, "", "burstlab triage")
    return found, capsys.readouterr().out


def has_decided(study, words):
    events = journal.read_events(study / "measurements/_jobs/000001")
    return any(words in event["why"] for event in journal.of_kind(events, "decision"))


@pytest.mark.slow
def test_under_slurm_a_slow_target_and_one_that_is_slow_only_under_load_are_named(tmp_path):
    study, rates = throttled_targets.write_config(tmp_path / "study"), limits(faults=FAULTS)
    mount = mounts.throttled(study / "scratch", tmp_path / "store", ONE_STREAM, rates)
    with mount, slurm_cluster() as cluster:
        done = cluster.burstlab("triage", study, "--minutes", 1.5, "--profile", "slurm", expect=3)
    assert done.stdout.startswith("2 nodes wrote ")
    suspects = table_of(study, "suspects")
    assert suspects[["name", "problem"]].values.tolist() == [[name, "slow now"] for name in FAULTS]
    assert set(table_of(study, "triage_parts").query("kind == 'node'")["name"]) == {"n1", "n2"}
    assert set(table_of(study, "provenance")["scheduler"]) == {"slurm"}
    assert list((tmp_path / "store").rglob("burstlab-job-*")) == []


@pytest.mark.slow
def test_a_target_that_hangs_heads_the_list_and_a_busy_one_names_its_job(tmp_path):
    names, hang = NAMES[:6], tmp_path / "hang"
    server = [
        sys.executable,
        Path(mounts.__file__).with_name("busy_server.py"),
        names[1],
        *names[2:],
    ]
    study = throttled_targets.write_config(
        tmp_path / "study", names, job_stats_command=shlex.join(map(str, server))
    )
    rates = limits(names, {names[1]: 1.2}, **{names[4]: {"hangs_if": str(hang)}})

    def hang_in_the_sweep():
        wait_until(lambda: has_decided(study, "loading each target"), "the sweep")
        # Between two visits: a whole load that hangs would take all of this server's threads.
        wait_until(lambda: not list(tmp_path.glob(f"store/{names[4]}/*/*")), "its files to go")
        hang.touch()

    with mounts.throttled(study / "scratch", tmp_path / "store", ONE_STREAM, rates):
        threading.Thread(target=hang_in_the_sweep, daemon=True).start()
        try:
            done = burstlab("triage", study, "--minutes", 0.8, expect=3)
        finally:
            hang.unlink(missing_ok=True)
    assert f"1. Target {names[4]} fails (server oss0)\n   It hangs: " in done.stdout
    assert f"2. Target {names[1]} is slow now (server oss1)" in done.stdout
    assert "job 4711 was writing 50 MiB/s to it" in done.stdout
    assert "persistent" not in done.stdout
    assert "to go" in done.stderr
    suspects = table_of(study, "suspects")
    assert suspects[["name", "problem", "severity"]].values.tolist() == [
        [names[4], "fails", "act"],
        [names[1], "slow now", "watch"],
    ]
    assert suspects["effect"][1] == pytest.approx(-0.7, abs=0.15)
    finding = json.loads((study / "results/findings.json").read_text())["slow_now"]
    assert (finding["verdict"], finding["severity"]) == ("yes", "problem")
    page = (study / "results/report.html").read_text()
    assert "job 4711" in page
    assert 'id="figure-triage"' in page
    (run,) = run_files(Study.open(study))
    assert f"returning to {names[1]}" in {why for _, why in run.provenance["search"]["decisions"]}


@pytest.mark.slow
def test_a_healthy_mount_names_nothing(tmp_path, capsys):
    study = throttled_targets.write_config(tmp_path / "study", FOUR)
    with mounts.throttled(study / "scratch", tmp_path / "store", ONE_STREAM, limits(FOUR)):
        found, said = quickly(study, capsys, 0.5)
    assert not found
    assert "Nothing stood out" in said
    assert list((tmp_path / "store").rglob("burstlab-job-*")) == []


@pytest.mark.slow
def test_a_directory_that_never_answers_is_named_and_a_full_one_left_out(tmp_path, capsys):
    with (
        mounts.stalling(tmp_path) as hung,
        mounts.small_tmpfs(tmp_path / "full", "size=64k") as full,
    ):
        filesystem = {"path": "scratch", "directories": ["a", "b", str(hung), str(full)]}
        study = make_study(tmp_path / "study", filesystem=filesystem, budget={"peak_space": "4M"})
        (tmp_path / "hang").touch()
        found, said = quickly(study.folder, capsys, 0.25, nodes=1)
    assert found
    assert f"1. Target {hung} fails" in said
    assert f"Left out: {full}: too little free space." in said


@pytest.mark.slow
def test_it_is_held_against_the_study_and_changes_no_verdict(tmp_path, capsys):
    experiments = {"single_pipeline": {"burst_sizes": "512K"}}
    folder, config = tmp_path / "study", {"filesystem": {"path": "scratch"}, "rounds": 1}
    with mounts.throttled(folder / "scratch", tmp_path / "fast", 40 * ONE_STREAM):
        for runs in (1, 2, 3):
            study = make_study(folder, **config, runs=runs, experiments=experiments)
            assert probe(study, numbers=[runs]) == ""
    run_rules(folder, "instances")
    before, files = table_of(folder, "instances"), measurements(folder)
    (folder / "scratch").rmdir()
    with mounts.throttled(folder / "scratch", tmp_path / "slow", 4 * ONE_STREAM):
        found, said = quickly(folder, capsys, nodes=1)
    assert found
    assert "1. The file system is slow now" in said
    assert "3 jobs of single_pipeline" in said
    assert said.endswith("Next: burstlab triage\n")
    assert files.items() < measurements(folder).items()
    run_rules(folder, "instances", "components", "coverage")
    assert table_of(folder, "instances").equals(before)
    assert table_of(folder, "suspects")[["kind", "problem"]].values.tolist() == [
        ["system", "slow now"]
    ]
    assert table_of(folder, "left_out").empty

    # Nor does it get into the verdicts by way of another study.
    pairs = package.load(folder).pairs()
    assert set(pairs["role"]) == {"probe", "triage"}
    pairs.to_csv(tmp_path / "pairs.csv", index=False)
    burstlab("import", "pairs", other := tmp_path / "other", tmp_path / "pairs.csv")
    run_rules(other, "instances", "coverage")
    assert len(table_of(other, "instances")) == len(before)
    assert "of a triage" in table_of(other, "left_out")["reason"][0]

    burstlab("pack", folder, tmp_path / "pack.tar.gz")
    burstlab("unpack", tmp_path / "pack.tar.gz", copy := tmp_path / "copy")
    run_rules(copy, "triage")
    assert findings_of(copy)["slow_now"]["value"] == findings_of(folder)["slow_now"]["value"] < 0.3


@pytest.mark.parametrize(
    ("changes", "nodes", "cause"),
    [
        ({"budget": {"node_hours": 0.001}}, None, "`budget.node_hours` allows 0.001"),
        ({"budget": {"peak_space": "64K"}}, None, "a triage needs 1 MiB at a time"),
        ({}, 100, "one host cannot stand in for 100 nodes"),
        ({"filesystem": {"path": "/no/such/mount"}}, None, "/no/such/mount is not a directory"),
        ({"filesystem": {"name": "old"}, "experiments": {}}, None, "names no `filesystem.path`"),
    ],
)
def test_what_cannot_be_done_is_refused_before_a_job(tmp_path, capsys, changes, nodes, cause):
    make_study(tmp_path, **changes)
    with pytest.raises(UserError, match=cause):
        quickly(tmp_path, capsys, nodes=nodes)
    assert take_inventory(tmp_path).jobs == []


def test_a_study_with_only_a_path_cannot_run(tmp_path):
    (tmp_path / "config.yaml").write_text("filesystem: {path: x}\nexperiments:")
    assert "lists no experiment" in burstlab("run", tmp_path, expect=1).stderr


@pytest.mark.parametrize(
    ("now", "before", "slow"),
    [
        (50, [100, 95, 105], True),
        (70, [100, 95, 105], False),
        (50, [100, 55, 105], False),
        (50, [100], False),
        (30, [100], True),
        (20, [100] * 15 + [10], True),
    ],
)
def test_a_total_is_slow_only_outside_its_history(now, before, slow):
    assert Comparison(now, before, "", "").slow == slow
