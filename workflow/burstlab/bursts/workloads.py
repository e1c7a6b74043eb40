"""From workloads' run files to one row for each phase, with the rate that it is credited."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from burstlab.base.space import NO_SPACE
from burstlab.base.times import iso_times
from burstlab.formats import phases, runfile
from burstlab.formats.plan import DATA_OPERATIONS, NOT_CHOSEN, WORKLOAD
from burstlab.formats.sample import FAILED, OK
from burstlab.formats.setting_names import parts_of
from burstlab.ledger.inventory import Attempt
from burstlab.results.catalog import columns_of

TARGET, METADATA_TARGET = "target", "metadata target"
OTHER_HARDWARE = "other hardware"
_POINTS = 48
"""The most that a phase's progress is cut into."""
_LEAST_LATE_S, _LEAST_CALLS = 1.0, 20
"""Of a phase, and of each process in it, for its second half to be told from its first."""

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Credit:
    calls: int
    seconds: float
    ended: str
    """By `size` or by `time`."""


def credit(processes: pd.DataFrame, duration_s: float, progress: Floats, step_s: float) -> Credit:
    """Return the calls that count, and the time that they took.

    If all processes did equal work, or all ran until the time was up, that is all calls, until the
    last fsync ended. Otherwise it is those that ended before the first process did, and the time
    then also has the longest that any needed to sync what it had written."""
    calls, planned = processes["calls"], processes["planned_calls"]
    whole = int(calls.sum()), float(processes["seconds"].max())
    if (calls == planned).all() and planned.nunique() == 1:
        return Credit(*whole, "size")
    first_end_s, limit_s = processes["calls_s"].min(), duration_s or np.inf
    if first_end_s >= limit_s or not (steps := int(first_end_s / step_s)):
        return Credit(*whole, "time")
    draining = (processes["seconds"] - processes["calls_s"].clip(upper=limit_s)) * processes[
        "syncs"
    ]
    if not (together := int(progress[:steps].sum())):
        return Credit(*whole, "time")
    return Credit(together, steps * step_s + float(draining.max()), "time")


def _late_rate(processes: pd.DataFrame, progress: Floats, step_s: float) -> float:
    """Return the calls a second in the second half of the time in which all processes ran."""
    steps = int(processes["calls_s"].min() / step_s)
    if steps * step_s < _LEAST_LATE_S or processes["calls"].min() < _LEAST_CALLS:
        return np.nan
    return float(progress[steps // 2 : steps].sum() / ((steps - steps // 2) * step_s))


def percentile_s(histogram: Floats, share: float) -> float:
    if not (total := histogram.sum()):
        return np.nan
    below = np.cumsum(histogram)
    bucket = int(np.searchsorted(below, share * total))
    return float(
        phases.seconds_at(bucket + 1 - (below[bucket] - share * total) / histogram[bucket])
    )


def _status(processes: pd.DataFrame, rival_probe: bool) -> str:
    failed = processes[processes["status"] == FAILED]
    if not failed["errno"].isin(NO_SPACE).all():
        return "failed"
    if (processes["status"] != OK).any():
        return "unfinished"
    return "overlapped" if rival_probe else "ok"


def _over_time(processes: pd.DataFrame, progress: Floats, step_s: float) -> pd.DataFrame:
    """Return the rate in equal spans of the phase, each long enough for several calls."""
    steps = max(int(np.ceil(processes["seconds"].max() / step_s)), len(progress), 1)
    spans = int(np.clip(progress.sum() / (4 * len(processes)), 1, min(_POINTS, steps)))
    edges = np.linspace(0, steps, spans + 1).round().astype(int)
    done = np.concatenate([[0], np.cumsum(np.pad(progress, (0, steps - len(progress))))])[edges]
    rates = np.diff(done) / (np.diff(edges) * step_s)
    return pd.DataFrame(
        {"from_s": edges[:-1] * step_s, "to_s": edges[1:] * step_s, "ops_per_s": rates}
    )


def _visits(processes: pd.DataFrame, column: str) -> pd.DataFrame:
    """Return what the processes that used only one part got from it together."""
    alone = processes[(processes[column] != "") & ~processes[column].str.contains(";")]
    parts = alone.groupby(column).agg(
        processes=("calls", "size"), calls=("calls", "sum"), seconds=("seconds", "max")
    )
    parts["ops_per_s"] = parts["calls"].clip(lower=1) / parts["seconds"]
    return parts[["processes", "ops_per_s"]].reset_index(names="name")


@dataclass(frozen=True)
class Workloads:
    """The other frames name a row of `results` under `phase`."""

    results: pd.DataFrame
    histograms: Floats
    """One row for each result."""
    progress: pd.DataFrame
    visits: pd.DataFrame
    """What each target or metadata target gave."""
    targets: pd.DataFrame
    """Those that each workload's setting was meant to cover, as of its latest run."""


@dataclass(frozen=True)
class _Phase:
    result: dict[str, Any]
    histogram: Floats
    progress: pd.DataFrame
    visits: pd.DataFrame
    targets: pd.DataFrame


def _meant(targets: pd.DataFrame, used: pd.Series, setting: str) -> pd.DataFrame:
    """Return the targets of the setting's pool, or else all, that the config has not left out."""
    left_out = targets["unusable"].eq(NOT_CHOSEN) | targets["unusable"].str.startswith("outside")
    if pool := parts_of(setting).get("pool", "").rpartition(".")[2]:
        left_out |= ~targets["pool"].map(lambda pools: pool in pools.split(";")).astype(bool)
    elif len(used):
        unlike = ~targets["tier"].isin(targets["tier"][targets["name"].isin(used)])
        targets = targets.assign(unusable=targets["unusable"].mask(unlike, OTHER_HARDWARE))
    return targets.loc[~left_out, ["name", "server", "unusable"]]


def _phases(attempt: Attempt, run: runfile.RunFile) -> Iterator[_Phase]:
    tables = run.tables
    every = pd.DataFrame(tables["pairs"] | tables["processes"])
    every["target"] = np.append(tables["targets"]["name"], "")[every["target"]]
    latencies, targets = tables["latencies"], pd.DataFrame(tables["targets"])
    for number, phase in enumerate(
        pd.DataFrame(tables["instances"] | tables["phases"]).itertuples()
    ):
        on_data, size = phase.direction in DATA_OPERATIONS, phase.transfer_bytes
        syncs = phase.direction in ("write", "mixed") or (phase.direction == "create" and size > 0)
        processes = (
            every[every["instance"] == number].astype({"seconds": float}).assign(syncs=syncs)
        )
        progress = tables["progress"]["calls"][tables["progress"]["instance"] == number].astype(
            float
        )
        own = latencies["instance"] == number
        histogram = np.bincount(
            latencies["bucket"][own], latencies["calls"][own], phases.BUCKETS
        ).astype(float)
        status = _status(processes, phase.rival_probe)
        if status in ("ok", "overlapped"):
            given = credit(processes, phase.duration_s, progress, phase.step_s)
        else:
            given = Credit(int(processes["calls"].sum()), processes["seconds"].max(), "")
        rate, visits = (
            given.calls / given.seconds,
            _visits(processes, "target" if on_data else "metadata_target"),
        )
        result = {
            "system": attempt.system,
            "workload": attempt.key.experiment,
            "operation": phase.direction,
            "setting": phase.setting,
            "job": attempt.job,
            "start": processes["start"].min(),
            "seconds": given.seconds,
            "bytes": given.calls * size if processes["bytes"].any() else 0,
            "operations": given.calls,
            "bytes_per_s": rate * size if on_data else np.nan,
            "ops_per_s": rate,
            "latency_p50_s": percentile_s(histogram, 0.5),
            "latency_p99_s": percentile_s(histogram, 0.99),
            "nodes": processes["node"].nunique(),
            "processes": len(processes),
            "cached": processes["cached"].any(),
            "status": status,
            "source": "burstlab",
            "run": str(attempt.key.run),
            "ended": given.ended,
            "longest_call_s": processes["longest_call_s"].max(),
            "late_ratio": _late_rate(processes, progress, phase.step_s) / rate if rate else np.nan,
            "whole_ratio": processes["calls"].sum() / processes["seconds"].max() / rate
            if rate
            else np.nan,
            "targets": phase.targets,
            "metadata_targets": len({*";".join(processes["metadata_target"]).split(";")} - {""}),
            "placed_as_asked": phase.placed_as_asked or not on_data,
            "servers_evicted": phase.servers_evicted,
        }
        over_time = _over_time(processes, progress, phase.step_s)
        meant = pd.DataFrame({"name": phase.metadata_targets.split(";")}).query("name != ''")
        if on_data:
            meant = _meant(targets, visits["name"], phase.setting)
        kind = TARGET if on_data else METADATA_TARGET
        yield _Phase(result, histogram, over_time, visits.assign(kind=kind), meant)


def _joined(frames: list[pd.DataFrame], columns: str) -> pd.DataFrame:
    if not frames:
        return pd.DataFrame(columns=["phase", *columns.split()])
    return pd.concat(frames, keys=range(len(frames)), names=["phase"]).reset_index(level=0)


def read_workloads(study: Path, attempts: Iterable[Attempt]) -> Workloads:
    """Read those of the attempts that are of workloads."""
    own = sorted((one for one in attempts if one.role == WORKLOAD), key=lambda one: one.start)
    runs = ((one, runfile.read(study / one.path, with_provenance=False)) for one in own)
    every = [phase for attempt, run in runs for phase in _phases(attempt, run)]
    results = pd.DataFrame(
        [phase.result for phase in every], columns=columns_of("workload_results")
    )
    results["start"] = iso_times(results["start"])
    return Workloads(
        results,
        np.array([phase.histogram for phase in every]).reshape(-1, phases.BUCKETS),
        _joined([phase.progress for phase in every], "from_s to_s ops_per_s"),
        _joined([phase.visits for phase in every], "name processes ops_per_s kind"),
        _joined([phase.targets for phase in every], "name server unusable"),
    )
