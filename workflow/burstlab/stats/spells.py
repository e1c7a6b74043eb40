"""Evidence that a target is low more often than other users' load would make it.

It is a product of bets, one for each occasion, and each is fair if the target is healthy. So it
reaches 1 / p with a chance of at most p, however often it is looked at (Ville's inequality), and
whatever led to the next visit. The odds of each bet are estimated from the other targets.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from burstlab.base.units import DAY_S
from burstlab.stats.grouping import Flags, Floats, Ints

LEAST_MEMORY_S = 4 * 3600
LEAST_SPAN_S = DAY_S
"""Load follows the clock, so nothing shorter shows that a part is slow whatever the load."""
LONGEST_LOAD_S = 4 * DAY_S
_LOW_IF_SLOW = 0.9
_CARRIED = 4
"""How many spells of one length the shorter ones are worth."""
_OTHER_FAULTS = 2
_LONG_SPELL, _OUTLASTS = 4, 3


def occasions_of(start: Floats, memory_s: float) -> Ints:
    """Number the jobs, which are in order. Those within `memory_s` of the first share a number."""
    numbers, number, began = [], -1, -np.inf
    for moment in start:
        if moment - began >= memory_s:
            number, began = number + 1, moment
        numbers.append(number)
    return np.array(numbers, int)


@dataclass(frozen=True)
class Spells:
    """The tables have a row for each occasion, and a column for each target."""

    start: Floats
    seen: Flags
    low: Flags
    chance: Floats
    """Of being low, for a healthy target that was well before."""
    server: Ints
    """From 0. A target whose server is unknown has one of its own."""

    @cached_property
    def _runs(self) -> Ints:
        """On how many occasions in a row each was low before each occasion, and after the last."""
        runs = np.zeros((len(self.start) + 1, len(self.server)), int)
        for row, (seen, low) in enumerate(zip(self.seen, self.low, strict=True)):
            runs[row + 1] = np.where(seen, (runs[row] + 1) * low, runs[row])
        return runs

    @cached_property
    def span_s(self) -> Floats:
        """From each target's first low occasion to its last."""
        first = np.where(self.low, self.start[:, None], np.inf).min(axis=0)
        return np.asarray(np.where(self.low, self.start[:, None], -np.inf).max(axis=0) - first)

    def _staying(self, target: int) -> Floats:
        """For each length of a spell, the share of the others' that went on, beyond chance.

        Faults never end, and must not excuse each other. So this leaves out the target's own
        server, the two others with the longest spells still going, and all that outlast any load.
        """
        going, others = self._runs[-1], self.server != self.server[target]
        others &= ~((self.span_s > LONGEST_LOAD_S) & (2 * self.low.sum(0) > self.seen.sum(0)))
        for _ in range(_OTHER_FAULTS):
            if (longest := np.where(others, going, 0)).max() >= max(going[target] - 1, 2):
                others &= self.server != self.server[longest.argmax()]
        rows, columns = np.nonzero(self.seen & others & (self._runs[:-1] > 0))
        length, chance = self._runs[rows, columns], self.chance[rows, columns]
        # The targets of a busy server are one spell.
        cell = np.ravel_multi_index((rows, self.server[columns]), (len(self.start), len(others)))
        weight = 1 / np.bincount(cell)[cell]
        stayed, room = (
            np.bincount(length, weight * (of - chance), len(self._runs))
            for of in (self.low[rows, columns], 1)
        )
        shares = np.zeros(len(self._runs))
        for n in range(1, len(shares)):
            shares[n] = max((stayed[n] + _CARRIED * shares[n - 1]) / (room[n] + _CARRIED), 0)
        return shares

    def outlasts_load(self, target: int, well: Flags) -> bool:
        """Whether it was low three times as long as any long spell that two other servers got
        over. Among many such spells, the longest can win its bets by luck.

        A slow target has a good job now and then. So after four days, only the spells count of
        those that are `well` by now.
        """
        others = self.server != self.server[target]
        if self.span_s[target] > LONGEST_LOAD_S:
            others &= well
        ended = (self._runs[:-1] * (self.seen & ~self.low)).max(axis=0)
        longest = np.zeros(len(self.server) + 1, int)
        np.maximum.at(longest, self.server, ended * others)
        spell = np.sort(longest)[-2]
        return bool(spell < _LONG_SPELL or self.low[:, target].sum() >= _OUTLASTS * spell)

    def evidence(self, target: int) -> float:
        """Return the e-value against the target's being healthy."""
        seen = self.seen[:, target]
        chance, staying = self.chance[seen, target], self._staying(target)
        chance = chance + (1 - chance) * staying[self._runs[:-1][seen, target]]
        chance = np.minimum(chance, _LOW_IF_SLOW)
        won, lost = _LOW_IF_SLOW / chance, (1 - _LOW_IF_SLOW) / (1 - chance)
        return float(np.exp(min(np.log(np.where(self.low[seen, target], won, lost)).sum(), 200)))
