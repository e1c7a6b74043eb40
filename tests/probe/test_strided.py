"""Strided writes to a shared file, from the design to the finding."""

import gzip
import os
import re
from collections import defaultdict
from random import Random

import pytest
from pydantic import ValidationError

from burstlab.base.units import KIB
from burstlab.design import ior
from burstlab.design.base import Site
from burstlab.design.experiments.write_sharing import Settings
from burstlab.formats.plan import Instance, Layout, Plan, Run, RunKey, Storage, Writer
from burstlab.machine.filesystems.base import ProbeFile
from burstlab.probe.burst import Burst
from burstlab.probe.payload import Payload
from burstlab.probe.stream import StreamBurst
from support.machine import need_program
from support.studies import BIN, make_study, pairs_of, probe

STORAGE = Storage("posix", "fs", "/fs")


def designed(**settings):
    return tuple(Settings(clients=2, **settings).round(Site((), 2, 1), Random(0)))


@pytest.mark.parametrize("kind", [Burst, StreamBurst])
def test_pieces_land_in_turn_even_after_short_writes(tmp_path, monkeypatch, kind):
    size, piece, real = 600_500, 1000, os.pwrite
    monkeypatch.setattr(os, "pwrite", lambda fd, view, at: real(fd, b"x" * -(-len(view) // 2), at))
    writers = tuple(Writer(n, 0, 0, size, n * piece) for n in range(3))
    instance = Instance("", size, (Layout(),), writers, transfer_bytes=piece, piece_bytes=piece)
    (path := tmp_path / "file").touch()
    burst = kind(0, instance, writers[1], ProbeFile((path,), 0), Payload())
    burst.open()
    burst.run(barrier=lambda: None)
    turn = bytes(piece) + b"x" * piece + bytes(piece)
    assert path.read_bytes() == turn * 600 + turn[:1500]
    assert (burst.sample.bytes, burst.sample.calls) == (size, 601)


@pytest.mark.slow
def test_the_kernel_sees_the_ranks_take_turns(tmp_path):
    strace = f"{need_program('strace')} -ff -y -s0 -e trace=pwrite64 -o {tmp_path}/trace"
    sharing = {"clients": 2, "burst_sizes": "16K", "piece_sizes": "4K"}
    experiments = {"write_sharing": sharing | {"directions": ["write", "read"]}}
    launch = {"launcher": f"{BIN / 'mpiexec'} -n 2 {strace}"}
    study = make_study(tmp_path, experiments=experiments, rounds=1, launch=launch)
    assert probe(study) == ""
    pairs = pairs_of(study)
    assert (len(pairs), set(pairs["status"]), set(pairs["bytes"])) == (16, {"ok"}, {16 * KIB})
    offsets = defaultdict(list)
    for trace in tmp_path.glob("trace.*"):
        for file, offset in re.findall(r"<(.*?)>, .*, 4096, (\d+)\)", trace.read_text()):
            offsets[trace, file].append(int(offset) // KIB)
    # Each rank does so twice: to write, and to fill the file that is read.
    assert list(offsets.values()).count([0, 8, 16, 24]) == 2
    assert list(offsets.values()).count([4, 12, 20, 28]) == 2


@pytest.mark.parametrize("pieces", [[], ["4K"]])
def test_only_a_strided_plan_names_pieces(pieces):
    run = Run(RunKey("main", "write_sharing", "", 1), 0, designed(piece_sizes=pieces))
    plan = Plan("job", STORAGE, (), 2, 1, False, 60, (run,), {})
    assert Plan.from_bytes(plan.to_bytes()) == plan
    assert (b"piece_bytes" in gzip.decompress(plan.to_bytes())) == bool(pieces)


def test_ior_gets_segments():
    *_, strided = designed(burst_sizes="1M", piece_sizes="64K")
    assert "-g -b 65536 -t 65536 -s 16 " in " ".join(ior.arguments(strided, STORAGE))


@pytest.mark.parametrize(
    "settings",
    [{"piece_sizes": 8}, {"piece_sizes": "1G"}, {"piece_sizes": "4K", "transfer_size": "1M"}],
)
def test_pieces_that_cannot_be_measured_are_refused(settings):
    with pytest.raises(ValidationError, match="piece_sizes"):
        Settings(**settings)
