"""Each log's time in the harms that it met, with what a change could save of it."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import pandas as pd

from burstlab.topics.darshan import speed
from burstlab.topics.darshan.costs import Cost, Probes
from burstlab.topics.darshan.jobs import UNSOUND
from burstlab.topics.darshan.needs import ELSEWHERE, NO_MOUNT, NO_NODES, NO_PROBES
from burstlab.topics.darshan.patterns import cost_of, harms_in, obstacle, processes_in
from burstlab.topics.darshan.settings import Harms

_OF_A_JOB = [
    *("job", "start", "nprocs", "nodes", "nodes_from", "run_s", "time_slowest_s", "status"),
    *("meta_s", "busiest_rank_share", "bytes_written", "posix_bytes_written"),
    *("mpiio_bytes_read", "mpiio_bytes_written", "mpiio_time_slowest_s"),
    *("bytes_written_mpiio", "bytes_written_hdf5", "bytes_written_pnetcdf"),
]
_FEW_NODES = "only a few of the job's nodes did that, and no probe has the rest beside them"
_SLOWER = "the job was much slower than probes that did the same, so something else held it back"
_FASTER = "the job was much faster than probes that did the same, as with a cache or more targets"
OTHER_RANKS = "other_ranks"
"""Stands for the timer of the metadata time that a mean rank had beyond the slowest rank's."""
_NOTABLY_MORE = 1.1


class Part(NamedTuple):
    """A harm in one group of files, and the slowest rank's seconds under one of `TIMERS` there."""

    harm: str
    group: Any
    timer: str
    seconds: float
    cost: Cost

    @property
    def is_costed(self) -> bool:
        return not math.isnan(self.cost.share)

    @property
    def could_save_s(self) -> float:
        """What the probe's better way saved or, without a probe, all of the time. Harms, logs and
        the call list are all ranked by this."""
        return self.seconds * self.cost.share if self.is_costed else self.seconds


class Saving(NamedTuple):
    seconds: float
    measured_s: float
    """The part of that which probes back, with its 95 % interval."""
    low_s: float
    high_s: float


Met = dict[int, tuple[Any, list[Part]]]
"""By a log's row: the job, and its parts."""


def _carried_over(job: Any, group: Any, harm: str, timer: str, probes: Probes) -> Cost:
    """Return the nearest probe's cost, if that probe stands for the job in size and in speed."""
    cost = cost_of(job, group, harm, timer, probes)
    if not cost.compared:
        return cost
    nodes = job.nprocs if math.isnan(job.nodes) else job.nodes
    # A saving is multiplied by all the job's nodes, so the probe has to stand for them too.
    if nodes > probes.reach * cost.compared.nodes:
        return Cost(basis=NO_NODES if math.isnan(job.nodes) else _FEW_NODES)
    working = min(nodes, processes_in(group, timer))
    expected_s = speed.expected_s(harm, group, timer, working, cost.compared)
    faster, slower = speed.faster_and_slower(speed.took_s(harm, group, timer), expected_s)
    if max(faster, slower) > speed.ALIKE:
        return Cost(basis=_SLOWER if slower > faster else _FASTER)
    return cost


def _of_other_ranks(job: Any, groups: list[Any]) -> Iterator[Part]:
    """Yield the metadata time that the slowest rank does not show, as when one rank writes for
    long while thousands open files. A log does not keep which files those were."""
    scale = job.run_s / job.time_slowest_s if job.time_slowest_s > job.run_s else 1
    mean_s, own_s = scale * job.meta_s / job.nprocs, sum(group.meta_s for group in groups)
    if job.nprocs > 1 and mean_s > _NOTABLY_MORE * own_s:
        cost = Cost(basis="it was the time of other ranks than the slowest")
        most_files = max(groups, key=lambda group: group.files)
        yield Part("metadata", most_files, OTHER_RANKS, mean_s - own_s, cost)


def met_by_jobs(
    jobs: pd.DataFrame,
    groups: pd.DataFrame,
    probes: Probes,
    mounts: Collection[str],
    settings: Harms,
) -> Met:
    """`mounts` are the probed file system's."""
    sound = jobs.loc[~jobs["status"].isin(UNSOUND), _OF_A_JOB]
    met: Met = {job.Index: (job, []) for job in sound.itertuples()}
    elsewhere = NO_PROBES if not probes.measured else ELSEWHERE if mounts else NO_MOUNT
    groups_of = defaultdict(list)
    for group in groups[groups["row"].isin(sound.index)].itertuples():
        job, parts = met[group.row]
        groups_of[group.row].append(group)
        for harm, timer in harms_in(job, group, settings):
            if probes.measured and group.mount in mounts:
                cost = _carried_over(job, group, harm, timer, probes)
            else:
                cost = Cost(basis=obstacle(job, group, harm, timer, settings.reach) or elsewhere)
            parts.append(Part(harm, group, timer, getattr(group, timer), cost))
    for row, own in groups_of.items():
        met[row][1].extend(_of_other_ranks(met[row][0], own))
    return met


def by_harm(parts: list[Part]) -> dict[str, list[Part]]:
    harms = defaultdict(list)
    for part in parts:
        harms[part.harm].append(part)
    return harms


def saving_of(parts: list[Part]) -> Saving:
    """Add up a log's parts. Of harms in the same seconds, only the largest saving counts."""
    most: dict[tuple[int, str], float] = {}
    measured: dict[tuple[int, str], Part] = {}
    for part in (part for part in parts if part.timer != OTHER_RANKS):
        place, seconds = (part.group.Index, part.timer), part.could_save_s
        most[place] = max(most.get(place, 0), seconds)
        if part.is_costed and seconds > measured.setdefault(place, part).could_save_s:
            measured[place] = part
    bounds = (
        sum(part.seconds * getattr(part.cost, bound) for part in measured.values())
        for bound in ("share", "low", "high")
    )
    # Other ranks spent their time beside the slowest one's, so it does not add to that.
    metadata_s = sum(part.could_save_s for part in parts if part.harm == "metadata")
    return Saving(max(sum(most.values()), metadata_s), *bounds)
