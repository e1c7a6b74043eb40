"""Job folders: `measurements/_jobs/<number>/`.

The numbering is also the lock that keeps probes apart. Job n + 1 may be claimed only once job n
is over, and of two drivers that try, one finds the folder taken.
"""

import contextlib
import errno
import gzip
import os
import secrets
import shutil
import time
import zlib
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from burstlab.base.commands import CommandFailed
from burstlab.base.messages import note_aside
from burstlab.base.publish import draft_beside, publish, sync_folder, write_new
from burstlab.base.space import is_disk_full
from burstlab.formats import job_script, journal, runfile, trace
from burstlab.formats import plan as plans
from burstlab.formats.documents import encode, read_document
from burstlab.formats.masking import SECRETS_FILE, Secrets
from burstlab.formats.seal import assemble, file_run
from burstlab.formats.versions import refuse_newer
from burstlab.ledger import job_secrets
from burstlab.ledger.outputs import assemble_application
from burstlab.ledger.process import Process
from burstlab.ledger.ticket import NOT_TAKEN, SETUP_FAILED, Ticket
from burstlab.machine.filesystems.base import remove_job_folder
from burstlab.machine.filesystems.hung import SILENT, Hung, unless_hung
from burstlab.machine.schedulers.base import FORGOTTEN, LOG_NAME, UNKNOWN, WALLTIME_REACHED, State

FOLDER_NAME = plans.JOBS_FOLDER
FORMAT_VERSION = 1
"""Of a job's whole folder: its notes, its journal and its traces."""
CHECK_FOLDER = Path("work/check")
KILLED = "the job was killed or crashed"
SILENCE_S = 300
"""A job on another machine counts as dead after this long without a heartbeat."""
OVERRAN = "it is past its walltime and silent, but the scheduler has not ended it"


@dataclass(frozen=True)
class Job:
    folder: Path

    @property
    def number(self) -> int:
        return int(self.folder.name)

    @property
    def log(self) -> Path:
        """A failed application's output, the probe's or, if there is none, the scheduler's."""
        if failed := self.ending().get("log"):
            return self.folder / str(failed)
        if self._document("released.json").get("detail") == SETUP_FAILED:
            return self.folder / job_script.SETUP_LOG
        own, batch = self.folder / "probe.log", self.folder / LOG_NAME
        return batch if batch.exists() and not own.exists() else own

    @property
    def searches(self) -> bool:
        return any(run["design"] == plans.SEARCH for run in self.record().get("runs", ()))

    @property
    def batch_name(self) -> str:
        return f"burstlab-{self.record()['job']}"

    def plan(self) -> plans.Plan:
        return plans.Plan.from_bytes((self.folder / plans.FILE_NAME).read_bytes())

    def _note(self, name: str, document: object) -> None:
        """Publish a note, unless the job has one of that name."""
        with contextlib.suppress(FileExistsError):
            publish(self.folder / name, encode(document))

    def ticket(self) -> Ticket | None:
        fields = self._document("ticket.json") or self._document("submitting.json")
        return Ticket(**fields) if fields else None

    def note_ticket(self, ticket: Ticket) -> None:
        self._note("ticket.json" if ticket.id else "submitting.json", asdict(ticket))

    def give_up(self, reason: str) -> None:
        """Record why the job is to be cancelled. If it starts after this, it measures nothing."""
        self._note("given_up.json", self.secrets().document({"reason": reason}))

    def given_up_because(self) -> str:
        return str(self._document("given_up.json").get("reason", ""))

    def failure(self) -> str:
        """Why the job did not finish its runs: in its own words, after the scheduler's."""
        own: str = self.ending().get("failure", "")
        released = self._document("released.json").get("detail")
        if reason := self.given_up_because():
            released = f"given up, because {reason}"
        if own == KILLED and released == NOT_TAKEN:
            return f"{NOT_TAKEN} (the submission got no answer)"
        if own and released and not (released == FORGOTTEN.detail and own != KILLED):
            own = f"{self.ticket()}: {released}" + ("" if own == KILLED else f"; {own}")
        if "walltime" in own and self.record().get("cut_to_budget"):
            own += " (its walltime was all that `budget.node_hours` had left)"
        return own and self.secrets().text(own)

    def secrets(self) -> Secrets:
        return job_secrets.secrets_of(self.folder)

    def _document(self, name: str) -> dict[str, Any]:
        """Return a note; empty if absent or damaged. The measurements never depend on these."""
        return read_document(self.folder / name)

    def record(self) -> dict[str, Any]:
        record = self._document("job.json")
        refuse_newer(self.folder, record.get("format_version", 1), FORMAT_VERSION)
        return record

    def ending(self) -> dict[str, Any]:
        return self._document("ended.json")

    def has_ended(self) -> bool:
        return (self.folder / "ended.json").exists()

    def note_launcher(self, pid: int) -> None:
        """The launcher can outlive whoever claimed the job, and the job lives while it does."""
        launcher = asdict(Process.with_id(pid))
        if launcher not in (earlier := self._launchers()):
            publish(self.folder / f"launcher{len(earlier) or ''}.json", encode(launcher))

    def _launchers(self) -> list[dict[str, Any]]:
        return [self._document(path.name) for path in self.folder.glob("launcher*.json")]

    def probe_finished(self) -> bool:
        stopped = journal.read_events(self.folder, "stopped")
        return (self.folder / journal.LAST_WORD).exists() and not stopped

    def beat(self) -> None:
        with contextlib.suppress(OSError):
            os.utime(self.folder)
            os.utime(self.folder / job_script.STARTED)

    def note_start(self) -> None:
        """Record the start, unless a batch job's script has."""
        with contextlib.suppress(FileExistsError):
            publish(self.folder / job_script.STARTED, f"{time.time()}\n".encode(), 0o644)

    def _has_started(self) -> bool:
        return any((self.folder / name).exists() for name in (job_script.STARTED, "launcher.json"))

    def shows_life(self) -> bool:
        return self._has_started() and not self.has_ended() and self.silence_s() < SILENCE_S

    def _seconds_held(self) -> float:
        """Return the time from the start to the last sign of life."""
        try:
            start = float(job_script.read_note(self.folder / job_script.STARTED))
        except ValueError:
            return 0
        names = (job_script.STARTED, job_script.OUTCOME, journal.FILE_NAME)
        signs = [path.stat().st_mtime for name in names for path in self.folder.glob(name)]
        seconds = max(max(signs) - start, 0)
        timed_out = self._document("released.json").get("detail") == WALLTIME_REACHED
        if timed_out or self.given_up_because() == OVERRAN:  # It held its nodes while it hung.
            return max(seconds, float(self.record().get("walltime_s", 0)))
        return seconds

    def silence_s(self) -> float:
        signs = [self.folder, *self.folder.glob(journal.FILE_NAME)]
        return time.time() - max(path.stat().st_mtime for path in signs)

    def release(self, state: State) -> None:
        """Record that the job has left the scheduler's hands."""
        if os.access(self.folder, os.W_OK):
            self._note("released.json", self.secrets().document(asdict(state)))

    def _holds_its_place(self, ticket: Ticket, read_only: bool) -> bool:
        if (self.folder / "released.json").exists():
            return False
        try:
            state = ticket.state()
        except CommandFailed:
            return not self.has_ended()
        writable = not read_only and os.access(self.folder, os.W_OK)
        if state == UNKNOWN and self.has_ended():
            state = FORGOTTEN
        elif state == UNKNOWN and self._has_started():
            if not self.shows_life():
                state = ticket.make_sure_it_is_gone() if writable else FORGOTTEN
        elif writable:
            state = ticket.settle(state, self.folder)
        if state.phase == "over" and writable:
            self.release(state)
        return state.phase != "over"

    def is_running(self, read_only: bool = False) -> bool:
        """A batch job runs, in this sense, from its submission until its nodes are free again."""
        owners = [self.record().get("owner")]
        if ticket := self.ticket():
            return self._holds_its_place(ticket, read_only)
        if self.has_ended():
            return False
        owners += self._launchers()
        seen = [Process(**owner).is_running() for owner in owners if owner]
        return any(seen) if None not in seen else self.silence_s() < SILENCE_S

    def close(self, reason: str = KILLED) -> None:
        """Publish what the journal holds, clear the probe's files, and record how the job ended.

        `reason` applies if the job did not finish and the journal does not say why. Every step can
        be repeated, so a kill in here only means that the next command closes the job.
        """
        events = [*journal.read_events(self.folder), {"event": "stopped", "reason": reason}]
        failure = journal.of_kind(events, "stopped")[0]["reason"]
        launches = sorted(self.folder.glob(f"*/{trace.LAUNCH}"))
        folders = [event["path"] for event in journal.of_kind(events, "folder")]
        folders += [own for path in launches for own in read_document(path).get("folders", ())]
        saved, log, written = True, "", 0
        if journal.of_kind(events, "instance") or launches:
            try:
                plan = self.plan()
            except (FileNotFoundError, EOFError, gzip.BadGzipFile, zlib.error):
                saved, failure = False, f"the plan in {self.folder} is damaged; its journal is kept"
            else:
                try:
                    failure, log, written = self._file_runs(plan, events, failure)
                except OSError as error:
                    if not is_disk_full(error):
                        raise
                    self.clear(folders)  # They may hold the very space that is needed.
                    failure, log, written = self._file_runs(plan, events, failure)

        if failure and SILENT in reason:  # The ranks know only that they were told to stop.
            failure = reason
        stuck = [own for event in journal.of_kind(events, "stuck") for own in event["paths"]]
        left = stuck + self.clear([folder for folder in folders if folder not in stuck])
        ending = {"failure": failure, "leftovers": left, "at": time.time()}
        if nodes := self.record().get("nodes"):
            ending["spent"] = {"node_s": nodes * self._seconds_held(), "bytes": written}
        hidden = self.secrets()
        job_secrets.mask_output(self.folder, hidden)
        self._note("ended.json", hidden.document({**ending, "log": log}))
        job_secrets.forget(self.folder)
        if saved:
            (self.folder / journal.FILE_NAME).unlink(missing_ok=True)

    def _file_runs(
        self, plan: plans.Plan, events: list[journal.Event], otherwise: str
    ) -> tuple[str, str, int]:
        """Publish the runs. Return the first failure, its own log if any, and the bytes written."""
        failures, hidden, written = [], self.secrets(), 0
        for index, planned in enumerate(plan.runs):
            log = trace.trace_folder(self.folder, index) / trace.LOG
            if planned.program:
                run, failure = assemble_application(plan, index, self.folder, otherwise or KILLED)
            else:
                run = assemble(plan, index, events)
                failure = run.header.stopped_because if run else otherwise
            if run:
                runfile.read(file_run(self.folder.parents[1], job_secrets.masked_run(run, hidden)))
                phases = run.tables.get("phases")
                written += int(
                    sum(phases["written_bytes"] if phases else run.tables["pairs"]["bytes"])
                )
            if failure:
                own_log = str(log.relative_to(self.folder)) if log.exists() else ""
                failures.append((bool(planned.program), failure, own_log))
        first = min(failures, key=lambda failed: failed[0], default=(False, "", ""))
        return first[1], first[2], written

    def clear(self, folders: list[str], patience_s: float | None = None) -> list[str]:
        """Remove the probe's folders, and return those that would not go."""
        try:
            return unless_hung(list(map(Path, folders)), lambda: self._clear(folders), patience_s)
        except Hung as error:
            note_aside(f"probe files are left for the next job to remove: {error.silence}")
            return folders

    def _clear(self, folders: list[str]) -> list[str]:
        original = Path(self.record().get("folder", self.folder))
        if original.exists() and not original.samefile(self.folder):
            return []  # This study is a copy, and the original's job may be running still.
        left = []
        for folder in folders:
            try:
                Path(folder).parent.stat()  # It may not be mounted on this machine.
                remove_job_folder(Path(folder))
            except OSError:
                left.append(folder)
        return left


def list_jobs(measurements: Path) -> list[Job]:
    folders = (measurements / FOLDER_NAME).glob("[0-9]*")
    return sorted((Job(f) for f in folders if f.name.isdecimal()), key=lambda job: job.number)


def close_if_dead(job: Job) -> None:
    if not os.access(job.folder, os.W_OK):
        return
    if job.has_ended():
        job_secrets.forget(job.folder)  # A kill may have come between the two.
    elif not job.is_running():
        job.close()


def close_dead_jobs(measurements: Path) -> None:
    for job in list_jobs(measurements):
        close_if_dead(job)


def last_jobs(study: Path) -> list[Job]:
    """List the only jobs that can be running: the study's latest, and that of its latest check."""
    ledgers = (study / "measurements", study / CHECK_FOLDER / "measurements")
    return [job for ledger in ledgers for job in list_jobs(ledger)[-1:]]


def running_job(study: Path) -> Job | None:
    """Return the study's job that is queued or running, if any."""
    return next((job for job in last_jobs(study) if job.is_running()), None)


def clear_leftovers(ended: list[Job], patience_s: float | None = None) -> None:
    """Try again to remove the probe files that these jobs had to leave."""
    for job in ended:
        if leftovers := job.ending().get("leftovers"):
            job.clear(leftovers, patience_s)


def cancel_open_job(measurements: Path) -> Ticket | None:
    """Cancel the batch job that is queued or running, if any, and return its ticket."""
    for job in list_jobs(measurements)[-1:]:
        if (ticket := job.ticket()) and not job.has_ended() and job.is_running():
            ticket.cancel()
            if (
                not job.shows_life()
            ):  # Without job history, nothing else would show that it is gone.
                job.release(State("over", "the job was cancelled", failed=True))
            return ticket
    return None


def new_job_name(number: int) -> str:
    """Unique across studies too, since it names the probe's folders."""
    return f"{number}-{secrets.token_hex(4)}"


def claim(measurements: Path, number: int, plan: plans.Plan, details: dict[str, Any]) -> Job | None:
    """Make job `number` ours, with its frozen plan, or return None if someone else was first."""
    folder = measurements / FOLDER_NAME / f"{number:06d}"
    record = {
        "format_version": FORMAT_VERSION,
        "job": plan.job,
        "folder": str(folder),
        "runs": [asdict(run.key) for run in plan.runs],
        **details,
        "owner": asdict(Process.with_id(os.getpid())),
    }
    plan, record, private = job_secrets.split(plan, record)
    draft = draft_beside(folder)
    try:
        draft.mkdir()
        write_new(draft / plans.FILE_NAME, plan.to_bytes())
        write_new(draft / SECRETS_FILE, encode(private), job_secrets.MODE)
        write_new(draft / "job.json", encode(record))
        draft.rename(folder)
    except OSError as error:
        shutil.rmtree(draft, ignore_errors=True)
        if error.errno in (errno.ENOTEMPTY, errno.EEXIST):
            return None
        error.filename = error.filename or str(folder)
        raise
    sync_folder(folder.parent)
    return Job(folder)
