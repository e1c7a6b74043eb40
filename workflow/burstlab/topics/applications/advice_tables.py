"""The advice and the burst model at each measured scale and size."""

from pathlib import Path

import pandas as pd

from burstlab.base.units import (
    parse_duration,
)
from burstlab.results.catalog import columns_of
from burstlab.results.tables import read_table, write_table
from burstlab.topics.applications.advice import (
    CHANGE,
    TOO_FEW,
    advise,
)
from burstlab.topics.applications.advice_text import (
    burst_model,
    command,
    describe,
    notes,
    statement,
)
from burstlab.topics.applications.layout_times import SOURCES, creation_times, layout_times

COLUMNS = columns_of("advice")


MODEL_COLUMNS = columns_of("burst_model")


def tables(
    times: pd.DataFrame,
    creation: pd.DataFrame,
    practical_size: float,
    compute_s: float,
    buffer_bytes: int | None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The advice and the burst model for every setting of the most telling experiment there is."""
    source = next((name for name in SOURCES if (times["experiment"] == name).any()), "")
    rows, models = [], []
    for (nodes, size), _ in times[times["experiment"] == source].groupby(["nodes", "node_bytes"]):
        advice = advise(times, creation, nodes, size, practical_size)
        if advice.advised:
            gain = advice.gain.columns("gain") if advice.outcome == CHANGE else {}
            rows.append(
                {
                    **vars(advice),
                    **vars(advice.advised),
                    **{"jobs": len(advice.seconds), **gain, "chosen_on_jobs": advice.chosen_on},
                    **{"layout": describe(advice.advised), "command": command(advice)},
                    **{"median_s": advice.median_s, "bad_day_s": advice.bad_day_s},
                    "gain": gain.get("gain"),
                    "statement": statement(advice, practical_size),
                    "notes": " ".join(notes(advice)),
                }
            )
            if advice.outcome != TOO_FEW:
                models.append(burst_model(advice, compute_s, buffer_bytes))
    model = pd.concat(models) if models else pd.DataFrame(columns=MODEL_COLUMNS)
    return pd.DataFrame(rows, columns=COLUMNS), model


def run(
    instances: Path,
    advice: Path,
    model: Path,
    times: Path,
    creation: Path,
    practical_size: float,
    compute: str,
    buffer: int | None,
) -> None:
    rows = read_table(instances, experiments=[*SOURCES, "file_creation"])
    measured = layout_times(rows), creation_times(rows)
    derived = tables(*measured, practical_size, parse_duration(compute), buffer)
    for path, table in zip((times, creation, advice, model), (*measured, *derived), strict=True):
        write_table(path, table)
