"""The other study's job folders, in a form that nothing here waits for or cleans up after."""

import gzip
import itertools
import json
import shutil
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from burstlab.base.errors import UserError
from burstlab.base.publish import draft_beside, sync_folder, write_new
from burstlab.base.units import counted
from burstlab.formats import plan as plans
from burstlab.formats.documents import encode
from burstlab.formats.plan import JOB_RECORD, RunKey
from burstlab.ledger.inventory import Inventory
from burstlab.ledger.jobs import FOLDER_NAME, Job, list_jobs, running_job
from burstlab.machine.schedulers.base import State
from burstlab.packing.archive import Entry
from burstlab.packing.joining.join import Join
from burstlab.packing.joining.runs import Runs
from burstlab.packing.kept import files_under
from burstlab.packing.outgoing import Outgoing


class _Copy(Job):
    def clear(self, folders: list[str], patience_s: float | None = None) -> list[str]:
        """The probe's files are the other study's to remove."""
        return []


def _link_attempts(key: RunKey, study: Path, scratch: Path) -> None:
    """So that closing a job sees what it had published, and which numbers are taken."""
    first = key.path(Path("measurements"), 1)
    for file in (study / first.parent).glob(first.name.replace(".1.h5", ".*.h5")):
        if not (link := scratch / first.parent / file.name).exists():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(file)


def ended_jobs(join: Join, inventory: Inventory, scratch: Path) -> tuple[list[Job], list[Path]]:
    """Return their jobs that are over, and the run files that killed ones had yet to publish.

    A killed job is closed in a copy under `scratch`."""
    running = {job.job for job in inventory.jobs if job.running}
    ended, left = [], len([*join.theirs.measurements.glob(f"{FOLDER_NAME}/unfinished-*")])
    for job in list_jobs(join.theirs.measurements):
        if (
            name := f"measurements/{FOLDER_NAME}/{job.folder.name}/{JOB_RECORD}"
        ) in join.their_withdrawn:
            continue
        if not (record := job.record()).get("job"):
            join.damaged.append(name)
        elif job.has_ended():
            ended.append(job)
        elif record["job"] in running:
            left += 1
        else:
            copy = _Copy(scratch / "measurements" / FOLDER_NAME / job.folder.name)
            for file in files_under(job.folder):
                (place := copy.folder / file.relative_to(job.folder)).parent.mkdir(
                    0o700, True, True
                )
                shutil.copyfile(file, place)
                shutil.copystat(file, place)
            for run in record.get("runs", []):
                _link_attempts(RunKey(**run), join.theirs.folder, scratch)
            copy.close()
            ended.append(copy)
    if left:
        join.notes.append(
            f"{counted(left, 'job')} of the other study had not ended, so only the runs that were "
            "finished are added; join again for the rest"
        )
    return ended, sorted(f for f in scratch.glob("measurements/[!_]*/*/*.h5") if not f.is_symlink())


def new_jobs(join: Join, theirs: list[Job], runs: Runs) -> dict[str, Job]:
    """Return those that we lack, by their folders here. Each keeps its number if that is free."""
    ours = list_jobs(join.ours.measurements)
    known, taken = {job.record().get("job") for job in ours}, {job.number for job in ours}
    new = [job for job in theirs if runs.jobs.get(name := job.record()["job"], name) not in known]
    if new and running_job(join.ours.folder):  # Only a study's last job is looked at for life.
        raise UserError(f"a job of {join.ours.folder} is queued or running; join once it has ended")
    free = itertools.count(max([*taken, *(job.number for job in new)], default=0) + 1)
    numbers = {next(free) if job.number in taken else job.number: job for job in new}
    return {f"measurements/{FOLDER_NAME}/{n:06d}": numbers[n] for n in sorted(numbers)}


def _as_filed_here(name: str, content: bytes, runs: Runs) -> bytes:
    if name not in (plans.FILE_NAME, JOB_RECORD, "ended.json"):
        return content
    text = gzip.decompress(content) if name == plans.FILE_NAME else content
    document: dict[str, Any] = json.loads(text)
    if name == "ended.json":
        document["leftovers"] = []
    else:
        document["job"] = runs.jobs.get(document["job"], document["job"])
        for run in document["runs"]:
            key = run.get("key", run)
            key |= asdict(runs.key(RunKey(**key)))
    if document == json.loads(text):
        return content
    if name == plans.FILE_NAME:
        return gzip.compress(json.dumps(document).encode(), 3, mtime=0)
    return encode(document)


def _contents(job: Job, runs: Runs, masks: Outgoing) -> Iterator[tuple[str, bytes]]:
    """Yield the job's files without its secrets, as a pack has them."""
    for file in files_under(job.folder):
        name = file.relative_to(job.folder).as_posix()
        entry = masks.entry(Entry(f"measurements/{FOLDER_NAME}/{job.folder.name}/{name}", file))
        if entry and entry.convert and (content := entry.convert(file)) is not None:
            yield name, _as_filed_here(name, content, runs)


def add_job(job: Job, folder: Path, runs: Runs, masks: Outgoing) -> None:
    """Make the job's folder appear whole."""
    contents = dict(_contents(job, runs, masks))
    contents.setdefault("ended.json", encode({"failure": "", "leftovers": [], "at": 0}))
    if job.ticket():  # Otherwise our scheduler would be asked about another cluster's job.
        contents.setdefault("released.json", encode(asdict(State("over"))))
    draft = draft_beside(folder)
    try:
        for name, content in contents.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            write_new(draft / name, content)
        if folder.exists():
            raise UserError("a job was started during the join; join again once it has ended")
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    sync_folder(folder.parent)
