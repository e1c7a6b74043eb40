"""Join imported histories and daily probes into the table of observations."""

from pathlib import Path
from typing import Any

import pandas as pd

from burstlab.base.messages import say
from burstlab.base.times import epoch_seconds
from burstlab.bursts.provenance import FACTS
from burstlab.results.tables import read_table, write_table
from burstlab.telemetry.features import ATTRIBUTES, COLUMNS, features
from burstlab.topics.history.observations import select
from burstlab.topics.history.settings import Rows
from burstlab.topics.history.store import read_kept, with_all_columns, write_timed


def gather(imported: pd.DataFrame, daily: pd.DataFrame) -> pd.DataFrame:
    """Every observation, with `start` and `end` in epoch seconds and NaN for what is unknown."""
    if daily.empty:
        return imported
    daily = daily.assign(start=daily["start"].astype("str").fillna(daily["day"]))  # If missed.
    daily = with_all_columns(
        daily.assign(**{it: epoch_seconds(daily[it]) for it in ("start", "end")})
    )
    # A study's own observations.csv may have been imported into it.
    own, others = (
        pd.MultiIndex.from_arrays([it["system"], it["probe"], it["start"] // 1])
        for it in (daily, imported)
    )
    return pd.concat([imported[~others.isin(own)], daily], ignore_index=True)


def with_telemetry(rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows with what they lack filled in, and their whole feature vectors."""
    timed = rows[rows["bytes_per_s"].notna()]
    found = features(Path.cwd(), timed, say)
    filled = rows.fillna({name: found[name] for name in ATTRIBUTES})
    return filled, timed[["system", "probe", "start", "end"]].join(
        found.dropna(how="all"), how="inner"
    )


def run(files: list[str], telemetry: list[str], rows: dict[str, Any], facts: list[str]) -> None:
    kept = read_kept(Path.cwd(), files)
    gathered = gather(kept.rows, read_table("daily", text=FACTS))
    vectors = pd.DataFrame(columns=["system", "probe", "start", "end", *COLUMNS])
    if telemetry:
        gathered, vectors = with_telemetry(gathered)
    write_timed("features", vectors)
    table, dropped = select(gathered, Rows(**rows), [*FACTS, *facts])
    write_timed("observations", table)
    write_table("observation_files", kept.files)
    write_table(
        "observation_filters", pd.DataFrame(dropped.items(), columns=["setting", "left_out"])
    )
