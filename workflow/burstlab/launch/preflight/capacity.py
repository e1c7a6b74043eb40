"""Whether there are space, inodes and quota for the whole study."""

import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from burstlab.base.commands import CommandFailed, ask
from burstlab.base.units import format_size
from burstlab.design.cost import Schedule
from burstlab.formats.plan import Storage
from burstlab.launch.preflight.result import Result
from burstlab.machine.filesystems.registry import open_backend

# After the mount point: used, soft limit, hard limit and grace, for KiB and then for files.
_COLUMNS = r"\[?(\d+)\*?\]?\s+(\d+)\s+(\d+)\s+\S+"
_ROW = re.compile(rf"\s{_COLUMNS}\s+{_COLUMNS}")


def capacity(storage: Storage, whole: Schedule) -> Iterator[Result]:
    roots = open_backend(storage).roots()
    files = whole.peak_files
    free, needed = min(shutil.disk_usage(root).free for root in roots), whole.peak_bytes
    amounts = f"{format_size(free)} free, and the study needs {format_size(needed)} at a time"
    if free >= needed or len({root.stat().st_dev for root in roots}) > 1:
        yield Result("space", "ok", amounts)
    else:
        yield Result("space", "failed", f"{amounts}; free some, or use smaller sizes")
    # A file system that allocates inodes as it goes reports none at all.
    inodes = min((fs.f_favail for fs in map(os.statvfs, roots) if fs.f_files), default=None)
    if inodes is None:
        yield Result("inodes", "not checked", "the file system reports no limit")
    elif inodes > files:
        yield Result("inodes", "ok", f"{inodes:,} free, and the study needs {files:,} at a time")
    else:
        fix = "remove some files, or ask for fewer"
        yield Result("inodes", "failed", f"{inodes:,} free, and the study needs {files:,}; {fix}")
    yield _quota(storage, needed, files)


@dataclass(frozen=True)
class Room:
    """What is left under the tighter of the two limits. Infinite where there is none."""

    bytes: float
    files: float


def parse_quota(output: str) -> Room | None:
    if not (row := _ROW.search(output)):
        return None
    numbers = [int(number) for number in row.groups()]
    kib, files = (
        min(filter(None, limits), default=float("inf")) - used
        for used, *limits in (numbers[:3], numbers[3:])
    )
    return Room(1024 * kib, files)


def _quota_room(path: Path) -> dict[str, Room]:
    """Return the room under each kind of quota that `lfs` reports, here on the login node."""
    status = path.stat()
    group = status.st_gid if status.st_mode & 0o2000 else os.getgid()
    owners = {"user": ("-u", os.getuid()), "group": ("-g", group)}
    project = ask(["lfs", "project", "-d", path], 20).output.split()
    if project and project[0].isdecimal() and int(project[0]):
        owners["project"] = ("-p", int(project[0]))
    answers = (ask(["lfs", "quota", "-q", *owner, path], 20).output for owner in owners.values())
    rooms = zip(owners, map(parse_quota, answers), strict=True)
    return {kind: room for kind, room in rooms if room}


def _quota(storage: Storage, needed: int, files: int) -> Result:
    try:
        rooms = _quota_room(Path(storage.path)) if storage.backend == "lustre" else {}
    except CommandFailed:  # There may be no `lfs`.
        rooms = {}
    if not rooms:
        return Result("quota", "not checked", "it is read only on Lustre, through `lfs quota`")
    for kind, room in rooms.items():
        if room.bytes < needed or room.files < files:
            needs = f"the {format_size(needed)} and {files:,} files that the study needs at a time"
            detail = f"the {kind} quota leaves less than {needs}; free some, or ask for more"
            return Result("quota", "failed", detail)
    return Result("quota", "ok", f"there is room under the {' and '.join(rooms)} quota")
