"""Reports as samples: a stretch of time, and the bytes that each device moved in it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from burstlab.topics.iostat.reports import TELLING_BYTES_PER_S, Recording, Report

IMPOSSIBLE_BYTES_PER_S = 1e12
"""Of one device. iostat prints such rates when a counter wraps or is reset."""
_JITTER_S = 1
"""Times are printed in whole seconds."""


@dataclass(frozen=True)
class Samples:
    """Of one server."""

    server: str
    devices: list[str]
    start: NDArray[np.float64]
    end: NDArray[np.float64]
    moved: NDArray[np.float64]
    """Bytes, by sample, by device, and read or written."""

    @property
    def interval_s(self) -> float:
        return float(np.median(self.end - self.start))

    def moved_by(self, devices: list[str]) -> NDArray[np.float64]:
        return np.asarray(self.moved[:, list(map(self.devices.index, devices))].sum(axis=1))


def usual_interval(lengths: Sequence[float] | NDArray[np.float64]) -> float | None:
    """Return the median length in whole seconds, which is what iostat takes."""
    known = np.array([length for length in lengths if length >= 0])
    return max(float(np.round(np.quantile(known, 0.5, method="lower"))), 1) if len(known) else None


def _agree(stated_s: float, seconds: float) -> bool:
    return abs(stated_s - seconds) <= _JITTER_S


Span = tuple[Report, float, float, float]
"""A report, its start and end, and the seconds that its rates last."""


def spans(
    recording: Recording, times: NDArray[np.float64], interval_s: float, first_counts: bool
) -> Iterator[Span]:
    """Yield the spans that reports end. The first is since boot, unless known otherwise."""
    first, end = recording.reports[0], float(times[0])
    if _agree(first.stated_s, interval_s) or (first_counts and np.isnan(first.stated_s)):
        yield first, end - interval_s, end, interval_s
    for report, before, now in zip(recording.reports[1:], times[:-1], times[1:], strict=True):
        if _agree(now - before, interval_s) and now + _JITTER_S >= end + interval_s:
            # In step. Rounding is ignored until it has added up to more than a second.
            start, end = end, end + interval_s if _agree(now - end, interval_s) else now
            yield report, start, end, interval_s
        else:
            # iostat was held up, or reports are missing, or the clock was set. Only totals tell.
            seconds = now - before if _agree(report.stated_s, now - before) else interval_s
            end = now
            yield report, now - seconds, now, seconds


def to_samples(server: str, timed: Sequence[Span]) -> Samples:
    """Return the possible samples. An unlisted device moved nothing, as with `iostat -z`."""
    devices = sorted({name for report, *_ in timed for name in report.devices})
    values, absent = np.zeros((len(timed), len(devices), 4)), [0.0] * 4
    for place, (report, *_) in enumerate(timed):
        if devices:
            values[place] = [report.devices.get(name, absent) for name in devices]
    start, end, seconds = np.array([span[1:] for span in timed], float).reshape(-1, 3).T
    rates, totals = values[..., :2], values[..., 2:]
    reckoned = rates * seconds[:, None, None]
    # A total for longer than the sample would pile its bytes up into a false peak.
    fits = (totals >= 0) & (totals <= (rates + TELLING_BYTES_PER_S) * (seconds[:, None, None] + 2))
    moved = np.where(fits, totals, reckoned)
    good = (end > start) & (rates < IMPOSSIBLE_BYTES_PER_S).all(axis=(1, 2))
    return Samples(server, devices, start[good], end[good], moved[good])
