import os
import signal
from collections import Counter
from unittest import mock

import pytest

from burstlab.base.commands import CommandFailed
from burstlab.base.startup import relax_gc
from burstlab.launch import cache
from burstlab.launch.runtime import choose_runtime
from support.machine import lacking
from support.preloaded import BLANK_FIGURES
from support.quick_run_files import without_hdf5

relax_gc()
os.environ["BURSTLAB_STRICT_FIGURES"] = "1"  # To a user, a figure that fails is only a note.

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


@pytest.fixture
def blank_figures():
    """For tests that need a report, and do not look at its pictures. They are half its cost."""
    with mock.patch.dict(os.environ, BLANK_FIGURES):
        yield


LONGEST_FIRST = """
    container slurm simulate triage hard_cases acceptance pbs components probe limits real_variation
    report import_pairs interruptions daily site_mpi in_a_browser lustre_study reruns work install
    custom_experiments faults production applications leaks figures extending edits hung patterns
    compare census darshan advice adapting year repeats module ledger verification import_darshan
""".split()  # noqa: SIM905
"""Those that mostly wait stand between those that compute."""


def pytest_collection_modifyitems(items):
    """So that no worker is left alone with a long file at the end. Files that are not listed go by
    their number of slow tests."""
    place = {f"test_{name}": number for number, name in enumerate(LONGEST_FIRST)}
    slow = Counter(item.path for item in items if item.get_closest_marker("slow"))
    items.sort(key=lambda item: (place.get(item.path.stem, len(place)), -slow[item.path]))
