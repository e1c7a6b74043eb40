"""Team.report, with threads for ranks and a double of the communicator that notes who talks."""

import os
import queue
import random
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import mpi4py
import pytest

mpi4py.rc.initialize = False
from burstlab.probe.team import Team  # noqa: E402


@pytest.mark.parametrize("size", [1, 2, 7, 64, 100])
def test_reports_reach_rank_0_in_order_through_few_peers(size):
    wires = {(a, b): queue.SimpleQueue() for a in range(size) for b in range(size)}
    peers, draw = defaultdict(set), random.Random(size)
    choices = [draw.sample(range(size), draw.randint(0, size)) for _ in range(6)]
    choices.append(list(range(size)))

    def play(rank):
        def isend(message, to, tag):
            peers[rank].add(to)
            peers[to].add(rank)
            wires[rank, to].put(message)
            return SimpleNamespace(Test=lambda: True)

        def improbe(sender, tag):
            return SimpleNamespace(recv=lambda: wires[sender, rank].get(timeout=60))

        team = Team(SimpleNamespace(rank=rank, size=size, isend=isend, improbe=improbe))
        return [team.report((turn, rank), senders) for turn, senders in enumerate(choices)]

    with ThreadPoolExecutor(size) as pool:
        first, *others = pool.map(play, range(size))
    assert first == [[(turn, rank) for rank in senders] for turn, senders in enumerate(choices)]
    assert not any(map(any, others)) and all(wire.empty() for wire in wires.values())
    assert max(map(len, peers.values()), default=0) <= (size - 1).bit_length()


@pytest.mark.parametrize(
    ("eager", "ranks_per_core", "first_s", "longest_s"),
    [(False, 1, 0.001, 0.002), (True, 1, 0.00002, 0.002), (False, 32, 0.001, 0.02)],
)
def test_naps_are_short_only_between_bursts(monkeypatch, eager, ranks_per_core, first_s, longest_s):
    naps = []
    clock = SimpleNamespace(sleep=naps.append, monotonic=lambda: sum(naps))
    monkeypatch.setattr("burstlab.probe.team.time", clock)

    def allreduce(mine, lowest, operation):
        lowest[:] = mine
        return SimpleNamespace(Test=lambda: sum(naps) > 1)

    team = Team(SimpleNamespace(rank=0, size=1, Iallreduce=allreduce))
    team.share_host_with(ranks_per_core * os.cpu_count())
    assert team.first_problem(eager=eager) is None
    assert (min(naps), max(naps)) == (first_s, longest_s)
