"""Talking to the other ranks without spinning.

MPI's blocking calls poll at full speed, which takes CPU from the writers and from the file
system's client. Only the barrier that starts a burst spins, and only among its writers.
"""

import os
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from mpi4py import MPI

T = TypeVar("T")

_BARRIER_TAG, _REPORT_TAG, _GROUP_TAG = 1, 2, 3
_EAGER_NAP_S, _SHORTEST_NAP_S, _LONGEST_NAP_S, _CROWDED_NAP_S = 0.00002, 0.001, 0.002, 0.02
_POLLS_PER_WAKE = 3
"""One poll moves a collective on by one step only."""


class Team:
    """All the ranks of the job.

    A wait that is `eager` begins with short naps. It is for times when no rank is being timed."""

    def __init__(self, comm: MPI.Intracomm) -> None:
        self.comm = comm
        self.rank = comm.rank
        self.size = comm.size
        self._ranks_per_core = 1.0

    def share_host_with(self, ranks: int) -> None:
        """Nap longer where ranks outnumber cores, so that together they wake no more often."""
        self._ranks_per_core = max(ranks / (os.cpu_count() or 1), 1)

    def _sleep_until(self, poll: Callable[[], T | None], eager: bool) -> T:
        """Every step of a collective waits for a nap to end, and 1,000 ranks take ten steps."""
        began = time.monotonic()
        shortest = _EAGER_NAP_S * self._ranks_per_core if eager else _SHORTEST_NAP_S
        longest = min(_LONGEST_NAP_S * self._ranks_per_core, _CROWDED_NAP_S)
        while True:
            for _ in range(_POLLS_PER_WAKE):
                if result := poll():
                    return result
            time.sleep(min(max((time.monotonic() - began) / 10, shortest), longest))

    @property
    def library(self) -> str:
        name = MPI.Get_library_version().strip("\0").splitlines()[0]
        # Open MPI goes on to name whoever built it.
        return " ".join(name.partition(", package:")[0].split())

    def first_problem(self, problem: T | None = None, eager: bool = False) -> T | None:
        """Wait for every rank, and return the lowest rank's problem, if any has one."""
        mine = np.array([self.size if problem is None else self.rank], np.int32)
        lowest = np.empty_like(mine)
        self._sleep_until(self.comm.Iallreduce(mine, lowest, MPI.MIN).Test, eager)
        if lowest[0] == self.size:
            return None
        agreed: T = self.comm.bcast(problem, root=int(lowest[0]))
        return agreed

    def barrier(self, ranks: Sequence[int]) -> None:
        """A tight barrier among `ranks` alone (the dissemination algorithm)."""
        ranks = sorted(ranks)  # Each new order would connect new pairs.
        place, step = ranks.index(self.rank), 1
        while step < len(ranks):
            ahead, behind = ranks[(place + step) % len(ranks)], ranks[place - step]
            requests = [
                self.comm.Isend(b"", ahead, _BARRIER_TAG),
                self.comm.Irecv(bytearray(), behind, _BARRIER_TAG),
            ]
            while not MPI.Request.Testall(requests):
                os.sched_yield()  # There may be more writers than cores.
            step *= 2

    def among(self, ranks: Sequence[int]) -> MPI.Intracomm:
        """A communicator of `ranks` alone, in that order. Only they call this, and they free it."""
        everyone = self.comm.Get_group()
        group = everyone.Incl(list(ranks))
        comm = self.comm.Create_group(group, _GROUP_TAG)
        group.Free()
        everyone.Free()
        return comm

    def compare_clocks(self) -> tuple[float, float]:
        """Rank 0's wall clock less this rank's monotonic one, and this wall clock less rank 0's."""
        self.first_problem()
        self.barrier(range(self.size))
        monotonic, wall = time.monotonic(), time.time()
        reference: float = self.comm.bcast(wall)
        return reference - monotonic, wall - reference

    def report(self, message: object, senders: Sequence[int], eager: bool = False) -> list[Any]:
        """On rank 0, the message of each of `senders`; elsewhere nothing. Every rank calls this.

        The messages go up a binomial tree. It is the same whoever sends, so that a rank talks to
        no more than log2(size) others in a whole job."""
        # A rank's subtree is the ranks from it on, as many as its lowest set bit is worth.
        span = self.rank & -self.rank or self.size
        below = {sender - self.rank for sender in senders if 0 < sender - self.rank < span}
        messages = {self.rank: message} if self.rank in senders else {}
        for step in sorted({1 << (offset.bit_length() - 1) for offset in below}):
            messages |= self._receive(self.rank + step, eager)
        if self.rank == 0:
            return [messages[sender] for sender in senders]
        if messages:
            self._sleep_until(self.comm.isend(messages, self.rank - span, _REPORT_TAG).Test, eager)
        return []

    def _receive(self, child: int, eager: bool) -> dict[int, object]:
        return dict(self._sleep_until(lambda: self.comm.improbe(child, _REPORT_TAG), eager).recv())
