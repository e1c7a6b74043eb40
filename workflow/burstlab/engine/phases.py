"""Running Snakemake on a study, and showing its progress."""

import contextlib
import errno
import fcntl
import os
import signal
import subprocess
import sys
import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO

from burstlab.base import signals
from burstlab.base.commands import CommandFailed
from burstlab.base.errors import UserError
from burstlab.base.messages import ERROR_PREFIX, NOTE_PREFIX
from burstlab.base.progress import meter
from burstlab.base.project import ROOT
from burstlab.base.space import is_full, no_space
from burstlab.base.terminal import err, note
from burstlab.design.study import Study
from burstlab.engine import variables
from burstlab.engine.cause import cause_of
from burstlab.engine.custom_rules import custom_mistake
from burstlab.engine.forked import Forked
from burstlab.engine.tally import RunTally, Tally
from burstlab.engine.tidying import tidy
from burstlab.formats.plan import RunKey
from burstlab.launch.profiles import Profile
from burstlab.ledger.jobs import cancel_open_job
from burstlab.machine.filesystems.hung import SILENT

_TITLES = {"measure": "Measuring", "analyse": "Analysing"}
_DRIVER = [sys.executable, "-P", "-m", "burstlab.engine.driver"]
_POLL_S = 0.1
Process = subprocess.Popen[bytes] | Forked
Lines = Generator[list[str], None, None]


@contextlib.contextmanager
def _locked(study: Study, phase: str) -> Iterator[int]:
    """Keep two Snakemakes from deleting each other's outputs.

    Snakemake's own lock outlives a kill. This one is a courtesy: probes are kept apart by the
    ledger, which needs no flock.
    """
    with (study.work / f"{phase}.lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            if error.errno == errno.EWOULDBLOCK:
                note(f"waiting for another command that is {_TITLES[phase].lower()} this study")
                fcntl.flock(lock, fcntl.LOCK_EX)
        yield lock.fileno()


def _words(profile: Profile, arguments: Sequence[str]) -> list[str]:
    options = ["--snakefile", str(ROOT / "Snakefile"), "--profile", str(profile.folder)]
    return [*options, "--nocolor", *arguments]


def _environment(study: Study, phase: str) -> dict[str, str]:
    return os.environ | {
        variables.STUDY: str(study.folder),
        variables.CAMPAIGN: study.config.campaign,
        variables.PHASE: phase,
    }


def _afresh(
    words: Sequence[str], folder: Path, variables: Mapping[str, str], log: int, lock: int
) -> Process:
    return subprocess.Popen(
        [*_DRIVER, *words],
        cwd=folder,
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=log,
        stderr=log,
        pass_fds=[lock],
        process_group=0,
    )


def ask_snakemake(study: Study, phase: str, profile: Profile, arguments: Sequence[str]) -> bool:
    """Pass on a request that runs no job, such as a dry run. Returns whether it succeeded."""
    command, environment = [*_DRIVER, *_words(profile, arguments)], _environment(study, phase)
    return subprocess.run(command, cwd=study.folder, env=environment, check=False).returncode == 0


def run_phase(
    study: Study,
    phase: str,
    profile: Profile,
    arguments: Sequence[str],
    targets: Sequence[str] = (),
    jobs: Sequence[Sequence[RunKey]] = (),
    forks: bool = False,
) -> bool:
    """Return whether it succeeded. With `arguments`, Snakemake's output replaces the bar.

    With `targets`, which are files under the study, nothing else is made. `jobs` has the runs that
    each job is to measure. `forks` is what `forked.prepare` returned."""
    log = study.work / "logs" / f"{phase}.log"
    log.parent.mkdir(parents=True, exist_ok=True)
    in_jobs = profile.scheduler and study.config.scheduler.analysis == "jobs"
    warm = {variables.WARM_UP: "1"} if phase == "analyse" and not in_jobs else {}
    tally = RunTally(study, bool(profile.scheduler), jobs) if jobs else Tally(study, bool(in_jobs))
    # Output goes through a file, not a pipe, so that Snakemake can outlive this process.
    with (
        _locked(study, phase) as lock,
        log.open("w") as writer,
        log.open(errors="replace") as reader,
    ):
        # A script's background job ignores Ctrl-C, and Snakemake must not inherit that.
        if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        tidy(study.folder)
        words = _words(profile, [*targets, *arguments])
        start = Forked if forks else _afresh
        process = start(
            words, study.folder, _environment(study, phase) | warm, writer.fileno(), lock
        )
        lines = _lines(process, reader)
        with (
            signals.noted(partial(_pass_on, process, bool(profile.scheduler))) as stopped,
            contextlib.closing(lines if arguments else _counted(lines, phase, tally)) as followed,
        ):
            errors = _follow(study, process, followed, bool(arguments), stopped)
    if stopped:
        if stopped[0] == signal.SIGINT and phase == "measure":
            _cancel(study)
        note("stopped; what was measured is kept, and the same command carries on from there")
        raise KeyboardInterrupt
    if process.returncode and not errors:
        err.print(ERROR_PREFIX + _why_it_failed(study, log, process.returncode))
    return process.returncode == 0


def _why_it_failed(study: Study, log: Path, code: int) -> str:
    """For a failure that no step of ours has explained."""
    if is_full(study.work):
        return no_space(study.folder)
    text = log.read_text(errors="replace")
    cause = custom_mistake(study, text) or f"Snakemake failed: {cause_of(study.folder, text, code)}"
    return f"{cause} (log: {log})"


def _cancel(study: Study) -> None:
    """Cancel the batch job, in case Ctrl-C fell while no step was waiting for it."""
    try:
        if ticket := cancel_open_job(study.measurements):
            note(f"cancelled {ticket}")
    except CommandFailed as error:
        note(f"the batch job could not be cancelled ({error}); `burstlab status` gives its id")


def _pass_on(process: Process, batch: bool, number: signal.Signals) -> None:
    """Turn a request to stop into one Ctrl-C for Snakemake and all that it started. A second one
    would cut the clearing up short.

    The probe's step would cancel a batch job, which only Ctrl-C itself should do. After a logout
    the job keeps its place in the queue.
    """
    keep_job = batch and number != signal.SIGINT
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL if keep_job else signal.SIGINT)


def _lines(process: Process, reader: IO[str]) -> Lines:
    """The log's new lines, every moment until the process ends."""
    pending, running = "", True
    while running:
        time.sleep(_POLL_S)
        running = process.poll() is None
        *lines, pending = (pending + reader.read()).split("\n")
        yield lines


def _counted(batches: Lines, phase: str, tally: Tally) -> Lines:
    """Pass the lines on, and show the progress that they tell of."""
    looked_at = time.monotonic()
    with meter(_TITLES[phase], None, tally.unit, even=False) as shown:
        for lines in batches:
            before, looked_at = looked_at, time.monotonic()
            tally.elapse(looked_at - before)
            for line in lines:
                tally.read(line)
            tally.show(shown)
            yield lines
    tally.keep()


def _follow(
    study: Study,
    process: Process,
    batches: Lines,
    verbatim: bool,
    stopped: list[signal.Signals],
) -> list[str]:
    """Show the steps' notes, and each error once. Returns the errors."""
    errors: list[str] = []
    for line in chain.from_iterable(batches):
        if line.startswith(ERROR_PREFIX) and SILENT in line and not stopped:
            _pass_on(process, False, signal.SIGINT)  # Each further job would wait in turn.
            raise UserError(line.removeprefix(ERROR_PREFIX))
        if line.startswith(ERROR_PREFIX):
            if is_full(study.work):  # Steps then fail in all sorts of ways.
                line = ERROR_PREFIX + no_space(study.folder)
            # Jobs that fail alike differ only in the name of their log.
            cause = line.partition(" (log: ")[0]
            if cause not in errors and not stopped:
                errors.append(cause)
                err.print(line)
        elif verbatim or line.startswith(NOTE_PREFIX):
            err.print(line)
    return errors
