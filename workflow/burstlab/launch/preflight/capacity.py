"""Whether there are space, inodes and quota for the whole study."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from burstlab.base.commands import CommandFailed
from burstlab.base.units import format_size
from burstlab.design.cost import Schedule
from burstlab.formats.plan import Storage
from burstlab.launch.preflight.quota import quota_room
from burstlab.launch.preflight.result import Result
from burstlab.machine.filesystems.registry import open_backend


def capacity(storage: Storage, whole: Schedule) -> Iterator[Result]:
    roots = open_backend(storage).roots()
    files = max(
        (
            sum((len(f.targets) or 1) + it.creates for f in it.files)
            for c in whole.costs.values()
            for it in c.sweep
        ),
        default=0,
    )
    free, needed = min(shutil.disk_usage(root).free for root in roots), whole.peak_bytes
    amounts = f"{format_size(free)} free, and the study needs {format_size(needed)} at a time"
    if free >= needed or len({root.stat().st_dev for root in roots}) > 1:
        yield Result("space", "ok", amounts)
    else:
        yield Result("space", "failed", f"{amounts}; free some, or use smaller sizes")
    # A file system that allocates inodes as it goes reports none at all.
    inodes = min((it.f_favail for it in map(os.statvfs, roots) if it.f_files), default=None)
    if inodes is None:
        yield Result("inodes", "not checked", "the file system reports no limit")
    elif inodes > files:
        yield Result("inodes", "ok", f"{inodes:,} free, and the study needs {files:,} at a time")
    else:
        fix = "remove some files, or use fewer clients"
        yield Result("inodes", "failed", f"{inodes:,} free, and the study needs {files:,}; {fix}")
    yield _quota(storage, needed, files)


def _quota(storage: Storage, needed: int, files: int) -> Result:
    try:
        rooms = quota_room(Path(storage.path)) if storage.backend == "lustre" else {}
    except CommandFailed:
        rooms = {}
    if not rooms:
        return Result("quota", "not checked", "it is read only on Lustre, through `lfs quota`")
    for kind, room in rooms.items():
        if room.bytes < needed or room.files < files:
            detail = (
                f"the {kind} quota leaves less than the {format_size(needed)} and {files:,} files "
                "that the study needs at a time; free some, or ask for more"
            )
            return Result("quota", "failed", detail)
    return Result("quota", "ok", f"there is room under the {' and '.join(rooms)} quota")
