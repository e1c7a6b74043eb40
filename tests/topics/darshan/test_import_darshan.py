"""Reading logs: the real ones in pydarshan's wheel, damaged ones, and SYNTHETIC ones."""

import gzip
import os
import re
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
from darshan import DarshanReport
from darshan.backend import cffi_backend as backend

from burstlab.base.errors import UserError
from burstlab.base.units import GIB, MIB
from burstlab.topics.darshan import format as schema
from burstlab.topics.darshan.cli import import_darshan, import_projects, import_sacct
from burstlab.topics.darshan.importing import logs, workers
from burstlab.topics.darshan.importing.header import Damaged
from burstlab.topics.darshan.importing.workers import in_children
from burstlab.topics.darshan.kept import kept_files
from burstlab.topics.darshan.store import read_logs
from support.darshan_logs import INPUT, WHEEL, analyse, configure, file_per_process, use, write_log
from support.studies import COMMAND, wait_until


def kept(study):
    return {name: (study / name).read_bytes() for name in kept_files(study)}


def one_job(tmp_path, uses, nprocs, **options):
    import_darshan(tmp_path / "s", [write_log(tmp_path / "a.darshan", uses, nprocs, **options)])
    return analyse(tmp_path / "s")["jobs"].iloc[0]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    study = tmp_path_factory.mktemp("wheel") / "study"
    import_darshan(study, [WHEEL / "examples", INPUT])
    return analyse(study)


def test_every_log_of_the_wheel_is_a_job(wheel):
    files, jobs = list(WHEEL.rglob("*.darshan")), wheel["jobs"].set_index("log")
    assert len(files) == 18
    assert sorted(jobs.index) == sorted({path.name for path in files})
    assert jobs.loc["noposix.darshan", "status"] == "no_posix"
    assert jobs["copy_of"].count() == 1
    assert wheel["projects"]["logs"].sum() == len({path.read_bytes() for path in files})


@pytest.mark.parametrize(
    ("log", "nprocs", "written", "seconds", "mib_per_s"),
    [
        ("sample", 2048, 2_199_023_259_968, 85.474950, 24_535.281934),
        ("sample-goodost", 48, 51_539_607_552, 3.758158, 13_078.748560),
        ("sample-badost", 2048, 549_755_813_888, 778.494366, 673.464090),
    ],
)
def test_reference_values(wheel, log, nprocs, written, seconds, mib_per_s):
    job = wheel["jobs"].set_index("log").loc[f"{log}.darshan"]
    assert (job["nprocs"], job["posix_bytes_written"], job["status"]) == (nprocs, written, "ok")
    assert job["posix_time_slowest_s"] == pytest.approx(seconds, abs=1e-6)
    assert job["posix_bytes_per_s"] / MIB == pytest.approx(mib_per_s, rel=1e-8)
    assert job["bytes_written"] == written + job["stdio_bytes_written"]


@pytest.mark.parametrize("name", ["*readAB*", "*macsio*", "ior_hdf5*", "*dxt-simple*"])
def test_the_bandwidth_is_the_librarys(wheel, name):
    path = next(WHEEL.rglob(f"{name}.darshan"))
    job = wheel["jobs"].set_index("log").loc[path.name]
    with DarshanReport(str(path), read_all=False) as report:
        report.mod_read_all_records("POSIX")
        theirs = backend.accumulate_records(report.records["POSIX"].to_df(), "POSIX", job["nprocs"])
    assert job["posix_bytes_per_s"] / MIB == pytest.approx(theirs[0].agg_perf_by_slowest)


def test_standard_streams_are_no_files_even_under_obfuscated_names(wheel):
    jobs = wheel["jobs"].set_index("log")
    assert list(jobs.loc["sample.darshan", ["files", "interfaces"]]) == [1, "mpiio"]
    assert jobs.loc["noposix.darshan", "files"] == 1
    assert jobs.loc["ior_hdf5_example.darshan", "interfaces"] == "hdf5"


def test_the_measures_of_a_job(tmp_path):
    calls = {"WRITES": 8, "SEQ_WRITES": 6, "FILE_ALIGNMENT": MIB, "FILE_NOT_ALIGNED": 2}
    uses = [
        use("/fs/own", 0, 100, 2, F_META_TIME=1, SIZE_WRITE_0_100=8, **calls),
        use("/fs/reduced", -1, 1000, 4),
        use("/fs/reduced", -1, 1000, 9, module="MPI-IO"),
        *(use("/fs/everyone", rank, 10, 0.5) for rank in range(4)),
        *(use("/fs/some\udcff", rank, BYTES_READ=7, F_READ_TIME=0.5) for rank in (1, 2)),
        use("/home/text", 3, 5, 1, module="STDIO"),
        use("/fs/only-looked-up", 0, OPENS=0, STATS=1, BYTES_READ=-2, F_READ_TIME=-3.0),
    ]
    job = one_job(tmp_path, uses, 4)
    assert (job["bytes_read"], job["bytes_written"]) == (14, 1145)
    assert job["time_slowest_s"] == 3.5 + 4
    assert job["io_share"] == 0.075
    assert job["metadata_share"] == pytest.approx(1 / 11)
    assert list(job[["files_unique", "files_shared", "files_partially_shared"]]) == [2, 2, 1]
    assert (job["files_per_process"], job["creates_per_process"]) == (1.25, 1)
    assert (job["sequential_share"], job["aligned_share"], job["writes_0_100"]) == (0.75, 0.75, 8)
    assert (job["interfaces"], job["bytes_written_mpiio"]) == ("posix;stdio;mpiio", 1000)
    assert np.isnan(job["bytes_per_s_per_node"])


def test_a_log_without_modules_and_a_partial_one(tmp_path):
    write_log(tmp_path / "in/a.darshan", [], 4)
    write_log(tmp_path / "in/b.darshan", file_per_process(4, GIB, 1), 4, partial=True)
    import_darshan(tmp_path / "s", [tmp_path / "in"])
    tables = analyse(tmp_path / "s", harms=True)
    assert list(tables["jobs"].sort_values("log")["status"]) == ["no_io", "partial"]
    assert list(tables["projects"][["written_bytes", "large_logs"]].iloc[0]) == [4 * GIB, 0]


def test_an_old_big_endian_log_has_its_metadata_time(tmp_path):
    job = one_job(tmp_path, [use("/fs/a", 0, MIB, 2.7, F_META_TIME=0.3)], 1, old_big_endian=True)
    assert job["posix_bytes_written"] == MIB
    assert list(job[["time_slowest_s", "metadata_share"]]) == pytest.approx([3, 0.1])


def test_damaged_files_are_named_and_skipped(tmp_path, capsys):
    folder, good = tmp_path / "logs", (INPUT / "sample-goodost.darshan").read_bytes()
    folder.mkdir()
    bad = {f"cut-{n}": good[:n] for n in (0, 10, 100, 400, 3000, 9000, len(good) - 1)}
    bad |= {f"hole-{n}": good[:n] + bytes(60) + good[n + 60 :] for n in (400, 3000, 7000, 9500)}
    bad |= {"text": b"a,b\n1,2\n" * 99, "old": b"2.06" + good[4:], "new": b"3.99" + good[4:]}
    for name, content in (bad | {"good": good}).items():
        (folder / f"{name}.darshan").write_bytes(content)
    shutil.copy(INPUT / "sample.darshan", folder / "zz.darshan")
    os.mkfifo(folder / "pipe.darshan")
    (folder / "README").write_text("Logs.")
    import_darshan(tmp_path / "s", [folder])
    said = capsys.readouterr().err
    assert all(f"/{name}.darshan: " in said for name in (*bad, "pipe"))
    assert "README" in said
    assert "a bug" not in said
    assert sorted(read_logs(tmp_path / "s").logs["log"]) == ["good.darshan", "zz.darshan"]


def test_nothing_readable_creates_no_study(tmp_path):
    (tmp_path / "a.darshan").write_bytes(b"")
    for path, message in (("a.darshan", "no readable Darshan log"), ("b", "no such file")):
        with pytest.raises(UserError, match=message):
            import_darshan(tmp_path / "s", [tmp_path / path])
    assert not (tmp_path / "s").exists()


@pytest.mark.slow
def test_a_crash_or_a_hang_costs_only_its_file(tmp_path):
    def work(path):
        if path.name == "crash":
            os.kill(os.getpid(), signal.SIGSEGV)
        time.sleep(600 * (path.name == "hang"))
        return path.name

    paths = [tmp_path / name for name in ("a", "crash", "b", "hang", "c")]
    answers = {path.name: answer for path, answer in in_children(work, paths, 2, patience_s=3)}
    assert [answers[name] for name in "abc"] == ["a", "b", "c"]
    assert isinstance(answers["crash"], Damaged)
    assert "crashed" in str(answers["crash"])
    assert "never finished" in str(answers["hang"])


@pytest.mark.parametrize(("most_held_up", "order"), [(500, "abcde"), (2, "bcade")])
def test_answers_come_in_the_order_of_the_files(tmp_path, monkeypatch, most_held_up, order):
    def work(path):
        while path.name == "a" and not (tmp_path / "seen").exists():
            time.sleep(0.01)

    def paths():
        yield from (tmp_path / name for name in "abcde")
        (tmp_path / "seen").touch()

    monkeypatch.setattr(workers, "_MOST_HELD_UP", most_held_up)
    assert "".join(path.name for path, _ in in_children(work, paths(), 2)) == order


def test_only_new_logs_are_read(tmp_path, monkeypatch):
    study, folder = tmp_path / "s", tmp_path / "logs"
    write_log(folder / "a.darshan", file_per_process(2, MIB, 1), 2)
    import_darshan(study, [folder])
    before, given = kept(study), []

    def watched(work, paths, processes):
        return in_children(work, (given.append(path.name) or path for path in paths), processes)

    monkeypatch.setattr(logs, "in_children", watched)
    shutil.rmtree(study / "work")
    import_darshan(study, [folder.rename(tmp_path / "moved")])
    assert (kept(study), given) == (before, [])
    write_log(tmp_path / "moved/a.darshan", file_per_process(2, MIB, 1), 2, job=2)
    import_darshan(study, [tmp_path / "moved"])
    assert given == ["a.darshan"]
    assert list(read_logs(study).logs["job"]) == ["1", "2"]


@pytest.mark.slow
def test_a_kill_loses_nothing_that_was_filed(tmp_path):
    study, count = tmp_path / "s", 900
    for job in range(count):
        write_log(tmp_path / f"logs/{job}.darshan", [use("/fs/a", 0, 1, 1)], 1, job=job)
    with subprocess.Popen([*COMMAND, "import", "darshan", study, tmp_path / "logs"]) as process:
        wait_until(lambda: kept_files(study), "the first logs to be filed")
        process.kill()
    before = kept(study)
    assert len(read_logs(study).logs)
    import_darshan(study, [tmp_path / "logs"])
    assert before.items() <= kept(study).items()
    assert sum(len(schema.read(study / name)[1]) for name in kept_files(study)) == count


def test_a_damaged_or_newer_kept_file(tmp_path):
    study = tmp_path / "s"
    for name in ("sample", "sample-goodost"):
        import_darshan(study, [INPUT / f"{name}.darshan"])
    first = study / kept_files(study)[0]
    content = first.read_bytes()
    first.unlink()
    first.write_bytes(content[:-20])
    tables = analyse(study)
    assert (len(tables["jobs"]), list(tables["job_files"]["readable"])) == (1, [False, True])
    import_darshan(study, [INPUT / "sample.darshan"])
    assert len(analyse(study)["jobs"]) == 2
    first.write_bytes(gzip.compress(b'{"format_version": 2}'))
    with pytest.raises(UserError, match="newer burstlab"):
        analyse(study)


SECRETS = (b"alice", b"5001", b"climatesim", b"/fs", b"secret")


def private_study(tmp_path, anonymise):
    study, uses = tmp_path / "s", file_per_process(32, GIB, 9, folder="/fs/alice")
    name = "alice_climatesim_id{}_2-2-1-1_1.darshan"
    for job in (7, 8):
        write_log(tmp_path / "in" / name.format(job), uses, 32, job, program="/fs/climatesim")
    (tmp_path / "sacct").write_text("JobID|Account|User|NNodes\n7|alice|alice|2\n9|malice|malice|2")
    (tmp_path / "map").write_text("job,user,project\n8,,ocean\n")
    import_darshan(study, [tmp_path / "in"], anonymise)
    import_sacct(study, [tmp_path / "sacct"])
    import_projects(study, [tmp_path / "map"])
    return study


def secrets_in(folder):
    contents = [path.read_bytes() for path in folder.rglob("*") if path.is_file()]
    text = b"".join(
        gzip.decompress(content) if content[:2] == b"\x1f\x8b" else content for content in contents
    )
    # A checksum may hold any digits.
    words = re.sub(rb"[0-9a-f]{8,}", b"", text)
    return {secret for secret in SECRETS if secret in words}


def test_anonymising_the_results(tmp_path):
    study = private_study(tmp_path, anonymise=False)
    analyse(study, harms=True)
    assert secrets_in(study / "results/tables") == {b"alice", b"climatesim", b"/fs"}
    configure(study, anonymise=True)
    assert set(analyse(study, harms=True)["jobs"]["project"]) == {"user-1", "ocean"}
    assert not secrets_in(study / "results/tables")
    with pytest.raises(UserError, match="has names in its measurements already"):
        import_darshan(study, [INPUT / "sample.darshan"], anonymise=True)


def test_anonymising_at_import(tmp_path):
    study = private_study(tmp_path, anonymise=True)
    import_darshan(study, [tmp_path / "in"], application="sim", nodes=2)
    jobs = analyse(study, harms=True)["jobs"].set_index("job")
    assert (jobs.loc["7", "nodes"], jobs.loc["8", "project"], len(jobs)) == (2, "ocean", 2)
    assert jobs["user"].nunique() == 1
    assert not secrets_in(study / "measurements") | secrets_in(study / "results/tables")
    assert (study / "anonymise.key").stat().st_mode & 0o077 == 0
    (study / "anonymise.key").unlink()
    assert len(analyse(study)["jobs"]) == 2
    with pytest.raises(UserError, match="restore it"):
        import_darshan(study, [INPUT / "sample.darshan"])


def test_logs_as_instances_of_an_application(tmp_path):
    study, paths = (
        tmp_path / "s",
        [INPUT / f"sample{suffix}.darshan" for suffix in ("", "-goodost")],
    )
    for _ in range(2):
        import_darshan(study, paths, application="real", nodes=2)
    shared, apart = (
        row
        for _, row in analyse(study, True)["instances"]
        .sort_values("writers", ascending=False)
        .iterrows()
    )
    facts = ["role", "clients", "writers", "files", "shared", "stripe_count", "targets", "cached"]
    assert list(shared[facts]) == ["application", 2, 2048, 1, True, 24, 24, True]
    assert list(apart[facts]) == ["application", 2, 48, 48, False, 1, 24, False]
    assert (shared["interface"], apart["interface"]) == ("mpiio", "posix")
    assert (shared["burst_bytes"], apart["burst_bytes"]) == (GIB + 2, GIB)
    assert (shared["seconds"], apart["seconds"]) == pytest.approx((85.47495, 3.758158))


def test_an_instance_has_every_writer_but_not_a_log_file(tmp_path):
    notes = use("/fs/notes", 0, 900, 0.01, osts=[0], F_WRITE_END_TIMESTAMP=99.0)
    log = write_log(tmp_path / "a.darshan", [*file_per_process(2048, MIB, 2), notes], 2048)
    import_darshan(tmp_path / "s", [log], application="sim", nodes=64)
    instance = analyse(tmp_path / "s", harms=True)["instances"].iloc[0]
    assert list(instance[["clients", "writers", "files", "bytes"]]) == [64, 2048, 2048, 2 * GIB]


def test_logs_that_are_no_single_burst_are_left_out(tmp_path, capsys):
    cases = {
        "not one burst": file_per_process(4, GIB, 2, F_WRITE_END_TIMESTAMP=90.0),
        "also read": file_per_process(4, GIB, 2, BYTES_READ=GIB),
        "differ in": [*file_per_process(4, GIB, 2), use("/fs/one", -1, 4 * GIB, 2)],
        "wrote no file": [use("/fs/in", BYTES_READ=GIB, F_READ_TIME=1)],
        "different amounts": [*file_per_process(3, GIB, 2), use("/fs/a", 3, 9 * GIB, 2, osts=[1])],
        "it wrote to /home": file_per_process(4, GIB, 2, folder="/home/a"),
        "nodes are unknown": file_per_process(4, GIB, 2),
    }
    for job, uses in enumerate(cases.values()):
        write_log(tmp_path / f"in/{job}.darshan", uses, 4, job)
    configure(tmp_path / "s", mounts="/fs")
    with pytest.raises(UserError, match="nothing was imported"):
        import_darshan(tmp_path / "s", [tmp_path / "in"], application="sim")
    lines = capsys.readouterr().err.splitlines()
    for job, reason in enumerate(cases):
        assert any(f"/{job}.darshan" in line and reason in line for line in lines), reason
    assert not (tmp_path / "s/measurements").exists()
    with pytest.raises(UserError, match="one of burstlab's experiments"):
        import_darshan(tmp_path / "s", [tmp_path / "in"], application="striping")


def test_a_task_farm_uses_no_more_than_its_job_and_names_no_user(tmp_path):
    study, farm = tmp_path / "s", [use("/fs/a", 0, MIB, 1)]
    paths = [write_log(tmp_path / f"{n}.darshan", farm, 1, uid=n, run_s=3600) for n in range(1, 5)]
    import_darshan(study, paths, anonymise=True)
    (tmp_path / "jobs").write_text("JobID|Account|NNodes|ElapsedRaw\n1|alice|1|3600\n")
    import_sacct(study, [tmp_path / "jobs"], True)
    assert list(analyse(study)["jobs"]["node_share"]) == pytest.approx([0.25] * 4, abs=0.01)
    assert not any(b"alice" in gzip.decompress(content) for content in kept(study).values())


def test_a_map_can_go_back_to_an_earlier_project(tmp_path):
    one_job(tmp_path, [use("/fs/a", 0, MIB, 1)], 1)
    for project in "aba":
        (tmp_path / "map.csv").write_text(f"job,project\n1,{project}\n")
        import_projects(tmp_path / "s", [tmp_path / "map.csv"], False)
    assert list(analyse(tmp_path / "s")["jobs"]["project"]) == ["a"]
