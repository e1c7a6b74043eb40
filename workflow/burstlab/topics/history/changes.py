"""Each probe's shifts: when, how large, whether they lasted, and what else changed then."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from burstlab.base.units import DAY_S, format_date, listed, percent
from burstlab.bursts.facts import FACTS
from burstlab.results.catalog import columns_of
from burstlab.stats.intervals import ALPHA
from burstlab.topics.history.levels import Fit, find_levels, plausible_starts
from burstlab.topics.history.matching import Match, change_of
from burstlab.topics.history.regions import History, histories
from burstlab.topics.history.settings import Changes

TIMES = ("start", "earliest", "latest", "undone")


@dataclass(frozen=True)
class Levels:
    """A probe's history, reduced to its median on each day (UTC) with a result."""

    history: History
    days: pd.Index
    """Since 1970."""
    fit: Fit

    def first_on(self, place: int) -> int:
        """Return the first observation of one of `days`."""
        return int(np.searchsorted(self.history.times, self.days[place] * DAY_S))

    def start(self, shift: int) -> float:
        """Return the time of the new level's first observation, which may be within a day."""
        place, times = self.fit.edges[shift], self.history.times
        first = self.first_on(place - 1) + 1
        last = int(np.searchsorted(times, (self.days[place] + 1) * DAY_S))
        logs = np.log(self.history.rows["bytes_per_s"].to_numpy()[first : last - 1])
        old, new = self.fit.levels[shift - 1 : shift + 1]
        losses = np.append(0, np.cumsum(np.abs(logs - old) - np.abs(logs - new)))
        return float(times[first + int(losses.argmin())])


def fit_levels(observations: pd.DataFrame, settings: Changes) -> list[Levels]:
    """Fit each probe's daily medians, as a day's repeats share its noise. They share ALPHA."""
    probes = list(histories(observations, pooled=False))
    daily = [probe.rows["bytes_per_s"].groupby(probe.days).median() for probe in probes]
    alpha = ALPHA / max(sum(len(medians) >= 2 * settings.shortest_days for medians in daily), 1)
    options = settings.penalty, settings.shortest_days, alpha
    return [
        Levels(history, medians.index, find_levels(medians.to_numpy(float), *options))
        for history, medians in zip(probes, daily, strict=True)
    ]


def _regressions(levels: Sequence[float], practical_size: float) -> dict[int, float]:
    """Return the shifts that complete a fall of practical size, alone or as the last of several
    small ones, each with the level that it fell from."""
    falls, top = {}, levels[0]
    for shift, level in enumerate(levels[1:], 1):
        if math.exp(level - top) <= 1 - practical_size:
            falls[shift], top = top, level
        elif level > levels[shift - 1]:
            top = level
    return falls


def _undone_by(levels: Sequence[float], shift: int, old: float, practical_size: float) -> int:
    """Return the first shift to take back over half of this one and leave nothing practical, or
    0."""
    step = levels[shift] - old
    for later in range(shift + 1, len(levels)):
        left = (levels[later] - old) * math.copysign(1, step)
        if left < min(abs(step) / 2, -math.log(1 - practical_size)):
            return later
    return 0


def _match_text(match: Match, start: float) -> str:
    name = FACTS.get(match.fact, match.fact)
    if match.fact in ("kernel", "os", "filesystem_type", "container", "scheduler", "seed"):
        name = name.lower()
    when = f" on {format_date(match.day * DAY_S)}" if match.day != start // DAY_S else ""
    return f"the {name} went from {match.old} to {match.new}{when}"


def _describe(row: dict[str, Any], changed: list[Match], total: float) -> str:
    fell = row["ratio"] < 1
    sign = -1 if fell else 1
    low, high = sorted(sign * (row[bound] - 1) for bound in ("ratio_low", "ratio_high"))
    text = (
        f"{row['probe']} on {row['system']} {'fell' if fell else 'rose'} "
        f"{percent(abs(row['ratio'] - 1))} (95 % interval {percent(low)} to {percent(high)}) "
        f"on {format_date(row['start'])}"
    )
    if format_date(row["earliest"]) != format_date(row["latest"]):
        text += f" (or between {format_date(row['earliest'])} and {format_date(row['latest'])})"
    if changed:
        text += f", when {listed([_match_text(match, row['start']) for match in changed])}"
    if not math.isclose(total, row["ratio"]):
        text += f", which makes {percent(1 - total)} with the small falls before it"
    if not row["lasting"]:
        return f"{text}, and {'recovered' if fell else 'fell back'} on {format_date(row['undone'])}"
    return f"{text}, and has not recovered" if fell else text


def _shifts(
    levels: Levels, facts: Sequence[str], settings: Changes, practical_size: float
) -> Iterator[dict[str, Any]]:
    history, fit, days = levels.history, levels.fit, levels.days
    if len(fit.levels) == 1:
        return
    recorded = history.rows[facts].groupby(history.days).last()
    fell_from = _regressions(fit.levels, practical_size)
    for shift in range(1, len(fit.levels)):
        old, new = fit.levels[shift - 1 : shift + 1]
        half_width, start = fit.half_width(*fit.sides(shift)), levels.start(shift)
        earliest, latest = plausible_starts(fit, shift)
        first, last = days[earliest] - settings.match_days, days[latest] + settings.match_days
        matches = (change_of(recorded[fact], first, last, len(fit.levels) - 1) for fact in facts)
        changed = list(filter(None, matches))
        undone = _undone_by(fit.levels, shift, fell_from.get(shift, old), practical_size)
        row = {
            "system": history.system,
            "probe": history.probe,
            "start": start,
            "ratio": math.exp(new - old),
            "provenance_change": "; ".join(f"{m.fact}: {m.old} -> {m.new}" for m in changed),
            "ratio_low": math.exp(new - old - half_width),
            "ratio_high": math.exp(new - old + half_width),
            "regression": shift in fell_from,
            "lasting": not undone,
            "undone": levels.start(undone) if undone else math.nan,
            # It may have happened on any day since the last result at the old level.
            "earliest": min((days[earliest - 1] + 1) * DAY_S, start),
            "latest": max(history.times[levels.first_on(latest)], start),
            "bytes_per_s_before": math.exp(old),
            "bytes_per_s_after": math.exp(new),
            **dict(zip(("days_before", "days_after"), fit.sides(shift), strict=True)),
        }
        total = math.exp(new - fell_from.get(shift, old))
        yield row | {"description": _describe(row, changed, total), "total_ratio": total}


def change_table(
    probes: list[Levels], facts: Sequence[str], settings: Changes, practical_size: float
) -> pd.DataFrame:
    rows = [row for probe in probes for row in _shifts(probe, facts, settings, practical_size)]
    table = pd.DataFrame(rows, columns=columns_of("changes"))
    return table.astype({"regression": bool, "lasting": bool})
