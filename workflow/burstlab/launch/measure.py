"""One job from start to end: claim it with a frozen plan, launch its runs, close it."""

import math
import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import tzlocal

from burstlab import __version__
from burstlab.base import project
from burstlab.base.errors import Say, UserError
from burstlab.base.space import error_message, is_full, no_space
from burstlab.config.launch import Launch
from burstlab.config.model import check_timezone
from burstlab.design.cost import Schedule, schedule, slot_of
from burstlab.design.forecast import next_only
from burstlab.design.planner import freeze
from burstlab.design.refusals import over_budget
from burstlab.design.site import obstacles, survey
from burstlab.design.study import Study
from burstlab.formats.plan import RunKey
from burstlab.launch import alternatives
from burstlab.launch.adapting import due, frozen_policies
from burstlab.launch.application import launch_application
from burstlab.launch.launcher import launcher_template
from burstlab.launch.nodes import settle
from burstlab.launch.ranks import launch_probe
from burstlab.launch.runtime import Runtime
from burstlab.ledger import job_secrets, jobs
from burstlab.ledger.inventory import Inventory
from burstlab.ledger.scan import take_inventory
from burstlab.ledger.spending import spent_by
from burstlab.probe.watch import usable_time

_WAIT_S = 2.0


class NothingMissing(Exception):
    """Every run asked for is on disk."""


def delay_before_next(study: Study) -> float:
    """Return what is left of `scheduler.spacing` since the last job that went well."""
    latest_first = reversed(jobs.list_jobs(study.measurements))
    endings = (job.ending() for job in latest_first if not job.searches)
    last = next((ending["at"] for ending in endings if ending and not ending["failure"]), 0)
    return max(float(last) + study.config.scheduler.spacing - time.time(), 0)


def _local_timezone() -> str:
    try:
        return check_timezone(tzlocal.get_localzone_name() or "")
    except (LookupError, ValueError, OSError):
        return ""


def made_with(runtime: Runtime, launcher: str) -> dict[str, Any]:
    """Return the part of a plan's provenance that the machine which submits it knows."""
    return {
        "burstlab": __version__,
        "commit": project.commit(),
        "timezone": _local_timezone(),
        **runtime.provenance(),
        "launcher": launcher,
    }


def _affordable_s(study: Study, inventory: Inventory, cost: Schedule, nodes: int) -> float:
    """Return how long the budget lets a job run. Raise UserError if it is too little."""
    spent = spent_by(study, inventory)
    if reason := next(over_budget(study, cost, spent, "the next job"), ""):
        raise UserError(reason)
    return ((study.config.budget.node_hours or math.inf) - spent.node_hours) * 3600 / nodes


def claim_next(
    study: Study, keys: Sequence[RunKey], scheduler: str = "", command: str = ""
) -> jobs.Job | None:
    """Claim a job for those of `keys` that no attempt satisfies; None if another job is in the way.

    `command` tells the jobs of one `burstlab run` from earlier ones.
    """
    earlier = jobs.list_jobs(study.measurements)
    if jobs.running_job(study.folder):
        return None
    # Looked up between two jobs: if the claim succeeds, nothing was measured in the meantime.
    inventory = take_inventory(study.folder)
    done = inventory.satisfied()
    missing = due(study, inventory, [key for key in keys if key not in done])
    if not missing:
        raise NothingMissing
    jobs.clear_leftovers(earlier)
    number = earlier[-1].number + 1 if earlier else 1
    config, runtime = study.config, Runtime.load(study.folder)
    storage, site = survey(study)
    skipped = obstacles(study, site)
    if barred := [key.experiment for key in missing if key.experiment in skipped]:
        raise UserError(f"{barred[0]} can no longer be measured: {skipped[barred[0]]}")
    provenance = made_with(runtime, launcher_template(config.launch, scheduler))
    provenance |= frozen_policies(study, missing)
    name = jobs.new_job_name(number)
    plan = freeze(study, storage, site, missing, name, provenance, not scheduler)
    if tried := [job.runs for job in inventory.jobs if not set(job.runs).isdisjoint(missing)]:
        # The first unfinished run is the one that the last try stopped at. It goes last, so that
        # it cannot starve the others.
        order = [key for key in tried[-1] if key in missing]
        place = {key: number for number, key in enumerate(order[1:] + order[:1])}
        plan = replace(plan, runs=tuple(sorted(plan.runs, key=lambda run: place.get(run.key, -1))))
    cost = next_only(study, site, schedule(study, site, missing))
    nodes, walltime_s = plan.clients, plan.walltime_s
    if scheduler:
        slot = slot_of(study, nodes, sum(job.seconds for job in cost.jobs), is_retry=bool(tried))
        nodes, walltime_s = slot.nodes, slot.walltime_s
    plan = replace(plan, walltime_s=min(walltime_s, _affordable_s(study, inventory, cost, nodes)))
    job_secrets.refuse_masked(plan, config.launch.launcher or "")
    record = {
        "skipped": skipped,
        "command": command,
        "scheduler": scheduler,
        "nodes": nodes,
        "walltime_s": plan.walltime_s,
        "cut_to_budget": plan.walltime_s < walltime_s,
        "launch": config.launch.model_dump(mode="json"),
        "runtime": asdict(runtime),
    }
    study.keep_custom_experiments()
    return jobs.claim(study.measurements, number, plan, record)


def _launch_all(job: jobs.Job) -> str:
    """Launch the probe, then each application. Return the reason for a run that gives none."""
    began = time.monotonic()
    plan, record = job_secrets.restore(job.folder, job.plan(), job.record())
    launch, runtime = Launch.model_validate(record["launch"]), Runtime(**record["runtime"])
    runtime, reason = settle(job, plan, launch, runtime), ""
    if not all(run.program for run in plan.runs):
        ending = launch_probe(job, plan, launch, runtime, record["scheduler"])
        ended = f"the launcher ended with code {ending.code}: {ending.last_words}"
        reason = ending.stopped or ending.complaint or ended
        if not ending.stopped:
            left_s = usable_time(plan.walltime_s) - (time.monotonic() - began)
            alternatives.search(job, plan, launch, runtime, record["scheduler"], left_s)
        if ending.stopped or not job.probe_finished():
            return reason
    for index in (index for index, run in enumerate(plan.runs) if run.program):
        left_s = usable_time(plan.walltime_s) - (time.monotonic() - began)
        if left_s < 0:
            return "the walltime ran out; raise launch.walltime"
        if stopped := launch_application(job, plan, index, launch, runtime, left_s):
            return stopped
    return reason


def execute(job: jobs.Job) -> str:
    """Launch a claimed job from what its folder holds, close it, and return why it failed."""
    reason, study = "the job was interrupted", job.folder.parents[2]
    try:
        job.note_start()
        reason = _launch_all(job)
        if reason and not job.probe_finished() and is_full(job.folder):  # Its log cannot say so.
            reason = no_space(study)
    except (UserError, OSError) as error:
        reason = error_message(error, study)
    finally:
        job.beat()
        job.close(reason)
    return job.failure()


def measure(study: Study, keys: Sequence[RunKey], say: Say) -> None:
    """Measure on this machine. Raises UserError if any of `keys` stays unsatisfied."""
    told = False
    try:
        while delay_before_next(study) or not (job := claim_next(study, keys)):
            if not told and not delay_before_next(study):
                say("waiting for a job that an earlier command started")
                told = True
            time.sleep(_WAIT_S)
    except NothingMissing:
        return
    failure = execute(job)
    for folder in job.ending()["leftovers"]:
        say(f"could not remove {folder}; the next job tries again")
    if failure:
        raise UserError(f"{failure} (log: {job.log})")
