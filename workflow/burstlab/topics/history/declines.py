"""Gradual losses: a level, a straight fall of the logarithm over weeks, and a level again."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np
from scipy import special

from burstlab.topics.history.levels import ENDS, PLAUSIBLE_LOSS, Fit, Values, fit_at

_SHORTEST_DAYS, _FEWEST_RESULTS = 28, 8
"""Of the fall itself. Noise hides the difference between a shorter one and a step."""
_MOST_DAYS, _PRICE_OF_A_CORNER = 0.7, 1.0
_CORNERS, _SEARCHES = 17, 8
"""How many first and last days are tried, and how many independent tries that is worth."""
_MARGIN, _PRICE_OF_A_STEP = 0.5, 3.0
"""In log-likelihood: how much better than one step a decline has to fit, and what each further step
has to earn. Set by simulation: see benchmarks/shifts.py."""
_MOST_MISFIT = 1.5
"""The scatter around a decline counts as no more than so many times that around the steps."""


@dataclass(frozen=True)
class Decline:
    levels: range
    """Those of the fit that it replaces."""
    top: float
    bottom: float
    half_width: float
    first: int
    last: int
    """Where it begins and ends, as places in the history."""
    earliest: int
    latest: int
    """Where it may have begun."""


def _lines(shapes: Values, logs: Values, cutoff: float) -> tuple[Values, Values, Values]:
    """Return the intercept, slope and Huber's loss of `logs` against each row of `shapes`."""
    weights = np.ones(shapes.shape)
    for _ in range(6):
        share = weights / weights.sum(axis=1, keepdims=True)
        centre = (share * shapes).sum(axis=1, keepdims=True)
        apart = shapes - centre
        slope = ((share * apart) @ logs / (share * apart**2).sum(axis=1))[:, None]
        intercept = (share @ logs)[:, None] - slope * centre
        residuals = logs - intercept - slope * shapes
        weights = cutoff / np.maximum(np.abs(residuals), cutoff)
    return intercept[:, 0], slope[:, 0], _loss(residuals, cutoff)


def _loss(residuals: Values, cutoff: float) -> Values:
    """Bounded, so that a few very bad days do not choose between a step and a decline."""
    return np.asarray(special.huber(cutoff, residuals.clip(-2 * cutoff, 2 * cutoff)).sum(axis=-1))


def _decline(fit: Fit, days: Values, levels: range, alpha: float) -> Decline | None:
    begin, end = fit.edges[levels.start], fit.edges[levels.stop]
    corners = np.unique(np.linspace(begin, end - 1, _CORNERS).round().astype(int)).tolist()
    spans = [
        (first, last)
        for first, last in combinations(corners, 2)
        if days[last] - days[first] >= _SHORTEST_DAYS and last - first >= _FEWEST_RESULTS
    ]
    if not spans:
        return None
    shapes = np.array([np.interp(days[begin:end], days[list(span)], [0, 1]) for span in spans])
    tops, slopes, losses = _lines(shapes, fit.logs[begin:end], fit.cutoff)
    # A corner has to earn its place, or noise would cut the ends off a steady loss.
    bends = np.array([(first > begin) + (last < end - 1) for first, last in spans])
    best = int((losses + _PRICE_OF_A_CORNER * bends * fit.scatter**2).argmin())
    if slopes[best] >= 0:
        return None
    flattened = fit.logs.copy()
    flattened[begin:end] -= slopes[best] * shapes[best]
    noise = fit_at(flattened, [edge for edge in fit.edges[1:-1] if not begin < edge < end])
    errors = noise.scatter / np.sqrt(shapes.var(axis=1) * (end - begin))
    searches = _SEARCHES * (ENDS if len(levels) < len(fit.levels) else 1)
    if 2 * special.stdtr(noise.dof, slopes[best] / errors[best]) * searches >= alpha:
        return None
    # A week of very bad days at the end tilts a line too. A decline is in most of its later days.
    later = shapes[best] > 0.5
    below = fit.logs[begin:end][later] < tops[best] + slopes[best] / 3
    if below.sum() < _FEWEST_RESULTS or below.mean() < _MOST_DAYS:
        return None
    rival = _loss(fit.residuals[begin:end], fit.cutoff)
    if len(levels) == 1:  # A step that was too weak to be called one may still fit better.
        cuts = np.arange(1, end - begin)[:, None] <= np.arange(end - begin)
        rival = _lines(cuts.astype(float), fit.logs[begin:end], fit.cutoff)[2].min()
    margin = _MARGIN - _PRICE_OF_A_STEP * abs(len(levels) - 2)
    # A line through clear steps takes its own misfit for noise, which would excuse that misfit.
    scatter = min(noise.scatter, _MOST_MISFIT * fit.scatter)
    if (rival - losses.min()) / scatter**2 < margin:
        return None
    plausible = losses - losses[best] <= PLAUSIBLE_LOSS * noise.scatter**2
    firsts = [first for (first, _), near in zip(spans, plausible, strict=True) if near]
    # The corners are uncertain too: a longer fall would be a larger one.
    unsure = float(np.std(slopes[plausible]))
    half_width = special.stdtrit(noise.dof, 0.975) * math.hypot(errors[best], unsure)
    ends = float(tops[best]), float(tops[best] + slopes[best])
    return Decline(levels, *ends, float(half_width), *spans[best], min(firsts), max(firsts))


def find_declines(fit: Fit, days: Values, alpha: float) -> Iterator[Decline]:
    """Try a decline between each rise and the next. `alpha` is the chance of a false one."""
    rises = (np.flatnonzero(np.diff(fit.levels) > 0) + 1).tolist()
    for first, end in pairwise([0, *rises, len(fit.levels)]):
        if decline := _decline(fit, days, range(first, end), alpha / (len(rises) + 1)):
            yield decline
