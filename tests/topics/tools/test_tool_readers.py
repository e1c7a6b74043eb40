"""Each tool's reader. tests/data/README.md says which files are real; those made here are not."""

import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from burstlab.base.errors import UserError
from burstlab.base.units import GIB, KIB, MIB
from burstlab.topics.tools.importing import read_source
from support.machine import DATA
from support.properties import seeded, with_slips
from support.user_files import saved

TOOLS = DATA / "tools"
MARCH_3 = 1772532000
"""At 10:00."""
ELBENCHO = (
    "ISO date,hosts,threads,file size,block size,direct IO,operation,time ms [last],"
    "entries/s [last],IOPS [last],MiB/s [last],entries [last],MiB [last],rwmix read MiB/s [last],"
    "rwmix read MiB [last],version\n"
)
PERFLOG = "2026-03-03T10:00:00+00:00|reframe 3.12.0|{}|jobid=7|{}={}|ref=0 (l=None, u=None)|{}\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tools")


def cells(tool, path, *columns):
    rows = read_source(tool, TOOLS / path, "UTC", print).rows
    return [
        tuple(row[name] for name in columns) if columns[1:] else row[columns[0]] for row in rows
    ]


def edited(folder, name, *changes):
    text = (TOOLS / name).read_text()
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    return saved(folder, text, name)


@pytest.mark.parametrize(
    ("tool", "name", "results"),
    [
        ("elbencho", "elbencho.csv", [("write", 4096 * MIB, None), ("read", 8192 * MIB, None)]),
        ("reframe", "reframe-perflog.log", [("write", (4001.5 + n) * MIB, None) for n in range(3)]),
        ("reframe", "reframe-4.10.log", [("write", n * MIB, None) for n in (164.12, 320.11)]),
        ("io500", "io500-result_summary.txt", [("write", 12.5 * GIB, None), ("create", None, 8e4)]),
        ("mdtest", "mdtest.txt", [("create", None, 20_000)]),
        ("fio", "fio.json", [("write", GIB / 2, None)]),
    ],
)
def test_the_rates_are_the_tools_own(tool, name, results):
    assert cells(tool, name, "operation", "bytes_per_s", "ops_per_s") == results
    assert set(cells(tool, name, "status")) == {"ok"}


def test_mdtests_times_are_no_rates_and_directories_no_files():
    rows = cells("mdtest", "mdtest-4.1.txt", "operation", "ops_per_s", "seconds", "cached")
    assert [row[0] for row in rows[:4]] == ["mkdir", "dirstat", "dirrename", "rmdir"]
    assert rows[4:6] == [("create", 6653.139, 0.016, False), ("stat", 11801.329, 0.009, True)]


def test_mdtest_with_labels_statistics_by_rank_and_two_sizes():
    rows = cells("mdtest", "mdtest-4.1-verbose.txt", "processes", "ops_per_s", "job")
    assert [row[:2] for row in rows[::4]] == [(1, 59952.887), (2, 57503.482)]
    assert (len(rows), len({row[2] for row in rows})) == (8, 1)


@pytest.mark.parametrize(
    ("nodes", "shift", "by_nodes", "cached"),
    [
        (4, 1, True, []),
        (2, 1, True, ["open"]),  # Its second shift leads back.
        (4, 4, True, ["dirstat", "stat", "open"]),
        (4, 1, False, ["dirstat", "stat", "open"]),
        (4, 8, False, []),
        (1, 1, True, ["dirstat", "stat", "open"]),
    ],
)
def test_mdtests_lookups_count_only_from_another_node(folder, nodes, shift, by_nodes, cached):
    rows = (TOOLS / "mdtest-4.1.txt").read_text().partition("SUMMARY")[1:]
    head = f"mdtest-3.3 was launched with 32 total task(s) on {nodes} node(s)\n"
    head += f"Command line used: mdtest -N {shift}\n"
    head += "Shifting ranks by 8 for each phase.\n" if by_nodes else ""
    rows = cells("mdtest", saved(folder, "".join([head, *rows])), "operation", "cached")
    assert [operation for operation, is_cached in rows if is_cached] == cached


def test_one_iteration_of_mdtest_lasts_as_long_as_its_slowest_rank(folder):
    """In 2019, its least, most and mean were over the ranks."""
    even = "20000.000      20000.000      20000.000"
    path = edited(folder, "mdtest.txt", even, "30000.000 20000.000 29000.000")
    assert cells("mdtest", path, "ops_per_s") == [20_000]
    path = edited(folder, "mdtest.txt", even, "30000.000 20000.000 29000.000", "of 1", "of 9")
    assert cells("mdtest", path, "ops_per_s") == [29_000]


def test_mdtests_warning_fails_its_operation(folder):
    warning = "WARNING: unable to create file f\nSUMMARY rate"
    rows = cells("mdtest", edited(folder, "mdtest-4.1.txt", "SUMMARY rate", warning), "status")
    assert rows == ["ok"] * 4 + ["failed"] + ["ok"] * 3


def test_fios_groups_are_those_of_its_own_summary():
    """It printed 702 and 19.7 MiB/s, then 222 and 25.1 with 24.3, and at last 1,489 KiB/s."""
    for name, results, unit in (
        ("groups", [("k+l", "write", 3, 702), ("z", "read", 1, 19.7)], MIB),
        ("client", [("w", "write", 2, 222), ("r", "mixed", 1, 25.1 + 24.3)], MIB),
        ("status", [("s", "write", 1, 1489)], KIB),
    ):
        path = f"fio-3.33-{name}.out.gz"
        assert cells("fio", path, "workload", "operation", "processes") == [r[:3] for r in results]
        rates = [result[3] * unit for result in results]
        assert cells("fio", path, "bytes_per_s") == pytest.approx(rates, rel=0.003)


def test_fios_latency_is_in_seconds_and_only_a_synced_write_is_not_cached():
    assert cells("fio", "fio-3.33-status.out.gz", "latency_p99_s") == pytest.approx([48.384e-6])
    assert cells("fio", "fio-3.33-groups.out.gz", "latency_p99_s", "cached")[0] == (None, True)
    assert cells("fio", "fio-3.33-client.out.gz", "cached") == [False, True]


def test_what_fio_really_synced_and_moved(capsys):
    rows = cells("fio", "fio-3.33-syncing.out.gz", "workload", "operation", "operations", "cached")
    assert rows == [
        ("v", "write", 16, False),  # `verify` read it all again afterwards.
        ("n", "write", 16, True),  # `fsync=1000` never came.
        ("b", "write", 16, True),  # Its `buffered=1` overrode the global `direct=1`.
        ("m", "write", 16, True),  # `sync=1` with `mmap`.
        ("c", "create", 200, False),  # Files of four blocks.
        ("a", "write", 16, True),  # It came before the [global] with `direct=1`.
        ("b", "write", 8, True),
        ("k", "write", 122, True),  # Killed before its `end_fsync`.
        ("t", "write", 408, False),
    ]
    notes = capsys.readouterr().out
    assert "had not finished" in notes
    assert "[global] is given twice" in notes


def fio_report(end, *jobs, old=False):
    """Each job is its KiB, its milliseconds and its options."""

    def entry(kib, milliseconds, options):
        write = {"io_bytes": kib, "bw": kib * 1000 // milliseconds, "runtime": milliseconds}
        write |= {} if old else {"io_bytes": kib * KIB, "io_kbytes": kib, "total_ios": 50}
        return {"jobname": "j", "job options": options, "write": write}

    entries = [entry(*job) for job in jobs]
    return json.dumps({"fio version": "fio", "timestamp": end, "jobs": entries}, indent=1)


@seeded(30)
@given(st.lists(st.tuples(st.integers(1, 10**8), st.integers(1, 10**6)), min_size=1), st.booleans())
def test_fios_jobs_add_up_over_the_longest_in_any_version(folder, jobs, old):
    report = fio_report(MARCH_3, *((*job, {}) for job in jobs), old=old)
    size, seconds = sum(job[0] for job in jobs) * KIB, max(job[1] for job in jobs) / 1000
    if size / seconds < 1e15:
        path = saved(folder, f"fio: a warning\n{report}")
        assert cells("fio", path, "bytes", "bytes_per_s") == [(size, pytest.approx(size / seconds))]


def test_fios_starts_in_one_file_are_not_interim_reports(folder):
    reports = (fio_report(MARCH_3 + 10 * n, (1000 + n, 10_000, {})) for n in range(3))
    starts = cells("fio", saved(folder, "\n".join(reports)), "start")
    assert starts == [MARCH_3 - 10, MARCH_3, MARCH_3 + 10]


def test_fios_jobs_that_wait_do_not_add_up(folder):
    jobs = (1000, 1000, {"fsync": "2"}), (1000, 1000, {"wait_for": "j", "fdatasync": "3"})
    rows = cells("fio", saved(folder, fio_report(MARCH_3, *jobs)), "bytes_per_s", "cached")
    assert rows == [(1000 * KIB, False), (1000 * KIB, True)]  # Of 50 calls, 2 are few enough.


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"filename": "/dev/null"}, "is no storage"),
        ({"ioengine": "filecreate"}, "does not count its files"),
        ({"rw": "write", "verify_only": "1"}, "read and wrote nothing"),
    ],
)
def test_what_fio_only_seems_to_have_written(folder, options, why):
    with pytest.raises(UserError, match=why):
        cells("fio", saved(folder, fio_report(MARCH_3, (1000, 1000, options))), "bytes")


@pytest.mark.parametrize(
    ("ending", "path"),
    [
        ("-w /mnt/a", "/mnt/a"),
        ("bucket --s3secret Ab/cD", None),
        ("bucket --s3secret=Ab/cD", None),
        ("bucket --s3secret /AbcD", None),
        ("bucket --s3endpoints http://ann:word@host", None),
    ],
)
def test_of_elbenchos_command_only_the_folder_is_kept(folder, ending, path):
    text = "ISO date,operation,time ms [last],MiB [last],command\n"
    text += f"2026-03-03T10:00:00+0000,WRITE,1000,500,elbencho {ending}\n"
    assert cells("elbencho", saved(folder, text), "setting") == [f"path={path}" if path else ""]


@seeded(12)
@given(st.integers(200, 10**7), st.integers(10**6, 10**9), st.sampled_from(["3.0-25", "3.0-27"]))
def test_elbenchos_rate_survives_its_rounding(folder, mib, microseconds, version):
    rate, milliseconds = mib * 1e6 / microseconds, microseconds // 1000
    row = f"2026-03-03T10:00:00+0000,2,4,,,1,WRITE,{milliseconds},,,{int(rate)},,{mib},,,{version}"
    ((read, start),) = cells("elbencho", saved(folder, ELBENCHO + row), "bytes_per_s", "start")
    assert read == pytest.approx(rate * MIB, rel=0.01)
    assert start == MARCH_3 - (milliseconds / 1000 if version == "3.0-25" else 0)


def test_elbenchos_empty_files_mixes_and_jobs(folder):
    rows = (
        "2026-03-03T10:00:00+0000,2,4,0,0,0,WRITE,2000,5000,,,10000,,,,3.1-1",
        "2026-03-03T10:00:02+0000,2,4,0,0,0,SYNC,10,,,,,,,,3.1-1",
        "2026-03-03T10:00:03+0000,2,4,0,0,0,RMFILES,1000,10000,,,10000,,,,3.1-1",
        "2026-03-04T10:00:00+0000,2,4,4096,4096,1,RWMIX25,1000,,,3000,,3000,1000,1000,3.1-1",
    )
    path = saved(folder, ELBENCHO + "\n".join(rows))
    assert cells("elbencho", path, "operation", "bytes_per_s", "ops_per_s", "processes") == [
        ("create", None, 5000, 8),
        ("delete", None, 10_000, 8),
        ("mixed", 4000 * MIB, None, 8),
    ]
    first, second, third = cells("elbencho", path, "job")
    assert first == second != third


@pytest.mark.parametrize(
    ("test", "metric", "unit", "result"),
    [
        ("Ior on s:p using gnu", "max read speed", "MiB/sec", ("Ior", "read", 5 * MIB, None)),
        ("Fs %dir=/a /0123abcd @s:p+gnu", "write_bw", "GB/s", ("Fs", "write", 5e9, None)),
        ("Md on s:p using gnu", "file_creation", "kIOPS", ("Md", "create", None, 5000)),
        ("Md on s:p using gnu", "dir_create", "ops/s", ("Md", "mkdir", None, 5)),
        ("FioTest on s:p using gnu", "bw", "MB/s", ("FioTest", "bw", 5e6, None)),
    ],
)
def test_reframes_metrics(folder, test, metric, unit, result):
    others = PERFLOG.format("Stream on s:p using gnu", "triad", 9, "MB/s")
    others += PERFLOG.format(test, "write_time", 9, "s") + PERFLOG.format(test, "read", 9, "Gb/s")
    path = saved(folder, others + PERFLOG.format(test, metric, 5, unit))
    assert cells("reframe", path, "workload", "operation", "bytes_per_s", "ops_per_s") == [result]


def test_reframes_epoch_outweighs_the_zone_and_a_broken_test_is_failed(folder):
    path = edited(folder, "reframe-4.10.log", "320.11|MiB/s", "null|null")
    rows = read_source("reframe", path, "Asia/Tokyo", print).rows
    assert [(row["start"], row["status"]) for row in rows] == [
        (1798688358, "ok"),
        (1798688358, "failed"),
    ]
    assert "size=4m" in rows[0]["setting"]


PHASES = [
    *(f"ior-{kind}-{step}" for kind in ("easy", "hard") for step in ("write", "read")),
    *(f"mdtest-{kind}-{step}" for kind in ("easy", "hard") for step in ("write", "stat", "delete")),
    *("mdtest-hard-read", "find"),
]


def io500_summary(scores, is_old):
    lines = []
    for name, score in zip(PHASES, scores, strict=True):
        is_ior = name.startswith("ior")
        if is_old:
            name = f"{'BW  ' if is_ior else 'IOPS'} phase 1 {name.replace('-', '_')}"
        unit = ("GB/s" if is_old else "GiB/s") if is_ior else "kIOPS"
        lines.append(f"[RESULT] {name:>20} {score:15f} {unit} : time 301.000 seconds")
    means = math.prod(scores[:4]) ** (1 / 4), math.prod(scores[4:]) ** (1 / 8)
    return "\n".join([*lines, "[SCORE ] Bandwidth {:f} GiB/s : IOPS {:f} kiops : ".format(*means)])


@seeded(25)
@given(st.lists(st.integers(1, 10**6), min_size=12, max_size=12), st.booleans())
def test_io500_in_either_form_is_held_against_its_score(folder, numbers, is_old):
    scores = [number / 8 for number in numbers]
    text = io500_summary(scores, is_old)
    rates = cells("io500", saved(folder, text), "bytes_per_s", "ops_per_s")
    assert rates == [(s * GIB, None) for s in scores[:4]] + [(None, s * 1000) for s in scores[4:]]
    with pytest.raises(UserError, match="line 13: the score is"):
        cells(
            "io500", saved(folder, text.replace(f"{scores[0]:f}", f"{2 * scores[0]:f}", 1)), "job"
        )


@seeded(20)
@given(st.integers(1, 10**11), st.sampled_from(["", "[0] ", "12: ", "[1,0]<stdout>:", "cn1 0: "]))
def test_mdtests_rate_under_any_label(folder, thousandths, label):
    text = (TOOLS / "mdtest.txt").read_text().replace("20000.000", f"{thousandths / 1000:.3f}")
    path = saved(folder, "".join(label + line for line in text.splitlines(keepends=True)))
    assert cells("mdtest", path, "ops_per_s", "nodes") == [(thousandths / 1000, 4)]


@seeded(20)
@given(st.floats(1e-3, 1e5), st.sampled_from([("MB/s", 1e6), ("MiB/s", MIB), ("GiB/sec", GIB)]))
def test_reframes_value_in_any_unit(folder, value, unit):
    path = saved(folder, PERFLOG.format("T on s:p using e", "write_bw", value, unit[0]))
    assert cells("reframe", path, "bytes_per_s") == [pytest.approx(value * unit[1])]


@pytest.mark.parametrize(
    ("tool", "name", "changes", "message"),
    [
        ("fio", "fio.json", ("1073741824", "-1"), "a count is below 0"),
        ("fio", "fio.json", ("2000", "200"), "do not give its bandwidth"),
        ("fio", "fio.json", ("1772532000", "4772532000"), "in the future"),
        ("fio", "fio.json", ('"error" : 0', '"job options": {"ioengine": "null"}'), "no data"),
        ("fio", "fio.json", ("  ]\n}", ""), "cut short"),
        ("fio", "fio.json", ('"write" : ', '"write" : ' + "[" * 100_000), "not as fio writes"),
        ("elbencho", "elbencho.csv", (",4096,", ",409,"), "line 2: 32768 in 8 s is not 409"),
        ("elbencho", "elbencho.csv", (",8000,", ",-8000,"), "line 2: .* a whole number"),
        ("reframe", "reframe-perflog.log", ("=4002.5", "=-4002.5"), "line 2: this is no measure"),
        ("reframe", "reframe-perflog.log", ("=4002.5", "=4e12"), "line 2: .* no storage delivers"),
        (
            "reframe",
            "reframe-perflog.log",
            ("write_bw", "latency", "MiB/s", "us"),
            "no rate of I/O",
        ),
        ("mdtest", "mdtest.txt", ("000          0.000", ""), "line 5: this result is cut short"),
        ("mdtest", "mdtest.txt", ("SUMMARY rate", "SUMMARY time"), "times and no rates"),
        ("mdtest", "mdtest-4.1.txt", ("'-u'", "'-a' 'DUMMY'"), "touches no file system"),
        ("io500", "io500-result_summary.txt", (" : time 310.000 seconds", ""), "line 3: .* cut"),
        ("io500", "io500-result_summary.txt", ("IO500", "DRY RUN MODE"), "a dry run"),
    ],
)
def test_what_is_no_measurement_is_refused(folder, tool, name, changes, message):
    with pytest.raises(UserError, match=f"{name}.*{message}"):
        cells(tool, edited(folder, name, *changes), "job")


@pytest.mark.parametrize(
    "name",
    [
        "fio.json",
        "elbencho.csv",
        "reframe-perflog.log",
        "reframe-4.10.log",
        "mdtest-4.1.txt",
        "io500-result_summary.txt",
    ],
)
@seeded(12)
@given(st.randoms(use_true_random=True))
def test_a_damaged_file_is_read_or_refused_by_name(folder, name, random):
    path = saved(folder, with_slips((TOOLS / name).read_bytes(), random), name)
    try:
        rows = read_source(name.replace(".", "-").partition("-")[0], path, "UTC", print).rows
    except UserError as error:
        assert name in str(error)
    else:
        assert all(
            row["status"] == "failed" or row["bytes_per_s"] or row["ops_per_s"] for row in rows
        )
        json.dumps(rows, allow_nan=False)
