"""One process's burst: open, transfer, fsync, close."""

import errno
import itertools
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from burstlab.formats.plan import Instance, Writer
from burstlab.formats.sample import AT_LEAST, FAILED, OK, Sample
from burstlab.machine.filesystems.base import ProbeFile
from burstlab.probe.payload import MAX_BYTES, Payload

Extent = tuple[int, int, int, int]
"""Which real file, where in it, where in the buffer, and how many bytes."""


def extents(file: ProbeFile, offset: int, length: int) -> Iterator[Extent]:
    """Where `length` bytes from `offset` of the probe file go in its real files."""
    if len(file.paths) == 1:
        yield 0, offset, 0, length
        return
    done = 0
    while done < length:
        chunk, within = divmod(offset + done, file.chunk_bytes)
        stripe, part = divmod(chunk, len(file.paths))
        size = min(file.chunk_bytes - within, length - done)
        yield part, stripe * file.chunk_bytes + within, done, size
        done += size


class Burst:
    """Through POSIX. All that can be prepared is prepared in `open`, before the barrier."""

    def __init__(
        self,
        rank: int,
        instance: Instance,
        writer: Writer,
        file: ProbeFile,
        payload: Payload,
        buffer_bytes: int = MAX_BYTES,
    ) -> None:
        self.sample = Sample(rank)
        self.began: float | None = None
        """The monotonic clock at the barrier."""
        self._instance = instance
        self._writing = instance.direction == "write"
        self._direct = instance.direct
        self._writer, self._file, self._payload = writer, file, payload
        self._transfer = min(instance.transfer_bytes or buffer_bytes, buffer_bytes)
        self._stride = instance.stride_bytes(writer)
        self._window = min(writer.bytes, buffer_bytes - buffer_bytes % self._transfer)
        self._descriptors: list[int] = []
        self._windows: list[list[Extent]] = []
        self._moved = [0] * len(file.paths)
        self._pool: ThreadPoolExecutor | None = None

    def open(self) -> None:
        total, offset = self._writer.bytes, self._writer.offset
        self._windows = [
            list(self._extents(offset, done, min(done + self._window, total)))
            for done in range(0, total, self._window)
        ]
        self.sample.calls = sum(-(-size // self._transfer) for w in self._windows for *_, size in w)
        self._payload.prepare(self._window)
        if (parts := len(self._file.paths)) > 1:
            self._pool = ThreadPoolExecutor(parts)
            all_started = threading.Barrier(parts)
            list(self._pool.map(lambda _: all_started.wait(), range(parts)))
        self._open_files()

    def _open_files(self) -> None:
        flags = (os.O_WRONLY if self._writing else os.O_RDONLY) | (os.O_DIRECT * self._direct)
        began = time.monotonic()
        for path in self._file.paths:
            self._descriptors.append(os.open(path, flags))
        self.sample.open_s = time.monotonic() - began

    def _extents(self, offset: int, first: int, last: int) -> Iterator[Extent]:
        """Yield the extents of that part of the burst. No call spans two arrays or pieces."""
        piece = self._instance.piece_bytes
        ends: Iterable[int] = itertools.accumulate(self._instance.array_bytes(self._writer))
        if piece:
            ends = range(first - first % piece, last, piece)
        cuts = [first, *(end for end in ends if first < end < last), last]
        for start, end in itertools.pairwise(cuts):
            in_file = start // piece * self._stride + start % piece if piece else start
            for part, place, at, length in extents(self._file, offset + in_file, end - start):
                yield part, place, at + start - first, length

    def run(self, barrier: Callable[[], object]) -> None:
        """Wait at the barrier, then burst. An I/O error makes the sample `failed`."""
        sample = self.sample
        barrier()
        self.began = began = time.monotonic()
        try:
            self._move()
            ended = moved = time.monotonic()
            if self._writing:
                self._sync()
                ended = time.monotonic()
                sample.fsync_s += ended - moved
                sample.write_s = ended - began - sample.fsync_s - sample.create_s
            else:
                sample.read_s = moved - began
            sample.seconds = ended - began
            sample.status = OK
        except OSError as error:
            sample.seconds = time.monotonic() - began
            self._fail(error)
        sample.bytes = self._bytes_moved()
        self.close()

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown()
        began = time.monotonic()
        while self._descriptors:
            try:
                os.close(self._descriptors.pop())
            except OSError as error:
                self._fail(error)
        self.sample.close_s = time.monotonic() - began

    def so_far(self) -> Sample:
        """The sample as it stands; of an unfinished burst, how long it has taken until now."""
        sample = replace(self.sample, bytes=self._bytes_moved())
        if sample.status == AT_LEAST and self.began is not None:
            sample.seconds = time.monotonic() - self.began
        return sample

    def _bytes_moved(self) -> int:
        return sum(self._moved)

    def _fail(self, error: OSError) -> None:
        self.sample.status = FAILED
        self.sample.errno = self.sample.errno or error.errno or errno.EIO

    def _move(self) -> None:
        # Where a call waits for the device and spans stripes, a file system sends those out side
        # by side. Buffered writes only copy, and go out side by side at the fsync.
        waits = self._direct or not self._writing
        side_by_side = waits and self._transfer > self._file.chunk_bytes
        for number, window in enumerate(self._windows):
            if number and self._writing:
                self._payload.restamp(self._window)
            if self._pool and side_by_side:
                parts = len(self._descriptors)
                list(self._pool.map(self._move_extents, (window[n::parts] for n in range(parts))))
            else:
                self._move_extents(window)

    def _move_extents(self, pieces: list[Extent]) -> None:
        call = os.pwrite if self._writing else _pread_into
        view, transfer, done = self._payload.view, self._transfer, self._moved
        for part, offset, at, length in pieces:
            descriptor, end = self._descriptors[part], at + length
            shift = offset - at
            while at < end:
                moved = call(descriptor, view[at : min(at + transfer, end)], at + shift)
                if not moved:
                    raise OSError(errno.EIO, "the call moved no bytes")
                at += moved
                done[part] += moved

    def _sync(self) -> None:
        if self._pool:
            list(self._pool.map(os.fsync, self._descriptors))
        else:
            os.fsync(self._descriptors[0])


def _pread_into(descriptor: int, view: memoryview, offset: int) -> int:
    return os.preadv(descriptor, [view], offset)
