"""Slowness that comes and goes, or that was seen too seldom for an interval.

Every part dips now and then. A part's levels are therefore held against how all the others' are
spread, tail included, under three faults of any depth: slow throughout, slow for one stretch of
time, and slow on and off. The Bayes factor says how much better a fault explains them than chance.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import scipy
from scipy import ndimage, special

from burstlab.stats import grouping
from burstlab.stats.grouping import Flags, Floats, Ints

STEADY, EPISODE, INTERMITTENT = "steady", "episode", "intermittent"
_STEP = 0.02
_LEVELS = np.arange(-4, 1, _STEP)
_DEPTHS = [
    *((depth, 0.0) for depth in np.arange(0.15, 1.25, 0.07)),
    *((depth, 0.07 * depth) for depth in np.geomspace(1.3, 3.8, 9)),
    *((depth, depth / 3) for depth in (0.4, 0.6, 0.9, 1.3, 2.0)),
]
"""How far a fault lowers the logarithm of bandwidth, and how much that varies."""
_SHARES_OF_TIME = np.array([0.15, 0.3, 0.5])
_STAYS = 0.85
_UNSEEN = 0.02
"""The share of dips that is allowed for even where the peers showed none."""


@dataclass(frozen=True)
class Dip:
    member: int
    shape: str
    log_odds: float
    """The logarithm of the Bayes factor."""
    low: Flags
    """Which of the member's cells, in the order of time, the fault explains."""
    p_value: float = 1.0
    """The chance of as many dips as deep, by their ranks among all cells."""


def _bins(levels: Floats) -> Ints:
    return np.asarray(np.clip(np.rint((levels - _LEVELS[0]) / _STEP), 0, len(_LEVELS) - 1), int)


def _smooth(counts: Floats, width: float) -> Floats:
    return np.asarray(ndimage.gaussian_filter1d(counts, width / _STEP, mode="reflect"))


def _episode(log_ratios: Floats) -> tuple[float, Flags]:
    """The Bayes factor over all depths and stretches, and the likeliest stretch."""
    count = log_ratios.shape[1]
    sums = np.pad((log_ratios + math.log(_STAYS)).cumsum(axis=1), ((0, 0), (1, 0)))
    ends = sums[:, 1:] + np.where(np.arange(count) < count - 1, math.log(1 - _STAYS), 0)
    totals = ends + np.logaddexp.accumulate(-sums[:, :-1], axis=1)
    best = ends - np.minimum.accumulate(sums[:, :-1], axis=1)
    depth, last = np.unravel_index(best.argmax(), best.shape)
    first = sums[depth, : last + 1].argmin()
    log_odds = special.logsumexp(totals) - math.log(count * len(sums) * _STAYS)
    return float(log_odds), (np.arange(count) >= first) & (np.arange(count) <= last)


def _intermittent(ratios: Floats) -> tuple[float, Flags]:
    shares = _SHARES_OF_TIME[:, None, None]
    totals = np.log(1 - shares + shares * ratios).sum(axis=2)
    share, depth = np.unravel_index(totals.argmax(), totals.shape)
    low = _SHARES_OF_TIME[share] * ratios[depth] > 1 - _SHARES_OF_TIME[share]
    return float(special.logsumexp(totals) - math.log(totals.size)), low


def _rank_test(own: Floats, ranked: Floats) -> float:
    depths = np.sort(own)[: len(own) // 2 + 1]
    as_deep = np.searchsorted(ranked, depths, side="right")
    chances = scipy.stats.hypergeom.sf(np.arange(len(depths)), len(ranked), len(own), as_deep)
    return float(chances.min())


def find_dips(cells: pd.DataFrame, bound: float, least_odds: float = 0) -> Iterator[Dip]:
    """The likeliest fault of each member that was ever below `bound`. `cells` has each `member`'s
    `level` against its peers on each occasion (`unit`), sorted by member and time.
    Those with a Bayes factor under `least_odds` are left out."""
    level, members = cells["level"].to_numpy(), cells.groupby("member")["level"]
    usual = members.transform("median").where(members.transform("size") > 4, 0).to_numpy()
    # No two parts are quite alike, and a lasting difference is no dip.
    noise, own_scale = _bins(level - usual), _bins(level - np.maximum(usual, bound))
    spread = grouping.SD_PER_MAD * np.median(np.abs(level - usual))
    width, total = max(spread / 2, 0.04), np.bincount(noise, minlength=len(_LEVELS)).astype(float)
    tail = np.exp(-np.abs(_LEVELS)) / np.exp(-np.abs(_LEVELS)).sum()
    is_low = level - usual < -3 * max(spread, 0.04)
    unseen = tail * max(_UNSEEN * len(level), 2)
    typical = _smooth(total, width) + unseen
    faults = np.array(
        [
            np.interp(_LEVELS + depth, _LEVELS, _smooth(total, math.hypot(width, varies)), right=0)
            for depth, varies in _DEPTHS
        ]
    ) / len(level)
    # On a bad day many parts dip, and one more says little.
    others_low = pd.Series(is_low).groupby(cells["unit"].to_numpy())
    low_count = others_low.transform("sum").to_numpy() - is_low
    expected = others_low.transform("size").to_numpy() * max(is_low.mean(), _UNSEEN)
    bad_day = np.where(is_low, np.maximum((low_count - 2 * np.sqrt(expected)) / expected, 1), 1)
    residuals = level - np.maximum(usual, bound)
    ranked = np.sort(residuals)
    for member, rows in members.indices.items():
        if not level[rows].min() < bound:
            continue
        own = _smooth(np.bincount(noise[rows], minlength=len(_LEVELS)).astype(float), width)
        chance = np.maximum(typical - own, unseen)
        chance /= chance.sum()
        ratios = faults[:, own_scale[rows]] / (chance[own_scale[rows]] * bad_day[rows])
        plain = _bins(level[rows])
        steady = np.log(0.05 + 0.95 * faults[:, plain] / chance[plain]).sum(axis=1)
        log_odds = float(special.logsumexp(steady) - math.log(len(steady)))
        dips = [Dip(member, INTERMITTENT, *_intermittent(ratios))]
        dips.append(Dip(member, EPISODE, *_episode(np.log(0.05 + 0.95 * ratios))))
        if np.median(level[rows]) < bound:
            dips.append(Dip(member, STEADY, log_odds, level[rows] < bound))
        best = max(dips, key=lambda dip: dip.log_odds)
        if best.low.any() and best.log_odds > -2 and math.exp(min(best.log_odds, 50)) >= least_odds:
            yield replace(best, p_value=_rank_test(residuals[rows], ranked))
