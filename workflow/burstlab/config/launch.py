"""The config's `launch` section."""

import re
import shlex
from pathlib import PurePath
from typing import Annotated, Literal

from pydantic import AfterValidator

from burstlab.config.fields import Duration, Section, Text, Texts

PLACEHOLDERS = ("ranks", "nodes", "ranks_per_node", "pbs_shell")
RUNTIMES = ("apptainer", "singularity", "shifter", "podman-hpc")
SITE_MPI = "site"


def _check_launcher(launcher: str) -> str:
    if not shlex.split(launcher):
        raise ValueError("is blank; write it like `mpiexec -n {ranks}`")
    for name in re.findall(r"\{(\w*)\}", launcher):
        if name not in PLACEHOLDERS:
            known = ", ".join(f"{{{placeholder}}}" for placeholder in PLACEHOLDERS)
            raise ValueError(f"{{{name}}} is not a placeholder; there are {known}")
    return launcher


def _check_mpi(mpi: str) -> str:
    if mpi != SITE_MPI and not (mpi.startswith(("/", "~/", "$")) and not re.search(r"[:\s]", mpi)):
        raise ValueError(
            f"should be `{SITE_MPI}`, or the whole path of a libmpi.so or of its folder, without "
            "spaces or colons"
        )
    return mpi


def _check_runtime(runtime: str) -> str:
    if PurePath(runtime).name not in RUNTIMES or not re.match(r"/|[^/]*$", runtime):
        raise ValueError(f"should be one of {', '.join(RUNTIMES)}, or the whole path of one")
    return runtime


def _check_python(python: str) -> str:
    if not python.startswith(("/", "~/")):
        raise ValueError("should be a whole path, such as /opt/burstlab-arm/bin/python")
    return python


Launcher = Annotated[str, AfterValidator(_check_launcher)]


class Launch(Section):
    """How a job is started."""

    launcher: Launcher | None = None
    """The MPI launcher, with `{ranks}`, `{nodes}` and `{ranks_per_node}` filled in. The default
    depends on the profile."""
    mpi: Annotated[Text, AfterValidator(_check_mpi)] | None = None
    """The ranks' MPI library, in place of burstlab's own MPICH. `site` takes the one that the job's
    modules provide. A path names a library or its folder, and may use the job's `$VARIABLES`."""
    runtime: Annotated[Text, AfterValidator(_check_runtime)] | None = None
    """The container runtime: `apptainer`, `singularity`, `shifter` or `podman-hpc`, or its path.
    By default `apptainer` or `singularity`, whichever is on `PATH`."""
    runtime_on: Literal["login", "nodes"] = "login"
    """Where the runtime is looked for and tried. With `nodes`, each job does that, after loading
    its modules."""
    binds: Texts = []
    """Further folders for the container, each as `SOURCE[:DESTINATION[:ro]]`."""
    architecture: Literal["x86_64", "aarch64"] | None = None
    """The compute nodes', if the login node's is another. burstlab then makes its image and a
    Python for them."""
    python: Annotated[Text, AfterValidator(_check_python)] | None = None
    """The Python of another installation of this burstlab, for batch jobs to run. By default the
    command's own, or the one made for `architecture`."""
    walltime: Duration = 3600.0
    """The longest that one job may take. Runs are packed into jobs up to half of it."""
