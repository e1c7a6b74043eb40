"""The observations that count, each as a fraction of its probe's peak (section IV-A)."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from burstlab.base.messages import say
from burstlab.base.times import epoch_seconds
from burstlab.bursts.facts import FACTS
from burstlab.ledger.kept import from_study
from burstlab.results.catalog import columns_of
from burstlab.results.tables import read_table, write_table
from burstlab.telemetry.features import features
from burstlab.telemetry.metrics import ATTRIBUTES
from burstlab.topics.history.format import SERIES
from burstlab.topics.history.settings import Rows
from burstlab.topics.history.store import read_kept, with_all_columns, write_timed


def _of_other_kind(rows: pd.DataFrame, settings: Rows) -> Iterator[tuple[str, pd.Series]]:
    """Rows that have no part in the peak either."""
    if settings.complete_only:
        yield "complete_only", rows["empty_cells"] > 0
    if settings.above_processes:
        yield "above_processes", rows["processes"] <= settings.above_processes
    yield "exclude_probes", rows["probe"].isin(settings.exclude_probes)


def _out_of_range(rows: pd.DataFrame, settings: Rows) -> Iterator[tuple[str, pd.Series]]:
    if settings.since:
        yield "since", rows["start"] < pd.Timestamp(settings.since, tz="UTC").timestamp()
    if settings.before:
        yield "before", rows["start"] >= pd.Timestamp(settings.before, tz="UTC").timestamp()
    if settings.above_size:
        yield "above_size", rows["bytes"] <= settings.above_size


def _without(
    rows: pd.DataFrame, filters: Iterator[tuple[str, pd.Series]], dropped: dict[str, int]
) -> pd.DataFrame:
    gone = pd.Series(False, rows.index)
    for key, which in filters:
        if number := int((which & ~gone).sum()):
            dropped[key] = number
        gone |= which
    return rows[~gone]


def _by_size(rows: pd.DataFrame) -> pd.Series:
    """A benchmark on fewer processes is another probe, and no regression. The first size keeps the
    plain name, so that a later one renames nothing."""
    first = rows.sort_values("start", kind="stable").groupby(SERIES)["processes"].transform("first")
    sizes = rows["processes"].map(" ({:.0f} processes)".format, na_action="ignore")
    later = sizes.where(rows["processes"] != first.sort_index())
    return rows["probe"] + later.astype("str").fillna("")


def select(
    rows: pd.DataFrame, settings: Rows, facts: Sequence[str]
) -> tuple[pd.DataFrame, dict[str, int]]:
    """In order of time, and how many rows each setting left out. Failed results stay."""
    dropped: dict[str, int] = {}
    rows = _without(rows, _of_other_kind(rows, settings), dropped).reset_index(drop=True)
    rows = rows.assign(probe=_by_size(rows))
    peaks = rows.groupby(SERIES)["bytes_per_s"].transform("max")
    rows = rows.assign(
        fraction_of_peak=rows["bytes_per_s"] / peaks,
        coverage_bandwidth=rows["coverage_bandwidth"].where(lambda it: it <= settings.max_coverage),
    )
    rows = _without(rows, _out_of_range(rows, settings), dropped)
    further = [name for name in ("day", "job", *facts) if name in rows and rows[name].notna().any()]
    columns = list(dict.fromkeys(columns_of("observations") + further))
    return rows.sort_values(["start", *SERIES], ignore_index=True)[columns], dropped


def gather(imported: pd.DataFrame, daily: pd.DataFrame) -> pd.DataFrame:
    """Every observation, with `start` and `end` in epoch seconds and NaN for what is unknown."""
    if daily.empty:
        return imported
    daily = daily.assign(start=daily["start"].astype("str").fillna(daily["day"]))  # If missed.
    times = {column: epoch_seconds(daily[column]) for column in ("start", "end")}
    daily = with_all_columns(daily.assign(**times))
    # A study's own observations.csv may have been imported into it.
    own, others = (
        pd.MultiIndex.from_arrays([it["system"], it["probe"], it["start"] // 1])
        for it in (daily, imported)
    )
    return pd.concat([imported[~others.isin(own)], daily], ignore_index=True)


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
        timed = gathered[gathered["bytes_per_s"].notna()]
        known = features(study, timed, say)
        gathered = gathered.fillna({name: known[name] for name in ATTRIBUTES})
        vectors = timed[[*SERIES, "start", "end"]].join(known.dropna(how="all"), how="inner")
    write_timed(feature_table, vectors)
    selected, dropped = select(gathered, Rows(**rows), [*FACTS, *facts])
    write_timed(table, selected)
    write_table(files, imported.files)
    write_table(filters, pd.DataFrame(dropped.items(), columns=columns_of("observation_filters")))
