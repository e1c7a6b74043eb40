"""A tmpfs of the trial's own, which it can fill and empty by resizing it."""

import contextlib
import shutil
import subprocess

from support.mounts import small_tmpfs

PAGE_BYTES = 4096
_ROOMY = "size=256M"


class Disk:
    def __init__(self, point):
        self.point = point

    def _remount(self, option):
        subprocess.run(["mount", "-o", f"remount,{option}", self.point], check=True)

    def pages_used(self):
        return shutil.disk_usage(self.point).used // PAGE_BYTES

    def leave(self, pages):
        self._remount(f"size={(self.pages_used() + pages) * PAGE_BYTES}")

    def make_room(self):
        self._remount(_ROOMY)


@contextlib.contextmanager
def own_disk(point):
    with small_tmpfs(point, _ROOMY):
        (point / ".taken").write_text("A size of 0 would mean no limit.")
        yield Disk(point)
