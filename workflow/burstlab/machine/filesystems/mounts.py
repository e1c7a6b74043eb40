"""The mount that holds a path."""

import re
from dataclasses import dataclass
from pathlib import Path

MOUNTINFO = Path("/proc/self/mountinfo")

# Apptainer sets these on every bind, so they say nothing about the site's mount.
_ADDED_BY_CONTAINERS = ("nosuid", "nodev")


@dataclass(frozen=True)
class Mount:
    type: str = "unknown"
    source: str = "unknown"
    options: str = "unknown"


def _unescape(field: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), field)


def mount_of(path: Path, mountinfo: Path = MOUNTINFO) -> Mount:
    return mount_above(path.resolve(), mountinfo)[1]


def mount_above(path: Path, mountinfo: Path = MOUNTINFO) -> tuple[Path, Mount]:
    """The deepest mount above a resolved path, and its point. It touches neither.

    Of two on one point, the later hides the earlier.
    """
    try:
        lines = mountinfo.read_text(errors="replace").splitlines()
    except OSError:
        return path, Mount()
    deepest, depth = Mount(), 0
    for line in lines:
        own, _, shared = line.partition(" - ")
        point, mount_options = own.split(" ")[4:6]
        kind, source, filesystem_options = shared.split(" ")[:3]
        mounted_at = Path(_unescape(point))
        if path.is_relative_to(mounted_at) and len(mounted_at.parts) >= depth:
            options = dict.fromkeys(f"{mount_options},{filesystem_options}".split(","))
            kept = ",".join(option for option in options if option not in _ADDED_BY_CONTAINERS)
            deepest = Mount(kind, _unescape(source), _unescape(kept))
            depth = len(mounted_at.parts)
    return Path(*path.parts[: depth or None]), deepest
