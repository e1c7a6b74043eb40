"""When an outage begins and when it is over, decided result by result.

Nothing looks ahead. So a day's verdict is the same in every later analysis, and an outage between
two looks is found as if somebody had looked.
"""

import math
from dataclasses import dataclass, field
from itertools import takewhile
from statistics import median

import numpy as np

from burstlab.topics.alerts.tail import Tail

USUAL_RESULTS = 28
"""The usual level is the median of so many latest results, without those of outages."""
FAR, OCCASIONS, OCCASION_S = math.log(0.28), 4, 100
"""Other users seldom hold anything this low on so many occasions, that far apart."""
_SITTING_S = 12 * 3600
"""Results closer than this may have met the same load."""
_STREAKS = 20
"""Bad days come in streaks, which are taken to be so many times as common as chance makes them."""
_FALSE_ALARMS = 0.1
"""In a year, for each kind of part and direction, and for a file system's probes."""
_BETTER, _STEADY_RESULTS = math.log(1.5), 7
"""It is over that far above the limit, or after so many results above the limit itself."""
_ALIKE = math.log(1.6)
"""Levels closer than this may be those of one outage."""
_COMMON = 0.02


@dataclass(frozen=True)
class Result:
    """What one job, or one observation, showed of a probe or a part."""

    start: float
    level: float
    """The logarithm of its bandwidth over the usual one. NaN if it failed."""
    best: float = math.nan
    """Likewise for the best of its repeats, by which it is judged."""
    bytes_per_s: float = math.nan
    occasions: int = 1
    evidence: str = ""
    is_far: bool = False
    """Whether it is an outage whatever the history."""

    @property
    def failed(self) -> bool:
        return math.isnan(self.level)


@dataclass
class Spell:
    results: list[Result] = field(default_factory=list)
    """Those that were low, or failed."""
    has_history: bool = True
    noticed: float | None = None
    """When the result began that made it an outage."""
    better: list[Result] = field(default_factory=list)
    """Those since the last low one."""
    over: bool = False


def _chance(results: list[Result], tail: Tail) -> float:
    """Return the least chance of the latest few sittings all being as low as they were."""
    least, sittings, counted_at, best = 1.0, 0, math.inf, -math.inf
    for result in reversed(results[-10 * USUAL_RESULTS :]):
        best = max(best, result.best)
        if counted_at - result.start >= _SITTING_S:
            sittings, counted_at = sittings + 1, result.start
            least = min(least, tail.chance(best) ** sittings * (_STREAKS if sittings > 1 else 1))
    return least


def _occasions_far_below(results: list[Result]) -> int:
    occasions, counted_at = 0, math.inf
    for result in reversed(results):
        if result.best > FAR:
            break
        if counted_at - result.start >= OCCASION_S:
            occasions, counted_at = occasions + result.occasions, result.start
    return occasions


class Watch:
    """Follows the members of one kind through their results, in the order of time."""

    def __init__(self, below: float) -> None:
        self.limit = math.log(below)
        self.current: dict[int, Spell] = {}
        """Each member's low results up to now, whether or not they make an outage yet."""
        self.outages: list[tuple[int, Spell]] = []

    def is_low(self, result: Result) -> bool:
        return result.failed or result.best < self.limit

    def take(self, member: int, result: Result, tail: Tail, a_year: float) -> bool:
        """Take a result of either sort, and return whether the member is in its usual state."""
        if self.is_low(result):
            self.low(member, result, tail, a_year)
            return False
        if is_usual := self.not_low(member, result, tail):
            tail.add(np.array([result.best]))
        return is_usual

    def end_unless_rare(self, member: int, tail: Tail, a_year: float) -> None:
        """End an outage with its latest result, unless that alone would begin one."""
        spell = self.current[member]
        last = (spell.better or spell.results)[-1]
        if last.failed or (self.is_low(last) and _chance([last], tail) * a_year < _FALSE_ALARMS):
            return
        if not spell.better and len(spell.results) > 1:
            spell.better.append(spell.results.pop())
        if spell.better:
            spell.over = True
            del self.current[member]

    def low(
        self, member: int, result: Result, tail: Tail, a_year: float, has_history: bool = True
    ) -> None:
        """Take a result that failed or is under the limit, of `a_year` such chances to err."""
        if not result.failed and self._ends(member, result, tail):
            self.not_low(member, result, tail)
        spell = self.current.setdefault(member, Spell(has_history=has_history))
        spell.results.append(result)
        spell.better.clear()
        if spell.noticed is None and (
            result.failed
            or result.is_far
            or _occasions_far_below(spell.results) >= OCCASIONS
            or _chance(spell.results, tail) * a_year < _FALSE_ALARMS
        ):
            # A shallow dip just before it was more likely chance than its beginning.
            alike = takewhile(lambda one: one.level < result.level + _ALIKE, spell.results[-2::-1])
            spell.results, spell.noticed = [*reversed(list(alike)), result], result.start
            self.outages.append((member, spell))

    def _ends(self, member: int, result: Result, tail: Tail) -> bool:
        """Whether a poor result is far better than the outage, and common enough at other times."""
        if (spell := self.current.get(member)) is None or spell.noticed is None:
            return False
        levels = [one.level for one in spell.results[-USUAL_RESULTS:] if not one.failed]
        gained = spell.results[-1].failed or result.level > max(median(levels) + _ALIKE, FAR)
        return gained and tail.share_below(result.level) > _COMMON

    def not_low(self, member: int, result: Result, tail: Tail) -> bool:
        """Take any other result, and return whether the member is now in its usual state."""
        if (spell := self.current.get(member)) is None:
            return True
        if spell.noticed is not None:
            spell.better.append(result)
            well = result.level > self.limit + _BETTER or self._ends(member, result, tail)
            if not (well or len(spell.better) >= _STEADY_RESULTS):
                return False
            spell.over = True
        # A lone dip may be how this system is. If such dips keep coming, they stop being news.
        if spell.noticed is None or len(spell.results) == 1:
            tail.add(np.array([dip.best for dip in spell.results if not dip.failed]))
        del self.current[member]
        return True
