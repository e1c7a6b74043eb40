"""Whether this installation has an MPI to measure with."""

import functools
import importlib.util
import shutil
import sys
from collections.abc import Iterator

from burstlab.base.commands import CommandFailed, run_command
from burstlab.base.project import mpi_programs
from burstlab.config.model import BaseConfig
from burstlab.launch import cache

_TRIAL_TIMEOUT_S = 120
_LOAD_MPI = """
from burstlab.probe import mpi_library
try:
    mpi_library.load()
except Exception as error:
    raise SystemExit(str(error.__cause__ or error).partition("\\n")[0])
"""


@functools.cache
def _failure_of(*command: str) -> str:
    try:
        run_command(command, _TRIAL_TIMEOUT_S)
    except CommandFailed as error:
        return str(error)
    return ""


def _mpi_lack(config: BaseConfig, scheduler: str) -> str:
    # Modules, or a launcher of the user's, may give the ranks an MPI that cannot be seen from here.
    launch = config.launch
    in_sight = not (launch.launcher or launch.mpi or (scheduler and config.scheduler.prepares_jobs))
    if in_sight and scheduler != "slurm":
        if not (mpiexec := shutil.which("mpiexec", path=mpi_programs()) or shutil.which("mpiexec")):
            return "there is no mpiexec"
        if failure := _failure_of(mpiexec, "--version"):
            return f"{mpiexec} does not start ({failure})"
    if scheduler and (launch.python or launch.architecture):
        return ""
    if config.container == "never" or not (launch.runtime or cache.can_have_apptainer()):
        if not importlib.util.find_spec("mpi4py"):
            return "mpi4py is not installed"
        if in_sight and (failure := _failure_of(sys.executable, "-P", "-c", _LOAD_MPI)):
            return f"mpi4py does not load ({failure})"
    return ""


def mpi_refusals(config: BaseConfig, scheduler: str) -> Iterator[str]:
    """Yield why no probe could start. An installation that only analyses need have no MPI."""
    if lack := _mpi_lack(config, scheduler):
        yield (
            f"measuring needs MPI, and {lack}; install mpi4py and mpich==4.3.2 into {sys.prefix}, "
            "or mpi4py alone with the site's MPI in `launch.mpi` and `launch.launcher`. "
            "`burstlab analyse` needs neither"
        )
