"""From the config's `scheduler` section to a job in the queue: the request, and the script."""

import math
import os
import re
import shlex
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from burstlab.base.commands import CommandFailed
from burstlab.base.errors import UserError
from burstlab.base.publish import replacing, write_new
from burstlab.base.units import MIB
from burstlab.config.scheduler import Scheduling
from burstlab.design.queues import Slot
from burstlab.formats import job_script
from burstlab.ledger.job_secrets import refuse_masks
from burstlab.ledger.ticket import Ticket
from burstlab.machine.schedulers.base import ALL_MEMORY, Request, may_have_been_taken
from burstlab.machine.schedulers.registry import SCHEDULERS

_PLACEHOLDER = re.compile(r"\{(nodes|ranks|ranks_per_node|cores|memory_mb|account)\}")
_NEEDED_ANYWAY = ("BURSTLAB_", "XDG_CACHE_HOME")
"""The variables that a job gets even if it inherits none."""


def _filled(flags: Sequence[str], request: Request) -> list[str]:
    nodes, ranks = request.nodes, request.ranks_per_node
    values = {
        "nodes": nodes,
        "ranks": nodes * ranks,
        "ranks_per_node": ranks,
        "cores": nodes * (request.cores_per_node or ranks),
        "memory_mb": nodes * (request.memory_mb or 0),
        "account": request.account,
    }

    def value(placeholder: re.Match[str]) -> str:
        if not (own := values[placeholder[1]]):
            key = "account" if placeholder[1] == "account" else "memory"
            raise UserError(f"`scheduler.flags` has {placeholder[0]}; set `scheduler.{key}`")
        return str(own)

    return [_PLACEHOLDER.sub(value, word) for flag in flags for word in shlex.split(flag)]


def _memory_mb(settings: Scheduling, ranks: int, exclusive: bool, timed: bool) -> int | None:
    if isinstance(settings.memory, str):
        return ALL_MEMORY if exclusive and settings.memory == "auto" else None
    share = 1 if timed else min(ranks / (settings.cores_per_node or ranks), 1)
    return math.ceil(share * settings.memory / MIB)


def request_for(
    settings: Scheduling,
    name: str,
    folder: Path,
    slot: Slot,
    ranks: int,
    timed: bool = True,
    memory_mb: int | None = None,
) -> Request:
    """Return what to ask for. A job that is not `timed` takes only its share of a node."""
    flags = [*settings.flags, *slot.queue.flags]
    refuse_masks([*" ".join(flags).split(), *settings.setup, *settings.environment.values()])
    exclusive = timed and settings.exclusive
    memory_mb = None if settings.memory == "default" else memory_mb
    request = Request(
        name,
        folder / job_script.NAME,
        slot.nodes,
        ranks,
        max(slot.walltime_s, slot.queue.min_walltime),
        exclusive,
        account=settings.account,
        queue=slot.queue.name,
        # Without `select`, only whole nodes' worth of cores makes PBS give several nodes.
        cores_per_node=settings.cores_per_node if exclusive or slot.nodes > 1 else None,
        memory_mb=memory_mb or _memory_mb(settings, ranks, exclusive, timed),
        inherits=settings.inherit_environment,
    )
    return replace(request, flags=_filled(flags, request))


def write_script(
    scheduler: str,
    settings: Scheduling,
    request: Request,
    command: Sequence[object],
    replace_shell: bool = True,
) -> None:
    lines = SCHEDULERS[scheduler].preamble(request)
    if not request.inherits:
        own = {name: value for name, value in os.environ.items() if name.startswith(_NEEDED_ANYWAY)}
        lines += [f"export {shlex.quote(f'{name}={value}')}" for name, value in own.items()]
    # The brace is on a line of its own, in case the user's ends in a comment.
    lines += [f"{{ {line}\n}} || exit" for line in settings.setup if not _is_comment(line)]
    lines += [f"module load {shlex.quote(module)} || exit" for module in settings.modules]
    lines += [f"export {name}={shlex.quote(value)}" for name, value in settings.environment.items()]
    # `module` is a shell function, which only a login shell is sure to have.
    login = bool(settings.setup or settings.modules or not request.inherits)
    text = job_script.script(request.script.parent, login, lines, command, replace_shell)
    with replacing(request.script) as draft:
        write_new(draft, os.fsencode(text), job_script.MODE)


def _is_comment(lines: str) -> bool:
    return all(line.strip()[:1] in ("", "#") for line in lines.splitlines())


def ticket_for(scheduler: str, request: Request) -> Ticket:
    """Return the ticket of a job that is about to be submitted, and has no id yet."""
    eligible_at = time.time() + request.delay_s
    return Ticket(scheduler, "", request.name, str(request.script.parent), eligible_at)


def submit(scheduler: str, request: Request) -> Ticket:
    """Submit the script. If the answer is lost the ticket has no id, since the job may be there."""
    ticket = ticket_for(scheduler, request)
    try:
        return replace(ticket, id=SCHEDULERS[scheduler].submit(request))
    except CommandFailed as error:
        if may_have_been_taken(error):
            return ticket
        raise
