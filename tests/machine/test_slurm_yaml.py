"""Slurm's `topology.yaml`, rings and tori."""

import contextlib
import itertools
import re
from pathlib import Path
from random import Random

import numpy as np
import pytest

from burstlab.base.commands import Answer
from burstlab.base.errors import UserError
from burstlab.cli.imports import import_topology
from burstlab.machine.schedulers import slurm
from burstlab.machine.topology.hosts import host_key
from burstlab.machine.topology.model import parse_topology
from support.machine import DATA

TREE = """\
- topology: none
  flat: true
- topology: switches
  tree:
    switches:
      - {switch: top, children: "s[1-2]"}
      - {switch: s1, nodes: "n[1-2]"}
      - {switch: s2, nodes: "n[3-4]"}
"""
BLOCKS = """\
- topology: racks
  cluster_default: true
  block:
    block_sizes: [2, 4]
    blocks: [{block: a, nodes: "n[1-2]"}, {block: b, nodes: "n[3-4]"}]
"""
RINGS = """\
- topology: rings
  cluster_default: true
  ring:
    rings:
      - ring: a
        nodes: n[1,9-10,2],n5,n3
      - ring: b
        nodes: m[01-02]
"""
TORUS = """\
---
- topology: pods
  torus3d:
    toruses:
      - name: one
        dims: {x: 4, y: 3, z: 2}
        regions:
          - {anchor: {x: 0, y: 0, z: 1}, dims: {x: 4, y: 3, z: 1}, nodes: "n[1-12]"}
          - {anchor: {x: 0, y: 0, z: 0}, dims: {x: 4, y: 3, z: 1}, nodes: "n[13-24]"}
      - name: two
        dims: {x: 2, y: 1, z: 1}
        nodes: m[1-2]
"""


def parsed(text):
    return parse_topology(Path("topology"), text)


@pytest.mark.parametrize(
    ("text", "hops"),
    [
        (TREE, {"n1 n2": 0, "n1 n4": 2}),
        (BLOCKS, {"n1 n2": 0, "n1 n4": 2}),
        (TREE + RINGS, {"n1 n9": 1, "n1 n2": 3, "n1 n3": 1, "n10 n2": 1, "n1 m01": 5}),
        ("RingName=a Nodes=n[1,9-10,2],n5,n3 RingSize=6\n", {"n1 n2": 3, "n1 n3": 1}),
        (TORUS, {"n1 n4": 1, "n1 n3": 2, "n1 n9": 1, "n1 n13": 1, "n1 n19": 4, "n1 m1": 6}),
    ],
)
def test_distances(text, hops):
    assert {pair: parsed(text).placement(pair.split()).distance for pair in hops} == hops


def test_the_mean_is_that_of_all_pairs():
    network = parsed(TORUS).network
    positions = np.array(Random(1).sample([*network.positions.values()], 25), float)
    pairs = [network.furthest(np.array(pair)) for pair in itertools.combinations(positions, 2)]
    assert network.mean_distance(positions) == pytest.approx(np.mean(pairs))


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (TORUS.replace("m[1-2]", "m[1-3]"), "does not fit its `dims`"),
        (TORUS.replace("z: 2}", "z: two}"), "dims.z"),
        ("- topology: a\n  flat: true\n", "only flat"),
        ("- topology: a\n  tree: {switches: [{switch: s, node: n1}]}\n", "neither `Nodes`"),
        pytest.param("- topology: a\n#" + "x" * 2**21, "more than 2 MiB", id="too large"),
        (BLOCKS + "  flat: true\n", "it has block and flat, but Slurm takes one"),
        (BLOCKS + TREE.partition("switches\n")[2], "it has tree and block, but"),
        ("- topology: &a x\n  tree: *a\n", "aliases"),
        ("TorusName=a Dims=2x1x1 Nodes=n[1-2]\n", "show topoconf"),
    ],
)
def test_mistakes_are_named(text, problem):
    with pytest.raises(UserError, match=problem):
        parsed(text)


def test_scontrol_lists_the_shapes_that_are_not_used_too():
    shown = parsed(BLOCKS + "  flat: false\n  ring: {}\n  tree: {}\n")
    assert shown.network.positions == parsed(BLOCKS).network.positions


@pytest.mark.parametrize("seed", range(5))
def test_any_tree_has_the_distances_that_it_was_made_with(seed):
    """Among its leaves is an empty one, as for nodes that register later."""
    random = Random(seed)
    spine_of = [random.randrange(3) for _ in range(8)]
    switches = [f"{{switch: leaf{n}, nodes: 'n{n}-[1-2]'}}" for n in range(8)]
    for spine in set(spine_of):
        leaves = ",".join(f"leaf{n}" for n, own in enumerate(spine_of) if own == spine)
        switches.append(f"{{switch: s{spine}, children: '{leaves}'}}")
    spines = ",".join(f"s{spine}" for spine in set(spine_of))
    switches += [f"{{switch: top, children: '{spines},spare'}}", "{switch: spare}"]
    random.shuffle(switches)
    topology = parsed(f"- topology: t\n  tree:\n    switches: [{', '.join(switches)}]\n")
    for one, other in itertools.combinations_with_replacement(range(8), 2):
        hops = 0 if one == other else 2 if spine_of[one] == spine_of[other] else 4
        assert topology.placement(map(host_key, [f"n{one}-1", f"n{other}-2"])).distance == hops


def test_a_damaged_file_is_read_or_refused():
    random = Random(0)
    for _ in range(120):
        text = list(random.choice([TREE, BLOCKS, RINGS, TORUS]))
        text[random.randrange(len(text))] = random.choice(["", "\n", *"[]{}:-,0 9/!&"])
        with contextlib.suppress(UserError):
            topology = parsed("".join(text))
            assert topology.network.positions


def test_a_torus_is_asked_for_in_the_form_that_has_its_places(monkeypatch):
    shown = {"topology": "TorusName=one Dims=4x3x2 Nodes=n[1-24]\n", "topoconf": TORUS}
    monkeypatch.setattr(slurm, "ask", lambda words, *_, **__: Answer(0, shown[words[2]], ""))
    assert slurm.Slurm().topology() == TORUS


def test_a_tree_is_imported_and_a_bad_file_beside_it_is_skipped(tmp_path, capsys):
    (tmp_path / "empty").touch()
    import_topology(tmp_path / "s", [path := DATA / "slurm/topology.yaml", tmp_path / "empty"])
    assert re.search(r"8 nodes on a tree.*\nRead 1 file, skipped 1", capsys.readouterr().out)
    topology = parse_topology(path, path.read_text())
    near, far = (topology.placement(map(host_key, ["cn01", n])).distance for n in ("cn04", "cn05"))
    assert (near, far) == (0, 2)
