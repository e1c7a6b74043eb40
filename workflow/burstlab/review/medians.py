"""The ratio of two periods' medians, with an interval over days."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from burstlab.stats.intervals import ALPHA

FEWEST_DAYS = 10
_USUAL_CORRELATION, _PRIOR_DAYS = 0.6, 10
"""A short period cannot show how like the last a day is, so it is taken to be much so."""
_BATCHES = 6


@dataclass(frozen=True)
class Median:
    value: float
    low: float = math.nan
    high: float = math.nan


def _t(dof: float) -> float:
    return float(special.stdtrit(dof, 1 - ALPHA / 2))


def _half_width(excess: np.ndarray) -> float:
    """Return half the 95 % interval of a sum over days.

    A day is like the last, and a busy spell can last weeks: the wider of the two allowances counts.
    """
    days, squares = len(excess), float(excess @ excess)
    seen = float(excess[1:] @ excess[:-1]) / squares + 2.5 / days if squares else 0.0
    blended = (seen * days + _USUAL_CORRELATION * _PRIOR_DAYS) / (days + _PRIOR_DAYS)
    correlation = min(max(blended, 0.0), 0.9)
    streaks = (1 + correlation) / (1 - correlation)
    batches = np.array([batch.sum() for batch in np.array_split(excess, _BATCHES)])
    spells = float(batches @ batches) * _BATCHES / (_BATCHES - 1)
    dof = max(days / streaks - 1, _BATCHES - 1)
    return max(_t(dof) * math.sqrt(squares * streaks), _t(_BATCHES - 1) * math.sqrt(spells))


def median_of(rates: pd.Series, days: pd.Series) -> Median:
    """Return the median of all results, with a 95 % interval if they cover enough days.

    The interval is Woodruff's: that of the share of results below the median, taken back to rates.
    """
    middle = float(rates.median())
    if days.nunique() < FEWEST_DAYS:
        return Median(middle)
    excess = np.sign(middle - rates).groupby(days).sum().to_numpy(float) / (2 * len(rates))
    # Rounded results, of which many equal the median, say no more than independent ones would.
    half_width = max(_half_width(excess), 1 / math.sqrt(len(rates)))
    # After a few days of streaks, the true median may lie beyond every result.
    inside = min(half_width, 0.5)
    ends = rates.quantile([0.5 - inside, 0.5 + inside])
    return Median(middle, *map(float, middle * (ends / middle) ** (half_width / inside)))


def ratio_of(now: Median, before: Median) -> Median:
    """Join the two intervals on a logarithmic scale, each side on its own."""
    ratio = now.value / before.value
    down = math.hypot(math.log(now.value / now.low), math.log(before.high / before.value))
    up = math.hypot(math.log(now.high / now.value), math.log(before.value / before.low))
    return Median(ratio, ratio * math.exp(-down), ratio * math.exp(up))
