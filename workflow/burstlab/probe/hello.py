"""`python -m burstlab.probe.hello`, once per rank: start MPI, and say what world it gave."""

import socket

from burstlab.probe import WORLD_PREFIX, mpi_library

if __name__ == "__main__":
    mpi = mpi_library.load()
    mpi.Init_thread(mpi.THREAD_SERIALIZED)
    hosts = mpi.COMM_WORLD.gather(socket.gethostname())
    if hosts:
        import h5py  # noqa: F401  Rank 0 saves the results with it.

        print(f"{WORLD_PREFIX}{len(hosts)} ranks on {len(set(hosts))} hosts", flush=True)
    mpi.Finalize()
