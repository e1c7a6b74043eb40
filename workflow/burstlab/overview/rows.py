"""The state of each file system of one study, from its latest analysis. This changes no result.

A file system is `fine` only if something was ruled out, by fresh data that the analysis has seen.
"""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from typing import Any

import pandas as pd

from burstlab.base.errors import UserError
from burstlab.base.plugins import topics
from burstlab.base.spans import span_over
from burstlab.base.times import epoch_seconds
from burstlab.base.units import DAY_S, capitalised, counted, format_duration, some_of
from burstlab.bursts.instances import EQUIVALENT
from burstlab.bursts.selection import equivalents, speak_for_all
from burstlab.design.study import Study
from burstlab.formats.plan import TRIAGE
from burstlab.ledger.inventory import Inventory
from burstlab.ledger.scan import take_inventory
from burstlab.overview.trend import SHOWN_DAYS, Line, Trend, line_of, trend_of
from burstlab.pages.render import records
from burstlab.results.catalog import columns_of, declared_tables, table_in
from burstlab.results.findings import Severity
from burstlab.results.marks import Mark, marks_of
from burstlab.results.notebook import Notebook
from burstlab.results.rates import rate_of
from burstlab.results.tables import read_table
from burstlab.stats.intervals import BANDWIDTH
from burstlab.topics.alerts.analysed import Analysed
from burstlab.topics.alerts.commands import quiet_probes
from burstlab.topics.alerts.freshness import is_behind, why_unusable

DAILY_PATIENCE_S, PATIENCE_S = 3 * DAY_S, 30 * DAY_S
_LABEL = "(Synthetic data) "
_DATED_BY = {"slow_components": "runs", "slow_now": "triages", "job_targets": "jobs"}
"""The data behind a finding. Fresh data of another kind does not renew its all-clear."""


class State(Enum):
    """Each with its word and its severity on the page, the most urgent first."""

    PROBLEM = "Problem", "problem"
    UNREADABLE = "Unreadable", "problem"
    UNANALYSED = "Not analysed", "watch"
    STALE = "Stale", "watch"
    WATCH = "Watch", "watch"
    UNSETTLED = "Not settled", "unknown"
    FINE = "No problem found", "fine"


@dataclass(frozen=True)
class Row:
    system: str
    state: State
    reasons: list[str]
    """Sentences, the one that decided the state first."""
    synthetic: bool = False
    newest: float = math.nan
    """When the latest result was measured."""
    stale: bool = False
    trend: Trend = field(default_factory=lambda: Trend(detail=""))
    line: Line = field(default_factory=Line)
    suspects: list[dict[str, Any]] | None = None
    """None if nobody looked for any."""
    notes: list[str] = field(default_factory=list)
    """The operators', from the line's first day up to now. The latest comes first."""


def _latest(times: pd.Series) -> float:
    return float(epoch_seconds(times.dropna()).max())


@dataclass(frozen=True)
class _Results:
    study: Study
    now: float
    patience_s: float
    behind: bool

    def table(self, name: str, columns: list[str] | None = None) -> pd.DataFrame:
        path = table_in(self.study.folder, name)
        if not path.exists() and any(name in t.tables for t in topics() if t.optional):
            return pd.DataFrame(columns=columns_of(name))
        return read_table(path, columns)

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        names = ("observations", "histories", "changes", "outages", "runs", "triages", "coverage")
        return {name: self.table(name) for name in names}

    @cached_property
    def findings(self) -> dict[str, dict[str, Any]]:
        """Those that can make a problem. Regressions come from the tables, by system."""
        findings = json.loads((self.study.folder / "results/findings.json").read_bytes())
        return {
            key: findings[key]
            for topic in topics()
            for key, question in topic.findings.items()
            if Severity.PROBLEM in question.severities and key != "regression" and key in findings
        }

    @cached_property
    def own_dates(self) -> dict[str, float]:
        """The latest result of each kind on the study's own file system. A failed run is none."""
        runs = self.tables["runs"].query("instances > failed_instances")
        dates = {"runs": runs["end"], "triages": self.tables["triages"]["start"]}
        dates["jobs"] = self.table("jobs", ["start"])["start"]
        if "workload_results" in declared_tables():
            results = self.table("workload_results", ["system", "start", "status"])
            own = results["system"] == self.study.system
            dates["workloads"] = results["start"][own & (results["status"] == "ok")]
        return {kind: _latest(times) for kind, times in dates.items() if times.count()}

    def of(self, name: str, system: str) -> pd.DataFrame:
        return self.tables[name][self.tables[name]["system"] == system]

    def is_fresh(self, system: str, moment: float) -> bool:
        """Days that a note leaves out do not count, as in the alerts."""
        notebook = Notebook.of(self.study.noted["notes"], self.study.noted["timezone"])
        return moment <= self.now + DAY_S and (
            notebook.counted_s(system, moment, self.now) <= self.patience_s
        )

    def marks(self, system: str, since: float) -> list[Mark]:
        return [m for m in marks_of(**self.study.noted) if m.meets(system, since, self.now)]

    def _line(self, system: str, own: bool) -> Line:
        marks = self.marks(system, -math.inf)
        if len(observations := self.of("observations", system)) or not own:
            return line_of(observations, marks)
        rows = self.table("instances", [*EQUIVALENT, "start", "counted", BANDWIDTH])
        rows = rows[speak_for_all(rows)]
        return line_of(rows.assign(probe=equivalents(rows), bytes_per_s=rows[BANDWIDTH]), marks)

    def _of_findings(self, suspects: pd.DataFrame) -> Iterator[tuple[State, str]]:
        for key, finding in self.findings.items():
            headline, severity = finding["headline"].removeprefix(_LABEL), finding["severity"]
            moment = self.own_dates.get(_DATED_BY.get(key, "workloads"), math.nan)
            if severity in (Severity.PROBLEM, Severity.WATCH):
                yield State[severity.upper()], f"{headline}."
            elif severity == Severity.FINE and self.is_fresh(self.study.system, moment):
                yield State.FINE, f"{headline}."
            elif severity == Severity.FINE:
                yield State.UNSETTLED, f"{headline}, but by old data."
            elif finding["asked"]:
                yield State.UNSETTLED, f"{headline}."
        said = {finding["severity"] for finding in self.findings.values()}
        if (acting := (suspects["severity"] == "act").sum()) and Severity.PROBLEM not in said:
            yield State.PROBLEM, f"{counted(acting, 'suspect')} to act on."
        elif len(suspects) and said.isdisjoint([Severity.PROBLEM, Severity.WATCH]):
            yield State.WATCH, f"{counted(len(suspects), 'suspect')} to watch."
        if failed := (self.tables["coverage"]["state"] == "failed").sum():
            yield State.WATCH, f"{counted(failed, 'run')} failed; `burstlab status` says why."
        if quiet := quiet_probes(self.study, self.tables):
            yield State.STALE, f"No recent result of {some_of(quiet, 3)}."

    def _of_history(self, system: str, trend: Trend) -> Iterator[tuple[State, str]]:
        outages = self.of("outages", system)
        lasting = outages[(outages["state"] == "open") & ~outages["side_effect"].astype(bool)]
        for _, own in outages[outages["outage"].isin(lasting["outage"])].groupby("outage"):
            yield State.PROBLEM, next(iter(own["summary"].dropna()), "An outage lasts.")
        if trend.severity in ("problem", "watch"):
            verb = "is " if trend.severity == "problem" else ""
            yield State[trend.severity.upper()], f"Performance {verb}{trend.word.lower()}."
        elif trend.severity == "fine":
            results = self.of("histories", system)["last_result"]
            if self.is_fresh(system, _latest(results)):
                yield State.FINE, "Performance has not fallen."

    def _of_age(self, system: str, newest: float) -> Iterator[tuple[State, str]]:
        if self.behind:
            yield (
                State.UNANALYSED,
                "The measurements have changed since the analysis; run `burstlab analyse`.",
            )
        if math.isnan(newest):
            but = " that notes do not leave out" if self.study.spans_left_out else " yet"
            yield State.STALE, f"No probe has given a result{but}."
        elif newest > self.now + DAY_S:
            yield State.STALE, "The latest result is dated in the future, so its age is not known."
        elif not self.is_fresh(system, newest):
            limit = format_duration(self.patience_s).replace(".0 ", " ")
            yield (
                State.STALE,
                f"The latest result is over {limit} old.",
            )

    def row(self, system: str, own: bool) -> Row:
        observations = self.of("observations", system)
        dates = [_latest(observations["start"][rate_of(observations).notna()])]
        newest = pd.Series([*dates, *(self.own_dates.values() if own else ())], dtype=float).max()
        trend = trend_of(self.of("histories", system), self.of("changes", system))
        suspects = self.table("suspects") if own else pd.DataFrame()
        signs = [*self._of_age(system, newest), *self._of_history(system, trend)]
        signs += self._of_findings(suspects) if own else []
        cleared = any(state == State.FINE for state, _ in signs)
        if not cleared and not any(state == State.UNSETTLED for state, _ in signs):
            signs.append((State.UNSETTLED, "No slow part and no fall has been ruled out."))
        order = list(State)
        if cleared:  # One open question does not undo what another has ruled out.
            order.append(order.pop(order.index(State.UNSETTLED)))
        signs.sort(key=lambda sign: order.index(sign[0]))
        if signs[0][0] not in (State.FINE, State.UNSETTLED):
            signs = [sign for sign in signs if sign[0] not in (State.FINE, State.UNSETTLED)]
        looked = own and (
            len(suspects)
            or any(self.findings.get(key, {}).get("severity") == Severity.FINE for key in _DATED_BY)
        )
        return Row(
            *(system, signs[0][0], [reason for _, reason in signs], self.study.config.synthetic),
            newest=newest,
            stale=not self.is_fresh(system, newest),
            trend=trend,
            line=(line := self._line(system, own)),
            suspects=records(suspects) if looked else None,
            notes=[
                mark.in_words(120)
                for mark in reversed(
                    self.marks(system, line.start or self.now - SHOWN_DAYS * DAY_S)
                )
            ],
        )

    def rows(self) -> list[Row]:
        own = self.study.system
        systems = sorted(
            {*self.tables["observations"]["system"], *self.tables["histories"]["system"]}
        )
        if own not in systems and (self.own_dates or self.study.designs or not systems):
            systems.append(own)
        return [self.row(system, system == own) for system in systems]


def has_newer_triage(study: Study, inventory: Inventory) -> bool:
    """Triages are no part of what `is_behind` looks at."""
    spans = study.spans_left_out
    keys = (a.key for a in inventory.attempts if not span_over(spans, a.system, a.start, a.end))
    own = (study.config.campaign, TRIAGE)
    runs = {str(key.run) for key in keys if (key.campaign, key.experiment) == own}
    path = table_in(study.folder, "triages")
    return not runs <= set(read_table(path)["run"] if path.exists() else ())


def rows_of(study: Study, now: float, patience_s: float | None) -> list[Row]:
    """Data older than `patience_s` is stale. By default that goes by whether it is probed daily."""
    config = study.config
    analysed = Analysed.load(study.folder)
    reason = why_unusable(analysed, study) if analysed else "there are no results of an analysis"
    if not reason and not (study.folder / "results/findings.json").exists():
        reason = "the analysis did not finish"
    inventory = take_inventory(study.folder, read_only=True)
    if reason or not analysed:
        ends = (own.end for own in inventory.attempts if own.key.campaign == config.campaign)
        reasons = [f"{capitalised(reason)}; run `burstlab analyse`."]
        newest = max(ends, default=math.nan)
        return [Row(config.filesystem.system, State.UNANALYSED, reasons, config.synthetic, newest)]
    daily = any(design.settings.ONCE_A_DAY for design in study.designs.values())
    patience_s = patience_s or (DAILY_PATIENCE_S if daily else PATIENCE_S)
    results = _Results(study, now, patience_s, is_behind(analysed, study, inventory))
    if has_newer_triage(study, inventory):
        results = replace(results, behind=True)
    rows = results.rows()
    if why_unusable(analysed, study):
        raise UserError("an analysis was replacing its results; try again once that has ended")
    return rows
