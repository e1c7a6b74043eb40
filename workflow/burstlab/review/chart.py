"""A probe's days in both periods as a small picture, which needs no scripts and prints."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from burstlab.results.marks import Mark
from burstlab.results.rates import rate_of
from burstlab.review.period import Period

WIDTH, HEIGHT = 300, 36
_EDGE, _LABEL_ROOM = 3, 22


@dataclass(frozen=True)
class Chart:
    """Days run from the start of the period before to the end of this one, and rates from zero."""

    period: Period
    width: int = WIDTH
    height: int = HEIGHT

    def x(self, day: str | date) -> float:
        """Return the place of a day's middle."""
        first = self.period.earlier.since
        share = ((date.fromisoformat(str(day)) - first).days + 0.5) / (
            self.period.before - first
        ).days
        return round(WIDTH * min(max(share, 0), 1), 1)

    def _at(self, epoch_s: float) -> float:
        ends = self.period.earlier.span[0], self.period.span[1]
        return round(float(np.interp(epoch_s, ends, [0, WIDTH])), 1)

    @property
    def middle(self) -> float:
        return self._at(self.period.span[0])

    def band(self, mark: Mark) -> tuple[float, float]:
        """Return its left end and its width."""
        left = self._at(mark.start)
        return left, max(round(self._at(mark.end) - left, 1), 1)

    def labels(self, marks: list[Mark]) -> list[tuple[float, list[Mark]]]:
        """Return where the notes' numbers stand. Close ones stand together."""
        groups: list[tuple[float, list[Mark]]] = []
        for mark in marks:
            left = min(self._at(mark.start), WIDTH - _LABEL_ROOM)
            if groups and left - groups[-1][0] < _LABEL_ROOM:
                groups[-1][1].append(mark)
            else:
                groups.append((left, [mark]))
        return groups

    def paths(
        self, results: pd.DataFrame, before: float | None, now: float | None
    ) -> dict[str, str]:
        """Return SVG paths: a dot for each day's median, the two medians, and days of failures."""
        days = rate_of(results).groupby(results["day"]).median().dropna()
        top = max([*days, before or 0, now or 0]) or 1

        def y(rate: float) -> float:
            return round(HEIGHT - 1 - (HEIGHT - 1 - _EDGE) * rate / top, 1)

        levels = ((0, self.middle, before), (self.middle, WIDTH, now))
        failed = results["day"][results["status"].isin(["failed", "missed"])].unique()
        return {
            "days": "".join(f"M{self.x(day)} {y(rate)}h0" for day, rate in days.items()),
            "medians": "".join(
                f"M{left} {y(rate)}H{right}" for left, right, rate in levels if rate
            ),
            "failed": "".join(f"M{self.x(day)} {HEIGHT}v-5" for day in failed),
        }
