"""Bursts that all writers make together: through MPI-IO, and through parallel HDF5.

A rank whose call fails must not simply stop, since the others would wait for it.
"""

import errno
import os
import re
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import numpy as np
from mpi4py import MPI

from burstlab.base.errors import UserError
from burstlab.base.space import NO_SPACE
from burstlab.formats.aggregation import COLLECTIVE
from burstlab.formats.plan import Instance, Layout, Writer
from burstlab.machine.filesystems.base import ProbeFile
from burstlab.probe import mpi_io, traffic
from burstlab.probe.burst import Burst
from burstlab.probe.exchange import Domains, Exchange, Transfer
from burstlab.probe.payload import Payload

_ERRNOS = {
    MPI.ERR_NO_SPACE: errno.ENOSPC,
    MPI.ERR_QUOTA: errno.EDQUOT,
    MPI.ERR_ACCESS: errno.EACCES,
}
FAILURES = (MPI.Exception, OSError, RuntimeError)


def as_os_error(error: Exception) -> OSError:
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
        hosts: list[str],
        layout: Callable[[], Layout],
    ) -> None:
        """`hosts` are the writers'. Only the first writer is asked for the `layout`."""
        super().__init__(rank, instance, writer, file, payload)
        (self._path,) = file.paths
        self._connect, self._hosts, self._layout = connect, hosts, layout
        self._exchange: Exchange | None = None
        """None where the library aggregates."""
        self._described: dict[str, object] = {}
        self._stripe_bytes = self._sockets_before = 0
        self._before = self._after = (0, 0)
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

    def _attach(self, comm: MPI.Intracomm, hints: MPI.Info) -> MPI.Info:
        """Open the file, and set the calls that move the data, flush it and close it. Return the
        hints in effect."""
        raise NotImplementedError

    def _add_call(self, together: Transfer, alone: Transfer, place: int, data: memoryview) -> None:
        def attempt(start: int, held: memoryview) -> None:
            self._attempt(partial(alone, start, held))

        if self._exchange:
            self._calls.append((partial(self._exchange.move, place, data, attempt), len(data)))
        else:
            self._calls.append((partial(together, place, data), len(data)))

    def _domains(self, comm: MPI.Intracomm) -> Domains:
        domains = None
        if comm.rank == 0:
            block_bytes = 0
            with suppress(OSError):  # Opening the file will say so, on every rank.
                block_bytes = self._path.stat().st_blksize
            domains = Domains.of(self._layout(), self._instance.bytes, block_bytes, self._hosts)
        agreed: Domains = comm.bcast(domains)
        return agreed

    def open(self) -> None:
        self._payload.prepare(self._window)
        self._comm = comm = self._connect()
        domains = self._domains(comm)
        self._stripe_bytes = domains.stripe_bytes
        try:
            # ROMIO takes what precedes a colon in a path for the name of a file system. Ranks that
            # do no I/O themselves open the file later, so the directory stays changed.
            os.chdir(self._path.parent)
            if not mpi_io.library_aggregates(comm, self._path.name, self._writing):
                self._exchange = Exchange(comm, domains, self._writing)
            with mpi_io.hints_for(by_library=not self._exchange) as hints:
                comm.Barrier()
                began = time.monotonic()
                in_effect = self._attach(comm, hints)
        except FAILURES as error:
            raise as_os_error(error) from error
        self.sample.open_s, self.sample.calls = time.monotonic() - began, len(self._calls)
        self._described = mpi_io.described(in_effect)

    def run(self, barrier: Callable[[], object]) -> None:
        self._sockets_before = traffic.socket_bytes(self._writing)
        self._before = traffic.counters(self._writing)
        super().run(barrier)

    def _attempt(self, call: Callable[[], object]) -> bool:
        try:
            call()
        except FAILURES as error:
            self._fail(as_os_error(error))
            return False
        return True

    def _move(self) -> None:
        for call, size in self._calls:
            if self._writing and self._moved[0] + size > self._window:
                self._payload.restamp(self._window)
            self._moved[0] += size * self._attempt(call)
        self._after = traffic.counters(self._writing)  # HDF5's flush writes metadata.
        if not self._writing:
            self._raise_failure()

    def _sync(self) -> None:
        self._attempt(self._flush)
        assert self._comm
        self._comm.Barrier()  # This rank's data is on the disk once its aggregators have synced.
        self._raise_failure()

    def _raise_failure(self) -> None:
        if self.sample.errno:
            raise OSError(self.sample.errno, os.strerror(self.sample.errno))

    def _report(self, comm: MPI.Intracomm) -> None:
        """Leave what the ranks really did in the first one's sample."""
        size, calls = (now - before for now, before in zip(self._after, self._before, strict=True))
        sockets = traffic.socket_bytes(self._writing) - self._sockets_before
        own = traffic.Traffic(self._writer.bytes, len(self._calls), size, calls, sockets)
        comm.Barrier()  # The reports are not to be counted.
        for_others = comm.reduce(self._exchange.for_others if self._exchange else 0)
        if ranks := comm.gather(own):
            seen = traffic.aggregation(ranks, self._stripe_bytes)
            self.sample.together = {
                "aggregation": COLLECTIVE if for_others else seen,
                "io_bytes": traffic.file_bytes(ranks),
                "exchange": "burstlab" if self._exchange else "library",
                **self._described,
            }

    def close(self) -> None:
        if self._comm:
            if self.began is not None:
                self._report(self._comm)
            began = time.monotonic()
            self._attempt(self._shut)
            self.sample.close_s = time.monotonic() - began
            self._comm.Free()
            self._comm = None
            os.chdir("/")


class MpiIoBurst(_Collective):
    """One collective call for each array, into the writer's own region of the file."""

    def _attach(self, comm: MPI.Intracomm, hints: MPI.Info) -> MPI.Info:
        mode = MPI.MODE_WRONLY if self._writing else MPI.MODE_RDONLY
        file = MPI.File.Open(comm, self._path.name, mode, hints)
        self._flush, self._shut = file.Sync, file.Close
        together = file.Write_at_all if self._writing else file.Read_at_all
        alone = file.Write_at if self._writing else file.Read_at
        for _, _, place, data in self._pieces():
            self._add_call(together, alone, self._writer.offset + place, data)
        return file.Get_info()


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

    def _attach(self, comm: MPI.Intracomm, hints: MPI.Info) -> MPI.Info:
        import h5py

        widths, mode = self._instance.arrays, "w" if self._writing else "r"
        first, total = (size // sum(widths) for size in (self._writer.offset, self._instance.bytes))
        file = h5py.File(self._path.name, mode, driver="mpio", comm=comm, info=hints)
        self._flush, self._shut = file.flush, file.close
        datasets = [
            file.create_dataset(f"array{number}", (total,), f"u{width}", fill_time="never")
            if self._writing
            else file[f"array{number}"]
            for number, width in enumerate(widths)
        ]

        def move(dataset: h5py.Dataset, origin: int, place: int, data: memoryview) -> None:
            values = np.frombuffer(data, dataset.dtype)
            in_file, in_memory = dataset.id.get_space(), h5py.h5s.create_simple(values.shape)
            in_file.select_hyperslab(((place - origin) // values.itemsize,), values.shape)
            transfer = dataset.id.write if self._writing else dataset.id.read
            transfer(in_memory, in_file, values, dxpl=how)

        how = h5py.h5p.create(h5py.h5p.DATASET_XFER)
        if not self._exchange:
            how.set_dxpl_mpio(h5py.h5fd.MPIO_COLLECTIVE)
        for array, at, _, data in self._pieces():
            # So that no stripe's end falls inside a value.
            origin = datasets[array].id.get_offset() // widths[array] * widths[array]
            either = partial(move, datasets[array], origin)
            self._add_call(either, either, origin + first * widths[array] + at, data)
        in_effect: MPI.Info
        own_comm, in_effect = file.id.get_access_plist().get_fapl_mpio()
        own_comm.Free()
        return in_effect
