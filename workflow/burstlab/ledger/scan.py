"""Taking the inventory of `measurements/`."""

import contextlib
import fnmatch
import json
import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from burstlab.base.digests import digest
from burstlab.base.errors import UserError
from burstlab.base.progress import track
from burstlab.base.publish import write_if_changed
from burstlab.formats import runfile
from burstlab.formats.masking import SECRETS_FILE
from burstlab.formats.plan import JOB_RECORD, RunKey
from burstlab.ledger.inventory import CACHE, Attempt, Inventory, JobSummary
from burstlab.ledger.jobs import FOLDER_NAME, Job, close_if_dead, list_jobs
from burstlab.ledger.marks import code_mark, content_mark, status_mark
from burstlab.ledger.withdrawals import withdrawn
from burstlab.machine.filesystems.hung import GLANCE_S, Hung, unless_hung

_NAME = re.compile(r".+\.(\d+)\.h5")


def _verify(study: Path, name: str) -> Attempt:
    if not (match := _NAME.fullmatch(name)):
        raise runfile.UnreadableRunFile("its name is not that of a run file")
    run = runfile.verify(study / name)
    belongs = run.header.key.path(Path("measurements"), int(match[1]))
    if belongs != Path(name):
        raise runfile.UnreadableRunFile(f"it was moved or copied here from {belongs}")
    path = study / name
    return Attempt.of(run, int(match[1]), path.stat().st_size, content_mark(path))


@dataclass(frozen=True)
class _Seen:
    """What was read of run files, and of jobs that are over, under their files' sizes and dates."""

    attempts: dict[str, Attempt] = field(default_factory=dict)
    jobs: dict[str, JobSummary] = field(default_factory=dict)

    @classmethod
    def load(cls, study: Path) -> "_Seen":
        with contextlib.suppress(OSError, ValueError, TypeError, KeyError, AttributeError):
            saved = json.loads((study / CACHE).read_text())
            if saved["code"] == code_mark():
                return cls(
                    {mark: Attempt.from_saved(own) for mark, own in saved["attempts"].items()},
                    {mark: JobSummary.from_saved(own) for mark, own in saved["jobs"].items()},
                )
        return cls()


def _run_files(study: Path) -> list[str]:
    """List them from the study. With glob, a folder that cannot be listed would pass for empty."""

    def refuse(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            raise UserError(f"cannot read {error.filename}: {error.strerror}; ask for access")

    paths: list[tuple[str, ...]] = []
    for folder, folders, names in os.walk(study / "measurements", onerror=refuse, followlinks=True):
        parts = Path(folder).relative_to(study).parts
        if len(parts) == 3 or parts[-1] == FOLDER_NAME:
            folders.clear()
        if len(parts) == 3:
            paths += [(*parts, name) for name in fnmatch.filter(names, "[!.]*.h5")]
    return list(map("/".join, sorted(paths)))


def _attempts(
    study: Path, known: dict[str, Attempt], verified: dict[str, Attempt]
) -> tuple[list[Attempt], dict[str, str]]:
    """Fill `verified`. Each file is verified once, and again whenever its size or dates change."""
    gone = withdrawn(study)
    unreadable: dict[str, str] = {}
    new: dict[str, str] = {}
    for name in (name for name in _run_files(study) if name not in gone):
        try:
            mark = f"{name} {status_mark(os.stat(f'{study}/{name}'))}"  # noqa: PTH116
        except FileNotFoundError as error:
            unreadable[name] = str(error)
            continue
        if mark in known:
            verified[mark] = known[mark]
        else:
            new[mark] = name
    for mark, name in track(new.items(), what="Checking", unit="run files") if new else ():
        try:
            verified[mark] = _verify(study, name)
        except (runfile.UnreadableRunFile, FileNotFoundError) as error:
            unreadable[name] = str(error)
    fullest: dict[tuple[RunKey, str, int], Attempt] = {}
    for attempt in sorted(verified.values(), key=lambda a: (-a.instances, a.number, a.path)):
        # Further instances of an imported job may come in a later file.
        part = (attempt.key, attempt.job, attempt.first_instance * attempt.key.imported)
        if (kept := fullest.setdefault(part, attempt)) is not attempt:
            unreadable[attempt.path] = f"it is a copy of {kept.path}, or of its beginning"
    return sorted(fullest.values(), key=lambda a: (a.key.order(), a.number)), unreadable


def _summary(job: Job, study: Path, read_only: bool) -> JobSummary:
    running = job.is_running(read_only)
    record, ending = job.record(), job.ending()
    return JobSummary(
        job=record.get("job", job.folder.name),
        command=record.get("command", ""),
        runs=[RunKey(**run) for run in record.get("runs", [])],
        running=running,
        failure=job.failure(),
        log=job.log.relative_to(study).as_posix(),
        skipped=record.get("skipped", {}),
        leftovers=ending.get("leftovers", []),
    )


def _mark_if_over(job: Job) -> str | None:
    """Return a mark of the job's files, if it is over and only they decide its summary."""
    try:
        with os.scandir(job.folder) as entries:
            files = {entry.name: status_mark(entry.stat()) for entry in entries}
    except OSError:
        return None
    queued = files.keys() & {"ticket.json", "submitting.json"} and "released.json" not in files
    if queued or "ended.json" not in files or SECRETS_FILE in files:
        return None
    return digest(job.folder.name, sorted(files.items()))


def _jobs(
    study: Path, known: dict[str, JobSummary], over: dict[str, JobSummary], read_only: bool
) -> list[JobSummary]:
    """Fill `over`. Unless `read_only`, save what killed jobs journalled."""
    summaries, gone = [], withdrawn(study)
    for job in list_jobs(study / "measurements"):
        if f"measurements/{FOLDER_NAME}/{job.folder.name}/{JOB_RECORD}" in gone:  # Of a join.
            continue
        if mark := _mark_if_over(job):
            summaries.append(over.setdefault(mark, known.get(mark) or _summary(job, study, True)))
            continue
        if not read_only:
            close_if_dead(job)
        summaries.append(_summary(job, study, read_only))
    return summaries


def _with_what_is_left(jobs: list[JobSummary]) -> list[JobSummary]:
    """Drop the leftovers that are gone by now. On a hung file system, all count as still there."""
    paths = [Path(folder) for job in jobs for folder in job.leftovers]
    if not paths:
        return jobs
    try:
        there = unless_hung(paths, lambda: set(filter(os.path.exists, paths)), GLANCE_S)
    except Hung:
        return jobs
    return [replace(job, leftovers=[f for f in job.leftovers if Path(f) in there]) for job in jobs]


def take_inventory(study: Path, read_only: bool = False) -> Inventory:
    """List what the study holds. Unless `read_only`, first save what killed jobs journalled."""
    before, now = _Seen.load(study), _Seen()
    jobs = _jobs(study, before.jobs, now.jobs, read_only)
    attempts, unreadable = _attempts(study, before.attempts, now.attempts)
    if now != before and not read_only:
        with contextlib.suppress(OSError):  # Someone else's study can still be looked at.
            write_if_changed(
                study / CACHE, json.dumps({**vars(now), "code": code_mark()}, default=vars)
            )
    return Inventory(attempts, unreadable, _with_what_is_left(jobs))


def run(study: Path, inventory: Path, command: str, renamed: dict[str, str]) -> None:
    """`command` differs each time, so that Snakemake never skips this step."""
    take_inventory(study).named(renamed).save(inventory)
