"""One MPI launch, watched until it ends. The launcher stays outside the container."""

import contextlib
import os
import shlex
import shutil
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from signal import Signals
from subprocess import DEVNULL, Popen, TimeoutExpired

from burstlab.base.commands import telling_line
from burstlab.base.errors import UserError
from burstlab.base.project import SCRIPTS, mpi_programs
from burstlab.base.signals import noted
from burstlab.config.launch import Launch
from burstlab.launch import orphans
from burstlab.ledger.jobs import Job
from burstlab.machine.filesystems.hung import SILENT, Hung, MountWatch
from burstlab.machine.filesystems.registry import open_backend
from burstlab.machine.schedulers.registry import SCHEDULERS
from burstlab.probe import ERROR_PREFIX
from burstlab.probe.mpi_library import allow_open_files

STUCK = "the ranks hung before they had found each other"
_SAVING_S = 4
_LEAVING_S = 10
_STOP_GRACE_S = 15
_POLL_S = 0.5


def launcher_template(launch: Launch, scheduler: str) -> str:
    default = SCHEDULERS[scheduler].LAUNCHER if scheduler else "mpiexec -n {ranks}"
    return launch.launcher or default


def launcher_words(launch: Launch, scheduler: str, nodes: int, ranks_per_node: int) -> list[str]:
    """Return the launcher's command line, split like a shell's. No shell ever sees it."""
    words = shlex.split(launcher_template(launch, scheduler))
    # The default mpiexec is the environment's own, which is known to fit the image's MPI.
    paths = [None, mpi_programs()] if launch.launcher else [mpi_programs(), None]
    program = next(filter(None, (shutil.which(words[0], path=path) for path in paths)), None)
    if not program:
        raise UserError(f"the MPI launcher {words[0]!r} is not on PATH; correct `launch.launcher`")
    values = {"ranks": nodes * ranks_per_node, "nodes": nodes, "ranks_per_node": ranks_per_node}
    for name, value in {**values, "pbs_shell": SCRIPTS / "burstlab-pbs-shell"}.items():
        words = [word.replace(f"{{{name}}}", str(value)) for word in words]
    return [str(Path(program).absolute()), *words[1:]]


@dataclass(frozen=True)
class Ending:
    stopped: str
    """Why the launcher had to be stopped; empty if it came to its own end."""
    code: int
    complaint: str
    """What a rank gave as its reason for giving up."""
    last_words: str


def supervise(
    job: Job,
    command: list[str],
    log_path: Path,
    environment: Mapping[str, str],
    limit_s: float,
    last_word: Path | None = None,
    is_stuck: Callable[[], bool] = lambda: False,
) -> Ending:
    """Run a launcher until it ends or is stuck, `last_word` is written, time is up, or a signal
    comes."""

    def sign_in() -> None:
        """In the launcher's own process: were this one killed now, it would run on unknown."""
        allow_open_files()  # A launcher holds several for each rank or node.
        with contextlib.suppress(OSError):  # The second try, below, says what is wrong.
            job.note_launcher(os.getpid())

    # In a batch job a stall is a measurement, and nobody is kept waiting at a terminal.
    # A search has deadlines of its own, and ends with ranks that are stuck if a target hangs.
    unwatched = job.record().get("scheduler") or job.searches
    roots = [] if unwatched else open_backend(job.plan().storage).roots()
    watch, stopped = MountWatch(roots), ""
    with noted() as signals, orphans.adopting():
        with log_path.open("a") as log:
            print(shlex.join(command), file=log, flush=True)
            process = Popen(
                command,
                cwd=job.folder.parents[2],
                stdin=DEVNULL,
                stdout=log,
                stderr=log,
                env={**os.environ, **environment},
                preexec_fn=sign_in,
            )
        try:
            job.note_launcher(process.pid)
            with watch:
                stopped = _wait(process, job, limit_s, signals, last_word, watch, is_stuck)
        finally:
            process.terminate()
            grace_s = _SAVING_S if SILENT in stopped else _STOP_GRACE_S
            if not _ends_within(process, grace_s if stopped or not job.searches else _POLL_S):
                process.kill()
                _ends_within(process, _SAVING_S)  # It may be stuck in a call.

    # Masked before a line is cut short, which could leave half of a secret.
    output = job.secrets().text(log_path.read_text(errors="replace").partition("\n")[2])
    complaint = next(iter(output.partition(ERROR_PREFIX)[2].splitlines()), "")
    return Ending(stopped, process.returncode, complaint, complaint or telling_line(output))


def _ends_within(process: Popen[bytes], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(TimeoutExpired):
            process.wait(_POLL_S)
        orphans.end_helpers()
    return process.returncode is not None


def _wait(
    process: Popen[bytes],
    job: Job,
    limit_s: float,
    signals: list[Signals],
    last_word: Path | None,
    watch: MountWatch,
    is_stuck: Callable[[], bool],
) -> str:
    deadline = time.monotonic() + limit_s
    while True:
        if not (ended := _ends_within(process, _POLL_S)):
            job.beat()
        if signals:
            # The ranks have most likely had the signal too, and srun answers a second with a kill.
            _ends_within(process, _SAVING_S)
            return f"the job was interrupted ({signals[0].name})"
        if ended:
            return ""
        if last_word and last_word.exists():
            # Something on another node may hold the launcher.
            _ends_within(process, _SAVING_S if job.searches else _LEAVING_S)
            return ""
        if silence := watch.silence():
            return str(Hung(silence))
        if is_stuck():
            return STUCK
        if time.monotonic() > deadline:
            return "the walltime ran out before the ranks had ended; raise launch.walltime"
