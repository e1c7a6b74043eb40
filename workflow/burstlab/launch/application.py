"""One launch of an application, inside a job. It runs natively, under its own launcher."""

import glob
import os
import shlex
import sys
from pathlib import Path

from burstlab.base.publish import publish
from burstlab.config.launch import Launch
from burstlab.formats import trace
from burstlab.formats.documents import encode
from burstlab.formats.masking import SECRETS_FILE, masked
from burstlab.formats.plan import INSTALLED_LAMMPS, Plan, Program
from burstlab.launch.launcher import launcher_template, launcher_words, supervise
from burstlab.launch.runtime import Runtime
from burstlab.ledger import job_secrets
from burstlab.ledger.jobs import Job
from burstlab.machine.filesystems.registry import open_backend
from burstlab.probe import node
from burstlab.probe.rival_probes import RivalWatch

_OPEN_MPI = {
    # Given no cluster, ranks may outnumber the cores, and must not spin on them.
    "": "--map-by :OVERSUBSCRIBE --mca pml ob1 --mca btl self,sm --mca mpi_yield_when_idle 1",
    "slurm": "--map-by ppr:{ranks_per_node}:node",
    "pbs": "--map-by ppr:{ranks_per_node}:node --prtemca plm_ssh_agent {pbs_shell}",
}
_NOT_THE_PROBES = {**dict.fromkeys(Runtime().provenance()), "native_because": ""}


def _launcher(program: Program, launch: Launch, runtime: Runtime, scheduler: str) -> list[str]:
    template = program.launcher or launcher_template(launch, scheduler)
    if program.command[0] == INSTALLED_LAMMPS and not program.launcher:
        # Its own launcher needs nothing of the site's, whose srun may lack PMIx.
        own = shlex.quote(str(Path(runtime.lammps).with_name("mpiexec")))
        template = f"{own} --allow-run-as-root --bind-to none -n {{ranks}} {_OPEN_MPI[scheduler]}"
    shape = (program.nodes, program.ranks_per_node)
    return launcher_words(Launch(launcher=template), scheduler, *shape)


def _pattern(written: str, directory: Path, output: Path) -> str:
    """Resolve the part of a pattern that has no wildcards, since the watcher sees real paths."""
    if written.startswith("{output}"):
        directory, written = output, written.removeprefix("{output}").lstrip("/")
    elif written.startswith("~/"):
        directory, written = Path.home(), written.removeprefix("~/")
    *folders, name = Path(written).parts or ("*",)
    while folders and not glob.has_magic(folders[0]):
        directory /= folders.pop(0)
    literal = glob.escape(str(directory.resolve())).replace("\\", "\\\\")
    return str(Path(literal, *folders, name))


def launch_application(
    job: Job, plan: Plan, index: int, launch: Launch, runtime: Runtime, limit_s: float
) -> str:
    """Launch, and return why the job has to stop, if it has. Its traces say why it failed."""
    run, folder = plan.runs[index], trace.trace_folder(job.folder, index)
    assert run.program
    program, backend = run.program, open_backend(plan.storage, f"{plan.job}-{index}")
    command = _launcher(program, launch, runtime, job.record()["scheduler"])
    output = backend.folders()[run.seed % len(backend.folders())]
    directory = Path(program.directory.replace("{output}", str(output)))

    def filled(word: str) -> str:
        return runtime.lammps if word == INSTALLED_LAMMPS else word.replace("{output}", str(output))

    environment = {name: filled(value) for name, value in program.environment.items()}
    folders = [str(own) for own in backend.folders() if not os.path.lexists(own)]
    document = {
        "command": list(map(filled, program.command)),
        "directory": str(directory),
        "environment": environment,
        "patterns": [_pattern(text, directory, output) for text in program.watch.values()],
        "sync": program.sync,
        "trace_version": trace.VERSION,
        "watcher": runtime.watcher,
        "roots": list(map(str, backend.roots())),
        "folders": folders,
        "targets": [vars(target) for target in backend.targets_now(plan.targets)],
        "provenance": {**node.scheduler(), **_NOT_THE_PROBES, "launcher": shlex.join(command)},
    }
    # Written first, so that the folders are found again wherever a kill falls.
    publish(folder / trace.LAUNCH, encode(masked(document)))
    private = {key: document[key] for key in ("command", "environment")}
    publish(folder / SECRETS_FILE, encode(private), job_secrets.MODE)
    for own in backend.folders():
        own.mkdir(mode=0o700)
    if directory.is_relative_to(output):
        directory.mkdir(parents=True, exist_ok=True)
    rivals = RivalWatch(backend)
    rivals.start()

    command += [sys.executable, "-P", "-m", "burstlab.probe.exec_application", str(folder)]
    ending = supervise(job, command, folder / trace.LOG, environment, limit_s)
    failure = ending.stopped
    if ending.code and not failure:
        failure = f"{run.key.experiment} ended with code {ending.code}: {ending.last_words}"
    outcome = {"failure": failure, "rival_probe": not ending.stopped and rivals.saw_a_rival()}
    (folder / SECRETS_FILE).unlink(missing_ok=True)
    publish(folder / trace.OUTCOME, encode(outcome))
    job.clear(folders)
    return ending.stopped
