"""Which pairs may be held against each other. Those that may form a block.

The pairs of a block share a size and hardware classes, and have as many others on their target and
on their node. Best of all is a block within one instance in which no target or client is shared:
whatever load the system had is then the same for all, and no common limit hides a slow part.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from burstlab.formats.sample import OK
from burstlab.stats import grouping
from burstlab.stats.grouping import Flags, Floats, Ints, numbered, sizes, varies
from burstlab.stats.intervals import MIN_JOBS
from burstlab.stats.piecewise import by_groups

_ENOUGH_ROWS = 500_000
_ROUNDS, _MOST_LEFT = 12, 0.8
_SMALLER = 3
"""Bursts are left out if they are more than this many halvings below the largest."""

Columns = Mapping[str, NDArray[Any]]


def load_on(instance: Ints, member: Ints) -> Ints:
    """How many bursts of the instance are on the same member; 1 where that is unknown."""

    def load(instance: Ints, member: Ints) -> Ints:
        counts = np.minimum(sizes(numbered(instance, member)), np.iinfo(np.int16).max)
        return np.where(member >= 0, counts, 1).astype(np.int16)

    return by_groups(load, instance, member)


def rows_where(which: Flags) -> Ints:
    return np.flatnonzero(which).astype(np.int32)


def judged(member: Ints, job: Ints, jobs: int = MIN_JOBS) -> int:
    """How many members are in that many jobs."""
    members = grouping.of_group(member, numbered(job, member))
    return int((np.bincount(members[members >= 0]) >= jobs).sum())


def well_mixed(target: Ints, block: Ints, of_class: Ints) -> bool:
    """Whether every part of a class meets the rest. Where targets only meet their neighbours, a
    slow group is as fast as its peers.

    Averaging over blocks and over targets in turn then hardly evens out a difference.
    """
    rows = rows_where((target >= 0) & varies(target, block))
    rows = rows[block[rows] % (len(rows) // _ENOUGH_ROWS + 1) == 0]
    if not len(rows):
        return False
    target, block, classes = numbered(target[rows]), numbered(block[rows]), of_class[target[rows]]
    values, left = np.random.default_rng(0).normal(size=target.max() + 1)[target], 1.0
    for _ in range(_ROUNDS):
        values -= grouping.means(values, classes)[classes]
        if (size := np.linalg.norm(values)) < 1e-9:
            return True
        values = grouping.means(grouping.means(values / size, block)[block], target)[target]
        left = float(np.linalg.norm(values))
    return left < _MOST_LEFT


def _with_peers(block: Ints, rate: Floats, finished: Flags) -> Flags:
    """Which bursts have a peer. One that was cut off counts only if its bound is below theirs."""
    logs = np.log(rate)
    usual = grouping.means(logs, block, weights=finished.astype(float))
    telling = finished | (logs < usual[block])
    return np.asarray(telling & (np.bincount(block, telling)[block] > 1))


class Chooser:
    """Chooses blocks among the `usable` pairs."""

    def __init__(self, pairs: Columns, usable: Flags, class_of: Mapping[str, Ints]) -> None:
        self.pairs, self.usable, self.class_of = pairs, usable, class_of
        target, node = pairs["target"], pairs["node"]
        self.loads = pairs["on_target"], pairs["on_client"]
        self.by_target = target.max(initial=-1) > target.min(where=target >= 0, initial=2**30)
        self.member = target if self.by_target else node

    def judged(self, rows: Ints | Flags) -> int:
        return judged(self.member[rows], self.pairs["job"][rows])

    def blocks(self, rows: Ints, *scope: Ints) -> tuple[Ints, Ints]:
        pairs = self.pairs
        kinds = "target", "node"
        classes = {kind: np.append(self.class_of[kind], -1).astype(np.int32) for kind in kinds}
        alike = [classes[kind][pairs[kind][rows]] for kind in kinds]
        alike += [load[rows] for load in self.loads]
        alike += [pairs["target"][rows] >= 0, pairs["size_class"][rows]]
        block = numbered(*(key[rows] for key in scope), *alike)
        del alike
        finished = pairs["status"][rows] == OK
        compared = by_groups(_with_peers, block, pairs["bytes_per_s"][rows], finished)
        rows, block = rows[compared], numbered(block[compared])
        # Where there is enough else, leave out what could hide a slow target: blocks behind one
        # server, which may be their limit, and small bursts, whose time is mostly latency.
        if (across := varies(pairs["server"][rows], block)).sum() > len(rows) / 2:
            rows, block = rows[across], numbered(block[across])
        size = pairs["size_class"][rows]
        for top in np.unique(size)[::-1]:
            if (large := size >= top - _SMALLER).all():
                break
            if self.judged(rows[large]) >= 0.9 * self.judged(rows):
                return rows[large], numbered(block[large])
        return rows, block

    def candidates(self) -> Iterator[tuple[Ints, Ints]]:
        """Rows and their blocks, from the closest comparison to the loosest."""
        instance, job, equivalent = (self.pairs[name] for name in ("instance", "job", "equivalent"))
        alone = self.usable & (self.loads[0] == 1) & (self.loads[1] == 1)
        yield self.blocks(rows_where(alone), instance)
        rows = rows_where(self.usable)
        yield self.blocks(rows, instance)
        yield self.blocks(rows, job, equivalent)
        yield self.blocks(rows, job // max(2 * (self.member.max(initial=0) + 1), 8), equivalent)

    def choose(self) -> tuple[Ints, Ints, bool]:
        """The rows, their blocks, and whether those link the targets of each class."""
        enough, fallback = self.judged(self.usable) / 2, None
        for turn, (rows, block) in enumerate(self.candidates()):
            telling = varies(self.member[rows], block)
            if not telling.any() or self.judged(rows[telling]) < enough:
                continue
            if not self.by_target or well_mixed(self.member[rows], block, self.class_of["target"]):
                return rows, block, True
            # Across jobs, groups that do not mix could differ in nothing but their time.
            fallback = fallback or ((rows, block) if turn < 3 else None)
        return *(fallback or next(self.candidates())), False


def size_classes(burst_bytes: Ints) -> Ints:
    """A number that sizes within a factor of two or so share."""
    return np.asarray(np.log2(np.maximum(burst_bytes, 1), dtype=np.float32).round(), np.int8)
