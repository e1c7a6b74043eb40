"""The distance between nodes, in hops between the switches that they hang on.

Sums over all pairs are worked out from how many nodes share each position, and never pair by pair.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Positions = NDArray[np.float64]
MOST_SWITCHES = 20_000
"""Of a tree. The hops between all of them are held in memory."""
BETWEEN_GROUPS = 3
"""A dragonfly's local, global and local hop."""


@dataclass(frozen=True)
class Network(ABC):
    positions: dict[str, tuple[float, ...]]
    """By `host_key`."""

    @property
    def shape(self) -> str:
        return type(self).__name__.lower()

    @abstractmethod
    def total(self, positions: Positions) -> float:
        """The sum of the distances over all ordered pairs of these."""

    @abstractmethod
    def furthest(self, positions: Positions) -> float:
        """The greatest distance between two of these."""

    def mean_distance(self, positions: Positions) -> float:
        """L of Xie et al. 2020, section 5.5."""
        count = len(positions)
        return self.total(positions) / (count * (count - 1)) if count > 1 else np.nan


@dataclass(frozen=True)
class Grid(Network):
    """A mesh, or with `size` a torus."""

    size: Sequence[float] = ()

    @property
    def shape(self) -> str:
        return f"torus of {' by '.join(f'{n:g}' for n in self.size)}" if self.size else "mesh"

    def total(self, positions: Positions) -> float:
        total = 0.0
        for dimension, coordinates in enumerate(positions.T):
            ranked, length = np.sort(coordinates), self.size[dimension] if self.size else 0
            sums, after = np.append(0, ranked.cumsum()), np.arange(1, len(ranked) + 1)
            # From each node upwards, the direct way is the shorter one as far as `turn`.
            turn = np.searchsorted(ranked, ranked + (length / 2 or np.inf), side="right")
            direct = sums[turn] - sums[after] - (turn - after) * ranked
            around = (len(ranked) - turn) * (length + ranked) - (sums[-1] - sums[turn])
            total += 2 * float((direct + around).sum())
        return total

    def furthest(self, positions: Positions) -> float:
        apart = np.abs(positions[:, None] - positions)
        if self.size:
            apart = np.minimum(apart, np.array(self.size) - apart)
        return float(apart.sum(axis=2).max())


@dataclass(frozen=True)
class Tori(Network):
    """Separate tori, or rings. A position is the torus's number, and then the place in it."""

    sizes: Sequence[Sequence[float]]

    @property
    def shape(self) -> str:
        kind = "rings" if len(self.sizes[0]) == 1 else "tori"
        return f"set of {kind}" if len(self.sizes) > 1 else Grid({}, self.sizes[0]).shape

    @property
    def _between(self) -> float:
        """As in a tree, separate parts are taken to meet one level above the highest."""
        return max(sum(length // 2 for length in size) for size in self.sizes) + 2

    def _parts(self, positions: Positions) -> list[tuple[Grid, Positions]]:
        numbers, places = positions[:, 0], positions[:, 1:]
        return [(Grid({}, self.sizes[int(n)]), places[numbers == n]) for n in np.unique(numbers)]

    def total(self, positions: Positions) -> float:
        within = sum(torus.total(places) for torus, places in self._parts(positions))
        return within + self._between * (len(positions) ** 2 - _alike(positions[:, :1]))

    def furthest(self, positions: Positions) -> float:
        (torus, places), *others = self._parts(positions)
        return self._between if others else torus.furthest(places)


def _alike(positions: Positions) -> int:
    """The ordered pairs, with each node and itself, that agree in all these columns."""
    return int((np.unique(positions, axis=0, return_counts=True)[1] ** 2).sum())


@dataclass(frozen=True)
class Dragonfly(Network):
    """The first coordinate is the group. Within it, each other one that differs is a hop."""

    def total(self, positions: Positions) -> float:
        in_group, columns = _alike(positions[:, :1]), range(1, positions.shape[1])
        within = sum(in_group - _alike(positions[:, [0, column]]) for column in columns)
        return within + BETWEEN_GROUPS * (len(positions) ** 2 - in_group)

    def furthest(self, positions: Positions) -> float:
        differs = positions[:, None] != positions
        return float(np.where(differs[..., 0], BETWEEN_GROUPS, differs.sum(axis=2)).max())


@dataclass(frozen=True)
class Tree(Network):
    """A position is the number of a switch. A switch may have several parents, as in a fat tree."""

    switches: int
    links: Sequence[tuple[int, int]]

    @cached_property
    def _hops(self) -> tuple[Positions, Positions]:
        """The switches that have nodes, and the shortest paths between them."""
        leaves = np.unique([position[0] for position in self.positions.values()])
        ends = np.array(self.links, np.int32).reshape(-1, 2).T
        graph = sparse.csr_array((np.ones(len(self.links)), tuple(ends)), (self.switches,) * 2)
        rows = leaves.astype(int)
        hops = sparse.csgraph.dijkstra(graph, directed=False, unweighted=True, indices=rows)
        hops = hops[:, rows]
        # Parts that no switch joins are taken to meet one level above the highest.
        return leaves, np.where(np.isfinite(hops), hops, hops[np.isfinite(hops)].max() + 2)

    def total(self, positions: Positions) -> float:
        leaves, hops = self._hops
        used, counts = np.unique(np.searchsorted(leaves, positions[:, 0]), return_counts=True)
        return float(counts @ hops[np.ix_(used, used)] @ counts)

    def furthest(self, positions: Positions) -> float:
        leaves, hops = self._hops
        used = np.unique(np.searchsorted(leaves, positions[:, 0]))
        return float(hops[np.ix_(used, used)].max())
