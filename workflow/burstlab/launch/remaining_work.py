"""What is left to measure, and what stands in its way."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field

from burstlab.base.errors import UserError
from burstlab.design import forecast
from burstlab.design.base import Site
from burstlab.design.cost import Schedule, Spent, schedule, slot_of
from burstlab.design.planner import rehearse
from burstlab.design.refusals import refusals
from burstlab.design.site import obstacles, survey
from burstlab.design.study import Study
from burstlab.design.tiers import other_tiers
from burstlab.design.workload_checks import unfit
from burstlab.formats.unusable import skipped_targets
from burstlab.launch.earlier_scope import scope_refusals
from burstlab.launch.launcher import launcher_words
from burstlab.launch.mpi import mpi_refusals
from burstlab.launch.preflight.capacity import capacity
from burstlab.launch.submission import request_for
from burstlab.ledger.inventory import Inventory
from burstlab.ledger.spending import spent_by
from burstlab.machine.filesystems.hung import unless_hung
from burstlab.machine.schedulers.registry import SCHEDULERS

_RANKS_ON_ANY_HOST = 64


@dataclass(frozen=True)
class RemainingWork:
    schedule: Schedule
    """The most that may be measured."""
    skipped: dict[str, str] = field(default_factory=dict)
    skipped_targets: list[str] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)
    spent: Spent = field(default_factory=Spent)
    expected: Schedule | None = None
    """If some of it adapts."""
    site: Site | None = None
    """If anything is missing."""


def remaining_work(study: Study, inventory: Inventory, scheduler: str | None = "") -> RemainingWork:
    """Plan what is missing. `scheduler` is empty for a local run, and None if it is not known."""
    if not (missing := inventory.missing(study.wanted(), study.selection)):
        # A finished study needs no file system to look at.
        return RemainingWork(Schedule({}, []))
    storage, site = survey(study)
    skipped = obstacles(study, site)
    plan = schedule(study, site, [key for key in missing if key.experiment not in skipped])
    for job in plan.jobs:
        rehearse(study, site, job.keys, job.clients)
    spent = spent_by(study, inventory)
    # An adaptive survey stops at the budget, so only its next run has to fit.
    least = forecast.next_only(study, site, plan)
    reasons = unless_hung(study.probed_paths, lambda: list(refusals(study, storage, least, spent)))
    if workloads := sorted(least.costs.keys() & study.config.workloads.keys()):
        mistakes = [
            f"`workloads.{n}`: {why}" for n in workloads for why in unfit(study, n, storage, site)
        ]
        room = unless_hung(study.probed_paths, lambda: list(capacity(storage, least)))
        lacking = [own for own in room if own.status == "failed" and own.subject != "space"]
        reasons = [*mistakes[:1], *reasons, *(f"{own.subject}: {own.detail}" for own in lacking)]
    reasons += scope_refusals(study, inventory, storage, site, plan.keys)
    if scheduler != "":
        reasons += _batch_refusals(study, plan)
    if plan.jobs and scheduler is not None:
        reasons += mpi_refusals(study.config, scheduler)
        if not scheduler:
            reasons += _local_refusals(study, plan)
        elif not shutil.which(program := SCHEDULERS[scheduler].SUBMIT_PROGRAM):
            fix = "run this on a login node, or choose another --profile"
            reasons.append(f"{program} is not on PATH; {fix}")
    left_out = skipped_targets(site.unusable) + other_tiers(site)
    expected = forecast.expected(study, site, plan) if least.shares else None
    most = forecast.greatest(study, site, plan)
    return RemainingWork(most, skipped, left_out, reasons, spent, expected, site)


def _batch_refusals(study: Study, plan: Schedule) -> Iterator[str]:
    settings = study.config.scheduler
    for clients, ranks, seconds in sorted({(j.clients, j.processes, j.seconds) for j in plan.jobs}):
        if ranks > (cores := settings.cores_per_node or ranks):
            cause = (
                f"a job has {ranks:,} processes a node, and `scheduler.cores_per_node` is {cores}"
            )
            yield f"{cause}; lower `clients.processes_per_node`"
            return
        try:
            request_for(settings, "", study.work, slot_of(study, clients, seconds, False), ranks)
        except UserError as error:
            yield str(error)
            return


def _local_refusals(study: Study, plan: Schedule) -> Iterator[str]:
    try:
        if study.config.launch.launcher:
            launcher_words(study.config.launch, "", 1, 1)
    except UserError as error:
        yield str(error)
    ranks = max(job.clients * job.processes for job in plan.jobs)
    room = max(_RANKS_ON_ANY_HOST, 2 * (os.cpu_count() or 1))
    fix, settings = "use --profile slurm or --profile pbs, or", study.config.scheduler
    if ranks > room and not study.config.launch.launcher:
        cause = f"the plan would start {ranks:,} processes on this one host"
        yield f"{cause}; {fix} lower the numbers under `clients`"
    elif settings.account or settings.queue or settings.queues:
        cause = "the config names a scheduler's account or queue"
        yield f"{cause}, but this would measure from this one host; {fix} remove those keys"


def jobs_to_measure(study: Study, inventory: Inventory) -> dict[str, list[str]]:
    """Return each job's runs as `experiment/design/number`, and create no directory."""
    if not (missing := inventory.missing(study.wanted(), study.selection)):
        return {}
    site = survey(study, create=False)[1]
    skipped = obstacles(study, site)
    jobs = schedule(study, site, [key for key in missing if key.experiment not in skipped]).jobs
    return {
        f"job{number}": [f"{key.experiment}/{key.design}/{key.run}" for key in job.keys]
        for number, job in enumerate(jobs, 1)
    }
