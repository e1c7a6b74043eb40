"""The tables behind a review, from a study's latest analysis."""

import time
from dataclasses import dataclass, replace
from datetime import date
from functools import cache

import pandas as pd

from burstlab.base.errors import UserError
from burstlab.base.units import format_time, listed, some_of
from burstlab.design.study import Study
from burstlab.ledger.inventory import Inventory
from burstlab.results.catalog import columns_of, table_in
from burstlab.results.marks import Mark, marks_of
from burstlab.results.pseudonyms import Names, with_pseudonyms
from burstlab.results.rates import rate_of
from burstlab.results.tables import read_table
from burstlab.review.happenings import changes_in, looks_in, outages_in, suspects_in
from burstlab.review.left_out import left_out_table
from burstlab.review.levels import level_table
from burstlab.review.period import Period
from burstlab.review.series import Tables, all_results

ABOUT = {
    "levels": "Each probe's median in the period and in the one before, and what failed",
    "changes": "The shifts of the period, and earlier regressions that lasted into it",
    "outages": "The spells far below the usual bandwidth",
    "suspects": "The parts that were suspects",
    "notes": "The notes of both periods",
    "results": "The rows that the medians are of, by `system`, `probe` and `period`",
    "left_out": "How many more rows the config leaves out, and why",
}


@dataclass(frozen=True)
class Evidence:
    period: Period
    systems: list[str]
    tables: dict[str, pd.DataFrame]
    """Those of `ABOUT`."""
    marks: list[Mark]
    own_system: str
    looks: int
    """The jobs of the period that held the own system's parts against their peers."""
    failed_instances: int
    runs_left_out: int
    last_days: dict[str, dict[str, str]]
    """Of the latest result in all of the history, by system and probe."""
    today: date
    practical_size: float
    unsearched: str
    """Why the table of changes may lack some of the period's; empty if it cannot."""

    def of(self, name: str, system: str) -> pd.DataFrame:
        return self.tables[name][self.tables[name]["system"] == system]

    def hidden(self, names: Names) -> "Evidence":
        tables = {name: with_pseudonyms(names, "", rows) for name, rows in self.tables.items()}
        return replace(
            self,
            tables=tables,
            systems=names.document(self.systems),
            marks=[Mark(**names.document(vars(mark))) for mark in self.marks],
            own_system=names.text(self.own_system),
            last_days=names.document(self.last_days),
        )


def lacks_tables(study: Study) -> bool:
    """Whether one is missing that `analysed.json` does not vouch for."""
    names = ["instances", "notes", "other_observations", "part_history"]
    names += ["workload_results"] if study.config.workloads else []
    return not all(table_in(study.folder, name).exists() for name in names)


def _reader(study: Study) -> Tables:
    config = study.config
    # An optional topic's table may be left over from data that is gone.
    has_workloads = (
        config.workloads or config.acceptance or any(study.measurements.glob("_tools/*"))
    )

    @cache
    def table(name: str) -> pd.DataFrame:
        path = table_in(study.folder, name)
        if path.exists() and (has_workloads or name != "workload_results"):
            return read_table(path)
        return pd.DataFrame(columns=columns_of(name), dtype="str")

    return table


def _unsearched(study: Study, period: Period) -> str:
    rows = study.config.analysis.model_dump(mode="json")["year"]["rows"]
    since, before = rows["since"] or "", rows["before"] or "9999"
    ends = [f"before {since}"] if str(period.since) < since else []
    ends += [f"from {before} on"] if str(period.before) > before else []
    return f"`analysis.year.rows` hides the changes {' and '.join(ends)}" if ends else ""


def _no_data(
    period: Period, results: pd.DataFrame, keys: set[str], system: str | None
) -> UserError:
    """`keys` are those of the config that leave out some of the period."""
    whose = system or "the study"
    if "notes" in keys:
        return UserError(f"notes leave out all that {whose} has from {period}; remove an `exclude`")
    if keys:
        return UserError(
            f"the config leaves out all that {whose} has from {period}; see {listed(sorted(keys))}"
        )
    if (days := results["day"].dropna()).empty:
        return UserError(f"{whose} has no dated results to review; measure or import some")
    return UserError(
        f"{whose} has no results from {period}; its first is of {days.min()}, and its last of "
        f"{days.max()}"
    )


def _runs_left_out(study: Study, inventory: Inventory, period: Period) -> int:
    start, end = period.span
    noted = inventory.left_out_by_notes(study.selection)
    return len({attempt.key for attempt in noted if start <= attempt.start < end})


def gather(study: Study, inventory: Inventory, period: Period, system: str | None) -> Evidence:
    """Raise UserError for a `system` that the study lacks, and for a period without data."""
    table, own = _reader(study), study.system
    if len(measured := table("instances")["system"]) and own not in set(measured):
        own = measured.iloc[-1]  # Imported runs may name another than the config does.
    results, looks = all_results(table, period), looks_in(table, period)
    runs_left_out = _runs_left_out(study, inventory, period)
    if system is not None:
        known = {*results["system"], *([own] if inventory.attempts else [])}
        if (system := study.joined_names.get(system, system)) not in known:
            has = f"it has {some_of(sorted(known), 20)}" if known else "it has no results yet"
            raise UserError(f"the study has no file system {system!r}; {has}")
        results = results[results["system"] == system]
        looks, runs_left_out = (looks, runs_left_out) if system == own else (0, 0)
    now = results[results["period"] == "now"]
    shown = results.dropna(subset="period")
    left_out = left_out_table(study, table, period, shown)
    if now["noted"].all() and not looks:
        hidden = left_out[left_out["system"] == system] if system else left_out
        keys = set(hidden["setting"][hidden["period"] == "now"])
        raise _no_data(period, results, keys | {"notes"} if runs_left_out else keys, system)

    systems = sorted({*shown["system"], *([own] if looks or runs_left_out else [])})
    span = period.earlier.span[0], period.span[1] - 1
    marks = [m for m in marks_of(**study.noted) if any(m.meets(name, *span) for name in systems)]
    practical_size, instances = study.config.analysis.practical_size, table("instances")
    failed = instances[(instances["status"] == "failed") & (instances["experiment"] != "daily")]
    changes = changes_in(table("changes"), period)
    tables = {
        "levels": level_table(shown, table("changes"), period, practical_size),
        "changes": changes,
        "outages": outages_in(table("outages"), changes, period),
        "suspects": suspects_in(study, table, period).assign(system=own),
        "results": shown[~shown["noted"]].drop(columns="noted"),
        "left_out": left_out,
    }
    tables = {name: rows[rows["system"].isin(systems)] for name, rows in tables.items()}
    notes = table("notes")
    tables["notes"] = notes[notes["note"].isin([mark.number for mark in marks])]
    timed = results[rate_of(results).notna() & ~results["noted"]]
    return Evidence(
        *(period, systems, tables, marks, own, looks),
        failed_instances=int(period.holds(period.day_of(failed["start"])).sum()),
        runs_left_out=runs_left_out,
        last_days={
            name: rows.groupby("probe")["day"].max().to_dict()
            for name, rows in timed.groupby("system")
        },
        today=date.fromisoformat(period.day_of(pd.Series([format_time(time.time())])).iloc[0]),
        practical_size=practical_size,
        unsearched=_unsearched(study, period),
    )
