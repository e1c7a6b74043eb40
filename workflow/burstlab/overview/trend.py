"""Which way a file system's bandwidth has gone: in words from its history, and as a small line."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from burstlab.base.times import epoch_seconds
from burstlab.base.units import DAY_S, counted, format_date, percent
from burstlab.results.findings import Verdict
from burstlab.results.marks import Mark
from burstlab.topics.alerts.new_alerts import in_force

SHOWN_DAYS = 90
_WIDTH, _HEIGHT, _EDGE = 220, 44, 3
_LEAST_SPAN = 1.5
"""The line's box holds at least this factor either way, so that noise does not fill it."""


@dataclass(frozen=True)
class Trend:
    severity: str = "unknown"
    word: str = "Not known"
    detail: str = "Too few days were measured."


def trend_of(histories: pd.DataFrame, changes: pd.DataFrame) -> Trend:
    """Put one file system's rows of these two tables into words. It tests nothing itself."""
    if not (histories["days"] > 0).any():
        return Trend()
    probes = len(histories)
    if len(falls := changes[in_force(changes)]):
        worst = falls.loc[falls["total_ratio"].fillna(falls["ratio"]).idxmin()]
        ratio = worst["ratio"] if pd.isna(worst["total_ratio"]) else worst["total_ratio"]
        detail = f"{worst['probe']}, since {worst['start'][:10]}."
        if probes > 1:
            detail += f" {falls['probe'].nunique()} of {probes} probes are down."
        return Trend("problem", f"Down {percent(1 - ratio)}", detail)
    if len(recent := histories[histories["recent_days"] > 0]):
        worst = recent.loc[recent["recent_ratio"].idxmin()]
        change, since = percent(worst["recent_ratio"] - 1, "+"), worst["recent_start"][:10]
        return Trend("watch", "May be falling", f"{worst['probe']}: {change} since {since}.")
    if histories["stopped"].eq(True).all():
        last = histories["last_result"].dropna().max()[:10]
        return Trend("unknown", "Stopped", f"There is no result after {last}.")
    if len(over := changes[changes["regression"].eq(True) & changes["undone"].notna()]):
        return Trend("info", "Recovered", f"The last fall began on {over['start'].max()[:10]}.")
    steady = (histories["verdict"] == Verdict.NO).sum()
    if steady == probes:
        return Trend("fine", "No fall", f"Ruled out for {counted(probes, 'probe')}.")
    return Trend(
        "unknown", "No fall shown", f"It is ruled out for {steady} of {counted(probes, 'probe')}."
    )


@dataclass(frozen=True)
class Line:
    """Each day's bandwidth over the usual one, in the coordinates of a small picture."""

    points: list[tuple[float, float]] = field(default_factory=list)
    stretches: list[str] = field(default_factory=list)
    """The points of each stretch without a gap, as SVG writes them."""
    usual_y: float = 0
    caption: str = ""
    start: float = 0
    """Of its first day, in epoch seconds."""
    bands: list[tuple[float, float, bool]] = field(default_factory=list)
    """Each note's left end and width, and whether it leaves its days out."""
    width: int = _WIDTH
    height: int = _HEIGHT


def line_of(results: pd.DataFrame, marks: Sequence[Mark] = ()) -> Line:
    """`results` has `probe`, `start` and `bytes_per_s`. Each probe is held against its own median,
    so a probe that comes or goes is no change."""
    results = results[results["bytes_per_s"] > 0]
    if results.empty:
        return Line()
    logs = np.log(results["bytes_per_s"].astype(float))
    logs -= logs.groupby(results["probe"]).transform("median")
    days = logs.groupby(epoch_seconds(results["start"]) // DAY_S).median()
    days = days[days.index > days.index.max() - SHOWN_DAYS]
    if len(days) < 2:
        return Line()
    first, last = days.index[[0, -1]]
    low, high = min(days.min(), -np.log(_LEAST_SPAN)), max(days.max(), np.log(_LEAST_SPAN))
    x = np.interp(days.index, [first, last], [_EDGE, _WIDTH - _EDGE]).round(1)
    *y, usual_y = np.interp([*days, 0], [low, high], [_HEIGHT - _EDGE, _EDGE]).round(1).tolist()
    gaps = np.diff(days.index)
    parts = np.split(np.c_[x, y], np.flatnonzero(gaps > 3 * np.median(gaps)) + 1)
    bands = []
    for mark in marks:
        if mark.start < (last + 1) * DAY_S and mark.end > first * DAY_S:
            ends = np.array([mark.start, mark.end]) / DAY_S - 0.5  # A day's dot is at its noon.
            left, right = np.interp(ends, [first, last], [_EDGE, _WIDTH - _EDGE]).tolist()
            bands.append((round(left, 1), round(max(right - left, 2), 1), mark.exclude))
    return Line(
        list(zip(x.tolist(), y, strict=True)),
        [" ".join(f"{across:g},{down:g}" for across, down in part) for part in parts],
        usual_y,
        f"{format_date(first * DAY_S)} to {format_date(last * DAY_S)}; the last day is at "
        f"{percent(float(np.exp(days.iloc[-1])))} of the usual",
        float(first * DAY_S),
        bands,
    )
