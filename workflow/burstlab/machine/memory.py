"""How much memory this process may fill. The page cache counts against a job's cgroup."""

import contextlib
import os
from pathlib import Path


def usable_bytes(root: Path = Path("/")) -> int:
    """Return the node's memory, or the lowest limit of this process's cgroups and those above."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    memberships: list[str] = []
    with contextlib.suppress(OSError):
        memberships = os.fsdecode((root / "proc/self/cgroup").read_bytes()).splitlines()
    for _, controllers, group in (line.split(":", 2) for line in memberships):
        if not controllers:
            mount, names = root / "sys/fs/cgroup", ["memory.max", "memory.high"]
        elif "memory" in controllers.split(","):  # Version 1.
            mount, names = root / "sys/fs/cgroup/memory", ["memory.limit_in_bytes"]
        else:
            continue
        own = Path(group.lstrip("/"))
        for path in (mount / folder / name for folder in (own, *own.parents) for name in names):
            with contextlib.suppress(OSError, ValueError):  # `max` is no limit.
                limits.append(int(path.read_text()))
    return min(limits)
