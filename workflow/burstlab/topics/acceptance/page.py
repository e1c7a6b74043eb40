"""The step that writes the verdict as a page that can go to a vendor."""

import base64
import json
from pathlib import Path
from typing import Any

import pandas as pd

from burstlab.base.units import format_size, to_the_minute
from burstlab.bursts.facts import FACTS
from burstlab.formats.plan import DATA_OPERATIONS
from burstlab.pages.render import records, render, write_page
from burstlab.results.pseudonyms import Names, with_pseudonyms
from burstlab.results.tables import read_table
from burstlab.stats.intervals import MIN_JOBS
from burstlab.stats.workload_rates import counted, heaviest
from burstlab.topics.acceptance.judgement import worst
from burstlab.topics.acceptance.wording import figure, headline, in_words

_NAMED = ["workload", "operation", "setting"]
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


def _limits(results: pd.DataFrame) -> list[str]:
    """Say what the figures behind the verdicts do not show."""
    own, remarks = results[results["source"] == "burstlab"], []
    reads = own[own["operation"].isin(DATA_OPERATIONS[1:])]
    if not reads["servers_evicted"].astype(bool).all():
        remarks.append(
            "The servers' caches were not emptied before reads. A read shows the storage only if "
            f"the data outgrows them; the smallest here was {format_size(reads['bytes'].min())}."
        )
    clients = own["setting"].str.extract(r"clients=(\d+)", expand=False).astype(float)
    if (own["nodes"] < clients).any():
        remarks.append("Groups of processes on one host stood in for client nodes.")
    if not own["placed_as_asked"].astype(bool).all():
        remarks.append("Some files did not get the layout that was asked for.")
    if len(own) < len(results):
        tools = ", ".join(results["source"][results["source"] != "burstlab"].unique())
        remarks.append(
            f"Some results were imported from {tools}, whose own method applies to them."
        )
    return remarks


def run(
    study: Path,
    tables: list[Path],
    figures: list[Path],
    provenance: Path,
    page: Path,
    repeat: dict[str, Any],
    settings: dict[str, Any],
) -> None:
    """`repeat` has the config and the other tools' lines that would measure the same."""
    frames = {path.stem: read_table(path).fillna({"setting": ""}) for path in tables}
    recorded = json.loads(provenance.read_text())
    facts = recorded["facts"]
    if not settings["real_names"]:
        names = Names.of_study(study).knowing(recorded["configs"])
        frames = {name: with_pseudonyms(names, name, frame) for name, frame in frames.items()}
        facts, settings = names.document([facts, settings])
    table, every = frames["acceptance"], frames["workload_results"]
    held = every.merge(table[_NAMED].drop_duplicates().astype("str")).sort_values(
        [*_NAMED, "start"]
    )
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
        limits=_limits(used),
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
