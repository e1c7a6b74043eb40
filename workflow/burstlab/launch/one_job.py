"""One job that is never tried again, followed until it has saved its run."""

import contextlib
import secrets
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace

from burstlab.base.errors import Say, UserError
from burstlab.design.queues import fitting_slot
from burstlab.design.study import Study
from burstlab.formats import journal
from burstlab.formats.plan import Plan
from burstlab.launch.batch import cancelling_on_ctrl_c, submit_job
from burstlab.launch.launcher import launcher_template
from burstlab.launch.measure import execute, made_with
from burstlab.launch.mpi import mpi_refusals
from burstlab.launch.nodes import prepare_probes
from burstlab.launch.watch import Memo, watch
from burstlab.ledger import job_secrets, jobs
from burstlab.machine.filesystems.hung import GLANCE_S

_POLL_S, _LONGEST_LOOK_S = 1.0, 10


def claim(study: Study, plan: Plan, scheduler: str, say: Say) -> jobs.Job:
    """Claim the next job for this plan, whose name and provenance are completed here."""
    config, nodes = study.config, plan.clients
    if reason := next(iter(mpi_refusals(config, scheduler)), ""):
        raise UserError(reason)
    if scheduler:
        slot = fitting_slot(config.scheduler, nodes, plan.walltime_s, plan.walltime_s)
        nodes = slot.nodes
    runtime, earlier = prepare_probes(study, scheduler, say), jobs.list_jobs(study.measurements)
    jobs.clear_leftovers(earlier, GLANCE_S)
    number = earlier[-1].number + 1 if earlier else 1
    provenance = made_with(runtime, launcher_template(config.launch, scheduler)) | plan.provenance
    plan = replace(plan, job=jobs.new_job_name(number), provenance=provenance)
    job_secrets.refuse_masked(plan, config.launch.launcher or "")
    record = {
        "command": secrets.token_hex(8),
        "scheduler": scheduler,
        "nodes": nodes,
        "walltime_s": plan.walltime_s,
        "launch": config.launch.model_dump(mode="json"),
        "runtime": asdict(runtime),
    }
    is_taken = jobs.running_job(study.folder)
    if is_taken or not (job := jobs.claim(study.measurements, number, plan, record)):
        raise UserError("another command has just started a job of this study; wait for it")
    return job


@contextlib.contextmanager
def _following(job: jobs.Job, looks: Sequence[Callable[[], None]]) -> Iterator[None]:
    """Call each of `looks` every second from the moment at which the probe has begun."""
    over = threading.Event()

    def follow(look: Callable[[], None]) -> None:
        while not over.wait(_POLL_S):
            if (job.folder / journal.FILE_NAME).exists():
                look()

    threads = [threading.Thread(target=follow, args=(look,), daemon=True) for look in looks]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        over.set()
    for thread in threads:
        thread.join(_LONGEST_LOOK_S)


def _wait_for(study: Study, job: jobs.Job, say: Say) -> None:
    """Wait until the job has ended. Its nodes may stay stuck for long after that."""
    memo = Memo(job.record()["command"])
    with cancelling_on_ctrl_c(study, say):
        while not job.has_ended():
            if time.time() >= memo.next_poll:
                if not job.is_running():
                    return job.close()
                watch(job, memo, study.config.scheduler.max_wait, say)
            time.sleep(_POLL_S)


def see_through(
    study: Study, job: jobs.Job, is_new: bool, looks: Sequence[Callable[[], None]], say: Say
) -> None:
    """Start a job that `is_new`, here or through its scheduler, and return when it has ended."""
    scheduler = job.record()["scheduler"]
    with _following(job, looks):
        if is_new and not scheduler:
            execute(job)
        elif is_new:
            submit_job(study, job, scheduler, Memo(""), say)
        _wait_for(study, job, say)
