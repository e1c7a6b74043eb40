"""A burst of small operations on one target."""

import os
import time
from pathlib import Path

from burstlab.formats.plan import Instance, Layout, Writer
from burstlab.machine.filesystems.base import Backend
from burstlab.probe.burst import Burst
from burstlab.probe.payload import Payload


def _remove(path: Path) -> None:
    try:
        path.unlink()
    except OSError:  # FUSE hears of a close a moment later, and may not remove an open file.
        time.sleep(0.05)
        path.unlink()


class SmallFiles(Burst):
    """Each file is created on the target, written, synced, looked up and removed in turn."""

    def __init__(
        self,
        rank: int,
        instance: Instance,
        writer: Writer,
        backend: Backend,
        name: str,
        payload: Payload,
    ) -> None:
        self._backend, self._name, self._asked = backend, name, instance.files[writer.file]
        super().__init__(rank, instance, writer, backend.locate(name, self._asked), payload)
        self.layout: Layout = self._asked
        """Where the files really were."""

    def open(self) -> None:
        self._payload.prepare(self._window)

    def _move(self) -> None:
        size, (path,) = self._writer.bytes // self._instance.creates, self._file.paths
        for number in range(self._instance.creates):
            self._backend.create(self._name, self._asked)
            try:
                self.layout = self._backend.read_layout(self._name, self._asked)
                self._descriptors.append(os.open(path, os.O_WRONLY))
                self._move_extents([(0, 0, number * size, size)])
                os.fsync(self._descriptors[0])
                os.close(self._descriptors.pop())
                path.stat()
            finally:
                _remove(path)

    def _sync(self) -> None:
        """Do nothing, since each file has been synced."""
