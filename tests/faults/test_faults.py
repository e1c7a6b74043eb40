"""A few trials of each kind from benchmarks/faults.py, and faults that chance seldom finds."""

import os
import signal
from random import Random

import pytest

from burstlab.base.errors import UserError
from burstlab.base.messages import ERROR_PREFIX
from burstlab.base.publish import draft_beside, remove_old_drafts
from burstlab.base.space import no_space
from burstlab.bursts.importing import filing
from burstlab.bursts.importing.pairs import read_pairs
from burstlab.bursts.pairs import read_frame
from burstlab.cli.imports import import_pairs
from burstlab.ledger.jobs import Job, list_jobs
from burstlab.ledger.scan import take_inventory
from faults import kinds_of_trial
from soak import imports, probes
from soak.children import Child, command
from soak.disks import own_disk
from support.kept import copy_of_format_1
from support.studies import until
from support.workflow import table_of

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def trials(tmp_path_factory):
    return kinds_of_trial(tmp_path_factory.mktemp("undisturbed"), probes.probe_step)


def strike(trial, name, folder, times=1):
    """A fault that comes after the command has ended proves nothing, and does not count."""
    for seed in range(20):
        (folder / str(seed)).mkdir()
        if not (times := times - trial(folder / str(seed), Random(f"{name} {seed}"))):
            return
    pytest.fail("the fault did not strike")


@pytest.mark.parametrize("fault", ["killed", "disk full", "overtaken"])
@pytest.mark.parametrize("kind", imports.KINDS)
def test_an_import_recovers(trials, tmp_path, kind, fault):
    name = f"import {kind}, {fault}"
    strike(trials[name], name, tmp_path)


@pytest.mark.parametrize(
    "name",
    [
        *("ranks killed", "ledger killed", "driver killed with groups", "full under both"),
        *("two drivers", "driver beside an import"),
    ],
)
def test_a_job_recovers(trials, tmp_path, name):
    strike(trials[name], name, tmp_path)


def test_a_launcher_is_known_though_its_driver_dies_at_once(tmp_path):
    it = probes.Measuring(tmp_path, probes.probe_step)

    def work():
        own, note = os.getpid(), Job.note_launcher
        Job.note_launcher = lambda *given: (
            os.kill(own, signal.SIGKILL) if os.getpid() == own else note(*given)
        )
        probes.probe_step(it.study)()

    assert Child(work, tmp_path / "log").wait() == -signal.SIGKILL
    it.recovers()
    assert len(list_jobs(it.study / "measurements")) == 1


def test_a_killed_jobs_files_make_room_for_its_journal(tmp_path):
    with own_disk(tmp_path / "disk") as disk:
        study = copy_of_format_1(disk.point / "study")
        job = list_jobs(study / "measurements")[-1]
        journal = job.folder / "journal.jsonl"
        journal.write_text(journal.read_text().replace("/srv/scratch", str(disk.point)))
        (own := disk.point / "a" / f"burstlab-job-{job.record()['job']}").mkdir(parents=True)
        (own / "burst").write_bytes(bytes(1 << 20))
        disk.leave(0)
        job.close()
        assert not own.exists()
        assert [it.complete for it in take_inventory(study).attempts if it.key.run == 2] == [False]


def test_a_full_disk_under_the_analysis_gets_one_message_and_spoils_no_table(tmp_path):
    with own_disk(tmp_path / "disk") as disk:
        study = copy_of_format_1(disk.point / "study")
        analyse = command("analyse", study, *until("collect"))
        take_inventory(study)
        disk.leave(75)
        child = Child(analyse, tmp_path / "log")
        assert child.wait() == 1
        told = [it for it in child.log.read_text().splitlines() if it.startswith(ERROR_PREFIX)]
        assert told == [ERROR_PREFIX + no_space(study)]
        disk.make_room()
        Child(analyse, tmp_path / "log").succeeds()
        attempts = read_frame(study / "results/pairs.h5", "attempts")
        assert len(attempts) == len(take_inventory(study).attempts)
        assert sorted(table_of(study, "targets")["target"]) == ["a", "b", "t0", "t1"]


def test_two_imports_at_once_cannot_give_one_run_two_contents(tmp_path, monkeypatch):
    study, ours = tmp_path / "study", imports.write_input("pairs", tmp_path, 0)
    (theirs := tmp_path / "theirs.csv").write_text(ours.read_text().replace("1048576", "4096"))

    def overtaken(*arguments):
        monkeypatch.undo()
        import_pairs(study, [theirs], None, None)
        return filing.Builder(*arguments)

    monkeypatch.setattr(filing, "Builder", overtaken)
    with pytest.raises(UserError, match="another import added"):
        filing.import_sources(study, [read_pairs(ours, "UTC", print)])
    assert len(list(study.glob("measurements/*/*/*.h5"))) == 2


def test_only_abandoned_drafts_are_removed(tmp_path):
    table = tmp_path / "tables/instances.csv"
    old, new = draft_beside(table), draft_beside(table)
    for path in (table, old, new):
        path.touch()
    for path in (table, old):
        os.utime(path, (0, 0))
    remove_old_drafts(tmp_path)
    assert set(table.parent.iterdir()) == {table, new}
