"""Watching the job in the queue: how often to ask after it, and when to give it up.

Only a driver that is waiting for a job gives it up. Commands that merely look never do.
"""

import contextlib
import time
from dataclasses import dataclass

from burstlab.base.commands import CommandFailed
from burstlab.base.errors import Say
from burstlab.base.units import counted, format_duration
from burstlab.ledger.jobs import SILENCE_S, Job
from burstlab.machine.schedulers.base import State

PATIENCE_S = 600
"""For a job that cannot start as things are, or that is over but has not left its nodes."""
UNANSWERED_S = 3600
_LONGEST_PAUSE_S = 60
_UNANSWERED = "unanswered"
_ORDINARY_REASONS = ("", "None", "Priority", "Resources", "BeginTime")


@dataclass
class Memo:
    """What one command has seen."""

    command: str
    seen: str = ""
    since: float = 0
    next_poll: float = 0
    told: str = ""


def _misfit(job: Job) -> str:
    plan = job.plan()
    return (
        f"The queue may never take its {counted(plan.clients, 'node')} of "
        f"{counted(plan.processes_per_client, 'rank')} for {format_duration(plan.walltime_s)}; "
        f"see `clients` and `launch.walltime`. It is given up after {format_duration(PATIENCE_S)}"
    )


def _reason_to_give_up(job: Job, state: State, lasted_s: float, overdue: bool) -> str:
    silent = job.silence_s() > SILENCE_S
    if job.has_ended():
        return "it did not leave its nodes" if lasted_s > PATIENCE_S else ""
    if state.phase == _UNANSWERED and lasted_s > UNANSWERED_S and silent:
        return f"the scheduler has not answered for an hour ({state.detail})"
    if state.phase == "running" and silent and lasted_s > job.plan().walltime_s + PATIENCE_S:
        return "it is past its walltime and silent, but the scheduler has not ended it"
    if state.phase == "queued" and state.blocked and lasted_s > PATIENCE_S:
        return f"it cannot start ({state.detail}); fit `clients` and `launch.walltime` to the queue"
    if state.phase == "queued" and overdue:
        why = state.detail or "no reason given"
        return f"it had not started within `scheduler.max_wait` ({why})"
    return ""


def watch(job: Job, memo: Memo, max_wait_s: float, say: Say) -> None:
    """Look at a job that was last seen holding its place."""
    if not (ticket := job.ticket()):
        return
    try:
        state = ticket.state()
    except CommandFailed as error:
        state = State(_UNANSWERED, str(error))
    now = time.time()
    if (seen := f"{job.folder} {state.phase} {state.blocked} {job.has_ended()}") != memo.seen:
        memo.seen, memo.since = seen, now
    lasted_s = now - memo.since
    # Soon after a change, and then ever less often: the scheduler is everybody's.
    memo.next_poll = now + min(max(lasted_s, ticket.eligible_at - now) / 10, _LONGEST_PAUSE_S)
    waiting = state.phase in ("queued", _UNANSWERED) and state.detail not in _ORDINARY_REASONS
    if waiting and (state.blocked or lasted_s > 30) and memo.told != seen:
        why = f"{state.detail}. {_misfit(job)}" if state.blocked else state.detail
        say(f"waiting for {ticket}, for {format_duration(lasted_s)} now: {why}")
        memo.told = seen
    if reason := _reason_to_give_up(job, state, lasted_s, now > ticket.eligible_at + max_wait_s):
        say(f"giving up {ticket}: {reason}")
        with contextlib.suppress(CommandFailed):
            ticket.cancel()
        job.release(State("over", f"given up, because {reason}", failed=True))
        memo.next_poll = 0
