"""`throttle.py STORE MOUNT BYTES_PER_S`: a real file system whose writes are held to a rate."""

import os
import sys
import time
from pathlib import Path

import mfusepy


class Throttled(mfusepy.Operations):
    use_ns = True

    def __init__(self, store, bytes_per_s):
        self.store, self.bytes_per_s = store, bytes_per_s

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
        return os.open(self.real(path), os.O_RDWR | os.O_CREAT | os.O_EXCL, mode)

    def open(self, path, flags):
        return os.open(self.real(path), os.O_RDWR)

    def write(self, path, data, offset, fh):
        time.sleep(len(data) / self.bytes_per_s)
        return os.pwrite(fh, data, offset)

    def fsync(self, path, datasync, fh):
        os.fsync(fh)

    def release(self, path, fh):
        os.close(fh)


if __name__ == "__main__":
    operations = Throttled(Path(sys.argv[1]), float(sys.argv[3]))
    mfusepy.FUSE(operations, sys.argv[2], foreground=True, nothreads=True)
