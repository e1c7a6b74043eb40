"""What a workload's run file has beyond the usual tables.

Each phase is a row of `instances`, with its operation as the `direction`, and a row of `phases`.
Each process in it is a row of `pairs`, and of `processes`. `latencies` has each process's
histogram, and `progress` the calls of all processes that ended in each `step_s` of a phase.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from burstlab.formats import runfile

_BUCKETS_PER_DOUBLING = 8
BUCKETS = 48 * _BUCKETS_PER_DOUBLING


def bucket_of(nanoseconds: NDArray[np.int64]) -> NDArray[np.intp]:
    doublings = np.log2(np.maximum(nanoseconds, 1).astype(np.float32))
    return np.asarray(doublings * _BUCKETS_PER_DOUBLING).astype(np.intp)


def seconds_at(bucket: ArrayLike) -> NDArray[np.float64]:
    """Return where a bucket begins. A fraction is a place inside one."""
    return np.asarray(1e-9 * np.exp2(np.asarray(bucket, float) / _BUCKETS_PER_DOUBLING))


@dataclass
class Process:
    """What one process did in a phase, beside its sample."""

    planned_calls: int
    calls_s: float
    """From the barrier to the end of its last call, which is before any fsync."""
    longest_call_s: float
    buckets: list[int]
    bucket_calls: list[int]
    metadata_target: str = ""
    """The one that held its files or directories, or several joined by `;`."""


@dataclass
class Phase:
    operation: str
    duration_s: float
    step_s: float
    progress: list[int]
    clients: list[int]
    """Which client did each writer's part."""
    processes: list[Process] = field(default_factory=list)
    written_bytes: int = 0
    """With what was written for it beforehand."""
    servers_evicted: bool = False
    is_last: bool = True
    """Of its instance."""


def tables(phases: Sequence[dict[str, Any]], ranks: Sequence[int]) -> dict[str, runfile.Table]:
    """Tabulate journalled phases. `ranks` has one for each process of each."""
    processes = [own for phase in phases for own in phase["processes"]]
    numbers = np.arange(len(phases))
    of_process = np.repeat(numbers, [len(phase["processes"]) for phase in phases])
    buckets = [len(own["buckets"]) for own in processes]
    steps = [len(phase["progress"]) for phase in phases]
    return {
        "phases": runfile.table_from_rows("phases", phases),
        "processes": runfile.table_from_rows("processes", processes),
        "latencies": runfile.table_from_columns(
            "latencies",
            sum(buckets),
            instance=np.repeat(of_process, buckets),
            rank=np.repeat(ranks, buckets),
            bucket=[bucket for own in processes for bucket in own["buckets"]],
            calls=[calls for own in processes for calls in own["bucket_calls"]],
        ),
        "progress": runfile.table_from_columns(
            "progress",
            sum(steps),
            instance=np.repeat(numbers, steps),
            calls=[calls for phase in phases for calls in phase["progress"]],
        ),
    }
