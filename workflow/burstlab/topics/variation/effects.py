"""Each component's level over its jobs, with the error that the scatter between jobs gives it.

Everything here is a logarithm of bandwidth.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from burstlab.stats import grouping
from burstlab.stats.grouping import Flags, Floats, Ints
from burstlab.stats.intervals import ALPHA, MIN_JOBS

_BORROWED_JOBS = 4
"""What the peers' scatter is worth beside a component's own."""
_LEAST_SLOPE = 0.2
_CLEAR_JOBS, _CLEAR_ERRORS = 3, 2.5


def _median_of_the_others(values: Floats, among: Flags) -> Floats:
    """For each value, the median of those `among`, without itself."""
    ranked = np.sort(values[among])
    if len(ranked) < 2:
        return np.where(among, np.nan, ranked[0] if len(ranked) else np.nan)
    place = np.where(among, np.searchsorted(ranked, values), len(ranked))
    count = len(ranked) - among
    lower, upper = ((index + (index >= place)) for index in ((count - 1) // 2, count // 2))
    return np.asarray((ranked[lower] + ranked[upper]) / 2)


@dataclass(frozen=True)
class Effects:
    """One entry for each component of a kind; NaN for those that were compared with nothing."""

    value: Floats
    error: Floats
    dof: Floats
    jobs: Ints

    def clear(self) -> Floats:
        """The values that stand out from their errors, and 0 for the rest."""
        shown = (self.jobs >= _CLEAR_JOBS) & (np.abs(self.value) > _CLEAR_ERRORS * self.error)
        return np.where(shown, self.value, 0.0)

    def counted_once(self, taken_off: Floats, classes: pd.Series) -> "Effects":
        """Correct values that were each measured against the others, beyond what was `taken_off`.

        What one loses, its peers then seem to gain: between two, a difference would show twice.
        """
        of_class = pd.factorize(classes)[0]
        share = self.jobs / np.maximum(np.bincount(of_class, self.jobs)[of_class], 1)
        return replace(self, value=self.value - (self.value - taken_off) * np.minimum(share, 0.5))

    def against_peers(self, classes: pd.Series) -> "Effects":
        """Subtract the median of the others of the class. Those seen rarely do not set it."""
        value = self.value.copy()
        for rows in classes.groupby(classes.to_numpy()).indices.values():
            jobs = self.jobs[rows]
            among = jobs >= (MIN_JOBS if (jobs >= MIN_JOBS).sum() > 1 else 1)
            value[rows] -= _median_of_the_others(value[rows], among)
        return replace(self, value=value)

    def interval(self) -> tuple[Floats, Floats]:
        half_width = special.stdtrit(self.dof, 1 - ALPHA / 2) * self.error
        return self.value - half_width, self.value + half_width

    def p_below(self, bound: Floats | float) -> Floats:
        """The p-value of the true value being no lower than `bound`. NaN for too few jobs."""
        p_value = special.stdtr(self.dof, (self.value - bound) / self.error)
        return np.where(self.jobs >= MIN_JOBS, p_value, np.nan)

    def where(self, which: Flags, other: "Effects") -> "Effects":
        both = zip(vars(self).values(), vars(other).values(), strict=True)
        return Effects(*(np.where(which, own, others) for own, others in both))


class Membership:
    """The component of one kind that each row is on. A cell is one component in one job."""

    def __init__(self, member: Ints, job: Ints, block: Ints, count: int) -> None:
        self.member, self.count = member, count
        # A block that lies wholly on one component says nothing about it.
        self._rows = np.flatnonzero((member >= 0) & grouping.varies(member, block))
        self._member = member[self._rows]
        self._cell = grouping.numbered(self._member, job[self._rows])
        self._weights = 1 / grouping.sizes(self._cell)
        self._cell_member = grouping.of_group(self._member, self._cell)
        self._cell_job = grouping.of_group(job[self._rows], self._cell)
        self._jobs = np.bincount(self._cell_member, minlength=count)

    def by_row(self, values: Floats) -> Floats:
        return np.append(values, 0.0)[self.member]

    def cells(self, values: Floats, cutoff: float) -> pd.DataFrame:
        level = grouping.levels(values[self._rows], self._cell, cutoff)
        return pd.DataFrame({"member": self._cell_member, "job": self._cell_job, "level": level})

    def effects(self, values: Floats, cutoff: float) -> Effects:
        """Each member's level, with every job weighing the same, and a sandwich error over jobs."""
        values, member, jobs = values[self._rows], self._member, self._jobs
        level = grouping.levels(values, member, cutoff, self.count, self._weights)
        residuals = values - level[member]
        influence = grouping.means(np.clip(residuals, -cutoff, cutoff), self._cell)
        near = (np.abs(residuals) < cutoff).astype(float)
        slope = np.maximum(grouping.means(near, member, self.count, self._weights), _LEAST_SLOPE)
        own_dof = np.where(jobs > 1, jobs - 1, np.nan)
        own = np.bincount(self._cell_member, influence**2, self.count) / own_dof / slope**2
        # A few jobs can agree by luck, so no component is taken for much steadier than its peers.
        steady = own[jobs >= min(MIN_JOBS, max(jobs.max(initial=0), 2))]
        borrowed = _BORROWED_JOBS * (len(steady) > 1)
        usual = np.median(steady) if len(steady) else 0.0
        variance = np.maximum(own, (own_dof * own + borrowed * usual) / (own_dof + borrowed))
        error = np.maximum(np.sqrt(variance / np.maximum(jobs, 1)), 1e-6)
        return Effects(level, error, own_dof + borrowed, jobs)
