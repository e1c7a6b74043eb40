"""The finding `regression`, and the step that makes it and its tables."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from burstlab.base.units import DAY_S, capitalised, counted, format_date, listed, percent, some_of
from burstlab.bursts.facts import FACTS
from burstlab.results.findings import Finding, Severity, Verdict, answer
from burstlab.results.rates import counts_operations, rate_of
from burstlab.results.tables import read_table
from burstlab.topics.history.changes import TIMES, change_table, fit_levels
from burstlab.topics.history.events import event_table
from burstlab.topics.history.format import NO_HISTORY
from burstlab.topics.history.histories import history_table
from burstlab.topics.history.settings import Changes
from burstlab.topics.history.store import read_observations, write_timed

_MOST_NOTES = 5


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


def _measures(changes: pd.DataFrame) -> pd.Series:
    is_metadata = counts_operations(changes, "bytes_per_s_before")
    return is_metadata.map({True: "operation rate", False: "bandwidth"})


def _described(changes: pd.DataFrame) -> list[str]:
    return list(map("the {} of {}".format, _measures(changes), changes["description"]))


def _told(falls: pd.DataFrame) -> str:
    """Describe the first of one event's falls, and name the others."""
    sizes = (1 - falls["total_ratio"][1:]).map(percent)
    others = some_of(list(map("{} by {}".format, _names(falls[1:]), sizes)), 4)
    return _described(falls)[0] + (f" (with it fell {others})" if others else "")


def _yes(changes: pd.DataFrame, notes: list[str]) -> Finding:
    """Lead with the deepest fall in force, and then the one that is over and cost the most."""
    falls = changes[changes["regression"]]
    before, after = (rate_of(falls, f"bytes_per_s_{when}") for when in ("before", "after"))
    # Bytes and operations do not add up, so where there are both, the share that was lost counts.
    is_mixed = _measures(falls).nunique() > 1
    lost = (before - after) / (before if is_mixed else 1) * (falls["undone"] - falls["start"])
    falls = falls.assign(order=falls["total_ratio"].where(falls["lasting"], -lost))
    falls = falls.sort_values(["lasting", "order"], ascending=[False, True])
    events = [group for _, group in falls.groupby(["lasting", "event"], sort=False)]
    told = [_told(group) for group in events]
    sentence, lead = told.pop(0), falls.iloc[0]
    in_force = falls["lasting"].sum()
    if 0 < in_force < len(falls):
        costliest = told.pop(falls.loc[falls["lasting"], "event"].nunique() - 1)
        costliest = costliest.removeprefix("the bandwidth of ")
        sentence += f". Of the falls that are over, this cost the most: {costliest}"
    if len(falls) > 1:
        count = f"{len(falls):,} falls in {counted(falls['event'].nunique(), 'event')}"
        sentence += f". In all there were {count}, with {in_force or 'none'} still in force"
    matched = (falls["provenance_change"] != "").any()
    caution = "A change on the same date is a lead, not a proven cause." if matched else ""
    others = _notes(told, "events")
    returns = changes.loc[changes["returned"] & (changes["ratio"] < 1), "description"]
    others += _notes([f"no regression: {text}" for text in returns], "changes")
    size, day = percent(1 - lead["total_ratio"]), format_date(lead["start"])
    when = f"gradually since {day}" if lead["gradual"] else f"on {day}"
    headline = f"{_measures(falls).iloc[0]} fell {'up to ' if len(falls) > 1 else ''}{size} {when}"
    earlier = lead["total_ratio"] / lead["ratio"]
    return (
        answer(Verdict.YES, sentence, "", *others, *notes, caution)
        .headed(
            headline + ("" if in_force else ", and recovered"), None if in_force else Severity.WATCH
        )
        .with_figure(*(lead[["ratio", "ratio_low", "ratio_high"]] * earlier))
    )


def _obstacles(table: pd.DataFrame, settings: Changes, size: str) -> Iterator[tuple[str, str]]:
    """Yield each reason that these probes are unsettled, with what would remove it."""
    if young := _young_falls(table):
        days = 2 * max(table["recent_days"].max(), settings.shortest_days)
        yield young[0], f"measure on {days} more days"
    if len(dead := table[table["end"] - table["last_result"] > settings.shortest_days * DAY_S]):
        names = some_of(_names(dead), 3)
        yield f"there has been no result lately of {names}", f"find out why {names} gave none"
    if len(never := table[table["days"] == 0]):
        names = some_of(_names(never), 3)
        yield f"there is no result at all of {names}", f"get {names} to run"
    table, needed = table[table["days"] > 0], 2 * settings.ruled_out_days
    # Under two weeks, a history cannot show its own scatter.
    lengths = table.loc[table["days"] >= min(2 * settings.shortest_days, needed), "stretch_days"]
    length = int(max([settings.ruled_out_days, *lengths]))
    more = f"keep measuring until each probe has results on {2 * length} days"
    needs = [more] if table["days"].min() < 2 * length else []
    if length > settings.ruled_out_days:
        needs.append(f"set `analysis.year.changes.ruled_out_days` to {length}")
    if lengths.empty and needs:
        yield f"no probe has results on more than {counted(table['days'].max(), 'day')}", more
    elif len(short := table[table["days"] < needed]):
        names = some_of(_names(short), 3)
        reason = f"no fall of {size} was found, but there are too few days to rule one out for"
        yield f"{reason} {names}", listed(needs)
    elif needs:
        worst = next(table.sort_values("worst_ratio_low").itertuples())
        reason = (
            f"no fall of {size} was found, but {worst.probe} on {worst.system} varies too much to "
            f"rule out one of up to {percent(1 - worst.worst_ratio_low)}"
        )
        yield reason, listed(needs)


def _is_silent(table: pd.DataFrame, column: str, settings: Changes) -> pd.Series:
    latest = table.groupby("system")["end"].transform("max")
    return latest - table[column] > settings.shortest_days * DAY_S


def _silent(table: pd.DataFrame, settings: Changes) -> str:
    """Name the probes without a recent result, since a verdict says nothing of those days."""
    stale = table[_is_silent(table, "last_result", settings)]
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
        sentence = NO_HISTORY[0] + (" that have a result" if len(table) else "")
        return answer(Verdict.UNKNOWN, sentence, NO_HISTORY[1], *notes)
    remarks, size = [_silent(table, settings), *notes], f"{100 * practical_size:g} % or more"
    if changes["regression"].any():
        return _yes(changes, _notes(_young_falls(table), "histories") + remarks)
    table = table[table["observations"] + table["failed"] > 0]  # Not those that are always skipped.
    remarks = _notes(_described(changes), "changes") + remarks
    # No further day would settle a series that has ended.
    ended = _is_silent(table, "end", settings) & (table["verdict"] != Verdict.NO)
    if ended.any() and not ended.all():
        remarks.append(f"Ended too early to rule out a fall: {some_of(_names(table[ended]), 3)}.")
        table = table[~ended]
    if (table["verdict"] == Verdict.NO).all():
        worst = table.loc[table["worst_ratio_low"].idxmin()]
        ratio, low = worst["worst_ratio"], worst["worst_ratio_low"]
        sentence = (
            f"in {counted(len(table), 'probe')} over {counted(table['days'].max(), 'day')}, no "
            f"fall of {size} lasted for {settings.ruled_out_days} days (the 95 % intervals reach "
            f"{percent(low - 1, '+')} at worst)"
        )
        return answer(Verdict.NO, sentence, "", *remarks).with_figure(ratio, low, ratio**2 / low)
    reasons, needs = zip(*_obstacles(table, settings, size), strict=True)
    return answer(
        Verdict.UNKNOWN,
        reasons[0],
        "; ".join(needs),
        *_notes(list(reasons[1:]), "histories"),
        *remarks,
    )


def run(
    observations: Path,
    incomplete: Path,
    files: Path,
    filters: Path,
    table: Path,
    events: Path,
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
    shifts = change_table(probes, recorded, settings, practical_size, read_observations(incomplete))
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
    write_timed(events, event_table(shifts))
    write_timed(histories, judged, ("start", "end", "last_result"))
    judge(judged, shifts, settings, practical_size, *notes).write(finding)
