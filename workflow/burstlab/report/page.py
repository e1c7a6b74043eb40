"""Filling in the report's template."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from burstlab.analysis.findings import percent
from burstlab.analysis.provenance import FACTS
from burstlab.figures import darshan_catalog
from burstlab.figures.catalog import EMPTY
from burstlab.figures.stages import ALL_FIGURES, STAGES
from burstlab.ledger.coverage import STATES
from burstlab.report.attachments import attach_table, data_url
from burstlab.report.census import describe_census
from burstlab.report.circumstances import circumstances
from burstlab.report.contents import TABLES, YEAR_TABLES
from burstlab.report.darshan import describe_workload
from burstlab.report.devices import describe_devices
from burstlab.report.year import describe_year
from burstlab.store.tables import read_table, table_path
from burstlab.units import counted, format_rate, format_seconds, format_size

_DESCRIBE: dict[str, Any] = {"devices": describe_devices, "census": describe_census}


def _flagged(runs: pd.DataFrame) -> Iterator[dict[str, object]]:
    for run in runs.itertuples():
        reasons = [
            f"bandwidth changed midway to {run.shift:.2g} times its level" if run.shifted else "",
            "it overlapped another probe" if run.overlapped else "",
            "its clients shared a host, and other runs had real nodes" if run.stand_in else "",
        ]
        if any(reasons):
            yield {**run._asdict(), "reason": "; ".join(filter(None, reasons))}


def _troubles(coverage: pd.DataFrame) -> Iterator[dict[str, object]]:
    explained = coverage.dropna(subset="reason")
    for (state, reason), runs in explained.groupby(["state", "reason"]):
        yield {
            "state": state,
            "reason": reason,
            "runs": len(runs),
            "experiments": ", ".join(runs["experiment"].unique()),
        }


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """With None for what is missing."""
    return list(table.astype(object).where(table.notna(), None).to_dict("records"))


def _summary(tables: dict[str, pd.DataFrame]) -> str:
    runs, instances = tables["runs"], tables["instances"]
    if runs.empty:
        return "Nothing has been measured yet."
    first, last = (time[:16].replace("T", " ") for time in (runs["start"].min(), runs["end"].max()))
    return (
        f"{counted(int(instances['writers'].sum()), 'burst')} "
        f"({format_size(instances['bytes'].sum())}) in {counted(len(instances), 'instance')} and "
        f"{counted(runs['job'].nunique(), 'job')}, from {first} to {last} UTC."
    )


def render(
    results: Path,
    findings: dict[str, Any],
    provenance: dict[str, Any],
    figures: list[str],
    study: dict[str, Any],
) -> str:
    """`study` has the system, the campaign and the analysis settings."""
    job_tables = darshan_catalog.TABLES if study["darshan"] else {}
    on = [STAGES[name] for name in study.get("stages", ())]
    optional = {name: about for stage in on for name, about in stage.tables.items()}
    tables = {name: read_table(name) for name in TABLES | job_tables | optional}
    stages = {stage.name: _DESCRIBE[stage.name](tables) for stage in on}
    coverage = tables["coverage"]
    pictures = {name: (results / f"figures/{name}.png").read_bytes() for name in figures}
    entries = (*ALL_FIGURES, *darshan_catalog.FIGURES)
    shown = [it for it in entries if it.name in figures and EMPTY.encode() not in pictures[it.name]]
    year = describe_year(tables)
    history_only = bool(year) and (tables["runs"]["experiment"] == "daily").all()
    workload = describe_workload(tables)
    jobs_only = bool(workload) and not year and tables["runs"].empty
    attached = YEAR_TABLES if history_only and coverage.empty else TABLES
    attached = job_tables if jobs_only and coverage.empty else attached | job_tables
    stages_only = bool(stages) and tables["runs"].empty and not (year or workload)
    attached = ({} if stages_only and coverage.empty else attached) | optional
    states = pd.crosstab(coverage["experiment"], coverage["state"])
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"counted": counted, "size": format_size, "seconds": format_seconds}
    environment.filters |= {"rate": format_rate, "percent": percent}
    return environment.get_template("report.html.j2").render(
        study=study,
        summary=year.summary if year and history_only else _summary(tables),
        year=year,
        workload=workload,
        jobs_only=jobs_only,
        job_findings=darshan_catalog.FINDINGS,
        stages=stages,
        stage_sections=[stage.section for stage in on],
        stages_only=stages_only,
        history_only=history_only,
        circumstances=circumstances(tables, provenance),
        findings=findings,
        figures=shown,
        pictures={entry.name: data_url("image/png", pictures[entry.name]) for entry in shown},
        suspects=tables["suspects"].to_dict("records"),
        **{name: _records(tables[name]) for name in ("behaviours", "advice", "burst_model")},
        tables=[attach_table(table_path(name), attached[name], tables[name]) for name in attached],
        state_names=STATES,
        states=states.reindex(columns=list(STATES), fill_value=0).to_dict("index"),
        troubles=list(_troubles(coverage)),
        flagged=list(_flagged(tables["runs"])),
        left_out=tables["left_out"].to_dict("records"),
        provenance=provenance,
        fact_names=FACTS,
        imported=sorted(
            {it["file"] for run in provenance["runs"] for it in run.get("imported", ())}
        ),
        native_because=sorted(
            {job.get("native_because", "") for job in provenance["jobs"].values()} - {""}
        ),
    )
