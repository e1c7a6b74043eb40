"""Getting runs measured through a scheduler.

All that is known about a job is in the ledger, so any later driver can take over from this one.
"""

import contextlib
import re
import shlex
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from burstlab.base.commands import CommandFailed
from burstlab.base.errors import Say, UserError
from burstlab.base.publish import write_if_changed
from burstlab.base.units import counted, format_duration
from burstlab.config.scheduler import Scheduling
from burstlab.design.study import Study
from burstlab.formats.plan import RunKey
from burstlab.launch.measure import NothingMissing, claim_next, delay_before_next, measure
from burstlab.launch.watch import Memo, watch
from burstlab.ledger import jobs
from burstlab.ledger.scan import take_inventory
from burstlab.ledger.ticket import Ticket
from burstlab.machine.filesystems.hung import MountWatch
from burstlab.machine.schedulers.base import Request
from burstlab.machine.schedulers.registry import SCHEDULERS

_PASSING_TROUBLE = re.compile(
    r"timed out|did not finish|unable to contact|cannot connect|temporarily|submit\w*limit", re.I
)
_BUSY = "the scheduler could not take the job"
_BUSY_PAUSE_S, _BUSY_TRIES = 300, 12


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
    eligible_at = time.time() + request.delay_s
    return Ticket(scheduler, job_id, request.name, str(request.script.parent), eligible_at)


def request_for(
    settings: Scheduling, name: str, script: Path, nodes: int, ranks: int, walltime_s: float
) -> Request:
    flags = [word for flag in settings.flags for word in shlex.split(flag)]
    request = Request(name, script, nodes, ranks, walltime_s, settings.exclusive, flags=flags)
    return replace(request, account=settings.account, queue=settings.queue)


def _submit(study: Study, job: jobs.Job, scheduler: str, memo: Memo, say: Say) -> None:
    settings, plan = study.config.scheduler, job.plan()
    shape = (plan.clients, plan.processes_per_client, plan.walltime_s)
    request = request_for(settings, job.batch_name, job.folder / "job.sh", *shape)
    request = replace(request, delay_s=delay_before_next(study))
    command = [sys.executable, "-P", "-m", "burstlab.steps.allocation", job.folder]
    try:
        ticket = submit_script(scheduler, settings, command, request)
    except CommandFailed as error:
        # If the job is in the queue after all, it finds itself closed and does nothing.
        if _PASSING_TROUBLE.search(str(error)):
            job.close(f"{_BUSY} ({error})")
            say(f"{job.failure()}; trying again in {format_duration(_BUSY_PAUSE_S)}")
            memo.next_poll = time.time() + _BUSY_PAUSE_S
            return
        failure = f"the job was not accepted ({error}); check the config's `scheduler` section"
        job.close(failure)
        raise UserError(failure) from None
    job.note_ticket(ticket)
    later = f", to start in {format_duration(request.delay_s)}" if request.delay_s else ""
    size = f"{counted(len(plan.runs), 'run')} on {counted(plan.clients, 'node')}"
    say(f"submitted {ticket}: {size}{later}")


def _check_tries(study: Study, keys: Sequence[RunKey], command: str, say: Say) -> None:
    """Raise UserError if this command has tried these runs often enough, or keeps failing."""
    inventory = take_inventory(study.folder)
    if inventory.satisfied().issuperset(keys):
        raise NothingMissing
    own = [job for job in inventory.jobs if job.command == command]
    placed = [job for job in own if not job.failure.startswith(_BUSY)]
    tries = [job for job in placed if not set(job.runs).isdisjoint(keys)]
    experiments = {key.experiment for key in keys}
    alike = [job for job in placed if any(key.experiment in experiments for key in job.runs)]
    allowed = 1 + study.config.scheduler.retries
    most = 2 * allowed
    # Otherwise one wrong setting would use up the allocation, a job at a time.
    limits = [(placed, most), (alike, most), (own, most + _BUSY_TRIES)]
    failing = [s for s, n in limits if len(s) >= n and all(job.failure for job in s[-n:])]
    if len(tries) >= allowed or failing:
        last = tries[-1] if len(tries) >= allowed else failing[0][-1]
        log = study.folder / last.log
        raise UserError(f"{last.failure or 'its run files are unreadable'} (log: {log})")
    if tries:
        say(f"trying again: {tries[-1].failure}")


def advance(study: Study, keys: Sequence[RunKey], scheduler: str, memo: Memo, say: Say) -> bool:
    """Take the next step towards having `keys` measured, without waiting. True once they are.

    Only one job is ever in the queue, so that none can overlap another.
    """
    if time.time() < memo.next_poll:
        return False
    try:
        for job in jobs.last_jobs(study.folder):
            if job.is_running():
                if not memo.seen and job.record().get("command") != memo.command and job.ticket():
                    say(f"waiting for {job.ticket()}, which an earlier command submitted")
                watch(job, memo, study.config.scheduler.max_wait, say)
                return False
        _check_tries(study, keys, memo.command, say)
        if claimed := claim_next(study, keys, scheduler, memo.command):
            _submit(study, claimed, scheduler, memo, say)
    except NothingMissing:
        return True
    return False


def measure_through(
    study: Study, keys: Sequence[RunKey], scheduler: str, command: str, poll_s: float, say: Say
) -> None:
    """Measure here, or submit, wait and retry until `keys` are done. Only Ctrl-C cancels a job."""
    if not scheduler:
        return measure(study, keys, say)
    memo, told = Memo(command), ""
    try:
        with MountWatch(study.probed_paths) as mounts:
            while not advance(study, keys, scheduler, memo, say):
                if (silence := mounts.silence()) and not told:
                    say(f"{silence}; still waiting for the job, which ends by its walltime")
                told = silence
                time.sleep(poll_s)
    except KeyboardInterrupt:
        with contextlib.suppress(CommandFailed):
            if ticket := jobs.cancel_open_job(study.measurements):
                say(f"cancelled {ticket}")
        raise
