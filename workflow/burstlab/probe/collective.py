"""Bursts that all writers make together: through MPI-IO, and through parallel HDF5.

A rank whose call fails must not simply stop, since the others would wait for it.
"""

import errno
import os
import re
import socket
import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from mpi4py import MPI

from burstlab.base.errors import UserError
from burstlab.base.space import NO_SPACE
from burstlab.formats.plan import Instance, Writer
from burstlab.machine.filesystems.base import ProbeFile
from burstlab.probe.burst import Burst
from burstlab.probe.payload import Payload

_ERRNOS = {
    MPI.ERR_NO_SPACE: errno.ENOSPC,
    MPI.ERR_QUOTA: errno.EDQUOT,
    MPI.ERR_ACCESS: errno.EACCES,
}
_FAILURES = (MPI.Exception, OSError, RuntimeError)


def _as_os_error(error: Exception) -> OSError:
    """HDF5 passes on only the text of MPI's errors."""
    number = _ERRNOS.get(error.Get_error_class(), 0) if isinstance(error, MPI.Exception) else 0
    for known in NO_SPACE:
        if re.search(os.strerror(known).removesuffix(" left on device"), str(error), re.IGNORECASE):
            number = known
    return OSError(number or errno.EIO, " ".join(str(error).split())[:300])


class _Collective(Burst):
    def __init__(
        self,
        rank: int,
        instance: Instance,
        writer: Writer,
        file: ProbeFile,
        payload: Payload,
        connect: Callable[[], MPI.Intracomm],
    ) -> None:
        super().__init__(rank, instance, writer, file, payload)
        (self._path,) = file.paths
        self._connect = connect
        self._comm: MPI.Intracomm | None = None
        self._calls: list[tuple[Callable[[], object], int]] = []
        self._flush: Callable[[], object] = lambda: None
        self._shut: Callable[[], object] = lambda: None

    def _pieces(self) -> Iterator[tuple[int, int, int, memoryview]]:
        """For each call: its array, its place in that and in the burst, and its data."""
        before = 0
        for array, length in enumerate(self._instance.array_bytes(self._writer)):
            for first in range(0, length, self._transfer):
                size = min(self._transfer, length - first)
                at = (before + first) % self._window
                at = at if at + size <= self._window else 0
                yield array, first, before + first, self._payload.view[at : at + size]
            before += length

    def _attach(self, comm: MPI.Intracomm) -> None:
        """Open the file, and set the calls that move the data, flush it and close it."""
        raise NotImplementedError

    def open(self) -> None:
        self._payload.prepare(self._window)
        self._comm = self._connect()
        began = time.monotonic()
        try:
            # ROMIO takes what precedes a colon in a path for the name of a file system. Ranks that
            # do no I/O themselves open the file later, so the directory stays changed.
            os.chdir(self._path.parent)
            self._attach(self._comm)
        except _FAILURES as error:
            raise _as_os_error(error) from error
        self.sample.open_s, self.sample.calls = time.monotonic() - began, len(self._calls)

    def _attempt(self, call: Callable[[], object]) -> bool:
        try:
            call()
        except _FAILURES as error:
            self._fail(_as_os_error(error))
            return False
        return True

    def _move(self) -> None:
        for call, size in self._calls:
            if self._writing and self._moved[0] + size > self._window:
                self._payload.restamp(self._window)
            self._moved[0] += size * self._attempt(call)
        if not self._writing:
            self._raise_failure()

    def _sync(self) -> None:
        self._attempt(self._flush)
        self._raise_failure()

    def _raise_failure(self) -> None:
        if self.sample.errno:
            raise OSError(self.sample.errno, os.strerror(self.sample.errno))

    def close(self) -> None:
        if self._comm:
            began = time.monotonic()
            self._attempt(self._shut)
            self.sample.close_s = time.monotonic() - began
            self._comm.Free()
            self._comm = None
            os.chdir("/")


class MpiIoBurst(_Collective):
    """One collective call for each array, into the writer's own region of the file."""

    def _attach(self, comm: MPI.Intracomm) -> None:
        mode = MPI.MODE_WRONLY if self._writing else MPI.MODE_RDONLY
        file = MPI.File.Open(comm, self._path.name, mode)
        move = file.Write_at_all if self._writing else file.Read_at_all
        self._calls = [
            (partial(move, self._writer.offset + place, data), len(data))
            for _, _, place, data in self._pieces()
        ]
        self._flush, self._shut = file.Sync, file.Close


class Hdf5Burst(_Collective):
    """A one-dimensional dataset for each array, in which each writer has its own range."""

    def _attempt(self, call: Callable[[], object]) -> bool:
        """End the job on an error, after which the other ranks would stay inside HDF5 for ever."""
        if not super()._attempt(call):
            raise UserError(
                f"rank {self.sample.rank} on host {socket.gethostname()}: "
                f"{os.strerror(self.sample.errno)} ({self._path}, through HDF5)"
            )
        return True

    def _attach(self, comm: MPI.Intracomm) -> None:
        import h5py

        widths = self._instance.arrays
        first, total = (size // sum(widths) for size in (self._writer.offset, self._instance.bytes))
        file = h5py.File(self._path.name, "w" if self._writing else "r", driver="mpio", comm=comm)
        self._flush, self._shut = file.flush, file.close
        datasets = [
            file.create_dataset(f"array{number}", (total,), f"u{width}", fill_time="never")
            if self._writing
            else file[f"array{number}"]
            for number, width in enumerate(widths)
        ]

        def move(dataset: h5py.Dataset, start: int, data: memoryview) -> None:
            values = np.frombuffer(data, dataset.dtype)
            transfer = dataset.write_direct if self._writing else dataset.read_direct
            place = {
                "dest_sel" if self._writing else "source_sel": np.s_[start : start + len(values)]
            }
            with dataset.collective:
                transfer(values, **place)

        self._calls = [
            (partial(move, datasets[array], first + at // widths[array], data), len(data))
            for array, at, _, data in self._pieces()
        ]
