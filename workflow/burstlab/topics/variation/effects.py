"""Each component's level over its jobs, with the error that the scatter between them gives it.

Everything here is a logarithm of bandwidth.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np
import pandas as pd
from scipy import special

from burstlab.stats import grouping
from burstlab.stats.grouping import Flags, Floats, Ints, Piece
from burstlab.stats.intervals import ALPHA, MIN_JOBS
from burstlab.stats.piecewise import pieces
from burstlab.topics.variation.occasions import Clock

_BORROWED_JOBS = 4
"""What the peers' scatter is worth beside a component's own."""
_LEAST_SLOPE = 0.2
_CLEAR_JOBS, _CLEAR_ERRORS = 3, 2.5
_SMALLEST_GROUP, _APART = 0.2, 4


def _faster_group(values: Floats, among: Flags) -> Flags:
    """Those `among` that set the standard: all, unless they fall into two groups that lie well
    apart. A fault only ever slows a part, so then it is the faster, even if it is the smaller."""
    ranked = np.sort(values[among])
    fewest = max(round(_SMALLEST_GROUP * len(ranked)), 3)
    if len(ranked) < 2 * fewest:
        return among
    inner = np.clip(ranked, *np.quantile(ranked, [_SMALLEST_GROUP / 2, 1 - _SMALLEST_GROUP / 2]))
    slower = np.arange(fewest, len(ranked) - fewest + 1)
    between = np.cumsum(inner - inner.mean())[slower - 1] ** 2 / (slower * (len(ranked) - slower))
    split = slower[between.argmax()]
    slow, fast = ranked[:split], ranked[split:]
    spread = grouping.SD_PER_MAD * np.median(np.abs(fast - np.median(fast)))
    # Half of one bell curve is narrower than the whole, so the gap has to be empty too.
    middle, gap = (np.median(slow) + np.median(fast)) / 2, np.median(fast) - np.median(slow)
    in_gap = (np.abs(ranked - middle) < gap / 6).mean()
    apart = gap > max(_APART * spread, 0.1) and in_gap < 0.1
    return among & (values >= fast[0]) if apart else among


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
            among &= np.isfinite(value[rows])
            value[rows] -= _median_of_the_others(value[rows], _faster_group(value[rows], among))
        return replace(self, value=value)

    def interval(self) -> tuple[Floats, Floats]:
        half_width = special.stdtrit(self.dof, 1 - ALPHA / 2) * self.error
        return self.value - half_width, self.value + half_width

    def columns(self) -> dict[str, Floats | Ints]:
        """As changes of bandwidth, under the names that components.csv gives them."""
        low, high = np.expm1(np.minimum(self.interval(), 20))
        effect = np.expm1(self.value)
        return {"effect": effect, "effect_low": low, "effect_high": high, "jobs": self.jobs}

    def p_below(self, bound: Floats | float) -> Floats:
        """The p-value of the true value being no lower than `bound`. NaN for too few jobs."""
        p_value = special.stdtr(self.dof, (self.value - bound) / self.error)
        return np.where(self.jobs >= MIN_JOBS, p_value, np.nan)

    def where(self, which: Flags, other: "Effects") -> "Effects":
        both = zip(vars(self).values(), vars(other).values(), strict=True)
        return Effects(*(np.where(which, own, others) for own, others in both))


class Membership:
    """The component of one kind that each row is on.

    A cell is one component in one job. A unit is one sample of it: its cells of one occasion if it
    is `spread` over enough of those. Otherwise it is a cell, and speaks only for the hours seen.
    """

    def __init__(self, member: Ints, job: Ints, block: Ints, count: int, clock: Clock) -> None:
        self.member, self.count = member, count
        # A block that lies wholly on one component says nothing about it.
        self.telling = (member >= 0) & grouping.varies(member, block)
        cell = grouping.numbered(job[self.telling], member[self.telling])
        self._cell = np.full(len(member), -1, np.int32)
        self._cell[self.telling] = cell
        self._cell_member = grouping.of_group(member[self.telling], cell)
        self._cell_job = grouping.of_group(job[self.telling], cell)
        self._bursts = np.bincount(cell)
        self._jobs = np.bincount(self._cell_member, minlength=count)
        self.spread = clock.is_spread(self._cell_member, self._cell_job, count)
        occasion, alone = clock.occasion[self._cell_job], len(clock.start) + self._cell_job
        self._cell_time = np.where(self.spread[self._cell_member], occasion, alone)
        self._cell_unit = grouping.numbered(self._cell_member, self._cell_time)
        self._unit_member = grouping.of_group(self._cell_member, self._cell_unit)
        self._cell_weight = 1 / (self._bursts * grouping.sizes(self._cell_unit))

    def by_row(self, values: Floats) -> Floats:
        return np.append(values, 0.0)[self.member]

    def units_and_jobs(self, rows: Flags) -> tuple[Ints, Ints]:
        """Of rows that are `telling`."""
        cell = self._cell[rows]
        return self._cell_unit[cell], self._cell_job[cell]

    def _pieces(self, values: Floats) -> Iterator[Piece]:
        """The values that tell, with their cells."""
        for rows in pieces(len(values)):
            own = self.telling[rows]
            yield values[rows][own], self._cell[rows][own].astype(np.intp), None

    def cells(self, values: Floats, cutoff: float) -> pd.DataFrame:
        """Each `member`'s `level` in each `job`. Cells of one occasion share their `unit`."""
        level = grouping.levels_of(partial(self._pieces, values), cutoff, len(self._bursts))
        keys = {"member": self._cell_member, "job": self._cell_job, "unit": self._cell_time}
        return pd.DataFrame({**keys, "level": level, "bursts": self._bursts})

    def effects(self, values: Floats, cutoff: float) -> Effects:
        """Each member's level, with every unit weighing the same, and a sandwich error."""

        @lru_cache(1)  # Most studies are one piece.
        def piece(start: int, stop: int) -> tuple[Floats, Ints, Floats, Ints]:
            own = self.telling[start:stop]
            cell = self._cell[start:stop][own].astype(np.intp)
            member, weights = self._cell_member[cell].astype(np.intp), self._cell_weight[cell]
            return values[start:stop][own], member, weights, cell

        def every() -> Iterator[tuple[Floats, Ints, Floats, Ints]]:
            return (piece(rows.start, rows.stop) for rows in pieces(len(values)))

        units = np.bincount(self._unit_member, minlength=self.count)
        level = grouping.levels_of(lambda: (own[:3] for own in every()), cutoff, self.count)
        clipped = (
            (np.clip(logs - level[member], -cutoff, cutoff), self._cell_unit[cell], weights)
            for logs, member, weights, cell in every()
        )
        near = (
            (np.abs(logs - level[member]) < cutoff, member, weights)
            for logs, member, weights, _ in every()
        )
        influence = grouping.means_of(clipped, len(self._unit_member))
        slope = np.maximum(grouping.means_of(near, self.count), _LEAST_SLOPE)
        own_dof = np.where(units > 1, units - 1, np.nan)
        own = np.bincount(self._unit_member, influence**2, self.count) / own_dof / slope**2
        # A few jobs can agree by luck, so no component is taken for much steadier than its peers.
        steady = own[units >= min(MIN_JOBS, max(units.max(initial=0), 2))]
        borrowed = _BORROWED_JOBS * (len(steady) > 1)
        usual = np.median(steady) if len(steady) else 0.0
        variance = np.maximum(own, (own_dof * own + borrowed * usual) / (own_dof + borrowed))
        error = np.maximum(np.sqrt(variance / np.maximum(units, 1)), 1e-6)
        return Effects(level, error, own_dof + borrowed, self._jobs)
