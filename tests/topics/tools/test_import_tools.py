"""Other tools' results, from the command to the table. The files are synthetic."""

import gzip

import pytest

from burstlab.base.errors import UserError
from burstlab.base.units import GIB
from burstlab.bursts.importing.logs import lasting_folder
from burstlab.cli.withdraw import withdraw
from burstlab.results.pseudonyms import Names
from burstlab.topics.tools.importing import import_results, read_source
from burstlab.topics.tools.kept import kept_files
from burstlab.topics.tools.pack import with_pseudonyms
from burstlab.topics.tools.result import MOST_BYTES
from burstlab.topics.tools.store import read_kept
from support.machine import DATA
from support.user_files import run_import, saved
from support.workflow import run_rules, table_of

TOOLS = DATA / "tools"
SUMMARY = (TOOLS / "io500-result_summary.txt").read_text()
DETAILS = """\
[run]
procs           = 32

[ior-easy-write]
t_start         = 2026-03-03 10:00:00
exe             = ./ior -C -e -o /scratch/ann/2026.03.03-10.00.00/ior-easy/f -t 2m -F -w -a POSIX
score           = 12.500000
t_delta         = 320.0001

[mdtest-easy-write]
t_start         = 2026-03-03 10:05:20
{}score           = 80.000000
t_delta         = 310.0001
"""


@pytest.fixture
def study(tmp_path):
    return tmp_path / "study"


def add(tool, study, *paths, **options):
    return import_results(tool, study, paths, print, **options)


def kept(study, *columns):
    rows = read_kept(study, kept_files(study)).results.values()
    return [tuple(row[name] for name in columns) for row in rows]


def io500_folder(parent, summary=SUMMARY, remark=""):
    (folder := parent / "results/2026.03.03-10.00.00").mkdir(parents=True)
    saved(folder, summary, "result_summary.txt")
    saved(folder, DETAILS.format(remark), "result.txt")
    saved(folder, (TOOLS / "mdtest.txt").read_text(), "mdtest-easy-write.txt")
    saved(folder, "[global]\n", "config.ini")
    saved(parent / "results", "#!/bin/sh\n", "io500.sh")
    return folder


def test_a_result_folder_completes_its_summary_and_counts_once(tmp_path, study):
    folder = io500_folder(tmp_path)
    add("io500", study, TOOLS / "io500-result_summary.txt")
    assert kept(study, "start") == [(None,)] * 2
    assert add("io500", study, folder.parent, timezone="Europe/Berlin") == (
        "Replaced the earlier reading of 2 results. "
        "Read 1 file, skipped 0, and passed over 1 of other kinds."
    )
    for paths in (folder.iterdir(), [TOOLS / "io500-result_summary.txt"]):
        assert add("io500", study, *paths, timezone="Europe/Berlin").startswith("Nothing is new")
    run_rules(study, "tool_results")
    write, create = table_of(study, "tool_results").to_dict("records")
    assert (write["start"], write["bytes_per_s"]) == (
        "2026-03-03T09:00:00.000000Z",
        pytest.approx(12.5 * GIB),
    )
    assert write["setting"].endswith("path=/scratch/ann/*/ior-easy;nodes=4;processes=32")
    assert (create["operation"], create["ops_per_s"], create["cached"]) == ("create", 8e4, False)


@pytest.mark.parametrize(
    ("why", "status"), [("Runtime is smaller", "ok"), ("Errors (2)", "failed")]
)
def test_what_io500_calls_invalid_proves_nothing(tmp_path, study, why, status):
    summary = SUMMARY.replace("310.000 seconds", "310.000 seconds [INVALID]")
    add("io500", study, io500_folder(tmp_path, summary, f"; ERROR INVALID {why}\n"))
    assert kept(study, "cached", "status") == [(False, "ok"), (True, status)]


@pytest.mark.parametrize(
    ("nodes", "options", "warning", "cached"),
    [
        (4, "-C -Q 1 -e", "", []),
        (1, "-C -Q 1 -e", "", ["read", "stat", "find"]),
        (4, "-C -Q 4 -e", "", ["read"]),
        (4, "-w", "", ["write", "read"]),
        (4, "-C -e -a MPIIO", "WARNING: fsync() only available in POSIX.", ["write"]),
    ],
)
def test_io500s_phases_are_cached_as_their_logs_say(tmp_path, nodes, options, warning, cached):
    summary = ""
    for name in ("ior-easy-write", "ior-easy-read", "mdtest-easy-stat", "find"):
        summary += (
            f"[RESULT] {name} 9.5 {'GiB/s' if 'ior' in name else 'kIOPS'} : time 310 seconds\n"
        )
    for step in ("write", "read"):
        log = f"{warning}\nCommand line : ior {options}\nnodes : {nodes}\ntasks : 32\n"
        saved(tmp_path, log, f"ior-easy-{step}.txt")
    log = f"mdtest was launched with 32 total task(s) on {nodes} node(s)\n"
    saved(
        tmp_path,
        f"{log}Command line used: mdtest -N 1\nShifting ranks by 8",
        "mdtest-easy-stat.txt",
    )
    rows = read_source("io500", saved(tmp_path, summary, "result_summary.txt"), "UTC", print).rows
    assert [row["operation"] for row in rows if row["cached"]] == cached


def test_io500_on_the_dummy_is_refused(tmp_path, study):
    saved(folder := io500_folder(tmp_path), DETAILS.replace("POSIX", "DUMMY"), "result.txt")
    with pytest.raises(UserError, match="touches no file system"):
        add("io500", study, folder)


def test_a_log_that_has_grown_adds_what_is_new(tmp_path, study):
    lines = (TOOLS / "reframe-perflog.log").read_text().splitlines(keepends=True)
    add("reframe", study, saved(tmp_path, "".join(lines[:2])))
    closing = add("reframe", study, saved(tmp_path, "".join(lines[1:])), saved(tmp_path, "", "b"))
    assert closing.endswith("(1 more were there already). Read 1 file, skipped 1.")
    assert len(kept(study, "job")) == 3


def test_an_import_can_be_withdrawn_and_made_again(study):
    run_import("fio", study, TOOLS / "fio.json", "--system", "flash")
    withdraw(study, ["fio.json"])
    assert kept(study, "system") == []
    run_import("fio", study, TOOLS / "fio.json", "--system", "FLASH")
    assert kept(study, "system") == [("flash",)]


def test_a_damaged_import_is_named_and_the_others_stand(study):
    add("fio", study, TOOLS / "fio.json")
    add("mdtest", study, TOOLS / "mdtest.txt")
    first, _ = files = kept_files(study)
    (study / first).unlink()
    (study / first).write_bytes(b"\x1f\x8b")
    assert "import its sources again" in read_kept(study, files).files[0]["problem"]
    assert kept(study, "source") == [("mdtest",)]


def test_a_pack_hides_the_folders(tmp_path, study):
    add("io500", study, io500_folder(tmp_path))
    (path,) = kept_files(study)
    packed = gzip.decompress(with_pseudonyms(Names(b"key"), study, study / path)).decode()
    assert "path=/scratch/folder-" in packed
    assert "/ann" not in packed


@pytest.mark.parametrize("folder", ["ann", "./ann/run", "../ann", "/a,b/ann", "/x (copy)/ann"])
def test_however_a_folder_is_written_it_is_hidden_and_alike_in_sentences(folder):
    names, part = Names(b"key"), f"path={lasting_folder(folder)}"
    hidden = names.text(part)
    assert "ann" not in hidden
    assert names.text(f"bs=1m;{part};nodes=1") == f"bs=1m;{hidden};nodes=1"
    assert names.text(f"fio write ({part}) fell") == f"fio write ({hidden}) fell"
    assert names.text(hidden) == hidden


def test_one_phase_without_a_time_is_named(tmp_path, study, capsys):
    summary = SUMMARY.replace("[SCORE", "[RESULT] find 5.0 kIOPS : time 9 seconds\n[SCORE")
    add("io500", study, io500_folder(tmp_path, summary))
    assert "some results of find have no time" in capsys.readouterr().out


def test_only_what_reached_the_servers_passes_acceptance(tmp_path, study):
    """Five starts of each, from the real tools' output."""
    fio = gzip.decompress((TOOLS / "fio-3.33-syncing.out.gz").read_bytes()).decode()
    mdtest = (TOOLS / "mdtest-4.1.txt").read_text()
    for n in range(5):
        earlier = fio.replace('"timestamp_ms" : 179', f'"timestamp_ms" : 17{n}')
        add("fio", study, saved(tmp_path, earlier))
        add("mdtest", study, saved(tmp_path, mdtest.replace("/2026", f"/202{n}")))
    criteria = [f"{{workload: {name}, operation: write, bandwidth: 1MB/s}}" for name in "tnbmka"]
    criteria += [f"{{workload: mdtest, operation: {name}, rate: 9}}" for name in ("create", "stat")]
    with (study / "config.yaml").open("a") as config:
        config.write(f"\nacceptance: [{', '.join(criteria)}]\n")
    run_rules(study, "acceptance")
    table = table_of(study, "acceptance")
    assert list(table["jobs"] >= 5) == [True] * 8
    assert list(table["cached"]) == [False, *[True] * 5, False, True]
    assert set(table.loc[table["cached"], "verdict"]) == {"undecided"}


def test_a_file_past_the_limit_is_refused(tmp_path, study):
    with (path := tmp_path / "large.json").open("wb") as file:
        file.truncate(MOST_BYTES + 1)
    with pytest.raises(UserError, match="more than 64 MiB"):
        add("fio", study, path)
    assert not study.exists()


@pytest.mark.parametrize(
    ("given_to", "path", "right"),
    [
        ("observations", "tools/elbencho.csv", "elbencho"),
        ("observations", "tools/reframe-perflog.log", "reframe"),
        ("ior", "tools/io500-result_summary.txt", "io500"),
        ("ior", "tools/mdtest.txt", "mdtest"),
        ("ior", "tools/fio.json", "fio"),
        ("ior", "tools/obdfilter-survey.txt", "observations"),
        ("ior", "tools/benchio.dat", "observations"),
        ("pairs", "tables/history-access-column.csv", "observations"),
        ("fio", "ior/fpp.json", "ior"),
        ("mdtest", "ior", "ior"),
        ("elbencho", "tables/pairs-start-yyyymmddhh.csv", "pairs"),
        ("reframe", "iostat/iostat-12.6-xk.txt", "iostat"),
    ],
)
def test_the_wrong_importer_names_the_right_one(study, given_to, path, right):
    with pytest.raises(UserError, match=f"looks like .*`burstlab import {right}`"):
        run_import(given_to, study, DATA / path)
    assert not study.exists()
