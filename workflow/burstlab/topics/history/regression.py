"""The finding `regression`, and for each probe what its history rules out."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from burstlab.base.units import DAY_S, capitalised, counted, format_date, percent, some_of
from burstlab.bursts.facts import FACTS
from burstlab.results.findings import Finding, Verdict, answer
from burstlab.results.tables import read_table
from burstlab.topics.history.changes import TIMES, Levels, change_table, fit_levels
from burstlab.topics.history.format import SERIES
from burstlab.topics.history.levels import Fit, level_of
from burstlab.topics.history.settings import Changes
from burstlab.topics.history.store import read_observations, write_timed

_FEWEST_RECENT_DAYS, _MOST_NOTES = 3, 5
_STRETCH, _RECENT = ["worst_ratio", "worst_ratio_low"], ["recent_ratio", "recent_days"]


def _worst_stretch(fit: Fit, length: int) -> tuple[float, float]:
    """Return the ratio whose interval reaches lowest, and that bound. Each stretch is held against
    the days before it, and the last against the first. Ruling out all needs no correction."""
    if len(fit.logs) < 2 * length:
        return math.nan, math.nan
    # A fall from a level that was reached by a rise is a fall all the same.
    rises = np.append(0, np.cumsum(np.diff(fit.levels).clip(min=0)))
    logs = fit.logs - np.repeat(rises, np.diff(fit.edges))
    stretches = level_of(sliding_window_view(logs, length), fit.cutoff)
    earlier = np.cumsum(stretches) / np.arange(1, len(stretches) + 1)
    steps = [
        (stretches[first] - earlier[first - length], fit.half_width(first, length))
        for first in range(length, len(stretches))
    ]
    steps.append((stretches[-1] - stretches[0], fit.half_width(length, length)))
    steps += [
        (rise, fit.half_width(*fit.sides(n))) for n, rise in enumerate(np.diff(fit.levels), 1)
    ]
    step, half_width = min(steps, key=lambda bound: bound[0] - bound[1])
    return math.exp(step), math.exp(step - half_width)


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


def history_table(
    observations: pd.DataFrame,
    probes: list[Levels],
    changes: pd.DataFrame,
    settings: Changes,
    practical_size: float,
) -> pd.DataFrame:
    """Return a row for each probe, with its own verdict."""
    length = settings.ruled_out_days
    rows = []
    for probe in probes:
        level = len(probe.days), math.exp(probe.fit.levels[-1])
        falls = *_worst_stretch(probe.fit, length), *_recent_fall(probe.fit, length, practical_size)
        rows.append((probe.history.system, probe.history.probe, *level, *falls))
    judged = pd.DataFrame(rows, columns=[*SERIES, "days", "level_bytes_per_s", *_STRETCH, *_RECENT])
    timed = observations["start"].where(observations["bytes_per_s"].notna())
    failed = timed.isna() & (observations["status"] != "missed")
    groups = observations.assign(result_time=timed, failed=failed).groupby(SERIES)
    table = groups.agg(
        start=("start", "min"),
        end=("start", "max"),
        last_result=("result_time", "max"),
        observations=("bytes_per_s", "count"),
        failed=("failed", "sum"),
        mean_bytes_per_s=("bytes_per_s", "mean"),
    ).join(judged.set_index(SERIES))
    table = table.fillna({"days": 0, "recent_days": 0}).astype({"days": int, "recent_days": int})
    span = table["end"] // DAY_S - table["start"] // DAY_S + 1
    fell = table.index.isin(changes[changes["regression"]].set_index(SERIES).index)
    clear = (table["worst_ratio_low"] > 1 - practical_size) & (table["recent_days"] == 0)
    # A probe that is still tried and no longer gives results may have fallen further than any.
    clear &= table["end"] - table["last_result"] <= settings.shortest_days * DAY_S
    return table.assign(
        days_without=(span - table["days"]).astype(int),
        verdict=np.select([fell, clear], [Verdict.YES, Verdict.NO], Verdict.UNKNOWN),
    ).reset_index()


def _names(table: pd.DataFrame) -> list[str]:
    return [f"{row.probe} on {row.system}" for row in table.itertuples()]


def _young_falls(table: pd.DataFrame) -> list[str]:
    return [
        f"the last {row.recent_days} days of {row.probe} on {row.system} are "
        f"{percent(1 - row.recent_ratio)} below its level, which may still be a streak of bad days"
        for row in table[table["recent_days"] > 0].sort_values("recent_ratio").itertuples()
    ]


def _notes(sentences: list[str], table: str) -> list[str]:
    more = len(sentences) - _MOST_NOTES
    notes = [f"{capitalised(sentence)}." for sentence in sentences[:_MOST_NOTES]]
    return [*notes, f"And {more:,} more in {table}.csv."] if more > 0 else notes


def _yes(falls: pd.DataFrame, notes: list[str]) -> Finding:
    falls = falls.sort_values(["lasting", "ratio"], ascending=[False, True])
    sentence, *others = "the bandwidth of " + falls["description"]
    if others:
        lasting = falls["lasting"].sum() or "none"
        sentence += f"; in all there were {len(falls):,} falls, with {lasting} still in force"
    matched = (falls["provenance_change"] != "").any()
    caution = "A change on the same date is a lead, not a proven cause." if matched else ""
    return answer(Verdict.YES, sentence, "", *_notes(others, "changes"), *notes, caution)


def _unknown(table: pd.DataFrame, settings: Changes, size: str) -> tuple[str, str]:
    """Return why the verdict is unknown, and what would settle it."""
    if young := _young_falls(table):
        return young[0], "keep probing daily for another week or two"
    needed, unsettled = 2 * settings.ruled_out_days, table[table["verdict"] == Verdict.UNKNOWN]
    if (most := table["days"].max()) < 2 * settings.shortest_days:
        return (
            f"no probe has results on more than {counted(most, 'day')}",
            f"keep probing: finding a shift takes results on {2 * settings.shortest_days} days at "
            f"least, and ruling one out on {needed}",
        )
    silence_s = unsettled["end"] - unsettled["last_result"]
    if len(dead := unsettled[silence_s > settings.shortest_days * DAY_S]):
        names = some_of(_names(dead), 3)
        return f"there has been no result lately of {names}", "find out why, and probe again"
    if len(short := unsettled[unsettled["days"] < needed]):
        names = some_of(_names(short), 3)
        return (
            f"no fall of {size} was found, but there are too few days to rule one out for {names}",
            f"keep probing until each has results on {needed} days",
        )
    worst = next(unsettled.sort_values("worst_ratio_low").itertuples())
    return (
        f"no fall of {size} was found, but {worst.probe} on {worst.system} varies too much to rule "
        f"one out: its worst stretch is {percent(1 - worst.worst_ratio)} down, and may be "
        f"{percent(1 - worst.worst_ratio_low)}",
        "probe several times a day, or raise `analysis.year.changes.ruled_out_days`",
    )


def _silent(table: pd.DataFrame, settings: Changes) -> str:
    """Name the probes without a recent result, since a verdict says nothing of those days."""
    latest = table.groupby("system")["end"].transform("max")
    stale = table[latest - table["last_result"] > settings.shortest_days * DAY_S]
    dated = map("{} ({})".format, _names(stale), map(format_date, stale["last_result"]))
    names = some_of(list(dated), 3)
    return names and f"Without a result lately, and judged up to their last: {names}."


def judge(
    table: pd.DataFrame,
    changes: pd.DataFrame,
    settings: Changes,
    practical_size: float,
    *notes: str,
) -> Finding:
    """Say whether there was a regression, from `history_table` and `change_table`."""
    if not table["observations"].sum():
        return answer(
            Verdict.UNKNOWN,
            "there are no observations over time" + (" that have a result" if len(table) else ""),
            "run the daily preset for some weeks, or import a benchmark's history with "
            "`burstlab import observations`",
            *notes,
        )
    remarks, size = [_silent(table, settings), *notes], f"{100 * practical_size:g} % or more"
    if changes["regression"].any():
        young = _notes(_young_falls(table), "histories")
        return _yes(changes[changes["regression"]], young + remarks)
    table = table[table["observations"] + table["failed"] > 0]  # Not those that are always skipped.
    shifts = [f"the bandwidth of {text}" for text in changes["description"]]
    remarks = _notes(shifts, "changes") + remarks
    if (table["verdict"] == Verdict.NO).all():
        return answer(
            Verdict.NO,
            f"in {counted(len(table), 'probe')} over {counted(table['days'].max(), 'day')}, no "
            f"fall of {size} lasted for {settings.ruled_out_days} days (the 95 % intervals reach "
            f"{percent(table['worst_ratio_low'].min() - 1, '+')} at worst)",
            "",
            *remarks,
        )
    return answer(Verdict.UNKNOWN, *_unknown(table, settings, size), *remarks)


def run(
    observations: Path,
    files: Path,
    filters: Path,
    table: Path,
    histories: Path,
    finding: Path,
    practical_size: float,
    changes: dict[str, Any],
) -> None:
    settings = Changes(**changes)
    wanted = list(dict.fromkeys([*FACTS, *settings.facts]))
    rows = read_observations(observations, wanted)
    probes = fit_levels(rows, settings)
    recorded = [fact for fact in wanted if fact in rows]
    shifts = change_table(probes, recorded, settings, practical_size)
    judged = history_table(rows, probes, shifts, settings, practical_size)
    notes = [
        f"Left out: {file.path}: {file.problem}."
        for file in read_table(files).dropna(subset="problem").itertuples()
    ]
    if rows.empty and (left_out := read_table(filters)["left_out"].sum()):
        notes.append(
            f"The settings under `analysis.year.rows` leave out all {left_out:,} there are."
        )
    notes += [
        f"No observation has the column `{fact}` that `analysis.year.changes.facts` names."
        for fact in settings.facts
        if fact not in rows
    ]
    write_timed(table, shifts, TIMES)
    write_timed(histories, judged, ("start", "end", "last_result"))
    judge(judged, shifts, settings, practical_size, *notes).write(finding)
