"""The census, on trees made here."""

import contextlib
import errno
import json
import os
import re
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest

from burstlab.base.errors import UserError
from burstlab.base.units import GIB, MIB
from burstlab.design.creation import create_bare
from burstlab.design.study import Study
from burstlab.ledger.process import Process
from burstlab.ledger.ticket import Ticket
from burstlab.machine.filesystems.lustre import layout
from burstlab.machine.schedulers.base import State
from burstlab.topics import iostat
from burstlab.topics.census import TOPIC, batch_job, tally, walker, worker_pool
from burstlab.topics.census.kept import kept_files
from burstlab.topics.census.record import load, save
from burstlab.topics.census.section import describe
from burstlab.topics.census.take import Options, take_census
from support import lustre_double, pbs_double
from support.cluster import slurm_cluster
from support.figures import with_real_names
from support.iostat import add, recording
from support.machine import lacking, need_root
from support.studies import COMMAND, burstlab, steps_run, wait_until, write_config
from support.workflow import run_rules, table_of

DAY = 86400


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root").mkdir()
    return tmp_path / "root"


@pytest.fixture
def study(tmp_path):
    return tmp_path / "study"


def make(path, size=0, read_days=0, written_days=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.truncate(size)
    os.utime(path, (time.time() - read_days * DAY, time.time() - written_days * DAY))
    return path


def many(folder, files):
    for number in range(files):
        make(folder / f"f{number}", number)


def count(study, *roots, workers=3, **options):
    if not Study.find(study):
        create_bare(study)
    options = {"rate": 1e9, "back_off": False} | options
    return take_census(study, roots, Options(workers, **options), print)[0]


def children(pid):
    return set(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


def analysed(study):
    run_rules(study, "census")
    return {name: table_of(study, name) for name in TOPIC.tables}


def said(study):
    section = describe(analysed(study))
    of_trees = [text for tree in section["trees"] for text in tree["statements"] + tree["remarks"]]
    return " ".join(of_trees + section["unused"])


def test_histograms_by_count_and_bytes_for_each_top_level_directory(study, root):
    make(root / "a/x/y/one", MIB - 1, 3, 70)
    make(root / "a/two", MIB, 0.5, 64.5)
    make(root / "b/empty", 0, -2, -2)
    untouched = make(root / "loose", GIB, 400, 400)
    before = untouched.stat().st_atime_ns
    counts = count(study, root).whole.counts
    assert (counts["files"], counts["directories"], counts["future_times"]) == (4, 5, 1)
    assert untouched.stat().st_atime_ns == before
    bins = analysed(study)["census_histograms"].set_index(["directory", "measure"]).sort_index()

    def rows(directory, measure):
        return bins.loc[[(str(directory), measure)], "low":].to_numpy().tolist()

    assert rows(root / "a", "size") == [[MIB // 2, MIB, 1, MIB - 1], [MIB, 2 * MIB, 1, MIB]]
    assert rows(root / "a", "access_age") == [[0, DAY, 1, MIB], [2 * DAY, 4 * DAY, 1, MIB - 1]]
    assert rows(root / "a", "modification_age") == [[64 * DAY, 128 * DAY, 2, 2 * MIB - 1]]
    assert rows(root / "b", "size") == [[0, 1, 1, 0]]
    assert rows(root, "size") == [[GIB, 2 * GIB, 1, GIB]]
    assert "75 % of the files, with 100 % of the bytes, were not written for 64 days" in said(study)


def test_it_agrees_with_find_however_the_work_is_shared(study, root, monkeypatch):
    monkeypatch.setattr(worker_pool, "BATCH", 7)
    many(root / "wide", 700)
    for number in range(60):
        many(root / f"p{number % 4}/d{number}", 7)
        (root / f"p{number % 4}/link{number}").hardlink_to(root / f"wide/f{number // 2}")
    listing = subprocess.check_output(["find", root, "-type", "f", "-printf", "%i %s\n"], text=True)
    sizes = [int(line.split()[1]) for line in set(listing.splitlines())]
    alone, together = count(study, root, workers=1), count(study, root, workers=6)
    assert alone.tallies == together.tallies
    counts = together.whole.counts
    assert (counts["files"], counts["bytes"], counts["extra_links"]) == (len(sizes), sum(sizes), 60)
    assert together.tallies[str(root / "wide")].counts["files"] == 670


def test_symlinks_are_not_followed_and_overlapping_roots_count_once(study, root, tmp_path):
    make(tmp_path / "outside/large", GIB)
    make(root / "a/inner/deep/file", 10)
    (root / "a/twin").hardlink_to(root / "a/inner/deep/file")
    make(root / "a/inner/single", 1)
    for name, target in {"out": "../outside", "loop": ".", "file": "../outside/large"}.items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "pipe")
    census = count(study, root, root / "a/inner", root / "loop", root / "a/..")
    assert list(census.roots) == [str(root), str(root / "a/inner")]
    totals = [
        census.whole.counts[name]
        for name in ("files", "bytes", "directories", "symlinks", "others")
    ]
    assert totals == [2, 11, 4, 3, 1]


def test_odd_names_and_a_path_too_long_for_the_kernel(study, root):
    for name in (b"\xff", b"\\xff", b"new\nline", "é".encode()):
        make(root / os.fsdecode(name) / os.fsdecode(name), 1)
    with contextlib.chdir(root):
        for _ in range(1100):
            Path("directory").mkdir()
            os.chdir("directory")
        make(Path("bottom"), 5)
    try:
        census = count(study, root)
    finally:
        subprocess.run(["rm", "-r", root / "directory"], check=True)
    assert census.whole.counts["bytes"] == 9
    names = {
        path.removeprefix(f"{root}/") for path in analysed(study)["census_directories"]["directory"]
    }
    assert names >= {"\\xff", "\\\\xff", "new\\u{a}line", "é", "directory"}


def test_what_vanishes_or_turns_into_a_link_is_counted_as_such(study, root, tmp_path, monkeypatch):
    make(tmp_path / "outside/large", GIB)
    for name in ("gone/file", "swapped/file", "doomed", "stays"):
        make(root / name, 1)
    look_at = walker.Walker._look_at

    def meddle(self, place, names):
        if place.is_root:
            (root / "doomed").unlink()
        look_at(self, place, names)
        if place.is_root:
            for name in ("gone", "swapped"):
                (root / name).rename(tmp_path / name)
            (root / "swapped").symlink_to(tmp_path / "outside")

    monkeypatch.setattr(walker.Walker, "_look_at", meddle)
    census = count(study, root)
    assert (census.whole.counts["bytes"], census.whole.counts["vanished"]) == (1, 3)
    assert not census.stopped


@pytest.mark.slow
def test_what_cannot_be_read_is_counted_and_casts_doubt_on_growth(study, root):
    for name in ("open/file", "closed/file", "listable/file"):
        make(root / name, 1)
    count(study, root)
    (root / "closed").chmod(0)
    (root / "listable").chmod(0o444)
    powerless = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)
    done = subprocess.run([*powerless, *COMMAND, "census", study, root], capture_output=True)
    for name in ("closed", "listable"):
        (root / name).chmod(0o755)
    assert done.returncode == 0
    assert b"could not be read, with all below them: 2, such as" in done.stderr
    tables = analysed(study)
    assert list(tables["census_problems"]["reason"]) == ["Permission denied"] * 2
    growth = tables["census_growth"]
    assert (
        list(growth.loc[growth["fully_read"], "directory"]) == [str(root), str(root / "open")][::-1]
    )
    assert "may be a change in access" in said(study)


@pytest.mark.slow
def test_a_bind_mount_is_not_counted_twice(study, root):
    need_root("to mount")
    make(root / "a/file", 1)
    (root / "b c").mkdir()
    script = 'mount --bind "$1/a" "$1/b c" && shift && exec "$@"'
    command = [
        "unshare",
        "--mount",
        "sh",
        "-c",
        script,
        "sh",
        root,
        *COMMAND,
        "census",
        study,
        root,
    ]
    subprocess.run(command, check=True, capture_output=True)
    counts = load(study / kept_files(study)[0]).whole.counts
    assert (counts["files"], counts["mounts_skipped"]) == (1, 1)


def test_growth_is_between_censuses_of_the_same_roots(study, root):
    make(root / "grows/one", 100)
    removed = make(root / "goes/one", 50)
    count(study, root)
    make(root / "grows/two", 200)
    make(root / "comes/one", 1)
    removed.unlink()
    removed.parent.rmdir()
    count(study, root / "grows")
    assert analysed(study)["census_growth"].empty
    count(study, root)
    growth = analysed(study)["census_growth"].set_index("directory")
    added = [growth.at[str(root / name), "bytes_added"] for name in ("grows", "goes", "comes")]
    assert added == [200, -50, 1]
    assert "the files changed by +1 (+50 %), and the bytes by +151 B (+101 %)" in said(study)


@pytest.mark.slow
def test_the_rate_holds_for_all_workers_together(study, root):
    for number in range(4):
        many(root / str(number), 100)
    census = count(study, root, workers=4, rate=500)
    assert census.whole.counts["files"] == 400
    assert census.end - census.start >= 404 / 500


@pytest.mark.parametrize("victim", ["leader", "worker"])
@pytest.mark.slow
def test_an_interrupted_census_is_never_taken_for_a_whole_one(study, root, victim):
    many(root, 200)
    count(study, root)

    def interrupt(entries):
        if entries and not struck:
            struck.append(entries)
            if victim == "leader":
                signal.raise_signal(signal.SIGTERM)
            else:
                os.kill(max(children(os.getpid()) - others), signal.SIGKILL)

    struck, others = [], children(os.getpid())
    census, path = take_census(study, [root], Options(2, rate=100), print, interrupt)
    assert path.name.endswith(".partial.json.gz")
    assert children(os.getpid()) <= others
    tables = analysed(study)
    assert list(tables["censuses"]["status"]) == ["interrupted", "latest"]
    assert tables["census_growth"].empty
    assert "there were 200 files" in said(study)
    assert f"is not used, since {census.stopped}" in said(study)


@pytest.mark.slow
def test_a_killed_census_leaves_no_file_and_no_process(study, root):
    many(root, 200)
    command = [*COMMAND, "census", study, root, "--rate", "10", "--workers", "2"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as leader:
        counter = min(wait_until(lambda: children(leader.pid), "the command"))
        wait_until(lambda: len(children(counter)) == 2, "the workers")
        family = [Process.with_id(pid) for pid in (counter, *children(counter))]
        leader.kill()
        wait_until(lambda: not any(process.is_running() for process in family), "their end")
    assert not kept_files(study)


def test_a_damaged_census_is_named_and_the_one_before_is_used(study, root):
    make(root / "file")
    count(study, root)
    _, path = take_census(study, [root], Options(1), print)
    path.chmod(0o644)
    path.write_bytes(path.read_bytes()[:50])
    assert "there were 1 file" in said(study)
    assert f"{path.name.partition('.')[0]} is not used, since its file is damaged" in said(study)


@pytest.mark.slow
def test_a_wrong_directory_is_one_message(study, root):
    with pytest.raises(UserError, match=r"cannot count .*file: Not a directory"):
        take_census(study, [root, make(root / "file")], Options(1), print)
    done = burstlab("census", study, root / "typo", expect=1)
    assert "No such file or directory" in done.stderr
    assert not study.exists()


@pytest.mark.parametrize(
    ("case", "stripes"),
    {"four_stripes": 4, "pfl_empty": 1, "pfl_partial": 2, "dom_small": 0, "dom_grown": 2}.items(),
)
def test_stripe_counts_of_captured_layouts(monkeypatch, case, stripes):
    value = bytes.fromhex(lustre_double.captured("2.15.8", "layouts")[case]["xattr_hex"])
    monkeypatch.setattr(os, "getxattr", lambda *_, **__: value)
    assert walker.stripe_count(b"file") == stripes


def test_a_layout_that_cannot_be_read_is_unknown(monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EACCES, "Permission denied")

    monkeypatch.setattr(os, "getxattr", refuse)
    assert walker.stripe_count(b"file") == tally.UNKNOWN_STRIPES


@pytest.mark.slow
def test_stripe_counts_on_the_lustre_double(study, root, tmp_path):
    need_root("to mount the FUSE double")
    mount = tmp_path / "mount"
    for folder in (mount, tmp_path / "store"):
        folder.mkdir()
    (tmp_path / "state.json").write_text(json.dumps({}))
    server = subprocess.Popen([sys.executable, lustre_double.__file__, tmp_path])
    wait_until(lambda: server.poll() or os.path.ismount(mount), "the double's mount")
    if server.returncode:
        lacking("libfuse")
    try:
        for name, osts in {"one": [3], "two": [4], "wide": [0, 1, 2, 3], "none": []}.items():
            os.mknod(mount / name)
            if osts:
                os.setxattr(mount / name, layout.ATTRIBUTE, layout.request(osts, MIB, osts))
                (tmp_path / "store" / name).write_bytes(bytes(10 * len(osts)))
        time.sleep(1.1)  # FUSE caches sizes.
        make(root / "elsewhere")
        bins = count(study, mount, root).whole.bins
        without = count(tmp_path / "other", mount, stripes=False).whole.bins
    finally:
        subprocess.run(["umount", "--lazy", mount], check=True)
        server.kill()
        server.wait()
    stripe_bins = {
        place: both for (measure, place), both in bins.items() if measure == tally.STRIPES
    }
    assert stripe_bins == {0: [1, 0], 1: [2, 20], 4: [1, 40]}
    assert tally.STRIPES not in {measure for measure, _ in without}
    assert "50 % of the files, with 33 % of the bytes, have one stripe" in said(study)


@pytest.mark.slow
def test_as_a_cluster_job(study, root, tmp_path):
    many(root / "a b", 200)
    command = ("census", study, root, "--workers", 2, "--walltime", "10m")
    with slurm_cluster() as cluster:
        done = cluster.burstlab(*command, "--profile", "slurm")
        assert "submitted Slurm job" in done.stderr
        assert "Counted 200 files" in done.stdout
        other = write_config(tmp_path / "other", scheduler={"queue": "missing"})
        done = cluster.burstlab("census", other, root, "--profile", "slurm", expect=1)
        assert "was not accepted" in done.stderr

        log = tmp_path / "log"
        driver = cluster.start(log, *command, "--rate", 1, "--profile", "slurm")
        walking = ("sh", "-c", "cat /proc/[0-9]*/cmdline | grep -ao 'steps[.]census_job' || true")
        wait_until(lambda: len(cluster.run(*walking).stdout.split()) == 3, "the job's workers")
        wait_until(lambda: "burstlab: looking at up to 1 " in log.read_text(), "the job's note")
        cluster.run("scancel", re.search(r"Slurm job (\d+)", log.read_text())[1])
        assert driver.wait(120) == 1
        assert "not whole, since it was stopped by SIGTERM" in log.read_text()

        cluster.environment |= pbs_double.install(tmp_path / "pbs")
        cluster.burstlab(*command, "--profile", "pbs", "--no-wait", "--afresh")
        wait_until(lambda: len(kept_files(study)) == 3, "the PBS job")
    assert list(analysed(study)["censuses"]["status"]) == ["latest", "interrupted", "compared"]


def test_a_job_that_can_never_start_is_given_up(study, monkeypatch):
    cancelled = []
    monkeypatch.setattr(Ticket, "state", lambda _: State("queued", "TimeLimit", fix="ask for less"))
    monkeypatch.setattr(Ticket, "cancel", lambda ticket: cancelled.append(ticket.id))
    job = batch_job.CensusJob(study, "label", Ticket("slurm", "7", "name", str(study), 0))
    with pytest.raises(UserError, match=r"gave up Slurm job 7, which cannot start \(TimeLimit"):
        batch_job.wait_for(job, 1000)
    assert cancelled == ["7"]


@pytest.mark.slow
def test_the_report_has_only_the_stages_with_data(study, root):
    with_real_names(create_bare(study).folder)
    make(root / "<script>/file", 5)
    burstlab("census", study, root)
    make(root / "<script>/more", 5)
    count(study, root)
    burstlab("analyse", study)
    page = (study / "results/report.html").read_text()
    assert re.findall(r'<section id="(\w+)"', page) == [
        "contents",
        "figures",
        "tables",
        "provenance",
    ]
    assert "<script>" not in page
    assert "&lt;script&gt;" in page
    assert "devices" not in steps_run(study)

    add(study, recording([100, 0, 0, 100]))
    burstlab("analyse", study)
    page = (study / "results/report.html").read_text()
    assert "census" not in steps_run(study)
    assert "idle (under 5 KiB/s) for 50 % of the time" in page
    expected = [*iostat.TOPIC.figures, *TOPIC.figures]
    assert re.findall(r'id="figure-(\w+)"', page) == [
        name for name in expected if "stripes" not in name
    ]


def test_snapshots_count_only_where_they_are_named(study, root, monkeypatch):
    for folder in ("", ".snapshots/monday", "fileset", "fileset/.snapshots/monday"):
        make(root / folder / "file", 100)
    with monkeypatch.context() as patch:  # As an earlier release counted.
        patch.setattr(tally, "SNAPSHOT_FOLDERS", set())
        earlier = count(study, root, workers=1)
    (study / kept_files(study)[0]).unlink()
    assert load(save(study, replace(earlier, skips_snapshots=False))).whole.counts["files"] == 3
    counts = count(study, root, workers=1).whole.counts
    assert (counts["files"], counts["bytes"], counts[tally.SNAPSHOTS]) == (2, 200, 2)
    run_rules(study, "census")
    growth = table_of(study, "census_growth").set_index("directory")["fully_read"]
    assert growth.to_dict() == {"all": False, str(root): True, str(root / "fileset"): False}
    assert count(study, root / ".snapshots", workers=1).whole.counts["files"] == 1


def test_a_file_that_hsm_has_released_has_no_stripes(monkeypatch):
    value = bytes.fromhex("d00bd10b01000080" + "00" * 16 + "0000100004000000") + bytes(4 * 24)
    monkeypatch.setattr(os, "getxattr", lambda *_, **__: value)
    assert walker.stripe_count(b"file") == 0
