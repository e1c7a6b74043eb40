"""The faults that can be planted, and the record of where they are."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from burstlab.base.units import MIB
from burstlab.bursts.simulation.machine import Machine

TIMEZONE = "America/New_York"
FAULTS = {
    "targets": "three targets are slow",
    "nodes": "three nodes are slow",
    "server": "one server is slow",
    "blocks": "every other block of 48 targets is slow",
    "first": "the first ten targets are slow",
    "nights": "everything is slow from 22:00 to 06:00",
    "weekends": "everything is slow on Saturdays and Sundays",
    "dense": "bursts of 64 MiB or more are slow on the densest third of allocations",
}
ENOUGH_JOBS = 30
_FEW, _BLOCK, _FIRST = 3, 48, 10


@dataclass(frozen=True)
class Faults:
    kinds: tuple[str, ...]
    factor: float
    """What is left of the bandwidth."""
    slow: dict[str, list[int]]
    """The targets, nodes and servers that are slow by their own fault."""

    def speeds(self, kind: str, count: int) -> NDArray[np.float64]:
        return np.where(np.isin(np.arange(count), self.slow[kind]), self.factor, 1.0)

    def at(self, epoch_s: float) -> float:
        local = datetime.fromtimestamp(epoch_s, ZoneInfo(TIMEZONE))
        night = "nights" in self.kinds and not 6 <= local.hour < 22
        weekend = "weekends" in self.kinds and local.weekday() >= 5
        return self.factor ** (night + weekend)

    def for_density(self, density: float, burst_bytes: NDArray[np.int_]) -> NDArray[np.float64]:
        # Densities are drawn evenly, so those of the two outer thirds lie 2/3 apart on average.
        slowed = self.factor ** (1.5 * density * ("dense" in self.kinds))
        return np.where(burst_bytes >= 64 * MIB, slowed, 1.0)

    def names(self, machine: Machine) -> dict[str, list[str]]:
        return {kind: [machine.names[kind][n] for n in rows] for kind, rows in self.slow.items()}


def plant(
    kinds: Collection[str],
    slowdown: float,
    machine: Machine,
    jobs_of_node: NDArray[np.int_],
    random: np.random.Generator,
) -> Faults:
    """Choose the slow parts. Nodes are among those that get `ENOUGH_JOBS`, or else the most."""
    numbers = np.arange(machine.targets)
    servers = random.choice(machine.servers, int("server" in kinds))
    patterned = (numbers // _BLOCK % 2 == 1) & ("blocks" in kinds)
    patterned |= (numbers < _FIRST) & ("first" in kinds)
    healthy = numbers[~patterned & ~np.isin(machine.server_of, servers)]
    single = random.permutation(healthy)[: _FEW * ("targets" in kinds)]
    enough = min(ENOUGH_JOBS, np.sort(jobs_of_node)[-_FEW:][0])
    nodes = random.permutation(np.flatnonzero(jobs_of_node >= enough))[: _FEW * ("nodes" in kinds)]
    slow = {"target": np.append(numbers[patterned], single), "node": nodes, "server": servers}
    chosen = tuple(kind for kind in FAULTS if kind in kinds)
    return Faults(chosen, 1 - slowdown, {kind: sorted(own.tolist()) for kind, own in slow.items()})
