"""What a study keeps of Darshan logs and of their jobs, as frames."""

import fnmatch
import hashlib
import hmac
import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import pandas as pd

from burstlab.ledger.kept import DamagedFile
from burstlab.topics.darshan import format as schema
from burstlab.topics.darshan.format import (
    DAOS_COUNTS,
    GROUP_COLUMNS,
    LATER_COUNTS,
    LATER_GROUP_COLUMNS,
    TARGET_COLUMNS,
    Row,
)
from burstlab.topics.darshan.kept import LOGS, PROJECTS, SACCT, kept_files
from burstlab.topics.darshan.scheduled import each_run_once

KEY_FILE = "anonymise.key"
"""Beside `measurements/` and `results/`, so that either can be handed on without it."""
_SACCT_TYPES = dict.fromkeys(("job", "alias", "step", "project", "user"), "str")
_SACCT_TYPES |= dict.fromkeys(("nodes", "tasks", "cores", "start", "seconds", "file"), "float")
_SACCT_TYPES |= dict.fromkeys(("zoned", "import_again"), "bool")
Files = Sequence[str]
"""The kept files to read, from the study folder; all of them if none is named."""
_MAP_TYPES = {"by": "str", "name": "str", "project": "str", "nodes": "float"}
_OF_A_RUN = (
    *("job", "uid", "executable", "start", "nprocs", "posix_time_slowest_s"),
    *("posix_bytes_read", "posix_bytes_written", "stdio_time_slowest_s"),
    *("stdio_bytes_read", "stdio_bytes_written"),
)


@dataclass(frozen=True)
class Pseudonyms:
    """Keyed, since anyone could hash every user id. Without a key, names stay as they are."""

    key: bytes = b""

    @classmethod
    def of_study(cls, study: Path) -> "Pseudonyms":
        try:
            return cls((study / KEY_FILE).read_bytes().strip())
        except (FileNotFoundError, PermissionError):
            return cls()

    def __call__(self, kind: str, name: str) -> str:
        if not (self.key and name):
            return name
        message = f"{kind} {name}".encode(errors="replace")
        return f"{kind}-{hmac.new(self.key, message, hashlib.sha256).hexdigest()[:12]}"

    @property
    def mark(self) -> str:
        return self("key", "mark") if self.key else ""


@dataclass(frozen=True)
class Kept:
    logs: pd.DataFrame
    groups: pd.DataFrame
    targets: pd.DataFrame
    """These two have a column `row`, the index of `logs`."""
    unreadable: list[str]


def _rows(study: Path, kind: str, unreadable: list[str], files: Files) -> Iterator[Row]:
    """Yield the rows, each with the number of its `file` and whether to `import_again`."""
    for number, name in enumerate(fnmatch.filter(files or kept_files(study), f"*-{kind}.*")):
        try:
            header, rows = schema.read(study / name)
        except DamagedFile:
            unreadable.append(name)
        else:
            about = {"file": number, "import_again": schema.is_outdated(header)}
            yield from (row | about for row in rows)


def _run_of(log: Row) -> Hashable:
    """Return what is the same in two logs of one run, such as a log and `darshan-convert`'s copy.

    That is not `run_s`, which counts a second more in the older formats. Logs without time in I/O
    cannot be told from their siblings in a task farm, so they go by their checksums.
    """
    if not log["posix_time_slowest_s"] + log["stdio_time_slowest_s"] > 0:
        return str(log["sha256"])
    return tuple(log[name] for name in _OF_A_RUN)


def read_logs(study: Path, files: Files = ()) -> Kept:
    """Read the logs in the order of import, without the groups and targets of a copy. A log
    that was read again keeps its place and its name. `first_row` is that of a copy's original."""
    names: dict[tuple[str, str], Row] = {}
    readings: dict[str, Row] = {}
    unreadable: list[str] = []
    for log in _rows(study, LOGS, unreadable, files):
        del log["file"]
        names.setdefault((log["sha256"], log["log"]), {key: log[key] for key in ("log", "user")})
        if readings.setdefault(log["sha256"], log)["import_again"]:
            readings[log["sha256"]] = log
    of_run: dict[Hashable, Row] = {}
    for log in readings.values():
        if of_run.setdefault(_run_of(log), log)["import_again"] and not log["import_again"]:
            of_run[_run_of(log)] = log
    lacking = dict.fromkeys(LATER_COUNTS, math.nan) | dict.fromkeys(DAOS_COUNTS, 0) | {"doubts": ""}
    unknown, width = [None] * len(LATER_GROUP_COLUMNS), 1 + len(GROUP_COLUMNS)
    logs, groups, targets, first = [], [], [], dict[Hashable, tuple[int, str]]()
    for row, ((checksum, name), own) in enumerate(names.items()):
        reading = of_run[run := _run_of(readings[checksum])]
        groups += [(row, *group, *unknown)[:width] for group in reading.pop("groups", ())]
        targets += [(row, *target) for target in reading.pop("targets", ())]
        first_row, original = first.setdefault(run, (row, name))
        copy = {"first_row": first_row, "copy_of": None if first_row == row else original}
        logs.append(lacking | reading | own | copy | {"sha256": checksum})
    return Kept(
        pd.DataFrame(logs),
        pd.DataFrame(groups, columns=["row", *GROUP_COLUMNS]),
        pd.DataFrame(targets, columns=["row", *TARGET_COLUMNS]),
        unreadable,
    )


def read_sacct(study: Path, unreadable: list[str], files: Files = ()) -> pd.DataFrame:
    """Read the jobs. `zoned` says whether a start's zone is known; if not, it is read as UTC."""
    rows = pd.DataFrame(_rows(study, SACCT, unreadable, files), columns=list(_SACCT_TYPES))
    return each_run_once(rows.assign(zoned=rows["zoned"].eq(True)).astype(_SACCT_TYPES))


def read_map(study: Path, unreadable: list[str], files: Files = ()) -> pd.DataFrame:
    rows = pd.DataFrame(_rows(study, PROJECTS, unreadable, files), columns=list(_MAP_TYPES))
    return rows.astype(_MAP_TYPES).groupby(["by", "name"], sort=False).last().reset_index()


def probed_mounts(
    study: Path, seen: Sequence[str], configured: Sequence[str], path: str | None
) -> list[str]:
    """Return those of the mount points `seen` in logs at which the study's file system was."""
    hidden = Pseudonyms.of_study(study)

    def matches(mount: PurePosixPath) -> list[str]:
        return [name for name in seen if name in (str(mount), hidden("mount", str(mount)))]

    if configured:
        return [name for mount in configured for name in matches(PurePosixPath(mount))]
    if not path:
        return []
    place = PurePosixPath((study / Path(path).expanduser()).absolute())
    # Every path is under /, which is seldom the file system in question.
    return next(filter(None, map(matches, [place, *place.parents][:-1])), [])
