import signal

import pytest

from burstlab.base.commands import CommandFailed
from burstlab.base.startup import relax_gc
from burstlab.launch import cache
from burstlab.launch.runtime import choose_runtime
from support.machine import lacking
from support.quick_run_files import without_hdf5

relax_gc()

# Started in the background by a script, the tests would hand ignored signals on to their drivers.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture(scope="session")
def container():
    """A working Apptainer runtime, with the image from the shared cache."""
    cache.forget_failures()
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


@pytest.fixture
def quick_run_files():
    """For tests that analyse synthetic runs in their own process, and start no command on them."""
    with without_hdf5():
        yield


LONGEST_FIRST = """
    slurm container simulate hard_cases triage limits report pbs components reruns real_variation
    daily import_pairs interruptions custom_experiments extending site_mpi install edits probe
    lustre_study leaks applications patterns darshan hung module production faults census
    outages_in_studies adapting repeats compare ledger advice year reading verification
    import_darshan
""".split()  # noqa: SIM905
"""Those that mostly wait stand between those that compute."""


def pytest_collection_modifyitems(items):
    """So that no worker is left alone with a long file at the end."""
    place = {f"test_{name}": number for number, name in enumerate(LONGEST_FIRST)}
    items.sort(key=lambda item: place.get(item.path.stem, len(place)))
