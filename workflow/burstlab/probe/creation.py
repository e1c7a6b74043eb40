"""A burst that creates its files as it goes, as a checkpoint of many files does."""

import os
import time
from pathlib import Path

from burstlab.formats.plan import Instance
from burstlab.machine.filesystems.base import ProbeFile
from burstlab.probe.burst import Burst


def created_files(beside: ProbeFile, instance: Instance) -> list[Path]:
    """List a writer's files. All writers' share the job's folder, and so its lock."""
    first = beside.paths[0]
    return [first.with_name(f"{first.name}-{number}") for number in range(instance.creates)]


class CreatingBurst(Burst):
    """Each file is created, written, synced and closed before the next."""

    def open(self) -> None:
        self._paths = created_files(self._file, self._instance)
        self._payload.prepare(self._window)

    def _move(self) -> None:
        sample, size = self.sample, self._writer.bytes // len(self._paths)
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | (os.O_DIRECT * self._direct)
        for number, path in enumerate(self._paths):
            began = time.monotonic()
            self._descriptors.append(os.open(path, flags, 0o600))
            sample.create_s += time.monotonic() - began
            self._move_extents([(0, 0, number % (self._window // size) * size, size)])
            sample.calls += -(-size // self._transfer)
            began = time.monotonic()
            os.fsync(self._descriptors[0])
            sample.fsync_s += time.monotonic() - began
            if path is not self._paths[-1]:
                os.close(self._descriptors.pop())

    def _sync(self) -> None:
        """Do nothing, since each file has been synced."""
