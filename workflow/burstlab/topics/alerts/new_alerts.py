"""Which regressions and problems of components are new, given the alerts so far."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from burstlab.base.times import epoch_seconds
from burstlab.base.units import DAY_S, format_date, percent
from burstlab.formats.aggregation import PLAIN
from burstlab.stats.intervals import MIN_JOBS
from burstlab.stats.wording import PAIRING, effect_of
from burstlab.topics.alerts.kept import Alert

DRIFT_S = 14 * DAY_S
"""How far a change point may move from one look to the next and still be the same."""

_SLOW = ("slow", "slow lately")
"""A part that was told as one of these is not told again as the other, or as a lesser problem."""
_TOLD_APART = ("fails", "failover", "slow reads")
_LEADS_TO_TELL = ("slow lately", "failover")

NewAndKnown = tuple[list[Alert], list[Alert]]
"""What is new, and all that then counts as told."""


def _latest(table: pd.DataFrame) -> float | None:
    return float(epoch_seconds(table["start"]).max()) if len(table) else None


def in_force(changes: pd.DataFrame) -> pd.Series:
    """Which changes are regressions that still last."""
    return changes["regression"].eq(True) & changes["lasting"].eq(True)


def _regression(row: pd.Series, observations: pd.DataFrame, worse: bool) -> Alert:
    value, low, high = (percent(row[f"ratio{end}"] - 1, "+") for end in ("", "_low", "_high"))
    text = f"{row['probe']} on {row['system']} is at {value}"
    if not math.isnan(row["ratio_low"]):
        text += f" (interval {low} to {high})"
    text += f"{', gradually' if row['gradual'] else ''} since {format_date(row['moment'])}"
    if not row["gradual"] and row["began"] // DAY_S < row["moment"] // DAY_S:
        text += f", or as early as {format_date(row['began'])}"
    if worse:
        text += ", worse than first told"
    if (total := row.get("total_ratio", math.nan)) < 0.999 * row["ratio"]:
        text += f", and at {percent(total - 1, '+')} with the small falls before it"
    if pd.notna(row["provenance_change"]):
        text += f". Changed at that time: {row['provenance_change']}"
    if pd.notna(row["notes"]):
        text += f". Noted for that time: {row['notes']}"
    own = (observations["system"] == row["system"]) & (observations["probe"] == row["probe"])
    return Alert(
        problem="regression",
        system=row["system"],
        kind="probe",
        name=row["probe"],
        text=f"{text}.",
        seen_until=_latest(observations[own]),
        start=row["moment"],
        ratio=row["ratio"],
    )


def _matches(falls: pd.DataFrame, told: Sequence[Alert]) -> dict[int, int]:
    """The place in `told` of each row of `falls`: nearest first, and none used twice.

    A fall that began after the last observation that an alert knew of is another fall. A gradual
    one takes in whatever was told of its time, since it may first have looked like a step.
    """
    near = sorted(
        (max(row.began - alert.start, alert.start - row.ended, 0), row.Index, place)
        for place, alert in enumerate(told)
        for row in falls.itertuples()
        if row.system == alert.system
        # Before it was known to be plain, a probe of method 1 was told of under the bare name.
        and alert.name in (row.probe, row.probe.replace(f"_{PLAIN}", ""))
        and (row.moment if row.gradual else row.began) <= (alert.seen_until or math.inf)
    )
    places: dict[int, int] = {}
    for distance, row, place in near:
        if distance <= DRIFT_S and row not in places and place not in places.values():
            places[row] = place
    return places


def new_regressions(
    changes: pd.DataFrame, observations: pd.DataFrame, told: Sequence[Alert], practical_size: float
) -> NewAndKnown:
    """The new and the known regressions. None is forgotten, so a wavering one is told once."""
    known, new = list(told), []
    falls = changes[changes["ratio"] < 1].astype({"system": "str", "probe": "str"})
    falls = falls.assign(moment=epoch_seconds(falls["start"]), in_force=in_force(falls))
    # A note that leaves out the first days of a fall moves its date to after them.
    is_vague = falls["gradual"].eq(True) | falls["notes"].notna()
    falls["began"] = epoch_seconds(falls["earliest"].where(is_vague, falls["start"]))
    falls["ended"] = epoch_seconds(falls["end"].where(falls["gradual"].eq(True), falls["start"]))
    matches = _matches(falls, told)
    for index, row in falls.iterrows():
        if (place := matches.get(index)) is None:
            if row["in_force"]:
                new.append(_regression(row, observations, worse=False))
                known.append(new[-1])
        elif row["in_force"] and row["ratio_high"] < told[place].ratio * (1 - practical_size):
            new.append(_regression(row, observations, worse=True))
            known[place] = new[-1]
        else:
            known[place] = told[place].model_copy(update={"start": row["moment"]})
    return new, known


@dataclass(frozen=True)
class Components:
    """The tables of these names, and what they were made with."""

    components: pd.DataFrame
    suspects: pd.DataFrame
    target_history: pd.DataFrame
    system: str
    practical_size: float

    def problems(self) -> Iterator[Alert]:
        """An alert for each suspect that is worth one, and for each part that is `slow`."""
        rows = self.components.set_index(["kind", "name"])
        latest = _latest(self.target_history)
        groups = set(self.suspects["name"][self.suspects["members"].notna()])
        texts = {
            (row.problem, row.kind, row.name): f"{row.evidence}. {row.next_step}."
            for row in self.suspects.itertuples()
            if _worth_telling(row, rows)
        }
        for (kind, name), row in rows[rows["verdict"] == "slow"].iterrows():
            evidence = f"bandwidth is {effect_of(row)} against its peers."
            texts.setdefault(("slow", kind, name), evidence)
        for (problem, kind, name), text in texts.items():
            part = {"system": self.system, "kind": kind, "name": name, "group": name in groups}
            text = f"{kind} {name} on {self.system}: {text}"
            yield Alert(problem=problem, **part, text=text, seen_until=latest)

    def _history(self, alert: Alert) -> pd.Series:
        """A target's effect in each job, or the median of a server's targets. Nodes have none."""
        targets = self.components[self.components["kind"] == "target"]
        column = {"target": "name", "server": "server"}.get(alert.kind)
        names = targets.loc[targets[column] == alert.name, "name"] if column else []
        rows = self.target_history[self.target_history["target"].isin(names)]
        return rows["effect"].astype(float).groupby(epoch_seconds(rows["start"])).median()

    def relapsed(self, alert: Alert) -> bool:
        """Whether a part got well and then slow again, while its verdict stayed `slow`."""
        history = self._history(alert)
        windows = history[history.index > (alert.seen_until or 0)].rolling(MIN_JOBS)
        # The quartiles of five: all jobs but one.
        well = windows.quantile(0.25) > -self.practical_size / 2
        return bool((well.cummax() & (windows.quantile(0.75) < -self.practical_size)).any())

    def recovered(self, alert: Alert) -> bool:
        """Whether a part no longer listed is well. Doubt is no recovery, or alerts would flap."""
        rows = self.components
        own = rows[(rows["kind"] == alert.kind) & (rows["name"] == alert.name)]
        if alert.problem in ("fails", "failover") or alert.group:
            return True
        if alert.problem == "slow lately" and len(history := self._history(alert)):
            # Its long past made it `normal` all along, and one good job ends the stretch.
            return bool(history.iloc[-MIN_JOBS:].quantile(0.25) > -self.practical_size / 2)
        verdict = own["read_verdict" if alert.problem == "slow reads" else "verdict"]
        return bool(verdict.isin(["normal", "untested"]).any())

    def new_alerts(self, told: Sequence[Alert]) -> NewAndKnown:
        """The new and the known alerts on components. One whose problem is over is forgotten."""
        problems, known = list(self.problems()), []
        for alert in (alert for alert in told if alert.problem != "regression"):
            if not any(_covers(alert, now) for now in problems):
                over = self.recovered(alert)
            else:
                over = alert.problem != "fails" and self.relapsed(alert)
            if not over:
                known.append(alert)
        new = [now for now in problems if not any(_covers(alert, now) for alert in known)]
        return new, known + new


def _worth_telling(suspect: Any, components: pd.DataFrame) -> bool:
    """Whether a row of suspects.csv is more than a lead that other users' load could explain."""
    if suspect.problem in ("fails", "slow now"):
        # Either may be a triage's. Whoever ran it has seen what is slow, which may not last.
        return bool(suspect.problem == "fails")
    if suspect.problem == "confounded":
        return bool(components["confounded_with"][suspect.kind, suspect.name] == PAIRING)
    if pd.notna(suspect.members):
        first, last = epoch_seconds(pd.Series([suspect.first_seen, suspect.last_seen]))
        return bool(suspect.problem != "episode" and last - first >= DAY_S)
    if suspect.severity == "act" or suspect.problem in _LEADS_TO_TELL:
        return True
    return bool(components["verdict"].get((suspect.kind, suspect.name)) == "slow")


def _covers(told: Alert, now: Alert) -> bool:
    same = (told.system, told.kind, told.name) == (now.system, now.kind, now.name)
    lesser = told.problem in _SLOW and now.problem not in _TOLD_APART
    return same and (told.problem == now.problem or lesser)
