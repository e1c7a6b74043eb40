"""Each log's time in the harms that it met, with what a change could save of it."""

import math
from collections import defaultdict
from collections.abc import Collection
from typing import Any, NamedTuple

import pandas as pd

from burstlab.topics.darshan.costs import Cost, Probes
from burstlab.topics.darshan.jobs import UNSOUND
from burstlab.topics.darshan.needs import ELSEWHERE, NO_MOUNT, NO_NODES, NO_PROBES
from burstlab.topics.darshan.patterns import cost_of, harms_in, obstacle
from burstlab.topics.darshan.settings import Harms

_OF_A_JOB = [
    *("job", "start", "nprocs", "nodes", "nodes_from", "run_s", "time_slowest_s", "status"),
    *("busiest_rank_share", "bytes_written", "posix_bytes_written"),
    *("mpiio_bytes_read", "mpiio_bytes_written", "mpiio_time_slowest_s"),
    *("bytes_written_mpiio", "bytes_written_hdf5", "bytes_written_pnetcdf"),
]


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


def _for_all_nodes(job: Any, group: Any, harm: str, timer: str, probes: Probes) -> Cost:
    """A saving is multiplied by all the job's nodes, so the probe has to stand for them too."""
    cost = cost_of(job, group, harm, timer, probes)
    nodes = job.nprocs if math.isnan(job.nodes) else job.nodes
    if not cost.compared or nodes <= probes.reach * cost.compared.nodes:
        return cost
    if math.isnan(job.nodes):
        return Cost(basis=NO_NODES)
    return Cost(
        basis="only a few of the job's nodes did that, and no probe has the rest beside them"
    )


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
    for group in groups[groups["row"].isin(sound.index)].itertuples():
        job, parts = met[group.row]
        for harm, timer in harms_in(job, group, settings):
            if probes.measured and group.mount in mounts:
                cost = _for_all_nodes(job, group, harm, timer, probes)
            else:
                cost = Cost(basis=obstacle(job, group, harm, timer, settings.reach) or elsewhere)
            parts.append(Part(harm, group, timer, getattr(group, timer), cost))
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
    for part in parts:
        place, seconds = (part.group.Index, part.timer), part.could_save_s
        most[place] = max(most.get(place, 0), seconds)
        if part.is_costed and seconds > measured.setdefault(place, part).could_save_s:
            measured[place] = part
    bounds = (
        sum(part.seconds * getattr(part.cost, bound) for part in measured.values())
        for bound in ("share", "low", "high")
    )
    return Saving(sum(most.values()), *bounds)
