"""Studies through the Lustre back end and real MPI, on the FUSE double in support/."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest

from burstlab.base.errors import UserError
from burstlab.bursts.workloads import read_workloads
from burstlab.cli.triage import triage
from burstlab.design.site import survey
from burstlab.formats.plan import Instance, Layout, Target, Writer
from burstlab.launch.remaining_work import remaining_work
from burstlab.ledger.scan import take_inventory
from burstlab.machine.filesystems.lustre.client import ROOT_VARIABLE
from burstlab.probe.detour import avoiding
from support import lustre_double
from support.lustre_double import OSTS, captured, osc_file, unpack_tree
from support.machine import lacking, need_root
from support.studies import (
    burstlab,
    edit_config,
    make_study,
    pairs_of,
    probe,
    run_files,
    wait_until,
    with_fault,
)

NAMES = {f"OST{index:04x}" for index in OSTS}
SURVEY = {"target_survey": {"burst_size": "64K"}}
STRIPING = {
    "total_sizes": "1M",
    "stripe_counts": 13,
    "stripe_size": "64K",
    "other_stripe_sizes": [],
}


class Double:
    def __init__(self, folder):
        self.folder, self.mount, self.root = folder, folder / "mount", folder / "root"

    def plant(self, **faults):
        (self.folder / "state.json").write_text(json.dumps(faults))

    def study(self, filesystem=None, **changes):
        filesystem = {"path": str(self.mount), **(filesystem or {})}
        config = {"filesystem": filesystem, "experiments": SURVEY, "rounds": 1}
        return make_study(self.folder / "study", **config | changes)


@pytest.fixture
def lustre(tmp_path, monkeypatch):
    need_root("to mount the FUSE double")
    if not Path("/dev/fuse").exists():
        lacking("/dev/fuse")
    double = Double(tmp_path)
    for folder in (double.mount, tmp_path / "store"):
        folder.mkdir()
    double.plant()
    monkeypatch.setenv(ROOT_VARIABLE, str(unpack_tree("2.15.8", double.root)))
    server = subprocess.Popen([sys.executable, lustre_double.__file__, tmp_path])
    wait_until(lambda: server.poll() or os.path.ismount(double.mount), "the double's mount")
    if server.returncode:
        lacking("libfuse")
    yield double
    subprocess.run(["umount", "--lazy", double.mount], check=True)
    server.kill()
    server.wait()
    assert not (tmp_path / "harm").exists()
    assert list((tmp_path / "store").iterdir()) == []


def usable(study):
    return {target.name for target in survey(study)[1].targets}


@pytest.mark.slow
def test_the_whole_study_in_the_container(lustre, container):
    """With one OST that refuses files, one throttled, one inactive and one nearly full."""
    lustre.plant(refuse={"3": "ENOBUFS"}, slow={"16": 0.25}, pfl=True)
    osc_file(lustre.root, 5, "active").write_text("0\n")
    osc_file(lustre.root, 6, "kbytesfree").write_text("1\n")
    for index in OSTS:
        osc_file(lustre.root, index, "ost_conn_uuid").write_text(f"10.0.0.{index % 3}@o2ib0\n")
    small = {"burst_sizes": "64K"}
    experiments = {
        **SURVEY,
        "single_pipeline": {**small, "directions": ["write", "read"]},
        "target_saturation": small,
        "server_saturation": {"total_sizes": "256K"},
        "striping": STRIPING,
        "fan_out": {"total_sizes": "256K"},
        "many_pairs": {"burst_size": "64K"},
        "write_sharing": small,
    }
    clients = {"nodes": 2, "processes_per_node": 2}
    launch = {"binds": [str(lustre.root)]}
    study = lustre.study(
        experiments=experiments, clients=clients, container="required", runs=2, launch=launch
    )
    said = burstlab("run", study.folder).stderr
    assert "skipping OST0005: inactive" in said
    assert "skipping OST0006: fuller than filesystem.max_fullness" in said

    tables = study.folder / "results/tables"
    speeds = pd.read_csv(tables / "target_survey.csv")
    assert set(speeds["target"]) == NAMES - {"OST0003", "OST0005", "OST0006"}
    assert speeds["target"][0] == "OST0010"
    suspect, *leads = pd.read_csv(tables / "suspects.csv").itertuples()
    assert ("OST0010", "watch") in [(lead.name, lead.severity) for lead in leads]
    assert {lead.severity for lead in leads} == {"watch"}
    assert (suspect.name, suspect.evidence[:18]) == ("OST0003", "left out of 2 jobs")
    instances = pd.read_csv(tables / "instances.csv")
    assert instances["experiment"].nunique() == 8
    assert instances["placed_as_asked"].all()
    assert instances["stripe_count"].max() == 10
    assert set(instances.query("experiment == 'server_saturation'")["servers"]) == {1}
    by_default = set(pairs_of(study).query("default_layout")["target"])
    assert all(re.fullmatch(r"MDT;OST0000;OST....", targets) for targets in by_default)
    report = (study.folder / "results/report.html").read_text()
    for words in ("OST0003: refused a file (No buffer space", "OST0005: inactive", "2.15.8.0"):
        assert words in report
    provenance = pd.read_csv(tables / "provenance.csv", dtype=str)
    facts = provenance[["container", "lustre_client", "lustre_rpcs_in_flight"]].drop_duplicates()
    assert facts.to_numpy().tolist() == [["apptainer", "2.15.8", "8"]]


@pytest.mark.slow
def test_an_ignored_request_credits_the_real_ost_and_fails_the_check(lustre):
    lustre.plant(ignore=True)
    study = lustre.study(experiments={"striping": STRIPING})
    assert probe(study) == ""
    instances = pd.DataFrame(run_files(study)[0].tables["instances"])
    assert set(instances["stripe_count"]) == {1}
    assert not instances[instances["setting"].str.contains("count=13")]["placed_as_asked"].any()
    assert set(pairs_of(study)["target"]) <= NAMES
    printed = burstlab("check", study.folder, expect=1).stdout
    assert "failed       placement   files did not land where asked" in printed
    assert "enable_setstripe_gid" in printed


@pytest.mark.slow
@pytest.mark.parametrize("code", ["ENOBUFS", "EREMOTEIO", "ENOSPC", "EINVAL"])
def test_the_ost_that_refuses_a_list_is_singled_out(lustre, code):
    lustre.plant(refuse={"10": code})
    study = lustre.study(experiments={"striping": STRIPING})
    assert probe(study) == ""
    (run,) = run_files(study)
    targets = pd.DataFrame(run.tables["targets"])
    assert targets.query("unusable != ''")["name"].tolist() == ["OST000a"]
    assert run.header.complete
    assert sorted(run.tables["instances"]["stripe_count"]) == [1, 1, 12]


@pytest.mark.slow
def test_a_target_that_stops_during_a_run_is_left_out(lustre):
    stopped = osc_file(lustre.root, 7, "kbytesavail")
    study = lustre.study(rounds=3, launch=with_fault("stop_ost", stopped, 7))
    assert probe(study) == ""
    (run,) = run_files(study)
    pairs = pairs_of(study)
    assert (run.header.complete, len(pairs)) == (True, 3 * 14)
    assert "OST0007" in set(pairs.query("round == 1")["target"])
    assert "OST0007" not in set(pairs.query("round > 1")["target"])
    states = pd.DataFrame(run.tables["targets"]).set_index("name")["unusable"]
    assert states["OST0007"].startswith("stopped, seen from ")


@pytest.mark.slow
def test_the_default_layout_is_measured_although_it_first_lands_on_an_inactive_ost(lustre):
    osc_file(lustre.root, 0, "active").write_text("0\n")
    study = lustre.study(experiments={"striping": STRIPING})
    assert probe(study) == ""
    (target,) = pairs_of(study).query("default_layout")["target"]
    assert target in NAMES - {"OST0000"}


@pytest.mark.slow
def test_when_every_target_refuses(lustre):
    lustre.plant(refuse={str(index): "EREMOTEIO" for index in OSTS})
    assert "every target has stopped or refuses files" in probe(lustre.study())


@pytest.mark.slow
def test_a_failover_is_reported(lustre, blank_figures):
    study = lustre.study()
    assert probe(study) == ""
    osc_file(lustre.root, 2, "ost_conn_uuid").write_text("10.0.0.9@o2ib\n")
    edit_config(study.folder, runs=2)
    burstlab("run", study.folder)
    report = (study.folder / "results/report.html").read_text()
    assert "as in a failover: OST0002 (0@lo and 10.0.0.9@o2ib)" in report


def on_nodes(lustre, hosts, *cut_off):
    """Return the config for ranks on these hosts, with `ping` files as real clients have them."""
    for index in OSTS:
        osc_file(lustre.root, index, "ping").touch()
    nodes = len(set(hosts.split(",")))
    return {
        "clients": {"nodes": nodes, "processes_per_node": len(hosts.split(",")) // nodes},
        "launch": with_fault("on_nodes", hosts, lustre.folder, *cut_off),
    }


def logged(lustre, name):
    return [line.split() for line in (lustre.folder / name).read_text().splitlines()]


@pytest.mark.slow
def test_requests_grow_with_the_targets_and_not_with_the_writers(lustre):
    daily = {"rounds": 3, "burst_size": "1M", "motifs": ["shared"], "directions": "write"}
    assert probe(lustre.study(experiments={"daily": daily}, **on_nodes(lustre, "a,a,b,b"))) == ""
    asked = Counter((ost, what) for _, ost, what in logged(lustre, "requests"))
    assert {asked[ost, "ping"] for ost in NAMES} == {3}
    assert {host for host, _, what in logged(lustre, "requests") if what != "ping"} == {"a"}
    assert max(asked[ost, "kbytesavail"] for ost in NAMES) == 2  # One answer serves both reads.


@pytest.mark.slow
def test_a_target_is_dropped_only_if_several_nodes_agree(lustre):
    faults = ("a:OST0001", "a:OST0002", "b:OST0002", "c:OST0002")
    survey = {"target_survey": {"burst_size": "64K"}}
    study = lustre.study(experiments=survey, rounds=4, **on_nodes(lustre, "a,b,c", *faults))
    assert probe(study) == ""
    (run,) = run_files(study)
    (dropped,) = pd.DataFrame(run.tables["targets"]).query("unusable != ''").itertuples()
    assert dropped.name == "OST0002"
    assert sorted(dropped.unusable.removeprefix("stopped, seen from ").split(", ")) == [*"abc"]
    pairs = pairs_of(study)
    assert set(pairs["target"]) == NAMES - {"OST0002"}
    assert "a" not in set(pairs.query("target == 'OST0001'")["node"])
    assert run.provenance["cautions"] == [
        "a could not use OST0001 (stopped), though other nodes could"
    ]
    syncs = [path for (path,) in logged(lustre, "syncs") if "burstlab-job" in path]
    assert len(syncs) == len(run.tables["instances"]["round"])


@pytest.mark.slow
def test_no_file_is_written_to_an_excluded_ost(lustre):
    experiments = {"striping": STRIPING, "file_creation": {"clients": 2, "files_per_process": 13}}
    study = lustre.study({"exclude": "0-7", "max_stripes": 3}, experiments=experiments)
    assert probe(study) == ""
    written = logged(lustre, "written")
    assert {int(index) for osts in written for index in osts} == {9, 10, 11, 12, 16}
    assert max(map(len, written)) == 3
    assert not any("cautions" in run.provenance for run in run_files(study))


@pytest.mark.slow
def test_a_default_that_cannot_be_kept_in_bounds_is_passed_over_and_strays_are_named(lustre):
    lustre.plant(ignore=True)
    study = lustre.study({"include": 16}, experiments={"striping": STRIPING})
    assert probe(study) == ""
    (run,) = run_files(study)
    assert "users may set no other" in run.provenance["skipped"][0]["reason"]
    assert re.fullmatch("Files lay on OST.*, which the plan left out", *run.provenance["cautions"])


def inherit_flash(lustre):
    lustre.plant(default=captured("two-servers", "defaults")["pool"]["directory_hex"])


def test_the_directorys_pool_holds_unless_the_config_names_one(lustre):
    inherit_flash(lustre)
    assert usable(lustre.study()) == {"OST0009", "OST000a", "OST000b"}
    (said,) = remaining_work(study := lustre.study(), take_inventory(study.folder)).skipped_targets
    assert "2 more: outside the directory's pool flash" in said
    (flash,) = lustre.root.glob("proc/fs/lustre/lov/*/pools/flash")
    flash.with_name("disk").write_text("testfs-OST0001_UUID\n")
    assert usable(lustre.study({"pools": "disk"})) == {"OST0001"}


@pytest.mark.slow
def test_runs_in_another_pool_are_not_added_to_the_stored_ones(lustre, monkeypatch):
    def refusals(runs):
        study = lustre.study(runs=runs)
        return remaining_work(study, take_inventory(study.folder)).refusals

    with monkeypatch.context() as before_scopes_were_recorded:
        before_scopes_were_recorded.setattr("burstlab.design.planner.scope_of", lambda *_: {})
        assert probe(lustre.study()) == ""
    assert refusals(runs=2) == []
    inherit_flash(lustre)
    assert refusals(runs=1) == []
    assert "new ones keep to disk in the pool flash; to keep them apart" in refusals(runs=2)[0]
    shutil.rmtree(lustre.study().measurements)
    assert probe(lustre.study()) == ""
    assert refusals(runs=2) == []
    lustre.plant()
    assert "measured disk in the pool flash, and new ones would measure disk;" in refusals(2)[0]


def test_choosing_targets(lustre):
    assert usable(lustre.study()) == NAMES
    chosen = {"include": ["4-10", "0x10"], "exclude": ["OST0005", 6]}
    assert usable(lustre.study(chosen)) == {"OST0004", "OST0007", "OST0009", "OST000a", "OST0010"}
    assert usable(lustre.study({"pools": "testfs.flash", "exclude": 9})) == {"OST000a", "OST000b"}
    osc_file(lustre.root, 0, "kbytesavail").write_text("63\n")
    assert usable(lustre.study()) == NAMES - {"OST0000"}
    assert lustre.study({"pools": "flash"}).wanted() != lustre.study().wanted()


@pytest.mark.parametrize(
    ("filesystem", "message"),
    [
        ({"include": [3, 8]}, "there is no OST 8"),
        ({"pools": "disk"}, "no pool 'disk'; this mount has flash"),
        ({"exclude": "0-16"}, "no target can be used"),
        ({"backend": "posix", "pools": "flash"}, "means nothing to the posix back end"),
        ({"backend": "lustre", "path": "."}, "says `backend: lustre`, but"),
    ],
)
def test_mistakes_in_choosing(lustre, filesystem, message):
    with pytest.raises(UserError, match=message):
        survey(lustre.study(filesystem))


def test_a_stripe_size_that_lustre_refuses_is_caught_first(lustre):
    study = lustre.study(experiments={"striping": {**STRIPING, "stripe_size": "100K"}})
    assert "multiple of 64 KiB" in remaining_work(study, take_inventory(study.folder)).refusals[0]


@pytest.mark.slow
def test_check_reads_the_quota(lustre, tmp_path, monkeypatch):
    (lfs := tmp_path / "lfs").write_text(
        "#!/bin/sh\n# Test double.\necho '/mnt  90 100 0 - 1 0 0 -'\n"
    )
    lfs.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    printed = burstlab("check", lustre.study().folder, expect=1).stdout
    assert "failed       quota       the user quota leaves less" in printed
    assert "read back as asked, on 13 targets" in printed


TARGETS = [Target(name, server=name[0]) for name in ("a1", "a2", "a3", "b1", "b2", "c1")]


@pytest.mark.parametrize(
    ("files", "bad", "expected"),
    [
        (["a1", "a1"], "a1", ["a2", "a2"]),
        (["a1", "a2"], "a2", ["a1", "a3"]),
        (["b1", "b2", "b1"], "b1", ["b2"]),
        (["a1", "b1"], "b1", ["a1", "b2"]),
        (["a1 a2 a3 b1 b2 c1"], "c1", ["a1 a2 a3 b1 b2"]),
        (["b1", "b2"], "b1 b2", None),
    ],
)
def test_a_detour_keeps_the_design(files, bad, expected):
    layouts = tuple(Layout(tuple(file.split())) for file in files)
    instance = Instance("", 1, layouts, tuple(Writer(n, 0, n, 1) for n in range(len(files))))
    found = avoiding(instance, bad.split(), TARGETS)
    assert (found and [" ".join(found.files[w.file].targets) for w in found.writers]) == expected


@pytest.mark.slow
def test_triage_gives_each_osts_server_fullness_and_state(lustre, capsys):
    lustre.plant(refuse={"3": "ENOBUFS"}, slow={"16": 0.25})
    osc_file(lustre.root, 5, "active").write_text("0\n")
    osc_file(lustre.root, 16, "statfs_state").write_text("D\n")
    study = lustre.study(experiments={}, budget={"peak_space": "1M"})
    assert triage(study, 0.4, None, "", "burstlab triage")
    said = capsys.readouterr().out
    assert re.search(r"1\. Target OST0003 fails .*\n.*refused a file \(No buffer space", said)
    assert re.search(r"Target OST0010 is slow now \(server \S+, [\d.]+ % full, degraded\)", said)
    assert "Left out: OST0005: inactive." in said


@pytest.mark.slow
def test_a_workload_is_placed_as_asked_and_goes_round_a_target_that_refuses(lustre):
    lustre.plant(refuse={"3": "ENOBUFS"})
    stream = {"operation": ["write", "read"], "transfer_size": "64K", "file_size": "256K"}
    stream |= {"processes": 2, "stripe_count": [1, "all", "default"]}
    meta = {"operation": ["create", "stat"], "files_per_process": 5}
    study = lustre.study(
        {"exclude": [0]}, experiments={}, workloads={"stream": stream, "meta": meta}
    )
    assert probe(study) == ""
    own = read_workloads(study.folder, take_inventory(study.folder).attempts)
    assert (len(own.results), set(own.results["status"])) == (8, {"ok"})
    assert own.results["placed_as_asked"].all()
    writes = own.results.query("workload == 'stream' and operation == 'write'")
    widths = dict(zip(writes["setting"].str.rpartition("=")[2], writes["targets"], strict=True))
    assert (widths["1"], widths["all"]) == (4, 4)  # Each file is shorter than a stripe.
    run = next(run for run in run_files(study) if run.header.key.experiment == "stream")
    assert run.tables["instances"]["stripe_count"].max() == len(OSTS) - 2
    rows = {*run.tables["pairs"]["target"], *run.tables["layouts"]["target"]} - {-1}
    assert set(run.tables["targets"]["name"][list(rows)]) == NAMES - {"OST0000", "OST0003"}
