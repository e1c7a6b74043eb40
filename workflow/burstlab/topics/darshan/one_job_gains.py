"""What one job would gain from each change, as far as the study's probes stand for it.

A probe's saving is carried over only if the job wrote about as fast as the probe of its own way,
and only up to the highest bandwidth that its nodes were measured to reach.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

import pandas as pd

from burstlab.base.units import KIB, MIB, counted, format_size, percent
from burstlab.bursts.selection import equivalents, speak_for_all
from burstlab.stats import intervals
from burstlab.stats.intervals import MIN_JOBS, Estimate, by_job
from burstlab.topics.darshan import speed
from burstlab.topics.darshan.costs import Cost, Probes, Scale
from burstlab.topics.darshan.one_job import Files, Job
from burstlab.topics.darshan.patterns import cost_of, harms_in, obstacle, scale_of
from burstlab.topics.darshan.settings import Harms

Sweeps = dict[str, dict[str, list[int]]]
"""Settings of experiments, as in the config."""


class Outcome(StrEnum):
    GAIN = "gain"
    OPEN = "open"
    NO_GAIN = "no gain"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Change:
    subject: str
    """What the job does, such as `small bursts`."""
    files: Files
    seconds: float
    """Of the slowest rank, on what would change."""
    cost: Cost
    action: str = ""
    striping: tuple[int, int] | None = None
    """The stripe count and size to set."""
    outcome: Outcome = Outcome.UNKNOWN
    remark: str = ""
    to_measure: Sweeps = field(default_factory=dict)


def _first(rows: pd.DataFrame, column: str) -> int:
    return int(rows[column].iloc[0])


def _round(size: float) -> int:
    return int(2 ** round(math.log2(max(size, 4 * KIB))))


def _to_measure(harm: str, files: Files, scale: Scale, reach: float) -> Sweeps:
    group, each, (nodes, processes) = files.group, _round(files.node_bytes), map(int, scale)
    # These probes have one process on each client, and must be near the job in both.
    clients = max(nodes, math.ceil(processes / reach))
    if harm == "small_bursts":
        sizes = [_round(files.burst_bytes), _round(min(group.bytes / group.writers, 256 * MIB))]
        sizes[0] *= 2 if sizes[0] < 0.9 * files.burst_bytes else 1
        sizes[1] //= 2 if sizes[1] > group.bytes / group.writers else 1
        if nodes == 1:
            return {"single_pipeline": {"burst_sizes": sizes, "processes": [processes]}}
        writers = max(round(processes / nodes), 1)
        sweep = {"clients": [nodes], "files_per_node": [writers]}
        return {"layouts": sweep | {"burst_sizes": [writers * size for size in sizes]}}
    if harm == "small_writes":
        piece = int(2 ** round(math.log2(max(files.call_bytes, 512))))
        burst = max(_round(min(files.node_bytes, 16 * MIB)), 2 * piece)
        sweep = {"clients": [max(clients, 2)], "burst_sizes": [burst], "piece_sizes": [piece]}
        return {"write_sharing": sweep}
    if harm == "write_sharing":
        return {"write_sharing": {"clients": [clients], "burst_sizes": [each]}}
    if harm == "one_rank":
        spread = {"pairs": [nodes], "burst_size": [_round(files.burst_bytes / nodes)]}
        return {
            "single_pipeline": {"burst_sizes": [_round(files.burst_bytes)]},
            "many_pairs": spread,
        }
    if harm == "metadata" and (size := group.bytes / group.files) <= reach * MIB:
        sweep = {"clients": [clients], "files_per_process": [group.files // group.writers]}
        return {
            "file_creation": sweep | {"file_size": [min(2 ** round(math.log2(max(size, 1))), MIB)]}
        }
    return {}


def _described(harm: str, files: Files, cost: Cost) -> Change:
    subjects = {
        "small_bursts": f"bursts of {format_size(files.burst_bytes)} between syncs or files",
        "write_sharing": "sharing a file",
        "stripe_count": "the stripe count",
        "one_rank": "one rank doing the writing",
        "metadata": "opening and creating files",
    }
    if harm == "small_writes":
        subjects[harm] = f"calls of {format_size(files.call_bytes)} on average"
    change = Change(subjects[harm], files, 0, cost)
    if not cost.compared:
        return change
    better = cost.compared.better
    count = _first(better, "stripe_count")
    actions = {
        "small_bursts": f"write {format_size(_first(better, 'burst_bytes'))} at a time before "
        "each sync or new file",
        "write_sharing": "write a file for each node, in place of a shared one",
        "stripe_count": f"use {counted(count, 'stripe')}",
        "one_rank": f"write from {_first(better, 'writers')} nodes, each to a file of its own",
        "metadata": "write one file for each rank",
        "small_writes": "gather the writes into contiguous blocks of "
        f"{format_size(_first(better, 'burst_bytes'))}",
    }
    size = _first(better, "stripe_bytes") if count > 1 else 0
    striping = (count, size) if harm == "stripe_count" else None
    return replace(change, action=actions[harm], striping=striping)


class Site:
    """Holds a job's files against the study's instances."""

    def __init__(self, instances: pd.DataFrame, settings: Harms, practical_size: float) -> None:
        self._settings = settings
        self._probes = Probes(instances, settings.reach)
        self._least_share = practical_size / (1 + practical_size)
        rows = instances[speak_for_all(instances) & ~instances["cached"].astype(bool)]
        self.writes = rows[rows["direction"] == "write"]
        levels = [
            (_first(own, "clients"), intervals.geometric_mean(by_job(own)))
            for _, own in self.writes.groupby(equivalents(self.writes))
        ]
        self._levels = [(clients, level) for clients, level in levels if level.jobs >= MIN_JOBS]

    def _fastest(self, nodes: int) -> Estimate:
        """The highest bandwidth that so many nodes are known to reach."""
        parts = ((min(nodes / max(clients, 1), 1), level) for clients, level in self._levels)
        scaled = (Estimate(n * own.value, n * own.low, n * own.high) for n, own in parts)
        return max(scaled, key=lambda level: level.value, default=Estimate())

    def _capped(self, change: Change, nodes: int) -> Change:
        cost, fastest = change.cost, self._fastest(nodes)
        rate = change.files.group.bytes / change.seconds
        share, low, high = (1 - rate / top for top in (fastest.value, fastest.low, fastest.high))
        if not share < cost.share:
            return change
        top = f"the most that was measured for {counted(nodes, 'node')}"
        top += f", {format_size(fastest.value)}/s"
        if low <= 0 or share < self._least_share:
            why = f"the probes saved {percent(cost.share)}, but that would take more than {top}"
            wider = {"many_pairs": {"pairs": [nodes]}} if nodes > 1 else {}
            wider = wider or {"fan_out": {"processes": [change.files.writers_per_node]}}
            return replace(change, cost=Cost(basis=why), to_measure=wider)
        capped = Cost(share, min(low, cost.low), min(high, cost.high), cost.basis)
        return replace(change, cost=capped, remark=f"The gain is held to {top}.")

    def weighed(
        self, change: Change, took_s: float, expected_s: list[float], nodes: int | None
    ) -> Change:
        """Give a costed change its outcome. The job `took_s` for what the probes would have done in
        `expected_s`. `nodes` would write after it; None if it is not about bandwidth."""
        faster, slower = speed.faster_and_slower(took_s, expected_s)
        if max(faster, slower) > speed.ALIKE:
            why = (
                f"the job took {slower:,.1f} times as long as probes that wrote the same way, so "
                "something else held it back, such as other users or the size of its calls"
                if slower > faster
                else f"the job was {faster:,.1f} times as fast as probes that wrote the same way "
                "and synced, so its writes may have ended in a cache, or met more targets"
            )
            return replace(change, cost=Cost(basis=why), to_measure={})
        if change.cost.high < self._least_share:
            return replace(change, outcome=Outcome.NO_GAIN, to_measure={})
        if nodes and math.isnan((change := self._capped(change, nodes)).cost.share):
            return change
        shown = change.cost.low > 0 and change.cost.share >= self._least_share
        return replace(change, outcome=Outcome.GAIN if shown else Outcome.OPEN, to_measure={})

    def _harm(self, job: Any, harm: str, files: Files, timer: str) -> Change:
        met, reach = (job, files.group, harm, timer), self._settings.reach
        cost, seconds = cost_of(*met, self._probes), getattr(files.group, timer)
        change = replace(_described(harm, files, cost), seconds=seconds)
        if obstacle(*met, reach):
            return change
        if not cost.compared:
            return replace(change, to_measure=_to_measure(harm, files, scale_of(*met), reach))
        expected_s = speed.expected_s(harm, files.group, timer, files.nodes, cost.compared)
        nodes = {"metadata": None, "one_rank": int(job.nodes)}.get(harm, files.nodes)
        return self.weighed(change, speed.took_s(harm, files.group, timer), expected_s, nodes)

    def changes(self, job: Job, files: Files, with_layout: bool = True) -> Iterator[Change]:
        """What these files meet. Without `with_layout`, sharing and striping are left to others."""
        for harm, timer in harms_in(job.row, files.group, self._settings):
            if timer != "read_s" and (with_layout or harm not in ("write_sharing", "stripe_count")):
                yield self._harm(job.row, harm, files, timer)
