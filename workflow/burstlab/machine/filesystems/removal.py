"""Removing many files, or large ones."""

import errno
import os
import shutil
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

_THREADS = 32
_MUCH_BYTES, _PATIENCE_S, _LONGEST_S = 8 << 30, 15, 600


def _empty(folder: str) -> list[str]:
    """Remove a directory's files and empty directories, and return the other directories."""
    full = []
    with os.scandir(folder) as entries:
        for entry in entries:
            try:
                (os.rmdir if entry.is_dir(follow_symlinks=False) else os.unlink)(entry.path)
            except OSError as error:  # Any other is met again at the end.
                if error.errno == errno.ENOTEMPTY:
                    full.append(entry.path)
    return full


def remove_tree(top: Path) -> None:
    """Each directory gets one thread, since Linux changes a directory for one call at a time."""
    waiting = [] if top.is_symlink() else _empty(str(top))
    with ThreadPoolExecutor(_THREADS) as pool:
        while waiting:
            waiting = [folder for full in pool.map(_empty, waiting) for folder in full]
    shutil.rmtree(top)


def wait_for_space(
    path: Path, free_before: int, removed_bytes: int, must_stop: Callable[[], object]
) -> None:
    """Wait while the space of removed files comes back. Lustre frees it after `unlink` returns.

    Others may be filling it meanwhile, so this also ends once a hundredth more takes too long."""
    began = rose_at = time.monotonic()
    freed = 0
    while removed_bytes >= _MUCH_BYTES and not must_stop():
        now, latest = time.monotonic(), shutil.disk_usage(path).free - free_before
        if latest >= freed + removed_bytes / 100:
            rose_at, freed = now, latest
        if (
            latest >= 0.95 * removed_bytes
            or now - rose_at > _PATIENCE_S
            or now - began > _LONGEST_S
        ):
            return
        time.sleep(1)
