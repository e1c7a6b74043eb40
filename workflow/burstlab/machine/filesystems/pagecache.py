"""Emptying a file out of this node's page cache, and checking that it went."""

import ctypes
import mmap
import os
from pathlib import Path

import numpy as np

from burstlab.machine.filesystems.mounts import mount_of

# Others (tmpfs, ZFS, GPFS, BeeGFS, anything on FUSE) keep data where the kernel cannot show it.
_PAGE_CACHE_ONLY = {"ext2", "ext3", "ext4", "xfs", "btrfs", "f2fs", "lustre", "nfs", "nfs4"}


def resident_pages(path: Path) -> int | None:
    """How many of the file's pages are in memory, or None where that cannot be known."""
    if mount_of(path).type not in _PAGE_CACHE_ONLY:
        return None
    size = path.stat().st_size
    if not size:
        return 0
    flags = np.zeros(-(-size // mmap.PAGESIZE), np.uint8)
    with path.open("rb") as file, mmap.mmap(file.fileno(), size, prot=mmap.PROT_READ) as mapped:
        address = np.frombuffer(mapped, np.uint8).ctypes.data
        failed = ctypes.CDLL(None).mincore(
            ctypes.c_void_p(address), ctypes.c_size_t(size), ctypes.c_void_p(flags.ctypes.data)
        )
    return None if failed else int(np.count_nonzero(flags & 1))


def evict(path: Path) -> bool:
    """Drop the file's clean pages. True only if none is left."""
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return resident_pages(path) == 0
