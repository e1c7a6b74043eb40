"""Measuring some runs in one job: wait for the turn, freeze the plan, launch, close."""

import os
import shlex
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from burstlab import __version__, project
from burstlab.cluster.launch import launch_probe, launcher_words
from burstlab.cluster.runtime import Runtime
from burstlab.design.cost import Schedule, schedule
from burstlab.design.planner import freeze
from burstlab.design.preflight import refusals
from burstlab.design.site import obstacles, survey
from burstlab.design.study import Study
from burstlab.errors import UserError
from burstlab.ledger import jobs
from burstlab.ledger.inventory import Inventory, take_inventory
from burstlab.schema.plan import Plan, RunKey

_WAIT_S = 1.0
_RANKS_ON_ANY_HOST = 64


@dataclass(frozen=True)
class Outlook:
    """What is left to measure, and what stands in its way."""

    schedule: Schedule
    skipped: dict[str, str]
    refusals: list[str]


def outlook(study: Study, inventory: Inventory) -> Outlook:
    done = inventory.satisfied()
    missing = [key for key in study.wanted() if key not in done]
    if not missing:
        # A finished study needs no file system to look at.
        return Outlook(Schedule({}, []), {}, [])
    storage, site = survey(study)
    skipped = obstacles(study, site)
    plan = schedule(study, site, [key for key in missing if key.experiment not in skipped])
    return Outlook(plan, skipped, [*refusals(study, storage, plan), *_launch_refusals(study, plan)])


def _launch_refusals(study: Study, plan: Schedule) -> Iterator[str]:
    if not plan.jobs:
        return
    try:
        launcher_words(study.config.launch, 1, 1)
    except UserError as error:
        yield str(error)
    ranks = max(job.clients * job.processes for job in plan.jobs)
    room = max(_RANKS_ON_ANY_HOST, 2 * (os.cpu_count() or 1))
    if ranks > room and not study.config.launch.launcher:
        yield (
            f"the plan would start {ranks:,} processes on this one host; lower the numbers under "
            "`clients`, or set `launch.launcher` to one that reaches your nodes"
        )


def measure(study: Study, keys: Sequence[RunKey], say: Callable[[str], None]) -> None:
    """Measure those of `keys` that no attempt satisfies. Raises UserError if any stays so."""
    runtime = Runtime.load(study.folder)
    job = None
    while job is None:
        number = _wait_for_turn(study, say)
        # Looked up between two jobs: if the claim succeeds, nothing was measured in the meantime.
        done = take_inventory(study.folder).satisfied()
        missing = [key for key in keys if key not in done]
        if not missing:
            return
        plan, skipped = _plan(study, missing, jobs.new_job_name(number), runtime)
        job = jobs.claim(study.measurements, number, plan, skipped)
    reason = "the job was interrupted"
    try:
        reason = launch_probe(job, plan, study.config.launch, runtime)
    except (UserError, OSError) as error:
        reason = str(error)
    finally:
        job.close(reason)
    for folder in job.ending()["leftovers"]:
        say(f"could not remove {folder}; the next job tries again")
    if failure := job.ending()["failure"]:
        raise UserError(f"{failure} (log: {job.log})")


def _wait_for_turn(study: Study, say: Callable[[str], None]) -> int:
    """Wait until no job of the study runs, and return the next job's number."""
    told = None
    while True:
        earlier = jobs.list_jobs(study.measurements)
        running = next((job for job in earlier if job.is_running()), None)
        if running is None:
            for job in earlier:
                if leftovers := job.ending().get("leftovers"):
                    job.clear(leftovers)
            return earlier[-1].number + 1 if earlier else 1
        if running != told:
            say(f"waiting for job {running.number}, which an earlier command started")
            told = running
        time.sleep(_WAIT_S)


def _plan(
    study: Study, keys: Sequence[RunKey], name: str, runtime: Runtime
) -> tuple[Plan, dict[str, str]]:
    storage, site = survey(study)
    provenance = {
        "burstlab": __version__,
        "commit": project.commit(),
        "image_digest": runtime.image_digest,
        "apptainer": runtime.apptainer_version,
        "native_because": runtime.native_because,
    }
    plan = freeze(study, storage, site, keys, name, provenance, clients_may_share_hosts=True)
    launcher = launcher_words(study.config.launch, plan.clients, plan.processes_per_client)
    plan.provenance["launcher"] = shlex.join(launcher)
    return plan, obstacles(study, site)
