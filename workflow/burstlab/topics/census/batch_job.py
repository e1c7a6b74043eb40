"""A census as a batch job on one node. The job files its own result, so nobody has to wait."""

import contextlib
import json
import math
import secrets
import sys
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from burstlab.base.commands import CommandFailed, telling_line
from burstlab.base.errors import Say, UserError
from burstlab.base.messages import ERROR_PREFIX, NOTE_PREFIX, say
from burstlab.base.publish import write_if_changed, write_json
from burstlab.design.queues import fitting_slot
from burstlab.design.study import Study
from burstlab.formats.documents import read_document
from burstlab.launch import submission
from burstlab.launch.nodes import job_python
from burstlab.launch.watch import UNANSWERED_S
from burstlab.ledger.kept import DamagedFile
from burstlab.ledger.ticket import LAG_S, Ticket
from burstlab.machine.schedulers.base import LOG_NAME, UNKNOWN, State
from burstlab.topics.census.kept import kept_files
from burstlab.topics.census.record import Census, load
from burstlab.topics.census.take import Options, check_writable

_TICKET, _REQUEST = "ticket.json", "request.json"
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

    def notes(self) -> list[str]:
        lines = self.log.read_text(errors="replace").split("\n")[:-1] if self.log.exists() else []
        own = (line for line in lines if not line.startswith(ERROR_PREFIX))
        return [line.removeprefix(NOTE_PREFIX) for line in own if line.startswith(NOTE_PREFIX)]

    def result(self) -> Path | None:
        own = (name for name in kept_files(self.study) if f"-{self.label}." in name)
        return next((self.study / name for name in own), None)


def _state(ticket: Ticket) -> State:
    return ticket.settle(ticket.state(), Path(ticket.folder))


def _is_over(ticket: Ticket) -> bool:
    if (state := _state(ticket)) == UNKNOWN and time.time() > ticket.eligible_at + LAG_S:
        state = ticket.make_sure_it_is_gone()
    return state.phase == "over"


def _refuse_a_second(study: Study, roots: list[str]) -> None:
    """Refuse to count the same directories twice at once, as cron would with `--no-wait`."""
    for path in (study.work / "census").glob(f"*/{_TICKET}"):
        earlier = read_document(path.with_name(_REQUEST)).get("settings", {})
        if set(roots).isdisjoint(earlier.get("roots", ())) or not (fields := read_document(path)):
            continue
        job = CensusJob(study.folder, path.parent.name, Ticket(**fields))
        with contextlib.suppress(CommandFailed):
            if job.result() or _is_over(job.ticket):
                path.unlink(missing_ok=True)
                continue
        raise UserError(
            f"{job.ticket} may still be counting there; wait for it, or cancel it and remove {path}"
        )


def submit(
    study: Study, paths: Sequence[Path], options: Options, scheduler: str, walltime_s: float
) -> CensusJob:
    check_writable(study.folder)
    label, settings = secrets.token_hex(4), study.config.scheduler
    folder = study.work / "census" / label
    order = {"study": str(study.folder), "roots": list(map(str, paths)), "label": label}
    _refuse_a_second(study, list(map(str, paths)))
    slot = fitting_slot(settings, 1, walltime_s, walltime_s)
    recipe = folder / _REQUEST
    write_if_changed(recipe, json.dumps({"settings": order | asdict(options)}))
    name = f"burstlab-census-{label}"
    request = submission.request_for(settings, name, folder, slot, options.workers, timed=False)
    python = job_python(study.config.launch, say) or sys.executable
    command = [python, "-P", "-m", "burstlab.steps.census_job", recipe]
    submission.write_script(scheduler, settings, request, command)
    write_json(folder / _TICKET, asdict(submission.ticket_for(scheduler, request)))
    try:
        ticket = submission.submit(scheduler, request)
    except CommandFailed as error:
        (folder / _TICKET).unlink()
        raise UserError(
            f"the job was not accepted ({error}); check --workers, --walltime and the config's "
            "`scheduler` section"
        ) from None
    write_json(folder / _TICKET, asdict(ticket))
    return CensusJob(study.folder, label, ticket)


def wait_for(job: CensusJob, max_wait_s: float, say: Say = lambda note: None) -> Path:
    """Wait for the census's file, whole or not, and pass on the job's notes."""
    told = 0
    began = answered = time.monotonic()
    over_since = math.inf
    while not (result := job.result()):
        now = time.monotonic()
        try:
            state, answered = _state(job.ticket), now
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
        elif state.phase != "running" and now - began > max_wait_s:
            raise UserError(
                f"{job.ticket} has not started within `scheduler.max_wait` ({state.detail}); it "
                "stays in the queue, and files its census itself"
            )
        elif state.fix:
            with contextlib.suppress(CommandFailed):
                job.ticket.cancel()
            raise UserError(
                f"gave up {job.ticket}, which cannot start ({state.detail}); {state.fix}; its size "
                "is from --workers and --walltime"
            )
        for note in job.notes()[told:]:
            say(note)
            told += 1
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
