"""Taking the inventory of `measurements/`."""

import contextlib
import fnmatch
import json
import os
import re
from dataclasses import replace
from pathlib import Path

from burstlab.base.errors import UserError
from burstlab.base.publish import write_if_changed
from burstlab.formats import runfile
from burstlab.formats.plan import RunKey
from burstlab.ledger.inventory import CACHE, Attempt, Inventory, JobSummary
from burstlab.ledger.jobs import FOLDER_NAME, Job, close_dead_jobs, list_jobs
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
    return Attempt.of(run, int(match[1]))


def _read_cache(study: Path) -> dict[str, Attempt]:
    try:
        saved = json.loads((study / CACHE).read_text())
        return {mark: Attempt.from_saved(fields) for mark, fields in saved.items()}
    except (OSError, ValueError, TypeError, KeyError, AttributeError):
        return {}


def _run_files(measurements: Path) -> list[Path]:
    """List the run files. With glob, a folder that cannot be listed would pass for empty."""

    def refuse(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            raise UserError(f"cannot read {error.filename}: {error.strerror}; ask for access")

    paths: list[Path] = []
    for folder, folders, names in os.walk(measurements, onerror=refuse, followlinks=True):
        depth = len(Path(folder).relative_to(measurements).parts)
        if depth == 2 or Path(folder).name == FOLDER_NAME:
            folders.clear()
        if depth == 2:
            paths += [Path(folder, name) for name in fnmatch.filter(names, "[!.]*.h5")]
    return sorted(paths)


def _attempts(study: Path, read_only: bool) -> tuple[list[Attempt], dict[str, str]]:
    """Each file is verified once, and again whenever its size or dates change."""
    known, gone = _read_cache(study), withdrawn(study)
    verified: dict[str, Attempt] = {}
    unreadable: dict[str, str] = {}
    for path in _run_files(study / "measurements"):
        name = path.relative_to(study).as_posix()
        if name in gone:
            continue
        try:
            status = path.stat()
            mark = f"{name} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
            verified[mark] = known.get(mark) or _verify(study, name)
        except (runfile.UnreadableRunFile, FileNotFoundError) as error:
            unreadable[name] = str(error)
    if verified != known and not read_only:
        with contextlib.suppress(OSError):  # Someone else's study can still be looked at.
            write_if_changed(study / CACHE, json.dumps(verified, default=vars))
    fullest: dict[tuple[RunKey, str, int], Attempt] = {}
    for attempt in sorted(verified.values(), key=lambda a: (-a.instances, a.number)):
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


def _with_what_is_left(jobs: list[JobSummary]) -> list[JobSummary]:
    """Drop the leftovers that are gone by now. On a hung file system, all count as still there."""
    paths = [Path(folder) for job in jobs for folder in job.leftovers]
    try:
        there = unless_hung(paths, lambda: set(filter(os.path.exists, paths)), GLANCE_S)
    except Hung:
        return jobs
    return [replace(job, leftovers=[f for f in job.leftovers if Path(f) in there]) for job in jobs]


def take_inventory(study: Path, read_only: bool = False) -> Inventory:
    """List what the study holds. Unless `read_only`, first save what killed jobs journalled."""
    if not read_only:
        close_dead_jobs(study / "measurements")
    jobs = [_summary(job, study, read_only) for job in list_jobs(study / "measurements")]
    return Inventory(*_attempts(study, read_only), _with_what_is_left(jobs))


def run(study: Path, inventory: Path, command: str, renamed: dict[str, str]) -> None:
    """`command` differs each time, so that Snakemake never skips this step."""
    take_inventory(study).named(renamed).save(inventory)
