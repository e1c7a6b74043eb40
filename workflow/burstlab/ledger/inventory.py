"""What `measurements/` holds: every attempt, readable or not, and every job's outcome."""

import contextlib
import fnmatch
import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from burstlab.base.errors import UserError
from burstlab.base.publish import write_if_changed
from burstlab.formats import runfile
from burstlab.formats.plan import RunKey
from burstlab.ledger.jobs import FOLDER_NAME, close_dead_jobs, list_jobs

CACHE = Path("work/verified.json")
SAVED = Path("work/inventory.json")

_NAME = re.compile(r".+\.(\d+)\.h5")


@dataclass(frozen=True)
class Attempt:
    path: str
    """From the study folder."""
    key: RunKey
    number: int
    job: str
    system: str
    complete: bool
    stopped_because: str
    planned_instances: int
    instances: int
    first_instance: int
    hosts: int
    role: str
    failed_bursts: dict[str, int]
    """By where they failed and with what error."""
    start: float
    end: float

    @classmethod
    def of(cls, run: runfile.RunFile, number: int) -> "Attempt":
        header, pairs = run.header, run.tables["pairs"]
        return cls(
            path=header.key.path(Path("measurements"), number).as_posix(),
            key=header.key,
            number=number,
            job=header.job,
            system=header.system,
            complete=header.complete,
            stopped_because=header.stopped_because,
            planned_instances=header.planned_instances,
            instances=len(run.tables["instances"]["instance"]),
            first_instance=int(run.tables["instances"]["instance"].min()),
            hosts=header.hosts,
            role=str(run.tables["instances"]["role"][0]),
            failed_bursts=run.failed_bursts(),
            start=float(pairs["start"].min()),
            end=float((pairs["start"] + pairs["seconds"]).max()),
        )


@dataclass(frozen=True)
class JobOutcome:
    job: str
    command: str
    runs: list[RunKey]
    running: bool
    failure: str
    log: str
    skipped: dict[str, str]
    """The experiments that the site could not do at the time, with the reasons."""
    leftovers: list[str]


@dataclass(frozen=True)
class Inventory:
    attempts: list[Attempt]
    unreadable: dict[str, str]
    jobs: list[JobOutcome]

    def satisfied(self) -> set[RunKey]:
        return {attempt.key for attempt in self.attempts if attempt.complete}

    def attempts_of(self, campaign: str, designs: dict[str, str], imports: str) -> list[Attempt]:
        """What an analysis covers. `designs` has the design hash of each experiment, and `imports`
        stands in its place for imported runs."""
        return [
            attempt
            for attempt in self.attempts
            if attempt.key.campaign == campaign
            and attempt.key.design in (designs.get(attempt.key.experiment), imports)
        ]

    def with_imports(self, wanted: Sequence[RunKey], campaign: str, imports: str) -> list[RunKey]:
        imported = (attempt.key for attempt in self.attempts_of(campaign, {}, imports))
        return [*wanted, *dict.fromkeys(imported)]

    def save(self, study: Path) -> None:
        write_if_changed(study / SAVED, json.dumps(self, default=vars))

    @classmethod
    def load(cls, study: Path) -> "Inventory":
        saved = json.loads((study / SAVED).read_text())
        return cls(
            [_attempt(fields) for fields in saved["attempts"]],
            saved["unreadable"],
            [JobOutcome(**job | {"runs": _keys(job["runs"])}) for job in saved["jobs"]],
        )


def _keys(runs: list[dict[str, Any]]) -> list[RunKey]:
    return [RunKey(**run) for run in runs]


def _attempt(fields: dict[str, Any]) -> Attempt:
    fields["key"] = RunKey(**fields["key"])
    return Attempt(**fields)


def _verify(study: Path, name: str) -> Attempt:
    match = _NAME.fullmatch(name)
    if not match:
        raise runfile.UnreadableRunFile("its name is not that of a run file")
    run = runfile.verify(study / name)
    belongs = run.header.key.path(Path("measurements"), int(match[1]))
    if belongs != Path(name):
        raise runfile.UnreadableRunFile(f"it was moved or copied here from {belongs}")
    return Attempt.of(run, int(match[1]))


def _read_cache(study: Path) -> dict[str, Attempt]:
    try:
        return {mark: _attempt(it) for mark, it in json.loads((study / CACHE).read_text()).items()}
    except (OSError, ValueError, TypeError, KeyError, AttributeError):
        return {}


def _run_files(measurements: Path) -> list[Path]:
    """A folder that cannot be listed must not pass for an empty one, as it would with glob."""

    def refuse(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            raise UserError(f"cannot read {error.filename}: {error.strerror}; ask for access")

    found: list[Path] = []
    for folder, folders, names in os.walk(measurements, onerror=refuse, followlinks=True):
        depth = len(Path(folder).relative_to(measurements).parts)
        if depth == 2 or Path(folder).name == FOLDER_NAME:
            folders.clear()
        if depth == 2:
            found += [Path(folder, name) for name in fnmatch.filter(names, "[!.]*.h5")]
    return sorted(found)


def _attempts(study: Path) -> tuple[list[Attempt], dict[str, str]]:
    """Each file is verified once, and again whenever its size or dates change."""
    known = _read_cache(study)
    verified: dict[str, Attempt] = {}
    unreadable: dict[str, str] = {}
    for path in _run_files(study / "measurements"):
        name = path.relative_to(study).as_posix()
        try:
            status = path.stat()
            mark = f"{name} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
            verified[mark] = known.get(mark) or _verify(study, name)
        except (runfile.UnreadableRunFile, FileNotFoundError) as error:
            unreadable[name] = str(error)
    if verified != known:
        with contextlib.suppress(OSError):  # Someone else's study can still be looked at.
            write_if_changed(study / CACHE, json.dumps(verified, default=vars))
    fullest: dict[tuple[RunKey, str, int], Attempt] = {}
    for attempt in sorted(verified.values(), key=lambda it: (-it.instances, it.number)):
        # Further instances of an imported job may come in a later file.
        part = (attempt.key, attempt.job, attempt.first_instance * attempt.key.imported)
        if (kept := fullest.setdefault(part, attempt)) is not attempt:
            unreadable[attempt.path] = f"it is a copy of {kept.path}, or of its beginning"
    return sorted(fullest.values(), key=lambda it: (it.key.order(), it.number)), unreadable


def take_inventory(study: Path) -> Inventory:
    """First saves whatever killed jobs left in their journals."""
    measurements = study / "measurements"
    close_dead_jobs(measurements)
    jobs = []
    for job in list_jobs(measurements):
        running = job.is_running()
        record, ending = job.record(), job.ending()
        jobs.append(
            JobOutcome(
                job=record.get("job", job.folder.name),
                command=record.get("command", ""),
                runs=_keys(record.get("runs", [])),
                running=running,
                failure=job.failure(),
                log=job.log.relative_to(study).as_posix(),
                skipped=record.get("skipped", {}),
                leftovers=[path for path in ending.get("leftovers", []) if Path(path).exists()],
            )
        )
    return Inventory(*_attempts(study), jobs)
