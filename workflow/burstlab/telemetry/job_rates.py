"""Each job's rates on each target during a span, from the running totals of job_stats."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from burstlab.base.units import KIB
from burstlab.telemetry.clock import EARLIEST_S
from burstlab.telemetry.reduce import LONGEST_STEP_S
from burstlab.telemetry.series import Floats
from burstlab.telemetry.snapshots import COUNTERS, Snapshots, Table

FORGOTTEN_S = 600
"""Lustre's default `job_cleanup_interval`: a job that is idle for longer leaves the list."""
LEAST_COVERED = 0.5
"""The share of a span that a target's listings must cover."""
REQUEST_BYTES = 64 * KIB
"""In ranking jobs, a request counts as at least this much: small ones load a target too."""
SLACK_S = 2.0
"""Clocks that are in step may differ by this much, and older servers give whole seconds."""
Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Rates:
    jobs: pd.DataFrame
    """`target`, `job`, the `COUNTERS` per second, and `over_s`: the longest time over which one of
    its amounts had to be taken as steady."""
    targets: pd.DataFrame
    """By name, for those that are covered: the `covered` share of the span, and whether a job may
    have been `forgotten` before it was listed."""


def _greatest(counts: Table, values: Floats, listings: int) -> Floats:
    """Return each listing's greatest value, or -inf."""
    greatest = np.full(listings, -np.inf)
    np.fmax.at(greatest, counts["listing"], values)
    return greatest


def _any(counts: Table, flags: Flags, listings: int) -> Flags:
    return np.bincount(counts["listing"][flags], minlength=listings) > 0


def _continues(listings: Table, counts: Table, paired: Flags) -> Flags:
    """Return which counts go on from the row before. They are by target, job and time."""
    at, before = counts["listing"], np.roll(counts, 1)
    target, time = listings["target"][at], listings["time"][at]
    same = (target == np.roll(target, 1)) & (counts["job"] == before["job"])
    same &= (at > before["listing"]) & paired[at]
    fell = same & np.any([counts[name] < before[name] for name in COUNTERS], axis=0)
    undated = np.isnan(counts["first"]) & np.isnan(before["first"])
    recent = time - before["last"] < FORGOTTEN_S
    # Many sites clear the lists after reading them. Without `start_time` that shows only in a job
    # that fell too soon to have been forgotten, and a job that stood still disproves it.
    still = same & (counts["last"] == before["last"]) & ~fell
    cleared = _any(counts, fell & undated & recent, len(listings))
    cleared &= ~_any(counts, still, len(listings))
    # A list that changes while it is read can miss a job.
    follows = undated & ((at == before["listing"] + 1) | recent) & ~cleared[at]
    continues: Flags = same & ~fell & (follows | (counts["first"] == before["first"]))
    return continues


def rates_of(snapshots: Snapshots, start: float, end: float) -> Rates:
    """Return the rates over as much of the span as is covered. Listings are by target and time.

    What a job did between two listings is spread evenly from its first request there to its last.
    A listing with none before it gives means since each job's `start_time`, if it has those.
    """
    listings, counts, size = snapshots.listings, snapshots.counts, len(snapshots.listings)
    counts = counts[np.lexsort((counts["listing"], counts["job"]))]
    at, before, times = counts["listing"], np.roll(counts, 1), listings["time"]
    paired = np.diff(listings["target"].astype(int), prepend=-1) == 0
    paired &= times - np.roll(times, 1) <= LONGEST_STEP_S
    continues = _continues(listings, counts, paired)
    amounts = {name: counts[name] - np.where(continues, before[name], 0) for name in COUNTERS}

    # A server's times are used only if they fit ours. Some releases count from the boot.
    latest = _greatest(counts, counts["last"], size)
    moved = _greatest(counts, np.where(amounts["operations"] > 0, counts["last"], np.nan), size)
    in_step = (latest <= times + SLACK_S) & (latest > EARLIEST_S)
    in_step &= ~paired | np.isinf(moved) | (moved >= np.roll(times, 1) - SLACK_S)

    # The oldest job shows how long a list has gone without being cleared.
    oldest = -_greatest(counts, -counts["first"], size)
    since = np.where(paired, np.roll(times, 1), np.where(in_step, oldest, np.inf))
    since = np.maximum(since, times - LONGEST_STEP_S)
    seconds = (np.minimum(times, end) - np.maximum(since, start)).clip(0) * listings["live"]
    # Such means are a last resort.
    between = np.bincount(listings["target"], seconds * paired)[listings["target"]]
    seconds[~paired & (between >= LEAST_COVERED * (end - start))] = 0

    earlier = np.where(latest >= np.roll(latest, 1), np.roll(latest, 1), -np.inf)[at] - SLACK_S
    lifelong = ~continues & (~paired[at] | (np.fmin(counts["first"], counts["last"]) < earlier))
    shift = np.where(in_step | np.isinf(latest), 0, times - latest)[at]
    first, last = counts["first"] + shift, counts["last"] + shift
    low = np.where(continues, times[before["listing"]], since[at])
    low = np.where(lifelong, np.fmin(first, last), np.where(in_step[at], np.fmax(low, first), low))
    high = np.where(in_step[at] | lifelong, last + (last % 1 == 0), np.inf)
    high = np.minimum(high, times[at])
    low = np.minimum(low, high - 1e-3)
    begin = np.where(lifelong, np.maximum(since[at], start), start)
    share = (np.minimum(high, end) - np.maximum(low, begin)).clip(0) / (high - low)
    share[lifelong & (np.isnan(first) | (seconds[at] == 0))] = 0

    forgotten = (seconds > 0) & (times - np.maximum(since, start) > FORGOTTEN_S * 1.1)
    targets = pd.DataFrame({"seconds": seconds, "forgotten": forgotten})
    targets = targets.groupby(listings["target"]).agg({"seconds": "sum", "forgotten": "any"})
    targets = targets[targets["seconds"] >= LEAST_COVERED * (end - start)]
    target = listings["target"][at]
    used = (share > 0) & (amounts["operations"] > 0) & np.isin(target, targets.index)
    columns = {"target": target, "job": counts["job"], "over_s": high - low}
    columns |= {name: amount * share for name, amount in amounts.items()}
    rows = pd.DataFrame({name: values[used] for name, values in columns.items()})
    sums = dict.fromkeys(COUNTERS, "sum") | {"over_s": "max"}
    jobs = rows.groupby(["target", "job"], as_index=False).agg(sums)
    jobs[list(COUNTERS)] = jobs[list(COUNTERS)].div(jobs["target"].map(targets["seconds"]), axis=0)
    names = np.array(snapshots.targets, object)
    jobs["target"], jobs["job"] = (
        names[jobs["target"]],
        np.array(snapshots.jobs, object)[jobs["job"]],
    )
    targets = targets.assign(covered=targets["seconds"] / (end - start))
    return Rates(jobs, targets.set_axis(names[targets.index])[["covered", "forgotten"]])


def busiest_first(jobs: pd.DataFrame) -> pd.DataFrame:
    weight = np.maximum(jobs["read"] + jobs["written"], jobs["operations"] * REQUEST_BYTES)
    return jobs.assign(weight=weight).sort_values(["weight", "job"], ascending=[False, True])
