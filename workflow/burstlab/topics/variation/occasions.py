"""Which jobs are independent evidence against a component.

Other users' load outlasts a job, so jobs that follow each other closely meet the same load. Those
form one occasion. How closely is read from how long the components' own dips last.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from burstlab.stats import grouping
from burstlab.stats.grouping import Flags, Floats, Ints, numbered
from burstlab.stats.intervals import MIN_JOBS
from burstlab.stats.spells import LEAST_MEMORY_S, LEAST_SPAN_S, LONGEST_LOAD_S, occasions_of

_MOST_MEMORY_S = 64 * 3600
_MOST_LAGS = 64
_LEAST_RUN, _BY_CHANCE = 3, 0.1


@dataclass(frozen=True)
class Clock:
    start: Floats
    """Of each job, in order."""
    memory_s: float
    """How long a spell of other users' load usually lasts."""
    longest_spell_s: float = 0.0

    @property
    def spacing_s(self) -> float:
        """How far apart the fewest jobs have to be that rule out other users."""
        return max(self.memory_s, self.longest_spell_s, LEAST_SPAN_S / (MIN_JOBS - 1))

    @cached_property
    def occasion(self) -> Ints:
        """Of each job."""
        return occasions_of(self.start, self.memory_s)

    def is_spread(self, member: Ints, job: Ints, count: int) -> Flags:
        """Whether each member was seen on enough occasions, and for long enough."""
        in_occasion = grouping.of_group(member, numbered(member, self.occasion[job]))
        starts = pd.Series(self.start[job]).groupby(member)
        span = (starts.max() - starts.min()).reindex(range(count)).to_numpy()
        occasions = np.bincount(in_occasion, minlength=count)
        return np.asarray((occasions >= MIN_JOBS) & (span >= (MIN_JOBS - 1) * self.spacing_s))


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


def _runs(cells: pd.DataFrame) -> pd.Series:
    """A number that a member's dips in a row share."""
    return ((cells["low"] != cells["low"].shift()) | (cells["member"].diff() != 0)).cumsum()


def _dips_of_load(cells: pd.DataFrame) -> pd.DataFrame:
    """The cells in order, with which are `low`. A member is left out if its dips are a fault's
    and not load's: they last for days, or it hardly recovers between them."""
    cells = cells.dropna(subset="level").sort_values(["member", "start"])
    level = cells["level"] - cells["level"].median()
    depth = max(2.5 * grouping.SD_PER_MAD * level.abs().median(), 0.15)
    cells = cells.assign(low=level < -depth)
    starts = cells["start"][cells["low"]].groupby(_runs(cells))
    lasts = (starts.transform("max") - starts.transform("min")).reindex(cells.index)
    faulty = (lasts > LONGEST_LOAD_S).groupby(cells["member"]).transform("any")
    faulty |= level.mask(cells["low"]).groupby(cells["member"]).transform("mean") < -depth / 2.5
    return cells[~faulty & (cells.groupby("member")["low"].transform("mean") < 0.85)]


def _memory(cells: pd.DataFrame) -> float:
    """How long dips usually last. The server with the most dips in a row is left out: one part
    cannot excuse itself."""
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
        if both < 1.3 * expected or not both or special.pdtrc(both - 1, expected) > _BY_CHANCE:
            if expected >= 1:
                break
        else:
            memory_s = LEAST_MEMORY_S * 2.0 ** (band + 1)
    return memory_s


def _longest_spell(cells: pd.DataFrame, occasion: Ints) -> float:
    """How long the longest dips lasted that two servers had, and that chance does not explain.
    A few long spells among many short ones hardly raise the memory."""
    units = cells.groupby(["member", occasion[cells["job"]]]).agg(
        low=("low", "mean"), start=("start", "min"), server=("server", "first")
    )
    units = units.assign(low=units["low"] > 0.5).reset_index("member").reset_index(drop=True)
    runs = units[units["low"]].groupby(_runs(units))
    length = runs.size()
    # A spell begins before the first job that meets it, and ends after the last.
    lasted = (runs["start"].max() - runs["start"].min()) * length / (length - 1)
    server, seen = runs["server"].first(), units.groupby("member").size()
    for least in sorted(set(length[length >= _LEAST_RUN]), reverse=True):
        of_server = lasted[length >= least].groupby(server).max()
        expected = (seen - least + 1).clip(lower=0).sum() * units["low"].mean() ** least
        if len(of_server) > 1 and special.pdtrc(len(of_server) - 1, expected) < _BY_CHANCE:
            return float(min(of_server.nlargest(2).min(), LONGEST_LOAD_S))
    return 0.0


def clock_of(start: Floats, cells: pd.DataFrame) -> Clock:
    """The clock of jobs that began at `start`. `cells` has each `member`'s `level` in each `job`,
    and the member's `server`."""
    cells = _dips_of_load(cells.assign(start=start[cells["job"]]))
    clock = Clock(start, _memory(cells))
    return replace(clock, longest_spell_s=_longest_spell(cells, clock.occasion))
