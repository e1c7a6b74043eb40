"""Finding and loading a site's MPI, and the network of our own."""

import sys
from pathlib import Path

import pytest

from burstlab.base.errors import UserError
from burstlab.config.launch import Launch
from burstlab.launch import ranks
from burstlab.launch.alternatives import Combination, combinations
from burstlab.launch.launcher import launcher_words
from burstlab.probe import mpi_library
from support.machine import need_program, system_library
from support.studies import BIN, make_study, probe, run_files

TCP = {"MPIR_CVAR_CH4_NETMOD": "ofi", "FI_PROVIDER": "tcp"}
HDF5 = {"daily": {"burst_size": "64K", "motifs": ["hacc", "vpic"]}}


def node_of(study):
    (node,) = run_files(study)[0].provenance["nodes"].values()
    return node


def library_in(folder, name="libmpi.so.12"):
    folder.mkdir(parents=True)
    (folder / name).touch()
    return folder / name


@pytest.mark.slow
def test_the_systems_mpi_is_not_used_unasked(tmp_path, monkeypatch):
    system_library("libmpi.so.40")
    monkeypatch.setenv("PATH", "/usr/bin")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(system_library("libmpich.so.12").parent))
    assert need_program("mpiexec") == "/usr/bin/mpiexec"
    for scheduler in ("", "pbs"):
        assert Path(launcher_words(Launch(), scheduler, 1, 1)[0]).samefile(BIN / "mpiexec")
    study = make_study(tmp_path)
    assert probe(study) == ""
    node = node_of(study)
    assert (node["mpi_library"], node["mpi_file"]) == ("MPICH Version: 4.3.2", "libmpi.so.12")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "launcher"),
    [
        ("libmpich.so.12", None),
        ("libmpi.so.40", "/usr/bin/mpirun --allow-run-as-root --oversubscribe -n {ranks}"),
    ],
)
def test_a_sites_mpi_without_a_container(tmp_path, name, launcher):
    library = system_library(name)
    launch = {"mpi": str(library), "launcher": launcher}
    study = make_study(tmp_path, experiments=HDF5, rounds=1, launch=launch)
    assert probe(study) == ""
    assert node_of(study)["mpi_file"] == library.resolve().name
    (run,) = run_files(study)
    assert len(run.tables["pairs"]) > 0
    assert all("no parallel HDF5" in skipped["reason"] for skipped in run.provenance["skipped"])


def test_a_library_that_is_absent_or_no_library_is_named(tmp_path):
    study = make_study(tmp_path, launch={"mpi": "$NO_SUCH_MODULE/lib"})
    assert "`launch.mpi` names $NO_SUCH_MODULE/lib, where the job finds no" in probe(study)
    study = make_study(tmp_path, launch={"mpi": str(library_in(tmp_path / "empty"))})
    assert f"mpi4py cannot load {tmp_path}/empty/libmpi.so.12" in probe(study)


def test_site_means_a_modules_library_before_the_systems_and_never_ours(tmp_path, monkeypatch):
    cray, beside = library_in(tmp_path / "cray/lib-abi-mpich"), library_in(tmp_path / "mpi/lib")
    listed = library_in(tmp_path / "listed", "libmpi.so.40")
    library_in(tmp_path / "mpi/bin", "mpicc").chmod(0o755)
    monkeypatch.setenv("PATH", f"{BIN}:/usr/bin:{tmp_path}/mpi/bin")
    monkeypatch.setenv("CRAY_MPICH_DIR", str(tmp_path / "cray"))
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{sys.prefix}/lib::{listed.parent}")
    assert mpi_library.site_libraries()[:3] == [listed, cray, beside]
    assert mpi_library.find("$CRAY_MPICH_DIR/lib-abi-mpich") == cray
    monkeypatch.setattr(mpi_library, "site_libraries", list)
    with pytest.raises(UserError, match="add the MPI's module"):
        mpi_library.find("site")


def test_check_tries_pals_with_the_sites_mpich_and_keeps_a_required_container(monkeypatch):
    monkeypatch.setattr(mpi_library, "site_libraries", lambda: [Path("/cray/libmpi.so.12")])
    own, pals = Combination(None, None, True), "mpiexec -n {ranks} -ppn {ranks_per_node}"
    tries = combinations(own, "pbs", may_leave_container=True)
    assert tries.index(Combination(pals, "site", True)) < tries.index(
        Combination(pals, "site", False)
    )
    assert all(other.in_container for other in combinations(own, "pbs", False))


@pytest.mark.parametrize(
    ("driver", "state", "fast"),
    [
        ("mlx5_core", "4: ACTIVE", True),
        ("mlx5_core", "1: DOWN", False),
        ("hfi1", "4: ACTIVE", False),
    ],
)
def test_a_fabric_is_an_active_port_that_ucx_drives(tmp_path, monkeypatch, driver, state, fast):
    library_in(tmp_path / "ibp1s0/ports/1", "state").write_text(state)
    (tmp_path / "ibp1s0/device").mkdir()
    (tmp_path / "ibp1s0/device/driver").symlink_to(f"../../drivers/{driver}")
    monkeypatch.setattr(ranks, "ADAPTERS", tmp_path)
    assert ranks.has_fabric() == fast


@pytest.mark.parametrize(
    ("fabric", "variables", "chosen"),
    [
        (False, {}, TCP),
        (True, {}, {}),
        (True, {"UCX_TLS": "tcp,self"}, TCP),
        (False, {"UCX_TLS": "rc,tcp"}, {}),
        (False, {"UCX_NET_DEVICES": "irdma0:1"}, {}),
        (False, {"UCX_NET_DEVICES": "eth1"}, {**TCP, "FI_TCP_IFACE": "eth1"}),
        (False, {"MPIR_CVAR_CH4_NETMOD": "ucx"}, {}),
    ],
)
def test_ucx_is_left_only_where_it_would_use_tcp(fabric, variables, chosen):
    hint = {mpi_library.NO_FABRIC: "" if fabric else "1"}
    assert mpi_library.instead_of_ucx(variables | hint) == chosen


@pytest.mark.parametrize(
    "launch",
    [{"mpi": "openmpi"}, {"mpi": "/a:/b"}, {"runtime": "docker"}, {"python": "python3"}],
    ids=str,
)
def test_a_value_that_cannot_work_is_refused(tmp_path, launch):
    with pytest.raises(UserError, match=f"launch.{next(iter(launch))}"):
        make_study(tmp_path, launch=launch)
