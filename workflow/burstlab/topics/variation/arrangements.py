"""Searching the target numbers for the arrangement that best separates slow from fast.

An arrangement is a run of consecutive numbers, or a block that repeats: one number in every so
many, or a half, a third or a quarter of every so many. Periods and phases are all tried.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from burstlab.stats.grouping import Flags, Floats, Ints

FEWEST_MEMBERS = 3
_LONGEST_PERIOD = 512
_SHUFFLES = 199


@dataclass(frozen=True)
class Arrangement:
    first: int
    length: int
    period: int = 0
    """0 for a single run."""

    def holds(self, numbers: Ints) -> Flags:
        offset = (numbers - self.first) % self.period if self.period else numbers - self.first
        return (offset >= 0) & (offset < self.length)


@dataclass(frozen=True)
class Search:
    best: Arrangement
    p_value: float
    """The share of shuffled numberings in which some arrangement separates them as well."""
    candidates: int
    largest: Arrangement
    """The greatest difference in speed, among arrangements with enough members."""


def _window_sums(rows: Floats, period: int, lengths: list[int]) -> Iterator[Floats]:
    """The sums over windows of each row, for each length and each first place."""
    span = rows.shape[1]
    if period:
        padded = np.pad(rows, ((0, 0), (0, -span % period)))
        rows, span = np.tile(padded.reshape(len(rows), -1, period).sum(axis=1), 2), period
    totals = np.pad(rows.cumsum(axis=1), ((0, 0), (1, 0)))
    for length in lengths:
        places = span if period else span - length + 1
        yield totals[:, length : length + places] - totals[:, :places]


def _families(span: int) -> Iterator[tuple[int, list[int]]]:
    """Each period, or 0 for a single run, with the lengths that are tried."""
    long_runs = np.geomspace(3, span - 1, 40).astype(int)
    yield 0, sorted({*range(FEWEST_MEMBERS, min(17, span)), *long_runs})
    for period in range(2, min(span // 2, _LONGEST_PERIOD) + 1):
        yield period, sorted({1, *(period // parts for parts in (2, 3, 4) if not period % parts)})


def _separation(sums: Floats, members: Floats, count: int, fewest: int = FEWEST_MEMBERS) -> Floats:
    """The difference between members and the rest, over its chance size. The values' mean is 0."""
    enough = np.minimum(members, count - members) >= fewest
    scale = np.where(enough, np.sqrt(count / np.maximum(members * (count - members), 1)), 0)
    return np.asarray(np.abs(sums) * scale.astype(sums.dtype))


def _trimmed(run: Arrangement, places: Ints, values: Floats) -> Arrangement:
    """Move a run's ends to where it separates best, since the search tries only some lengths."""
    totals = np.append(0, values.cumsum())

    def best_of(begins: Ints | int, ends: Ints | int) -> int:
        members = np.subtract(ends, begins, dtype=float)
        return int(_separation(totals[ends] - totals[begins], members, len(values)).argmax())

    begin, end = np.searchsorted(places, [run.first, run.first + run.length])
    for _ in range(3):
        end = begin + 1 + best_of(begin, np.arange(begin + 1, len(totals)))
        begin = best_of(np.arange(end), end)
    return Arrangement(int(places[begin]), int(places[end - 1] - places[begin] + 1))


def search(numbers: Ints, values: Floats, enough_members: int) -> Search:
    """Find the arrangement that best separates `values`. `numbers` rise, and may have gaps."""
    count, places = len(numbers), numbers - numbers[0]
    values = values - values.mean()
    random = np.random.default_rng(0)
    rows = np.zeros((_SHUFFLES + 2, places[-1] + 1), np.float32)
    rows[0, places], rows[1, places] = 1, values
    rows[2:, places] = random.permuted(np.tile(values, (_SHUFFLES, 1)), axis=1)
    highest, candidates, greatest = np.zeros(_SHUFFLES + 1), 0, -1.0
    best = largest = Arrangement(0, 0)
    for period, lengths in _families(rows.shape[1]):
        for length, sums in zip(lengths, _window_sums(rows, period, lengths), strict=True):
            # Among hundreds of periods, any three targets come close to having one.
            fewest = FEWEST_MEMBERS + bool(period)
            members, separation = sums[0], _separation(sums[1:], sums[0], count, fewest)
            fewer = np.minimum(members, count - members)
            candidates += int((fewer >= fewest).sum())
            # Of two that hold the same targets, the simpler one came first.
            if separation[0].max() > highest[0] * (1 + 1e-4):
                best = Arrangement(int(separation[0].argmax()), int(length), period)
            highest = np.maximum(highest, separation.max(axis=1))
            difference = np.abs(sums[1]) * count / np.maximum(members * (count - members), 1)
            if (difference := np.where(fewer >= enough_members, difference, -1)).max() > greatest:
                greatest = difference.max()
                largest = Arrangement(int(difference.argmax() + numbers[0]), int(length), period)
    if not best.period and best.length:
        best = _trimmed(best, places, values)
    p_value = float((highest >= highest[0] * (1 - 1e-4)).mean())
    best = Arrangement(best.first + int(numbers[0]), best.length, best.period)
    return Search(best, p_value, candidates, largest)
