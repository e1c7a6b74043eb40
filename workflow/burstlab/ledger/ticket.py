"""A job's place in a scheduler's queue."""

import contextlib
import time
from dataclasses import dataclass
from pathlib import Path

from burstlab.base.commands import CommandFailed
from burstlab.base.publish import write_json
from burstlab.formats import job_script
from burstlab.formats.documents import read_document
from burstlab.machine.schedulers.base import FORGOTTEN, LOG_NAME, UNKNOWN, WALLTIME_REACHED, State
from burstlab.machine.schedulers.registry import SCHEDULERS

LAG_S = 300
"""How long a scheduler may fail to list a job that it has."""
NOT_TAKEN = "the scheduler could not take the job"
SETUP_FAILED = "its set-up failed; see `scheduler.setup` and `scheduler.modules`"
_UNLISTED = "unlisted.json"


@dataclass(frozen=True)
class Ticket:
    scheduler: str
    id: str
    """Empty if the submission gave no answer. The job is then looked for by its name."""
    name: str
    folder: str
    eligible_at: float
    """From when, in epoch seconds, it may start."""

    def __str__(self) -> str:
        return f"{SCHEDULERS[self.scheduler].NAME} job {self.id or self.name}"

    def _find(self) -> str:
        return SCHEDULERS[self.scheduler].find(self.name, self.folder)

    def _last_words(self) -> State | None:
        """Return how the job ended, if its log or its script says so."""
        folder = Path(self.folder)
        log = job_script.read_note(folder / LOG_NAME)
        if killed := SCHEDULERS[self.scheduler].KILL_LINE.search(log):
            cause = killed[1].strip()
            timed_out = cause.startswith(("walltime", "TIME LIMIT"))
            return State("over", WALLTIME_REACHED if timed_out else f"killed: {cause}", failed=True)
        if not (outcome := job_script.read_note(folder / job_script.OUTCOME)):
            return None
        detail = SETUP_FAILED if outcome == job_script.SETUP_FAILED else ""
        return State("over", detail, failed=outcome != job_script.SUCCEEDED)

    def state(self) -> State:
        scheduler, job_id = SCHEDULERS[self.scheduler], self.id or self._find()
        state = scheduler.state(job_id, self.name, self.folder) if job_id else UNKNOWN
        if state in (UNKNOWN, FORGOTTEN) or (state.phase == "over" and not state.detail):
            return self._last_words() or state
        return state

    def cancel(self) -> None:
        if job_id := self.id or self._find():
            SCHEDULERS[self.scheduler].cancel(job_id)

    def settle(self, state: State, notes: Path) -> State:
        """Return `state`, or the job's end once it has been unknown for LAG_S.

        Since when is noted in the folder `notes`, for all commands."""
        note = notes / _UNLISTED
        if state != UNKNOWN:
            note.unlink(missing_ok=True)
        elif not (since := read_document(note).get("at")):
            write_json(note, {"at": time.time()})
        elif time.time() - since >= LAG_S:
            return self.make_sure_it_is_gone()
        return state

    def make_sure_it_is_gone(self) -> State:
        """Return the end of an unknown job, unless a second way of asking finds it."""
        with contextlib.suppress(CommandFailed):
            if self._find():
                return UNKNOWN
        try:
            self.cancel()  # Whatever the listings say, it cannot run after this.
        except CommandFailed:
            return UNKNOWN
        return FORGOTTEN if self.id else State("over", NOT_TAKEN, failed=True)
