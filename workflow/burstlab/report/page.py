"""The step that fills in the report's frame, with a section from each topic that has one."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2.environment import TemplateModule

from burstlab.base.plugins import topics
from burstlab.base.project import PACKAGE
from burstlab.base.units import capitalised, counted, format_size, to_the_minute
from burstlab.bursts.facts import FACTS
from burstlab.ledger.coverage import STATES
from burstlab.pages.libraries import data_url
from burstlab.pages.render import environment, records, render, write_page
from burstlab.plotting.canvas import EMPTY, failure_of
from burstlab.report.attachments import (
    attach_pictures,
    attach_table,
    attach_values,
    content_of,
    within,
)
from burstlab.report.circumstances import circumstances
from burstlab.report.custom import by_caption
from burstlab.report.first_screen import first_screen
from burstlab.results.findings import SYNTHETIC
from burstlab.results.pseudonyms import Names, with_pseudonyms
from burstlab.results.tables import read_table
from burstlab.results.topic import Topic

MOST_BYTES = 9_900_000
"""Of a page that can be mailed. Beyond it, the largest tables are linked and not attached."""
_LINK_BYTES = 100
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


def _summary(tables: dict[str, pd.DataFrame]) -> str:
    runs, instances = tables["runs"], tables["instances"]
    if runs.empty:
        return "" if tables["notes"]["runs_left_out"].any() else "Nothing has been measured yet."
    first, last = map(to_the_minute, (runs["start"].min(), runs["end"].max()))
    return (
        f"{counted(int(instances['writers'].sum()), 'burst')} "
        f"({format_size(instances['bytes'].sum())}) in {counted(len(instances), 'instance')} and "
        f"{counted(runs['job'].nunique(), 'job')}, from {first} to {last} UTC."
    )


def _sections(shown: list[Topic], context: dict[str, Any]) -> list[TemplateModule]:
    """Render each topic's `section.html.j2`, with what its `section.describe` says as `section`."""
    sections = []
    for topic in shown:
        if (PACKAGE / (template := f"topics/{topic.name}/section.html.j2")).exists():
            module = topic.module("section")
            described = module.describe(context["tables"]) if module else None
            variables = {**context, "section": described}
            sections.append(environment().get_template(template).make_module(variables))
    return sections


def _under_its_headline(finding: dict[str, Any]) -> dict[str, Any]:
    """Leave out what the headline says already, and what the banner says of synthetic data."""
    headline, statement = (
        finding[key].removeprefix(SYNTHETIC) for key in ("headline", "statement")
    )
    rest = statement.removeprefix(f"{headline}: ")
    return finding | {"headline": headline, "statement": capitalised(rest)}


def _figures(figures: list[Path]) -> dict[str, Any]:
    pngs = {path.stem: path.read_bytes() for path in figures}
    failed = {name: reason for name, png in pngs.items() if (reason := failure_of(png))}
    drawn = {n: png for n, png in pngs.items() if n not in failed and EMPTY.encode() not in png}
    return {"pictures": attach_pictures(drawn), "failed_figures": failed}


def _record(tables: dict[str, pd.DataFrame], provenance: dict[str, Any]) -> dict[str, Any]:
    """What the page says about how the study was measured."""
    coverage, runs = tables["coverage"], provenance["runs"]
    states = pd.crosstab(coverage["experiment"], coverage["state"])
    explained = coverage.dropna(subset="reason").groupby(["state", "reason"])["experiment"]
    reasons = {job.get("native_because", "") for job in provenance["jobs"].values()}
    return {
        "summary": _summary(tables),
        "circumstances": circumstances(tables, provenance),
        "state_names": STATES,
        "states": states.reindex(columns=list(STATES), fill_value=0).to_dict("index"),
        "unfinished": records(explained.agg(runs="size", experiments="unique").reset_index()),
        "flagged": list(_flagged(tables["runs"])),
        "provenance": provenance,
        "fact_names": FACTS,
        "imported": sorted({row["file"] for run in runs for row in run.get("imported", ())}),
        "native_because": sorted(reasons - {""}),
    }


def _remove_other_figures(folder: Path, figures: list[Path]) -> None:
    """They would be another campaign's, or an earlier config's."""
    declared = {name for topic in topics() for name in topic.figures}
    for name in declared - {path.stem for path in figures}:
        for kind in ("png", "pdf", "csv"):
            (folder / f"{name}.{kind}").unlink(missing_ok=True)


def run(
    study: Path,
    findings: Path,
    provenance: Path,
    tables: list[Path],
    figures: list[Path],
    plotted: list[Path],
    methods: Path,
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

    shown = [topic for topic in topics() if topic.name in with_data]
    filled = {name for name, frame in frames.items() if len(frame)}
    shown = [t for t in shown if t.kept or probed or "coverage" in filled or filled & {*t.tables}]
    attachments = {}
    for name, table in (item for topic in shown for item in topic.tables.items()):
        content = content_of(paths[name], frames[name], stored[name])
        attachments[name] = attach_table(f"tables/{name}.csv", table.about, frames[name], content)
    attachments |= {f"figures/{path.stem}": attach_values(path) for path in plotted}
    answers = {key: _under_its_headline(finding) for key, finding in answers.items()}
    context = {"study": settings, "probed": probed, "tables": frames, "findings": answers}
    sections = _sections(shown, context)
    context |= _figures(figures) | _record(frames, facts)
    context |= first_screen(frames, answers, sections)
    context |= {"topics": shown, "sections": sections, "real_names": real_names}
    context["methods_url"] = data_url("text/markdown;charset=utf-8", methods.read_bytes())
    context["custom"] = by_caption(page.parent, custom, custom_captions, names)

    def html(room: int) -> str:
        return render(
            "report/report.html.j2",
            f"{settings['system']}, campaign {settings['campaign']}",
            synthetic=settings["synthetic"],
            styles=["report/report.css"],
            scripts=["report/parts.js", "report/attachments.js"],
            attachments=within(room, attachments),
            **context,
        )

    whole = html(room := sum(len(table.url) for table in attachments.values()))
    if (excess := len(whole.encode()) - MOST_BYTES) > 0:
        whole = html(room - excess - _LINK_BYTES * len(attachments))
    write_page(page, whole)
