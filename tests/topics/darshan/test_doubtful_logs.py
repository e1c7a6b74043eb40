"""What Darshan's source says of its logs, on SYNTHETIC ones."""

import gzip
import json

import pandas as pd
import pytest

from burstlab.base.units import GIB, MIB
from burstlab.ledger.scan import take_inventory
from burstlab.topics.darshan import format as schema
from burstlab.topics.darshan.caveats import caveats
from burstlab.topics.darshan.cli import import_darshan
from burstlab.topics.darshan.importing import application
from burstlab.topics.darshan.importing.application import output_of
from burstlab.topics.darshan.importing.digest import digest
from burstlab.topics.darshan.importing.header import Damaged
from burstlab.topics.darshan.importing.mounts import mounts_of
from burstlab.topics.darshan.importing.records import read_log
from burstlab.topics.darshan.jobs import is_whole, with_measures
from burstlab.topics.darshan.kept import kept_files
from burstlab.topics.darshan.store import probed_mounts, read_logs
from support.darshan_logs import WHEEL, analyse, file_per_process, use, write_log
from support.machine import DATA


def job_of(path):
    row = digest(read_log(path))
    groups = pd.DataFrame(row["groups"], columns=list(schema.GROUP_COLUMNS))
    jobs = with_measures(pd.DataFrame([row]).assign(nodes=1))
    return jobs.assign(averaged=is_whole(jobs)).iloc[0], groups


def case(name):
    return DATA / f"darshan/darshan-{name}.darshan"


def test_file_systems_behind_links_stay_apart(tmp_path):
    for job in range(18):
        name = "grand" if job < 6 else "eagle"
        slow = 3 if name == "grand" else None
        uses = file_per_process(
            8,
            64 * MIB,
            lambda ost, slow=slow, job=job: (1 + (ost + job) % 3 / 50) * (1 + (ost == slow)),
            f"/{name}/out",
        )
        write_log(tmp_path / f"in/{job}.darshan", uses, 8, job, day=job)
    import_darshan(tmp_path / "s", [tmp_path / "in"], processes=1)
    targets = analyse(tmp_path / "s")["job_targets"]
    (slow,) = targets[targets["verdict"] == "slow"].itertuples()
    assert (slow.mount, slow.index, slow.relative) == ("/grand", 3, pytest.approx(0.5, abs=0.02))
    assert probed_mounts(tmp_path, list(targets["mount"].unique()), ["/grand"], None) == ["/grand"]


@pytest.mark.parametrize(("root", "of_gpfs"), [("ext4", "/"), ("overlay", "/projects")])
def test_where_a_path_leads(root, of_gpfs):
    places = {
        ("/grand/a/striped", True): "/grand",
        ("/grand/b/stream", False): "/grand",
        ("/home/ann/scratch/x", True): "/home/ann",
        ("/home/bob/x", False): "/home",
        ("/lus/x", True): "/lus",
        ("/link-to-a-file", True): "",
        ("/tmp/x", False): "/",
        ("/projects/x", False): of_gpfs,
    }
    mounts = {"/": root, "/home": "nfs", "/lus": "lustre"}
    assert mounts_of(*zip(*places, strict=True), mounts) == list(places.values())


def test_layouts():
    assert list(job_of(case("pfl-early-last"))[1]["stripe_count"].unique()) == [32]
    job, groups = job_of(case("no-components"))
    assert (job["bytes_written"], list(groups["stripe_count"])) == (MIB, [0])
    job, _ = job_of(case("lustre-partial"))
    assert (job["status"], job["partial"], job["averaged"]) == ("ok", "LUSTRE", True)


def test_impossible_counters_are_unknown_and_no_harm(tmp_path):
    names = ("negative-time", "negative-time-per-rank", "negative-mpiio-bytes")
    lost = write_log(
        tmp_path / "lost.darshan", [use("/fs/a", 0, -5, 1), use("/fs/b", 0, GIB, 1)], 1
    )
    endless = write_log(tmp_path / "endless.darshan", [use("/fs/a", 0, GIB, 1.7e9)], 1)
    import_darshan(tmp_path / "s", [*map(case, names), lost, endless], processes=1)
    tables = analyse(tmp_path / "s", harms=True)
    jobs = tables["jobs"]
    assert list(jobs["status"]) == ["bad_counters"] * 2 + ["ok"] + ["bad_counters"] * 2
    assert jobs.loc[[0, 1, 4], ["metadata_share", "bytes_per_s", "io_share"]].isna().all(axis=None)
    assert jobs.loc[2, ["mpiio_bytes_written"]].isna().all()
    assert list(jobs["bytes_written"].fillna(-1)) == [8 * GIB, 6 * GIB, 4 * GIB, -1, GIB]
    assert set(tables["job_harms"]["log"]) <= {case(names[2]).name}
    assert "In 4 logs, some of Darshan's counters" in next(caveats(jobs, tables["job_files"]))


def test_a_bad_timer_of_a_few_bytes_costs_nothing_else(tmp_path):
    uses = [use("/fs/a", 0, GIB, 2), use("/fs/notes", 0, 90, -0.01, module="STDIO")]
    job, _ = job_of(write_log(tmp_path / "a", uses, 1))
    assert (job["status"], job["time_slowest_s"]) == ("ok", 2)


@pytest.mark.parametrize("rank", [0, -1])
def test_a_stream_that_is_synced_by_its_descriptor(tmp_path, rank):
    uses = [use("/fs/a", rank, GIB, 0.054, module="STDIO"), use("/fs/a", 0, 0, 0.124, FSYNCS=1)]
    job, groups = job_of(path := write_log(tmp_path / "a", uses, 1))
    burst = output_of(read_log(path)).rows.iloc[0]
    assert (job["interfaces"], job["files"], burst["cached"]) == ("stdio", 1, False)
    assert [burst["seconds"], *groups["write_s"]] == pytest.approx([0.178] * 2)


@pytest.mark.parametrize(
    ("status", "uses", "run_s"),
    [
        ("unfinished", [use("/fs/a", 0, GIB, 1)], -1_770_000_000),
        ("maybe_mapped", [use("/fs/a", MMAPS=1), use("/fs/b", 0, 5, 1)], 9),
        ("maybe_mapped", [use("/fs/a", MMAPS=-1)], 9),
        ("ok", [use("/fs/a", MMAPS=-1), use("/fs/b", 0, 5, 1, MMAPS=-1)], 9),
        ("no_io", [use("/fs/a")], 9),
    ],
)
def test_a_status_says_what_is_unknown(tmp_path, status, uses, run_s):
    job, _ = job_of(write_log(tmp_path / "a", uses, 1, run_s=run_s))
    assert (job["status"], pd.isna(job["run_s"])) == (status, run_s < 0)


def test_the_release_that_corrupted_its_counters(tmp_path):
    content = next(WHEEL.rglob("ior_hdf5_example.darshan")).read_bytes()
    assert content.startswith(b"3.21")
    (tmp_path / "a").write_bytes(b"3.20" + content[4:])
    job, groups = job_of(tmp_path / "a")
    assert (job["status"], job["averaged"], groups["write_s"].sum()) == ("suspect", False, 0)


def test_no_job_ran_in_the_future(tmp_path):
    with pytest.raises(Damaged, match="in the future"):
        read_log(write_log(tmp_path / "a", [], 1, day=30_000))


FILE = {"rank": -1, "written": 16 * MIB, "seconds": 2, "BYTES_READ": 16 * MIB}
DFS = [use("f", module=module, **FILE) for module in ("DFS", "DAOS")]
DFS.append(use("superblock", -1, 88, module="DAOS"))


@pytest.mark.parametrize(
    ("uses", "interfaces", "times"),
    [
        (DFS, "daos", 1),
        (DFS[1:2], "daos", 1),
        ([*DFS[:2], use("object", module="DAOS", **FILE)], "daos", 2),
        ([*DFS, use("/dfuse/f", **FILE)], "posix", 1),
        ([*DFS, use("/fs/f", **FILE)], "posix;daos", 2),
    ],
)
def test_daos_is_counted_once(tmp_path, uses, interfaces, times):
    job, _ = job_of(write_log(tmp_path / "a", uses, 4, mounts="lustre\t/fs\nfuse.daos\t/dfuse"))
    assert (job["status"], job["interfaces"]) == ("ok", interfaces)
    assert (job["bytes_read"], job["bytes_written"]) == (times * 16 * MIB,) * 2
    assert job["bytes_per_s"] == 16 * MIB


def test_what_an_earlier_release_read_is_named_and_read_again(tmp_path, capsys):
    study, paths = tmp_path / "s", [write_log(tmp_path / f"{n}.darshan", DFS, 4, n) for n in (1, 2)]
    import_darshan(study, paths, processes=1)
    header, rows = schema.read(kept := study / kept_files(study)[0])
    del header["reading"]
    for row in rows:
        for name in (*schema.DAOS_COUNTS, "doubts"):
            del row[name]
    kept.unlink()
    kept.write_bytes(gzip.compress("\n".join(map(json.dumps, [header, *rows])).encode()))
    tables = analyse(study)
    assert "Import 2 logs again" in "".join(caveats(tables["jobs"], tables["job_files"]))
    for _ in range(2):
        import_darshan(study, paths[:1])
    assert "import them again: 2.darshan" in capsys.readouterr().err
    read = read_logs(study)
    assert list(read.logs["daos_bytes_written"]) == [16 * MIB, 0]
    assert list(read.logs["import_again"]) == [False, True]
    assert (list(read.groups["row"]), len(kept_files(study))) == ([0, 1], 2)


def test_an_earlier_releases_instance_gives_way(tmp_path, monkeypatch):
    study, log = tmp_path / "s", write_log(tmp_path / "a", [use("/fs/a", 0, GIB, 1)], 1)
    with monkeypatch.context() as patch:
        patch.setattr(application, "READING", 1)
        import_darshan(study, [log], application="sim")
    for _ in range(2):
        import_darshan(study, [log], application="sim")
    assert [attempt.number for attempt in take_inventory(study).attempts] == [2]
