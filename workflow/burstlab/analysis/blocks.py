"""Which pairs may be held against each other. Those that may form a block.

The pairs of a block share hardware classes, and have as many others beside them on their target and
on their node. Best of all is a block within one instance in which no target or client is shared:
whatever load the system had is then the same for all, and no common limit hides a slow part.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from burstlab.analysis import grouping
from burstlab.analysis.grouping import Flags, Floats, Ints, numbered, sizes, varies
from burstlab.analysis.intervals import MIN_JOBS
from burstlab.schema.sample import FAILED, OK

_PART = 100_000


def _load(instance: Ints, member: Ints) -> Ints:
    """How many bursts of the instance are on the same member; 1 where that is unknown."""
    load = np.ones(len(instance), np.int16)
    # A part at a time, since nearly every burst is a group of its own, and groups take memory.
    cuts = np.searchsorted(instance, instance[::_PART])
    for rows in map(slice, cuts, [*cuts[1:], len(instance)]):
        counts = np.minimum(sizes(numbered(instance[rows], member[rows])), np.iinfo(np.int16).max)
        load[rows] = np.where(member[rows] >= 0, counts, 1)
    return load


def _judged(member: Ints, job: Ints) -> int:
    """How many members are in enough jobs."""
    members = grouping.of_group(member, numbered(member, job))
    return int((np.bincount(members[members >= 0]) >= MIN_JOBS).sum())


def _wider_scope(member: Ints, instance: Ints, job: Ints, equivalent: Ints) -> Ints:
    """The narrowest that has several members: the instance, its equivalents in the job, or all."""
    in_job = numbered(job, equivalent)
    own = varies(member, instance)
    return numbered(
        np.where(own, instance, -1),
        np.where(own | varies(member, in_job), in_job, -1),
        equivalent,
    )


def _with_peers(logs: Floats, finished: Flags, block: Ints) -> Flags:
    """A burst that was cut off counts at its bound, if that is already below its peers."""
    usual = grouping.means(logs, block, weights=finished.astype(float))
    telling = finished | (logs < usual[block])
    found: Flags = telling & (np.bincount(block, telling)[block] > 1)
    return found


def compare(
    pairs: pd.DataFrame, client: Ints, equivalent: Ints, class_of: Mapping[str, Ints]
) -> tuple[Ints, Floats]:
    """Each write's block, or -1; and the logarithm of its bandwidth over that of the rest of its
    block, where those are on other targets."""
    instance, job, target, node, status, rate = (
        pairs[it].to_numpy()
        for it in ("instance", "job", "target", "node", "status", "bytes_per_s")
    )
    on_target, on_client = _load(instance, target), _load(instance, client)
    usable = pairs["write"].to_numpy() & (status != FAILED) & (rate > 0) & np.isfinite(rate)
    member = (
        target if target.max(initial=-1) > target.min(where=target >= 0, initial=2**30) else node
    )
    usable &= (target >= 0) | (node >= 0)

    def blocks(rows: Ints, scope: Ints) -> tuple[Ints, Ints]:
        alike = [np.append(class_of[it], -1)[pairs[it].to_numpy()[rows]] for it in class_of]
        block = numbered(scope, *alike, on_target[rows], on_client[rows], target[rows] >= 0)
        kept = _with_peers(np.log(rate[rows]), status[rows] == OK, block)
        return rows[kept], numbered(block[kept])

    rows: Ints = np.flatnonzero(usable & (on_target == 1) & (on_client == 1))
    rows, block = blocks(rows, instance[rows])
    # Where there is enough else, leave out the blocks behind one server, which may be their limit.
    if (across := varies(pairs["server"].to_numpy()[rows], block)).sum() > len(rows) / 2:
        rows, block = rows[across], numbered(block[across])
    if not len(rows) or 2 * _judged(member[rows], job[rows]) < _judged(member[usable], job[usable]):
        rows = np.flatnonzero(usable)
        rows, block = blocks(
            rows, _wider_scope(*(it[rows] for it in (member, instance, job, equivalent)))
        )

    logs = np.log(rate[rows].astype(float))
    against = grouping.against_the_others(logs, 0.0, block, grouping.reach_for(logs, block))
    all_blocks, relative = (
        np.full(len(pairs), -1, np.int32),
        np.full(len(pairs), np.nan, np.float32),
    )
    all_blocks[rows], relative[rows] = block, np.where(varies(target[rows], block), against, np.nan)
    return all_blocks, relative
