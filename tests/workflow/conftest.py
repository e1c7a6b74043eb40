import fcntl
import os
import shutil

import pytest

from support.studies import PAIRS, burstlab, write_config


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """A small study, really measured and analysed. Tests leave it as it is."""
    sharing = {"write_sharing": {"clients": 2, "burst_sizes": "16K"}}
    own = tmp_path_factory.getbasetemp()
    shared = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "measured once"
    with shared.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not shared.exists():
            folder = write_config(tmp_path_factory.mktemp("first"), experiments=PAIRS | sharing)
            burstlab("run", folder)
            folder.rename(shared)
    return shutil.copytree(shared, own / "finished")


@pytest.fixture
def study(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "study")
