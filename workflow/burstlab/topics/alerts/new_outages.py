"""Which outages are new or newly over, and which other alerts would only repeat one."""

import math
from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from burstlab.base.times import epoch_seconds
from burstlab.base.units import DAY_S, format_date, some_of
from burstlab.bursts.selection import as_asked
from burstlab.results.notebook import Notebook
from burstlab.topics.alerts.kept import Alert
from burstlab.topics.alerts.new_alerts import DRIFT_S, NewAndKnown
from burstlab.topics.alerts.wording import FAILS, PARTS, PEERS, WHOLE, State, describe, heading

FIRST_LOOK = "first look"
"""The problem of a record that is no alert: outages that were over by its `start` are not told."""
_RECENT_S = 30 * DAY_S
_DEEP = 0.6
"""A regression to more than this is not what an outage looks like."""


def _same_spell(alert: Alert, row: Any) -> bool:
    same = (alert.system, alert.kind, alert.name) == (row.system, row.kind, row.name)
    return same and alert.start <= row.until and row.began <= (alert.seen_until or 0)


def _record(row: Any, state: State) -> Alert:
    part = {"system": row.system, "kind": row.kind, "name": row.name}
    problem = FAILS if row.failed_results else row.problem
    times = {"start": row.began, "seen_until": row.until}
    return Alert(problem=problem, **part, **times, text="", state=state)


def _line(problem: str, rows: pd.DataFrame) -> Alert:
    alert = _record(next(rows.itertuples()), State.OPEN)
    return alert.model_copy(update={"problem": problem, "text": describe(rows)})


@dataclass(frozen=True)
class Outages:
    """The tables `outages` and `suspects`, and when the latest measurement began."""

    table: pd.DataFrame
    suspects: pd.DataFrame
    latest: float
    stopped: Container[tuple[str, str]]
    """The probes that have, by file system and name, and the file systems by their name twice."""
    notebook: Notebook

    def _repeats(self, alert: Alert, row: Any) -> bool:
        """Whether a regression or a suspect says no more than this row of an outage."""
        if alert.system != row.system:
            return False
        is_recent = not (alert.seen_until or self.latest) - row.ended > DRIFT_S
        if alert.problem == "regression":
            name = as_asked(pd.Series([alert.name.partition(" (series")[0]]))[0]
            named = row.kind == WHOLE or row.name in (alert.name, name, name.partition(" in ")[0])
            near = abs(alert.start - row.began) <= DRIFT_S
            return bool(named and near and is_recent and alert.ratio < _DEEP)
        if alert.kind != row.kind or alert.problem == "failover":
            return False
        own = self.suspects.query("kind == @alert.kind and name == @alert.name")
        members = ";".join(own["members"].dropna()).split(";")
        if row.name not in (alert.name, *members) or (
            alert.problem == FAILS and not row.failed_results
        ):
            return False
        seen = epoch_seconds(own["last_seen"]).max()
        return is_recent if pd.isna(seen) else not seen >= row.ended

    def _told_otherwise(self, rows: pd.DataFrame, old: list[Alert], new: list[Alert]) -> bool:
        """Whether alerts of the slower kinds have told this outage, or say it better now."""

        def is_told(row: Any) -> bool:
            # A triage may have seen a failure before the next probes did.
            since = row.began - (2 * DAY_S if row.problem == FAILS else 0)
            alerts = [alert for alert in old if (alert.seen_until or 0) >= since]
            if row.against == PEERS or row.until - row.began > DRIFT_S:
                alerts += new
            alerts = [one for one in alerts if (one.problem == FAILS) == (row.problem == FAILS)]
            return any(self._repeats(alert, row) for alert in alerts)

        parts = rows[rows["kind"].isin(PARTS)]
        if len(parts) and len(parts) == len(rows):
            return all(map(is_told, parts.itertuples()))
        return any(map(is_told, rows.drop(parts.index).itertuples()))

    def new_alerts(self, told: Sequence[Alert], others: NewAndKnown, system: str) -> NewAndKnown:
        """Return `others` with the outages added, and without the new alerts that repeat one."""
        table = self.table.astype({"side_effect": bool})
        times = {"began": "start", "until": "last_seen", "ended": "end"}
        table = table.assign(**{new: epoch_seconds(table[old]) for new, old in times.items()})
        first = [alert for alert in told if alert.problem == FIRST_LOOK]
        if not first and math.isfinite(self.latest):
            first = [_first_look(system, self.latest)]
        unmatched = [alert for alert in told if alert.state and alert.problem != FIRST_LOOK]
        old = [alert for alert in others[1] if alert not in others[0]]
        new, known, explaining = [], [], []
        for _, rows in table.groupby("outage"):
            own = rows[~rows["side_effect"]]
            earlier = {
                row.Index: matches
                for row in own.itertuples()
                if (matches := [alert for alert in unmatched if _same_spell(alert, row)])
            }
            lasts = (own["state"] == State.OPEN).any()
            if not (earlier or lasts or (first and own["until"].max() >= first[0].start)):
                continue
            lines, records = _changes(rows, earlier)
            known += records
            if all((row.system, row.name) in self.stopped for row in own.itertuples()):
                continue
            if earlier or not self._told_otherwise(own, old, others[0]):
                new += lines
                explaining += rows.itertuples()
        spells = list(table.itertuples())
        gone = [alert for alert in unmatched if not any(_same_spell(alert, r) for r in spells)]
        gone = [a for a in gone if not self.notebook.covers(a.system, a.start, a.seen_until or 0)]
        new += _withdrawn(gone, known)
        held = [a for a in others[0] if any(self._repeats(a, row) for row in explaining)]
        new += [alert for alert in others[0] if alert not in held]
        return new, [alert for alert in others[1] if alert not in held] + first + known


def _first_look(system: str, latest: float) -> Alert:
    text = f"Outages that were over by {format_date(latest - _RECENT_S)} are not told."
    times = {"start": latest - _RECENT_S, "seen_until": latest}
    what = {"problem": FIRST_LOOK, "system": system, "kind": "", "name": "", "text": text}
    return Alert.model_validate({**what, **times, "state": State.OVER})


def _changes(rows: pd.DataFrame, earlier: dict[int, list[Alert]]) -> NewAndKnown:
    """Return the lines on one outage, and its records. `earlier` has those of its rows so far.

    Each part is named when it joins and when it recovers. Probes come and go as one.
    """
    own, effects = rows[~rows["side_effect"]], rows[rows["side_effect"]]

    def told_as(**what: str) -> pd.Series:
        ((field, value),) = what.items()
        alike = (any(getattr(a, field) == value for a in earlier.get(n, ())) for n in own.index)
        return pd.Series(alike, own.index, bool)

    is_part, was_open = own["kind"].isin(PARTS), told_as(state=State.OPEN)
    lasts, is_told = own["state"] == State.OPEN, pd.Series(own.index.isin([*earlier]), own.index)
    over = own["state"] == State.OVER
    over = over.where(is_part, over[~is_part].any() and not lasts[~is_part].any())
    begun = ~is_told | (lasts & ~was_open)
    failing = lasts & (own["problem"] == FAILS) & ~told_as(problem=FAILS)
    # A few probes have been told, and now it is the whole file system.
    widened = (begun & (own["kind"] == WHOLE)).any() and is_told[~is_part].mean() < 0.4
    if (was_open & ~is_part).any():
        newly_failing = failing[~is_part].any() and not told_as(problem=FAILS)[~is_part].any()
        of_probes = widened or newly_failing
    else:
        of_probes = (lasts if is_told[~is_part].any() else begun)[~is_part].any()
    news = (begun | failing).where(is_part, of_probes)
    ended = over & ~news & was_open.where(is_part, was_open[~is_part].any())
    lines = []
    if ended.any():
        lines.append(_line("over", own[ended]))
    if news.any():
        lines.append(_line(heading(own[news]), pd.concat([own[news], effects])))
    states = over.map({True: State.OVER, False: State.OPEN})
    return lines, list(map(_record, own.itertuples(), states))


def _withdrawn(gone: list[Alert], known: list[Alert]) -> list[Alert]:
    """Return a last line on what was told as open, and is no longer in the table."""
    lasting = {alert.system for alert in known if alert.state == State.OPEN}
    gone = [alert for alert in gone if alert.state == State.OPEN]
    gone = [alert for alert in gone if alert.kind in PARTS or alert.system not in lasting]
    names = [f"{a.kind} {a.name} on {a.system}" if a.kind != WHOLE else a.system for a in gone]
    text = f"the latest analysis no longer shows the outage of {some_of(names)}."
    return [alert.model_copy(update={"problem": "over", "text": text}) for alert in gone[:1]]
