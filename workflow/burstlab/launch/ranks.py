"""Starting the probe's ranks with one combination of launcher, MPI library and container."""

import re
import time
from dataclasses import replace
from pathlib import Path

from burstlab.base.commands import telling_line
from burstlab.base.errors import UserError
from burstlab.config.launch import Launch
from burstlab.formats import journal
from burstlab.formats.plan import Plan
from burstlab.launch.launcher import STUCK, Ending, launcher_template, launcher_words, supervise
from burstlab.launch.runtime import Runtime
from burstlab.ledger.jobs import CHECK_FOLDER, Job
from burstlab.machine.filesystems.registry import open_backend
from burstlab.probe.mpi_library import NO_FABRIC

DID_NOT_START = "MPI did not start"
ADAPTERS = Path("/sys/class/infiniband")
_CHECK_STARTS_WITHIN_S = 120
_IN_MPI_INIT = re.compile(r"MPI_Init|MPIR_pmi_init|\bPMI[2x]?_Init|orte_init", re.IGNORECASE)


def has_fabric() -> bool:
    """Whether this node has a link that our MPICH's UCX drives: NVIDIA's InfiniBand or RoCE."""
    ports = ADAPTERS.glob("*/ports/*/state")
    # An adapter may be renamed, as in ibp59s0; its driver is not.
    ours = (port for port in ports if "mlx" in (port.parents[2] / "device/driver").resolve().name)
    return any("ACTIVE" in port.read_text() for port in ours)


def is_check(job: Job) -> bool:
    return job.folder.parents[2].match(str(CHECK_FOLDER))


def has_begun(job: Job) -> bool:
    """Whether the ranks have found each other, in the number and the places that were planned."""
    return (job.folder / journal.FILE_NAME).exists()


def python_ranks(
    job: Job, plan: Plan, launch: Launch, runtime: Runtime, scheduler: str
) -> tuple[list[str], dict[str, str]]:
    """Return the command that starts Python once for each rank, and the variables it needs."""
    folders = [job.folder.parents[1], *open_backend(plan.storage).roots()]
    command = launcher_words(launch, scheduler, plan.clients, plan.processes_per_client)
    command += runtime.python(folders, launch.binds, launch.mpi)
    return command, runtime.environment() | {NO_FABRIC: "" if has_fabric() else "1"}


def launch_probe(job: Job, plan: Plan, launch: Launch, runtime: Runtime, scheduler: str) -> Ending:
    try:
        command, environment = python_ranks(job, plan, launch, runtime, scheduler)
    except UserError as error:
        return Ending("", 1, str(error), str(error))
    command += ["-m", "burstlab.probe", str(job.folder)]
    log, last_word = job.folder / "probe.log", job.folder / journal.LAST_WORD
    due = time.monotonic() + _CHECK_STARTS_WITHIN_S

    def is_stuck() -> bool:
        """A check needs the rest of its time to try other combinations."""
        return time.monotonic() > due and is_check(job) and not has_begun(job)

    ending = supervise(job, command, log, environment, plan.walltime_s, last_word, is_stuck)
    if ending.stopped not in ("", STUCK) or ending.complaint or has_begun(job):
        return ending
    output = job.secrets().text(log.read_text(errors="replace").partition("\n")[2])
    if not (ending.stopped or _IN_MPI_INIT.search(output)):
        return ending
    # MPICH's first error only says that there is a stack of them.
    about_pmi = telling_line("\n".join(re.findall(r".*PMI.*", output)[:1]) or output)
    cause = ending.stopped or about_pmi
    library = f"the MPI of `launch.mpi: {launch.mpi}`" if launch.mpi else "burstlab's own MPICH"
    complaint = (
        f"{DID_NOT_START}: the launcher `{launcher_template(launch, scheduler)}` may not fit "
        f"{library} ({cause}); `burstlab check` looks for a `launch.launcher` and `launch.mpi` "
        "that work"
    )
    return replace(ending, stopped="", complaint=complaint)
