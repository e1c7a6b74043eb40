"""The kernels, file creation and layouts, through real MPI."""

import re
from random import Random

import pytest

from burstlab.design.base import Site
from burstlab.design.planner import one_round
from burstlab.formats.plan import Target
from support.machine import need_program
from support.mounts import small_tmpfs
from support.studies import BIN, make_study, pairs_of, probe, probe_files, run_files

HACC = {"clients": 2, "particles": 1000, "stripe_counts": 1}


def traced(folder, calls):
    """A launcher under which strace logs these calls, and a reader of those on probe files."""
    tracer = f"{need_program('strace')} -ff -y -s0 -e trace={calls} -o {folder / 'calls'}"

    def lines():
        text = "".join(path.read_text() for path in folder.glob("calls.*"))
        return [line for line in text.splitlines() if "burstlab-job-" in line]

    return {"launcher": f"{BIN / 'mpiexec'} -n {{ranks}} {tracer}"}, lines


def test_hacc_writes_nine_arrays_into_each_ranks_region(tmp_path):
    launch, lines = traced(tmp_path, "pwrite64")
    experiments = {"hacc-io": {**HACC, "modes": "shared"}}
    study = make_study(tmp_path / "study", experiments=experiments, rounds=1, launch=launch)
    assert probe(study) == ""
    calls = sorted(
        (int(offset), int(size))
        for line in lines()
        for size, offset in re.findall(r", (\d+), (\d+)\) = ", line)
    )
    assert [size for _, size in calls] == ([4000] * 7 + [8000, 2000]) * 2
    assert [offset for offset, _ in calls] == [sum(s for _, s in calls[:n]) for n in range(18)]


@pytest.mark.slow
def test_every_mode_moves_the_same_bytes_from_any_path(tmp_path):
    launch, lines = traced(tmp_path, "pwrite64,write,fsync")
    study = make_study(tmp_path / "a:b c", experiments={"hacc_io": HACC}, rounds=1, launch=launch)
    assert probe(study) == ""
    pairs = pairs_of(study)
    modes = pairs.groupby(["interface", "shared"])["bytes"].sum().to_dict()
    assert modes == {("mpiio", True): 76000, ("posix", True): 76000, ("posix", False): 76000}
    written = [int(line.rpartition("= ")[2]) for line in lines() if "write" in line[:8]]
    assert sum(written) == 3 * 76000 + 2 * 4096  # The trial of the library has a block a rank.
    assert list(pairs[pairs["interface"] == "mpiio"]["io_bytes"]) == [76000, 0]
    assert set(pairs["role"]) == {"kernel"}
    assert probe_files(study.folder) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "experiments",
    [
        {"hacc_io": {**HACC, "particles": 100_000, "modes": "collective"}},
        {"daily": {"burst_size": "4M", "motifs": "vpic", "directions": "write"}},
    ],
    ids=["mpiio", "hdf5"],
)
def test_a_full_file_system_ends_a_collective_burst(container, tmp_path, experiments):
    with small_tmpfs(tmp_path / "small", "size=1m") as small:
        filesystem, launch = {"path": str(small)}, {"walltime": "2m"}
        study = make_study(tmp_path, filesystem=filesystem, experiments=experiments, launch=launch)
        assert "No space left on device" in probe(study, container)
        assert list(small.iterdir()) == []
        assert not any(run.header.complete for run in run_files(study))


@pytest.mark.slow
def test_xgc_computes_between_its_bursts(tmp_path):
    xgc = {"clients": 2, "burst_sizes": ["48K", "96K"], "compute": "0.3s"}
    study = make_study(tmp_path, experiments={"xgc_io": xgc})
    assert probe(study) == ""
    instances = pairs_of(study).groupby("instance")
    assert (
        instances["start"].first().astype("datetime64[us, UTC]").diff().min().total_seconds() > 0.3
    )
    assert set(instances["target"].nunique()) == {2}


@pytest.mark.slow
def test_files_are_created_inside_the_timed_span(tmp_path):
    launch, lines = traced(tmp_path, "openat,fsync")
    experiments = {"file_creation": {"clients": 2, "files_per_process": 5}}
    study = make_study(tmp_path / "study", experiments=experiments, rounds=1, launch=launch)
    assert probe(study) == ""
    pairs = pairs_of(study)
    assert sorted(pairs.groupby("instance")["files"].first()) == [1, 2, 5, 10]
    own = [line for line in lines() if re.search(r"\.0-\d+", line)]
    assert [sum(word in line for line in own) for word in ("O_EXCL", "fsync(")] == [18, 18]
    assert (pairs["create_s"] > 0).all()
    assert (pairs[["create_s", "write_s", "fsync_s"]].sum(axis=1) <= pairs["seconds"] + 1e-6).all()
    assert pairs["bytes"].sum() == 18 * 4096
    assert probe_files(study.folder) == []


def test_layouts_write_the_same_bytes_and_go_round_the_targets(tmp_path):
    layouts = {"clients": 2, "burst_sizes": "1M", "files_per_node": [2], "stripe_counts": [2]}
    clients = {"nodes": 2, "processes_per_node": 2}
    study = make_study(tmp_path, experiments={"layouts": layouts}, clients=clients)
    site = Site(tuple(Target(f"t{n}") for n in range(8)), 2, 2)
    sweep = one_round(study.designs["layouts"], site, Random(0))
    assert {instance.bytes for instance in sweep} == {2 * 2**20}
    used = {
        (len(it.files), it.interface, len({name for file in it.files for name in file.targets}))
        for it in sweep
    }
    own = {(2, "posix", 0), (4, "posix", 0), (2, "posix", 4), (4, "posix", 8)}
    assert used == own | {(1, way, count) for way in ("posix", "mpiio") for count in (0, 2)}
