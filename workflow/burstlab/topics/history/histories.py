"""For each probe, what its history rules out, and what would rule out the rest."""

import math
from collections.abc import Container
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from burstlab.base.units import DAY_S
from burstlab.results.catalog import columns_of
from burstlab.results.findings import Verdict
from burstlab.results.notebook import Notebook
from burstlab.results.rates import in_own_units, rate_of
from burstlab.results.series import Period
from burstlab.topics.history.changes import Levels
from burstlab.topics.history.format import SERIES
from burstlab.topics.history.levels import Fit, Values, level_of
from burstlab.topics.history.settings import Changes

_FEWEST_RECENT_DAYS = 3
_ROOM = 2.4
"""An interval has to be this many times narrower than a fall, to rule it out most of the time."""
_JUDGED = [
    *("days", "level_bytes_per_s", "worst_ratio", "worst_ratio_low", "recent_ratio", "recent_days"),
    *("stretch_days", "days_in_all", "recent_start", "recent_end"),
]
TIMES = ("start", "end", "last_result", "recent_start", "recent_end")


@dataclass(frozen=True)
class Scope:
    """What is shown, what is left out, and which series have stopped."""

    period: Period = field(default_factory=Period)
    notebook: Notebook = field(default_factory=Notebook)
    stopped: Container[tuple[str, ...]] = ()


def _left_out_s(table: pd.DataFrame, since: str, until: pd.Series, notebook: Notebook) -> pd.Series:
    seconds = map(notebook.left_out_s, table["system"], table[since].fillna(until), until)
    return pd.Series(seconds, table.index, float)


def is_silent(
    table: pd.DataFrame, since: str, until: pd.Series, settings: Changes, notebook: Notebook
) -> pd.Series:
    """Whether more than a level's days passed after the time in `since`, other than left out."""
    silent_s = until - table[since] - _left_out_s(table, since, until, notebook)
    return silent_s > settings.shortest_days * DAY_S


def _falls(probe: Levels, returned: pd.Series) -> Values:
    """Return each step of the fit, or 0 for a rise and for a return at one of these times. A fall
    from a level that was reached by a rise is a fall all the same."""
    steps = np.diff(probe.fit.levels)
    for start in returned:
        gaps = np.abs(probe.days[probe.fit.edges[1:-1]] * DAY_S - start)
        steps[np.argmin(gaps)] = 0
    return np.asarray(steps.clip(max=0))


def _worst_stretch(fit: Fit, falls: Values, length: int, shown: range) -> tuple[float, float]:
    """Return the ratio whose interval reaches lowest, and that bound. Each stretch that meets the
    `shown` days is held against the days before it, and the last against the first. Ruling out all
    needs no correction."""
    if len(fit.logs) < 2 * length:
        return math.nan, math.nan
    logs = fit.residuals + np.repeat(np.append(0, np.cumsum(falls)), np.diff(fit.edges))
    stretches = level_of(sliding_window_view(logs, length), fit.cutoff)
    earlier = np.cumsum(stretches) / np.arange(1, len(stretches) + 1)
    begin = min(max(shown.start - length + 1, length), len(stretches) - 1)
    firsts = range(begin, max(min(shown.stop, len(stretches)), begin + 1))
    steps = [
        (stretches[first] - earlier[first - length], fit.half_width(first, length))
        for first in firsts
    ]
    steps.append(
        (stretches[firsts[-1]] - stretches[begin - length], fit.half_width(length, length))
    )
    steps += [(fall, fit.half_width(*fit.sides(n))) for n, fall in enumerate(falls, 1) if fall]
    step, half_width = min(steps, key=lambda bound: bound[0] - bound[1])
    return math.exp(step), math.exp(step - half_width)


def _stretch_days(fit: Fit, falls: Values, length: int, shown: range, practical_size: float) -> int:
    """Return the shortest fall, from `length` up, that twice as many days rule out or would."""
    while 2 * length <= len(fit.logs):
        if _worst_stretch(fit, falls, length, shown)[1] > 1 - practical_size:
            return length
        length += max(length // 8, 1)
    allowed = -math.log(1 - practical_size) / _ROOM
    return max(length, math.ceil((fit.half_width(1, 1) / allowed) ** 2))


def _recent_fall(fit: Fit, longest: int, practical_size: float) -> tuple[float, int]:
    """Return the ratio and days of an apparent fall at the end that is too young to be sure."""
    level = fit.logs[fit.edges[-2] :]
    clearest = (0.0, math.nan, 0)
    for days in range(_FEWEST_RECENT_DAYS, min(longest, len(level) // 2) + 1):
        step = float(np.median(level[-days:]) - np.median(level[:-days]))
        clearness = -step / fit.half_width(len(level) - days, days)
        halfway = np.median(level[:-days]) + step / 2
        # Else the median of five days would speak for five when three are low.
        low_at_both_ends = max(level[-days], level[-1]) < halfway
        if math.exp(step) <= 1 - practical_size and clearness > 1 and low_at_both_ends:
            clearest = max(clearest, (clearness, math.exp(step), days))
    return clearest[1:]


def _judged(
    probe: Levels, returned: pd.Series, period: Period, settings: Changes, practical_size: float
) -> dict[str, object]:
    """Judge a probe's days in the period, against all of its days."""
    fit, length, times = probe.fit, settings.ruled_out_days, probe.days * DAY_S
    shown = range(*times.searchsorted([period.since, period.before]))
    falls = _falls(probe, returned) * [edge in shown for edge in fit.edges[1:-1]]
    last = max(shown.stop - 1, 0)
    level = int(np.searchsorted(fit.edges, last, "right")) - 1
    ending = [fall.bottom for fall in probe.declines if fall.levels.stop == level + 1]
    ratio, days = math.nan, 0
    if not (ending or probe.has_stopped):
        ratio, days = _recent_fall(fit, length, practical_size)
    if shown.stop <= len(times) - days:
        ratio, days = math.nan, 0
    worst = _worst_stretch(fit, falls, length, shown) if shown else (math.nan, math.nan)
    return {
        "system": probe.history.system,
        "probe": probe.history.probe,
        "days": len(shown),
        "days_in_all": len(times),
        "level_bytes_per_s": math.exp(ending[0] if ending else fit.levels[level]),
        "worst_ratio": worst[0],
        "worst_ratio_low": worst[1],
        "recent_ratio": ratio,
        "recent_days": days,
        "recent_start": probe.first_on(-days) if days else math.nan,
        "recent_end": probe.history.times[-1] if days else math.nan,
        "stretch_days": _stretch_days(fit, falls, length, shown, practical_size) if shown else None,
    }


def history_table(
    observations: pd.DataFrame,
    probes: list[Levels],
    changes: pd.DataFrame,
    settings: Changes,
    practical_size: float,
    scope: Scope = Scope(),
) -> pd.DataFrame:
    """Return a row for each probe, with its own verdict. `observations` and `changes` are those of
    the period, and `probes` are fitted to all of the history."""
    rows, returns = [], changes[changes["returned"] & ~changes["gradual"]]
    returned = list(zip(returns["system"], returns["probe"], strict=True))
    for probe in probes:
        key = probe.history.system, probe.history.probe
        starts = returns["start"][[own == key for own in returned]]
        rows.append(_judged(probe, starts, scope.period, settings, practical_size))
    judged = pd.DataFrame(rows, columns=[*SERIES, *_JUDGED])
    rates = rate_of(observations)
    timed = observations["start"].where(rates.notna())
    failed = timed.isna() & (observations["status"] != "missed")
    groups = observations.assign(result_time=timed, failed=failed, rate=rates).groupby(SERIES)
    table = groups.agg(
        start=("start", "min"),
        end=("start", "max"),
        last_result=("result_time", "max"),
        observations=("rate", "count"),
        failed=("failed", "sum"),
        mean_bytes_per_s=("rate", "mean"),
    ).join(judged.set_index(SERIES))
    counts = ["days", "days_in_all", "recent_days"]
    table = table.fillna(dict.fromkeys(counts, 0)).astype(dict.fromkeys(counts, int))
    fell = table.index.isin(changes[changes["regression"]].set_index(SERIES).index)
    table = table.assign(stopped=[key in scope.stopped for key in table.index]).reset_index()
    span = table["end"] // DAY_S - table["start"] // DAY_S + 1
    span -= (_left_out_s(table, "start", table["end"], scope.notebook) / DAY_S).round()
    clear = (table["worst_ratio_low"] > 1 - practical_size) & (table["recent_days"] == 0)
    # A probe that is still tried and no longer gives results may have fallen further than any.
    clear &= ~is_silent(table, "last_result", table["end"], settings, scope.notebook)
    table = table.astype({"stopped": bool}).assign(
        days_without=(span - table["days"]).clip(lower=0).astype(int),
        verdict=np.select([fell, clear], [Verdict.YES, Verdict.NO], Verdict.UNKNOWN),
    )
    table = in_own_units(table, observations, ["mean_bytes_per_s", "level_bytes_per_s"])
    return table[columns_of("histories")]
