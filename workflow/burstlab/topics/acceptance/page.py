"""The step that writes the verdict as a page that can go to a vendor."""

import base64
import json
from pathlib import Path
from typing import Any

import pandas as pd

from burstlab.base.units import to_the_minute
from burstlab.bursts.facts import FACTS
from burstlab.pages.render import records, render, write_page
from burstlab.results.pseudonyms import Names, with_pseudonyms
from burstlab.results.tables import read_table
from burstlab.stats.intervals import MIN_JOBS
from burstlab.stats.workload_rates import counted, heaviest
from burstlab.topics.acceptance.left_out import bearing, left_out_by
from burstlab.topics.acceptance.limits import limits_of, results_behind
from burstlab.topics.acceptance.outcome import worst
from burstlab.topics.acceptance.wording import figure, headline, in_words

_SLOWEST, _MOST_RESULTS = 10, 500


def _rate(row: dict[str, Any]) -> str:
    if row["bytes_per_s"]:
        return figure(row["bytes_per_s"], "bytes/s")
    return figure(row["ops_per_s"], "operations/s")


def _slowest(targets: pd.DataFrame) -> list[dict[str, Any]]:
    """Each target once, in the operation in which it did worst."""
    rows = heaviest(targets).sort_values("effect", na_position="first")
    rows = rows[rows["effect"].notna() | rows["unusable"].notna()].drop_duplicates(["kind", "name"])
    return [row | {"rate": _rate(row)} for row in records(rows.head(_SLOWEST))]


def run(
    study: Path,
    tables: list[Path],
    figures: list[Path],
    provenance: Path,
    page: Path,
    repeat: dict[str, Any],
    settings: dict[str, Any],
    notes: list[Path],
) -> None:
    """`repeat` has the config and the other tools' lines that would measure the same."""
    frames = {path.stem: read_table(path).fillna({"setting": ""}) for path in [*tables, *notes]}
    recorded = json.loads(provenance.read_text())
    facts = recorded["facts"]
    if not settings["real_names"]:
        names = Names.of_study(study).knowing(recorded["configs"])
        frames = {name: with_pseudonyms(names, name, frame) for name, frame in frames.items()}
        facts, settings = names.document([facts, settings])
    table, every = frames["acceptance"], frames["workload_results"]
    held = results_behind(table, every)
    used = counted(held)
    results = records(held.assign(counts=held.index.isin(used.index)).head(_MOST_RESULTS))
    html = render(
        "topics/acceptance/page.html.j2",
        f"acceptance of {settings['system']}",
        synthetic=settings["synthetic"],
        study=settings,
        outcome=worst(table["verdict"]),
        headline=headline(list(table["verdict"])),
        criteria=list(map(in_words, records(table))),
        dates=[
            to_the_minute(start) for start in used["start"].dropna().agg(["min", "max"]).dropna()
        ],
        jobs=used["job"].nunique(),
        nodes=used["nodes"].max(),
        limits=limits_of(used),
        left_out=left_out_by(frames["notes"]) if notes else "",
        notes=records(bearing(frames["notes"])) if notes else [],
        slowest=_slowest(frames["workload_targets"]),
        results=[row | {"rate": _rate(row)} for row in results],
        more_results=len(held) - len(results),
        pictures=[base64.b64encode(path.read_bytes()).decode() for path in figures if len(used)],
        facts={FACTS[fact]: values for fact, values in facts.items() if fact in FACTS},
        analysed_with=recorded["analysed_with"],
        least_jobs=MIN_JOBS,
        **repeat,
    )
    write_page(page, html)
