"""The step that tabulates the workloads' results, with those of other tools."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from burstlab.bursts.selection import spans_over
from burstlab.bursts.workloads import Workloads, percentile_s, read_workloads
from burstlab.ledger.inventory import Inventory
from burstlab.results.catalog import columns_of
from burstlab.results.tables import read_table, write_table
from burstlab.stats.intervals import geometric_mean
from burstlab.stats.workload_rates import LIKE, NAMED, by_job, counted
from burstlab.topics.workloads.targets import finding_of, target_table

_JOBS_DRAWN = 5
_PERCENTILES = {"latency_p50_s": 0.5, "latency_p99_s": 0.99, "latency_p999_s": 0.999}


def _summaries(results: pd.DataFrame, histograms: np.ndarray) -> Iterator[dict[str, Any]]:
    """The first rows of `results` have a histogram each."""
    counts = counted(results)
    for like, every in results.groupby(LIKE, sort=False):
        rows = counts.loc[every.index.intersection(counts.index)]
        summary: dict[str, Any] = dict(zip(LIKE, like, strict=True))
        for column in ("bytes_per_s", "ops_per_s"):
            summary |= geometric_mean(by_job(rows, column)).columns(column)
        histogram = histograms[rows.index[rows.index < len(histograms)]].sum(axis=0)
        for column, share in _PERCENTILES.items():
            given = rows[column].median() if column in rows else np.nan
            summary[column] = percentile_s(histogram, share) if histogram.any() else given
        yield summary | {
            "jobs": rows["job"].nunique(),
            "longest_call_s": every["longest_call_s"].max(),
            "cached": bool(rows["cached"].any()),
            "seconds": rows["seconds"].median(),
            "late_ratio": rows["late_ratio"].median(),
            "nodes": rows["nodes"].min(),
            "processes": rows["processes"].min(),
            "failed": (every["status"] == "failed").sum(),
            "unfinished": (every["status"] == "unfinished").sum(),
            "source": every["source"].iloc[0],
        }


def summary_table(results: pd.DataFrame, histograms: np.ndarray) -> pd.DataFrame:
    table = pd.DataFrame(_summaries(results, histograms), columns=columns_of("workloads"))
    turn = {name: n for n, name in enumerate(dict.fromkeys(results["operation"]))}
    by = {"operation": lambda names: names.map(turn), "setting": _in_natural_order}
    return table.sort_values(
        NAMED,
        key=lambda own: by.get(own.name, lambda same: same)(own),
    )


def _in_natural_order(settings: pd.Series) -> pd.Series:
    """Let 2 come before 16, and KiB before MiB."""
    units = {"": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "TiB": 2**40}
    return settings.astype("str").str.replace(
        r"(\d+)([KMGT]iB|)", lambda match: f"{int(match[1]) * units[match[2]]:020d}", regex=True
    )


def _progress(own: Workloads) -> pd.DataFrame:
    results = own.results
    jobs = results.drop_duplicates([*LIKE, "job"]).groupby(LIKE).tail(_JOBS_DRAWN)[[*LIKE, "job"]]
    shown = results.reset_index(names="phase").merge(jobs)
    shown["call_bytes"] = shown["bytes_per_s"] / shown["ops_per_s"]
    rows = own.progress.merge(shown.drop(columns=["ops_per_s", "bytes_per_s"]), on="phase")
    return rows.assign(bytes_per_s=rows["ops_per_s"] * rows["call_bytes"])[
        columns_of("workload_progress")
    ]


def run(
    study: Path,
    inventory: Path,
    imported: list[Path],
    workloads: Path,
    results: Path,
    progress: Path,
    targets: Path,
    finding: Path,
    practical_size: float,
    **selection: Any,
) -> None:
    own = read_workloads(study, Inventory.load(inventory).attempts_of(**selection))
    spans = selection.get("without", ())
    others = (rows[spans_over(rows, spans) == 0] for rows in map(read_table, imported))
    frames = [frame for frame in (own.results, *others) if len(frame)]
    every = pd.concat(frames or [own.results], ignore_index=True).reindex(
        columns=own.results.columns
    )
    every = every.fillna({"setting": ""})
    write_table(results, every)
    write_table(workloads, summary_table(every, own.histograms))
    write_table(progress, _progress(own))
    write_table(targets, table := target_table(own, practical_size))
    finding_of(table, own.results, practical_size).write(finding)
