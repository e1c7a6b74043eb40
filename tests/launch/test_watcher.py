"""The watcher sees each way of writing a file, or knows that it did not."""

import shutil
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from burstlab.base.project import ROOT
from burstlab.base.units import MIB
from burstlab.bursts.export import pair_tables
from burstlab.design.study import Study
from burstlab.formats import trace
from burstlab.ledger.half_seen import half_seen
from burstlab.ledger.job_secrets import with_paths
from burstlab.ledger.scan import take_inventory
from burstlab.topics.compare.load import read_side
from support.kept import copy_of_format_1
from support.machine import need_program
from support.studies import BIN, make_study, pairs_of, probe

WHOLE = 16 + 2**16
SEEN = [
    *("pwritev2", "copy_file_range", "sendfile", "splice", "dprintf", "aio", "lio_listio", "dup"),
    *("fork", "mkstemp", "renamed_open", "link", "freopen"),
    *("sparse", "extended", "reserved", "appended", "overwritten"),
    *("dd", "cp", "redirected", "script", "moved"),
]
UNSEEN = ["syscall", "appended_syscall", "cut_syscall", "reserved_syscall"]
UNSEEN += ["mmap", "overwritten_mmap"]
SCRIPT = f"""
set -e
../../../program
head -c {WHOLE} /dev/urandom > random
dd if=random of=out.dd bs=4096
cp --reflink=never random out.cp
cat random > out.redirected
{{ printf %16d 1; tail -c {WHOLE - 16} random; }} > out.script
cp --reflink=never random unnamed; sync unnamed; mv unnamed out.moved
"""


def application(folder, command, watch, **settings):
    (directory := folder / "scratch/a/kept").mkdir(parents=True)
    own = {"command": command, "watch": watch, "directory": str(directory), **settings}
    own["launcher"] = f"{BIN / 'mpiexec'} -n {{ranks}}"
    return make_study(folder, experiments={}, applications={"own": own}), directory


@pytest.mark.slow
def test_every_way_is_seen_whole_or_does_not_count(tmp_path):
    source = ROOT / "tests/support/ways_to_write.c"
    subprocess.run([need_program("gcc"), "-o", tmp_path / "program", source, "-lrt"], check=True)
    (tmp_path / "script").write_text(SCRIPT)
    watch = {way: f"out.{way}" for way in (*SEEN, *UNSEEN, "again")} | {"folder": "done/out.*"}
    study, directory = application(tmp_path, f"bash {tmp_path / 'script'}", watch, nodes=1)
    for way in ("appended", "overwritten", "appended_syscall", "cut_syscall", "overwritten_mmap"):
        (directory / f"out.{way}").write_bytes(bytes(MIB))
    assert "out.again in a way that cannot be timed: it grew by 64 KiB, of which 16 B" in probe(
        study
    )

    pairs = pairs_of(study)
    good = pairs[~pairs["half_seen"]]
    assert sorted(good[["setting", "bytes"]].values.tolist()) == [
        [way, WHOLE] for way in sorted([*SEEN, "again", "folder"])
    ]
    assert sorted(pairs[pairs["half_seen"]]["setting"]) == sorted([*UNSEEN, "again"])
    assert list(good[good["cached"]]["setting"]) == ["folder"]
    assert set(good["status"]) == {"ok"}
    assert sorted(read_side(study).instances["setting"]) == sorted(good["setting"])


IWRITE = """
from mpi4py import MPI
world = MPI.COMM_WORLD
file = MPI.File.Open(world, "out.shared", MPI.MODE_CREATE | MPI.MODE_WRONLY)
if world.rank == 0:
    file.Write_at(0, bytes(16))
file.Iwrite_at(16 + world.rank * 2**20, bytes(2**20)).Wait()
file.Close()
"""


@pytest.mark.slow
def test_ranks_that_share_a_file_through_nonblocking_mpi_io(tmp_path):
    (tmp_path / "iwrite.py").write_text(IWRITE)
    study, _ = application(tmp_path, f"{sys.executable} {tmp_path / 'iwrite.py'}", "out.*")
    assert probe(study) == ""
    assert pairs_of(study)[["instance", "bytes"]].values.tolist() == [[0, MIB + 16], [0, MIB]]


FORTRAN = """
real(8) :: field(100000) = 1
open(10, file="out.stream", access="stream", status="replace")
write(10) 7, field
close(10)
open(11, file="out.records", form="unformatted")
write(11) field
write(11) 7
close(11)
open(12, file="out.left_open")
write(12, *) field(:10000)
write(12, *) 7
end
"""


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("gfortran"), reason="needs gfortran")
def test_fortran(tmp_path):
    (source := tmp_path / "program.f90").write_text(FORTRAN)
    subprocess.run(["gfortran", "-o", tmp_path / "program", source], check=True)
    watch = ["out.stream", "out.records", "out.left_open"]
    study, directory = application(tmp_path, str(tmp_path / "program"), watch, nodes=1)
    assert probe(study) == ""
    sizes = [(directory / name).stat().st_size for name in watch]
    assert list(pairs_of(study)["bytes"]) == pytest.approx(
        sizes, abs=8
    )  # A record's length, twice.


def record(rank, start_ns, size, file_bytes, path="/fresh/out", **facts):
    blank = dict.fromkeys(trace.Written.__annotations__, 0)
    given = {"rank": rank, "start_ns": start_ns, "ended_ns": 10, "path": path, "bytes": size}
    sizes = {"file_bytes": file_bytes, "allocated_bytes": file_bytes}
    return trace.Written(**blank | given | sizes | facts)


def test_a_shared_file_is_held_against_all_its_writers():
    skewed = [record(rank, 1000 * rank, MIB, 2 * MIB, jumps=rank) for rank in (0, 1)]
    assert half_seen(skewed, [skewed], []) == {}
    header, unseen = record(0, 0, 16, 16), record(1, 20, 0, 2 * MIB)
    assert ("/fresh/out", 0) in half_seen([header, unseen], [[header]], [])


def test_a_shell_that_holds_a_file_open_accuses_none_of_its_commands():
    shell = record(0, 0, 0, 2 * MIB, ended_ns=100)
    commands = [record(0, 20 * n, MIB, n * MIB, bytes_before=(n - 1) * MIB) for n in (1, 2)]
    assert half_seen([shell, *commands], [[file] for file in commands], []) == {}


def test_a_count_of_blocks_that_lags_is_no_hole():
    header = record(0, 0, 16, MIB, allocated_bytes=512)
    assert half_seen([header], [[header]], [])


@pytest.mark.parametrize(
    ("path", "sizes", "missed"),
    [
        ("/fresh/out", [(16, MIB)], [0]),
        ("/fresh/out", [(MIB, MIB), (MIB, 2 * MIB), (16, 2 * MIB)], []),
        ("/kept/out", [(16, MIB)], []),
        ("/kept/out", [(16, MIB), (16, 2 * MIB)], [0, 100]),
    ],
)
def test_what_the_first_releases_traces_can_tell(path, sizes, missed):
    files = [record(0, 100 * n, *own, path, bytes_before=None) for n, own in enumerate(sizes)]
    found = half_seen(files, [[file] for file in files], ["/by/a/link/fresh"])
    assert sorted(start for _, start in found) == missed


def test_a_stored_output_that_was_half_seen_does_not_count(tmp_path):
    folder = copy_of_format_1(tmp_path / "study")
    path = folder / "measurements/_jobs/000002/application-0/node001.25964.trace"
    first, second, _ = path.read_bytes().split(b"\0")
    path.write_bytes(b"\0".join([first, second.replace(b" 65536 44 ", b" 9965536 44 "), b""]))
    study = Study.open(folder)
    assert list(read_side(study).instances.query("experiment == 'own'")["instance"]) == [0]
    attempts = [one for one in take_inventory(folder).attempts if one.key.experiment == "own"]
    (pairs,) = pair_tables(study, attempts)
    assert list(pairs["half_seen"]) == [False, False, True, True]


@settings(derandomize=True, max_examples=50, deadline=None)
@given(
    st.lists(st.integers(0, 2**63), min_size=20, max_size=20),
    st.text("/a1 ,\n\\é"),
    st.binary(max_size=30),
)
def test_a_record_reads_back_with_any_path(tmp_path_factory, numbers, path, torn):
    folder, words = tmp_path_factory.mktemp("trace"), list(map(str, numbers))
    (folder / "a.rank").write_text('{"rank": 3, "host": "n"}')
    content = f"{' '.join(words[:14])} ab,{','.join(words[14:])} {path}\0".encode()
    (folder / "a.trace").write_bytes(with_paths(content, str) + torn.replace(b"\0", b""))
    ((_, files),) = trace.read_ranks(folder)
    assert files == [trace.Written(*numbers[:14], "ab", path, 3, "n", *numbers[14:])]
