"""How often results have been how far below their usual level."""

import math

import numpy as np

from burstlab.stats.grouping import Floats

_DEEPEST, _SHORT = 20, 60
_PRIOR_DIPS, _PRIOR_DEPTH = 2, 0.1
"""So that a few equal results do not pass for a history without any scatter."""


class Tail:
    """The low end of past levels. A level is the logarithm of a bandwidth over the usual one."""

    def __init__(self, limit: float, family: "Tail | None" = None) -> None:
        """All levels under `limit` are kept, and the deepest few in any case. They are added to
        `family` too, whose dips count against a history that is still short."""
        self._limit, self._count, self._family = limit, 0, family
        self._lowest: Floats = np.empty(0)

    def add(self, levels: Floats) -> None:
        if not len(levels):
            return
        self._count += len(levels)
        if self._family:
            self._family.add(levels)
        if len(self._lowest) > _DEEPEST:
            levels = levels[levels < max(self._limit, self._lowest[_DEEPEST])]
        if len(levels):
            ranked = np.sort(np.append(self._lowest, levels))
            self._lowest = ranked[: max(int(ranked.searchsorted(self._limit)), _DEEPEST + 1)]

    def including(self, levels: Floats) -> "Tail":
        tail = Tail(self._limit)
        tail._count, tail._lowest = self._count, self._lowest
        tail.add(levels)
        return tail

    def share_below(self, level: float) -> float:
        """Return the share of results that were this low. Above the limit, it is at least that."""
        return int(self._lowest.searchsorted(level, "right")) / max(self._count, 1)

    def chance(self, level: float) -> float:
        """Return the chance that an ordinary result is this low."""
        if self._family and self._count < _SHORT:
            return max(self._own_chance(level), self._family.chance(level))
        return self._own_chance(level)

    def _own_chance(self, level: float) -> float:
        """Beyond the deepest few, dips are taken to thin out exponentially, at a rate that is
        itself uncertain. So a short history rules out less than a long one."""
        deeper = int(self._lowest.searchsorted(level, "right"))
        dips = min(_DEEPEST, self._count // 2)
        if deeper > dips or not dips:
            return (deeper + 1) / (self._count + 1)
        edge = self._lowest[dips]
        depth = float((edge - self._lowest[:dips]).sum()) + _PRIOR_DIPS * _PRIOR_DEPTH
        thinned = math.pow(1 + (edge - level) / depth, -(dips + _PRIOR_DIPS))
        return (dips + 1) / (self._count + 1) * thinned
