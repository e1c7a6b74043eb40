"""A site's own MPI under real Slurm: Debian's Open MPI through PMIx, and Debian's MPICH."""

import re

import pytest
from ruamel.yaml import YAML

from burstlab.design.study import Study
from burstlab.machine.schedulers.slurm import Slurm
from support.cluster import POLL, slurm_cluster
from support.machine import system_library
from support.studies import edit_config, pairs_of, probe_files, run_files, until, write_config

pytestmark = pytest.mark.slow

SLURM = ("--profile", "slurm")
PMIX = Slurm.LAUNCHER.replace("pmi2", "pmix")
EXPERIMENTS = {"daily": {"burst_size": "64K", "motifs": ["fpp", "hacc", "vpic"]}}
"""Plain files, MPI-IO and parallel HDF5."""


@pytest.fixture(scope="module")
def cluster():
    with slurm_cluster() as cluster:
        # The test cluster's nodes meet on loopback alone, which Open MPI leaves out.
        settings = {"pml": "ob1", "btl": "self,tcp", "btl_tcp_if_include": "lo"}
        cluster.environment |= {f"OMPI_MCA_{name}": value for name, value in settings.items()}
        yield cluster


def measured(cluster, folder, **changes):
    write_config(folder, rounds=1, **changes)
    cluster.burstlab("run", folder, *SLURM, *until(), *POLL)
    assert probe_files(folder) == []
    (run,) = run_files(study := Study.open(folder))
    assert "skipped" not in run.provenance and run.tables["pairs"]["errno"].max() == 0
    return study


def facts(study, *names):
    nodes = (node for run in run_files(study) for node in run.provenance["nodes"].values())
    return {tuple(node[name] for name in names) for node in nodes}


def test_open_mpi_through_pmix_in_a_container_that_the_job_finds(cluster, container, tmp_path):
    library = system_library("libmpi.so.40")
    launch = {"mpi": "site", "launcher": PMIX, "runtime": container.apptainer}
    launch["runtime_on"] = "nodes"
    study = measured(cluster, tmp_path, experiments=EXPERIMENTS, container="auto", launch=launch)
    ((name, file, inside),) = facts(study, "mpi_library", "mpi_file", "container")
    assert re.fullmatch(r"Open MPI v[\d.]+", name)
    assert (file, inside) == (library.resolve().name, "apptainer")
    assert set(pairs_of(study)["node"]) == {"n1", "n2"}
    assert container.provenance().items() <= run_files(study)[0].provenance.items()


def test_a_second_mpich_in_the_container(cluster, container, tmp_path):
    library = system_library("libmpich.so.12")
    cluster.environment["SITES_MPICH"] = str(library)
    launch = {"mpi": "$SITES_MPICH"}
    study = measured(cluster, tmp_path, experiments=EXPERIMENTS, container="auto", launch=launch)
    assert facts(study, "mpi_file", "container") == {(library.resolve().name, "apptainer")}


@pytest.mark.parametrize(
    "launch",
    [{"launcher": PMIX}, {"mpi": "site"}],
    ids=["our MPICH under PMIx", "Open MPI under PMI-2"],
)
def test_check_says_what_to_write_and_that_works(cluster, tmp_path, launch):
    system_library("libmpi.so.40")
    study = write_config(tmp_path, launch=launch)
    last = cluster.burstlab("check", study, *SLURM, expect=1).stdout.splitlines()[-1]
    assert re.match(r"failed +(mpi +MPI did not start|world size)", last), last
    assert "mpi" in launch or "(launcher not compatible with PMI1" in last.replace("[unset]: ", "")
    assert len(list(study.glob("work/check/measurements/_jobs/0*"))) == 1
    advice = YAML(typ="safe").load(re.search("write `(.*)` under `launch`$", last)[1])
    assert advice == {"launcher": PMIX if "mpi" in launch else Slurm.LAUNCHER}
    if "mpi" in launch:
        edit_config(study, launch=launch | advice)
        assert (
            "ok           mpi         Open MPI" in cluster.burstlab("check", study, *SLURM).stdout
        )


def test_64_ranks_start_with_64_open_files_each(cluster, tmp_path):
    """The hard limit is 64 too. With a socket between every two ranks, MPI_Init fails."""
    # Or UCX would find that the four nodes share memory, and need no sockets.
    (tmp_path / "ucx.conf").write_text("UCX_TLS=tcp,self\n")
    limit = "prlimit --nofile=64:64"
    launcher = f"{limit} {Slurm.LAUNCHER} --overcommit {limit}"
    study = measured(
        cluster,
        tmp_path,
        clients={"nodes": 4, "processes_per_node": 16},
        experiments={"daily": {"burst_size": "4K", "motifs": "fpp"}},
        scheduler={
            "flags": "--ntasks-per-node=2",
            "retries": 0,
            "environment": {"UCX_CONFIG_DIR": str(tmp_path)},
        },
        launch={"launcher": launcher},
    )
    assert pairs_of(study).groupby("instance").size().max() == 64
