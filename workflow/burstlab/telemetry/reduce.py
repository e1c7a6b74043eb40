"""One metric's samples, reduced over a time span (Lockwood et al. 2018, section III-A)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from burstlab.base.units import format_time, some_of
from burstlab.telemetry.series import Floats, Form, Samples, usual_step

GAP_STEPS = 1.75
"""A sample that is lost leaves two steps, and one that is late leaves less than this."""
LONGEST_STEP_S = 3600 * 1.1
"""Hourly samples, with some lateness. Rarer ones say nothing about a probe."""
WIDEST_DOUBT = 0.2
"""A coverage factor is given only if the samples fix it to a range this wide."""


class Missing(Exception):
    """Why there is no value."""


@dataclass(frozen=True)
class Intervals:
    """The times between samples that touch a span, by part and time. They cover it wholly."""

    part: NDArray[np.intp]
    """From 0, with none left out."""
    start: Floats
    end: Floats
    amount: Floats
    span: tuple[float, float]

    @property
    def parts(self) -> int:
        return int(self.part[-1]) + 1

    @property
    def lengths(self) -> Floats:
        return self.end - self.start

    @property
    def seconds(self) -> float:
        """How long a part's intervals last, which is the span or more."""
        return float(self.lengths.sum()) / self.parts

    @property
    def overlaps(self) -> Floats:
        inside: Floats = np.minimum(self.end, self.span[1]) - np.maximum(self.start, self.span[0])
        return inside

    def total_rates(self) -> Floats:
        """Add up all parts' rates in each interval of the first. Clocks need not agree."""
        middles = (np.maximum(self.start, self.span[0]) + self.overlaps / 2)[self.part == 0]
        width = self.end.max() - self.span[0] + 1
        ends = self.part * width + (self.end - self.span[0])
        wanted = np.arange(self.parts)[:, None] * width + (middles - self.span[0])
        rates: Floats = (self.amount / self.lengths)[ends.searchsorted(wanted)].sum(axis=0)
        return rates


def _increases(values: Floats, follows: NDArray[np.bool_]) -> Floats:
    """Return a counter's rises: NaN where it fell, and where it leapt back from a false fall."""
    rises = np.where(follows, np.diff(values, prepend=np.nan), np.nan)
    moved = np.flatnonzero(rises != 0)
    before, after = rises[moved[:-1]], rises[moved[1:]]
    false = (before < 0) & (after >= -before)
    for fall, leap in zip(moved[:-1][false], moved[1:][false], strict=True):
        rises[fall : leap + 1] = np.nan
    return np.where(rises >= 0, rises, np.nan)


def intervals_of(
    samples: Samples, steps: Floats, form: Form, parts: Sequence[str], span: tuple[float, float]
) -> Intervals:
    """Return the intervals that touch the span, or raise Missing unless all `parts` cover it.
    `samples` are in the order of `by_part`, each with its file's step."""
    end, part = samples["time"], samples["part"].astype(np.intp)
    if not steps.all():
        steps = np.where(steps > 0, steps, usual_step(samples, form))
    since = np.diff(end, prepend=np.nan)
    usual = np.maximum(steps, np.roll(steps, 1))
    follows = (np.diff(part, prepend=-1) == 0) & (since <= GAP_STEPS * usual)
    start = np.where(follows, np.roll(end, 1), end - steps)
    if form == "counter":
        amount = _increases(samples["value"], follows)
    else:
        amount = samples["value"] * (end - start if form == "level" else 1)
    usable = (follows | (form != "counter")) & (start < end) & (end - start <= LONGEST_STEP_S)
    touch = usable & (end > span[0]) & (start < span[1])
    intervals = Intervals(part[touch], start[touch], end[touch], amount[touch], span)
    covered = np.bincount(intervals.part, intervals.overlaps, len(parts))
    short = (covered < span[1] - span[0] - 1e-3) | (covered == 0)
    if lacking := [parts[place] for place in np.flatnonzero(short).tolist()]:
        raise Missing(f"a gap in the samples of {some_of(lacking, 3)}")
    if len(unknown := np.flatnonzero(np.isnan(intervals.amount))):
        what = "a reset or no value" if form == "counter" else "no value"
        name, time = parts[intervals.part[unknown[0]]], intervals.end[unknown[0]]
        raise Missing(f"{what} for {name} at {format_time(time)}")
    return intervals


def traffic(intervals: Intervals) -> dict[str, float]:
    """Return the sum over all parts, and its least, greatest and mean rate per second."""
    rates, total = intervals.total_rates(), float(intervals.amount.sum())
    mean = float(np.clip(total / intervals.seconds, rates.min(), rates.max()))
    return {"sum": total, "min": rates.min(), "max": rates.max(), "mean": mean}


def load(intervals: Intervals) -> dict[str, float]:
    """Return, in percent, the idlest and the busiest that any server was, and the mean of all. The
    sum is the mean times the seconds."""
    levels, total = intervals.amount / intervals.lengths, intervals.amount.sum() / intervals.parts
    mean = float(total / intervals.seconds)
    return {"sum": float(total), "min": levels.min(), "max": levels.max(), "mean": mean}


def coverage(own: float, metrics: Sequence[Intervals]) -> float:
    """Return the job's share of what the file system did during the span.

    The first and the last interval reach beyond the span, so the file system's total lies between
    that of the intervals wholly inside, or the job's own if that is more, and that of all. Within
    those bounds, the job and the others are each taken to have kept a steady pace.
    """
    most = least = prorated = 0.0
    kept_shares = []
    for intervals in metrics:
        shares = intervals.overlaps / intervals.lengths
        most += float(intervals.amount.sum())
        least += float(intervals.amount[shares == 1].sum())
        prorated += float(intervals.amount @ shares)
        kept_shares.append(float(shares @ intervals.overlaps / intervals.overlaps.sum()))
    if not most:
        raise Missing("the file system counted none")
    if not own:
        return 0.0
    least = min(max(least, own), most)
    if own / least - own / most > WIDEST_DOUBT:
        raise Missing(
            f"samples too far apart: it may be anything from {own / most:.2f} to {own / least:.2f}"
        )
    # Prorating also cuts the job's own traffic, all of which was inside.
    estimate = prorated + own * (1 - float(np.mean(kept_shares)))
    return own / min(max(estimate, least), most)
