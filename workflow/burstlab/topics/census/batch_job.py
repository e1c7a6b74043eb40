"""A census as a batch job on one node. The job files its own result, so nobody has to wait."""

import contextlib
import json
import math
import secrets
import sys
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from burstlab.base.commands import CommandFailed, telling_line
from burstlab.base.errors import Say, UserError
from burstlab.base.publish import write_if_changed
from burstlab.design.study import Study
from burstlab.launch.batch import request_for, submit_script
from burstlab.launch.watch import PATIENCE_S, UNANSWERED_S
from burstlab.ledger.kept import DamagedFile
from burstlab.ledger.ticket import Ticket
from burstlab.machine.schedulers.base import LOG_NAME, State
from burstlab.topics.census.kept import kept_files
from burstlab.topics.census.record import Census, load
from burstlab.topics.census.take import Options, check_writable

_LONGEST_PAUSE_S = 60
_SETTLING_S = 60
"""NFS may take this long to show one node a file that another has made."""


@dataclass(frozen=True)
class CensusJob:
    study: Path
    label: str
    ticket: Ticket

    @property
    def log(self) -> Path:
        return Path(self.ticket.folder, LOG_NAME)

    def result(self) -> Path | None:
        own = (name for name in kept_files(self.study) if f"-{self.label}." in name)
        return next((self.study / name for name in own), None)


def submit(
    study: Study, paths: Sequence[Path], options: Options, scheduler: str, walltime_s: float
) -> CensusJob:
    check_writable(study.folder)
    label, settings = secrets.token_hex(4), study.config.scheduler
    folder = study.work / "census" / label
    order = {"study": str(study.folder), "roots": list(map(str, paths)), "label": label}
    recipe = folder / "request.json"
    write_if_changed(recipe, json.dumps({"settings": order | asdict(options)}))
    shape = (1, options.workers, walltime_s)
    request = request_for(settings, f"burstlab-census-{label}", folder / "job.sh", *shape)
    command = [sys.executable, "-P", "-m", "burstlab.steps.census_job", recipe]
    try:
        # Nothing is timed here, so the node may be shared.
        ticket = submit_script(scheduler, settings, command, replace(request, exclusive=False))
    except CommandFailed as error:
        raise UserError(
            f"the job was not accepted ({error}); check --workers, --walltime and the config's "
            "`scheduler` section"
        ) from None
    return CensusJob(study.folder, label, ticket)


def wait_for(job: CensusJob, max_wait_s: float, say: Say) -> Path:
    """Wait for the census's file, whole or not."""
    began = answered = time.monotonic()
    over_since = blocked_since = math.inf
    while not (result := job.result()):
        now = time.monotonic()
        try:
            state, answered = job.ticket.state(), now
        except CommandFailed as error:
            if now - answered > UNANSWERED_S:
                raise UserError(
                    f"the scheduler has not answered for an hour ({error}); if {job.ticket} "
                    "finishes, it files its census itself"
                ) from None
            state = State("running")
        if state.phase == "over":
            over_since = min(over_since, now)
            if (state.failed or now - over_since > _SETTLING_S) and not job.result():
                log = job.log.read_text(errors="replace") if job.log.exists() else ""
                why = state.detail or telling_line(log)
                raise UserError(f"{job.ticket} ended without a census: {why} (log: {job.log})")
        elif state.phase == "queued" and now - began > max_wait_s:
            raise UserError(
                f"{job.ticket} has not started within `scheduler.max_wait` ({state.detail}); it "
                "stays in the queue, and files its census itself"
            )
        elif state.blocked:
            problem = f"cannot start ({state.detail}); fit --workers and --walltime to the queue"
            if blocked_since > now:
                blocked_since = now
                say(f"{job.ticket} {problem}")
            elif now - blocked_since > PATIENCE_S:
                with contextlib.suppress(CommandFailed):
                    job.ticket.cancel()
                raise UserError(f"gave up {job.ticket}, which {problem}")
        else:
            blocked_since = math.inf
        time.sleep(min(max((now - began) / 10, 1), _LONGEST_PAUSE_S))
    return result


def result_of(job: CensusJob, max_wait_s: float, say: Say) -> tuple[Census, Path]:
    try:
        path = wait_for(job, max_wait_s, say)
        return load(path), path
    except DamagedFile as error:
        raise UserError(f"{job.ticket} left a census, but {error}") from None
    except KeyboardInterrupt:
        say(f"{job.ticket} goes on, and files its census itself")
        raise
