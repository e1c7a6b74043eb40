"""The step that fills in the report's frame, with a section from each topic that has one."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from jinja2.environment import TemplateModule

from burstlab.base import units
from burstlab.base.plugins import topics
from burstlab.base.project import PACKAGE
from burstlab.base.publish import replacing
from burstlab.base.units import counted, format_size, to_the_minute
from burstlab.bursts.facts import FACTS
from burstlab.ledger.coverage import STATES
from burstlab.plotting.canvas import EMPTY
from burstlab.report.attachments import attach_table, content_of, data_url
from burstlab.report.circumstances import circumstances
from burstlab.report.custom import by_caption
from burstlab.results.pseudonyms import Names, with_pseudonyms
from burstlab.results.tables import read_table
from burstlab.results.topic import Topic

_QUOTED = {"mount", "system", "target"}
"""The columns whose paths a finding may quote."""


def _flagged(runs: pd.DataFrame) -> Iterator[dict[str, object]]:
    for run in runs.itertuples():
        reasons = [
            f"bandwidth changed midway to {run.shift:.2g} times its level" if run.shifted else "",
            "it overlapped another probe" if run.overlapped else "",
            "its clients shared a host, and other runs had real nodes" if run.stand_in else "",
        ]
        if any(reasons):
            yield {**run._asdict(), "reason": "; ".join(filter(None, reasons))}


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


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(PACKAGE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "counted": counted,
        "size": format_size,
        "seconds": units.format_seconds,
    }
    environment.filters |= {"rate": units.format_rate, "percent": units.percent}
    environment.filters["records"] = _records
    environment.tests["filled"] = lambda section: bool(str(section).strip())
    return environment


def _sections(
    environment: jinja2.Environment, shown: list[Topic], context: dict[str, Any]
) -> list[TemplateModule]:
    """Render each topic's `section.html.j2`, with what its `section.describe` says as `section`."""
    sections = []
    for topic in shown:
        if (PACKAGE / (template := f"topics/{topic.name}/section.html.j2")).exists():
            module = topic.module("section")
            described = module.describe(context["tables"]) if module else None
            variables = {**context, "section": described}
            sections.append(environment.get_template(template).make_module(variables))
    return sections


def _remove_other_figures(folder: Path, figures: list[Path]) -> None:
    """They would be another campaign's, or an earlier config's."""
    declared = {name for topic in topics() for name in topic.figures}
    for name in declared - {path.stem for path in figures}:
        for kind in ("png", "pdf"):
            (folder / f"{name}.{kind}").unlink(missing_ok=True)


def run(
    study: Path,
    findings: Path,
    provenance: Path,
    tables: list[Path],
    figures: list[Path],
    custom: list[Path],
    page: Path,
    with_data: list[str],
    probed: bool,
    custom_captions: list[str],
    real_names: bool,
    settings: dict[str, Any],
) -> None:
    """`with_data` names the topics that have any. `settings` are from the config."""
    _remove_other_figures(page.parent / "figures", figures)
    paths = {path.stem: path for path in tables}
    frames = stored = {name: read_table(path) for name, path in paths.items()}
    answers, facts = (json.loads(path.read_text()) for path in (findings, provenance))
    names = None
    if not real_names:
        quoted = [list(rows[key].unique()) for rows in stored.values() for key in _QUOTED & {*rows}]
        names = Names.of_study(study).knowing([quoted, facts["configs"]])
        frames = {name: with_pseudonyms(names, name, table) for name, table in stored.items()}
        answers, facts, settings = names.document([answers, facts, settings])

    coverage, environment = frames["coverage"], _environment()
    shown = [topic for topic in topics() if topic.name in with_data]
    filled = {name for name, frame in frames.items() if len(frame)}
    shown = [t for t in shown if t.kept or probed or len(coverage) or filled & {*t.tables}]
    pictures = {path.stem: path.read_bytes() for path in figures}
    drawn = {name: picture for name, picture in pictures.items() if EMPTY.encode() not in picture}
    context = {"study": settings, "probed": probed, "tables": frames, "findings": answers}
    states = pd.crosstab(coverage["experiment"], coverage["state"])
    explained = coverage.dropna(subset="reason").groupby(["state", "reason"])["experiment"]
    reasons = {job.get("native_because", "") for job in facts["jobs"].values()}
    attachments = {}
    for name, table in (item for topic in shown for item in topic.tables.items()):
        content = content_of(paths[name], frames[name], stored[name])
        attachments[name] = attach_table(f"tables/{name}.csv", table.about, frames[name], content)
    html = environment.get_template("report/report.html.j2").render(
        context,
        topics=shown,
        sections=_sections(environment, shown, context),
        real_names=real_names,
        summary=_summary(frames),
        circumstances=circumstances(frames, facts),
        pictures={name: data_url("image/png", picture) for name, picture in drawn.items()},
        attachments=attachments,
        custom=by_caption(page.parent, custom, custom_captions, names),
        state_names=STATES,
        states=states.reindex(columns=list(STATES), fill_value=0).to_dict("index"),
        unfinished=_records(explained.agg(runs="size", experiments="unique").reset_index()),
        flagged=list(_flagged(frames["runs"])),
        provenance=facts,
        fact_names=FACTS,
        imported=sorted({row["file"] for run in facts["runs"] for row in run.get("imported", ())}),
        native_because=sorted(reasons - {""}),
    )
    with replacing(page) as draft:
        draft.write_text(html, encoding="utf-8")
