"""Finding how much to write, and how many nodes it takes to fill a target."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median

from burstlab.base.units import KIB
from burstlab.formats.plan import BLOCK_BYTES
from burstlab.formats.sample import OK
from burstlab.search import steps
from burstlab.search.results import Result, Timing, View, grouped, rate_of
from burstlab.search.runner import Runner
from burstlab.search.steps import Stream

FIRST_BYTES = 32 * KIB
_SHORTEST_S, _LONGEST_S = 0.1, 1.0
_MOST_GROWTH, _GAIN = 8, 1.25
_SWEEP_SHARE = 0.4
_SAMPLE = 3


@dataclass(frozen=True)
class Load:
    clients: int
    """On one target."""
    size: int
    """Of each stream."""
    filled: bool
    """Whether the targets, and not the nodes, were shown to set the speed."""


def longest_s(runner: Runner) -> float:
    """Return how long a burst should take. A target at a tenth still ends within the deadline."""
    return max(min(runner.policy.deadline_s / 20, _LONGEST_S), _SHORTEST_S)


def _fitted(runner: Runner, size: float) -> int:
    size = min(size, runner.policy.stream_bytes)
    return max(int(size) // BLOCK_BYTES, 1) * BLOCK_BYTES


def _ended(results: Sequence[Result]) -> list[Timing]:
    return [timing for result in results for timing in result.timings if timing.status == OK]


def grown(
    runner: Runner, streams: Callable[[], Sequence[Stream]], goal_s: float, most: float = math.inf
) -> int:
    """Return the size at which most of such streams take `goal_s`."""
    size = _fitted(runner, min(FIRST_BYTES, most))
    while own := streams():
        results = runner.take("finding the load", steps.write(View.SIZING, own, size))
        if not (timings := _ended(results)):
            break
        factor = goal_s / max(median(timing.seconds for timing in timings), 1e-4)
        before, size = size, _fitted(runner, min(size * min(factor, _MOST_GROWTH), most))
        if factor < 2 or size == before:
            break
    return size


def lanes(runner: Runner, names: Sequence[str], clients_each: int) -> int:
    """Return how many targets to visit at once: no more than would leave each its own server."""
    servers = {runner.evidence.targets[name].server or name for name in names}
    return max(min(len(runner.clients()) // clients_each, len(servers)), 1)


def visit(runner: Runner, names: Sequence[str], clients: Sequence[int], each: int) -> list[Stream]:
    """Return the streams of `each` of the clients on each target."""
    pairs = ((clients[n * each + m], name) for n, name in enumerate(names) for m in range(each))
    return [pair for pair in pairs for _ in range(runner.policy.streams)]


def _trial(runner: Runner, names: list[str], each: int, size: int) -> tuple[float, float]:
    """Return the usual rate of a few targets, and what a step takes beyond its burst."""
    rates, beside, width = list[float](), list[float](), lanes(runner, names, each)
    for first in range(0, min(max(width, _SAMPLE), len(names)), width):
        clients = runner.clients()
        if own := runner.usable(names[first : first + width])[: len(clients) // each]:
            before = runner.machine.left_s()
            instance = steps.write(View.SIZING, visit(runner, own, clients, each), size)
            timings = _ended(runner.take("finding the load", instance))
            rates += map(rate_of, grouped(timings, lambda timing: timing.target).values())
            if len(timings) == len(instance.writers):
                beside.append(before - runner.machine.left_s() - max(t.seconds for t in timings))
    return median(rates or [0.0]), min(beside, default=0.0)


def find_load(runner: Runner, names: Sequence[str], node_rate: float) -> Load:
    """Double the nodes on a target while that gains, and while a sweep still fits in the time.

    `node_rate` is what a node moved over many targets."""
    order, streams = runner.spread(names), runner.policy.streams
    time_s = _SWEEP_SHARE * runner.machine.left_s() * len(names) / len(runner.evidence.targets)

    def one_step() -> list[Stream]:
        return visit(runner, runner.spread(names)[: lanes(runner, names, 1)], runner.clients(), 1)

    def burst_s(each: int, beside_s: float) -> float:
        """Return the time that there is for each write and each read."""
        return (time_s / math.ceil(len(names) / lanes(runner, names, each)) - 1.5 * beside_s) / 2.5

    size, each, filled = grown(runner, one_step, longest_s(runner)), 1, False
    rate, beside_s = _trial(runner, order, each, size)
    while not filled and 2 * each <= len(runner.clients()):
        if burst_s(2 * each, beside_s) < _SHORTEST_S:
            break
        more, _ = _trial(runner, order, 2 * each, size)
        if not (filled := more < _GAIN * rate):
            rate, each = more, 2 * each
    goal_s = min(max(burst_s(each, beside_s), _SHORTEST_S), longest_s(runner))
    filled = filled or _GAIN * rate < each * node_rate
    return Load(each, _fitted(runner, rate * goal_s / (each * streams) or size), filled)
