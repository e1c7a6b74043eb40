"""File systems of a test's own."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

from support.machine import lacking, need_program, need_root
from support.studies import wait_until


@contextlib.contextmanager
def _mounted(point, *arguments):
    need_root("to mount a file system")
    point.mkdir(parents=True)
    if subprocess.run(["mount", *map(str, arguments), point], check=False).returncode:
        lacking(f"the right to mount {arguments[-1]}")
    try:
        yield point
    finally:
        subprocess.run(["umount", "--lazy", point], check=True)


def small_tmpfs(point, limit, source="tmpfs"):
    return _mounted(point, "-t", "tmpfs", "-o", limit, source)


def own_disk(point, size="512M"):
    """Ext4 on a loop device, whose counters see nobody else's traffic."""
    need_root("to mount a file system")
    image = point.with_suffix(".image")
    subprocess.run(["truncate", "--size", size, image], check=True)
    eagerly = "lazy_itable_init=0,lazy_journal_init=0"
    subprocess.run([need_program("mkfs.ext4"), "-q", "-E", eagerly, image], check=True)
    return _mounted(point, "-o", "loop", image)


@contextlib.contextmanager
def throttled(point, store, bytes_per_s, *limits):
    need_root("to mount a file system")
    need_program("fusermount3")
    store.mkdir()
    point.mkdir(parents=True)
    script = Path(__file__).with_name("throttle.py")
    with subprocess.Popen(
        [sys.executable, script, store, point, str(bytes_per_s), *limits]
    ) as server:
        try:
            wait_until(lambda: os.path.ismount(point), "the mount", 30)
            yield point
            subprocess.run(["umount", "--lazy", point], check=True)
        finally:
            server.kill()


@contextlib.contextmanager
def stalling(folder):
    """Mount `folder/mount` as `stalling.py` does, with `folder` as its CONTROL."""
    need_root("to mount a file system")
    need_program("fusermount3")
    store, point = folder / "store", folder / "mount"
    for own in (store, point):
        own.mkdir(parents=True)
    script = Path(__file__).with_name("stalling.py")
    with subprocess.Popen([sys.executable, script, store, point, folder]) as server:
        try:
            wait_until(lambda: os.path.ismount(point), "the mount", 30)
            yield point
        finally:
            server.kill()  # This releases all who wait.
            subprocess.run(["umount", "--lazy", "--no-canonicalize", point], check=False)
