"""An open file, through POSIX, MPI-IO or HDF5. Each process makes its own calls."""

import contextlib
import os
from collections.abc import Iterator
from itertools import repeat
from pathlib import Path

import numpy as np
from mpi4py import MPI

Views = Iterator[memoryview]


class Handle:
    def __init__(self, path: Path, writing: bool, direct: bool, random: bool) -> None:
        flags = (os.O_RDWR if writing else os.O_RDONLY) | (os.O_DIRECT * direct)
        self._descriptor = os.open(path, flags)
        if random:  # What is read ahead would be taken from memory when its turn came.
            os.posix_fadvise(self._descriptor, 0, 0, os.POSIX_FADV_RANDOM)

    def writes(self, views: Views, offsets: Iterator[int]) -> Iterator[int]:
        """Each step makes one call, and gives the bytes that it moved."""
        return map(os.pwrite, repeat(self._descriptor), views, offsets)

    def reads(self, views: Views, offsets: Iterator[int]) -> Iterator[int]:
        return map(os.preadv, repeat(self._descriptor), zip(views), offsets)

    def sync(self) -> None:
        os.fsync(self._descriptor)

    def close(self) -> None:
        os.close(self._descriptor)


class MpiIoHandle(Handle):
    def __init__(self, path: Path, writing: bool, comm: MPI.Intracomm) -> None:
        # ROMIO takes what precedes a colon in a path for the name of a file system.
        with contextlib.chdir(path.parent):
            self._file = MPI.File.Open(
                comm, path.name, MPI.MODE_RDWR if writing else MPI.MODE_RDONLY
            )
        self._status = MPI.Status()

    def writes(self, views: Views, offsets: Iterator[int]) -> Iterator[int]:
        for offset, view in zip(offsets, views, strict=False):
            self._file.Write_at(offset, view, self._status)
            yield self._status.Get_count()

    def reads(self, views: Views, offsets: Iterator[int]) -> Iterator[int]:
        for offset, view in zip(offsets, views, strict=False):
            self._file.Read_at(offset, view, self._status)
            yield self._status.Get_count()

    def sync(self) -> None:
        self._file.Sync()

    def close(self) -> None:
        self._file.Close()


class Hdf5Handle(Handle):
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

    def _calls(self, writing: bool, views: Views, offsets: Iterator[int]) -> Iterator[int]:
        in_file, move = (
            self._dataset.get_space(),
            self._dataset.write if writing else self._dataset.read,
        )
        for offset, view in zip(offsets, views, strict=False):
            values = np.frombuffer(view, np.uint8)
            in_file.select_hyperslab((offset,), values.shape)
            move(self._h5s.create_simple(values.shape), in_file, values)
            yield len(view)

    def writes(self, views: Views, offsets: Iterator[int]) -> Iterator[int]:
        return self._calls(True, views, offsets)

    def reads(self, views: Views, offsets: Iterator[int]) -> Iterator[int]:
        return self._calls(False, views, offsets)

    def sync(self) -> None:
        self._file.flush()
        if not self._shared:  # Only through MPI-IO does a flush sync.
            os.fsync(self._file.id.get_vfd_handle())

    def close(self) -> None:
        self._file.close()
