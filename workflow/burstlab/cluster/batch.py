"""Getting runs measured through a scheduler.

All that is known about a job is in the ledger, so any later driver can take over from this one.
"""

import contextlib
import shlex
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from burstlab.cluster.measure import NothingMissing, claim_next, delay_before_next
from burstlab.commands import CommandFailed
from burstlab.config.model import Scheduling
from burstlab.design.study import Study
from burstlab.errors import UserError
from burstlab.ledger import jobs
from burstlab.ledger.inventory import take_inventory
from burstlab.ledger.ticket import Ticket
from burstlab.schedulers.base import Request
from burstlab.schedulers.registry import SCHEDULERS
from burstlab.schema.plan import RunKey
from burstlab.schema.publish import write_if_changed
from burstlab.units import counted, format_duration

Say = Callable[[str], None]


def submit_script(
    scheduler: str, settings: Scheduling, command: Sequence[object], request: Request
) -> Ticket:
    """Write `request.script` to run `command`, and submit it."""
    # `module` is a shell function, which only a login shell is sure to have.
    lines = [f"#!/bin/bash{' -l' if settings.modules else ''}", *SCHEDULERS[scheduler].PREAMBLE]
    lines += [f"module load {shlex.quote(module)} || exit" for module in settings.modules]
    lines.append(f"exec {shlex.join(map(str, command))}")
    write_if_changed(request.script, "\n".join(lines) + "\n")
    job_id = SCHEDULERS[scheduler].submit(request)
    return Ticket(scheduler, job_id, request.name, time.time() + request.delay_s)


def request_for(
    settings: Scheduling, name: str, script: Path, nodes: int, ranks: int, walltime_s: float
) -> Request:
    flags = [word for flag in settings.flags for word in shlex.split(flag)]
    return Request(
        *(name, script, nodes, ranks, walltime_s, settings.exclusive),
        account=settings.account,
        queue=settings.queue,
        flags=flags,
    )


def _submit(study: Study, job: jobs.Job, scheduler: str, say: Say) -> None:
    settings, plan = study.config.scheduler, job.plan()
    shape = (plan.clients, plan.processes_per_client, plan.walltime_s)
    request = request_for(settings, job.batch_name, job.folder / "job.sh", *shape)
    request = replace(request, delay_s=delay_before_next(study))
    command = [sys.executable, "-P", "-m", "burstlab.steps.allocation", job.folder]
    try:
        ticket = submit_script(scheduler, settings, command, request)
    except CommandFailed as error:
        # If the job is in the queue after all, it finds itself closed and does nothing.
        failure = f"the job was not accepted ({error}); check the config's `scheduler` section"
        job.close(failure)
        raise UserError(failure) from None
    job.note_ticket(ticket)
    later = f", to start in {format_duration(request.delay_s)}" if request.delay_s else ""
    say(
        f"submitted {ticket}: {counted(len(plan.runs), 'run')} on "
        f"{counted(plan.clients, 'node')}{later}"
    )


def _give_up_if_stuck(job: jobs.Job, settings: Scheduling) -> None:
    ticket = job.ticket()
    if not ticket or job.has_ended() or time.time() < ticket.eligible_at + settings.max_wait:
        return
    with contextlib.suppress(CommandFailed):
        if (state := ticket.state()).phase == "queued":
            ticket.cancel()
            job.close(
                f"the job had not started after {format_duration(settings.max_wait)} "
                f"({state.detail or 'no reason given'}); check the queue's limits, or raise "
                "`scheduler.max_wait`"
            )


def _check_tries(study: Study, keys: Sequence[RunKey], command: str, say: Say) -> None:
    """Raise UserError if this command has tried these runs often enough, or fails at everything."""
    inventory = take_inventory(study.folder)
    if inventory.satisfied().issuperset(keys):
        raise NothingMissing
    own = [
        job for job in jobs.list_jobs(study.measurements) if job.record().get("command") == command
    ]
    tries = [job for job in own if any(vars(key) in job.record()["runs"] for key in keys)]
    allowed = 1 + study.config.scheduler.retries
    # Otherwise one wrong setting would use up the allocation, a job at a time.
    hopeless = len(own) >= 2 * allowed and all(job.failure() for job in own[-2 * allowed :])
    if len(tries) >= allowed or hopeless:
        last = (tries or own)[-1]
        raise UserError(f"{last.failure() or 'its run files are unreadable'} (log: {last.log})")
    if tries:
        say(f"trying again: {tries[-1].failure()}")


def advance(study: Study, keys: Sequence[RunKey], scheduler: str, command: str, say: Say) -> bool:
    """Take the next step towards having `keys` measured, without waiting. True once they are.

    Only one job is ever in the queue, so that none can overlap another.
    """
    for job in jobs.list_jobs(study.measurements):
        if job.is_running():
            _give_up_if_stuck(job, study.config.scheduler)
            return False
    try:
        _check_tries(study, keys, command, say)
        if claimed := claim_next(study, keys, scheduler, command):
            _submit(study, claimed, scheduler, say)
    except NothingMissing:
        return True
    return False
