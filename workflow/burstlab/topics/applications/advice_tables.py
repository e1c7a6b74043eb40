"""The advice and the burst model at each measured scale and size."""

from pathlib import Path

import pandas as pd

from burstlab.base.units import parse_duration
from burstlab.formats.aggregation import COLLECTIVE
from burstlab.results.catalog import columns_of
from burstlab.results.tables import read_table, write_table
from burstlab.topics.applications import advice_text
from burstlab.topics.applications.advice import CHANGE, TOO_FEW, Advice, Choice, advise
from burstlab.topics.applications.layout_times import SOURCES, creation_times, layout_times


def _row(advice: Advice, layout: Choice, practical_size: float) -> dict[str, object]:
    row = vars(advice) | vars(layout) | {"gain": None, "jobs": len(advice.seconds)}
    if advice.outcome == CHANGE:
        row |= advice.gain.columns("gain")
    return row | {
        "collective": layout.aggregation == COLLECTIVE,
        "chosen_on_jobs": advice.chosen_on,
        "layout": advice_text.describe(layout),
        "command": advice_text.command(advice),
        "median_s": advice.median_s,
        "bad_day_s": advice.bad_day_s,
        "statement": advice_text.statement(advice, practical_size),
        "notes": " ".join(advice_text.notes(advice)),
    }


def run(
    instances: Path,
    provenance: Path,
    advice: Path,
    model: Path,
    times: Path,
    creation: Path,
    practical_size: float,
    compute: str,
    buffer: int | None,
    pools: list[str],
    max_stripes: int | None,
) -> None:
    """Advise on every setting of the most telling experiment there is."""
    sweeps = read_table(instances, experiments=[*SOURCES, "file_creation"])
    # Jobs from before the pool was recorded kept to the config's, which their design hash holds.
    kept_to = read_table(provenance).groupby("job")["lustre_pool"].first()
    if pools:
        kept_to[:] = ";".join(sorted({pool.rpartition(".")[2] for pool in pools}))
    writing, creating = layout_times(sweeps, kept_to), creation_times(sweeps)
    if max_stripes:  # It may have been set since.
        writing = writing[writing["stripe_count"] <= max_stripes]
    write_table(times, writing)
    write_table(creation, creating)
    source = min(writing["experiment"], key=SOURCES.index, default="")
    settings = writing[writing["experiment"] == source].groupby(["nodes", "node_bytes"])
    rows, models = [], []
    for (nodes, size), _ in settings:
        given = advise(writing, creating, nodes, size, practical_size)
        if given.advised:
            rows.append(_row(given, given.advised, practical_size))
            if given.outcome != TOO_FEW:
                models.append(advice_text.burst_model(given, parse_duration(compute), buffer))
    write_table(advice, pd.DataFrame(rows, columns=columns_of("advice")))
    write_table(model, pd.concat(models or [pd.DataFrame(columns=columns_of("burst_model"))]))
