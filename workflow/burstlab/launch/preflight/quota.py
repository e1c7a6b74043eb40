"""Quotas on Lustre, from `lfs quota`. It runs on the login node, where there is an `lfs`."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from burstlab.base.commands import ask

# After the mount point: used, soft limit, hard limit and grace, for KiB and then for files.
_COLUMNS = r"\[?(\d+)\*?\]?\s+(\d+)\s+(\d+)\s+\S+"
_ROW = re.compile(rf"\s{_COLUMNS}\s+{_COLUMNS}")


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


def quota_room(path: Path) -> dict[str, Room]:
    """By kind of quota, for those that `lfs` reports. Raises CommandFailed without `lfs`."""
    status = path.stat()
    group = status.st_gid if status.st_mode & 0o2000 else os.getgid()
    owners = {"user": ("-u", os.getuid()), "group": ("-g", group)}
    project = ask(["lfs", "project", "-d", path], 20).output.split()
    if project and project[0].isdecimal() and int(project[0]):
        owners["project"] = ("-p", int(project[0]))
    found = {
        kind: parse_quota(ask(["lfs", "quota", "-q", *owner, path], 20).output)
        for kind, owner in owners.items()
    }
    return {kind: room for kind, room in found.items() if room}
