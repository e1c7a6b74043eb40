"""Each source of telemetry: synthetic files, and the real ones in ../shared/public."""

import contextlib
import gzip
import json
import sqlite3

import numpy as np
import pandas as pd
import pytest

from burstlab.base.errors import UserError
from burstlab.telemetry.failover import overloaded_servers
from support import machine
from support.studies import burstlab
from support.telemetry import (
    T0,
    imported,
    lctl_dl,
    lfs_df,
    lmt,
    mdt_stats,
    ost_stats,
    vector,
    wall_clock,
)

PUBLIC = machine.PUBLIC / "site-tools"
CAPTURED = machine.DATA / "lustre/2.15.8"
public = pytest.mark.skipif(not PUBLIC.exists(), reason="needs the public data in ../shared/public")
PACIFIC = "America/Los_Angeles"
FALL_BACK = 1_793_523_600  # 2026-11-01T09:00:00Z, when 02:00 becomes 01:00 there.
MINUTES = range(T0, T0 + 125, 5)
MMPERFMON = """
Legend:
 1:\tn1|GPFSFilesystem|c|fs|gpfs_fs_bytes_written
 2:\tn1|GPFSFilesystem|c|home|gpfs_fs_bytes_written
 3:\tn2|GPFSFilesystem|c|fs|gpfs_fs_bytes_written
 4:\tn1|Memory|mem_free
 5:\tn1|CPU|cpu_user
 6:\tn1|CPU|cpu_system
 7:\tn1|GPFSNSDDisk|d1|gpfs_nsdds_bytes_written

Row           Timestamp gpfs_fs_bytes_written gpfs_fs_bytes_written
  1 2026-03-01-12:01:00                   100                 99999
  2 2026-03-01-12:02:00                1.5 kB                 99999
  3 2026-03-01-12:03:00                   100                 99999

Row           Timestamp gpfs_fs_bytes_written   mem_free cpu_user cpu_system gpfs_nsdds_bytes_written
  1 2026-03-01-12:01:00                    20 18786.5 MB       10        1.5                      120
  2 2026-03-01-12:02:00                    30 18786.5 MB       20        0.5                     1566
  3 2026-03-01-12:03:00                  null       null     null          1                     null
"""  # noqa: E501


@pytest.mark.parametrize("affinity", ["", "TEXT"])
def test_lmt_gives_traffic_and_cpu(tmp_path, affinity):
    path = lmt(tmp_path / "a.db", MINUTES, PACIFIC, affinity=affinity)
    imported(tmp_path, gzip.compress(path.read_bytes()), timezone=PACIFIC)
    values = vector(tmp_path, 10, 70, bytes=6600, opens=30, stats=18, operations=5).dropna()
    assert values[:5].to_dict() == pytest.approx(
        {
            **{"coverage_bandwidth": 0.5, "coverage_opens": 0.25, "coverage_stats": 0.1},
            **{"mds_cpu": 5, "oss_cpu": 20},
        }
    )
    assert list(values.filter(like="bytes_written")) == [12000, 200, 200, 200]
    assert list(values.filter(like="fs_oss_cpu")) == [1200, 10, 30, 20]


@pytest.mark.parametrize(
    "damage",
    [
        "DELETE FROM OST_DATA WHERE OST_ID = 1 AND TS_ID = 30",
        "DELETE FROM OST_DATA WHERE TS_ID = 30",
        "DELETE FROM TIMESTAMP_INFO WHERE TS_ID = 30",
        "UPDATE OST_DATA SET WRITE_BYTES = NULL WHERE OST_ID = 1 AND TS_ID = 30",
        "UPDATE OST_DATA SET WRITE_BYTES = 100 * TS_ID WHERE OST_ID = 1 AND TS_ID >= 30",
        "UPDATE OST_DATA SET WRITE_BYTES = 0 WHERE OST_ID = 1 AND TS_ID IN (15, 20)",
    ],
)
def test_a_gap_or_a_reset_is_missing_there_and_only_there(tmp_path, damage):
    imported(tmp_path, lmt(tmp_path / "a.db", MINUTES, then=damage), timezone="UTC")
    values = vector(tmp_path, 20, 50, bytes=100)
    assert values.filter(regex="bytes_written|bandwidth").isna().all()
    assert vector(tmp_path, 60, 120)["fs_bytes_written_sum"] == 12000


@pytest.mark.parametrize(("offline", "total"), [(0, np.nan), (1, 6000)])
def test_an_ost_with_no_rows_leaves_no_total_unless_it_is_offline(tmp_path, offline, total):
    damage = f"DELETE FROM OST_DATA WHERE OST_ID; UPDATE OST_INFO SET OFFLINE = {offline} * OST_ID"
    said = []
    imported(
        tmp_path, lmt(tmp_path / "a.db", MINUTES, then=damage), timezone="UTC", say=said.append
    )
    assert vector(tmp_path, 0, 60)["fs_bytes_written_sum"] == pytest.approx(total, nan_ok=True)
    assert ["no rows of OST0001" in line for line in said] == [True] * (not offline)


@pytest.mark.parametrize(
    ("first", "last"), [(-7200, 7200), (-7200, -600), (600, 7200), (-1200, 1200)]
)
@pytest.mark.parametrize("kind", ["lmt", "table", "reversed table"])
def test_the_hour_that_autumn_repeats_is_told_by_order(tmp_path, kind, first, last):
    times = range(FALL_BACK + first, FALL_BACK + last + 1, 300)
    rows = [f"{wall_clock(time, PACIFIC)},{2 * (time - T0)}" for time in times]
    table = "\n".join(["time,opens_total", *rows[:: -1 if "reversed" in kind else 1]])
    content = lmt(tmp_path / "a.db", times, PACIFIC) if kind == "lmt" else table
    imported(tmp_path, content, timezone=PACIFIC)
    assert vector(tmp_path, first, last, FALL_BACK)["fs_opens_sum"] == 2 * (last - first)


def test_samples_that_may_be_of_either_hour_are_left_out(tmp_path):
    times = [
        *range(FALL_BACK - 7200, FALL_BACK, 300),
        *range(FALL_BACK + 3600, FALL_BACK + 4500, 300),
    ]
    said = []
    imported(tmp_path, lmt(tmp_path / "a.db", times, PACIFIC), timezone=PACIFIC, say=said.append)
    assert "came twice" in said[0]
    assert vector(tmp_path, -1800, -900, FALL_BACK).isna().all()
    assert vector(tmp_path, -7200, -6900, FALL_BACK)["fs_opens_sum"] == 600


def test_spring_is_no_gap_and_shows_a_wrong_zone(tmp_path):
    spring = 1_772_964_000  # 2026-03-08T10:00:00Z
    times = range(spring - 36000, spring + 3600, 300)
    with pytest.raises(UserError, match="there was no 2026-03-08 02:00:00 in America/Los"):
        imported(tmp_path, lmt(tmp_path / "utc.db", times), timezone=PACIFIC)
    imported(tmp_path, lmt(tmp_path / "a.db", times, PACIFIC), timezone=PACIFIC)
    assert vector(tmp_path, -600, 600, spring)["fs_opens_sum"] == 2400


def test_mmperfmon_goes_by_its_legend_and_never_adds_sensors(tmp_path):
    imported(tmp_path, MMPERFMON, timezone="UTC")
    values = vector(tmp_path, 0, 120)
    assert (values["fs_bytes_written_sum"], values["oss_cpu"]) == (1686, 16)
    assert values["fs_bytes_written_min"] == 2
    assert vector(tmp_path, 120, 180).isna().all()


def stats_log(index, offset=0.0, seconds=range(0, 125, 5)):
    return "".join(ost_stats(index, T0 + second + offset, 100 * second) for second in seconds)


def test_the_logs_of_several_servers_add_up_whatever_their_clocks(tmp_path):
    metadata = "".join(
        mdt_stats(T0 + second, 2 * second, 3 * second) for second in range(0, 125, 5)
    )
    imported(tmp_path, stats_log(0), stats_log(16, 2.5), metadata)
    values = vector(tmp_path, 10, 110, bytes=10000, operations=50, opens=20, stats=300)
    assert list(values[:4]) == pytest.approx([0.5, 0.25, 0.1, 1], rel=0.01)
    assert list(values.filter(like="bytes_written")) == pytest.approx([20500, 200, 200, 200])
    assert values["fs_bytes_read_sum"] == 0


def test_a_server_whose_log_is_lacking_leaves_no_total(tmp_path):
    day, month = range(86400, 86500, 5), range(40 * 86400, 40 * 86400 + 100, 5)
    imported(tmp_path, stats_log(0), stats_log(1), stats_log(0, 0, day), stats_log(0, 0, month))
    assert np.isnan(vector(tmp_path, day[0], day[-1])["fs_bytes_written_sum"])
    assert vector(tmp_path, month[0], month[-1])["fs_bytes_written_sum"] == 9500
    imported(tmp_path, lfs_df(1, 1), time=str(T0 + month[0]))
    assert np.isnan(vector(tmp_path, month[0], month[-1])["fs_bytes_written_sum"])


def test_one_snapshot_a_file_and_a_counter_that_was_cleared_but_is_higher(tmp_path):
    before = [ost_stats(0, T0 + second, 100 + second) for second in (0, 10, 20)]
    imported(
        tmp_path,
        *before,
        *(ost_stats(0, T0 + second, 100 * second, T0 + 24) for second in (30, 40)),
    )
    assert vector(tmp_path, 0, 20)["fs_bytes_written_sum"] == 20
    assert np.isnan(vector(tmp_path, 20, 30)["fs_bytes_written_sum"])
    assert vector(tmp_path, 30, 40)["fs_bytes_written_sum"] == 1000


def test_stats_through_clush_with_seconds_since_boot(tmp_path):
    log = ""
    for second in (0, 5, 10):
        hosts = [ost_stats(n, 900 + second, (n + 1) * 100 * second, -9000) for n in (0, 1)]
        mixed = zip(*(text.splitlines() for text in hosts), strict=True)
        log += f"BEGIN {T0 + second}\n" + "".join(f"oss0: {a}\noss1: {b}\n" for a, b in mixed)
    imported(tmp_path, log)
    assert vector(tmp_path, 0, 10)["fs_bytes_written_sum"] == 3000


def test_a_log_that_is_cut_off_is_completed_by_the_next_import(tmp_path):
    log = stats_log(0)
    imported(tmp_path, log[: log.rindex(" 12000 ") + 4])
    assert np.isnan(vector(tmp_path, 100, 120)["fs_bytes_written_sum"])
    imported(tmp_path, log)
    assert vector(tmp_path, 100, 120)["fs_bytes_written_sum"] == 2000


def test_lfs_df_with_flags_units_and_targets_that_do_not_answer(tmp_path):
    inodes = lfs_df(900).replace("1K-blocks", "Inodes")
    rows = (
        "UUID  bytes  Used  Available Use% Mounted on\n"
        "fs-OST0000_UUID  2.0T  512.0G  1.4T  27% /mnt/f s[OST:0] DR\n"
        "OST0003             : inactive device\n"
        "fs-OST0010_UUID  2,0T  1,5T  400G  80% /mnt/f s[OST:16] S\n"
    )
    imported(tmp_path, inodes + rows, time="2026-03-01T12:00:00Z")
    assert vector(tmp_path, 10, 20)["fullness"] == 0.75


def test_which_capture_counts(tmp_path):
    captures = {0: (100, 1), 900: (200, 2), 1800: (400, 1), 2700: (300, 2), 90000: (500, 1)}
    log = "".join(
        f"BEGIN {T0 + second}\n{lfs_df(50, used)}{lctl_dl(1, server, 3, 4)}"
        for second, (used, server) in captures.items()
    )
    imported(tmp_path, log)

    def states(*span):
        return list(vector(tmp_path, *span)[["fullness", "overloaded_servers"]].fillna(-1))

    assert states(1700, 1790) == [0.2, 0]
    assert states(800, 2800) == [0.4, 1]
    assert states(-600, -500) == [0.1, 1]
    assert states(40000, 40100) == [-1, -1]


def test_a_daily_capture_serves_its_day(tmp_path):
    for day in range(4):
        imported(tmp_path, lfs_df(100 + day), time=str(T0 + day * 86400))
    assert vector(tmp_path, 86400 + 30000, 86400 + 30100)["fullness"] == 0.101


@pytest.mark.parametrize(
    ("servers", "count"),
    [
        ("a a b b c c", 0),
        ("a a a a b b c c", 1),
        ("a a b", 1),
        ("a a b b c", 0),
        ("1.1.1.1@o2ib 1.1.1.1@o2ib0 '1.1.1.1@tcp' b c <none> <none>", 1),
        ("a a", np.nan),
        ("", np.nan),
    ],
)
def test_overloaded_servers(servers, count):
    counted = overloaded_servers({f"t{n}": server for n, server in enumerate(servers.split())})
    assert counted == pytest.approx(count, nan_ok=True)


def test_one_server_shows_no_failover(tmp_path):
    said = []
    with pytest.raises(UserError, match="no sample"):
        imported(tmp_path, CAPTURED / "lctl-dl-t.txt", time=str(T0), say=said.append)
    assert "testfs has one server" in said[0]


def test_a_table_in_all_its_forms(tmp_path):
    imported(
        tmp_path,
        "Monitoring\n"
        "Timestamp;Read bytes;bytes_written_total;opens_per_s;MDS CPU;fullness;stats;note\n"
        "2026-03-01T12:00:00Z;7;1.000.000;9;1;0,5;0;a\n"
        "2026-03-01T13:00:10+01:00;10;1.000.100;1,5;10;;0;\n"
        f"{T0 + 20};30;1.000.400;2,5;30;;0;\n"
        "2026-03-01T12:00:30Z;NA;1.000.500;1;;;0;\n",
    )
    values = vector(tmp_path, 0, 20, bytes=110, opens=10, stats=3)
    assert list(values[["coverage_bandwidth", "coverage_opens", "mds_cpu"]]) == [0.25, 0.25, 20]
    assert (values["fullness"], values["fs_stats_sum"]) == (0.5, 0)
    assert np.isnan(values["coverage_stats"])
    assert vector(tmp_path, 0, 30)[["fs_bytes_read_sum", "mds_cpu"]].isna().all()


def test_a_table_of_parts_is_not_added_to_a_table_of_totals(tmp_path):
    rows = [f"{T0 + second},{part},5" for second in (10, 20, 30) for part in "ab"]
    imported(tmp_path, "\n".join(["time,ost,opens", *rows[:-1]]))
    assert np.isnan(vector(tmp_path, 0, 30)["fs_opens_sum"])
    imported(tmp_path, "\n".join(["time,opens", *(f"{T0 + second},10" for second in (10, 20, 30))]))
    assert [vector(tmp_path, 0, end)["fs_opens_sum"] for end in (20, 30)] == [20, 30]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("hello\n", "is no telemetry"),
        (b"SQLite format 3\0" + b"x" * 500, "no whole extract"),
        (lfs_df(1), "give --time"),
        ("BEGIN Monday\n" + lfs_df(1), "line 1: BEGIN needs seconds"),
        (f"BEGIN {T0}\n" + lfs_df(1) * 2, "line 10: a second capture"),
        (f"BEGIN {T0}\n" + lfs_df(1001), "line 4: more is used"),
        (f"BEGIN {T0}\n" + lfs_df(1).replace("1K-blocks", "Inodes"), "without -i"),
        (lctl_dl(1).replace(" 10.0.0.1@o2ib", ""), "with the -t"),
        (ost_stats(0, T0, 100).partition("\n")[2], "without -n"),
        (ost_stats(0, T0, 100).replace(" 100 100 100 10000", ""), "line 4: `write_bytes` lacks"),
        (MMPERFMON, "names no zone"),
        (MMPERFMON.replace("1.5 kB", ""), "line 13: the row needs a time and 2 values"),
        (MMPERFMON[MMPERFMON.index("Row") :], "line 1: these headings"),
        (MMPERFMON[: MMPERFMON.rindex("Row")], "has not come"),
        ("time,load\n1,2\n", "no column of telemetry"),
        ("time,opens\n2026-03-01 12:00,2\n", "names no zone"),
        ("time,opens\n01/03/2026,2\n", "line 2: `time`"),
        (f"time,opens\n{T0},many\n", "line 2: `opens` is 'many'"),
        ("time,opens\n46082.5,2\n", "line 2: `time` is '46082.5'"),
        (f"time;opens\n{T0};1.200\n", "decimals or thousands"),
        (f"time,opens\n{T0},-1\n", "cannot be negative"),
        (f"time,fullness\n{T0},82\n", "a fraction"),
        (f"time,opens\n{T0},1\n{T0},2\n", "line 3: .* column `part`"),
        ("time,opens\n" + "".join(f"{T0 + n},{n}\n" for n in range(30)), "`opens_total`"),
    ],
    ids=lambda value: repr(value[:24]),
)
def test_a_bad_file_is_named_and_nothing_is_kept(tmp_path, content, message):
    with pytest.raises(UserError, match=rf"0\.txt.*{message}"):
        imported(tmp_path, content)
    assert not (tmp_path / "study").exists()


@public
@pytest.mark.slow
def test_the_known_answers_for_job_4478544(tmp_path):
    job = json.loads((PUBLIC / "sample.slurm").read_text())["4478544"]
    logs = sorted(PUBLIC.glob("sample_ost-*"))
    burstlab("import", "telemetry", tmp_path, *logs, "--filesystem", "snx11035")
    burstlab("import", "topology", tmp_path, PUBLIC / "sample.xtdb2proc.gz")
    span = ["--start", job["start"], "--end", job["end"], "--timezone", PACIFIC]
    printed = burstlab("telemetry", tmp_path, *span, "--nodes", ",".join(job["nodelist"])).stdout
    rows = {name: rest for name, *rest in map(str.split, printed.splitlines())}
    assert " ".join(rows["fullness"]) == "0.823314 OST0006, lfs df at 2017-03-20T08:45:02Z"
    assert rows["overloaded_servers"][0] == "1"
    assert (rows["job_radius"][0], rows["job_radius_mean"][0]) == ("8.0424", "4.91325")


@public
@pytest.mark.parametrize(("name", "count"), [("snx11035", 1), ("snx11168", 2), ("snx11025", 0)])
def test_real_single_captures(tmp_path, name, count):
    captures = PUBLIC / "lctl-dl-t.txt.gz", PUBLIC / "lfs-df.txt.gz"
    imported(tmp_path, *captures, filesystem=name, time=str(T0))
    rows = map(str.split, gzip.decompress(captures[1].read_bytes()).decode().splitlines())
    fullest = max(int(row[2]) / int(row[1]) for row in rows if row and f"{name}-OST" in row[0])
    assert list(vector(tmp_path, 0, 1)[["fullness", "overloaded_servers"]]) == [fullest, count]


@public
def test_real_lmt_agrees_with_its_own_sql(tmp_path):
    path = PUBLIC / "snx11025_2018-01-28.sqlite3"
    imported(tmp_path, path, timezone=PACIFIC)
    values = vector(tmp_path, 0, 300, pd.Timestamp("2018-01-28T08:00Z").timestamp())
    with contextlib.closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as database:
        written, cpu = database.execute(
            "SELECT (SELECT SUM(n) FROM (SELECT MAX(WRITE_BYTES) - MIN(WRITE_BYTES) AS n"
            " FROM OST_DATA GROUP BY OST_ID)), AVG(PCT_CPU) FROM OSS_DATA WHERE TS_ID > 8921898"
        ).fetchone()
    assert (values["fs_bytes_written_sum"], values["oss_cpu"]) == (written, pytest.approx(cpu))


@public
def test_a_real_reset(tmp_path):
    imported(tmp_path, PUBLIC / "lmtdb-reset.sqlite3", timezone=PACIFIC)
    origin = pd.Timestamp("2018-04-18T14:35:15Z").timestamp()
    written = [
        vector(tmp_path, *span, origin)["fs_bytes_written_sum"] for span in ((0, 30), (0, 320))
    ]
    assert written == pytest.approx([274820641179842 - 274819451570722, np.nan], nan_ok=True)


@public
def test_real_mmperfmon(tmp_path):
    imported(tmp_path, *PUBLIC.glob("mmperfmon-*"), timezone="UTC", filesystem="tlproject2")

    def minutes(end, count):
        return vector(tmp_path, -60 * count, 0, pd.Timestamp(end, tz="UTC").timestamp())

    assert minutes("2019-01-08 13:30", 20)["fs_read_ops_sum"] == 1682
    assert minutes("2019-01-11 10:01", 1)["oss_cpu"] == pytest.approx(0.79)
    text = gzip.decompress((PUBLIC / "mmperfmon-nsdds.txt.gz").read_bytes()).decode()
    cells = [cell for line in text.splitlines() if "2019-03" in line for cell in line.split()[2:]]
    assert minutes("2019-03-04 17:00", 60)["fs_bytes_read_sum"] == sum(map(int, cells))
