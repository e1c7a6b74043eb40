"""Which jobs are independent evidence against a component.

Other users' load outlasts a job, so jobs that follow each other closely meet the same load. Those
form one occasion. How closely is read from how long the components' own dips last.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from burstlab.base.units import DAY_S
from burstlab.stats import grouping
from burstlab.stats.grouping import Flags, Floats, Ints, numbered
from burstlab.stats.intervals import MIN_JOBS

LEAST_MEMORY_S, _MOST_MEMORY_S = 4 * 3600, 64 * 3600
LEAST_SPAN_S = DAY_S
"""Load follows the clock, so nothing shorter shows that a part is slow whatever the load."""
_LONGEST_LOAD_S = 4 * DAY_S
_MOST_LAGS = 64


@dataclass(frozen=True)
class Clock:
    start: Floats
    """Of each job, in order."""
    memory_s: float
    """How long a spell of other users' load lasts."""

    @cached_property
    def occasion(self) -> Ints:
        """Of each job."""
        numbers, number, began = [], -1, -np.inf
        for start in self.start:
            if start - began >= self.memory_s:
                number, began = number + 1, start
            numbers.append(number)
        return np.array(numbers, int)

    def is_spread(self, member: Ints, job: Ints, count: int) -> Flags:
        """Whether each member was seen on enough occasions, and for long enough."""
        in_occasion = grouping.of_group(member, numbered(member, self.occasion[job]))
        starts = pd.Series(self.start[job]).groupby(member)
        span = (starts.max() - starts.min()).reindex(range(count)).to_numpy()
        occasions = np.bincount(in_occasion, minlength=count)
        return np.asarray((occasions >= MIN_JOBS) & (span >= LEAST_SPAN_S))


def _pairs_of_cells(cells: pd.DataFrame) -> pd.DataFrame:
    """For each server, and for each doubling of the time between two cells of one member: how many
    such pairs of cells there are, and in how many both are low."""
    member, start, low, server = (cells[c].to_numpy() for c in ("member", "start", "low", "server"))
    parts = []
    for lag in range(1, min(_MOST_LAGS, len(cells))):
        first = np.flatnonzero(member[lag:] == member[:-lag])
        apart = np.maximum(start[first + lag] - start[first], 1)
        band = np.floor(np.log2(apart / LEAST_MEMORY_S))
        both = pd.Series(low[first] & low[first + lag])
        parts.append(both.groupby([band, server[first]]).agg(["size", "sum"]))
        if not len(first) or apart.min() > 8 * _MOST_MEMORY_S:
            break
    return pd.concat(parts).groupby(level=[0, 1]).sum()


def memory_of(cells: pd.DataFrame) -> float:
    """How long dips last, in seconds. `cells` has each `member`'s `level` in each job, with the
    job's `start` and the member's `server`.

    A dip that lasts for days, or through the whole study, is a fault and not load, and is left out.
    So is the server with the most dips in a row: one part cannot excuse itself.
    """
    cells = cells.dropna(subset="level").sort_values(["member", "start"])
    level = cells["level"] - cells["level"].median()
    cells = cells.assign(low=level < -max(2.5 * grouping.SD_PER_MAD * level.abs().median(), 0.15))
    run = ((cells["low"] != cells["low"].shift()) | (cells["member"].diff() != 0)).cumsum()
    starts = cells["start"][cells["low"]].groupby(run)
    lasts = (starts.transform("max") - starts.transform("min")).reindex(cells.index)
    faulty = (lasts > _LONGEST_LOAD_S).groupby(cells["member"]).transform("any")
    cells = cells[~faulty & (cells.groupby("member")["low"].transform("mean") < 0.85)]
    memory_s = float(LEAST_MEMORY_S)
    if cells["low"].sum() < 2:
        return memory_s
    counts, by_chance = _pairs_of_cells(cells), cells["low"].mean() ** 2
    for band, own in counts.groupby(level=0):
        if not 0 <= band < np.log2(_MOST_MEMORY_S / LEAST_MEMORY_S):
            continue
        # Parts that dip more often than others do so at any distance in time.
        far = counts[counts.index.get_level_values(0) > band + 2].sum()
        expected = own["size"].sum() * max(by_chance, far["sum"] / max(far["size"], 1))
        both = own["sum"].sum() - own["sum"].max()
        if both < 1.3 * expected or special.pdtrc(max(both - 1, 0), expected) > 0.1 or not both:
            if expected >= 1:
                break
        else:
            memory_s = LEAST_MEMORY_S * 2.0 ** (band + 1)
    return memory_s
