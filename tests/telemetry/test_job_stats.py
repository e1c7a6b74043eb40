"""Reading job_stats, and who was loading a target. The files are synthetic unless from data/."""

import itertools
import math
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from burstlab.base.errors import UserError
from burstlab.base.units import GIB, MIB
from burstlab.cli.telemetry import show_features
from burstlab.design.study import Study
from burstlab.telemetry.job_archive import JobArchive
from burstlab.telemetry.kept import kept_files, load_files
from burstlab.telemetry.loaders import load_on
from burstlab.telemetry.readers.detect import read_telemetry
from burstlab.telemetry.readers.reading import Reading
from support.job_stats import RELEASES, Work, listing, log
from support.telemetry import T0, imported, lfs_df, lmt, ost_stats, vector

TWO = [Work("4711", -900, 900, write=1.2 * GIB), Work("4712", -300, 900, read=300 * MIB)]
BOTH = ("OST0000", "OST0001")
QUIET = "job_stats shows no other job on it"


def loads(folder, start, end, ours=(), targets=BOTH, origin=T0, **more):
    return load_on(folder / "study", "fs", targets, origin + start, origin + end, ours, **more)


def speeds(folder, start, end, ours=()):
    """In MiB/s."""
    return {
        job.name: job.bytes_per_s / MIB for job in loads(folder, start, end, ours)[BOTH[0]].jobs
    }


def near(expected):
    return pytest.approx(expected, rel=0.03)


def parsed(text, say=print):
    (snapshots,) = read_telemetry(Reading("log", None, None, say), text.encode())
    return sorted(
        (time, snapshots.targets[target], snapshots.jobs[job], *counters)
        for place, job, _, _, *counters in snapshots.counts.tolist()
        for time, target, _ in [snapshots.listings[place].item()]
    )


@pytest.mark.parametrize("release", RELEASES)
def test_every_release_names_the_same_jobs(tmp_path, release):
    ours = Work("88", 0, 120, write=GIB)
    imported(tmp_path, log([*TWO, ours], [0, 60, 120], release, BOTH))
    busy, quiet = loads(tmp_path, 0, 120, ["88"], [*BOTH, "OST0002"]).values()
    assert busy.words() == "job 4711 was writing 1.2 GiB/s to it, and job 4712 reading 300 MiB/s"
    assert busy.bytes_per_s == pytest.approx(1.2 * GIB + 300 * MIB)
    assert busy.jobs[1].operations_per_s == pytest.approx(300)
    assert (quiet.words(), quiet.bytes_per_s) == (QUIET, 0)


def test_real_lustre_shows_what_dd_did(tmp_path):
    """Between the snapshots, `my dd:1` wrote 4 MiB to OST 0, and `dd` read 2 MiB of them."""
    imported(tmp_path, Path(__file__).parents[1] / "data/lustre/two-servers/job_stats.txt")
    found = loads(tmp_path, 0, 19, targets=[*BOTH, "MDT0000"], origin=1798679997)
    moved = [(job.read_bytes_per_s * 19, job.write_bytes_per_s * 19) for job in found[BOTH[0]].jobs]
    assert np.array(moved) / MIB == pytest.approx(np.array([[0, 4], [2, 0]]))
    assert found[BOTH[0]].words() == (
        'job "my dd:1.0" was writing 216 KiB/s to it, and job "dd.0" reading 108 KiB/s'
    )
    assert found[BOTH[1]].words() == QUIET
    assert {"mkdir.0", "rm.0"} < {job.name for job in found["MDT0000"].jobs}


def test_the_lines_of_many_servers_may_be_mixed():
    works = [*TWO, Work("7", 0, 50, read=MIB, target=BOTH[1])]
    plain, mixed, named = log(works, [30, 60], targets=BOTH), "", ""
    for time in (30, 60):
        hosts = [
            [f"oss-{n}.a: {line}\n" for line in listing(works, time, target=own).splitlines()]
            for n, own in enumerate(BOTH)
        ]
        mixed += f"BEGIN {T0 + time}\npdsh@n1: oss9: ssh exited with exit code 255\n"
        mixed += "".join(itertools.chain(*itertools.zip_longest(*hosts, fillvalue="")))
        named += f"BEGIN {T0 + time}\n"
        for own in BOTH:  # As `lctl get_param -H` prints it.
            parameter, *lines = listing(works, time, target=own).splitlines(keepends=True)
            named += "".join(parameter.strip() + line for line in lines)
    filtered = re.sub(r".*samples: *0,.*\n", "", plain)
    headed = plain.replace("- job_id", "job_stats:\n- job_id")
    assert len(parsed(plain)) == 6
    for text in (mixed, named, filtered, headed, plain.replace("\n", "\r\n"), plain.rstrip()):
        assert parsed(text) == parsed(plain)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.text("a7.:@/ é{}#-=,", min_size=1, max_size=12), st.sampled_from(RELEASES))
def test_any_job_id_is_read_as_it_was_set(name, release):
    rows = parsed(log([Work(name, 0, 9, write=MIB)], [10], release))
    assert [(job.strip(), *rest) for _, _, job, *rest in rows] == [(name.strip(), 0, 9 * MIB, 9)]


def test_a_job_id_cannot_steer_the_terminal():
    ((_, _, job, *_),) = parsed(log([Work('a\x1b[2J\n"', 0, 9, write=MIB)], [10]))
    assert job == r"a\x1b[2J\x0a\x22"


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.floats(0.55, 1), st.sampled_from(RELEASES))
def test_a_log_that_is_cut_in_a_line_gives_no_wrong_count(share, release):
    text = log(TWO, [0, 60], release)
    cut = text[: int(share * len(text))]
    if not cut.rstrip(" ").endswith(("\n", "}", "job_stats:")):
        assert parsed(cut) == parsed(text)[:2]


def test_a_list_that_breaks_off_is_left_out_with_a_note():
    text, notes = log(TWO, [0, 60, 120]), []
    broken = text[: text.index(str(round(960 * 1.2 * GIB))) + 4] + text[text.rindex("BEGIN") :]
    assert parsed(broken, notes.append) == [row for row in parsed(text) if row[0] != T0 + 60]
    assert notes == ["log: left out a list of OST0000 that is not whole"]


def test_an_mdt_counts_each_request_once(tmp_path):
    def mdt(time):
        names = ("open", "rename", "samedir_rename", "parallel_rename_file")
        counts = "".join(f"  {name}: {{ samples: {time * 900}, unit:  reqs }}\n" for name in names)
        head = (
            f"mdt.fs-MDT0000.job_stats=\njob_stats:\n- job_id: mv.7\n  snapshot_time: {T0 + time}"
        )
        return f"{head}\n{counts}"

    imported(tmp_path, mdt(10), mdt(70))
    (load,) = loads(tmp_path, 10, 70, targets=["MDT0000"]).values()
    assert load.words() == 'job "mv.7" was sending 1,800 requests/s to it'


def test_small_requests_count_as_load(tmp_path):
    small = Work("1", 0, 99, read=80 * MIB, request_bytes=4096)
    crowd = [Work(f"{n}", 0, 99, write=20 * MIB) for n in range(10, 30)]
    imported(tmp_path, log([small, Work("2", 0, 99, 200 * MIB, 100 * MIB), *crowd], [0, 60]))
    assert loads(tmp_path, 0, 60)[BOTH[0]].words() == (
        "job 1 was sending 20,480 requests/s to it, job 2 reading 100 MiB/s and writing 200 MiB/s, "
        "and 20 more jobs writing 400 MiB/s"
    )


@pytest.mark.parametrize("release", ["2.10", "2.17"])
def test_a_job_counts_only_while_it_was_active(tmp_path, release):
    gone, done = Work("1", -999, -590, write=GIB), Work("2", -50, 20, write=100 * MIB)
    imported(tmp_path, log([gone, done, *TWO], [0, 60], release))
    assert speeds(tmp_path, 30, 60) == near({"4711": 1229, "4712": 300})
    assert speeds(tmp_path, 0, 40)["2"] == near(50)


@pytest.mark.parametrize("release", RELEASES)
def test_lists_may_be_cleared_after_each_reading(tmp_path, release):
    slowing = [Work("9", -999, 60, read=90 * MIB), Work("9", 60, 999, read=30 * MIB)]
    imported(tmp_path, log([*TWO, *slowing], [0, 60, 120], release, clear=True))
    assert speeds(tmp_path, 60, 120) == near({"4711": 1229, "4712": 300, "9": 30})


@pytest.mark.parametrize("release", ["2.10", "2.17"])
def test_a_job_that_one_list_missed_does_not_get_its_whole_life_counted(tmp_path, release):
    lists = [log(TWO[time == 60 :], [time], release) for time in (0, 60, 120)]
    imported(tmp_path, "".join(lists))
    assert speeds(tmp_path, 60, 120) == near({"4711": 1229, "4712": 300})


@pytest.mark.parametrize("ahead_s", [-7200, -300, 900])
def test_a_wrong_clock_on_the_server_hides_no_job(tmp_path, ahead_s):
    text = log([*TWO, Work("9", 30, 99, write=200 * MIB)], [0, 60])
    text = re.sub(r"BEGIN (\d+)", lambda line: f"BEGIN {int(line[1]) - ahead_s}", text)
    imported(tmp_path, text)
    assert speeds(tmp_path, -ahead_s, 60 - ahead_s) == near({"4711": 1229, "4712": 300, "9": 100})


def test_snapshots_without_a_time_are_dated_by_their_latest_request():
    works = [*TWO, Work("9", -99, 999, read=MIB, target=BOTH[1])]
    dated = parsed(log(works, [0, 60, 120], targets=BOTH))
    assert parsed(log(works, [0, 60, 120], targets=BOTH, begin=False)) == dated
    joined = "".join(log(works, [0, 60, 120], targets=[own], begin=False) for own in BOTH)
    assert parsed(joined) == dated


def test_one_snapshot_gives_a_mean_since_the_start_time_or_nothing(tmp_path):
    imported(tmp_path, log(TWO, [0], begin=False), log(TWO, [0], "2.14", [BOTH[1]]))
    ((target, load),) = loads(tmp_path, -60, 0).items()
    assert (target, load.bytes_per_s) == (BOTH[0], near(1529 * MIB))
    assert load.words().endswith("reading 300 MiB/s (on average over 15 min)")
    assert loads(tmp_path, 0, 60) == {}


def test_a_mean_says_so_and_gives_way_to_two_snapshots(tmp_path):
    works = [Work("1", -9000, -100, write=GIB), Work("1", -100, 999, write=MIB)]
    imported(tmp_path, log(works, [3, 60]))
    assert loads(tmp_path, 0, 60)[BOTH[0]].words() == "job 1 was writing 1 MiB/s to it"
    assert loads(tmp_path, 20, 25)[BOTH[0]].words().endswith("to it (on average over 57 s)")


def test_what_is_not_covered_is_absent(tmp_path):
    notes = []
    imported(tmp_path, log(TWO, [0, 60], "2.14", BOTH), log([], [8000, 8060]), say=notes.append)
    imported(tmp_path, log([Work("1", 0, 1e5, MIB)], [20000, 21800], "2.14", BOTH))
    assert "lists no job; check that the clients have a `jobid_var`" in notes[0]
    assert loads(tmp_path, 40, 100) == loads(tmp_path, 8000, 8060) == loads(tmp_path, 9, 9) == {}
    assert loads(tmp_path, 20, 80)[BOTH[1]].words() == (
        f"{QUIET} (in the 67 % of the time that was recorded)"
    )
    # A job of that time would have been forgotten by the next snapshot.
    assert list(loads(tmp_path, 20000, 20060)) == [BOTH[0]]


@pytest.mark.parametrize(
    ("ours", "own", "others"),
    [
        (["88", "python.1234"], ["88", "python.1234"], ["188", "dd.88", "python.12345"]),
        (["88", "python.1234"], ["88.1234.n1", "n2:88:1234", "python.1234.n1"], ["880.1234.n1"]),
        (["88.pbs.example.org"], ["88.pbs.exa"], ["89.pbs.exa"]),
    ],
)
def test_our_own_job_is_left_out(tmp_path, ours, own, others):
    imported(tmp_path, log([Work(name, 0, 99, write=MIB) for name in own + others], [0, 60]))
    assert sorted(speeds(tmp_path, 0, 60, ours)) == others
    assert loads(tmp_path, 0, 60, ["5"])[BOTH[0]].words().endswith("and may be among them)")


@pytest.mark.parametrize("release", ["2.10", "2.15.0", "2.17"])
def test_rates_add_up_to_what_jobs_did(tmp_path, release):
    random, targets = np.random.default_rng(0), [f"OST{n:04x}" for n in range(12)]
    starts = random.uniform(-900, 600, 240)
    works = [
        Work(f"{n % 40}", start, start + 10 ** random.uniform(0, 3), *random.uniform(0, GIB, 2), at)
        for n, (start, at) in enumerate(zip(starts, random.choice(targets, 240), strict=True))
    ]
    times = np.arange(0, 601, 60).tolist()
    imported(tmp_path, log(works, times, release, targets))
    found = loads(tmp_path, 120, 480, targets=targets)
    for target in targets:
        seconds = [(min(work.end, 480) - max(work.start, 120), work) for work in works]
        done = sum(max(s, 0) * (w.read + w.write) for s, w in seconds if w.target == target)
        assert found[target].bytes_per_s == pytest.approx(done / 360, rel=0.001)


def test_a_growing_log_is_kept_once_beside_the_other_tools(tmp_path):
    def text(times):
        pieces = (log(TWO, [t]) + ost_stats(0, T0 + t, 100 * t) + lfs_df(500) for t in times)
        return "".join(pieces)

    imported(tmp_path, text([0, 60]))
    assert imported(tmp_path, text([0, 60])) == [[]]
    ((*_, added),) = imported(tmp_path, text([0, 60, 120]))
    assert (added.listings["time"] - T0).tolist() == [120]
    assert speeds(tmp_path, 0, 120) == near({"4711": 1229, "4712": 300})
    assert vector(tmp_path, 0, 120)["fs_bytes_written_mean"] == 100
    assert (len(load_files(tmp_path / "study")), len(kept_files(tmp_path / "study"))) == (4, 2)


def test_a_damaged_file_is_left_out(tmp_path):
    imported(tmp_path, *(log(TWO, [time]) for time in (0, 60, 120)))
    path, notes = JobArchive(tmp_path / "study", "fs", print).files[1], []
    content = path.read_bytes()
    path.unlink()
    path.write_bytes(content[:-500] + bytes(30) + content[-470:])
    assert loads(tmp_path, 0, 120, say=notes.append)[BOTH[0]].bytes_per_s == near(1529 * MIB)
    assert [note.split(": ")[:2] for note in notes] == [["left out", str(path)]]


def test_one_file_system_of_several_is_kept(tmp_path):
    other = [Work("5", -99, 99, write=MIB)]
    text = "".join(log(TWO, [time]) + listing(other, time, name="home") for time in (0, 60))
    with pytest.raises(UserError, match="choose the study's with --filesystem: fs, home"):
        imported(tmp_path, text, system="scratch")
    imported(tmp_path, text, filesystem="home")
    assert speeds(tmp_path, 0, 60) == near({"5": 1})
    with pytest.raises(UserError, match="the study's other telemetry is of home"):
        imported(tmp_path, log(TWO, [120]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (listing(TWO, 0).partition("\n")[2], "job_stats that name no target.*without -n"),
        (listing(TWO, 0, "2.15.0"), "a capture with no time; give --time"),
        (log(TWO, [0, 60], "2.15.0", begin=False), "count from a server's boot; put a line `BEGIN"),
    ],
    ids=["-n", "boot", "boot twice"],
)
def test_what_cannot_be_placed_is_refused(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        imported(tmp_path, text)


def test_counters_without_jobs_tell_the_others_only_beside_our_own_bytes(tmp_path):
    rows = "".join(f"{T0 + time},a,{MIB},{99 * MIB}\n" for time in range(0, 61, 5))
    table = f"time,part,bytes_read_per_s,bytes_written_per_s\n{rows}"
    imported(tmp_path, table, lmt(tmp_path / "lmt", range(T0, T0 + 61, 5)), timezone="UTC")

    def load(ours, **own):
        return loads(tmp_path, 0, 60, ours, ["a", "b"], own_bytes=own)["a"]

    assert load(["88"]).words() == "it was moving 100 MiB/s, burstlab's own included"
    assert math.isnan(load(["88"]).bytes_per_s)
    assert load(["88"], a=1200 * MIB).words() == "others were moving 80 MiB/s on it"
    assert load(["88"], a=9000 * MIB).words() == "its counters show little or no other traffic"
    found = loads(tmp_path, 0, 60, targets=[*BOTH, "OST0002"])
    assert {name: load.bytes_per_s for name, load in found.items()} == dict.fromkeys(BOTH, 110)


def test_the_command_shows_the_busiest_jobs(tmp_path, capsys):
    wider = Work("4712", -300, 900, read=GIB, target=BOTH[1])
    imported(tmp_path, log([*TWO, wider], [0, 60], targets=BOTH))
    study, counts = Study.open(tmp_path / "study"), dict.fromkeys(("operations", "opens", "stats"))
    for start in (T0, T0 + 50):
        show_features(study, (f"{start}", f"{start + 60}"), None, None, None, None, **counts)
    shown = " ".join(capsys.readouterr().out.split())
    assert "2 active jobs. It covers 2 of 2 targets, for 100 % of this time" in shown
    assert "4712 1.29 GiB/s 0 B/s 1,324.0 2 OST0001 4711 0 B/s 1.2 GiB/s 1,228.8 1 OST0000" in shown
    assert "No jobs are known: job_stats covers under half of this time" in shown
