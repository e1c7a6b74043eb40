import signal

import pytest

from burstlab.cluster import cache
from burstlab.cluster.runtime import choose_runtime
from burstlab.commands import CommandFailed
from support.machine import lacking

# Started in the background by a script, the tests would hand ignored signals on to their drivers.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture(scope="session")
def container():
    """A working Apptainer runtime, with the image from the shared cache."""
    runtime = choose_runtime("auto", None, print)
    if not runtime.apptainer:
        lacking(f"Apptainer: {runtime.native_because}")
    return runtime


@pytest.fixture(scope="session")
def lammps():
    """The path of `lmp`, from the shared cache."""
    try:
        return cache.lammps(print)
    except CommandFailed as error:
        lacking(f"LAMMPS: {error}")
