"""Workloads in the real probe: what they read and write, and what becomes of trouble."""

import hashlib
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from burstlab.base.units import KIB, MIB
from burstlab.bursts.workloads import percentile_s, read_workloads
from burstlab.ledger.scan import take_inventory
from burstlab.machine.filesystems.removal import remove_tree, wait_for_space
from burstlab.probe.payload import Payload
from burstlab.probe.work import calls as loops
from burstlab.probe.work import order
from burstlab.probe.work.calls import fresh_data, ring_for
from burstlab.probe.work.handles import PosixHandle, Transfers
from burstlab.probe.work.timer import Timer
from support.mounts import small_tmpfs
from support.studies import (
    BIN,
    COMMAND,
    make_study,
    probe,
    probe_files,
    run_files,
    until,
    wait_until,
)


@given(st.integers(1, 3000), st.integers(0, 2**33))
def test_each_order_has_every_block_once(blocks, seed):
    every = np.arange(blocks)
    for own in (order.shuffled(every, blocks, seed), order.strided(every, blocks)):
        assert (np.sort(own) == every).all()


def test_a_random_order_has_no_stride_for_read_ahead_to_find():
    blocks = order.shuffled(np.arange(20_000), 100_000, 7)
    assert np.unique(np.diff(blocks) % 100_000, return_counts=True)[1].max() < 10
    assert np.histogram(blocks, 10, (0, 100_000))[0].min() > 1800


@pytest.mark.parametrize(
    ("size", "direct"), [(3901, False), (4 * KIB, True), (MIB, False), (2 * MIB, False)]
)
def test_the_data_does_not_compress(size, direct):
    calls, payload = 12 * MIB // size, Payload()
    ring = ring_for(payload, size, calls, direct)
    data = b"".join(bytes(fresh_data(ring, size)) for _ in range(calls))
    far_back = zstandard.ZstdCompressionParameters.from_level(3, window_log=27, enable_ldm=True)
    assert len(zstandard.ZstdCompressor(compression_params=far_back).compress(data)) > 0.99 * len(
        data
    )


def test_a_large_ring_s_blocks_never_come_back():
    ring = ring_for(payload := Payload(), 2 * MIB, 2, False)
    data = b"".join(bytes(fresh_data(ring, 2 * MIB)) for _ in range(6))
    assert len(payload.view) == 4 * MIB
    assert len({data[at : at + 4096] for at in range(0, len(data), 4096)}) == len(data) // 4096


@pytest.mark.parametrize("architecture", ["x86_64", "aarch64"])
def test_the_loops_were_built_from_their_present_source(architecture):
    source = Path(loops.__file__).with_name("calls.c")
    digest = hashlib.sha256(source.read_bytes()).hexdigest().encode()
    built = source.with_name(f"calls-{architecture}.so").read_bytes()
    assert digest in built, "run envs/build-calls"


def test_a_call_that_moves_only_a_part_is_not_counted(tmp_path):
    """At the limit of a file's size, a write moves what fits, and the next one fails."""
    (path := tmp_path / "file").touch()
    handle, payload, timer = PosixHandle(path, True, False, False), Payload(), Timer()
    calls = Transfers(handle, 8192, lambda own: own * 8192, ring_for(payload, 8192, 40, False), 0)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20 * 8192 + 100, limits[1]))
    try:
        with pytest.raises(OSError, match="File too large"):
            timer.run(calls, 40, 0, lambda: "")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        handle.close()
    assert (timer.calls, path.stat().st_size) == (20, 20 * 8192 + 100)


def test_the_timer_has_each_call_s_latency_and_moment(monkeypatch):
    now = [0]
    monkeypatch.setattr(time, "monotonic_ns", lambda: now[0])

    def calls(batch, first):
        """Each takes a millisecond, but for one that stalls for two seconds."""
        while batch.made < batch.count and now[0] < batch.deadline_ns:
            batch.starts_ns[batch.made] = now[0]
            now[0] += 2 * 10**9 if first + batch.made == 1000 else 10**6
            batch.made += 1

    (timer := Timer()).run(calls, 10**6, 4, lambda: "")
    assert (timer.calls, timer.histogram.sum(), timer.longest_ns) == (2001, 2001, 2 * 10**9)
    assert percentile_s(timer.histogram, 0.5) == pytest.approx(0.001, rel=0.09)
    ended_s = np.repeat(np.arange(len(timer.progress)), timer.progress) * timer.step_ns / 1e9
    assert np.histogram(ended_s, [0, 1.05, 2.95, 4.05])[0].tolist() == [1000, 0, 1001]


def test_a_tree_goes_whole_and_no_link_in_it_is_followed(tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "kept").touch()
    for name in ("a/b/c", "d", "e/f"):
        (folder := tmp_path / "top" / name).mkdir(parents=True)
        (folder / "file").touch()
        (folder / "link").symlink_to(outside)
    remove_tree(tmp_path / "top")
    (tmp_path / "top").symlink_to(outside)
    with pytest.raises(OSError, match="symbolic link"):
        remove_tree(tmp_path / "top")
    assert (outside / "kept").exists()


@pytest.mark.parametrize(("bytes_per_s", "waited_s"), [(10**10, 95), (0, 16), (10**9, 601)])
def test_the_next_instance_waits_while_space_comes_back(monkeypatch, bytes_per_s, waited_s):
    now = [0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    monkeypatch.setattr(time, "sleep", lambda seconds: now.append(now.pop() + seconds))
    monkeypatch.setattr(
        shutil, "disk_usage", lambda _: SimpleNamespace(free=5 + bytes_per_s * now[0])
    )
    wait_for_space(Path(), 5, 10**12, lambda: "")
    assert now[0] == waited_s


def study_of(folder, workloads, **changes):
    return make_study(folder, experiments={}, rounds=1, workloads=workloads, **changes)


def results_of(study):
    return read_workloads(study.folder, take_inventory(study.folder).attempts).results


@pytest.mark.slow
def test_every_pattern_moves_what_it_says_and_reads_only_what_was_written(tmp_path):
    """strace sees the calls. The writes of `timed` leave holes."""
    data = {"operation": ["write", "read", "mixed"], "transfer_size": 47008, "file_size": "1MiB"}
    access = {"access": ["sequential", "strided", "random"], "file": ["own", "shared"]}
    entries = {"operation": ["create", "stat", "open", "delete"], "files_per_process": 50}
    workloads = {
        "posix": data | access,
        "libraries": data | {"interface": ["mpiio", "hdf5"], "transfer_size": 50_000},
        "shared": data | {"interface": "mpiio", "file": "shared", "transfer_size": 50_000},
        "timed": access
        | {"operation": ["write", "read"], "transfer_size": 1001, "duration": "0.01s"},
        "regions": data | {"operation": "read", "access": "random", "file": "shared"},
        "files": entries | {"directory": ["own", "shared"], "file_size": [0, 3901]},
        "folders": entries | {"kind": "directory", "operation": "stat"},
    }
    trace = f"strace -ff -y -s 0 -qq -e trace=pwrite64,pread64 -o {tmp_path / 'calls'}"
    launch = {"launcher": f"{BIN / 'mpiexec'} -n {{ranks}} {trace}"}
    study = study_of(tmp_path, workloads, launch=launch)
    assert probe(study) == ""
    results = results_of(study)
    assert set(results["status"]) == {"ok"}
    assert results.groupby("workload")["operations"].agg(["size", "min", "max"]).drop(
        "timed"
    ).to_dict("index") == {
        "files": {"size": 16, "min": 100, "max": 100},
        "folders": {"size": 1, "min": 100, "max": 100},
        "libraries": {"size": 6, "min": 40, "max": 40},
        "posix": {"size": 18, "min": 44, "max": 44},
        "regions": {"size": 1, "min": 44, "max": 44},
        "shared": {"size": 3, "min": 40, "max": 40},
    }
    assert set(results.query("workload == 'timed' and operation == 'write'")["ended"]) == {"time"}
    assert results.query("operation in ['stat', 'open']")["cached"].all()  # There is one host.
    assert results.query("operation == 'read' and setting.str.contains('random')")["cached"].all()
    assert not results.query("operation in ['write', 'create', 'delete']")["cached"].any()

    moved = {"pwrite64": [], "pread64": []}
    for own in tmp_path.glob("calls.*"):
        for line in own.read_text().splitlines():
            if line.endswith(" = 1001"):
                call, words = line.partition("(")[0], line.partition(") = ")[0].split(", ")
                place = words[0].partition("<")[2], int(words[-1])
                moved[call].append((place, own.name))
    (written, writers), (read, readers) = (
        ([place for place, _ in own], dict(own)) for own in moved.values()
    )
    assert len(set(written)) == len(written) > 12
    assert len(set(read)) == len(read) > 12
    assert all(writers[place] != readers[place] for place in read)
    for run in run_files(study):
        assert run.tables["latencies"]["calls"].sum() == run.tables["pairs"]["calls"].sum()
        assert run.tables["progress"]["calls"].sum() == run.tables["pairs"]["calls"].sum()
    assert probe_files(tmp_path) == []


@pytest.mark.slow
def test_a_full_file_system_stops_the_job_and_its_files_go(tmp_path):
    with small_tmpfs(tmp_path / "scratch", "size=8m,nr_inodes=200"):
        for workload in (
            {"operation": "write", "file_size": "8MiB"},
            {"operation": "create", "files_per_process": 500},
        ):
            study = study_of(tmp_path, {workload["operation"]: workload})
            assert "No space left on device; free some space, inodes or quota" in probe(study)
            assert results_of(study)["status"].tolist()[-1:] == ["unfinished"]
            assert probe_files(tmp_path) == []


@pytest.mark.slow
def test_a_kill_loses_no_finished_phase_and_the_next_command_clears_up(tmp_path):
    workload = {"operation": ["create", "stat"], "files_per_process": 3000, "rounds": 200}
    study = study_of(tmp_path, {"meta": workload})
    with subprocess.Popen([*COMMAND, "run", tmp_path, *until()], start_new_session=True) as command:
        journal = tmp_path / "measurements/_jobs/000001/journal.jsonl"
        wait_until(lambda: journal.exists() and '"is_last":true' in journal.read_text(), "a phase")
        everyone = subprocess.check_output(["ps", "-o", "pid=", "--sid", str(command.pid)]).split()
        ranks = subprocess.run(
            ["pgrep", "-f", str(journal.parent)], capture_output=True
        ).stdout.split()
        for pid in map(int, {*everyone, *ranks}):
            subprocess.run(["kill", f"-{signal.SIGKILL}", str(pid)], capture_output=True)
    saved = journal.read_text().count('"phase":{')
    wait_until(lambda: not any(job.running for job in take_inventory(tmp_path).jobs), "the end")
    assert len(results_of(study)) == saved >= 2
    assert not take_inventory(tmp_path).satisfied()
    assert probe_files(tmp_path) == []
