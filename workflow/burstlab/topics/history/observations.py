"""The observations that count, each as a fraction of its probe's peak (section IV-A)."""

import math
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd

from burstlab.base.messages import say
from burstlab.base.times import epoch_seconds
from burstlab.bursts.facts import FACTS
from burstlab.ledger.kept import from_study
from burstlab.results.catalog import columns_of
from burstlab.results.rates import rate_of
from burstlab.results.tables import read_table, write_table
from burstlab.telemetry.features import features
from burstlab.telemetry.metrics import ATTRIBUTES
from burstlab.topics.history.format import SERIES
from burstlab.topics.history.settings import Rows
from burstlab.topics.history.store import read_kept, with_all_columns, write_timed
from burstlab.topics.history.workload_probes import as_observations

_SIZE_SUFFIX = r" \(\d+ processes\)$"


def _epoch_s(day: date | None) -> float:
    return pd.Timestamp(day, tz="UTC").timestamp() if day else math.nan


def _without(
    rows: pd.DataFrame, masks: dict[str, pd.Series], dropped: dict[str, int]
) -> pd.DataFrame:
    gone = pd.Series(False, rows.index)
    for key, which in masks.items():
        if number := int((which & ~gone).sum()):
            dropped[key] = number
        gone |= which
    return rows[~gone]


def _by_size(rows: pd.DataFrame) -> pd.Series:
    """Name a benchmark on other processes as another probe, since that is no regression. The first
    size keeps the plain name, so that a later one renames nothing."""
    first = rows.sort_values("start", kind="stable").groupby(SERIES)["processes"].transform("first")
    sizes = rows["processes"].map(" ({:.0f} processes)".format, na_action="ignore")
    later = sizes.where(rows["processes"] != first.sort_index())
    return rows["probe"] + later.astype("str").fillna("")


def _with_one_unit(rows: pd.DataFrame) -> pd.DataFrame:
    """Keep operations a second only for the probes that never have a bandwidth."""
    given = pd.to_numeric(rows.reindex(columns=["ops_per_s"])["ops_per_s"], errors="coerce")
    moves_data = rows.groupby(SERIES)["bytes_per_s"].transform("count") > 0
    rows = rows.assign(ops_per_s=given.where((given > 0) & ~moves_data & (rows["status"] == "ok")))
    lacks_rate = (given > 0) & rate_of(rows).isna()
    return rows.assign(status=rows["status"].mask(lacks_rate & (rows["status"] == "ok"), "failed"))


def select(
    rows: pd.DataFrame, settings: Rows, facts: Sequence[str]
) -> tuple[pd.DataFrame, dict[str, int]]:
    """Return the rows that count, failed ones too, and how many each setting left out."""
    of_other_kind = {  # These have no part in the peak either. No row passes a limit of NaN.
        "complete_only": (rows["empty_cells"] > 0) & settings.complete_only,
        "above_processes": rows["processes"] <= (settings.above_processes or math.nan),
        "exclude_probes": rows["probe"].isin(settings.exclude_probes),
    }
    dropped: dict[str, int] = {}
    rows = _without(rows, of_other_kind, dropped).reset_index(drop=True)
    rows = rows.assign(probe=_by_size(rows))
    rows = _with_one_unit(rows)
    rates = rate_of(rows)
    rows["fraction_of_peak"] = rates / rates.groupby([rows[n] for n in SERIES]).transform("max")
    rows.loc[rows["coverage_bandwidth"] > settings.max_coverage, "coverage_bandwidth"] = math.nan
    out_of_range = {
        "since": rows["start"] < _epoch_s(settings.since),
        "before": rows["start"] >= _epoch_s(settings.before),
        "above_size": rows["bytes"] <= (settings.above_size or math.nan),
    }
    rows = _without(rows, out_of_range, dropped)
    further = [
        name
        for name in ("day", "job", "experiment", *facts)
        if name in rows and rows[name].notna().any()
    ]
    columns = list(dict.fromkeys(columns_of("observations") + further))
    return rows.sort_values(["start", *SERIES], ignore_index=True)[columns], dropped


def incomplete_rows(rows: pd.DataFrame, selected: pd.DataFrame, settings: Rows) -> pd.DataFrame:
    """Return the results that only `complete_only` left out, under their probes' names."""
    if not settings.complete_only:
        return pd.DataFrame(columns=columns_of("incomplete_observations"))
    key = [*SERIES, "processes"]
    others = select(
        rows[rows["empty_cells"] > 0], settings.model_copy(update={"complete_only": False}), []
    )[0]
    others["probe"] = others["probe"].str.replace(_SIZE_SUFFIX, "", regex=True)
    names = selected[key].drop_duplicates().assign(name=selected["probe"])
    names["probe"] = names["probe"].str.replace(_SIZE_SUFFIX, "", regex=True)
    named = others.dropna(subset="bytes_per_s").merge(names, on=key)
    return named.assign(probe=named["name"])[columns_of("incomplete_observations")]


def _joined(imported: pd.DataFrame, measured: pd.DataFrame) -> pd.DataFrame:
    # A study's own observations.csv may have been imported into it.
    own, others = (
        pd.MultiIndex.from_arrays([table["system"], table["probe"], table["start"] // 1])
        for table in (measured, imported)
    )
    return pd.concat([imported[~others.isin(own)], measured], ignore_index=True)


def gather(imported: pd.DataFrame, daily: pd.DataFrame) -> pd.DataFrame:
    """Join imported rows and the study's own, with times in epoch seconds and NaN for unknowns."""
    if daily.empty:
        return imported
    daily = daily.assign(start=daily["start"].astype("str").fillna(daily["day"]))  # If missed.
    times = {column: epoch_seconds(daily[column]) for column in ("start", "end")}
    return _joined(imported, with_all_columns(daily.assign(**times)))


def run(
    study: Path,
    daily: Path,
    repeats: Path,
    workloads: list[Path],
    provenance: Path,
    kept: list[Path],
    telemetry: list[Path],
    table: Path,
    incomplete: Path,
    feature_table: Path,
    files: Path,
    filters: Path,
    rows: dict[str, Any],
    facts: list[str],
    renamed: dict[str, str],
) -> None:
    imported = read_kept(study, from_study(kept), renamed)
    gathered = gather(imported.rows, read_table(daily))
    vectors = pd.DataFrame(columns=columns_of("features"))
    if telemetry:
        timed = gathered[gathered["bytes_per_s"].notna()]
        known = features(study, timed, say, renamed)
        gathered = gathered.fillna({name: known[name] for name in ATTRIBUTES})
        vectors = timed[[*SERIES, "start", "end"]].join(known.dropna(how="all"), how="inner")
    write_timed(feature_table, vectors)
    # Only a study's own experiments have that column.
    gathered = gathered.drop(columns="experiment", errors="ignore")
    jobs = read_table(repeats)
    gathered = gather(gathered, jobs.assign(end=jobs["start"], day=None, status="ok"))
    for path in workloads:  # There is none in a study without workloads or other tools' results.
        own = as_observations(read_table(path), read_table(provenance))
        gathered = _joined(gathered, own) if len(own) else gathered
    selected, dropped = select(gathered, Rows(**rows), [*FACTS, *facts])
    write_timed(table, selected)
    write_timed(incomplete, incomplete_rows(gathered, selected, Rows(**rows)))
    write_table(files, imported.files)
    write_table(filters, pd.DataFrame(dropped.items(), columns=columns_of("observation_filters")))
