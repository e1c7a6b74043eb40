"""Making one process's calls as fast as C would, and timing each.

The calls come as an iterator that is built from the standard library's C parts, so that no Python
runs between two of them. Python counts them up after each batch.
"""

import time
from array import array
from collections.abc import Callable, Iterator
from itertools import repeat, starmap, takewhile
from operator import itemgetter
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from burstlab.formats.phases import BUCKETS, bucket_of

STEPS = 512
"""The most that a phase's time is cut into."""
_FIRST_STEP_NS = 10_000
_BATCH_NS, _MOST_CALLS = 50_000_000, 16_384

Counts = NDArray[np.int64]


class Calls(Protocol):
    def batch(self, first: int, count: int) -> Iterator[object]:
        """Each step of the iterator makes one call."""

    def settle(self) -> None:
        """Finish any call of the last batch that did only a part of its work."""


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
        self._starts = array("q")

    def run(
        self, calls: Calls, most: int, duration_s: float, must_stop: Callable[[], object]
    ) -> bool:
        """Make calls until there are `most`, or the time is up. False if it had to stop before."""
        self.began_ns = self.ended_ns = time.monotonic_ns()
        clock: Iterator[int] = starmap(time.monotonic_ns, repeat(()))
        if duration_s:
            clock = takewhile((self.began_ns + round(1e9 * duration_s)).__gt__, clock)
        size = 16
        while wanted := min(size, most - self.calls):
            if must_stop():
                return False
            before, self._starts = self.ended_ns, array("q")
            try:
                timed = zip(clock, calls.batch(self.calls, wanted), strict=False)
                self._starts.extend(map(itemgetter(0), timed))
                calls.settle()
            finally:
                made = self._count(time.monotonic_ns())
            if made < wanted:
                break
            size = min(
                8 * size, _MOST_CALLS, 1 + wanted * _BATCH_NS // (self.ended_ns - before + 1)
            )
        return True

    def _count(self, now_ns: int) -> int:
        times, self._starts = self._starts, array("q")
        if made := len(times):
            times.append(now_ns)
            stamps = np.frombuffer(times, np.int64) - self.began_ns
            latencies = stamps[1:] - stamps[:-1]
            self.histogram += np.bincount(bucket_of(latencies), minlength=BUCKETS)
            self.longest_ns = max(self.longest_ns, int(latencies.max()))
            while stamps[-1] >= STEPS * self.step_ns:
                self.step_ns, self.progress = 2 * self.step_ns, coarser(self.progress, 2)
            self.progress += np.bincount(stamps[1:] // self.step_ns, minlength=STEPS)
            self.calls, self.ended_ns = self.calls + made, now_ns
        return made

    @property
    def calls_so_far(self) -> int:
        """Also while another thread is stuck in a batch."""
        return self.calls + len(self._starts)
