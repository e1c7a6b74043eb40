"""Watching the job in the queue: how often to ask after it, and when to give it up.

Only a driver that is waiting for a job gives it up. Commands that merely look never do.
"""

import time
from dataclasses import dataclass

from burstlab.base.commands import CommandFailed
from burstlab.base.errors import Say, UserError
from burstlab.base.units import counted, format_duration
from burstlab.ledger.jobs import OVERRAN, SILENCE_S, Job
from burstlab.ledger.ticket import Ticket
from burstlab.machine.schedulers.base import State

PATIENCE_S = 600
"""For a job that should be over, but has not left its nodes."""
CANNOT_START = "it cannot start"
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


def _misfit(job: Job, state: State) -> str:
    plan = job.plan()
    size = f"{counted(plan.clients, 'node')} of {counted(plan.processes_per_client, 'rank')}"
    asked = f"it has {size} (`clients`) for {format_duration(plan.walltime_s)} (`launch.walltime`)"
    return f"{CANNOT_START} ({state.detail}); {state.fix}; {asked}"


def _reason_to_give_up(job: Job, state: State, lasted_s: float, overdue: bool) -> str:
    if job.has_ended():
        return "it did not leave its nodes" if lasted_s > PATIENCE_S else ""
    if job.shows_life():  # That is newer than a cache's word.
        return ""
    silent = job.silence_s() > SILENCE_S
    if state.phase == _UNANSWERED and lasted_s > UNANSWERED_S and silent:
        return f"the scheduler has not answered for an hour ({state.detail})"
    if state.phase == "running" and silent and lasted_s > job.plan().walltime_s + PATIENCE_S:
        return OVERRAN
    if state.fix:
        return _misfit(job, state)
    if state.phase in ("queued", "suspended", "unknown") and overdue:
        why = state.detail or "no reason given"
        return f"it was still waiting after `scheduler.max_wait` ({why})"
    return ""


def _give_up(job: Job, ticket: Ticket, reason: str, say: Say) -> None:
    """Cancel the job. No other may follow until the scheduler has taken that."""
    if not job.given_up_because():
        job.give_up(reason)
        say(f"giving up {ticket}: {job.given_up_because()}")
    try:
        ticket.cancel()
    except CommandFailed as error:
        raise UserError(
            f"{ticket} was given up, because {job.given_up_because()}, but could not be cancelled "
            f"({error}). No job is submitted while it may run; run again once the scheduler "
            f"answers or, if that cluster is gone, create {job.folder / 'released.json'}"
        ) from None


def watch(job: Job, memo: Memo, max_wait_s: float, say: Say) -> None:
    """Look at a job that was last seen holding its place."""
    if not (ticket := job.ticket()):
        return
    try:
        state = ticket.state()
    except CommandFailed as error:
        state = State(_UNANSWERED, str(error))
    now = time.time()
    if (seen := f"{job.folder} {state.phase} {bool(state.fix)} {job.has_ended()}") != memo.seen:
        memo.seen, memo.since = seen, now
    lasted_s = now - memo.since
    # Soon after a change, and then ever less often: the scheduler is everybody's.
    memo.next_poll = now + min(max(lasted_s, ticket.eligible_at - now) / 10, _LONGEST_PAUSE_S)
    waiting = state.phase != "running" and state.detail not in _ORDINARY_REASONS
    if waiting and lasted_s > 30 and memo.told != seen:
        say(f"waiting for {ticket}, for {format_duration(lasted_s)} now: {state.detail}")
        memo.told = seen
    overdue = now > ticket.eligible_at + max_wait_s
    if reason := job.given_up_because() or _reason_to_give_up(job, state, lasted_s, overdue):
        was_silent = job.silence_s() > SILENCE_S
        _give_up(job, ticket, reason, say)
        # One that has started just now is being killed, and its nodes are waited for.
        if was_silent or not job.shows_life():
            job.release(State("over", failed=True))
            memo.next_poll = 0
