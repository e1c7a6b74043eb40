"""What the runs were measured with, and where that differed within the study."""

import json
from collections.abc import Iterable
from typing import Any

import pandas as pd

from burstlab.schema.runfile import Header

FACTS = {
    "kernel": "Kernel",
    "os": "Operating system",
    "filesystem_type": "File system type",
    "mount_source": "Mount source",
    "mount_options": "Mount options",
    "lustre_client": "Lustre client",
    "lustre_server": "Lustre servers",
    "lustre_rpcs_in_flight": "RPCs in flight",
    "lustre_dirty_mib": "Dirty limit (MiB)",
    "lustre_rpc_bytes": "RPC size (bytes)",
    "lustre_checksums": "Checksums",
    "lustre_checksum_type": "Checksum type",
    "lustre_hybrid_io": "Hybrid I/O",
    "mpi_library": "MPI library",
    "container": "Container",
    "apptainer": "Apptainer",
    "image_digest": "Image digest",
    "python": "Python",
    "mpi4py": "mpi4py",
    "numpy": "NumPy",
    "h5py": "h5py",
    "hdf5": "HDF5",
    "scheduler": "Scheduler",
    "burstlab": "burstlab",
    "commit": "burstlab commit",
    "seed": "Seed",
}
"""The facts that should be the same throughout a study."""
COLUMNS = ["job", "scheduler_job", "node", *FACTS, "architecture", "cpus", "clock_ahead_s"]


def gather(runs: Iterable[tuple[str, Header, dict[str, Any]]]) -> dict[str, Any]:
    """From each run file's path, header and provenance. What a job's runs share stands once."""
    document: dict[str, Any] = {"runs": [], "jobs": {}}
    configs: dict[str, int] = {}
    for path, header, provenance in runs:
        run = {**vars(header.key), "path": path, "job": header.job}
        document["runs"].append({**run, "seed": provenance.pop("run_seed")})
        config = configs.setdefault(json.dumps(provenance["config"]), len(configs))
        document["jobs"].setdefault(header.job, {**provenance, "config": config})
    document["configs"] = [json.loads(config) for config in configs]
    # A job's name starts with its number.
    latest = max(document["jobs"], key=lambda job: int(job.partition("-")[0]), default=None)
    document["latest_config"] = document["jobs"][latest]["config"] if latest else None
    return document


def node_table(document: dict[str, Any]) -> pd.DataFrame:
    """One row per job and node."""
    rows = [
        {**job, **facts, "job": name, "node": node}
        for name, job in document["jobs"].items()
        for node, facts in job["nodes"].items()
    ]
    return pd.DataFrame(rows, columns=COLUMNS)


def variety(nodes: pd.DataFrame) -> dict[str, list[dict[str, Any]]]:
    """Each fact's values, with the jobs and nodes that had them. More than one is a mix."""
    return {
        fact: [
            {"value": value, "jobs": group["job"].nunique(), "nodes": group["node"].nunique()}
            for value, group in nodes.groupby(nodes[fact].fillna("unknown").astype(str), sort=False)
        ]
        for fact in FACTS
        if nodes[fact].notna().any()
    }
