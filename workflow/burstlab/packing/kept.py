"""`measurements/` as it stands at one moment, with no job that could look alive in a copy."""

import json
import os
import secrets
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from burstlab.base.errors import UserError
from burstlab.ledger.jobs import FOLDER_NAME, close_dead_jobs, list_jobs
from burstlab.machine.schedulers.base import State
from burstlab.packing.archive import Entry


@dataclass(frozen=True)
class Snapshot:
    entries: list[Entry]
    last_job: int
    unfinished_jobs: list[int]


def files_under(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Links are followed, as analysis follows them. What cannot be read is never passed over."""
    if (real := folder.resolve()) in above:
        raise UserError(f"{folder} is a link to a folder above it; remove it")
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise UserError(f"cannot read {folder}: {error.strerror}; ask for access") from None
    for path in paths:
        if path.name.startswith(".nfs") or path.match(".*.draft"):
            continue
        if path.is_dir():
            yield from files_under(path, (*above, real))
        elif path.is_file():
            yield path
        elif os.path.lexists(path):
            raise UserError(f"{path} is a broken link or a special file; mend it, or remove it")


def snapshot(study: Path) -> Snapshot:
    measurements = study / "measurements"
    close_dead_jobs(measurements)
    for job in list_jobs(measurements):
        job.is_running()  # This records the scheduler's last word on it, as an analysis would.
    # Before the files are listed: a job publishes its runs first, and ends afterwards.
    ended = {job.folder.name: job for job in list_jobs(measurements) if job.has_ended()}
    entries: dict[str, Entry] = {}
    unfinished: set[int] = set()
    mark = secrets.token_hex(4)
    for path in files_under(measurements) if os.path.lexists(measurements) else ():
        parts = list(path.relative_to(study).parts)
        of_job = len(parts) > 3 and parts[1] == FOLDER_NAME and parts[2].isdecimal()
        if of_job and parts[2] not in ended:
            # Under a name that the ledger passes over: a copy must not wait for this job, cancel
            # it, or clear its files away.
            unfinished.add(int(parts[2]))
            parts[2] = f"unfinished-{parts[2]}-{mark}"
        name = "/".join(parts)
        entries[name] = Entry(name, path, live=of_job)
    for number, job in ended.items():
        # Otherwise the copy would ask its own scheduler about another cluster's job.
        if job.ticket():
            name = f"measurements/{FOLDER_NAME}/{number}/released.json"
            entries.setdefault(name, Entry(name, json.dumps(asdict(State("over"))).encode()))
    return Snapshot([*entries.values()], max(map(int, ended), default=0), sorted(unfinished))
