"""One timed phase of a workload, as the probe journals it."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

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
    metadata_targets: str = ""
    """All that the file system has, joined by `;`."""
    is_last: bool = True
    """Of its instance."""
