"""The harms that a log shows in each group of its files, and which probe may cost each."""

import math
from collections.abc import Iterator
from typing import Any

from burstlab.topics.darshan.costs import Cost, Probes
from burstlab.topics.darshan.format import SMALL_CALL
from burstlab.topics.darshan.needs import NO_NODES
from burstlab.topics.darshan.settings import Harms

HARMS = {
    "one_rank": "one rank doing all I/O",
    "small_bursts": "small bursts",
    "write_sharing": "write sharing",
    "stripe_count": "a bad stripe count",
    "metadata": "metadata",
    "small_writes": "small writes",
    "small_reads": "small reads",
    "read_before_write": "reads before writes",
    "slow_reads": "slow reads",
    "long_reads": "long reading",
}
"""Of two with the same hours, the earlier one ranks first."""
_FEW_TARGETS, _CROWD, _WIDE = 4, 128, 4
_ONE_RANK_SHARE, _FEWEST_PROCESSES = 0.9, 4
_MANY_CALLS = 8
"""For each file or reader. A small file takes a few calls however it is read."""
_BUSY_NODE = 10
"""A node that reads this many times `slow_read` is not slow, whatever each process gets."""
_LONG_READING = 0.1
"""Of the run."""


def through_mpiio(job: Any) -> bool:
    """Whether it wrote so. MPI-IO may write far more than it is given, when it fills gaps."""
    opened = job.bytes_written_mpiio + job.bytes_written_hdf5 + job.bytes_written_pnetcdf
    return bool(min(opened, 10 * job.mpiio_bytes_written) >= job.posix_bytes_written / 2 > 0)


def is_too_wide(group: Any) -> bool:
    stripes = group.stripe_count
    return bool(stripes >= _WIDE and group.bytes / group.files < stripes * group.stripe_bytes / 2)


def _is_too_narrow(group: Any, large_file: int) -> bool:
    stripes = group.stripe_count
    crowded = group.files * stripes < _FEW_TARGETS or group.writers_per_file > _CROWD * stripes
    return bool(stripes and group.bytes / group.files >= large_file and crowded)


def _of_writing(group: Any, settings: Harms) -> Iterator[str]:
    burst = group.bytes / group.bursts
    # A writer's only burst cannot be made larger.
    if burst < settings.small_burst and group.bursts >= 2 * group.writers:
        yield "small_bursts"
    if group.shared:
        yield "write_sharing"
    if is_too_wide(group) or _is_too_narrow(group, settings.large_file):
        yield "stripe_count"
    if group.bytes < min(SMALL_CALL, burst / 2) * group.writes:
        yield "small_writes"


def _of_reading(job: Any, group: Any, settings: Harms) -> str:
    """Return the first harm that fits, or nothing."""
    unasked = through_mpiio(job) and job.mpiio_bytes_read < job.mpiio_bytes_written / 10
    if unasked and group.reads >= group.writes / 2 > 0:
        return "read_before_write"
    many = group.reads >= _MANY_CALLS * max(group.files, group.readers)
    if many and group.bytes_read < SMALL_CALL * group.reads:
        return "small_reads"
    rate, readers = group.bytes_read / group.read_s, max(group.readers, 1)
    busy_nodes = rate >= _BUSY_NODE * settings.slow_read * job.nodes
    if rate < settings.slow_read * readers and not busy_nodes:
        return "slow_reads"
    return "long_reads" if group.reading_share >= _LONG_READING else ""


def harms_in(job: Any, group: Any, settings: Harms) -> Iterator[tuple[str, str]]:
    """Yield each harm, with the one of `TIMERS` whose time it concerns."""
    alone = job.nprocs >= _FEWEST_PROCESSES and job.busiest_rank_share >= _ONE_RANK_SHARE
    if group.bytes and group.write_s > 0:
        for harm in _of_writing(group, settings):
            yield harm, "write_s"
        if alone and group.writers == 1:
            yield "one_rank", "write_s"
    if group.read_s > 0:
        harm, by_one = _of_reading(job, group, settings), alone and group.readers == 1
        if harm and not (by_one and harm == "long_reads"):
            yield harm, "read_s"
        # Reads that the program never asked for should go, not be spread.
        if by_one and harm != "read_before_write":
            yield "one_rank", "read_s"
    if group.meta_s > 0:
        yield "metadata", "meta_s"


def processes_in(group: Any, timer: str) -> float:
    return float(max(group.readers, 1) if timer == "read_s" else group.writers)


def scale_of(job: Any, group: Any, harm: str, timer: str) -> tuple[float, float]:
    """Return the nodes and processes that a probe has to stand for. The nodes may be unknown."""
    if harm == "one_rank":
        return job.nodes, job.nodes
    processes = group.writers_per_file if harm == "write_sharing" else processes_in(group, timer)
    # Only the aggregators of a collective write are seen to write, but all nodes take part.
    gathered = group.shared or group.bytes >= job.bytes_written / 2
    if timer == "write_s" and gathered and through_mpiio(job):
        return job.nodes, max(processes, job.nodes)
    return (1 if processes == 1 else min(job.nodes, processes)), processes


def obstacle(job: Any, group: Any, harm: str, timer: str, reach: float) -> str:
    """Return why no probe could ever cost this, or nothing."""
    if harm in ("read_before_write", "slow_reads", "long_reads"):
        return "no probe compares that with a better way"
    if harm == "metadata" and not (group.bytes and group.files >= 2 * group.writers):
        return "the time did not go on creating several files a process"
    nodes, processes = scale_of(job, group, harm, timer)
    if harm in ("write_sharing", "one_rank") and nodes == 1:
        return "the job had one node, and the probes compare several"
    any_processes = harm == "small_bursts" or (harm == "stripe_count" and not group.shared)
    if not any_processes and processes > reach**2 * nodes:
        return "the job had many processes on a node, and the probes of that have one"
    return ""


def cost_of(job: Any, group: Any, harm: str, timer: str, probes: Probes) -> Cost:
    """Cost a harm that was met on the probed file system."""
    if reason := obstacle(job, group, harm, timer, probes.reach):
        return Cost(basis=reason)
    scale = nodes, _ = scale_of(job, group, harm, timer)
    if math.isnan(nodes):
        return Cost(basis=NO_NODES)
    if timer == "read_s":
        if harm == "one_rank":
            return probes.one_rank("read", nodes, group.bytes_read / group.files)
        call, each = group.bytes_read / group.reads, group.bytes_read / nodes
        return probes.small_calls("read", group.readers > group.files, scale, call, each)
    burst = group.bytes / group.bursts
    each = burst * group.writers / nodes
    if harm == "small_bursts":
        return probes.small_bursts(scale, burst, group.bytes / group.writers)
    if harm == "small_writes":
        return probes.small_calls("write", group.shared, scale, group.bytes / group.writes, each)
    if harm == "write_sharing":
        return probes.write_sharing(scale, burst * group.writers_per_file / nodes)
    if harm == "stripe_count":
        return probes.stripe_count(group.shared, scale, each, group.stripe_count)
    if harm == "one_rank":
        return probes.one_rank("write", nodes, burst)
    return probes.metadata(scale, group.files / group.writers, group.bytes / group.files)
