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
_SHORTEST_NAP_S, _LONGEST_NAP_S = 0.001, 0.02
_POLLS_PER_WAKE = 3
"""One poll moves a collective on by one step only."""


def _sleep_until(poll: Callable[[], T | None]) -> T:
    began = time.monotonic()
    while True:
        for _ in range(_POLLS_PER_WAKE):
            if result := poll():
                return result
        waited = time.monotonic() - began
        time.sleep(min(max(waited / 10, _SHORTEST_NAP_S), _LONGEST_NAP_S))


class Team:
    """All the ranks of the job."""

    def __init__(self, comm: MPI.Intracomm) -> None:
        self.comm = comm
        self.rank = comm.rank
        self.size = comm.size

    @property
    def library(self) -> str:
        return " ".join(MPI.Get_library_version().strip("\0").splitlines()[0].split())

    def first_problem(self, problem: T | None = None) -> T | None:
        """Wait for every rank, and return the lowest rank's problem, if any has one."""
        mine = np.array([self.size if problem is None else self.rank], np.int32)
        lowest = np.empty_like(mine)
        _sleep_until(self.comm.Iallreduce(mine, lowest, MPI.MIN).Test)
        if lowest[0] == self.size:
            return None
        agreed: T = self.comm.bcast(problem, root=int(lowest[0]))
        return agreed

    def barrier(self, ranks: Sequence[int]) -> None:
        """A tight barrier among `ranks` alone (the dissemination algorithm)."""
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

    def report(self, message: object, senders: Sequence[int]) -> list[Any]:
        """On rank 0, the message of each of `senders`; elsewhere nothing."""
        if self.rank != 0:
            if self.rank in senders:
                _sleep_until(self.comm.isend(message, 0, _REPORT_TAG).Test)
            return []
        return [self._receive(sender) if sender else message for sender in senders]

    def _receive(self, sender: int) -> object:
        return _sleep_until(lambda: self.comm.improbe(sender, _REPORT_TAG)).recv()
