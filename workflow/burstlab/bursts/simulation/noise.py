"""Noise that is nobody's fault, and that the analysis must not take for one.

Most of it is shared: by the days of a week, by a whole job, or by all of one job's bursts on a
component. Spreads are standard deviations of the logarithm of bandwidth.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

DAY_SPREAD, DAY_MEMORY = 0.05, 0.8
JOB_SPREAD, INSTANCE_SPREAD, PAIR_SPREAD = 0.08, 0.04, 0.05
LASTING_SPREAD = 0.01
"""No two healthy components are quite alike."""
IN_ONE_JOB = {
    "target": (0.04, 0.04),
    "server": (0.03, 0.02),
    "node": (0.03, 0.01),
    "router": (0.02, 0.01),
}
"""For each kind of component: its spread from job to job, and its chance to be busy for one."""
BUSY_MINUTES, STRAGGLERS = 0.05, 0.02
_TAIL_INDEX = 3.0


def setbacks(count: int, chance: float, random: np.random.Generator) -> Floats:
    """Draw speeds of 1, or with that chance a slowdown of at least 1.3 from a Pareto tail."""
    slowdowns = 1.3 * (1 + random.pareto(_TAIL_INDEX, count))
    return np.where(random.random(count) < chance, 1 / slowdowns, 1.0)


def for_one_job(kind: str, count: int, random: np.random.Generator) -> Floats:
    spread, chance = IN_ONE_JOB[kind]
    return random.lognormal(0, spread, count) * setbacks(count, chance, random)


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
