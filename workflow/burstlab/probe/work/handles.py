"""An open file, through POSIX, MPI-IO or HDF5. Each process makes its own calls."""

import contextlib
import errno
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray

from burstlab.probe.work.calls import LIBRARY, Batch, Ring, address_of, fresh_data, room_for
from burstlab.probe.work.order import Blocks


class Transfers:
    """One process's reads and writes in a phase."""

    def __init__(
        self,
        handle: "Handle",
        size: int,
        offsets: Callable[[Blocks], Blocks],
        ring: Ring,
        read_share: float,
    ) -> None:
        """`offsets` gives those of the calls with these numbers."""
        self.size, self.ring, self.into = size, ring, room_for(size if read_share else 0)
        self._handle, self._offsets, self._read_share = handle, offsets, read_share
        self._random = np.random.default_rng()

    def __call__(self, batch: Batch, first: int) -> None:
        offsets = self._offsets(np.arange(first, first + batch.count))
        is_read = np.full(batch.count, bool(self._read_share))
        if 0 < self._read_share < 1:
            is_read = self._random.random(batch.count) < self._read_share
        self._handle.transfer(batch, offsets, is_read, self)


class Handle(Protocol):
    def transfer(
        self, batch: Batch, offsets: Blocks, is_read: NDArray[np.bool_], own: Transfers
    ) -> None: ...

    def sync(self) -> None: ...

    def close(self) -> None: ...


class PosixHandle:
    def __init__(self, path: Path, writing: bool, direct: bool, random: bool) -> None:
        flags = (os.O_RDWR if writing else os.O_RDONLY) | (os.O_DIRECT * direct)
        self._descriptor = os.open(path, flags)
        if random:  # What is read ahead would be taken from memory when its turn came.
            os.posix_fadvise(self._descriptor, 0, 0, os.POSIX_FADV_RANDOM)

    def transfer(
        self, batch: Batch, offsets: Blocks, is_read: NDArray[np.bool_], own: Transfers
    ) -> None:
        calls = offsets.ctypes.data, is_read.ctypes.data
        LIBRARY.transfer(batch, self._descriptor, *calls, own.size, address_of(own.into), own.ring)

    def sync(self) -> None:
        os.fsync(self._descriptor)

    def close(self) -> None:
        os.close(self._descriptor)


class _ThroughLibrary:
    def _move(self, is_read: bool, offset: int, data: memoryview) -> None:
        raise NotImplementedError

    def transfer(
        self, batch: Batch, offsets: Blocks, is_read: NDArray[np.bool_], own: Transfers
    ) -> None:
        into, starts = memoryview(own.into), batch.starts_ns
        for number, (offset, reading) in enumerate(
            zip(offsets.tolist(), is_read.tolist(), strict=True)
        ):
            starts[number] = now = time.monotonic_ns()
            if now >= batch.deadline_ns:
                return
            self._move(reading, offset, into if reading else fresh_data(own.ring, own.size))
            batch.made, batch.writes = number + 1, batch.writes + (not reading)


class MpiIoHandle(_ThroughLibrary):
    def __init__(self, path: Path, writing: bool, comm: MPI.Intracomm) -> None:
        # ROMIO takes what precedes a colon in a path for the name of a file system.
        with contextlib.chdir(path.parent):
            self._file = MPI.File.Open(
                comm, path.name, MPI.MODE_RDWR if writing else MPI.MODE_RDONLY
            )
        self._status = MPI.Status()

    def _move(self, is_read: bool, offset: int, data: memoryview) -> None:
        (self._file.Read_at if is_read else self._file.Write_at)(offset, data, self._status)
        if self._status.Get_count() < len(data):
            raise OSError(errno.EIO, "the call moved only a part")

    def sync(self) -> None:
        self._file.Sync()

    def close(self) -> None:
        self._file.Close()


class Hdf5Handle(_ThroughLibrary):
    """One dataset of bytes. Only a shared file needs parallel HDF5."""

    def __init__(self, path: Path, writing: bool, comm: MPI.Intracomm, new_bytes: int) -> None:
        """`new_bytes` is the dataset's size if it has yet to be made, and otherwise 0."""
        import h5py

        self._h5s, self._shared = h5py.h5s, comm.size > 1
        options = {"driver": "mpio", "comm": comm} if self._shared else {"locking": False}
        with contextlib.chdir(path.parent):
            # Lustre keeps the layout of a file that is truncated.
            mode = "w" if new_bytes else "r+" if writing else "r"
            self._file = h5py.File(path.name, mode, **options)
        if new_bytes:
            self._file.create_dataset("data", (new_bytes,), "u1", fill_time="never")
        self._dataset = self._file["data"].id
        self._in_file = self._dataset.get_space()

    def _move(self, is_read: bool, offset: int, data: memoryview) -> None:
        values, move = (
            np.frombuffer(data, np.uint8),
            self._dataset.read if is_read else self._dataset.write,
        )
        self._in_file.select_hyperslab((offset,), values.shape)
        move(self._h5s.create_simple(values.shape), self._in_file, values)

    def sync(self) -> None:
        self._file.flush()
        if not self._shared:  # Only through MPI-IO does a flush sync.
            os.fsync(self._file.id.get_vfd_handle())

    def close(self) -> None:
        self._file.close()
