"""A burst that creates its files as it goes, as a checkpoint of many files does."""

import errno
import os
import time
from collections.abc import Callable
from pathlib import Path

from burstlab.formats.plan import Instance, Writer
from burstlab.machine.filesystems.base import ProbeFile, TargetsRefuse
from burstlab.machine.filesystems.bounds import OutOfBounds, Reach
from burstlab.probe.burst import Burst
from burstlab.probe.payload import Payload


def created_files(beside: ProbeFile, instance: Instance) -> list[Path]:
    """List a writer's files. All writers' share the job's folder, and so its lock."""
    first = beside.paths[0]
    return [first.with_name(f"{first.name}-{number}") for number in range(instance.creates)]


class CreatingBurst(Burst):
    """Each file is created, written, synced and closed before the next."""

    def __init__(
        self,
        rank: int,
        instance: Instance,
        writer: Writer,
        file: ProbeFile,
        payload: Payload,
        confine: Callable[[Path, int], Reach] | None = None,
    ) -> None:
        """`confine` gets each new file and its number, and may make it anew elsewhere."""
        super().__init__(rank, instance, writer, file, payload)
        self._confine = confine

    def _keep_within_bounds(self, path: Path, number: int) -> None:
        try:
            remade = self._confine and self._confine(path, number).remade
        except (TargetsRefuse, OutOfBounds) as error:
            raise OSError(errno.EREMOTEIO, str(error)) from error
        if remade:
            os.close(self._descriptors.pop())
            self._descriptors.append(os.open(path, os.O_WRONLY | (os.O_DIRECT * self._direct)))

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
            self._keep_within_bounds(path, number)
            self._move_extents([(0, 0, number % (self._window // size) * size, size)])
            sample.calls += -(-size // self._transfer)
            began = time.monotonic()
            os.fsync(self._descriptors[0])
            sample.fsync_s += time.monotonic() - began
            if path is not self._paths[-1]:
                os.close(self._descriptors.pop())

    def _sync(self) -> None:
        """Do nothing, since each file has been synced."""
