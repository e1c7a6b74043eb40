"""Moving averages, their crossovers, and the divergence regions between those (section IV-C)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from burstlab.base.units import DAY_S
from burstlab.results.catalog import columns_of
from burstlab.topics.history.format import ATTRIBUTES, POOLED
from burstlab.topics.history.levels import Values
from burstlab.topics.history.settings import Trends

_ROUNDING = 1e-11
"""Averages of the same values differ by less, whatever order they were summed in."""


class Windows(NamedTuple):
    short_days: int
    long_days: int


def other_windows(settings: Trends) -> list[Windows]:
    """Move each width either way, as far as that leaves a short and a long one."""
    short, long, step = settings.short_days, settings.long_days, settings.vary_days
    moved = [(short - step, long), (short + step, long), (short, long - step), (short, long + step)]
    return [Windows(*widths) for widths in moved if 0 < widths[0] < widths[1]]


@dataclass(frozen=True)
class History:
    """The results of one probe, or of all on a file system, in order of time."""

    system: str
    probe: str
    rows: pd.DataFrame

    @cached_property
    def times(self) -> Values:
        return np.asarray(self.rows["start"], float)

    @cached_property
    def days(self) -> Values:
        return np.asarray(self.times // DAY_S, int)

    @cached_property
    def fractions(self) -> Values:
        return np.asarray(self.rows["fraction_of_peak"], float)

    @cached_property
    def attributes(self) -> Values:
        """A column for each of `ATTRIBUTES`."""
        return np.asarray(self.rows[list(ATTRIBUTES)], float)

    def average(self, days: int) -> Values:
        """Return, at each observation, the mean of those in [t - days/2, t + days/2)."""
        half_width = days * DAY_S / 2
        first, last = (
            np.searchsorted(self.times, self.times + offset) for offset in (-half_width, half_width)
        )
        sums = np.append(0, np.cumsum(self.fractions))
        return np.asarray((sums[last] - sums[first]) / (last - first))

    def regions(self, windows: Windows) -> list[slice]:
        """Return the stretches between crossovers, without those at either end."""
        above = self.average(windows.short_days) > self.average(windows.long_days) + _ROUNDING
        # Observations of one moment have the same averages, so no crossover parts them.
        crossovers = np.flatnonzero(above[1:] != above[:-1]) + 1
        return [slice(first, last) for first, last in pairwise(crossovers.tolist())]

    def span(self, region: slice) -> tuple[float, float]:
        """Return a region's start, and the next crossover or else the last observation."""
        return self.times[region.start or 0], self.times[region.stop or -1]


def histories(observations: pd.DataFrame, pooled: bool) -> Iterator[History]:
    rows = observations.dropna(subset="fraction_of_peak")
    probes = pd.Series(POOLED, rows.index) if pooled else rows["probe"]
    for (system, probe), group in rows.groupby([rows["system"], probes]):
        yield History(system, probe, group)


def region_table(every: list[History], windows: Windows) -> pd.DataFrame:
    rows = []
    for history in every:
        lead = history.average(windows.short_days) - history.average(windows.long_days)
        for region in history.regions(windows):
            fractions = history.fractions[region]
            measures = len(fractions), fractions.mean(), lead[region].mean()
            rows.append((history.system, history.probe, *history.span(region), *measures))
    return pd.DataFrame(rows, columns=columns_of("regions"))


def average_table(every: list[History], windows: Windows) -> pd.DataFrame:
    """Return both averages at each day's first observation, which is enough to draw them."""
    columns, parts = columns_of("moving_averages"), []
    for history in every:
        values = history.system, history.probe, history.times, *map(history.average, windows)
        first_of_day = np.diff(history.days, prepend=-1) > 0
        parts.append(pd.DataFrame(dict(zip(columns, values, strict=True)))[first_of_day])
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=columns)
