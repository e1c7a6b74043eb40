"""Which harms the jobs run into, the hours at stake, and the step that writes all that follows."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from burstlab.ledger.kept import from_study
from burstlab.results.catalog import columns_of
from burstlab.results.tables import read_table, write_table
from burstlab.topics.darshan import probed
from burstlab.topics.darshan.calls import call_list
from burstlab.topics.darshan.costs import EXPERIMENTS, Probes
from burstlab.topics.darshan.format import MAYBE_MAPPED
from burstlab.topics.darshan.groups import completed
from burstlab.topics.darshan.harms_finding import Evidence, judge
from burstlab.topics.darshan.jobs import (
    UNSOUND,
    distinct,
    hours_unit,
    read_jobs,
    shown_mounts,
    widths,
)
from burstlab.topics.darshan.parts import Met, Part, by_harm, met_by_jobs
from burstlab.topics.darshan.patterns import HARMS
from burstlab.topics.darshan.settings import Darshan, Harms

_HOURS = ["hours_met", "hours_costed", "at_stake", "at_stake_low", "at_stake_high", "could_save"]


def _seconds(parts: list[Part]) -> Iterator[object]:
    """Yield `_HOURS` in seconds, then the basis and the reason of the weightiest parts."""
    costed = [part for part in parts if part.is_costed]
    others = [part for part in parts if not part.is_costed]
    yield from (sum(part.seconds for part in own) for own in (parts, costed))
    for bound in ("share", "low", "high"):
        yield sum(p.seconds * getattr(p.cost, bound) for p in costed) if costed else math.nan
    yield sum(part.could_save_s for part in parts)
    for own in (costed, others):
        yield max(own, key=lambda part: part.seconds).cost.basis if own else None


def job_harms(met: Met, jobs: pd.DataFrame, settings: Harms) -> pd.DataFrame:
    """Return a row for each log and harm that it met."""
    rows = [
        (row, harm, *_seconds(own))
        for row, (_, parts) in met.items()
        for harm, own in by_harm(parts).items()
    ]
    table = pd.DataFrame(rows, columns=["row", "harm", *_HOURS, "basis", "not_costed_because"])
    table = table.astype({"row": int} | dict.fromkeys(_HOURS, float))
    named = jobs[["log", "project", "run_s", "job", "user", "executable"]]
    table = table.join(named.assign(width=widths(jobs)), on="row")
    minor = table["hours_met"] < settings.least_share * table["run_s"]
    hours = table[_HOURS].mul(table["width"] / 3600, axis=0)
    table = table.assign(seconds=table["hours_met"], **hours, unit=hours_unit(jobs), minor=minor)
    return table.sort_values("could_save", ascending=False, kind="stable")[columns_of("job_harms")]


def unseen_in(jobs: pd.DataFrame, groups: pd.DataFrame, settings: Harms) -> pd.Series:
    """Whether each job may have met a harm that its log cannot show."""
    large = groups["bytes"] >= settings.large_file * groups["files"]
    blind = large & (groups["stripe_count"] == 0)
    return jobs["status"].isin(["partial", MAYBE_MAPPED, *UNSOUND]) | jobs.index.isin(
        groups["row"][blind]
    )


def _weightiest(rows: pd.DataFrame, column: str, weight: pd.Series) -> str | None:
    totals = weight.fillna(0).groupby(rows[column]).sum()
    return str(totals.idxmax()) if len(totals) else None


def ranked(met: pd.DataFrame, jobs: pd.DataFrame) -> pd.DataFrame:
    """Rank the harms by what a change could save, as the call list ranks the jobs."""
    rows = []
    for harm in HARMS:
        own = met[met["harm"] == harm]
        uncosted = own["hours_met"] - own["hours_costed"]
        stakes = _HOURS[2:5]
        rows.append(
            {
                "harm": harm,
                "logs": len(own),
                "logs_costed": own["at_stake"].count(),
                "logs_minor": own["minor"].sum(),
                **own[_HOURS].drop(columns=stakes).sum(min_count=min(len(own), 1)),
                **own[stakes].sum(min_count=1),
                "unit": hours_unit(jobs),
                "top_project": _weightiest(own, "project", own["could_save"]),
                "basis": _weightiest(own, "basis", own["hours_costed"]),
                "not_costed_because": _weightiest(own, "not_costed_because", uncosted),
            }
        )
    table = pd.DataFrame(rows)
    table = table.sort_values(["could_save", "hours_met", "logs"], ascending=False, kind="stable")
    return table.assign(rank=range(1, len(table) + 1))[columns_of("harms")].reset_index(drop=True)


def run(
    study: Path,
    kept: list[Path],
    instances: Path,
    provenance: Path,
    tables: list[Path],
    finding: Path,
    path: str | None,
    system: str,
    practical_size: float,
    darshan: dict[str, Any],
) -> None:
    """`path` is the config's `filesystem.path`."""
    settings = Darshan(**darshan)
    read, _ = read_jobs(study, from_study(kept), settings)
    jobs = distinct(read.logs)
    groups, shown = completed(read.groups, jobs), shown_mounts(read.groups, settings)
    included = probed.included_mounts(study, groups, settings, path, provenance)
    measured = probed.of_system(read_table(instances, experiments=EXPERIMENTS), system)
    probes = Probes(measured, settings.harms.reach)
    met = met_by_jobs(jobs, groups, probes, included, settings.harms)
    by_log = job_harms(met, jobs, settings.harms)
    frames = {
        "harms": ranked(by_log, jobs),
        "job_harms": by_log,
        "call_list": call_list(met, jobs, {} if settings.anonymise else shown),
        "job_mounts": probed.by_mount(groups, jobs, included, shown)[columns_of("job_mounts")],
    }
    for table in tables:
        write_table(table, frames[table.stem])
    evidence = Evidence(**frames, jobs=jobs, unseen=unseen_in(jobs, groups, settings.harms))
    note = probed.mounts_note(study, shown, settings, frames["job_mounts"])
    judge(evidence, probes, practical_size, note).write(finding)
