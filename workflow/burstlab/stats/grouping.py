"""Arithmetic by group on plain arrays, which is several times faster than on frames."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]

SD_PER_MAD = 1.4826
"""Of a normal distribution: its standard deviation over its median absolute deviation."""
_STEPS = 3


def numbered(*keys: Ints) -> Ints:
    """Each distinct combination of `keys`, which may hold -1, as a number from 0."""
    combined, span = np.zeros(len(keys[0]), np.int64), 1
    for key in keys:
        size = int(key.max(initial=0)) + 2
        if span * size >= 2**62:
            combined = pd.factorize(combined)[0]
            span = len(combined)
        combined *= size
        combined += key + 1
        span *= size
    numbers: Ints = pd.factorize(combined)[0].astype(np.int32)
    return numbers


def sizes(group: Ints) -> Ints:
    """For each row, the number of rows in its group."""
    return np.bincount(group).astype(np.int32)[group]


def of_group(values: NDArray[Any], group: Ints) -> NDArray[Any]:
    """For each group, the value of one of its rows."""
    by_group = np.zeros(group.max(initial=-1) + 1, values.dtype)
    by_group[group] = values
    return by_group


def varies(values: Ints | Flags, group: Ints) -> Flags:
    """For each row, whether its group holds more than one value."""
    differs = values != of_group(values, group)[group]
    return np.bincount(group, differs)[group] > 0


def means(values: Floats, group: Ints, count: int = 0, weights: Floats | None = None) -> Floats:
    """Each group's mean, which is NaN for a group without weight."""
    total = np.bincount(group, values if weights is None else values * weights, count)
    with np.errstate(invalid="ignore", divide="ignore"):
        return total / np.bincount(group, weights, count)


def levels(
    values: Floats, group: Ints, cutoff: float, count: int = 0, weights: Floats | None = None
) -> Floats:
    """Huber's estimate of each group's level: a value further than `cutoff` from it counts no more
    than one at that distance. Stragglers thus count, but do not dominate."""
    level = means(values, group, count, weights)
    for _ in range(_STEPS):
        huber = cutoff / np.maximum(np.abs(values - level[group]), cutoff)
        level = means(values, group, count, huber if weights is None else huber * weights)
    return level


def against_the_others(residuals: Floats, block: Ints, member: Ints, cutoff: float) -> Floats:
    """Turn residuals against each block's level into those against its rows on other members."""
    own = numbered(block, member)
    influence = np.bincount(own, np.clip(residuals, -cutoff, cutoff))[own]
    return np.asarray(residuals + influence / np.maximum(sizes(block) - sizes(own), 1))


def as_difference(gap: Floats, members: Ints, cutoff: float) -> Floats:
    """The true difference behind a gap between members that were each held against the others.
    What one loses the others seem to gain, so between two the gap shows it twice."""
    share = 1 / np.maximum(members, 2)
    most = cutoff / (1 - share) ** 2  # Beyond it, Huber's level no longer follows.
    return np.asarray(gap - share * np.clip(gap, -most, most))


def huber_cutoff(values: Floats, block: Ints) -> float:
    """The cutoff for log bandwidths: 1.5 robust standard deviations, and at least about 20 %."""
    residuals = np.abs(values - means(values, block)[block])
    return max(1.5 * SD_PER_MAD * float(np.median(residuals)), 0.2) if len(values) else 0.2
