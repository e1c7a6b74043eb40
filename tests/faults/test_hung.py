"""A real FUSE mount that stops answering. Whoever asks it cannot be killed until it is back."""

import fcntl
import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest

from burstlab.base.errors import UserError
from burstlab.design.site import survey
from burstlab.launch import batch
from burstlab.launch.preflight.check import check
from burstlab.launch.remaining_work import jobs_to_measure, remaining_work
from burstlab.ledger.jobs import list_jobs
from burstlab.ledger.scan import take_inventory
from burstlab.machine.filesystems import hung
from support.mounts import stalling
from support.studies import COMMAND, burstlab, make_study, probe, run_files

pytestmark = pytest.mark.slow


@pytest.fixture
def mount(tmp_path, monkeypatch):
    monkeypatch.setenv(hung.VARIABLE, "1s")
    with stalling(tmp_path / "fs") as point:
        yield point


def names(mount):
    return rf"the file system {mount} \(fuse.*\) has not answered"


def test_planning_names_the_mount_behind_a_link(mount, tmp_path):
    (tmp_path / "link").symlink_to(mount)
    directories = ["here", str(tmp_path / "link")]
    study = make_study(tmp_path / "study", filesystem={"path": ".", "directories": directories})
    inventory = take_inventory(study.folder)
    (mount.parent / "hang").touch()
    with pytest.raises(hung.Hung, match=names(mount)):
        jobs_to_measure(study, inventory)
    (mount.parent / "hang").unlink()
    assert survey(study)[0].directories[directories[1]] == str(mount)


@pytest.mark.parametrize(
    "plan",
    [
        lambda study: remaining_work(study, take_inventory(study.folder)),
        lambda study: list(check(study, "", print)),
    ],
    ids=["plan", "check"],
)
def test_a_hang_that_begins_during_planning(mount, tmp_path, plan):
    study = make_study(tmp_path / "study", filesystem={"path": str(mount)})
    (mount.parent / "hang-at").write_text("statfs")
    with pytest.raises(hung.Hung, match=names(mount)):
        plan(study)


def test_a_probe_is_stopped_and_its_files_are_removed_later(mount, tmp_path, monkeypatch):
    monkeypatch.setenv(hung.VARIABLE, "2s")
    study = make_study(tmp_path / "study", filesystem={"path": str(mount)})
    (mount.parent / "hang-at").write_text("fsync")
    assert f"the file system {mount} (fuse" in probe(study)
    (job,) = take_inventory(study.folder).jobs
    assert not job.running
    assert [Path(folder).parent for folder in job.leftovers] == [mount]
    (mount.parent / "hang").unlink()
    monkeypatch.delenv(hung.VARIABLE)
    assert probe(study) == ""
    assert run_files(study)[-1].header.complete
    assert len(list_jobs(study.measurements)) == 2
    assert not list(mount.iterdir())


def test_waiting_for_a_batch_job_names_the_mount_and_goes_on(mount, tmp_path, monkeypatch):
    study, notes = make_study(tmp_path / "study", filesystem={"path": str(mount)}), []
    polls = iter(range(600))  # A double of a job, which ends once the note has been given.
    monkeypatch.setattr(batch, "advance", lambda *_: notes or next(polls) < 0)
    (mount.parent / "hang").touch()
    batch.measure_through(study, [], "slurm", "command", 0.1, notes.append)
    assert f"the file system {mount} (fuse" in notes[0]


def test_a_study_on_the_mount_holds_neither_pipes_nor_the_callers_lock(mount, tmp_path):
    (mount.parent / "hang").touch()
    with (tmp_path / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        done = burstlab("status", mount / "study", expect=1, pass_fds=[lock.fileno()])
    assert f"error: the file system {mount} (fuse" in done.stderr
    with (tmp_path / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_work_that_goes_on_may_take_longer_than_the_patience(tmp_path, monkeypatch):
    def slowly():
        for number in range(8):
            (tmp_path / str(number)).touch()
            time.sleep(0.2)
        return number

    monkeypatch.setenv(hung.VARIABLE, "1s")
    assert hung.unless_hung([tmp_path], slowly) == 7
    with pytest.raises(FileNotFoundError):
        hung.unless_hung([tmp_path], partial(os.stat, tmp_path / "missing"))
    monkeypatch.setenv(hung.VARIABLE, "soon")
    with pytest.raises(UserError, match="BURSTLAB_PATIENCE: 'soon' is not a duration"):
        hung.unless_hung([tmp_path], slowly)


COUNTING = """
import signal, sys, time
from burstlab.cli.supervisor import supervise
supervise()
received = []
signal.signal(signal.SIGINT, lambda *_: received.append(1))
print("ready", flush=True)
while not received:
    time.sleep(0.01)
time.sleep(0.6)
sys.stdout.write("x" * 1_000_000)
sys.exit(10 + len(received))
"""


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_the_command_gets_a_signal_once_and_all_its_output_arrives(send):
    command = [sys.executable, "-P", "-c", COUNTING]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as process:
        process.stdout.readline()
        send(process.pid, signal.SIGINT)
        assert len(process.stdout.read()) == 1_000_000
    assert process.returncode == 11


def test_a_reader_that_goes_away_ends_the_command():
    with subprocess.Popen([*COMMAND, "--help"], stdout=subprocess.PIPE) as process:
        process.stdout.close()
        process.wait(120)
