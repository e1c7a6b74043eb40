"""One MPI launch of the probe, watched until it ends. The launcher stays outside the container."""

import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import sysconfig
import time
from pathlib import Path

from burstlab.cluster.runtime import Runtime
from burstlab.commands import telling_line
from burstlab.config.model import Launch
from burstlab.errors import UserError
from burstlab.filesystems.registry import open_backend
from burstlab.ledger.jobs import Job
from burstlab.probe import ERROR_PREFIX
from burstlab.project import SCRIPTS
from burstlab.schedulers.registry import SCHEDULERS
from burstlab.schema.journal import LAST_WORD

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

_SAVING_S = 4
_LEAVING_S = 10
_STOP_GRACE_S = 15
_POLL_S = 0.5


def launcher_template(launch: Launch, scheduler: str) -> str:
    default = SCHEDULERS[scheduler].LAUNCHER if scheduler else "mpiexec -n {ranks}"
    return launch.launcher or default


def launcher_words(launch: Launch, scheduler: str, nodes: int, ranks_per_node: int) -> list[str]:
    """The launcher's command line. It is split like a shell's, but no shell ever sees it."""
    words = shlex.split(launcher_template(launch, scheduler))
    # The default mpiexec is the environment's own, which is known to fit the image's MPI.
    paths = [None, sysconfig.get_path("scripts")][:: 1 if launch.launcher else -1]
    program = next(filter(None, (shutil.which(words[0], path=path) for path in paths)), None)
    if not program:
        raise UserError(f"the MPI launcher {words[0]!r} is not on PATH; correct `launch.launcher`")
    values = {"ranks": nodes * ranks_per_node, "nodes": nodes, "ranks_per_node": ranks_per_node}
    for name, value in {**values, "pbs_shell": SCRIPTS / "burstlab-pbs-shell"}.items():
        words = [word.replace(f"{{{name}}}", str(value)) for word in words]
    return [str(Path(program).absolute()), *words[1:]]


def launch_probe(job: Job, launch: Launch, runtime: Runtime, scheduler: str) -> str:
    """Run the job's plan. Returns what to report if its journal does not say why it stopped."""
    plan = job.plan()
    folders = [job.folder.parents[1], *open_backend(plan.storage).roots()]
    command = [
        *launcher_words(launch, scheduler, plan.clients, plan.processes_per_client),
        *runtime.python(folders, launch.binds),
        *("-m", "burstlab.probe", str(job.folder)),
    ]
    signals: list[int] = []
    heeded = [n for n in STOP_SIGNALS if signal.getsignal(n) != signal.SIG_IGN]  # As under nohup.
    previous = {n: signal.signal(n, lambda number, _: signals.append(number)) for n in heeded}
    try:
        with (job.folder / "probe.log").open("a") as log:
            print(shlex.join(command), file=log, flush=True)
            process = subprocess.Popen(
                command,
                cwd=job.folder.parents[2],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env={**os.environ, **runtime.environment()},
            )
        try:
            job.note_launcher(process.pid)
            stopped = _wait(process, job, plan.walltime_s, signals)
        finally:
            _stop(process)
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
    output = job.log.read_text(errors="replace").partition("\n")[2]
    for line in output.splitlines():
        if not stopped and ERROR_PREFIX in line:
            return line.partition(ERROR_PREFIX)[2]
    return stopped or f"the launcher ended with code {process.returncode}: {telling_line(output)}"


def _wait(process: "subprocess.Popen[bytes]", job: Job, limit_s: float, signals: list[int]) -> str:
    """Why the launcher has to be stopped; empty if the probe came to its own end."""
    deadline = time.monotonic() + limit_s
    while True:
        try:
            process.wait(_POLL_S)
        except subprocess.TimeoutExpired:
            job.beat()
        if signals:
            # The ranks have most likely had the signal too, and srun answers a second with a kill.
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_SAVING_S)
            return f"the job was interrupted ({signal.Signals(signals[0]).name})"
        if process.returncode is not None:
            return ""
        if (job.folder / LAST_WORD).exists():
            # A container's mount helper sometimes outlives its rank, and the launcher waits for it.
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_LEAVING_S)
            return ""
        if time.monotonic() > deadline:
            return "the walltime ran out and the probe did not answer; raise launch.walltime"


def _stop(process: "subprocess.Popen[bytes]") -> None:
    process.terminate()
    try:
        process.wait(_STOP_GRACE_S)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
