"""The probe under real MPI. Faults come from the test double in support/faults.py."""

import contextlib
import errno
import json
import os
import re
import signal
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

import pytest
import zstandard

from burstlab.base.units import KIB, MIB
from burstlab.design.study import Study
from burstlab.ledger import jobs
from burstlab.ledger.scan import take_inventory
from burstlab.machine.filesystems import pagecache
from support.machine import need_program
from support.mounts import small_tmpfs
from support.studies import (
    BIN,
    COMMAND,
    burstlab,
    make_study,
    pairs_of,
    probe,
    probe_files,
    run_files,
    wait_until,
    with_fault,
)

TOGETHER = {"target_saturation": {"clients": [2], "burst_sizes": "64K"}}


def faulty(folder, *fault, walltime="5m", **changes):
    config = {"experiments": TOGETHER, "rounds": 4, "launch": with_fault(*fault, walltime=walltime)}
    return make_study(folder, **config | changes)


def test_each_pair_has_its_own_row(tmp_path):
    study, before = make_study(tmp_path), time.time()
    assert probe(study) == ""
    pairs = pairs_of(study)
    assert len(pairs) == 2 * (1 + 2)
    assert set(pairs["status"]) == {"ok"}
    assert set(pairs["bytes"]) == {64 * KIB}
    assert (pairs[["open_s", "write_s", "fsync_s", "close_s"]] > 0).all(axis=None)
    assert (pairs["seconds"] >= 0.999 * (pairs["write_s"] + pairs["fsync_s"])).all()
    for _, instance in pairs[pairs["setting"].str.endswith("pairs=2")].groupby("instance"):
        assert sorted(instance["target"]) == ["a", "b"]
    (run,) = run_files(study)
    assert run.header.complete
    assert before < run.tables["pairs"]["start"].min() < time.time()
    assert probe_files(tmp_path) == []


def test_every_kind_of_io_in_one_launch(tmp_path):
    both = {"directions": ["write", "read"]}
    experiments = {
        "write_sharing": {"clients": 2, "burst_sizes": 10_001, "transfer_size": 999, **both},
        "striping": {"total_sizes": "1M", "stripe_size": "64K", "other_stripe_sizes": [], **both},
    }
    study = make_study(tmp_path, experiments=experiments, rounds=1)
    assert probe(study) == ""
    pairs = pairs_of(study)
    assert set(pairs["status"]) == {"ok"}
    assert (pairs["bytes"] == pairs["burst_bytes"]).all()
    assert pairs["job"].nunique() == 1
    assert len(pairs.groupby(["shared", "direction"])) == 4
    assert set(pairs.loc[pairs["stripe_count"] == 2, "target"]) <= {"a;b", "b;a"}
    reads = pairs[pairs["direction"] == "read"]
    assert (reads["read_s"] > 0).all()
    assert (reads["write_s"] + reads["fsync_s"] == 0).all()


@pytest.mark.slow
def test_the_kernel_sees_direct_io_one_call_per_transfer_and_then_fsync(tmp_path):
    strace, trace = need_program("strace"), tmp_path / "trace"
    (tmp_path / "sample").touch()
    if pagecache.resident_pages(tmp_path / "sample") is None:
        pytest.skip("needs a temporary folder on a file system with O_DIRECT")
    lone = {"burst_sizes": "64K", "processes": 1, "transfer_size": "16K", "direct": True}
    calls = "trace=openat,pwrite64,pwritev,pwritev2,writev,fsync"
    launch = {"launcher": f"{BIN / 'mpiexec'} -n 1 {strace} -f -y -e {calls} -o {trace}"}
    study = make_study(tmp_path, experiments={"single_pipeline": lone}, rounds=1, launch=launch)
    assert probe(study) == ""
    lines = [line for line in trace.read_text().splitlines() if "/0-0-0.0" in line]
    names = [line.split()[1].partition("(")[0] for line in lines]
    assert names == ["openat", "openat", *["pwrite64"] * 4, "fsync"]
    assert "O_EXCL" in lines[0]
    assert "O_DIRECT" in lines[1]


@pytest.mark.slow
def test_nothing_else_touches_a_file_while_a_burst_is_timed(tmp_path):
    """The bursts and the journal are slowed, so that they would meet if they could."""
    calls = "trace=openat,pwrite64,write,fsync,unlink,unlinkat,getdents64"
    strace = f"{need_program('strace')} -ff -ttt -T -y -s0 -e {calls} -o {tmp_path}/trace"
    launcher = f"{BIN / 'mpiexec'} -n 2 {strace} -e inject=pwrite64:delay_enter=100ms"
    launch = with_fault("slow_journal", 0.1, launcher=launcher)
    study = make_study(tmp_path, experiments=TOGETHER, rounds=4, launch=launch)
    assert probe(study) == ""
    bursts, journal, others = defaultdict(list), [], []
    for trace in tmp_path.glob("trace.*"):
        for at, call, took in re.findall(r"(?m)^([\d.]+) (.*) <([\d.]+)>$", trace.read_text()):
            span = float(at), float(at) + float(took)
            if burst := re.match(r"(?:pwrite64|fsync)\(.*/burstlab-job-.*/0-(\d)-", call):
                bursts[burst[1]] += span
            elif str(tmp_path) in call:
                (journal if re.match(r"fsync.*journal", call) else others).append(span)
    assert len(bursts) == 4 and len(journal) > 4
    for began, ended in ((min(times), max(times)) for times in bursts.values()):
        assert not [span for span in journal + others if span[0] < ended and span[1] > began]
        assert any(span[0] > ended for span in journal)


def test_a_journal_that_cannot_be_synced_stops_the_job_before_the_next_burst(tmp_path):
    study = faulty(tmp_path, "slow_journal", 0, "EIO")
    assert "Input/output error" in probe(study)
    assert len(pairs_of(study)) == 2


def test_a_wrong_and_stepping_wall_clock_changes_nothing(tmp_path):
    study = faulty(tmp_path, "wrong_clock", 1)
    assert probe(study) == ""
    (run,) = run_files(study)
    pairs = run.tables["pairs"]
    assert 0 < pairs["seconds"].min() <= pairs["seconds"].max() < 600
    assert abs(pairs["start"] - time.time()).max() < 600
    assert run.provenance["nodes"]["b"]["clock_ahead_s"] == pytest.approx(3600, abs=60)


@pytest.mark.slow
def test_a_writer_that_waits_for_a_core_is_timed_from_the_barrier(tmp_path):
    study = faulty(tmp_path, "late_at_barrier", 1, 0.5, rounds=2)
    assert probe(study) == ""
    late = pairs_of(study).query("rank == 1")
    assert (late["seconds"] - late["write_s"] - late["fsync_s"] > 0.1).all()


@pytest.mark.slow
@pytest.mark.parametrize("fault", [("error", "fsync", "EIO", 1, 1), ("close_error", 1)])
def test_a_failed_fsync_or_close_is_a_failed_sample(tmp_path, fault):
    study = faulty(tmp_path, *fault)
    assert probe(study) == ""
    failed = pairs_of(study).query("status != 'ok'")
    assert failed[["rank", "instance", "status", "errno"]].to_numpy().tolist() == [
        [1, 0, "failed", errno.EIO]
    ]
    where = f"target {failed['target'].item()}, host {failed['node'].item()}"
    assert (
        f"1 burst failed: 1 on {where}: Input/output error" in burstlab("status", tmp_path).stdout
    )


@pytest.mark.slow
@pytest.mark.parametrize(("call", "code"), [("pwrite", "ENOSPC"), ("fsync", "EDQUOT")])
def test_a_full_target_stops_the_job_and_is_named(tmp_path, call, code):
    study = faulty(tmp_path, "error", call, code, 1, 3)
    message = probe(study)
    pairs = pairs_of(study)
    (failed,) = pairs.query("status == 'failed'").itertuples()
    assert f"rank 1 on host {failed.node}, target {failed.target}: " in message
    assert pairs.query("instance < 2")["status"].tolist() == ["ok"] * 4
    assert take_inventory(tmp_path).satisfied() == set()
    assert probe_files(tmp_path) == []


@pytest.mark.slow
@pytest.mark.parametrize("limit", ["size=96k", "nr_inodes=3"])
def test_a_really_full_file_system(tmp_path, limit):
    with small_tmpfs(tmp_path / "small", limit) as small:
        filesystem = {"path": str(small)}
        message = probe(make_study(tmp_path, filesystem=filesystem, experiments=TOGETHER))
        assert message.startswith("rank ")
        assert f"target {small}: No space left on device" in message
        assert list(small.iterdir()) == []


@pytest.mark.slow
@pytest.mark.parametrize("rank", [0, 1])
def test_an_exception_on_one_rank_ends_the_job(tmp_path, rank):
    study = faulty(tmp_path, "crash", rank, 3)
    message = probe(study)
    assert message.startswith(f"rank {rank} on ")
    assert "ZeroDivisionError" in message
    assert pairs_of(study)["instance"].tolist() == [0, 0, 1, 1]
    assert probe_files(tmp_path) == []


@pytest.mark.slow
@pytest.mark.parametrize("rank", [0, 1])
def test_a_writer_still_busy_near_the_walltime_is_kept_as_at_least(tmp_path, rank):
    study = faulty(tmp_path, "hang", rank, 3, walltime="15s")
    assert "walltime" in probe(study)
    pairs = pairs_of(study)
    (slow,) = pairs.query("status != 'ok'").itertuples()
    assert (slow.status, slow.rank, slow.instance, len(pairs)) == ("at_least", rank, 2, 6)
    assert slow.seconds >= 1
    assert not run_files(study)[0].header.complete
    assert probe_files(tmp_path) == []


@pytest.mark.slow
def test_a_helper_that_outlives_its_rank_does_not_hold_the_job(tmp_path):
    study = faulty(tmp_path, "leave_helper", tmp_path / "pid", walltime="1h")
    assert probe(study) == ""
    assert (tmp_path / "pid").exists(), "the job waited for the helper's own end"
    with contextlib.suppress(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), signal.SIGKILL)
    assert run_files(study)[0].header.complete


@pytest.mark.slow
def test_the_data_neither_repeats_nor_compresses(tmp_path):
    copies = tmp_path / "copies"
    copies.mkdir()
    experiments = {"target_saturation": {"clients": 2, "burst_sizes": ["256K", "1M"]}}
    assert probe(faulty(tmp_path, "keep_copies", copies, experiments=experiments, rounds=2)) == ""
    files = [path.read_bytes() for path in copies.iterdir()]
    blocks = [data[at : at + 4096] for data in files for at in range(0, len(data), 4096)]
    assert len(set(blocks)) == len(blocks) == 2 * 2 * (MIB + 256 * KIB) // 4096
    assert all(len(zstandard.compress(data, 19)) >= len(data) for data in files)


@pytest.mark.slow
@pytest.mark.parametrize("hosts", ["a,b,a,b", "a,a,b,b"])
def test_writers_are_chosen_by_host_name(tmp_path, hosts):
    experiments = {**TOGETHER, "fan_out": {"processes": 2, "total_sizes": "64K"}}
    clients = {"nodes": 2, "processes_per_node": 2}
    study = faulty(tmp_path, "hosts", hosts, experiments=experiments, clients=clients)
    assert probe(study) == ""
    pairs = pairs_of(study)
    assert pairs["node"].tolist() == [hosts.split(",")[rank] for rank in pairs["rank"]]
    nodes = pairs.groupby(["experiment", "instance"])["node"].nunique()
    assert set(nodes["target_saturation"]) == {2}
    assert set(nodes["fan_out"]) == {1}


@pytest.mark.slow
def test_waiting_ranks_sleep(tmp_path):
    study = faulty(
        tmp_path,
        *("measure_waiting", tmp_path, 2),
        experiments={"many_pairs": {"pairs": 2, "burst_size": "4K"}},
        rounds=1,
    )
    assert probe(study) == ""
    # In the lone pair's instance one rank sits out two seconds; spinning would use all of them.
    used = [max(json.loads(path.read_text())) for path in tmp_path.glob("cpu-*")]
    assert len(used) == 2
    assert max(used) < 0.4


READS = {"target_saturation": {"clients": 2, "burst_sizes": "64K", "directions": "read"}}


@pytest.mark.parametrize(("hosts", "cached"), [("a,a", True), ("a,b", False)])
def test_reads_from_memory_are_labelled_unless_another_node_wrote(tmp_path, hosts, cached):
    filesystem = {"path": "/dev/shm"}
    study = faulty(tmp_path, "hosts", hosts, experiments=READS, filesystem=filesystem)
    assert probe(study) == ""
    assert set(pairs_of(study)["cached"]) == {cached}


def test_reads_follow_an_eviction(tmp_path):
    (tmp_path / "sample").touch()
    if pagecache.resident_pages(tmp_path / "sample") is None:
        pytest.skip("needs a temporary folder on a file system that uses the page cache")
    study = make_study(tmp_path, experiments=READS)
    assert probe(study) == ""
    assert set(pairs_of(study)["cached"]) == {False}


def test_lone_ranks_fail_before_any_io(tmp_path):
    launcher = f'sh -c \'"$@" & "$@"; wait\' {tmp_path}/not-mpi'
    study = make_study(tmp_path, launch={"launcher": launcher})
    message = probe(study)
    assert "needs 2 ranks, but MPI's world has 1" in message
    assert "the launcher `sh -c *** ***`" in message
    assert "MPICH" in message
    assert run_files(study) == []
    assert probe_files(tmp_path) == []


def test_what_is_at_the_path_is_untouched(tmp_path, monkeypatch):
    theirs = [tmp_path / "scratch/a/0-0-0.0", tmp_path / "scratch/b/burstlab-job-1-same/0-0-0.0"]
    for path in theirs:
        path.parent.mkdir(parents=True)
        path.write_text("theirs")
    study = make_study(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(jobs, "new_job_name", lambda number: "1-same")
        assert "exists already and is not this job's" in probe(study)
    assert probe(study) == ""
    assert [path.read_text() for path in theirs] == ["theirs", "theirs"]
    assert probe_files(tmp_path) == [theirs[1].parent]


@pytest.mark.slow
def test_a_burst_that_was_suspended_is_made_again(tmp_path):
    study = faulty(tmp_path, "suspend", 1, 2, 0.2)
    assert probe(study) == ""
    (run,) = run_files(study)
    assert run.header.complete and list(pairs_of(study)["status"]) == ["ok"] * 8
    assert ["suspended" in text for text in run.provenance["cautions"]] == [True]
    assert probe_files(tmp_path) == []


def test_the_target_read_back_is_credited(tmp_path):
    study = make_study(tmp_path, launch=with_fault("ignore_placement", "b"))
    assert probe(study) == ""
    assert set(pairs_of(study)["target"]) == {"b"}
    instances = run_files(study)[0].tables["instances"]
    both = [setting.endswith("pairs=2") for setting in instances["setting"]]
    assert instances["placed_as_asked"][both].tolist() == [False, False]


@pytest.mark.slow
def test_a_crashed_studys_folder_is_no_rival(tmp_path):
    stale = tmp_path / "scratch/a/burstlab-job-7-crashed"
    stale.mkdir(parents=True)
    os.utime(stale, (0, time.time() - 60))
    study = make_study(tmp_path)
    assert probe(study) == ""
    assert not run_files(study)[0].tables["instances"]["rival_probe"].any()


@pytest.mark.slow
def test_two_studies_notice_each_other_even_inside_one_burst(tmp_path):
    shared, marker = {"path": str(tmp_path)}, tmp_path / "hanging"
    slow = faulty(tmp_path / "slow", "hang", 1, 1, marker, filesystem=shared)
    with subprocess.Popen([*COMMAND, "check", slow.folder], stdout=subprocess.DEVNULL):
        wait_until(marker.exists, "the burst to hang")
        try:
            brief = make_study(tmp_path / "brief", filesystem=shared)
            assert probe(brief) == ""
        finally:
            marker.unlink()
    trial = Study(slow.work / "check", slow.config)
    for study in (brief, trial):
        assert any(run.tables["instances"]["rival_probe"].any() for run in run_files(study))


def test_provenance_takes_listed_variables_only(tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_JWT", "s3cret-token")
    monkeypatch.setenv("PBS_JOBID", "42.head")
    study = make_study(tmp_path, seed=77)
    assert probe(study) == ""
    provenance = run_files(study)[0].provenance
    (node,) = provenance["nodes"].values()
    assert "s3cret" not in json.dumps(provenance)
    assert not any(b"s3cret" in f.read_bytes() for f in tmp_path.rglob("*") if f.is_file())
    assert (provenance["scheduler"], provenance["scheduler_job"]) == ("pbs", "42.head")
    assert (provenance["seed"], provenance["config"]["rounds"]) == (77, 2)
    assert node["kernel"] == Path("/proc/sys/kernel/osrelease").read_text().strip()
    assert node["python"] == sys.version.split()[0]
    assert node["lustre_client"] == "not Lustre"
    assert node["mount_options"].startswith("rw")
    assert node["mpi_library"].startswith("MPICH")


def test_only_rank_zero_imports_h5py(tmp_path):
    assert probe(faulty(tmp_path, "list_imports", tmp_path)) == ""
    first, other = (set((tmp_path / f"imports-{n}").read_text().split()) for n in (0, 1))
    assert "h5py" in first - other
    assert not {"pandas", "pydantic", "scipy"} & first
