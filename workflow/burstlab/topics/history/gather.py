"""Joining imported histories and daily probes into the table of observations."""

from pathlib import Path
from typing import Any

import pandas as pd

from burstlab.base.messages import say
from burstlab.base.times import epoch_seconds
from burstlab.bursts.facts import FACTS
from burstlab.ledger.kept import from_study
from burstlab.results.catalog import columns_of
from burstlab.results.tables import read_table, write_table
from burstlab.telemetry.features import ATTRIBUTES, features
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


def with_telemetry(study: Path, rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows with what they lack filled in, and their whole feature vectors."""
    timed = rows[rows["bytes_per_s"].notna()]
    found = features(study, timed, say)
    filled = rows.fillna({name: found[name] for name in ATTRIBUTES})
    return filled, timed[["system", "probe", "start", "end"]].join(
        found.dropna(how="all"), how="inner"
    )


def run(
    study: Path,
    daily: Path,
    kept: list[Path],
    telemetry: list[Path],
    table: Path,
    feature_table: Path,
    files: Path,
    filters: Path,
    rows: dict[str, Any],
    facts: list[str],
) -> None:
    imported = read_kept(study, from_study(kept))
    gathered = gather(imported.rows, read_table(daily))
    vectors = pd.DataFrame(columns=columns_of("features"))
    if telemetry:
        gathered, vectors = with_telemetry(study, gathered)
    write_timed(feature_table, vectors)
    selected, dropped = select(gathered, Rows(**rows), [*FACTS, *facts])
    write_timed(table, selected)
    write_table(files, imported.files)
    write_table(filters, pd.DataFrame(dropped.items(), columns=columns_of("observation_filters")))
