"""`plan --ior`."""

import shlex
from dataclasses import replace

import pytest

from burstlab.base.errors import UserError
from burstlab.base.units import GIB, MIB
from burstlab.cli.plan import show_ior
from burstlab.design import ior
from burstlab.formats.plan import Instance, Layout, Storage, Writer
from support.studies import burstlab, make_study, pairs_of, probe

LUSTRE = Storage("lustre", "fs", "/my fs")
WRITERS = (Writer(3, 0, 0, MIB), Writer(1, 0, 1, MIB))
APART = Instance("", MIB, (Layout(("OST0010", "OST0002"), 65536), Layout(("OST0001",))), WRITERS)


def test_on_lustre_each_ranks_file_is_placed_first():
    assert list(ior.script(APART, LUSTRE))[2:] == [
        "lfs setstripe -o 1 '/my fs/burstlab-ior.00000000'",
        "lfs setstripe -o 16,2 -S 65536 '/my fs/burstlab-ior.00000001'",
        "mpiexec -n 2 ior -a POSIX -w -e -g -F -E -b 1048576 -t 1048576 -l random "
        "-o '/my fs/burstlab-ior'",
    ]


def test_a_collective_read_of_one_file():
    writers = tuple(Writer(n, 0, 0, 3 * GIB, 3 * n * GIB) for n in range(2))
    shared = Instance("", GIB, (Layout(),), writers, direction="read", interface="mpiio")
    words = " ".join(ior.arguments(shared, LUSTRE))
    assert words.startswith(f"-a MPIIO -c -w -r -C -e -g -b {3 * GIB} -t {GIB} ")


def test_what_ior_cannot_do_is_said():
    assert "2,000,000 bytes, for 2,097,152" in "".join(
        ior.script(replace(APART, transfer_bytes=500_000), LUSTRE)
    )
    (line,) = ior.script(replace(APART, creates=4), LUSTRE)
    assert line.startswith("# No equivalent")


@pytest.mark.slow
def test_the_commands_are_those_of_the_instances_that_are_then_measured(tmp_path, capsys):
    experiments = {"many_pairs": {"pairs": [1, 2]}, "target_saturation": {"clients": 3}}
    experiments["many_pairs"]["burst_size"] = experiments["target_saturation"]["burst_sizes"] = "8K"
    study = make_study(tmp_path, clients={"nodes": 3}, rounds=4, experiments=experiments)
    before = burstlab("plan", tmp_path, "--ior", "many_pairs").stdout
    assert probe(study) == ""
    show_ior(study, "many-pairs:1")
    assert capsys.readouterr().out == before
    outputs = [shlex.split(it)[-1] for it in before.splitlines() if it.startswith("mpiexec")]
    pairs = pairs_of(study).query("experiment == 'many_pairs'").sort_values("client")
    assert [[path.split("/")[-2] for path in it.split("@")] for it in outputs] == [
        list(rows["target"]) for _, rows in pairs.groupby("instance")
    ]
    mistakes = {"x": "choose from", "many_pairs:2": "runs 1 to 1", "many_pairs:1:8": "0 to 7"}
    for wanted, message in (mistakes | {"many_pairs:a": "write it like"}).items():
        with pytest.raises(UserError, match=message):
            show_ior(study, wanted)
