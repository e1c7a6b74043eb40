"""A burst of many small buffered calls, whose time would otherwise be partly Python's and memory's.

It goes through a buffer that fits the processor's cache, as IOR and fio do. They write the same
data again and again; here it is scrambled between passes, which costs less than fetching it would.
"""

import os
from itertools import count, repeat

from burstlab.filesystems.base import ProbeFile
from burstlab.probe.burst import Burst
from burstlab.schema.plan import Instance
from burstlab.units import KIB, MIB

_BUFFER_BYTES = 256 * KIB
_LEAST_TRANSFER_BYTES, _MOST_TRANSFER_BYTES = 512, MIB


def is_stream(instance: Instance, file: ProbeFile) -> bool:
    plain = not (instance.direct or instance.arrays) and len(file.paths) == 1
    return plain and _LEAST_TRANSFER_BYTES <= instance.transfer_bytes <= _MOST_TRANSFER_BYTES


class StreamBurst(Burst):
    def open(self) -> None:
        size = self._transfer
        self._window = min(self._writer.bytes, max(_BUFFER_BYTES // size, 1) * size)
        self._results: list[int] = []
        self._payload.prepare(self._window)
        self._views = self._slices(self._window)
        self.sample.calls = -(-self._writer.bytes // size)
        self._open_files()

    def _slices(self, length: int) -> list[memoryview]:
        view, size = self._payload.view[:length], self._transfer
        return [view[at : at + size] for at in range(0, length, size)]

    def _move(self) -> None:
        total, size, window = self._writer.bytes, self._transfer, self._window
        for done in range(0, total, window):
            length, offset = min(window, total - done), self._writer.offset + done
            views = self._views if length == window else self._slices(length)
            descriptor, places = repeat(self._descriptors[0]), count(offset, size)
            if self._writing:
                if done:
                    self._payload.scramble(length)
                self._results.extend(map(os.pwrite, descriptor, views, places))
            else:
                self._results.extend(map(os.preadv, descriptor, zip(views), places))
            results, self._results = self._results, []
            self._moved[0] += (moved := sum(results))
            if moved < length:
                self._move_extents(
                    [
                        (0, offset + at + got, at + got, len(view) - got)
                        for at, view, got in zip(count(0, size), views, results)
                    ]
                )

    def _bytes_moved(self) -> int:
        return self._moved[0] + sum(self._results)
