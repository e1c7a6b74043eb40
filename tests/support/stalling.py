"""`stalling.py STORE MOUNT CONTROL`: a real file system that hangs, or is slow, on request.

While CONTROL/hang exists, no request is answered. The kernel has handed them over by then, so not
even SIGKILL ends the processes that wait. CONTROL/hang-at names the operation at which that begins.
CONTROL/latency holds the seconds that each look at a file takes, one at a time. It stops hanging
by itself after a while, and when its parent has gone.
"""

import os
import sys
import threading
import time
from pathlib import Path

import mfusepy
from throttle import Throttled

LONGEST_HANG_S = 150
METADATA = ("getattr", "statfs", "readdir", "mkdir", "rmdir", "unlink")


def stalling(operation, control):
    hang, trigger, latency = (control / name for name in ("hang", "hang-at", "latency"))
    parent = os.getppid()

    def answer(self, *arguments):
        if trigger.exists() and trigger.read_text() == operation.__name__:
            hang.touch()
            trigger.unlink(missing_ok=True)
        deadline = time.monotonic() + LONGEST_HANG_S
        while hang.exists() and time.monotonic() < deadline and os.getppid() == parent:
            time.sleep(0.05)
        if operation.__name__ == "getattr" and latency.exists():
            with self.one_at_a_time:
                time.sleep(float(latency.read_text() or 0))
        return operation(self, *arguments)

    return answer


class Stalling(Throttled):
    one_at_a_time = threading.Lock()

    def getattr(self, path, fh=None):
        return super().getattr(path) | {"st_ino": self.real(path).lstat().st_ino}

    def readdir(self, path, fh):
        names = super().readdir(path, fh)
        return [(name, {"st_ino": (self.real(path) / name).lstat().st_ino}, 0) for name in names]

    def rename(self, old, new):
        self.real(old).rename(self.real(new))


if __name__ == "__main__":
    store, point, control = map(Path, sys.argv[1:])
    for name in (*METADATA, "create", "open", "write", "read", "fsync"):
        setattr(Stalling, name, stalling(getattr(Stalling, name), control))
    uncached = {"attr_timeout": 0, "entry_timeout": 0, "use_ino": True, "direct_io": True}
    mfusepy.FUSE(Stalling(store, float("inf"), {}), str(point), foreground=True, **uncached)
