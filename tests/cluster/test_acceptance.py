"""An acceptance test under real Slurm, in the container."""

import pytest

from support.cluster import POLL, slurm_cluster
from support.studies import probe_files, until, write_config
from support.workflow import table_of

pytestmark = pytest.mark.slow


def test_from_the_contract_to_the_verdict(container, tmp_path):
    stream = {"operation": ["write", "read"], "file_size": "4MiB", "file": ["own", "shared"]}
    study = write_config(
        tmp_path / "study",
        **{"experiments": {}, "runs": 5, "rounds": 1, "container": "required"},
        workloads={
            "stream": stream,
            "hdf5": stream | {"interface": "hdf5", "runs": 1},
            "meta": {"operation": ["create", "stat", "delete"], "files_per_process": 200},
        },
        acceptance=[
            {"workload": "stream", "operation": "write", "bandwidth": "10kB/s"},
            {"workload": "meta", "operation": "create", "rate": 1},
            {"workload": "meta", "operation": "stat", "rate": 1},
        ],
    )
    with slurm_cluster() as cluster:
        cluster.burstlab("run", study, "--profile", "slurm", *until(), *POLL)
        said = cluster.burstlab("accept", study).stdout
    assert "All 3 criteria pass" in said
    results = table_of(study, "workload_results")
    assert (set(results["nodes"]), set(results["status"]), results["job"].nunique()) == (
        {2},
        {"ok"},
        5,
    )
    assert len(results.query("workload == 'hdf5'")) == 4
    page = (study / "results/acceptance.html").read_text()
    assert "slurm" in page
    assert "stood in" not in page
    assert probe_files(study) == []
