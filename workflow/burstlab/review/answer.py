"""How one file system did in the period: a state, and the sentences behind it."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from typing import Any

import pandas as pd

from burstlab.base.times import epoch_seconds
from burstlab.base.units import DAY_S, counted, listed, percent, some_of
from burstlab.pages.render import records
from burstlab.results.marks import Mark, amounts
from burstlab.results.rates import rate_of
from burstlab.review.evidence import Evidence
from burstlab.review.levels import Level
from burstlab.review.medians import FEWEST_DAYS
from burstlab.review.states import State

_MOST_FALLS = 3
_MANY_FAILURES, _MOST_DAYS = 0.05, 0.75
_NEAR_S, _FURTHEST_S = 2 * DAY_S, 7 * DAY_S
"""A note stands beside a shift if it is this near its plausible dates, and its likeliest one."""
_SILENT_DAYS = 14


def _fall_in_words(falls: list[dict[str, Any]], of: int) -> str:
    worst = min(falls, key=lambda fall: fall["ratio"])
    last = max(falls, key=lambda fall: fall["undone"] or fall["stopped"] or "")
    probes, days = ({fall[key] for fall in falls} for key in ("probe", "start_day"))
    days |= {fall["end_day"] for fall in falls if fall["gradual"]}
    who = f"{len(probes)} of {of} probes fell by up to"
    if len(probes) == 1:
        name = worst["probe"]
        who = f"1 of {of} probes, {name}, fell by" if of > 1 else f"The probe {name} fell by"
    when = f"from {min(days)} to {max(days)}" if len(days) > 1 else f"on {min(days)}"
    when += f" ({worst['provenance_change']})" if worst["provenance_change"] else ""
    text = f"{who} {percent(1 - worst['ratio'])} {when}: {last['since_then']}."
    return " ".join([text, *(f"Note of {mark.in_words(80)}" for mark in worst["marks"][:1])])


@dataclass(frozen=True)
class Answer:
    evidence: Evidence
    system: str

    def rows(self, name: str) -> pd.DataFrame:
        return self.evidence.of(name, self.system)

    @property
    def is_own(self) -> bool:
        return self.system == self.evidence.own_system

    @cached_property
    def results(self) -> pd.DataFrame:
        """Those of the period that count, failed ones too."""
        rows = self.rows("results")
        return rows[rows["period"] == "now"]

    @cached_property
    def marks(self) -> list[Mark]:
        period = self.evidence.period
        span = period.earlier.span[0], period.span[1] - 1
        return [mark for mark in self.evidence.marks if mark.meets(self.system, *span)]

    def _beside(self, change: dict[str, Any]) -> list[Mark]:
        times = pd.Series([change[name] for name in ("earliest", "start", "end", "latest")])
        earliest, start, end, latest = epoch_seconds(times)
        first = max(earliest - _NEAR_S, start - _FURTHEST_S)
        last = min(max(latest, end) + _NEAR_S, end + _FURTHEST_S)
        return [mark for mark in self.marks if mark.meets(self.system, first, last)]

    def _with_days(self, name: str, *times: str) -> list[dict[str, Any]]:
        if (rows := self.rows(name)).empty:
            return []
        days = {f"{time}_day": self.evidence.period.day_of(rows[time]) for time in times}
        return records(rows.assign(**days))

    def _since_then(self, change: dict[str, Any]) -> str:
        if change["stopped"]:
            return f"no result after {change['stopped_day']}"
        if change["undone"]:
            later = ", after the period" * (
                change["undone_day"] >= str(self.evidence.period.before)
            )
            return f"over on {change['undone_day']}{later}"
        if change["returned"]:
            return "back at an earlier level"
        verb = "not over" if change["ratio"] < 1 else "still so"
        return f"{verb} by {self.evidence.last_days[self.system][change['probe']]}"

    @cached_property
    def changes(self) -> list[dict[str, Any]]:
        rows = self._with_days("changes", "start", "end", "earliest", "latest", "undone", "stopped")
        return [
            row | {"since_then": self._since_then(row), "marks": self._beside(row)}
            for row in sorted(
                rows, key=lambda row: (row["began"] != "within", not row["regression"])
            )
        ]

    @cached_property
    def outages(self) -> list[dict[str, Any]]:
        return self._with_days("outages", "start", "last_seen", "end")

    @cached_property
    def suspects(self) -> list[dict[str, Any]]:
        return self._with_days("suspects", "first_seen", "last_seen")

    def _state_of(self, fall: dict[str, Any]) -> State:
        if fall["began"] == "within":
            return (
                State.RECOVERED if fall["undone"] else State.FELL if fall["stopped"] else State.DOWN
            )
        is_back = fall["undone"] and fall["undone_day"] < str(self.evidence.period.before)
        return State.BACK if is_back else State.STILL_DOWN

    def _falls(self) -> Iterator[tuple[State, str]]:
        """Yield a sentence for the regressions of each event that have fared alike."""
        groups: dict[tuple[State, int, bool], list[dict[str, Any]]] = {}
        for fall in (row for row in self.changes if row["regression"] and row["began"] != "after"):
            groups.setdefault((self._state_of(fall), fall["event"], fall["lasting"]), []).append(
                fall
            )
        order = sorted(groups, key=lambda key: list(State).index(key[0]))
        for key in order[:_MOST_FALLS]:
            yield key[0], _fall_in_words(groups[key], len(self.evidence.last_days[self.system]))
        if rest := order[_MOST_FALLS:]:
            more = counted(sum(len(groups[key]) for key in rest), "more fall")
            yield rest[0][0], f"And {more}."

    def _level(self) -> tuple[State, str]:
        levels = self.rows("levels")
        levels = levels[levels["results"] > 0]
        counts = levels["verdict"].value_counts()
        judged = levels[levels["verdict"] != Level.TOO_FEW]
        if judged.empty:
            now, before = (int(levels[name].max()) for name in ("days", "days_before"))
            return State.TOO_FEW, (
                f"Not enough data to compare the level: that takes results on {FEWEST_DAYS} days "
                f"of each period, and this has {now} and the one before {before}."
            )
        change = percent(judged["ratio"].median() - 1, "+")
        if len(levels) == 1:
            low, high = (
                percent(judged[f"ratio_{end}"].iloc[0] - 1, "+") for end in ("low", "high")
            )
            text = f"Against the period before: {change} ({low} to {high}), {counts.index[0]}."
        else:
            tally = listed([f"{counts[level]} {level}" for level in Level if level in counts])
            text = f"Against the period before, the middle probe is at {change}; {tally}."
        if Level.LOWER in counts:
            return State.LOWER, text
        held = {*counts.index} <= {Level.HIGHER, Level.NOT_LOWER} and not self.evidence.unsearched
        return State.STEADY if held else State.UNSETTLED, text

    @property
    def _days_due(self) -> int:
        period = self.evidence.period
        return min(period.days, (self.evidence.today - period.since).days + 1)

    def _gaps(self) -> Iterator[tuple[State | None, str]]:
        period, rows, levels = self.evidence.period, self.results, self.rows("levels")
        days = rows["day"][rate_of(rows).notna()]
        until = min(period.last, self.evidence.today)
        if days.empty and not (self.is_own and self.evidence.looks):
            yield State.SILENT, "No probe gave a result that counts in this period."
        elif len(days):
            usual = pd.to_datetime(days.drop_duplicates()).diff().median()
            patience = max(_SILENT_DAYS, 0 if pd.isna(usual) else 3 * usual.days)
            if date.fromisoformat(days.max()) + timedelta(patience) < until:
                yield State.UNSETTLED, f"The period has no result after {days.max()}."
            elif usual == timedelta(1) and days.nunique() < _MOST_DAYS * self._days_due:
                yield None, f"There are results on only {days.nunique()} of {self._days_due} days."
            if len(
                silent := levels["probe"][(levels["results"] == 0) & (levels["days_before"] > 0)]
            ):
                yield State.UNSETTLED, f"No result in this period of {some_of(list(silent), 3)}."
        failed, missed = (int(levels[status].sum()) for status in ("failed", "missed"))
        if failed or missed:
            many = failed + missed > _MANY_FAILURES * len(rows)
            both = [f"{failed:,} failed"] if failed else []
            both += [f"{missed:,} {'was' if missed == 1 else 'were'} missed"] if missed else []
            yield State.WATCH if many else None, f"Of {len(rows):,} probe runs, {listed(both)}."

    def _parts(self) -> Iterator[tuple[State, str]]:
        for severity, state, what in (
            ("act", State.FAULTY, "To act on"),
            ("watch", State.WATCH, "To watch"),
        ):
            own = (row for row in self.suspects if row["severity"] == severity)
            if names := [f"{row['kind']} {row['name']} ({row['problem']})" for row in own]:
                yield state, f"{what}: {some_of(names, 3)}."

    def _outages(self) -> Iterator[tuple[State, str]]:
        since = str(self.evidence.period.since)
        for row in [row for row in self.outages if row["state"] == "open"][:_MOST_FALLS]:
            what = (
                "The file system"
                if row["kind"] == "filesystem"
                else f"{row['kind'].capitalize()} {row['name']}"
            )
            how = (
                "has failed" if row["problem"] == "fails" else "has been far below its usual level"
            )
            yield (
                State.OUT if row["start_day"] >= since else State.STILL_DOWN,
                f"{what} {how} since {row['start_day']}.",
            )
        if past := [row["start_day"] for row in self.outages if row["state"] != "open"]:
            yield (
                State.WATCH,
                f"{counted(len(past), 'outage')} began on {some_of(sorted({*past}), 3)}.",
            )

    @property
    def left_out(self) -> str:
        runs = self.evidence.runs_left_out if self.is_own else 0
        return amounts({"run": runs, "result": self.rows("levels")["left_out"].sum()})

    @cached_property
    def _signs(self) -> list[tuple[State | None, str]]:
        signs: list[tuple[State | None, str]] = [*self._falls()]
        if self.rows("levels")["results"].any():
            signs.append(self._level())
        signs += [*self._parts(), *self._outages(), *self._gaps()]
        if not any(state for state, _ in signs):
            signs.append((State.TOO_FEW, "No part was a suspect, and no probe follows the level."))
        if self.left_out:
            signs.append((None, f"Notes leave out {self.left_out}."))
        return sorted(signs, key=lambda sign: [*State, None].index(sign[0]))

    @property
    def state(self) -> State:
        return next(state for state, _ in self._signs if state)

    @property
    def sentences(self) -> list[str]:
        """The one that decided the state comes first."""
        return [text for _, text in self._signs]

    @property
    def reasons_left_out(self) -> list[str]:
        """Say how many rows of either period each setting keeps out of the medians."""
        rows = self.rows("left_out").groupby(["setting", "why"], sort=False)
        return [
            "{:,} and {:,} rows that {} (`{}`)".format(
                *(own["rows"][own["period"] == name].sum() for name in self.evidence.period.both),
                why,
                setting,
            )
            for (setting, why), own in rows
        ]

    @property
    def attendance(self) -> str:
        rows = self.results
        timed, statuses = rows[rate_of(rows).notna()], rows["status"].value_counts()
        text = (
            f"{counted(len(timed), 'result')}, on {timed['day'].nunique():,} of "
            f"{counted(max(self._days_due, timed['day'].nunique()), 'day')}. "
            f"Failed: {statuses.get('failed', 0):,}. "
            f"Recorded as missed: {statuses.get('missed', 0):,}."
        )
        if self.is_own and (failed := self.evidence.failed_instances):
            text += f" In the experiments, a burst failed in {counted(failed, 'instance')}."
        return text + (f" Notes leave out {self.left_out}." if self.left_out else "")
