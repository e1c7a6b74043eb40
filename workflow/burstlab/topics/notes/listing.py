"""The step that tabulates the notes, and counts what each leaves out."""

from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd

from burstlab.base.spans import span_over
from burstlab.base.units import format_time
from burstlab.bursts.selection import spans_over
from burstlab.config.notes import from_settings
from burstlab.formats.plan import SEARCH, WORKLOAD
from burstlab.ledger.inventory import Attempt, Inventory
from burstlab.results.catalog import columns_of
from burstlab.results.tables import read_table, write_table


def run(
    inventory: Path,
    imported: list[Path],
    table: Path,
    notes: list[dict[str, Any]],
    timezone: str,
    selection: dict[str, Any],
) -> None:
    """What lies under several notes counts for the first."""
    listed, spans = Inventory.load(inventory), selection.get("without", [])

    def by_span(attempts: list[Attempt]) -> Counter[int]:
        latest_first = reversed(attempts)
        numbers = ((a.key, span_over(spans, a.system, a.start, a.end)) for a in latest_first)
        return Counter({key: number for key, number in numbers if number}.values())

    runs = listed.left_out_by_notes(selection)
    own = (a for a in listed.attempts if a.key.campaign == selection["campaign"])
    counts = {
        "runs_left_out": by_span(runs),
        "workload_runs_left_out": by_span([a for a in runs if a.role == WORKLOAD]),
        "triages_left_out": by_span([a for a in own if a.key.design == SEARCH]),
        "results_left_out": Counter(n for p in imported for n in spans_over(read_table(p), spans)),
    }
    rows, span = [], 0
    for number, note in enumerate(from_settings(notes), 1):
        span += note.exclude
        start, end = map(format_time, note.span(timezone))
        rows.append(
            {"note": number, "from": str(note.first), "to": str(note.last), "text": note.text}
            | {"systems": ";".join(note.systems), "exclude": note.exclude}
            | {"start": start, "end": end}
            | {name: count[span] if note.exclude else 0 for name, count in counts.items()}
        )
    write_table(table, pd.DataFrame(rows, columns=columns_of("notes")))
