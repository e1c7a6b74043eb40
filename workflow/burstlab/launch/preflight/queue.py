"""Whether the scheduler would take the study's largest jobs, which `check` does not run."""

import secrets
from collections.abc import Iterator

from burstlab.base.commands import CommandFailed
from burstlab.base.errors import UserError
from burstlab.base.units import counted, format_duration
from burstlab.design.cost import Schedule, slot_of
from burstlab.design.queues import Slot
from burstlab.design.study import Study
from burstlab.formats.masking import Secrets
from burstlab.launch.preflight.result import Result
from burstlab.launch.submission import request_for, write_script
from burstlab.ledger.jobs import CHECK_FOLDER
from burstlab.machine.schedulers.base import may_have_been_taken, will_pass
from burstlab.machine.schedulers.registry import SCHEDULERS


def _largest(study: Study, planned: Schedule) -> list[tuple[Slot, int]]:
    """List each queue's largest job, with a retry's walltime, and its ranks on a node."""
    tries = (False, True) if study.config.scheduler.retries else (False,)
    shapes = {(job.clients, job.seconds, job.processes) for job in planned.jobs}
    largest: dict[str, tuple[Slot, int]] = {}
    for clients, seconds, ranks in sorted(shapes):
        for is_retry in tries:
            slot = slot_of(study, clients, seconds, is_retry)
            most = largest.get(queue := repr(slot.queue), (slot, ranks))[1]
            largest[queue] = slot, max(ranks, most)
    return [*largest.values()]


def _dry_run(study: Study, scheduler: str, slot: Slot, ranks: int) -> Result:
    settings, name = study.config.scheduler, f"burstlab-dry-run-{secrets.token_hex(3)}"
    request = request_for(settings, name, study.folder / CHECK_FOLDER / "dry-run", slot, ranks)
    write_script(scheduler, settings, request, ["true"])
    job = f"{counted(slot.nodes, 'node')} for {format_duration(request.walltime_s)}"
    job += f" in {request.queue}" if request.queue else ""
    try:
        return Result("queue", "ok", f"{job}: {SCHEDULERS[scheduler].dry_run(request)}")
    except CommandFailed as error:
        words = Secrets.of({"scheduler": settings.model_dump(mode="json")}).text(str(error))
        if will_pass(error) or may_have_been_taken(error):
            return Result("queue", "not checked", f"{job}: {words}")
        fix = "fit `clients` and `launch.walltime` to the queue, or correct `scheduler`"
        return Result("queue", "failed", f"{job} is refused ({words}); {fix}")


def dry_runs(study: Study, planned: Schedule, scheduler: str) -> Iterator[Result]:
    if not scheduler:
        return
    try:
        for slot, ranks in _largest(study, planned):
            yield _dry_run(study, scheduler, slot, ranks)
    except UserError as error:
        yield Result("queue", "failed", str(error))
