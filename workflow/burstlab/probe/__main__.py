"""`python -m burstlab.probe JOB_FOLDER`, once per rank."""

import ctypes
import socket
import sys
import time
import traceback
from pathlib import Path

from burstlab.base.errors import UserError
from burstlab.base.startup import relax_gc
from burstlab.probe import ERROR_PREFIX, mpi_library
from burstlab.probe.watch import Watch


def _complain(message: str) -> None:
    sys.stderr.write(f"{ERROR_PREFIX}{message}\n")
    sys.stderr.flush()
    time.sleep(0.2)  # At an abort, the launcher may drop output that it has not yet passed on.


def main(job_folder: Path) -> int:
    relax_gc()  # A large plan and its journal are millions of objects, and none is garbage.
    try:
        mpi = mpi_library.load()
    except UserError as error:
        _complain(str(error))
        return 1
    # Before MPI starts, which can take a while: that time counts against the walltime too.
    watch = Watch()
    # Imported first, or the early ranks would spin in MPI while the others still read files.
    from burstlab.probe.job import execute
    from burstlab.probe.team import Team

    if not mpi.Is_initialized():  # A profiler that wraps the probe may have started it.
        mpi.Init_thread(mpi.THREAD_SERIALIZED)
    world = mpi.COMM_WORLD
    try:
        finished = execute(job_folder, Team(world), watch)
        mpi.Finalize()
        return 0 if finished else 1
    except UserError as error:
        message = str(error)
    except BaseException as error:
        traceback.print_exc()
        message = f"rank {world.rank} on {socket.gethostname()} crashed: {error!r}"
    _complain(message)
    # Returning would leave the other ranks waiting for this one for ever.
    world.Abort(1)
    return 1


if __name__ == "__main__":
    # Python's exit would wait for any thread that is stuck in the file system. `os._exit` would
    # skip the handler in which MPICH takes leave of its launcher, which then kills the other ranks.
    ctypes.CDLL(None).exit(main(Path(sys.argv[1])))
