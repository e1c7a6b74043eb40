"""Removing a tree that may hold millions of files."""

import errno
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

_THREADS = 32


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
