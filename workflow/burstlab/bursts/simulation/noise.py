"""Noise that is nobody's fault, and that the analysis must not take for one.

Most of it is shared: by the days of a week, by a whole job, or by all bursts on a component
while other users keep it busy. Spreads are standard deviations of the logarithm of bandwidth.
"""

import numpy as np

from burstlab.bursts.simulation.sharing import Floats

DAY_SPREAD, DAY_MEMORY = 0.05, 0.8
JOB_SPREAD, INSTANCE_SPREAD, PAIR_SPREAD = 0.07, 0.04, 0.05
LASTING_SPREAD = 0.01
"""No two healthy components are quite alike."""
IN_ONE_JOB = {"target": 0.04, "server": 0.03, "node": 0.03, "router": 0.02, "fabric": 0.0}
"""Each kind of component's spread from job to job."""
BUSY_SPELLS = {"target": 0.04, "server": 0.02, "node": 0.01, "router": 0.01, "fabric": 0.01}
"""The share of the time for which other users keep each busy."""
SPELL_S = 4 * 3600
BUSY_MINUTES, STRAGGLERS = 0.05, 0.02
_TAIL_INDEX = 3.0


def setbacks(count: int, chance: float, random: np.random.Generator) -> Floats:
    """Draw speeds of 1, or with that chance a slowdown of at least 1.3 from a Pareto tail."""
    slowdowns = 1.3 * (1 + random.pareto(_TAIL_INDEX, count))
    return np.where(random.random(count) < chance, 1 / slowdowns, 1.0)


class Spells:
    """Other users' load on the components of one kind. A spell, busy or not, lasts `SPELL_S` on
    average, whatever jobs begin or end meanwhile."""

    def __init__(self, kind: str, count: int, random: np.random.Generator) -> None:
        self._chance, self._random = BUSY_SPELLS[kind], random
        self._speeds, self._ends = np.ones(count), np.full(count, -np.inf)

    def speeds(self, epoch_s: float) -> Floats:
        """Return what is left of each component. Time must not go back."""
        over = np.flatnonzero(self._ends <= epoch_s)
        self._speeds[over] = setbacks(len(over), self._chance, self._random)
        # Exponential lengths have no memory, so the spells that nobody saw need not be drawn.
        self._ends[over] = epoch_s + self._random.exponential(SPELL_S, len(over))
        return self._speeds.copy()


class Days:
    """The load of each day, which remembers the day before."""

    def __init__(self, random: np.random.Generator) -> None:
        self._random = random
        self._levels = [random.normal(0, DAY_SPREAD)]

    def speed(self, day: int) -> float:
        while len(self._levels) <= day:
            innovation = self._random.normal(0, DAY_SPREAD * np.sqrt(1 - DAY_MEMORY**2))
            self._levels.append(DAY_MEMORY * self._levels[-1] + innovation)
        return float(np.exp(self._levels[day]))
