"""Listing, withdrawing and putting back imports, on made-up files."""

import re

import pytest

from burstlab.base.errors import UserError
from burstlab.cli.pack import pack, unpack
from burstlab.cli.withdraw import restore, show_imports, withdraw
from burstlab.ledger import withdrawals
from burstlab.ledger.receipts import list_imports
from burstlab.ledger.scan import take_inventory
from burstlab.telemetry.kept import load_files
from support.darshan_logs import use, write_log
from support.kept import contents, copy_of_format_1, published
from support.machine import DATA
from support.user_files import GOOD, PAIRS, run_import, saved
from support.workflow import run_rules, table_of

JOB_STATS = (DATA / "lustre/two-servers/job_stats.txt").read_text()
FILES = {kind: (kind, text) for kind, text in GOOD.items()} | {
    "telemetry": ("telemetry", "time,oss_cpu\n2026-03-01T12:00Z,5\n"),
    "job_stats": ("telemetry", JOB_STATS),
    "darshan": ("darshan", ""),
}


def imported(folder, name):
    kind, text = FILES[name]
    file = saved(folder, text, f"{name}.txt")
    if kind == "darshan":
        write_log(file, [use("/fs/a", 0, 5, 1)], 1)
    run_import(kind, folder / "s", file, *(["--date-order", "mdy"] if kind == "iostat" else []))
    return folder / "s"


def in_use(study):
    """All that an analysis would read, whatever the kept files are called."""
    held = contents(study)
    held |= {"runs": list(held["runs"].values()), "load": len(load_files(study))}
    return {name: value for name, value in held.items() if value and name != "system"}


@pytest.mark.parametrize("name", FILES)
def test_each_kind_is_withdrawn_put_back_and_imported_again(tmp_path, name):
    study = imported(tmp_path, name)
    whole, files = in_use(study), published(study)
    assert whole
    withdraw(study, ["1"])
    assert in_use(study) == {}
    restore(study, ["1"])
    assert in_use(study) == whole
    withdraw(study, ["1"])
    imported(tmp_path, name)
    assert in_use(study) == whole
    assert [own.name for own in list_imports(study)] == ["1", "2"]
    try:
        restore(study, ["1"])
    except UserError as error:
        assert "would count twice" in str(error)
    assert in_use(study) == whole
    assert files.items() < published(study).items()


def test_a_wrong_zone_is_mended_and_cannot_come_back_beside_the_right_one(tmp_path):
    study, file = tmp_path / "s", saved(tmp_path, GOOD["pairs"])
    run_import("pairs", study, file, "--timezone", "Asia/Tokyo")
    withdraw(study, [str(file)])
    run_import("pairs", study, file, "--timezone", "UTC")
    assert [attempt.start for attempt in take_inventory(study).attempts] == [1772366400]
    with pytest.raises(UserError, match="import 2 has the same source as import 1"):
        restore(study, ["1"])
    withdraw(study, ["2"])
    with pytest.raises(UserError, match="would count twice"):
        restore(study, ["1", "2"])
    restore(study, ["1"])
    assert [attempt.start for attempt in take_inventory(study).attempts] == [1772366400 - 9 * 3600]


def test_one_file_of_a_batch(tmp_path, capsys):
    study, text = tmp_path / "s", PAIRS.format("2026-03-01T12:00Z")
    run_import(
        "pairs", study, *(saved(tmp_path, text.replace("e,1", f"e,{n}"), f"{n}.csv") for n in "12")
    )
    logs = [write_log(tmp_path / f"{n}.darshan", [], 1, job=n) for n in (1, 2)]
    run_import("darshan", study, *logs)
    withdraw(study, ["2.csv"])
    assert [attempt.key.run for attempt in take_inventory(study).attempts] == [1]
    show_imports(study)
    assert re.search(
        r"1 .* runs +partly withdrawn +2 runs from 1.csv, 2.csv", capsys.readouterr().out
    )
    for words, message in (
        (["1", "1.darshan"], "together with 2.darshan"),
        (["1", "7"], "no import of 7"),
    ):
        with pytest.raises(UserError, match=message):
            withdraw(study, words)
    assert len(withdrawals.withdrawn(study)) == 1


def test_later_imports_that_may_have_overlapped_are_named(tmp_path, capsys):
    for rows in ("1772366400,5\n", "1772366400,5\n1772366460,6\n"):
        run_import("telemetry", tmp_path / "s", saved(tmp_path, f"time,oss_cpu\n{rows}"))
    withdraw(imported(tmp_path, "pairs"), ["1"])
    assert "1 later import (2) kept only what was new" in capsys.readouterr().err


def test_the_report_says_so_and_no_table_of_it_stays(tmp_path):
    study = imported(tmp_path, "darshan")
    run_rules(study, "darshan_jobs")
    withdraw(study, ["1"], "<b>another machine</b>")
    run_rules(study, "report")
    page = (study / "results/report.html").read_text()
    assert "leaves out what was withdrawn from 1 import" in page
    assert "&lt;b&gt;another machine" in page
    assert "darshan.txt" not in page
    assert not (study / "results/tables/jobs.csv").exists()
    restore(study, ["1"])
    run_rules(study, "withdrawals", "darshan_jobs")
    assert (len(table_of(study, "withdrawals")), len(table_of(study, "jobs"))) == (0, 1)


def test_a_study_without_receipts_and_its_pack(tmp_path):
    study = copy_of_format_1(tmp_path / "old")
    whole = in_use(study)
    withdraw(study, [own.name for own in list_imports(study)])
    left = in_use(study)
    assert left.keys() <= {"runs", "alerts", "topologies"} < whole.keys()
    assert 0 < len(left["runs"]) < len(whole["runs"])
    pack(study, tmp_path / "sent.tar.gz")
    unpack(tmp_path / "sent.tar.gz", copy := tmp_path / "copy")
    assert in_use(copy).keys() == left.keys()
    restore(copy, [own.name for own in list_imports(copy)])
    assert in_use(copy).keys() == whole.keys()


def test_a_damaged_withdrawal_lets_nothing_back_in(tmp_path):
    study = imported(tmp_path, "pairs")
    withdraw(study, ["1"])
    (path,) = study.glob("measurements/_imports/change-*")
    path.unlink()
    path.write_text('{"withdraws": tr')
    with pytest.raises(UserError, match="what is withdrawn is unknown"):
        take_inventory(study)
