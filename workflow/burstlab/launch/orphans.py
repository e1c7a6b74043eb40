"""The processes that mount the image for a rank. They outlive a rank that is killed.

They keep the launcher's pipes open, so it waits for them, and would stay until the next boot.
"""

import contextlib
import ctypes
import os
import signal
from collections.abc import Iterator
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36
_HELPERS = ("squashfuse", "fuse-overlayfs")


def end_helpers() -> None:
    """Kill those that have fallen to this process. Apptainer is the parent of any in use."""
    for listing in Path("/proc/self/task").glob("*/children"):
        with contextlib.suppress(OSError):
            for child in map(int, listing.read_text().split()):
                if Path(f"/proc/{child}/comm").read_text().startswith(_HELPERS):
                    os.kill(child, signal.SIGKILL)
                    os.waitpid(child, 0)


@contextlib.contextmanager
def adopting() -> Iterator[None]:
    """Within the block, descendants that lose their parent become this process's children."""
    prctl = ctypes.CDLL(None).prctl
    prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))
    try:
        yield
    finally:
        end_helpers()
        prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(0))
