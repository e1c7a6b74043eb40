"""What a node is running, for the provenance of each run."""

import os
import platform
import shlex
from pathlib import Path

import mpi4py
import numpy as np

from burstlab.filesystems.mounts import mount_of

HOST_OS_RELEASE = Path("/etc/host-os-release")
"""Where the launcher mounts the node's own os-release in the container."""
LUSTRE_VERSION_FILES = (Path("/sys/fs/lustre/version"), Path("/proc/fs/lustre/version"))

# Whole names only: a pattern such as SLURM_* would take SLURM_JWT along.
ENVIRONMENT = (
    "FI_PROVIDER",
    "LOADEDMODULES",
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


def _first_text(*paths: Path) -> str:
    for path in paths:
        try:
            if text := path.read_text(errors="replace").strip():
                return text
        except OSError:
            continue
    return ""


def operating_system() -> str:
    in_container = "APPTAINER_CONTAINER" in os.environ
    release = _first_text(HOST_OS_RELEASE if in_container else Path("/etc/os-release"))
    for line in release.splitlines():
        if line.startswith("PRETTY_NAME="):
            return " ".join(shlex.split(line.partition("=")[2]))
    return "unknown"


def lustre_client(
    filesystem_types: set[str], files: tuple[Path, ...] = LUSTRE_VERSION_FILES
) -> str:
    if "lustre" not in filesystem_types:
        return "not Lustre"
    # Old clients write "lustre: 2.5.3" and more lines; new ones the bare number.
    return _first_text(*files).partition("\n")[0].removeprefix("lustre:").strip() or "unknown"


def scheduler() -> dict[str, str]:
    for name, variable in (("slurm", "SLURM_JOB_ID"), ("pbs", "PBS_JOBID")):
        if variable in os.environ:
            return {"scheduler": name, "scheduler_job": os.environ[variable]}
    return {"scheduler": "none", "scheduler_job": ""}


def describe(roots: list[Path], mpi_library: str) -> dict[str, object]:
    mounts = list(dict.fromkeys(mount_of(root) for root in roots))
    return {
        "kernel": platform.release(),
        "os": operating_system(),
        "architecture": platform.machine(),
        "cpus": os.cpu_count(),
        "filesystem_type": " | ".join(mount.type for mount in mounts),
        "mount_source": " | ".join(mount.source for mount in mounts),
        "mount_options": " | ".join(mount.options for mount in mounts),
        "lustre_client": lustre_client({mount.type for mount in mounts}),
        "mpi_library": mpi_library,
        "python": platform.python_version(),
        "mpi4py": mpi4py.__version__,
        "numpy": np.__version__,
        "container": "apptainer" if "APPTAINER_CONTAINER" in os.environ else "none",
        "environment": {name: os.environ[name] for name in ENVIRONMENT if name in os.environ},
    }
