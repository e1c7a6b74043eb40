"""Filling in the report's template."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from burstlab.base.units import (
    counted,
    format_rate,
    format_seconds,
    format_size,
    percent,
    to_the_minute,
)
from burstlab.bursts.provenance import FACTS
from burstlab.figures.catalog import EMPTY
from burstlab.figures.stages import ALL_FIGURES, STAGES
from burstlab.ledger.coverage import STATES
from burstlab.report.attachments import attach_table, data_url
from burstlab.report.circumstances import circumstances
from burstlab.report.contents import TABLES, YEAR_TABLES
from burstlab.report.names import without_names
from burstlab.results.tables import read_table, table_path
from burstlab.topics.census.section import describe_census
from burstlab.topics.darshan.section import describe_workload
from burstlab.topics.history.section import describe_year
from burstlab.topics.iostat.section import describe_devices

_DESCRIBE: dict[str, Any] = {
    "darshan": describe_workload,
    "devices": describe_devices,
    "census": describe_census,
}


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
    first, last = map(to_the_minute, (runs["start"].min(), runs["end"].max()))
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
    on = [STAGES[name] for name in study["stages"]]
    optional = {name: about for stage in on for name, about in stage.tables.items()}
    tables = own = {name: read_table(name) for name in TABLES | optional}
    if not study["names"]:
        tables, (findings, provenance, study) = without_names(own, [findings, provenance, study])
    stages = {stage.name: _DESCRIBE[stage.name](tables) for stage in on}
    coverage, year = tables["coverage"], describe_year(tables)
    pictures = {name: (results / f"figures/{name}.png").read_bytes() for name in figures}
    drawn = (entry for entry in ALL_FIGURES if entry.name in figures)
    shown = [entry for entry in drawn if EMPTY.encode() not in pictures[entry.name]]
    probed = findings["bottleneck"]["asked"]
    others = [it.summary for it in (year, *stages.values()) if it]
    attached = (TABLES if probed or len(coverage) else YEAR_TABLES if year else {}) | optional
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
        summary=_summary(tables) if probed else " ".join(others),
        probed=probed,
        year=year,
        stages=stages,
        stage_sections=[stage.section for stage in on],
        circumstances=circumstances(tables, provenance),
        findings=findings,
        figures=shown,
        pictures={entry.name: data_url("image/png", pictures[entry.name]) for entry in shown},
        suspects=tables["suspects"].to_dict("records"),
        **{name: _records(tables[name]) for name in ("behaviours", "advice", "burst_model")},
        tables=[
            attach_table(table_path(name), attached[name], tables[name], own[name])
            for name in attached
        ],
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
