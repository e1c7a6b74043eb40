"""Shifts that happened together, across probes and file systems."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import pandas as pd

from burstlab.base.units import DAY_S, listed, percent, some_of
from burstlab.results.catalog import columns_of

_WEEK = 7


def _distance(shift: Any, members: list[Any]) -> float | None:
    """Return a shift's days from the event's best dated one, or None if it is no part of it."""
    lead = members[0]
    if shift.gradual != lead.gradual or any(
        (other.system, other.probe) == (shift.system, shift.probe) for other in members
    ):
        return None
    days = float(abs(shift.start // DAY_S - lead.start // DAY_S))
    if shift.gradual:
        return days if shift.start < lead.end and lead.start < shift.end else None
    # A vague date would fit some event on another file system by chance.
    starts = (other.start for other in members if other.system == shift.system)
    may_be = any(shift.earliest <= start <= shift.latest + DAY_S for start in starts)
    return days if days <= _WEEK or may_be else None


def event_numbers(changes: pd.DataFrame) -> pd.Series:
    """Number each shift's event, in order of time. The best dated shifts found the events."""
    events: list[list[Any]] = []
    vagueness = (changes["latest"] - changes["earliest"]).sort_values(kind="stable")
    for shift in changes.loc[vagueness.index].itertuples():
        distances = {place: _distance(shift, members) for place, members in enumerate(events)}
        if near := [(days, place) for place, days in distances.items() if days is not None]:
            events[min(near)[1]].append(shift)
        else:
            events.append([shift])
    events.sort(key=lambda members: members[0].start)
    numbers = {shift.Index: n for n, members in enumerate(events, 1) for shift in members}
    return pd.Series(numbers, changes.index, int)


def _verb(shift: Any) -> str:
    if shift.ratio > 1:
        return "recovered, up" if shift.returned else "rose"
    if shift.returned:
        return "returned to an old level, down"
    return "gradually lost" if shift.gradual else "fell"


def _what_changed(shifts: pd.DataFrame) -> str:
    """Name the regressions first, and then the largest shifts."""
    alike = defaultdict(list)
    ranked = shifts.assign(size=(shifts["ratio"] - 1).abs())
    for shift in ranked.sort_values(["regression", "size"], ascending=False).itertuples():
        alike[shift.probe, _verb(shift)].append(shift)
    clauses = []
    for (probe, verb), group in alike.items():
        sizes = " to ".join(dict.fromkeys(percent(shift.size) for shift in (group[-1], group[0])))
        systems = some_of(sorted(shift.system for shift in group))
        where = f" on {systems}" if shifts["system"].nunique() > 1 else ""
        clauses.append(f"{probe} {verb} {sizes}{where}")
    facts = dict.fromkeys(fact for text in shifts["provenance_change"] for fact in text.split("; "))
    changed = listed([fact for fact in facts if fact])
    return "; ".join(clauses) + (f". Changed at that time: {changed}" if changed else "")


def event_table(
    changes: pd.DataFrame, notes_of: Callable[[pd.DataFrame], str | None]
) -> pd.DataFrame:
    """Return a row for each event. Shifts with a vague date do not stretch its own dates."""
    rows = []
    for number, shifts in changes.groupby("event"):
        days = shifts["start"] // DAY_S
        lead = (shifts["latest"] - shifts["earliest"]).idxmin()
        dated = shifts[((days - days[lead]).abs() <= _WEEK) | shifts["gradual"]]
        names = (";".join(sorted(set(shifts[column]))) for column in ("system", "probe"))
        falls = shifts[shifts["regression"]]
        counts = len(shifts), len(falls), int(falls["lasting"].sum()), falls["stopped"].count()
        span = dated["start"].min(), dated["end"].max()
        further = min(shifts["earliest"][lead], span[0]), notes_of(shifts)
        rows.append((*span, *names, _what_changed(shifts), number, *counts, *further))
    return pd.DataFrame(rows, columns=columns_of("events"))
