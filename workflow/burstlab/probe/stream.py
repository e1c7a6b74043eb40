"""A burst of many small buffered calls, whose time would otherwise be partly Python's and memory's.

It goes through a buffer that fits the processor's cache, as IOR and fio do. They write the same
data again and again; here it is scrambled between passes, which costs less than fetching it would.
"""

import os
from itertools import count, repeat

from burstlab.base.units import KIB, MIB
from burstlab.formats.plan import Instance
from burstlab.machine.filesystems.base import ProbeFile
from burstlab.probe.burst import Burst

_BUFFER_BYTES = 256 * KIB
_LEAST_TRANSFER_BYTES, _MOST_TRANSFER_BYTES = 512, MIB


def is_stream(instance: Instance, file: ProbeFile) -> bool:
    plain = not (instance.direct or instance.arrays) and len(file.paths) == 1
    plain &= instance.piece_bytes in (0, instance.transfer_bytes)
    return plain and _LEAST_TRANSFER_BYTES <= instance.transfer_bytes <= _MOST_TRANSFER_BYTES


class StreamBurst(Burst):
    def open(self) -> None:
        size = self._transfer
        self._window = min(self._writer.bytes, max(_BUFFER_BYTES // size, 1) * size)
        self._results: list[int] = []
        self._payload.prepare(self._window)
        self._views = self._slices(self._window)
        self._scramble = self._payload.scrambler(self._window)
        self.sample.calls = -(-self._writer.bytes // size)
        self._open_files()

    def _slices(self, length: int) -> list[memoryview]:
        view, size = self._payload.view[:length], self._transfer
        return [view[at : at + size] for at in range(0, length, size)]

    def _move(self) -> None:
        # A system call leaves Python's own data out of the cache, so each step in here is dear.
        total, size, window = self._writer.bytes, self._transfer, self._window
        views, results, writing = self._views, self._results, self._writing
        step = self._stride or size
        descriptor, places = repeat(self._descriptors[0]), count(self._writer.offset, step)
        scramble, length = self._scramble, window
        for left in range(total, 0, -window):
            if left < window:
                views, length = self._slices(left), left
            if writing:
                if left < total:
                    scramble()
                results.extend(map(os.pwrite, descriptor, views, places))
            else:
                results.extend(map(os.preadv, descriptor, zip(views), places))
            done, results = results, []
            self._results = results
            self._moved[0] += (moved := sum(done))
            if moved < length:
                self._finish_pass(self._writer.offset + (total - left) // size * step, views, done)

    def _finish_pass(self, offset: int, views: list[memoryview], moved: list[int]) -> None:
        """Move what is left after calls that moved less than they were given."""
        places = count(offset, self._stride or self._transfer)
        parts = zip(places, count(0, self._transfer), views, moved)
        self._move_extents(
            [(0, place + got, at + got, len(view) - got) for place, at, view, got in parts]
        )

    def _bytes_moved(self) -> int:
        return self._moved[0] + sum(self._results)
