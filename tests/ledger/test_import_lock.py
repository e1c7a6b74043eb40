"""Two imports at once, on made-up files."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace

import pytest
import typer

from burstlab.base import terminal
from burstlab.bursts.importing.filing import import_sources
from burstlab.bursts.importing.pairs import read_pairs
from burstlab.cli.main import app
from burstlab.formats.documents import encode
from burstlab.ledger import import_lock as locking
from burstlab.ledger.import_lock import import_lock
from burstlab.ledger.process import Process
from support.kept import published
from support.studies import COMMAND, make_study
from support.user_files import GOOD, run_import, saved

HEAD = "experiment,run,instance,node,target,bytes,start,seconds\n"


class Waited(Exception):
    pass


def refuse_to_wait(message):
    if "waiting for another import" in message:
        raise Waited(message)


def pairs(folder, name, runs, size):
    rows = [f"e,{run},0,n,t,{size},{1772366400 + run},2\n" for run in runs]
    return saved(folder, HEAD + "".join(rows), name)


@pytest.mark.slow
def test_the_loser_of_a_clash_files_nothing(tmp_path):
    study, ours = tmp_path / "study", pairs(tmp_path, "ours.csv", [1, 2, 3], 5)
    with import_lock(study, refuse_to_wait):
        words = [*COMMAND, "import", "pairs", study, ours]
        loser = subprocess.Popen(words, stderr=subprocess.PIPE, text=True)
        first_line = loser.stderr.readline()
        import_sources(study, [read_pairs(pairs(tmp_path, "theirs.csv", [3], 7), "UTC", print)])
        winners = published(study)
    winners |= {name: own for name, own in published(study).items() if "import-000001" in name}
    assert "with other data" in loser.communicate()[1]
    assert "waiting for another import" in first_line
    assert (loser.returncode, published(study)) == (1, winners)
    run_import("pairs", study, ours, "--campaign", "other")
    assert len(list(study.glob("measurements/*/*/*.h5"))) == 4


@pytest.mark.parametrize("kind", typer.main.get_command(app).commands["import"].commands)
def test_every_kind_of_import_waits(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(terminal.err, "print", refuse_to_wait)
    source = make_study(tmp_path / "other").folder if kind == "study" else "any.csv"
    (study := tmp_path / "study").mkdir()
    with import_lock(study, refuse_to_wait), pytest.raises(Waited):
        run_import(kind, study, source)
    assert not list(study.iterdir())


def test_of_many_at_once_only_one_is_inside(tmp_path):
    inside, start = [], threading.Barrier(6)

    def enter(number):
        start.wait()
        with import_lock(tmp_path / "study", lambda _: None):
            inside.append(number)
            threading.Event().wait(0.02)
            return inside.pop() == number and not inside

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(enter, range(6)))


def test_a_killed_import_holds_nobody_up(tmp_path, monkeypatch):
    study = tmp_path / "study"
    script = (
        "import os, pathlib, sys; from burstlab.ledger.import_lock import import_lock\n"
        "with import_lock(pathlib.Path(sys.argv[1]), print): os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", script, study]).returncode == -signal.SIGKILL
    assert list(study.glob(".importing-*"))
    monkeypatch.setattr("burstlab.cli.imports.note", refuse_to_wait)
    run_import("pairs", study, saved(tmp_path, GOOD["pairs"]))
    assert not list(study.glob(".importing-*"))


def test_a_claim_from_another_host_lasts_while_it_is_renewed(tmp_path, monkeypatch):
    owner = replace(Process.with_id(os.getpid()), host="elsewhere", boot="another")
    claim, waits = saved(tmp_path, encode(asdict(owner)), ".importing-0"), []

    def wait_20_s(_):
        waits.append(20)
        if len(waits) <= 10:
            os.utime(claim, (len(waits), len(waits)))

    monkeypatch.setattr(locking.time, "sleep", wait_20_s)
    monkeypatch.setattr(locking.time, "monotonic", lambda: sum(waits))
    with import_lock(tmp_path, print):
        assert (sum(waits), claim.exists()) == (200 + 60, False)


def test_a_claim_is_renewed(tmp_path, monkeypatch):
    renewed = threading.Event()
    monkeypatch.setattr(locking, "_RENEW_S", 0.01)
    monkeypatch.setattr(locking.os, "utime", lambda _: renewed.set())
    with import_lock(tmp_path, print):
        assert renewed.wait(60)
