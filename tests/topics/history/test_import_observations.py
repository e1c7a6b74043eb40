"""Benchmark histories and the TOKIO summaries, from the file to what the study keeps."""

import gzip

import pytest

from burstlab.base.errors import UserError
from burstlab.base.units import GIB, MIB
from burstlab.design.creation import create_study
from burstlab.design.study import Study
from burstlab.topics.history.cli import import_observations, import_tokio
from burstlab.topics.history.kept import kept_files
from burstlab.topics.history.store import read_kept, save

HEAD = "system,probe,start,bytes_per_s"
ROWS = [f"fs,ior,2026-03-0{day}T02:00:00Z,{day}123456.789" for day in range(1, 6)]
MARCH_1 = 1772323200


@pytest.fixture
def study(tmp_path):
    return tmp_path / "study"


def kept(study):
    return read_kept(study, kept_files(study, "*")).rows


def add(study, *lines, timezone=None, synthetic=False):
    path = study.with_name("history.csv")
    path.write_text("\n".join(lines) + "\n")
    import_observations(study, [path], timezone, synthetic)
    return kept(study)


@pytest.mark.parametrize(
    ("columns", "cells"),
    [
        ("bytes_per_s", "2097152"),
        ("mib_per_s", "2"),
        ("Bandwidth (KiB/s)", "2048"),
        ("bandwidth", "2 MiB/s"),
        ("bytes,seconds", "8MiB,4"),
        ("bytes,end", "8388608,2026-03-01T00:00:04Z"),
        ("bytes_per_s,bytes,seconds", ",8388608,4"),
    ],
)
def test_the_ways_to_give_a_bandwidth(study, columns, cells):
    rows = add(study, f"start,{columns}", f"2026-03-01T00:00:00Z,{cells}")
    given = rows[["system", "probe", "start", "bytes_per_s"]].to_numpy().tolist()
    assert given == [["study", "benchmark", MARCH_1, 2 * MIB]]


def test_a_jobs_time_does_not_stand_in_for_a_missing_bandwidth(study):
    rows = add(study, "start,bytes_per_s,bytes,seconds", "2026-03-01,50,100,9", "2026-03-02,,100,9")
    assert list(rows["status"]) == ["ok", "failed"]


def test_incomplete_rows_stay_and_text_stays_text(study):
    rows = add(
        study,
        "probe,direction,start,end,mib_per_s,fullness,kernel,firmware",
        "=1+1,write,2026-03-01 01:00,2026-03-01 01:01,5,0.5,5.10,007",
        "=1+1,read,2026-03-01 01:00,,7,,,",
        "NA,read,2026-03-02 01:00,,0,NA,5.10,",
        timezone="Europe/Berlin",
    )
    assert list(rows["probe"]) == ["=1+1 write", "=1+1 read", "NA read"]
    assert list(rows["status"]) == ["ok", "ok", "failed"]
    assert list(rows.loc[0, ["start", "end", "kernel", "firmware"]]) == [
        MARCH_1,
        MARCH_1 + 60,
        "5.10",
        "007",
    ]
    assert list(rows["fullness"].isna()) == [False, True, True]
    assert list(rows["bytes_per_s"].isna()) == [False, False, True]


def test_overlapping_exports_do_not_double_rows(study):
    add(study, HEAD, *ROWS[:3])
    add(study, HEAD, *ROWS[:3], HEAD, *ROWS[:2])
    assert len(kept_files(study, "*")) == 1
    rounded = "fs,ior,2026-03-03T03:00:00+01:00,3.12e6"
    rows = add(study, HEAD, rounded, *ROWS[3:])
    assert list(rows["bytes_per_s"]) == [float(f"{day}123456.789") for day in range(1, 6)]


def test_a_later_export_fills_in_empty_cells_and_changes_no_other(study):
    add(study, f"{HEAD},remark", f"{ROWS[0]},old", f"{ROWS[1]},")
    rows = add(study, f"{HEAD},remark,kernel", f"{ROWS[0]},new,5.14", f"{ROWS[1]},new,5.15")
    assert rows[["remark", "kernel"]].to_numpy().tolist() == [["old", "5.14"], ["new", "5.15"]]


def test_a_day_may_have_several_results_and_gain_more(study):
    add(study, "start,mib_per_s", "2026-03-01,10", "2026-03-01,10.01")
    rows = add(study, "start,mib_per_s", "2026-03-01,10", "2026-03-01,10.02", "2026-03-01,10.01")
    assert sorted(rows["bytes_per_s"] / MIB) == [10, 10.01, 10.02]


def test_a_contradiction_is_refused_and_adds_nothing(study):
    add(study, HEAD, *ROWS[:2])
    with pytest.raises(UserError, match=r"line 3: ior on fs at 2026-03-02T02:00:00Z has 5 B/s"):
        add(study, HEAD, ROWS[4], "fs,ior,2026-03-02T02:00:00Z,5")
    assert len(kept(study)) == 2


FULL = {"status": "ok", "mib_per_s": "5", "end": "2026-03-01T02:01:00Z", "bytes": "900"}
FULL |= {"fullness": "0.104", "kernel": "5.10", "os": "SLES"}
OF_METADATA = {"mib_per_s": "", "bytes": "", "ops_per_s": "700"}


def at_one_time(*changes, start="2026-03-01T02:00:00Z"):
    """A file with a row for each of `changes`, all of one time."""
    rows = [{"start": start, "ops_per_s": ""} | FULL | own for own in changes]
    return [",".join(rows[0]), *(",".join(row.values()) for row in rows)]


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        ({}, {"status": "failed"}, "`status` 'failed' here, and was given `status` 'ok'"),
        ({}, {"status": "at_least"}, "`status` 'at_least' here"),
        ({"status": "failed"}, {}, "`status` 'ok' here"),
        ({"status": "failed"}, {"status": "missed"}, "`status` 'missed' here"),
        ({}, {"mib_per_s": "6"}, "6 MiB/s here"),
        (OF_METADATA, OF_METADATA | {"ops_per_s": "800"}, "800 operations/s here"),
        ({}, {"end": "2026-03-01T02:02:00Z"}, "`end` '2026-03-01T02:02:00Z' here"),
        ({}, {"fullness": "0"}, "`fullness` 0 here, and was given `fullness` 0.104"),
        ({}, {"kernel": "5.14"}, "`kernel` '5.14' here"),
    ],
)
def test_any_contradiction_stops_the_import_within_a_file_too(study, first, second, words):
    with pytest.raises(UserError, match=f"line 3: .*{words}.* on line 2"):
        add(study, *at_one_time(first, second))
    assert not study.exists()
    add(study, *at_one_time(first))
    with pytest.raises(UserError, match=f"line 2: .*{words}.* before"):
        add(study, *at_one_time(second))
    assert len(kept_files(study, "*")) == 1


def test_rounding_and_a_spreadsheets_spelling_contradict_nothing(study):
    again = {"mib_per_s": "5.01", "fullness": "0.1", "kernel": "5.1", "os": "sles"}
    add(study, *at_one_time({}, {}))
    assert len(add(study, *at_one_time(again))) == len(kept_files(study, "*")) == 1


NIGHTS = [f"2026-03-0{night}T02:00:00Z,{rate}" for night in (1, 2, 3) for rate in (5, 6)]


@pytest.mark.parametrize(
    "given",
    [
        at_one_time({"status": "failed"}, {}, start="2026-03-01"),
        at_one_time(OF_METADATA, OF_METADATA | {"ops_per_s": "800"}, start="2026-03-01"),
        at_one_time({}, {"mib_per_s": "6"}, start="2025-10-26 02:30"),
        at_one_time({"iteration": "1"}, {"iteration": "2", "status": "failed"}),
        at_one_time({"repeat": "1"}, {"repeat": "2", "mib_per_s": "6"}),
        ["start,mib_per_s", *NIGHTS],
    ],
)
def test_repeats_that_share_a_time_are_all_kept_and_only_once(study, given):
    given = [line.replace("2026-03-01T02:01:00Z", "") for line in given]
    for _ in range(2):
        assert len(add(study, *given, timezone="Europe/Berlin")) == len(given) - 1


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["start,speed", "2026-03-01,1"], "has no bandwidth"),
        (["start,bandwidth", "2026-03-01,12"], "line 2: `bandwidth` is '12'; add a unit"),
        (["start,bandwidth", "2026-03-01,12 Gb/s"], "add a unit"),
        (["start,write_mib_s,read_mib_s", "2026-03-01,1,2"], "keep one such column"),
        (["start,mib_per_s", "01/03/2026,1"], "line 2: `start`"),
        (["start,mib_per_s", "20260301,1"], "seconds since 1970"),
        (["start,mib_per_s", "2026-03-01,-1"], "not below 0"),
        (["start,mib_per_s,fullness", "2026-03-01,1,82"], "fraction from 0 to 1"),
        (["start,mib_per_s,end", "2026-03-02,1,2026-03-01"], "before `start`"),
        (["start,mib_per_s,probe", "2026-03-01,1,all"], "all probes together"),
        (["start,mib_per_s,probe", "2026-03-01,1,a", "2026-03-02,1,"], "line 3: `probe` is empty"),
        (["start,mib_per_s"], "no rows"),
    ],
)
def test_bad_input_is_named_and_creates_nothing(study, lines, message):
    with pytest.raises(UserError, match=message):
        add(study, *lines)
    assert not study.exists()


@pytest.mark.parametrize(
    ("lines", "flag"),
    [
        (["system,start,mib_per_s", "SYNTHETIC fs,2026-03-01,1"], False),
        (["synthetic,start,mib_per_s", "true,2026-03-01,1"], False),
        (["start,mib_per_s", "2026-03-01,1"], True),
    ],
)
def test_synthetic_and_measured_histories_never_mix(study, lines, flag):
    add(study, *lines, synthetic=flag)
    assert Study.open(study).config.synthetic
    assert not kept_files(study, "imported")
    with pytest.raises(UserError, match="this row is measured and the study is synthetic"):
        add(study, HEAD, *ROWS)
    create_study(real := study.with_name("real"), "quick")
    with pytest.raises(UserError, match="this row is synthetic and the study is measured"):
        add(real, *lines, synthetic=flag)


def test_a_damaged_file_is_named_and_importing_again_restores_its_rows(study):
    add(study, HEAD, *ROWS[:2])
    add(study, HEAD, *ROWS[2:])
    first = study / kept_files(study, "*")[0]
    first.chmod(0o644)
    first.write_bytes(first.read_bytes()[:-9])
    read = read_kept(study, kept_files(study, "*"))
    assert len(read.rows) == 3
    assert "cannot be read" in read.files["problem"][0]
    assert len(add(study, HEAD, *ROWS)) == 5


def test_a_later_format_is_not_guessed_at(study):
    save(study, "imported", [], gzip.compress(b'{"format_version": 2, "burstlab": "9"}\n'))
    with pytest.raises(UserError, match="upgrade"):
        kept(study)


def test_of_two_imports_at_once_the_second_overwrites_nothing(study):
    add(study, HEAD, *ROWS)
    with pytest.raises(UserError, match="another import"):
        save(study, "imported", [], b"")
    assert len(kept(study)) == 5


TOKIO = (
    "_file_system,darshan_app,darshan_start_time,darshan_nprocs,darshan_agg_perf_by_slowest_posix,"
    "darshan_total_gibs_posix,darshan_biggest_read_api_bytes,darshan_biggest_read_api_files,"
    "darshan_biggest_write_api_bytes,darshan_biggest_write_api_files,darshan_tot_opens_posix,"
    "fs_tot_open_ops,fshealth_ost_most_full_pct"
)
"""The published files' columns, with made-up rows."""


def test_tokio_summaries_in_both_layouts_from_a_folder(study, tmp_path):
    folder = tmp_path / "summaries"
    folder.mkdir()
    (folder / "LICENSE.md").write_text("Not a table.")
    unheaded = [
        "0,a,/bin/ior,1500000000,2048,1024,2,5,1,900,2049,10,40,80",
        "1,a,/bin/ior,1500000100,2048,512,2,900,1,5,2,10,0,",
        "2,,/bin/ior,1500000200,2048,512,2,900,1,5,2,10,0,80",
    ]
    (folder / "a.csv.gz").write_bytes(gzip.compress("\n".join([TOKIO, *unheaded]).encode()))
    (folder / "b.csv").write_text(f",{TOKIO}\n0,b,/x/hacc,1500000000,2048,1,2,9,2048,5,1,1,1,0.6\n")
    import_tokio(study, [folder])
    import_tokio(study, [folder])
    rows = kept(study)
    assert list(rows["probe"]) == ["ior_fpp_write", "ior_shared_read", "hacc_fpp_read"]
    assert list(rows["bytes_per_s"]) == [GIB, GIB / 2, MIB]
    assert list(rows["coverage_opens"].fillna(-1)) == [0.25, -1, 1]
    assert list(rows["fullness"].fillna(-1)) == [0.8, -1, 0.6]
    assert list(rows["empty_cells"]) == [0, 1, 0]
    assert Study.open(study).config.analysis.year.rows.complete_only


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{HEAD}\n{ROWS[0]}", "give it to `burstlab import observations`"),
        ("a,b\n1,2", "not a TOKIO summary"),
        (f"{TOKIO}\na,/ior,1500000000,2048,fast,2,5,1,9,1,1,1,80", "line 2: `darshan_agg_perf"),
        (TOKIO, "has no row"),
    ],
)
def test_what_is_no_tokio_summary_is_refused(study, tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(UserError, match=message):
        import_tokio(study, [tmp_path / "a.csv"])
    assert not study.exists()
