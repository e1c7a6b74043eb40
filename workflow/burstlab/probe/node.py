"""What a node is running, for the provenance of each run."""

import contextlib
import os
import platform
import re
import shlex
from pathlib import Path

import numpy as np

from burstlab.base.errors import UserError
from burstlab.machine.filesystems.lustre.client import Client, client_version, is_lustre
from burstlab.machine.filesystems.mounts import mount_of
from burstlab.machine.memory import usable_bytes
from burstlab.probe.mpi_library import loaded_files

HOST_OS_RELEASE = Path("/etc/host-os-release")
"""Where the launcher mounts the node's own os-release in the container."""
IN_PODMAN = "BURSTLAB_IN_PODMAN"
# Apptainer sets Singularity's variable too. podman's own marks are in any container that it runs.
_CONTAINERS = {
    "APPTAINER_CONTAINER": "apptainer",
    "SINGULARITY_CONTAINER": "singularity",
    "SHIFTER_IMAGEREQUEST": "shifter",
    IN_PODMAN: "podman-hpc",
}

# Whole names only: a pattern such as SLURM_* would take SLURM_JWT along.
ENVIRONMENT = (
    "FI_PROVIDER",
    "LOADEDMODULES",
    "MPIR_CVAR_CH4_NETMOD",
    "OMP_NUM_THREADS",
    "PBS_JOBID",
    "PBS_QUEUE",
    "SLURM_CLUSTER_NAME",
    "SLURM_JOB_ID",
    "SLURM_JOB_PARTITION",
    "SLURM_TOPOLOGY_ADDR",
    "SLURM_TOPOLOGY_ADDR_PATTERN",
    "UCX_NET_DEVICES",
    "UCX_TLS",
)


def container() -> str:
    return next((name for mark, name in _CONTAINERS.items() if mark in os.environ), "none")


def operating_system() -> str:
    # With the site's MPI, all of /etc may be the node's. Shifter can mount nothing there.
    mounted = container() != "none" and HOST_OS_RELEASE.exists()
    path = HOST_OS_RELEASE if mounted or container() == "shifter" else Path("/etc/os-release")
    with contextlib.suppress(OSError):
        if name := re.search(r"(?m)^PRETTY_NAME=(.*)", path.read_text()):
            return " ".join(shlex.split(name[1]))
    return "unknown"


def lustre_facts(roots: list[Path]) -> dict[str, str]:
    for root in filter(is_lustre, roots):
        try:
            return {"lustre_client": client_version(), **Client(root).settings()}
        except UserError:
            return {"lustre_client": client_version()}
    return {"lustre_client": "not Lustre"}


def scheduler() -> dict[str, str]:
    for name, variable in (("slurm", "SLURM_JOB_ID"), ("pbs", "PBS_JOBID")):
        if variable in os.environ:
            return {"scheduler": name, "scheduler_job": os.environ[variable]}
    return {"scheduler": "none", "scheduler_job": ""}


def system(roots: list[Path]) -> dict[str, object]:
    """What holds for any program on this node."""
    mounts = list(dict.fromkeys(mount_of(root) for root in roots))
    return {
        "kernel": platform.release(),
        "os": operating_system(),
        "architecture": platform.machine(),
        "cpus": os.cpu_count(),
        "memory_bytes": usable_bytes(),
        "filesystem_type": " | ".join(mount.type for mount in mounts),
        "mount_source": " | ".join(mount.source for mount in mounts),
        "mount_options": " | ".join(mount.options for mount in mounts),
        **lustre_facts(roots),
        "environment": {name: os.environ[name] for name in ENVIRONMENT if name in os.environ},
    }


def describe(roots: list[Path], mpi_library: str) -> dict[str, object]:
    import mpi4py  # The driver imports this module too, and may have no MPI.

    return {
        **system(roots),
        "mpi_library": mpi_library,
        "mpi_file": " ".join(Path(path).name for path in loaded_files()),
        "python": platform.python_version(),
        "mpi4py": mpi4py.__version__,
        "numpy": np.__version__,
        "container": container(),
    }
