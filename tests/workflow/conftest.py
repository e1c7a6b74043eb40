import shutil

import pytest

from support.studies import PAIRS, burstlab, write_config


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """A small study, really measured and analysed. Tests leave it as it is."""
    sharing = {"write_sharing": {"clients": 2, "burst_sizes": "16K"}}
    folder = write_config(tmp_path_factory.mktemp("finished"), experiments=PAIRS | sharing)
    burstlab("run", folder)
    return folder


@pytest.fixture
def study(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "study")
