"""The kernel's counters for local disks, which see everybody's traffic."""

import os
from collections.abc import Iterable
from pathlib import Path

from burstlab.machine.filesystems.mounts import mount_of

_SECTOR_BYTES = 512
"""Whatever the disk's own sectors are."""
_SECTORS_READ, _SECTORS_WRITTEN = 2, 6


def _counter_of(root: Path) -> Path | None:
    number = root.stat().st_dev
    # Btrfs gives its files a device number of its own, and names the real one as its source.
    if not os.major(number) and (source := Path(mount_of(root).source)).is_block_device():
        number = source.stat().st_rdev
    counter = Path(f"/sys/dev/block/{os.major(number)}:{os.minor(number)}/stat")
    return counter if counter.exists() else None


def counters_of(roots: Iterable[Path]) -> list[Path]:
    """Return a counter for each disk, and none unless all of the directories are on local disks."""
    try:
        counters = set(map(_counter_of, roots))
    except OSError:
        return []
    return [] if None in counters else sorted(filter(None, counters))


def bytes_moved(counters: Iterable[Path]) -> int:
    """Return the bytes read and written since boot; 0 if that is unknown."""
    try:
        rows = [counter.read_text().split() for counter in counters]
        sectors = sum(int(row[_SECTORS_READ]) + int(row[_SECTORS_WRITTEN]) for row in rows)
        return sectors * _SECTOR_BYTES
    except (OSError, ValueError, IndexError):
        return 0
