"""The levels of one probe's history, a value a day, and the shifts between them.

PELT proposes shifts. It takes noise for independent and well behaved, and a file system's is
neither: bad days come in streaks, and some are very bad. So each proposal has to pass two tests
that allow for this, and the weakest is dropped until all the rest do.
"""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, special

from burstlab.stats.grouping import SD_PER_MAD
from burstlab.stats.intervals import ALPHA

Values = NDArray[np.float64]

_CLIP = 2.0
"""In robust standard deviations. A day counts as no further than this from its level."""
_LEAST_SCATTER = 1e-3
_USUAL_CORRELATION, _PRIOR_DAYS = 0.5, 20
"""A short history cannot show its own autocorrelation, so it starts from this one."""
_STAY, _PRIOR_STREAKS = 0.45, 4
"""Likewise for the chance that an odd day is followed by another."""
_TILTS = np.append(0, np.geomspace(0.1, 12, 15))
_SEARCHES_A_DAY, ENDS = 0.5, 30
"""How many independent tries the search is worth. Set by simulation: see benchmarks/shifts.py."""
PLAUSIBLE_LOSS = 4.0
"""In log-likelihood: how much worse than the best date a plausible one may fit."""


def propose(values: Values, penalty: float, shortest: int) -> list[int]:
    """Return where new levels begin: PELT with L2 cost and a penalty of `penalty` s^2 ln n."""
    if not np.ptp(values):
        return []
    from ruptures import KernelCPD  # Slow to import, and most studies have no history.

    scaled = values / values.max()
    price = penalty * np.diff(scaled).var() / 2 * math.log(len(values))
    # With the linear kernel this is PELT with L2 cost, in C.
    search = KernelCPD(kernel="linear", min_size=shortest).fit(scaled)
    return [int(place) for place in search.predict(pen=max(price, 1e-9))[:-1]]


def _despiked(logs: Values) -> Values:
    """Apply Hampel's filter. Lone bad days would inflate PELT's penalty and hide shifts."""
    around = ndimage.median_filter(logs, 5, mode="mirror")
    cutoff = _CLIP * max(SD_PER_MAD * float(np.median(np.abs(np.diff(logs)))), _LEAST_SCATTER)
    return np.asarray(np.where(np.abs(logs - around) > cutoff, around, logs))


def level_of(logs: Values, cutoff: float) -> Values:
    """Return Huber's mean, along the last axis."""
    level: Values = np.median(logs, axis=-1, keepdims=True)
    for _ in range(6):
        level += np.clip(logs - level, -cutoff, cutoff).sum(axis=-1, keepdims=True) / logs.shape[-1]
    return level[..., 0]


@dataclass(frozen=True)
class Fit:
    """The logarithms as levels plus noise."""

    logs: Values
    edges: list[int]
    """Where each level begins, and where the last one ends."""
    levels: list[float]
    residuals: Values
    cutoff: float
    correlation: float
    scatter: float
    """The mean of m days has a standard error of this over the root of m."""
    dof: float

    def error(self, before: int, after: int) -> float:
        """Return the standard error of the difference between two levels, of so many days."""
        return self.scatter * math.sqrt(1 / before + 1 / after)

    def half_width(self, before: int, after: int) -> float:
        """Return half of that difference's 95 % interval."""
        return float(special.stdtrit(self.dof, 1 - ALPHA / 2)) * self.error(before, after)

    def sides(self, shift: int) -> tuple[int, int]:
        """Return the days of the levels before and after a shift. Shifts count from 1."""
        return self.edges[shift] - self.edges[shift - 1], self.edges[shift + 1] - self.edges[shift]

    def shorter(self, shift: int) -> int:
        """Return which of the two levels has fewer days."""
        before, after = self.sides(shift)
        return shift if after <= before else shift - 1


def fit_at(logs: Values, starts: list[int]) -> Fit:
    edges = [0, *starts, len(logs)]
    parts = [logs[first:last] for first, last in pairwise(edges)]
    apart = np.abs(np.concatenate([part - np.median(part) for part in parts]))
    # The median alone is zero where results are rounded so far that most are equal.
    spread = max(SD_PER_MAD * np.median(apart), np.quantile(apart, 0.75) / 1.5, _LEAST_SCATTER)
    cutoff = _CLIP * float(spread)
    levels = [float(level_of(part, cutoff)) for part in parts]
    residuals = logs - np.repeat(levels, np.diff(edges))
    clipped, days = np.clip(residuals, -cutoff, cutoff), max(len(logs) - len(parts), 1)
    variance = max(float(clipped @ clipped) / days, _LEAST_SCATTER**2)
    # Each fitted level takes some autocorrelation with it.
    seen = float(clipped[1:] @ clipped[:-1]) / (variance * days) + 2.5 * len(parts) / len(logs)
    blended = (seen * days + _USUAL_CORRELATION * _PRIOR_DAYS) / (days + _PRIOR_DAYS)
    correlation = min(max(blended, 0.0), 0.9)
    streaks = (1 + correlation) / (1 - correlation)
    scatter = math.sqrt(variance * streaks) / float((np.abs(residuals) <= cutoff).mean())
    return Fit(logs, edges, levels, residuals, cutoff, correlation, scatter, max(days / streaks, 4))


def _chance_of_count(odd: NDArray[np.bool_], count: int, days: int) -> float:
    """Return the chance of `count` or more odd days among `days`, if they come as in `odd`.

    That is Chernoff's bound for a Markov chain of two states.
    """
    yesterday, today = odd[:-1], odd[1:]
    enter = ((today & ~yesterday).sum() + 0.5) / ((~yesterday).sum() + 1)
    stay = ((today & yesterday).sum() + _STAY * _PRIOR_STREAKS) / (yesterday.sum() + _PRIOR_STREAKS)
    tilt = np.column_stack([np.exp(-_TILTS), np.ones(len(_TILTS))])
    moves = np.array([[1 - enter, enter], [1 - stay, stay]]) * tilt[:, None, :]
    growth = np.abs(np.linalg.eigvals(moves)).max(axis=1)
    paths = np.linalg.matrix_power(moves / growth[:, None, None], days)[:, 0].sum(axis=1)
    return math.exp((np.log(paths) + days * np.log(growth) + _TILTS * (days - count)).min())


def _streak_chance(fit: Fit, shift: int) -> float:
    """Return the chance that usual odd days put so much of the shorter level past halfway."""
    short = fit.shorter(shift)
    long = 2 * shift - 1 - short
    step = fit.levels[short] - fit.levels[long]
    first, last = fit.edges[short : short + 2]
    past = (fit.logs[first:last] - fit.levels[long]) * step > step**2 / 2
    usual = np.delete(fit.residuals, slice(first, last)) * step > step**2 / 2
    return _chance_of_count(usual, int(past.sum()), len(past))


def p_value(fit: Fit, shift: int) -> float:
    """Return the larger p of both tests, times the dates that were searched. It may exceed 1."""
    size = abs(fit.levels[shift] - fit.levels[shift - 1]) / fit.error(*fit.sides(shift))
    chance = max(2 * float(special.stdtr(fit.dof, -size)), _streak_chance(fit, shift))
    # A level in the middle was free to choose its end as well as its start.
    inner = 0 < fit.shorter(shift) < len(fit.levels) - 1
    return chance * len(fit.logs) * _SEARCHES_A_DAY * (ENDS if inner else 1)


def _losses(fit: Fit, shift: int) -> Values:
    """Return Huber's loss of the two levels around a shift, for each day it might move to."""
    days = fit.logs[fit.edges[shift - 1] : fit.edges[shift + 1]]
    old, new = fit.levels[shift - 1 : shift + 1]
    # A dip far below both levels must not speak for the lower one more than that level does.
    days = np.clip(days, min(old, new) - fit.cutoff / 2, max(old, new) + fit.cutoff / 2)
    gain = special.huber(fit.cutoff, days - old) - special.huber(fit.cutoff, days - new)
    return np.append(0, np.cumsum(gain))


def redated(fit: Fit, shortest: int) -> Fit:
    """Date each shift by Huber's loss: PELT's squares let one very bad day pull a date."""
    edges = list(fit.edges)
    for shift in range(1, len(fit.levels)):
        allowed = _losses(replace(fit, edges=edges), shift)[shortest:-shortest]
        edges[shift] = edges[shift - 1] + shortest + int(allowed.argmin())
    return fit if edges == fit.edges else fit_at(fit.logs, edges[1:-1])


def past_outages(fit: Fit, days: Values) -> Fit:
    """Move a shift to the end of a week's gap just after it, if the last result before the gap was
    at the old level. Upgrades happen in outages, and a very bad day before one is no shift."""
    edges = list(fit.edges)
    for shift in range(1, len(fit.levels)):
        old, new = fit.levels[shift - 1 : shift + 1]
        for place in range(edges[shift] + 1, min(edges[shift] + 4, edges[shift + 1] - 2)):
            last = fit.logs[place - 1]
            if days[place] - days[place - 1] > 7 and abs(last - old) < abs(last - new):
                edges[shift] = place
    return fit if edges == fit.edges else fit_at(fit.logs, edges[1:-1])


def plausible_starts(fit: Fit, shift: int) -> tuple[int, int]:
    """Return the earliest and the latest day on which the new level may have begun."""
    losses = _losses(fit, shift)[1:-1]
    near = np.flatnonzero(losses - losses.min() <= PLAUSIBLE_LOSS * fit.scatter**2)
    days = [*(fit.edges[shift - 1] + 1 + near).tolist(), fit.edges[shift]]
    return min(days), max(days)


def _pruned(fit: Fit, alpha: float) -> Fit:
    while starts := fit.edges[1:-1]:
        chances = [p_value(fit, shift) for shift in range(1, len(fit.levels))]
        if max(chances) < alpha:
            break
        del starts[int(np.argmax(chances))]
        fit = fit_at(fit.logs, starts)
    return fit


def find_levels(values: Values, penalty: float, shortest: int, alpha: float) -> Fit:
    """Fit the levels. `alpha` is the accepted chance of a shift in a history that has none."""
    logs = np.log(values)
    if len(logs) < 2 * shortest:
        return fit_at(logs, [])
    fit = fit_at(logs, propose(np.exp(_despiked(logs)), penalty, shortest))
    for threshold in (100.0, 1.0, alpha):  # In stages, since a misdated shift looks weaker.
        fit = _pruned(redated(fit, shortest), threshold)
    # A shift of a few days ago can be certain before its level has the full length.
    return redated(_pruned(redated(fit, shortest), alpha), (shortest + 1) // 2)
