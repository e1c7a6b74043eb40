"""Arithmetic by group on plain arrays, which is several times faster than on frames."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from burstlab.stats.piecewise import by_groups, pieces, whole_groups

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]
Piece = tuple[NDArray[Any], Ints, NDArray[Any] | None]
"""Some rows' values, groups and, if they have any, weights."""

SD_PER_MAD = 1.4826
"""Of a normal distribution: its standard deviation over its median absolute deviation."""
_STEPS = 3


def _numbered(*keys: Ints) -> Ints:
    combined, span = np.zeros(len(keys[0]), np.int64), 1
    for key in keys:
        size = int(key.max(initial=0)) + 2
        if span * size >= 2**62:
            combined = pd.factorize(combined)[0]
            span = len(combined)
        combined *= size
        combined += key
        combined += 1
        span *= size
    combined = combined.astype(np.int32) if span < 2**31 else combined
    numbers: Ints = pd.factorize(combined)[0]
    return numbers


def numbered(*keys: Ints) -> Ints:
    """Each distinct combination of `keys`, which may hold -1, as a number from 0 in the order of
    their first rows. It takes least memory if the first key rises with the rows."""
    numbers, used = np.empty(len(keys[0]), np.int32), 0
    for rows in whole_groups(keys[0]):
        numbers[rows] = _numbered(*(key[rows] for key in keys))
        numbers[rows] += used
        used = int(numbers[rows].max(initial=-1)) + 1
    return numbers


def first_rows(numbers: Ints) -> Ints:
    """The first row of each group, for groups from `numbered`."""
    latest = np.maximum.accumulate(numbers)
    return latest.searchsorted(np.arange(latest.max(initial=-1) + 1, dtype=latest.dtype))


def _count(group: Ints, least: int = 0) -> int:
    return max(int(group.max(initial=-1)) + 1, least)


def sizes(group: Ints) -> Ints:
    """For each row, the number of rows in its group."""
    counts = np.zeros(_count(group), np.int32)
    for rows in pieces(len(group)):
        np.add.at(counts, group[rows].astype(np.intp), np.int32(1))
    return counts[group]


def of_group(values: NDArray[Any], group: Ints) -> NDArray[Any]:
    """For each group, the value of one of its rows."""
    by_group = np.zeros(group.max(initial=-1) + 1, values.dtype)
    by_group[group] = values
    return by_group


def varies(values: Ints | Flags, group: Ints) -> Flags:
    """For each row, whether its group holds more than one value."""
    mixed = np.zeros(_count(group), bool)
    mixed[group[values != of_group(values, group)[group]]] = True
    return mixed[group]


def means_of(every: Iterable[Piece], count: int) -> Floats:
    """Each group's mean. Sums are taken row by row, so the pieces' size changes no digit."""
    total, weight = np.zeros(count), np.zeros(count)
    for number, (values, group, weights) in enumerate(every):
        places = group.astype(np.intp, copy=False)
        weighted = values if weights is None else values * weights
        if not number:  # It is faster, but cannot carry on from earlier sums.
            total += np.bincount(places, weighted, count)
            weight += np.bincount(places, weights, count)
            continue
        np.add.at(total, places, weighted.astype(float, copy=False))
        np.add.at(weight, places, 1.0 if weights is None else weights.astype(float, copy=False))
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.divide(total, weight, out=total)


def levels_of(every: Callable[[], Iterable[Piece]], cutoff: float, count: int) -> Floats:
    """Huber's estimate of each group's level: a value further than `cutoff` from it counts no more
    than one at that distance. Stragglers thus count, but do not dominate."""

    def reweighted(level: Floats, piece: Piece) -> Piece:
        values, group, weights = piece
        huber = cutoff / np.maximum(np.abs(values - level.take(group)), cutoff)
        return values, group, huber if weights is None else huber * weights

    level = means_of(every(), count)
    for _ in range(_STEPS):
        level = means_of(map(partial(reweighted, level), every()), count)
    return level


def _pieces(values: Floats, group: Ints, weights: Floats | Flags | None) -> list[Piece]:
    return [
        (values[rows], group[rows], None if weights is None else weights[rows])
        for rows in pieces(len(group))
    ]


def means(
    values: Floats, group: Ints, count: int = 0, weights: Floats | Flags | None = None
) -> Floats:
    """Each group's mean, which is NaN for a group without weight."""
    return means_of(_pieces(values, group, weights), _count(group, count))


def levels(
    values: Floats, group: Ints, cutoff: float, count: int = 0, weights: Floats | None = None
) -> Floats:
    """As `levels_of`, for whole arrays."""
    return levels_of(partial(_pieces, values, group, weights), cutoff, _count(group, count))


def against_the_others(residuals: Floats, block: Ints, member: Ints, cutoff: float) -> Floats:
    """Turn residuals against each block's level into those against its rows on other members."""

    def against(block: Ints, member: Ints, residuals: Floats) -> Floats:
        own = numbered(block, member)
        influence = np.bincount(own, np.clip(residuals, -cutoff, cutoff))[own]
        return np.asarray(residuals + influence / np.maximum(sizes(block) - sizes(own), 1))

    return by_groups(against, block, member, residuals)


def as_difference(gap: Floats, members: Ints, cutoff: float) -> Floats:
    """The true difference behind a gap between members that were each held against the others.
    What one loses the others seem to gain, so between two the gap shows it twice."""
    share = 1 / np.maximum(members, 2)
    most = cutoff / (1 - share) ** 2  # Beyond it, Huber's level no longer follows.
    return np.asarray(gap - share * np.clip(gap, -most, most))


def huber_cutoff(values: Floats, block: Ints) -> float:
    """The cutoff for log bandwidths: 1.5 robust standard deviations, and at least about 20 %."""
    residuals = np.abs(values - means(values, block)[block])
    middle = float(np.median(residuals, overwrite_input=True)) if len(values) else 0.0
    return max(1.5 * SD_PER_MAD * middle, 0.2)
