"""The finding `regression`."""

from collections.abc import Iterator

import pandas as pd

from burstlab.base.units import capitalised, counted, format_date, listed, percent, some_of
from burstlab.results.findings import Finding, Severity, Verdict, answer
from burstlab.results.notebook import Notebook
from burstlab.results.rates import counts_operations, rate_of
from burstlab.topics.history.format import NO_HISTORY
from burstlab.topics.history.histories import Scope, is_silent
from burstlab.topics.history.settings import Changes

_MOST_NOTES = 5


def _names(table: pd.DataFrame) -> list[str]:
    return [f"{row.probe} on {row.system}" for row in table.itertuples()]


def _young_falls(table: pd.DataFrame) -> list[str]:
    return [
        f"from {format_date(row.recent_start)} to {format_date(row.recent_end)}, on "
        f"{row.recent_days} days with a result, {row.probe} on {row.system} was "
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
    told = _described(falls)[0] + (f" (with it fell {others})" if others else "")
    noted = falls["notes"].iloc[0]
    return f"{told}. Noted for that time: {noted}" if pd.notna(noted) else told


def _when(fall: pd.Series, notebook: Notebook) -> str:
    day = format_date(fall["start"])
    if fall["gradual"]:
        return f"gradually since {day}"
    if notebook.left_out_s(fall["system"], fall["earliest"], fall["start"]):
        return f"between {format_date(fall['earliest'])} and {day}"
    return f"on {day}"


def _yes(changes: pd.DataFrame, notes: list[str], notebook: Notebook) -> Finding:
    """Lead with the deepest fall in force, and then the one that is over and cost the most. Those
    of series that have stopped come last."""
    falls = changes[changes["regression"]]
    falls = falls.assign(is_over=falls["undone"].notna())
    before, after = (rate_of(falls, f"bytes_per_s_{when}") for when in ("before", "after"))
    # Bytes and operations do not add up, so where there are both, the share that was lost counts.
    is_mixed = _measures(falls).nunique() > 1
    lost = (before - after) / (before if is_mixed else 1) * (falls["undone"] - falls["start"])
    falls = falls.assign(order=falls["total_ratio"].mask(falls["is_over"], -lost))
    falls = falls.sort_values(["lasting", "is_over", "order"], ascending=[False, False, True])
    events = [group for _, group in falls.groupby(["lasting", "is_over", "event"], sort=False)]
    told = [_told(group) for group in events]
    sentence, lead = told.pop(0), falls.iloc[0]
    in_force, stopped = falls["lasting"].sum(), falls["stopped"].count()
    if in_force and falls["is_over"].any():
        costliest = told.pop(falls.loc[falls["lasting"], "event"].nunique() - 1)
        costliest = costliest.removeprefix("the bandwidth of ")
        sentence += f". Of the falls that are over, this cost the most: {costliest}"
    if len(falls) > 1:
        count = f"{len(falls):,} falls in {counted(falls['event'].nunique(), 'event')}"
        sentence += f". In all there were {count}, with {in_force or 'none'} still in force"
        if stopped:
            sentence += f" and {stopped:,} in a series that has stopped"
    matched = (falls["provenance_change"] != "").any()
    caution = "A change on the same date is a lead, not a proven cause." if matched else ""
    others = _notes(told, "events")
    returns = changes.loc[changes["returned"] & (changes["ratio"] < 1), "description"]
    others += _notes([f"no regression: {text}" for text in returns], "changes")
    size, when = percent(1 - lead["total_ratio"]), _when(lead, notebook)
    headline = f"{_measures(falls).iloc[0]} fell {'up to ' if len(falls) > 1 else ''}{size} {when}"
    if not in_force:
        headline += ", and recovered" if lead["is_over"] else "; the series stopped"
    earlier = lead["total_ratio"] / lead["ratio"]
    return (
        answer(Verdict.YES, sentence, "", *others, *notes, caution)
        .headed(headline, None if in_force else Severity.WATCH)
        .with_figure(*(lead[["ratio", "ratio_low", "ratio_high"]] * earlier))
    )


def _obstacles(
    table: pd.DataFrame, settings: Changes, size: str, notebook: Notebook
) -> Iterator[tuple[str, str]]:
    """Yield each reason that these probes are unsettled, with what would remove it."""
    if young := _young_falls(table):
        days = 2 * max(table["recent_days"].max(), settings.shortest_days)
        yield young[0], f"measure on {days} more days"
    if len(dead := table[is_silent(table, "last_result", table["end"], settings, notebook)]):
        names = some_of(_names(dead), 3)
        day = format_date(dead["last_result"].max())
        yield f"there is no result of {names} after {day}", f"find out why {names} gave none"
    if len(never := table[table["days"] == 0]):
        names = some_of(_names(never), 3)
        when = "in this period" if never["days_in_all"].any() else "at all"
        yield f"there is no result {when} of {names}", f"get {names} to run"
    table, needed = table[table["days"] > 0], 2 * settings.ruled_out_days
    table = table.assign(days=table["days_in_all"])  # Days outside the period are evidence too.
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


def _lags(table: pd.DataFrame, column: str, settings: Changes, notebook: Notebook) -> pd.Series:
    latest = table.groupby("system")["end"].transform("max")
    return is_silent(table, column, latest, settings, notebook)


def _silent(table: pd.DataFrame, settings: Changes, notebook: Notebook) -> Iterator[str]:
    """Name the probes without a recent result, since a verdict says nothing of those days."""
    table = table.dropna(subset="last_result")
    lags = _lags(table, "last_result", settings, notebook) & ~table["stopped"]
    for words, own in (("Stopped", table["stopped"]), ("Without a result lately", lags)):
        days = map(format_date, table["last_result"][own])
        if names := some_of(list(map("{} ({})".format, _names(table[own]), days)), 3):
            yield f"{words}, and judged up to their last result: {names}."


def judge(
    table: pd.DataFrame,
    changes: pd.DataFrame,
    settings: Changes,
    practical_size: float,
    *notes: str,
    scope: Scope = Scope(),  # noqa: B008 (It is frozen.)
) -> Finding:
    """Say whether there was a regression, from `history_table` and `change_table`."""
    if not table["observations"].sum():
        sentence = NO_HISTORY[0] + (" that have a result" if len(table) else "")
        return answer(Verdict.UNKNOWN, sentence, NO_HISTORY[1], *notes)
    notebook, size = scope.notebook, f"{100 * practical_size:g} % or more"
    remarks = [*_silent(table, settings, notebook), *notes]
    if changes["regression"].any():
        return _yes(changes, _notes(_young_falls(table), "histories") + remarks, notebook)
    table = table[table["observations"] + table["failed"] > 0]  # Not those that are always skipped.
    remarks = _notes(_described(changes), "changes") + remarks
    # No further day would settle a series that has ended.
    ended = (table["stopped"] | _lags(table, "end", settings, notebook)) & (
        table["verdict"] != Verdict.NO
    )
    if ended.any() and not ended.all():
        remarks.append(f"Ended too early to rule out a fall: {some_of(_names(table[ended]), 3)}.")
        table = table[~ended]
    if (table["verdict"] == Verdict.NO).all():
        worst = table.loc[table["worst_ratio_low"].idxmin()]
        ratio, low = worst["worst_ratio"], worst["worst_ratio_low"]
        first, last = format_date(table["start"].min()), format_date(table["last_result"].max())
        sentence = (
            f"in {counted(len(table), 'probe')} from {first} to {last}, no fall of {size} lasted "
            f"for {settings.ruled_out_days} days with a result (the 95 % intervals reach "
            f"{percent(low - 1, '+')} at worst)"
        )
        return answer(Verdict.NO, sentence, "", *remarks).with_figure(ratio, low, ratio**2 / low)
    reasons, needs = zip(*_obstacles(table, settings, size, notebook), strict=True)
    return answer(
        Verdict.UNKNOWN,
        reasons[0],
        "; ".join(needs),
        *_notes(list(reasons[1:]), "histories"),
        *remarks,
    )
