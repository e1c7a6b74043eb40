"""Snakemake as a fork of the command, which saves importing the config's model a second time."""

import contextlib
import os
import signal
import sys
import traceback
from collections.abc import Mapping, Sequence
from pathlib import Path

from burstlab.base.apart import drop_descriptors


def prepare() -> bool:
    """Return whether the steps may be forks of this process. Only for a command that never
    measures, since what it starts gets one thread for linear algebra."""
    if "numpy" in sys.modules:  # It has started its threads.
        return False
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    return True


class Forked:
    """Like `subprocess.Popen` of `engine.driver`, in a process group of its own.

    The fork leaves by SystemExit, through its callers, so that Snakemake can clear up at exit.
    """

    def __init__(
        self, words: Sequence[str], folder: Path, variables: Mapping[str, str], log: int, lock: int
    ) -> None:
        sys.stdout.flush()
        self.returncode: int | None = None
        self.pid = os.fork()
        with contextlib.suppress(ProcessLookupError):
            os.setpgid(self.pid, 0)  # In both, since either may come first.
        if self.pid:
            return
        signal.set_wakeup_fd(-1)
        for stream in (1, 2):
            os.dup2(log, stream)
        drop_descriptors(keep=[1, 2, lock])
        try:
            os.chdir(folder)
            os.environ.update(variables)
            from burstlab.engine import driver

            sys.argv = [driver.__file__, *words]
            sys.exit(driver.main())
        except Exception:
            traceback.print_exc()
            sys.exit(1)

    def poll(self) -> int | None:
        if self.returncode is None and (ended := os.waitpid(self.pid, os.WNOHANG))[0]:
            self.returncode = os.waitstatus_to_exitcode(ended[1])
        return self.returncode
