"""Keeping measurements. The run files here are synthetic unless a test probes."""

import errno
import fcntl
import json
import os
import shutil
import stat
import subprocess
import sys
import time
from dataclasses import replace

import h5py
import pytest

from burstlab.base.errors import UserError
from burstlab.base.publish import publish
from burstlab.design.creation import create_study
from burstlab.design.planner import freeze
from burstlab.design.site import survey
from burstlab.design.study import Study
from burstlab.formats import journal, runfile
from burstlab.formats.seal import assemble, file_run
from burstlab.ledger import jobs
from burstlab.ledger.coverage import not_analysed, run_states
from burstlab.ledger.process import Process
from burstlab.ledger.scan import take_inventory
from support.machine import need_program
from support.studies import burstlab, edit_config, make_study, measurements, probe, run_files, until
from support.synthetic import Model, analyse, fill, synthetic_study

PAIRS = {"many_pairs": {"pairs": 4}}
STOPPED = {"event": "stopped", "reason": "killed"}


@pytest.fixture
def study(tmp_path):
    return synthetic_study(tmp_path, Model(), experiments=PAIRS, runs=2)


def first_file(study):
    return study.wanted()[0].path(study.measurements, 1)


def rewrite(path, content):
    path.chmod(0o644)
    path.write_bytes(content)


@pytest.mark.parametrize("hard_links", [True, False])
def test_publishing_is_read_only_and_cannot_overwrite(tmp_path, monkeypatch, hard_links):
    def refuse(*_):
        raise OSError(errno.EPERM, "no links here")

    if not hard_links:
        monkeypatch.setattr(os, "link", refuse)
    publish(tmp_path / "f", b"first")
    with pytest.raises(FileExistsError):
        publish(tmp_path / "f", b"second")
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("f", b"first")]
    assert not (tmp_path / "f").stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH)


def test_filing_twice_adds_nothing_but_another_job_gets_the_next_attempt(study):
    run, before = runfile.read(first_file(study)), measurements(study.folder)
    assert file_run(study.measurements, run) == first_file(study)
    assert measurements(study.folder) == before
    again = replace(run, header=replace(run.header, job="9-other"))
    assert file_run(study.measurements, again).name == "1.2.h5"


def test_every_column_is_compressed_and_checksummed(study):
    with h5py.File(first_file(study)) as file:
        assert file.attrs["format_version"] == 1
        columns = [file[table][name] for table in runfile.COLUMNS for name in file[table]]
        assert {(c.shuffle, c.compression, c.fletcher32) for c in columns} == {(True, "gzip", True)}


def test_a_run_file_that_lacks_a_column_is_unreadable(study):
    run = runfile.read(first_file(study))
    del run.tables["instances"]["role"]
    rewrite(first_file(study), runfile.to_bytes(run))
    with pytest.raises(runfile.UnreadableRunFile):
        runfile.read(first_file(study))


@pytest.mark.slow
def test_a_flipped_byte_is_noticed_or_changes_nothing(study):
    path = first_file(study)
    good, original, noticed = path.read_bytes(), runfile.to_bytes(runfile.read(path)), 0
    for place in range(0, len(good), 97):
        rewrite(path, good[:place] + bytes([good[place] ^ 0x10]) + good[place + 1 :])
        try:
            assert runfile.to_bytes(runfile.read(path)) == original
        except runfile.UnreadableRunFile:
            noticed += 1
    assert noticed > 50


@pytest.mark.slow
@pytest.mark.parametrize("keep", [0, 0.5, 0.99])
def test_a_truncated_file_is_named_left_out_and_kept(study, keep):
    path = first_file(study)
    assert len(take_inventory(study.folder).satisfied()) == 2
    content = path.read_bytes()[: int(keep * path.stat().st_size)]
    rewrite(path, content)
    inventory = take_inventory(study.folder)
    assert inventory.satisfied() == {study.wanted()[1]}
    assert list(not_analysed(inventory, study.wanted())) == [str(path.relative_to(study.folder))]
    assert "1 job" in analyse(study)["stragglers"]["statement"]
    fill(study, Model())
    assert (path.read_bytes(), path.with_name("1.2.h5").exists()) == (content, True)


@pytest.mark.parametrize(("name", "why"), [("3.1.h5", "moved or copied"), ("1.2.h5", "a copy of")])
def test_a_copied_file_is_not_a_new_measurement(study, name, why):
    shutil.copy(first_file(study), first_file(study).with_name(name))
    inventory = take_inventory(study.folder)
    assert len(inventory.attempts) == 2
    assert why in "".join(inventory.unreadable.values())


def test_a_newer_format_is_refused_and_not_measured_again(study):
    first_file(study).chmod(0o644)
    with h5py.File(first_file(study), "r+") as file:
        file.attrs["format_version"] = 2
    with pytest.raises(UserError, match="newer burstlab"):
        take_inventory(study.folder)


@pytest.mark.slow
def test_campaigns_and_designs_are_never_pooled(study):
    fill(Study.open(study.folder, campaign="autumn"), Model())
    edit_config(study.folder, rounds=2, runs=3)
    changed = fill(Study.open(study.folder), Model())
    assert "3 jobs" in analyse(changed)["stragglers"]["statement"]
    reasons = not_analysed(take_inventory(study.folder), changed.wanted())
    assert reasons.keys() == {
        "measurements/autumn",
        str(first_file(study).parent.relative_to(study.folder)),
    }


def test_lowering_runs_hides_nothing(study):
    states = run_states(take_inventory(study.folder), study.wanted()[:1])
    assert [(it.key.run, it.state) for it in states] == [(1, "done"), (2, "done")]


def test_hdf5_takes_no_lock(study):
    """HDF5's own locking would fail against these locks, as it does where flock is missing."""
    analyse(study)
    with first_file(study).open("rb") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        if os.environ.get("HDF5_USE_FILE_LOCKING") is None:
            with pytest.raises(OSError, match="lock"):
                h5py.File(first_file(study))
        assert runfile.read(first_file(study)).header.complete


@pytest.mark.slow
def test_a_study_runs_where_flock_fails(tmp_path):
    study = make_study(tmp_path / "study")
    trace = tmp_path / "trace"
    inject = ["-f", "--seccomp-bpf", "-e", "trace=flock", "-e", "inject=flock:error=ENOLCK"]
    command = [sys.executable, "-P", "-m", "burstlab", "run", study.folder, *until("instances")]
    subprocess.run([need_program("strace"), *inject, "-o", trace, *command], check=True)
    assert "(INJECTED)" in trace.read_text()
    assert (study.folder / "results/tables/instances.csv").exists()


@pytest.mark.slow
def test_a_config_is_never_replaced_or_invented_for_old_measurements(study):
    with pytest.raises(UserError, match="exists already"):
        create_study(study.folder, "quick")
    (study.folder / "config.yaml").unlink()
    assert "has measurements but no config.yaml" in burstlab("run", study.folder, expect=1).stderr


def claimed(study, number=1):
    plan = freeze(study, *survey(study), study.wanted(), f"{number}-test", {}, True)
    return jobs.claim(study.measurements, number, plan, {})


def hand_to(job, **owner):
    record = job.record()
    record["owner"] |= owner
    rewrite(job.folder / "job.json", json.dumps(record).encode())


def test_only_one_claims_a_job(tmp_path):
    study = make_study(tmp_path)
    assert claimed(study).is_running()
    assert claimed(study) is None
    assert [path.name for path in (study.measurements / "_jobs").iterdir()] == ["000001"]


def test_a_process_is_known_by_more_than_its_id():
    child = subprocess.Popen(["sleep", "60"])
    process = Process.with_id(child.pid)
    assert process.is_running()
    assert replace(process, birth="1").is_running() is False
    assert replace(process, boot="earlier").is_running() is False
    assert replace(process, boot="other", host="elsewhere").is_running() is None
    child.kill()
    child.wait()
    assert process.is_running() is False


def test_a_job_on_another_machine_is_not_waited_for_for_ever(tmp_path):
    study = make_study(tmp_path)
    job = claimed(study)
    hand_to(job, host="elsewhere", boot="other")
    assert run_states(take_inventory(tmp_path), study.wanted())[0].state == "running"
    os.utime(job.folder, (0, time.time() - jobs.SILENCE_S - 1))
    (state,) = run_states(take_inventory(tmp_path), study.wanted())
    assert (state.state, state.reason) == ("failed", "the job was killed or crashed")


def test_a_copy_of_a_study_leaves_the_originals_probe_files_alone(tmp_path):
    study = make_study(tmp_path / "original")
    job, folder = claimed(study), tmp_path / "burstlab-job-1-test"
    folder.mkdir()
    journal.Journal(job.folder).add("folder", path=str(folder))
    hand_to(job, birth="1")
    shutil.copytree(study.folder, tmp_path / "copy")
    take_inventory(tmp_path / "copy")
    assert folder.exists()
    take_inventory(study.folder)
    assert not folder.exists()


@pytest.mark.slow
def test_a_torn_journal_gives_up_all_but_its_last_line(tmp_path, monkeypatch):
    study = make_study(tmp_path)
    monkeypatch.setattr(jobs.Job, "close", lambda job, reason: None)
    monkeypatch.setattr(jobs.Job, "ending", lambda job: {"leftovers": [], "failure": "", "at": 0})
    assert probe(study) == ""
    monkeypatch.undo()
    (whole,) = run_files(study)
    (job,) = jobs.list_jobs(study.measurements)
    first_file(study).unlink()
    path = job.folder / journal.FILE_NAME
    path.write_bytes(path.read_bytes()[:-30])
    hand_to(job, birth="1")
    (saved,) = run_files(study)
    assert not saved.header.complete
    assert len(saved.tables["instances"]["instance"]) == 3
    seconds = saved.tables["pairs"]["seconds"]
    assert (seconds == whole.tables["pairs"]["seconds"][: len(seconds)]).all()
    assert probe(study) == ""
    assert [run.header.complete for run in run_files(study)] == [False, True]


def test_a_job_that_was_taken_for_dead_supersedes_what_was_saved_of_it(tmp_path):
    def saved_early(plan, events):
        file_run(study.measurements, assemble(plan, 0, [*events[:2], STOPPED]))

    study = synthetic_study(tmp_path, experiments=PAIRS, runs=1)
    inventory = take_inventory(fill(study, Model(), tamper=saved_early).folder)
    assert [(it.number, it.complete) for it in inventory.attempts] == [(2, True)]
    assert first_file(study).exists()


def test_a_folder_that_cannot_be_listed_is_not_an_empty_one(study, monkeypatch):
    real = os.scandir

    def closed(path):
        if str(path) == str(first_file(study).parent):
            raise PermissionError(errno.EACCES, "Permission denied", path)
        return real(path)

    monkeypatch.setattr(os, "scandir", closed)
    with pytest.raises(UserError, match="ask for access"):
        take_inventory(study.folder)


@pytest.mark.slow
def test_a_damaged_plan_and_an_absent_mount_block_and_lose_nothing(tmp_path):
    job, folder = claimed(make_study(tmp_path)), tmp_path / "mount/burstlab-job-1-test"
    written = journal.Journal(job.folder)
    written.add("folder", path=str(folder))
    written.add("instance", run=0)
    rewrite(job.folder / "plan.json.gz", (job.folder / "plan.json.gz").read_bytes()[:50])
    hand_to(job, birth="1")
    assert "its journal is kept" in take_inventory(tmp_path).jobs[0].failure
    assert (job.folder / journal.FILE_NAME).exists()
    folder.mkdir(parents=True)
    assert probe(Study.open(tmp_path)) == ""
    assert not folder.exists()
