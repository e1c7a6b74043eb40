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
    add(study, f"{HEAD},os", f"{ROWS[0]},old", f"{ROWS[1]},")
    rows = add(study, f"{HEAD},os,kernel", f"{ROWS[0]},new,5.14", f"{ROWS[1]},new,5.15")
    assert rows[["os", "kernel"]].to_numpy().tolist() == [["old", "5.14"], ["new", "5.15"]]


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


def at_one_time(*changes):
    """A file with a row for each of `changes`, all of one time."""
    first = {"start": "2026-03-01T02:00:00Z", "probe": "a", "ops_per_s": ""}
    rows = [first | FULL | own for own in changes]
    return [",".join(rows[0]), *(",".join(row.values()) for row in rows)]


def test_another_status_or_rate_stops_the_import(study):
    with pytest.raises(UserError, match=r"line 3: .*'failed' here, .* `status` 'ok' on line 2"):
        add(study, *at_one_time({}, {"status": "failed"}))
    assert not study.exists()
    failed, metadata = {"probe": "b", "status": "failed"}, OF_METADATA | {"probe": "c"}
    add(study, *at_one_time({}, failed, metadata))
    for again, words in (
        ({"status": "failed"}, "`status` 'failed' here, and was given `status` 'ok'"),
        ({"status": "at_least"}, "`status` 'at_least' here"),
        (failed | {"status": "ok"}, "`status` 'ok' here"),
        (failed | {"status": "missed"}, "`status` 'missed' here"),
        (metadata | {"ops_per_s": "800"}, "800 operations/s here"),
    ):
        with pytest.raises(UserError, match=f"line 2: .*{words}.* before"):
            add(study, *at_one_time(again))
    assert len(kept_files(study, "*")) == 1


def test_other_differences_are_named_and_rounding_and_a_spreadsheets_spelling_are_not(
    study, capsys
):
    again = {"mib_per_s": "5.01", "fullness": "0.1", "kernel": "5.1", "os": "sles"}
    add(study, *at_one_time({}, {}))
    assert len(add(study, *at_one_time(again))) == len(kept_files(study, "*")) == 1
    assert not capsys.readouterr().err
    other = {"end": "2026-03-01T02:02:00Z", "fullness": "0", "kernel": "5.14"}
    rows = add(study, *at_one_time(other, {"start": "2026-03-01T01:00:00Z"}))
    assert list(rows["kernel"]) == ["5.10"] * 2
    assert "other values under end, fullness, kernel, from line 2" in capsys.readouterr().err


def test_rows_that_share_a_time_are_named(study, capsys):
    failed = [{"iteration": n, "status": "failed"} for n in "23"]
    given = at_one_time({"iteration": "1"}, {"iteration": "1", "mib_per_s": "6"}, *failed)
    assert list(add(study, *given)["status"]) == ["ok", "ok", "failed"]
    further, once = capsys.readouterr().err.splitlines()[:2]
    assert "kept as further results" in further and further.endswith("1 row, from line 3")
    assert "not counted again" in once and once.endswith("1 row, from line 5")


def test_repeats_that_share_a_time_are_all_kept_and_only_once(study):
    failed, date, twice = (
        {"status": "failed"},
        {"start": "2026-03-01"},
        {"start": "2025-10-26 02:30"},
    )
    probes = [
        (date, date | failed),
        (date | OF_METADATA, date | OF_METADATA | {"ops_per_s": "800"}),
        (twice, twice | failed),
        ({"iteration": "1"}, {"iteration": "2"} | failed),
        ({"repeat": "1"}, {"repeat": "2"} | failed),
        ({}, {"mib_per_s": "6"}, failed),
    ]
    blank = dict.fromkeys(("end", "iteration", "repeat"), "")
    rows = [blank | row | {"probe": f"p{n}"} for n, own in enumerate(probes) for row in own]
    for _ in range(2):
        assert len(add(study, *at_one_time(*rows), timezone="Europe/Berlin")) == len(rows)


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
