"""Making one process's calls in batches, and keeping count of each one's latency and moment."""

import os
import time
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from burstlab.formats.phases import BUCKETS, bucket_of
from burstlab.probe.work.calls import Batch, Calls

STEPS = 512
"""The most that a phase's time is cut into."""
_FIRST_STEP_NS = 10_000
_BATCH_NS, _FIRST_CALLS, _MOST_CALLS = 50_000_000, 16, 16_384

Counts = NDArray[np.int64]


def coarser(progress: Counts, factor: int) -> Counts:
    """Join each `factor` steps into one."""
    return np.bincount(np.arange(len(progress)) // factor, progress, STEPS).astype(np.int64)


class Timer:
    def __init__(self) -> None:
        self.began_ns = self.ended_ns = 0
        self.calls = self.longest_ns = 0
        self.histogram = np.zeros(BUCKETS, np.int64)
        self.step_ns = _FIRST_STEP_NS
        self.progress = np.zeros(STEPS, np.int64)
        """The calls that ended in each step."""
        self._starts = np.full(_MOST_CALLS + 1, 0, np.int64)
        self.batch = Batch(starts_ns=np.ctypeslib.as_ctypes(self._starts))

    def run(
        self, calls: Calls, most: int, duration_s: float, must_stop: Callable[[], object]
    ) -> bool:
        """Make calls until there are `most`, or the time is up. False if it had to stop before."""
        batch, size = self.batch, _FIRST_CALLS
        self.began_ns = self.ended_ns = time.monotonic_ns()
        batch.deadline_ns = self.began_ns + round(1e9 * duration_s) if duration_s else 2**62
        while wanted := min(size, most - self.calls):
            if must_stop():
                return False
            before, batch.count = self.ended_ns, wanted
            try:
                calls(batch, self.calls)
            finally:
                made = self._count(time.monotonic_ns())
            if batch.error:
                raise OSError(batch.error, os.strerror(batch.error))
            if made < wanted:
                break
            size = min(
                8 * size, _MOST_CALLS, 1 + wanted * _BATCH_NS // (self.ended_ns - before + 1)
            )
        return True

    def _count(self, now_ns: int) -> int:
        made: int = self.batch.made
        if made:
            self._starts[made] = now_ns
            stamps = self._starts[: made + 1] - self.began_ns
            latencies = stamps[1:] - stamps[:-1]
            self.histogram += np.bincount(bucket_of(latencies), minlength=BUCKETS)
            self.longest_ns = max(self.longest_ns, int(latencies.max()))
            while stamps[-1] >= STEPS * self.step_ns:
                self.step_ns, self.progress = 2 * self.step_ns, coarser(self.progress, 2)
            self.progress += np.bincount(stamps[1:] // self.step_ns, minlength=STEPS)
            self.batch.made, self.calls, self.ended_ns = 0, self.calls + made, now_ns
        return made

    @property
    def calls_so_far(self) -> int:
        """Also while another thread is stuck in a batch."""
        return self.calls + int(self.batch.made)
