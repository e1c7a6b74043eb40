"""Getting runs measured through a scheduler.

All that is known about a job is in the ledger, so any later driver can take over from this one.
"""

import contextlib
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from burstlab.base.commands import CommandFailed
from burstlab.base.errors import Say, UserError
from burstlab.base.units import counted, format_duration
from burstlab.design.queues import slot_for
from burstlab.design.study import Study
from burstlab.formats.plan import RunKey
from burstlab.launch.measure import NothingMissing, claim_next, delay_before_next, measure
from burstlab.launch.submission import request_for, submit, ticket_for, write_script
from burstlab.launch.watch import CANNOT_START, Memo, watch
from burstlab.ledger import jobs
from burstlab.ledger.scan import take_inventory
from burstlab.ledger.ticket import LAG_S, NOT_TAKEN
from burstlab.machine.filesystems.hung import MountWatch
from burstlab.machine.schedulers.base import State, will_pass

_BUSY_PAUSE_S, _BUSY_TRIES = 300, 12


def submit_job(study: Study, job: jobs.Job, scheduler: str, memo: Memo, say: Say) -> None:
    settings, plan = study.config.scheduler, job.plan()
    slot = slot_for(settings, plan.clients, plan.walltime_s, plan.walltime_s)
    assert slot  # The plan's walltime was cut to fit one.
    python = job.record()["runtime"]["job_python"] or sys.executable
    command = [python, "-P", "-m", "burstlab.steps.allocation", job.folder]
    try:
        request = request_for(settings, job.batch_name, job.folder, slot, plan.processes_per_client)
        request = replace(request, delay_s=0 if job.searches else delay_before_next(study))
        write_script(scheduler, settings, request, command)
        # So that the job is looked for even if this process is killed while it submits.
        job.note_ticket(ticket_for(scheduler, request))
        ticket = submit(scheduler, request)
    except (CommandFailed, UserError) as error:
        job.release(State("over"))
        if isinstance(error, CommandFailed) and will_pass(error):
            job.close(f"{NOT_TAKEN} ({error})")
            say(f"{job.failure()}; trying again in {format_duration(_BUSY_PAUSE_S)}")
            memo.next_poll = time.time() + _BUSY_PAUSE_S
            return
        job.close(f"the job was not accepted ({error}); check the config's `scheduler` section")
        raise UserError(job.failure()) from None
    if not ticket.id:
        return say(
            f"the submission got no answer; looking for {ticket} for {format_duration(LAG_S)}"
        )
    job.note_ticket(ticket)
    later = f", to start in {format_duration(request.delay_s)}" if request.delay_s else ""
    size = f"{counted(len(plan.runs), 'run')} on {counted(plan.clients, 'node')}"
    idle = f" of the {slot.nodes:,} that the queue asks for" if slot.nodes > plan.clients else ""
    say(f"submitted {ticket}: {size}{idle}{later}")


def _check_tries(study: Study, keys: Sequence[RunKey], command: str, say: Say) -> None:
    """Raise UserError if this command has tried these runs often enough, or keeps failing."""
    inventory = take_inventory(study.folder)
    if inventory.satisfied().issuperset(keys):
        raise NothingMissing
    own = [job for job in inventory.jobs if job.command == command]
    placed = [job for job in own if not job.failure.startswith(NOT_TAKEN)]
    tries = [job for job in placed if not set(job.runs).isdisjoint(keys)]
    experiments = {key.experiment for key in keys}
    alike = [job for job in placed if any(key.experiment in experiments for key in job.runs)]
    allowed = 1 + study.config.scheduler.retries
    most = 2 * allowed
    # Otherwise one wrong setting would use up the allocation, a job at a time.
    limits = [(placed, most), (alike, most), (own, most + _BUSY_TRIES)]
    failing = [s for s, n in limits if len(s) >= n and all(job.failure for job in s[-n:])]
    failing += [[job] for job in alike if CANNOT_START in job.failure]  # Nor would the next.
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
            submit_job(study, claimed, scheduler, memo, say)
    except NothingMissing:
        return True
    return False


@contextlib.contextmanager
def cancelling_on_ctrl_c(study: Study, say: Say) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        with contextlib.suppress(CommandFailed):
            if ticket := jobs.cancel_open_job(study.measurements):
                say(f"cancelled {ticket}")
        raise


def measure_through(
    study: Study, keys: Sequence[RunKey], scheduler: str, command: str, poll_s: float, say: Say
) -> None:
    """Measure here, or submit, wait and retry until `keys` are done. Only Ctrl-C cancels a job."""
    if not scheduler:
        return measure(study, keys, say)
    memo, told = Memo(command), ""
    with cancelling_on_ctrl_c(study, say), MountWatch(study.probed_paths) as mounts:
        while not advance(study, keys, scheduler, memo, say):
            if (silence := mounts.silence()) and not told:
                say(f"{silence}; still waiting for the job, which ends by its walltime")
            told = silence
            time.sleep(poll_s)
