"""Two-phase I/O as ROMIO's Lustre driver does it, for a library that will not.

The file's stripes go round the aggregators, so that each target has one client. No hint makes
ROMIO's generic driver do that. It gives each aggregator one long range, and rewrites the holes in
it: five times the bytes, for HACC.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from mpi4py import MPI

from burstlab.base.units import MIB
from burstlab.formats.plan import Layout

_BUFFER_BYTES = 16 * MIB
"""ROMIO's default `cb_buffer_size`."""

Transfer = Callable[[int, memoryview], object]
"""Writes or reads that many bytes at a place in the file. It raises nothing that ends only this
rank's part."""
_Piece = tuple[int, int, int]
"""Its start and end in the file, and the rank at the other end."""


@dataclass(frozen=True)
class Domains:
    """Stripe `n` of the file belongs to aggregator `n`, going round."""

    aggregators: tuple[int, ...]
    stripe_bytes: int

    @classmethod
    def of(cls, layout: Layout, file_bytes: int, block_bytes: int, hosts: list[str]) -> "Domains":
        """Choose among the ranks on `hosts`, at most one a host.

        Their number is the largest that divides the stripe count. Where that is unknown, as before
        a progressive file has grown, there is one for every two ranks.
        """
        firsts = sorted({host: rank for rank, host in reversed(list(enumerate(hosts)))}.values())
        count, size = len(layout.targets), layout.stripe_bytes
        if layout.components:
            last = layout.components[-1]
            count = last.stripe_count if last.end >= file_bytes else 0
        if count:
            number = max(n for n in range(1, min(count, len(firsts)) + 1) if count % n == 0)
        else:
            number = min(len(firsts), max(len(hosts) // 2, 1))
        spread = tuple(firsts[n * len(firsts) // number] for n in range(number))
        return cls(spread, size if count > 1 else max(block_bytes, MIB))


class Exchange:
    """One rank's side of it."""

    def __init__(self, comm: MPI.Intracomm, domains: Domains, writing: bool) -> None:
        self._comm, self._writing = comm, writing
        self._aggregators, self._stripe = domains.aggregators, domains.stripe_bytes
        self._depth = max(_BUFFER_BYTES // self._stripe, 1)
        """An aggregator's stripes in one round."""
        aggregates = comm.rank in self._aggregators
        self._place = self._aggregators.index(comm.rank) if aggregates else None
        self._buffer = np.ones(self._depth * self._stripe * aggregates, np.uint8).data
        self.for_others = 0
        """The bytes that this rank has moved for other ranks."""

    def move(self, start: int, data: memoryview, transfer: Transfer) -> None:
        """Move `data`, which belongs at `start`. Every rank calls this together."""
        ranges = np.empty((self._comm.size, 2), np.int64)
        self._comm.Allgather(np.array([start, start + len(data)], np.int64), ranges)
        own, served = self._own(start, start + len(data)), self._served(ranges)
        comm = self._comm
        give, take = (comm.Isend, comm.Irecv) if self._writing else (comm.Irecv, comm.Isend)
        for turn in sorted(own.keys() | served.keys()):
            pieces = sorted(served[turn])
            requests = [give(data[a - start : b - start], rank) for a, b, rank in own[turn]]
            if not self._writing:
                self._transfer(pieces, transfer)
            requests += [take(self._held(a, b), rank) for a, b, rank in pieces]
            MPI.Request.Waitall(requests)
            if self._writing:
                self._transfer(pieces, transfer)
            self.for_others += sum(b - a for a, b, rank in pieces if rank != comm.rank)

    def _turn(self, stripe: int) -> int:
        return stripe // (len(self._aggregators) * self._depth)

    def _within(self, stripe: int, start: int, end: int) -> tuple[int, int]:
        return max(start, stripe * self._stripe), min(end, (stripe + 1) * self._stripe)

    def _own(self, start: int, end: int) -> dict[int, list[_Piece]]:
        """Return, for each round, the pieces of this rank's range."""
        pieces = defaultdict(list)
        for stripe in range(start // self._stripe, -(-end // self._stripe) if end > start else 0):
            aggregator = self._aggregators[stripe % len(self._aggregators)]
            pieces[self._turn(stripe)].append((*self._within(stripe, start, end), aggregator))
        return pieces

    def _served(self, ranges: np.ndarray) -> dict[int, list[_Piece]]:
        """Return, for each round, the pieces of all ranges that lie in this rank's stripes."""
        pieces: dict[int, list[_Piece]] = defaultdict(list)
        if self._place is None:
            return pieces
        step, (starts, ends) = len(self._aggregators), ranges.T
        firsts, stops = starts // self._stripe, -(-ends // self._stripe)
        firsts += (self._place - firsts) % step
        for rank in np.flatnonzero((firsts < stops) & (starts < ends)).tolist():
            start, end = ranges[rank].tolist()
            for stripe in range(firsts[rank], stops[rank], step):
                pieces[self._turn(stripe)].append((*self._within(stripe, start, end), rank))
        return pieces

    def _held(self, start: int, end: int) -> memoryview:
        """Return the part of the buffer for that range of one stripe."""
        stripe, within = divmod(start, self._stripe)
        at = stripe // len(self._aggregators) % self._depth * self._stripe + within
        return self._buffer[at : at + end - start]

    def _transfer(self, pieces: Sequence[_Piece], transfer: Transfer) -> None:
        """Make one call for each run of bytes in a stripe, whichever ranks they are from."""
        runs: list[list[int]] = []
        for start, end, _ in pieces:
            if (
                runs
                and start <= runs[-1][1]
                and start // self._stripe == runs[-1][0] // self._stripe
            ):
                runs[-1][1] = max(runs[-1][1], end)
            else:
                runs.append([start, end])
        for start, end in runs:
            transfer(start, self._held(start, end))
