"""What runs will cost, and how they are packed into jobs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from random import Random

from burstlab.design.base import Site
from burstlab.design.configured import Design
from burstlab.design.planner import one_round, shape_of
from burstlab.design.queues import SPARE_S, Slot, fitting_slot, slot_for
from burstlab.design.study import Study
from burstlab.formats.plan import RANDOM, Instance, RunKey, Work

LAUNCH_S = 5.0
INSTANCE_OVERHEAD_S = 0.05
_CREATION_S = 0.01
_WAITING_CALL_S, _ENTRIES_PER_S = 0.001, 10_000
"""Assumed of a workload: a call that waits for a server, and what all processes get together."""
WALLTIME_SHARE = 0.5
"""Estimates are rough, so jobs are filled only this far."""
USABLE_SHARE = 0.8
"""Of a walltime. A job keeps the rest for saving its results."""
_MARGIN = 3


@dataclass(frozen=True)
class RunCost:
    sweep: tuple[Instance, ...]
    """One round, as an example."""
    instances: int
    clients: int
    processes: int
    bytes_written: int
    peak_bytes: int
    seconds: float

    @property
    def peak_files(self) -> int:
        """The most inodes at one time. Each stripe of a burst's file counts as one."""
        return max(
            instance.file_count
            if instance.work
            else sum((len(file.targets) or 1) + instance.creates for file in instance.files)
            for instance in self.sweep
        )


@dataclass(frozen=True)
class JobCost:
    keys: tuple[RunKey, ...]
    clients: int
    processes: int
    seconds: float
    idle_nodes: int = 0
    """Asked for only because no queue takes a smaller job."""

    @property
    def node_hours(self) -> float:
        return (self.clients + self.idle_nodes) * self.seconds / 3600


@dataclass(frozen=True)
class Spent:
    node_hours: float = 0
    bytes_written: int = 0


def bytes_by_target(instance: Instance) -> dict[str, float]:
    """The load on each chosen target. A file that may land anywhere counts under its number."""
    load: dict[str, float] = defaultdict(float)
    alike: dict[tuple[str, ...], int] = defaultdict(int)  # Thousands of files may share targets.
    for writer in instance.writers:
        if targets := instance.files[writer.file].targets:
            alike[targets] += writer.bytes
        else:
            load[f"\0{writer.file}"] += writer.bytes
    for targets, size in alike.items():
        share = size / len(targets)
        for target in targets:
            load[target] += share
    return load


def _work_seconds(instance: Instance, work: Work, moving_s: float) -> float:
    """`moving_s` is what the bytes of one phase take."""
    waits = work.entry or instance.direct or instance.piece_bytes or work.access == RANDOM
    whole_s = max(moving_s, work.calls * _WAITING_CALL_S if waits else 0)
    if work.entry:
        whole_s = max(whole_s, instance.file_count / _ENTRIES_PER_S)
    phase_s = min(whole_s, work.duration_s or whole_s)
    if work.entry:  # Creating and deleting take their time, whether or not they are timed.
        making_s = phase_s if "create" in work.operations else whole_s
        return len({*work.operations} - {"create", "delete"}) * phase_s + 2 * making_s
    filling_s = whole_s if instance.piece_bytes else moving_s
    filling_s = 0 if "write" in work.operations else min(filling_s, work.fill_s or filling_s)
    return len(work.operations) * phase_s + filling_s


def written_by(instance: Instance) -> int:
    """Return the most that it writes, with what is written in order to be read."""
    read_share = instance.work.read_share if instance.work else 0
    return round(instance.bytes * (2 - read_share)) if read_share else instance.bytes


def instance_seconds(instance: Instance, bytes_per_s: float) -> float:
    by_client: dict[int, int] = defaultdict(int)
    for writer in instance.writers:
        by_client[writer.client] += writer.bytes
    busiest = max(*by_client.values(), *bytes_by_target(instance).values())
    if instance.work:
        return INSTANCE_OVERHEAD_S + _work_seconds(instance, instance.work, busiest / bytes_per_s)
    passes = 2 if instance.direction == "read" else 1  # What is read is written first.
    beside = INSTANCE_OVERHEAD_S + instance.compute_s + instance.creates * _CREATION_S
    beside += 2 * instance.quiet_s
    return max(passes * busiest / bytes_per_s + beside, instance.lasts_s)


def run_cost(design: Design, site: Site, bytes_per_s: float) -> RunCost:
    sweep = one_round(design, site, Random(0))
    rounds, sizes = design.rounds, [instance.bytes for instance in sweep]
    seconds = rounds * sum(instance_seconds(instance, bytes_per_s) for instance in sweep)
    instances, written = rounds * len(sweep), rounds * sum(map(written_by, sweep))
    return RunCost(tuple(sweep), instances, *shape_of(sweep), written, max(sizes), seconds)


@dataclass(frozen=True)
class Schedule:
    """The jobs that would measure some runs."""

    costs: dict[str, RunCost]
    """Of one run of each experiment that has any."""
    jobs: list[JobCost]
    shares: dict[RunKey, float] = field(default_factory=dict)
    """Of its experiment's cost, for each run that adapts."""

    @property
    def keys(self) -> list[RunKey]:
        return [key for job in self.jobs for key in job.keys]

    @property
    def bytes_written(self) -> int:
        return sum(self.written_by(key) for key in self.keys)

    def written_by(self, key: RunKey) -> int:
        whole = self.costs[key.experiment].bytes_written
        return round(whole * self.shares[key]) if key in self.shares else whole

    @property
    def peak_bytes(self) -> int:
        """Jobs never overlap, and each instance's files go before the next one's come."""
        return max((cost.peak_bytes for cost in self.costs.values()), default=0)

    @property
    def peak_files(self) -> int:
        return max((cost.peak_files for cost in self.costs.values()), default=0)

    @property
    def node_hours(self) -> float:
        return sum(job.node_hours for job in self.jobs)


def schedule(study: Study, site: Site, keys: Sequence[RunKey]) -> Schedule:
    """Pack `keys` into jobs. Two runs of an experiment never share one: jobs are the samples."""
    rate = study.config.budget.assumed_bandwidth
    experiments = dict.fromkeys(key.experiment for key in keys)
    costs = {name: run_cost(study.designs[name], site, rate) for name in experiments}
    by_number = groupby(sorted(keys, key=lambda key: int(key.run)), lambda key: key.run)
    jobs = [job for _, of_number in by_number for job in _pack(study, list(of_number), costs)]
    return Schedule(costs, [_with_idle_nodes(study, job) for job in jobs])


def _with_idle_nodes(study: Study, job: JobCost) -> JobCost:
    needed_s = job.seconds / USABLE_SHARE
    slot = slot_for(study.config.scheduler, job.clients, needed_s, needed_s)
    return replace(job, idle_nodes=slot.nodes - job.clients) if slot else job


def slot_of(study: Study, clients: int, seconds: float, is_retry: bool) -> Slot:
    """Return where to queue a job with that estimate, or raise UserError.

    A short job starts sooner. A second try gets all the time that the config and the queue allow.
    """
    longest_s = study.config.launch.walltime
    wanted_s = longest_s if is_retry else min(_MARGIN * seconds + SPARE_S, longest_s)
    return fitting_slot(study.config.scheduler, clients, seconds / USABLE_SHARE, wanted_s)


def _longest_s(study: Study, clients: int) -> float:
    longest_s = study.config.launch.walltime
    slot = slot_for(study.config.scheduler, clients, 0, longest_s)
    return slot.walltime_s if slot else longest_s


def _pack(study: Study, keys: list[RunKey], costs: dict[str, RunCost]) -> list[JobCost]:
    most_idle = study.config.scheduler.idle_node_hours
    jobs: list[JobCost] = []
    for key in sorted(keys, key=lambda key: -costs[key.experiment].clients):
        cost = costs[key.experiment]
        for place, job in enumerate(jobs):
            idle_node_hours = (job.clients - cost.clients) * cost.seconds / 3600
            limit_s = WALLTIME_SHARE * _longest_s(study, job.clients)
            if job.seconds + cost.seconds <= limit_s and idle_node_hours <= most_idle:
                processes = max(job.processes, cost.processes)
                seconds = job.seconds + cost.seconds
                jobs[place] = JobCost((*job.keys, key), job.clients, processes, seconds)
                break
        else:
            jobs.append(JobCost((key,), cost.clients, cost.processes, LAUNCH_S + cost.seconds))
    return jobs
