"""The facts that are recorded of each node."""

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
    "lustre_pool": "Lustre pool",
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
FACT_COLUMNS = " ".join(f"{fact}:text" for fact in FACTS)
"""For a table's declaration."""
