"""Emptying a file out of this node's page cache, and checking that it went."""

import ctypes
import mmap
import os
from pathlib import Path

import numpy as np

from burstlab.machine.filesystems.mounts import mount_of

# Others (tmpfs, ZFS, GPFS, BeeGFS, anything on FUSE) keep data where the kernel cannot show it.
_PAGE_CACHE_ONLY = {"ext2", "ext3", "ext4", "xfs", "btrfs", "f2fs", "lustre", "nfs", "nfs4"}
_WINDOW_BYTES = 1 << 34


def resident_pages(path: Path) -> int | None:
    """How many of the file's pages are in memory, or None where that cannot be known."""
    if mount_of(path).type not in _PAGE_CACHE_ONLY:
        return None
    size = path.stat().st_size
    if not size:
        return 0
    with path.open("rb") as file:
        starts = range(0, size, _WINDOW_BYTES)
        counts = [_resident(file.fileno(), at, min(size - at, _WINDOW_BYTES)) for at in starts]
    return None if -1 in counts else sum(counts)


def _resident(descriptor: int, offset: int, size: int) -> int:
    """-1 if the kernel does not say."""
    flags = np.zeros(-(-size // mmap.PAGESIZE), np.uint8)
    with mmap.mmap(descriptor, size, prot=mmap.PROT_READ, offset=offset) as mapped:
        address = np.frombuffer(mapped, np.uint8).ctypes.data
        failed = ctypes.CDLL(None).mincore(
            ctypes.c_void_p(address), ctypes.c_size_t(size), ctypes.c_void_p(flags.ctypes.data)
        )
    return -1 if failed else int(np.count_nonzero(flags & 1))


def evict_and_count(path: Path) -> int | None:
    """Drop the file's clean pages, and return how many are left, where that can be known."""
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return resident_pages(path)


def evict(path: Path) -> bool:
    """Drop the file's clean pages. True only if none is left."""
    return evict_and_count(path) == 0
