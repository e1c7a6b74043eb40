"""Collective bursts are aggregated, and one that was not never passes for collective."""

import json
import os
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest

from burstlab.base.project import ROOT
from burstlab.base.units import KIB, MIB
from burstlab.design.experiments.hacc_io import HACC
from burstlab.formats.plan import Component, Layout
from burstlab.probe.exchange import Domains
from burstlab.probe.traffic import Traffic, aggregation, file_bytes
from support.machine import lacking, need_program
from support.studies import BIN, make_study, pairs_of, probe, run_files

RANKS = ROOT / "tests/support/collective_ranks.py"
STRIPE = 64 * KIB
HACC_CASE = {"bytes": 38 * 10_001, "arrays": HACC, "stripes": 2, "stripe_bytes": STRIPE}


def measured(folder, cases, launcher, python=(sys.executable, "-P"), **variables):
    (folder / "cases.json").write_text(json.dumps(cases))
    command = [*launcher, *python, RANKS, folder]
    subprocess.run(command, env=os.environ | variables, check=True, timeout=600)
    results = json.loads((folder / "results.json").read_text())
    assert all(result["intact"] for result in results.values())
    return results


@pytest.mark.slow
def test_each_stripe_is_written_once_by_its_targets_aggregator(tmp_path):
    cases = {
        "hacc": HACC_CASE,
        "all": {"bytes": 8 * STRIPE, "stripes": 3, "stripe_bytes": STRIPE},
        "rounds": {"bytes": 6 * MIB + 1, "stripes": 1, "stripe_bytes": 0},
        "own": {"bytes": STRIPE, "stripes": 3, "stripe_bytes": STRIPE},
    }
    tracer = [need_program("strace"), "-ff", "-y", "-s0", "--seccomp-bpf", "-e", "trace=pwrite64"]
    launcher = [BIN / "mpiexec", "-n", "3", *tracer, "-o", tmp_path / "calls"]
    results = measured(tmp_path, cases, launcher)

    seen = defaultdict(lambda: defaultdict(list))
    for log in tmp_path.glob("calls.*"):
        for name, size, at in re.findall(r"(\w+)\.data>, .*, (\d+), (\d+)\) =", log.read_text()):
            seen[name][log].append((int(at), int(size)))
    for name, aggregators in (("hacc", 2), ("all", 3), ("rounds", 1)):
        # The first case has the trial, of one block a rank.
        calls = [own[name == "hacc" :] for own in seen[name].values()]
        calls, stripe = list(filter(None, calls)), cases[name]["stripe_bytes"] or MIB
        targets = [
            {byte // stripe % aggregators for at, size in own for byte in (at, at + size - 1)}
            for own in calls
        ]
        assert sorted(map(list, targets)) == [[target] for target in range(aggregators)]
        totals = sorted(sum(size for _, size in own) for own in calls)
        assert sum(totals) == 3 * cases[name]["bytes"]
        for way in ("write", "read"):
            assert results[name][way]["aggregation"] == "collective"
            counted = sorted(filter(None, results[name][way]["io_bytes"]))
            assert counted == pytest.approx(totals, abs=1024)
    assert results["own"]["write"]["aggregation"] == "unaggregated"
    how = results["hacc"]["write"]
    assert (how["exchange"], how["driver"], how["library"][:5]) == ("burstlab", "UFS", "MPICH")
    assert how["hints"]["romio_cb_write"] == "automatic"


@pytest.mark.slow
def test_a_library_that_aggregates_is_used_as_it_is(tmp_path):
    (hints := tmp_path / "hints").write_text("romio_cb_write enable\nromio_token hunter2\n")
    launcher = [BIN / "mpiexec", "-n", "2"]
    result = measured(tmp_path, {"hacc": HACC_CASE}, launcher, ROMIO_HINTS=str(hints))["hacc"]
    assert [result[way]["exchange"] for way in ("write", "read")] == ["library", "burstlab"]
    assert (result["write"]["aggregation"], result["write"]["io_bytes"][1]) == ("collective", 0)
    assert result["write"]["hints"]["romio_cb_write"] == "enable"
    assert "hunter2" not in json.dumps(result)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("collective", "exchange"), [("vulcan", "library"), ("individual", "burstlab")]
)
def test_open_mpi_over_tcp(tmp_path, collective, exchange):
    """The kernel counts its messages as writes."""
    if not (library := next(Path("/usr/lib").glob("*/libmpi.so.40"), None)):
        lacking("Debian's Open MPI")
    options = "--allow-run-as-root --oversubscribe --mca pml ob1 --mca btl self,tcp"
    options += f" --mca btl_tcp_if_include lo --mca fcoll {collective} -n 3"
    launcher = [need_program("mpiexec.openmpi"), *options.split()]
    cases = {"one": {"bytes": MIB, "stripes": 1, "stripe_bytes": 0}}
    result = measured(tmp_path, cases, launcher, MPI4PY_LIBMPI=str(library))["one"]
    for way in ("write", "read"):
        assert (result[way]["exchange"], result[way]["aggregation"]) == (exchange, "collective")
        assert result[way]["io_bytes"] == pytest.approx([3 * MIB, 0, 0], rel=0.001)
        assert result[way]["library"].startswith("Open MPI")


@pytest.mark.slow
def test_datasets_of_any_width_survive_the_exchange(container, tmp_path):
    cases, python = {"hacc": HACC_CASE | {"interface": "hdf5"}}, container.python([RANKS, tmp_path])
    launcher = [BIN / "mpiexec", "-n", "3"]
    result = measured(tmp_path, cases, launcher, python, **container.environment())["hacc"]
    for way in ("write", "read"):
        assert [bool(size) for size in result[way]["io_bytes"]] == [True, True, False]
        assert sum(result[way]["io_bytes"]) == pytest.approx(3 * HACC_CASE["bytes"], abs=1024)


@pytest.mark.slow
def test_vpic_is_aggregated_in_both_directions(container, tmp_path):
    daily = {"burst_size": "1M", "motifs": "vpic"}
    study = make_study(tmp_path, experiments={"daily": daily})
    assert probe(study, container) == ""
    for _, pairs in pairs_of(study).groupby("direction"):
        assert list(pairs["io_bytes"]) == pytest.approx([2 * MIB, 0], abs=2048)
        facts = pairs[["setting", "aggregation", "io_ranks"]].values.tolist()
        assert facts == [["motif=vpic", "collective", 1]] * 2
    ways = run_files(study)[0].provenance["mpi_io"]
    assert {(way["interface"], way["direction"], way["driver"]) for way in ways} == {
        ("hdf5", "write", "UFS"),
        ("hdf5", "read", "UFS"),
    }


@pytest.mark.parametrize(
    ("stripes", "hosts", "aggregators"),
    [(20, 42, 20), (60, 8, 6), (7, 4, 1), (1, 128, 1), (32, 8, 8), (0, 8, 8)],
)
def test_the_aggregators_divide_the_stripes(stripes, hosts, aggregators):
    names = [f"n{rank // 2}" for rank in range(2 * hosts)]
    domains = Domains.of(Layout(("t",) * stripes, STRIPE), MIB, 4096, names)
    assert len({names[rank] for rank in domains.aggregators}) == aggregators
    assert len(domains.aggregators) == aggregators
    assert domains.stripe_bytes == (STRIPE if stripes > 1 else MIB)


def test_a_progressive_file_is_not_taken_for_its_first_component():
    layout = Layout(("t",), MIB, (Component(0, MIB, 1, MIB),))
    counts = [len(Domains.of(layout, size, 0, list("abcd")).aggregators) for size in (MIB, 9 * MIB)]
    assert counts == [1, 2]


@pytest.mark.parametrize(
    ("counted", "verdict", "io_ranks"),
    [
        ([(16 * MIB, 16, 0), (8, 1, 0)], "collective", 1),
        ([(8 * MIB, 1, 0), (8 * MIB + 8, 2, 0)], "unaggregated", 2),
        ([(8 * MIB, 8, 0), (8 * MIB, 8, 0)], "collective", 2),
        ([(8 * MIB, 900, 0), (8 * MIB, 8, 0)], "unverified", 2),
        ([(0, 0, 0), (0, 0, 0)], "unverified", 0),
        ([(16 * MIB, 16, 90), (8 * MIB, 70, 8 * MIB)], "collective", 1),
        ([(16 * MIB, 16, 90), (0, 0, 8 * MIB)], "collective", 1),
    ],
    ids=["one", "each", "by stripes", "noisy", "uncounted", "writev", "sendmsg"],
)
def test_what_the_counts_show(counted, verdict, io_ranks):
    ranks = [Traffic(8 * MIB, 1, *own) for own in counted]
    assert (aggregation(ranks, MIB), sum(map(bool, file_bytes(ranks)))) == (verdict, io_ranks)
