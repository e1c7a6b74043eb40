"""The observations that count, each as a fraction of its probe's peak (section IV-A)."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from burstlab.base.messages import say
from burstlab.base.times import epoch_seconds
from burstlab.bursts.facts import FACTS
from burstlab.ledger.kept import from_study
from burstlab.results.catalog import columns_of, table_in
from burstlab.results.notebook import Notebook
from burstlab.results.rates import rate_of
from burstlab.results.series import BY_NOTE, Period
from burstlab.results.tables import keep_parsed, read_table, write_table
from burstlab.telemetry.features import features
from burstlab.telemetry.metrics import ATTRIBUTES
from burstlab.topics.history.format import SERIES
from burstlab.topics.history.settings import Rows
from burstlab.topics.history.store import read_kept, with_all_columns, write_timed
from burstlab.topics.history.workload_probes import as_observations

_SIZE_SUFFIX = r" \(\d+ processes\)$"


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
    given = rows["ops_per_s"]
    moves_data = rows.groupby(SERIES)["bytes_per_s"].transform("count") > 0
    rows = rows.assign(ops_per_s=given.where((given > 0) & ~moves_data & (rows["status"] == "ok")))
    lacks_rate = (given > 0) & rate_of(rows).isna()
    return rows.assign(status=rows["status"].mask(lacks_rate & (rows["status"] == "ok"), "failed"))


def sort_out(
    rows: pd.DataFrame, settings: Rows, facts: Sequence[str], notebook: Notebook
) -> tuple[pd.DataFrame, dict[str, int]]:
    """Return the history, failed rows too, and how many rows each setting left out.

    The rows that are not shown say why in `left_out`, and name any note in `note_number`.
    """
    of_other_kind = {  # These have no part in the peak either. No row passes a limit of NaN.
        "complete_only": (rows["empty_cells"] > 0) & settings.complete_only,
        "above_processes": rows["processes"] <= (settings.above_processes or math.nan),
        "exclude_probes": rows["probe"].isin(settings.exclude_probes),
    }
    dropped: dict[str, int] = {}
    rows = _without(rows, of_other_kind, dropped).reset_index(drop=True)
    rows = rows.assign(probe=_by_size(rows), note_number=notebook.leaving_out(rows))
    rows = _with_one_unit(rows)
    rates, period = rate_of(rows), Period.of(settings.since, settings.before)
    peaks = (
        rates.where(rows["note_number"] == 0).groupby([rows[n] for n in SERIES]).transform("max")
    )
    rows["fraction_of_peak"] = rates / peaks
    rows.loc[rows["coverage_bandwidth"] > settings.max_coverage, "coverage_bandwidth"] = math.nan
    rows = _without(
        rows, {"above_size": rows["bytes"] <= (settings.above_size or math.nan)}, dropped
    )
    reasons = {
        BY_NOTE: rows["note_number"] > 0,
        "since": rows["start"] < period.since,
        "before": rows["start"] >= period.before,
    }
    rows = rows.assign(left_out=np.select(list(reasons.values()), list(reasons), ""))
    for reason, setting in zip(reasons, ("notes", "since", "before"), strict=True):
        if number := int((rows["left_out"] == reason).sum()):
            dropped[setting] = number
    further = [
        name
        for name in ("day", "job", "experiment", *facts)
        if name in rows and rows[name].notna().any()
    ]
    columns = list(
        dict.fromkeys([*columns_of("observations"), "left_out", "note_number", *further])
    )
    return rows.sort_values(["start", *SERIES], ignore_index=True)[columns], dropped


def _shown(history: pd.DataFrame) -> pd.DataFrame:
    return history[history["left_out"] == ""].drop(columns=["left_out", "note_number"])


def select(
    rows: pd.DataFrame, settings: Rows, facts: Sequence[str]
) -> tuple[pd.DataFrame, dict[str, int]]:
    """Return the rows that are shown in a study without notes, and how many are not."""
    history, dropped = sort_out(rows, settings, facts, Notebook())
    return _shown(history).reset_index(drop=True), dropped


def incomplete_rows(
    rows: pd.DataFrame, history: pd.DataFrame, settings: Rows, notebook: Notebook
) -> pd.DataFrame:
    """Return the results that only `complete_only` left out, under their probes' names."""
    if not settings.complete_only:
        return pd.DataFrame(columns=columns_of("incomplete_observations"))
    key = [*SERIES, "processes"]
    lenient = settings.model_copy(update={"complete_only": False})
    others = sort_out(rows[rows["empty_cells"] > 0], lenient, [], notebook)[0]
    others = others[others["left_out"] != BY_NOTE]
    others["probe"] = others["probe"].str.replace(_SIZE_SUFFIX, "", regex=True)
    names = history[key].drop_duplicates().assign(name=history["probe"])
    names["probe"] = names["probe"].str.replace(_SIZE_SUFFIX, "", regex=True)
    named = others.dropna(subset="bytes_per_s").merge(names, on=key)
    return named.assign(probe=named["name"])[columns_of("incomplete_observations")]


def without_own(imported: pd.DataFrame, measured: pd.DataFrame) -> pd.DataFrame:
    """A study's own observations may be imported into it, and count once."""
    own, others = (
        pd.MultiIndex.from_arrays([table["system"], table["probe"], table["start"] // 1])
        for table in (measured, imported)
    )
    return imported[~others.isin(own)]


def with_own(imported: pd.DataFrame, measured: pd.DataFrame) -> pd.DataFrame:
    if measured.empty:
        return imported
    return pd.concat([without_own(imported, measured), measured], ignore_index=True)


def gather(imported: pd.DataFrame, daily: pd.DataFrame) -> pd.DataFrame:
    """Join imported rows and the study's own, with times in epoch seconds and NaN for unknowns."""
    if daily.empty:
        return imported
    daily = daily.assign(start=daily["start"].astype("str").fillna(daily["day"]))  # If missed.
    times = {column: epoch_seconds(daily[column]) for column in ("start", "end")}
    return with_own(imported, with_all_columns(daily.assign(**times)))


def _with_jobs(
    rows: pd.DataFrame, repeats: Path, workloads: list[Path], provenance: Path
) -> pd.DataFrame:
    jobs = read_table(repeats)
    rows = gather(rows, jobs.assign(end=jobs["start"], day=None, status="ok"))
    for path in workloads:  # There is none in a study without workloads or other tools' results.
        rows = with_own(rows, as_observations(read_table(path), read_table(provenance)))
    return rows


def own_observations(study: Path) -> pd.DataFrame:
    """Return those of the study's runs and of other tools' results, as last analysed."""
    names = "daily", "repeats", "workload_results", "provenance"
    daily, repeats, workloads, provenance = (table_in(study, name) for name in names)
    rows = with_all_columns(pd.DataFrame())
    if not (daily.exists() and repeats.exists()):
        return rows
    rows = gather(rows, read_table(daily))
    return _with_jobs(rows, repeats, [workloads] if workloads.exists() else [], provenance)


def _as_imported(rows: pd.DataFrame) -> pd.DataFrame:
    """Only a study's own runs have an `experiment`, and a `day` has to be a daily probe's."""
    if "day" in rows:
        days = pd.to_datetime(rows["day"], format="%Y-%m-%d", errors="coerce")
        rows = rows.assign(day=days.dt.strftime("%Y-%m-%d"))
    return rows.drop(columns="experiment", errors="ignore")


def run(
    study: Path,
    daily: Path,
    repeats: Path,
    workloads: list[Path],
    provenance: Path,
    kept: list[Path],
    telemetry: list[Path],
    table: Path,
    others: Path,
    noted: Path,
    incomplete: Path,
    feature_table: Path,
    files: Path,
    filters: Path,
    rows: dict[str, Any],
    facts: list[str],
    renamed: dict[str, str],
    notes: list[dict[str, Any]],
    timezone: str | None,
) -> None:
    imported = read_kept(study, from_study(kept), renamed)
    gathered = gather(_as_imported(imported.rows), read_table(daily))
    vectors = pd.DataFrame(columns=columns_of("features"))
    if telemetry:
        timed = gathered[gathered["bytes_per_s"].notna()]
        known = features(study, timed, say, renamed)
        gathered = gathered.fillna({name: known[name] for name in ATTRIBUTES})
        vectors = timed[[*SERIES, "start", "end"]].join(known.dropna(how="all"), how="inner")
    write_timed(feature_table, vectors)
    gathered = _with_jobs(gathered, repeats, workloads, provenance)
    settings, notebook = Rows(**rows), Notebook.of(notes, timezone)
    history, dropped = sort_out(gathered, settings, [*FACTS, *facts], notebook)
    write_timed(table, _shown(history))
    write_timed(others, history[history["left_out"] != ""].drop(columns="note_number"))
    counts = history[history["note_number"] > 0].groupby(["note_number", "system"]).size()
    write_table(noted, counts.reset_index().set_axis(columns_of("noted_observations"), axis=1))
    write_timed(incomplete, incomplete_rows(gathered, history, settings, notebook))
    keep_parsed(table)
    write_table(files, imported.files)
    write_table(filters, pd.DataFrame(dropped.items(), columns=columns_of("observation_filters")))
