"""`throttle.py STORE MOUNT BYTES_PER_S [LIMITS]`: a real file system whose calls have a rate.

LIMITS is JSON. It gives a top folder the most that all its writes, or all its reads, get together,
and under `create` the files that it makes a second.
Its key `hangs_if` names a file: while that exists, no write or read in the folder returns.
"""

import json
import os
import sys
import threading
import time
from pathlib import Path

import mfusepy


class Throttled(mfusepy.Operations):
    use_ns = True

    def __init__(self, store, bytes_per_s, limits):
        self.store, self.bytes_per_s, self.limits = store, bytes_per_s, limits
        self.free_at, self.booking = {}, threading.Lock()

    def wait(self, path, direction, size):
        now, folder = time.monotonic(), path.split("/")[1]
        while os.path.lexists(self.limits.get(folder, {}).get("hangs_if", "")):
            time.sleep(0.1)
        limit = self.limits.get(folder, {}).get(direction, float("inf"))
        with self.booking:
            done = self.free_at[folder] = max(self.free_at.get(folder, 0), now) + size / limit
        time.sleep(max(done - now, size / self.bytes_per_s))

    def real(self, path):
        return self.store / path.lstrip("/")

    def getattr(self, path, fh=None):
        status = self.real(path).lstat()
        times = {f"st_{letter}time": getattr(status, f"st_{letter}time_ns") for letter in "acm"}
        return times | {key: getattr(status, key) for key in ("st_mode", "st_nlink", "st_size")}

    def statfs(self, path):
        status = os.statvfs(self.store)
        return {key: getattr(status, key) for key in dir(status) if key.startswith("f_")}

    def readdir(self, path, fh):
        return [".", "..", *(entry.name for entry in self.real(path).iterdir())]

    def mkdir(self, path, mode):
        self.real(path).mkdir(mode)

    def rmdir(self, path):
        self.real(path).rmdir()

    def unlink(self, path):
        self.real(path).unlink()

    def create(self, path, mode, flags=0):
        if "create" in self.limits.get(path.split("/")[1], {}):
            self.wait(path, "create", 1)
        return os.open(self.real(path), os.O_RDWR | os.O_CREAT | os.O_EXCL, mode)

    def open(self, path, flags):
        return os.open(self.real(path), os.O_RDWR)

    def write(self, path, data, offset, fh):
        self.wait(path, "write", len(data))
        return os.pwrite(fh, data, offset)

    def read(self, path, size, offset, fh):
        data = os.pread(fh, size, offset)
        self.wait(path, "read", len(data))
        return data

    def fsync(self, path, datasync, fh):
        os.fsync(fh)

    def release(self, path, fh):
        os.close(fh)


if __name__ == "__main__":
    limits = json.loads(sys.argv[4]) if sys.argv[4:] else {}
    operations = Throttled(Path(sys.argv[1]), float(sys.argv[3]), limits)
    options = {"direct_io": True} if limits else {"nothreads": True}
    mfusepy.FUSE(operations, sys.argv[2], foreground=True, **options)
