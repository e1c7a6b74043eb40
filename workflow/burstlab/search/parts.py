"""What the looks at one part say."""

import math
from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import median

from burstlab.formats.plan import BLOCK_BYTES
from burstlab.search.levels import Look
from burstlab.search.results import SMALL, View
from burstlab.search.steps import SMALL_FILES

TARGET, SERVER, NODE = "target", "server", "node"
_RECENT, _BY_CHANCE = 8, 0.001
_LEAST_LOST_S = 0.03
"""In a look at small files. A wait for a core can cost less."""
_ERRORS = 3 * 1.25
"""Three standard errors of a median, in those of a mean."""


@dataclass(frozen=True)
class Part:
    kind: str
    name: str
    operation: str
    view: View
    looks: tuple[Look, ...]
    levels: tuple[float, ...]
    """The log of each look's speed over its peers'."""
    noise: float
    practical_size: float
    usual_levels: Sequence[float] = field(compare=False, repr=False)
    """Sorted: those of looks of this kind at parts that are not always slow."""

    @property
    def bound(self) -> float:
        """Below this a part is named. The times of small operations vary far more."""
        if self.operation == SMALL:
            return math.log(0.5)
        return 2 * math.log(1 - self.practical_size)

    @cached_property
    def low(self) -> list[bool]:
        low = [level < min(0.6 * self.bound, -1.5 * self.noise) for level in self.levels]
        if self.operation != SMALL:
            return low
        seconds = (SMALL_FILES * BLOCK_BYTES / math.exp(look.log_rate) for look in self.looks)
        lost = (-own * math.expm1(level) for own, level in zip(seconds, self.levels, strict=True))
        return [is_low and own > _LEAST_LOST_S for is_low, own in zip(low, lost, strict=True)]

    @cached_property
    def level(self) -> float:
        return median(self.levels[-_RECENT:])

    @property
    def half_width(self) -> float:
        return _ERRORS * self.noise / math.sqrt(len(self.levels[-_RECENT:]))

    @property
    def in_doubt(self) -> bool:
        """One low look is enough only among the first. Otherwise the healthy peers, which are
        looked at most, would keep the search going by chance."""
        if len(self.low) < 3 or self.slow:
            return self.low[-1]
        return sum(self.low[-3:]) > 1 and median(self.levels[-3:]) < 0.8 * self.bound

    @property
    def is_only_a_hint(self) -> bool:
        """Whether it is a node among others, which has yet to be tried alone."""
        return self.kind == NODE and self.view not in (View.NODE, View.NODE_SMALL)

    @cached_property
    def slow(self) -> bool:
        """Whether it was slow nearly every time, to the last, and by more than noise explains."""
        if self.is_only_a_hint:
            return False
        recent = self.low[-_RECENT:]
        fewest = 2 if self.level < 6 * self.bound else 3 if self.level < 2 * self.bound else 4
        steady = sum(recent) >= max(fewest, 0.75 * len(recent)) and recent[-1]
        far = self.level < self.bound and self.level + self.half_width < self.bound / 2
        return steady and far and self._by_chance() < _BY_CHANCE

    def _by_chance(self) -> float:
        """Return the chance of as many low looks, given how often well parts have one. Speeds may
        fall into two heaps, and the noise of the upper says nothing of the lower."""
        recent, low = self.levels[-_RECENT:], self.level / 2
        share = bisect(self.usual_levels, low) / max(len(self.usual_levels), 1)
        count, looks = sum(level < low for level in recent), len(recent)
        terms = (
            math.comb(looks, n) * share**n * (1 - share) ** (looks - n)
            for n in range(count, looks + 1)
        )
        return sum(terms)

    @property
    def throughout(self) -> bool:
        """Whether no look was anywhere near its peers."""
        return max(self.levels) < max(self.level / 2, 2 * self.bound)

    @property
    def seen(self) -> tuple[float, float]:
        """When it was first and last low."""
        starts = [look.start for look, low in zip(self.looks, self.low, strict=True) if low]
        return starts[0], starts[-1]
