"""One process's reads and writes in a phase."""

import errno
import mmap
from collections.abc import Callable, Iterator
from itertools import chain, repeat

import numpy as np

from burstlab.base.units import KIB, MIB
from burstlab.probe.payload import Payload
from burstlab.probe.work.handles import Handle, Views
from burstlab.probe.work.order import Blocks

_CACHED_BYTES, _MOST_CACHED_TRANSFER = 256 * KIB, MIB
_RING_BYTES, _MOST_VIEWS = 256 * MIB, 65_536


def fresh_data(payload: Payload, size: int, calls: int, direct: bool) -> Views:
    """Return an endless supply of buffers, which neither compress nor repeat.

    Small buffered calls copy from a buffer that fits the processor's cache, all of which changes
    between passes. Others go round one that is larger than a compressor's window."""
    small = size <= _MOST_CACHED_TRANSFER and not direct
    count = max(min((_CACHED_BYTES if small else _RING_BYTES) // size, calls, _MOST_VIEWS), 1)
    payload.prepare(window := count * size)
    views = [payload.view[at : at + size] for at in range(0, window, size)]
    scramble = payload.scrambler(window)
    scramble()

    def passes() -> Iterator[list[memoryview]]:
        while True:
            yield views
            scramble() if small else payload.restamp(window)

    return chain.from_iterable(passes())


class Transfers:
    def __init__(
        self,
        handle: Handle,
        size: int,
        offsets: Callable[[Blocks], Blocks],
        data: Views | None,
        read_share: float,
    ) -> None:
        """`offsets` gives those of the calls with these numbers. Reads alone need no `data`."""
        self._handle, self._size, self._offsets_of = handle, size, offsets
        self._data, self._read_share = data or iter(()), read_share
        self._into = memoryview(mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_POPULATE))
        self._random = np.random.default_rng()
        self._offsets: list[int] = []
        self._is_read: list[bool] = []
        self._moved: list[int] = []
        self.writes = 0

    def batch(self, first: int, count: int) -> Iterator[object]:
        self._offsets, self._moved = self._offsets_of(np.arange(first, first + count)).tolist(), []
        offsets = iter(self._offsets)
        both = (
            self._handle.writes(self._data, offsets),
            self._handle.reads(repeat(self._into), offsets),
        )
        if self._read_share in (0, 1):
            self._is_read, calls = [bool(self._read_share)] * count, both[int(self._read_share)]
        else:
            self._is_read = (self._random.random(count) < self._read_share).tolist()
            calls = map(next, map(both.__getitem__, self._is_read))
        return map(self._moved.append, calls)

    def settle(self) -> None:
        self.writes += self._is_read[: len(self._moved)].count(False)
        if sum(self._moved) == self._size * len(self._moved):
            return
        for done, offset, is_read in zip(self._moved, self._offsets, self._is_read, strict=False):
            while done < self._size:
                move = self._handle.reads if is_read else self._handle.writes
                rest = (self._into if is_read else next(self._data))[done:]
                if not (moved := next(move(iter([rest]), iter([offset + done])))):
                    raise OSError(errno.EIO, "the call moved no bytes")
                done += moved
