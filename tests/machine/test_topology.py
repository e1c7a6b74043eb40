"""Topologies of every kind, against distances worked out pair by pair."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest

from burstlab.base.errors import UserError
from burstlab.base.textfiles.text import read_text
from burstlab.machine.topology.hosts import expand, host_key, one_name_each
from burstlab.machine.topology.model import best_topology, parse_topology
from burstlab.machine.topology.networks import Dragonfly, Grid
from support import machine

CAPTURED = machine.DATA / "slurm"
PUBLIC = machine.PUBLIC / "site-tools"


def parsed(text, shape="auto", size=()):
    return parse_topology(Path("site.txt"), text, shape, size)


def hops(topology, *nodes):
    return topology.placement(map(host_key, nodes)).distance


def pair_by_pair(positions, distance):
    return np.mean([distance(a, b) for a, b in itertools.combinations(positions, 2)])


@pytest.mark.parametrize("size", [(25, 16, 24), (2, 1, 3), (7,)])
def test_meshes_tori_and_dragonflies(size):
    positions = np.random.default_rng(0).integers(size, size=(90, len(size))).astype(float)
    definitions = [
        (Grid({}), lambda a, b: abs(a - b).sum()),
        (Grid({}, size), lambda a, b: np.minimum(abs(a - b), size - abs(a - b)).sum()),
        (Dragonfly({}), lambda a, b: 3 if a[0] != b[0] else (a != b).sum()),
    ]
    for network, distance in definitions:
        assert network.mean_distance(positions) == pytest.approx(pair_by_pair(positions, distance))
        few = positions[:4]
        assert network.furthest(few) == max(distance(a, b) for a in few for b in few)


def test_all_of_titan_in_one_set():
    points = itertools.product(range(25), range(16), range(24), range(2))
    rows = [f"n{n},{x},{y},{z},r{x}\n" for n, (x, y, z, _) in enumerate(points)]
    found = parsed("node,x,y,z,router\n" + "".join(rows), "torus").placement(expand("n[0-19199]"))
    around = (25**2 - 1) / (4 * 25) + 16 / 4 + 24 / 4
    assert (found.distance, found.routers) == (pytest.approx(around * 19200 / 19199), 25)


def test_ten_thousand_nodes_on_a_tree():
    leaves = [f"SwitchName=l{n} Nodes=n[{20 * n}-{20 * n + 19}]" for n in range(500)]
    tree = parsed("\n".join([*leaves, "SwitchName=top Switches=l[0-499]"]))
    assert hops(tree, *expand("n[0-9999]")) == pytest.approx(2 * (1 - 19 / 9999))


def test_what_scontrol_printed():
    tree = parsed((CAPTURED / "scontrol_show_topology.txt").read_text())
    assert (hops(tree, "n1", "n2"), hops(tree, "n1", "N3.cluster.example.org")) == (0, 2)
    assert hops(tree, "n1", "n2", "n3", "n4") == pytest.approx(8 / 6)
    places = np.array([tree.network.positions[f"n{n}"] for n in (1, 2, 3)])
    assert (tree.network.furthest(places[:2]), tree.network.furthest(places)) == (0, 2)
    part = parsed((CAPTURED / "scontrol_show_topology_n3.txt").read_text())
    assert set(part.network.positions) == {"n3", "n4"}


def test_topology_conf_with_comments_nesting_and_two_spines():
    tree = parsed(
        "# SwitchName=old Nodes=n[01-99]\n"
        "switchname=a Nodes=n[01-09,11-18],gpu1  # The first rack.\n"
        "SwitchName=b \\\n  Nodes=m[1-2] LinkSpeed=200\n\n"
        "SwitchName=c Nodes=k1\n"
        "SwitchName=s1 Switches=a,b\nSwitchName=s2 Switches=a,b\n"
        "SwitchName=top Switches=s[1-2],c\n"
        "SwitchName=island Nodes=far\n"
    )
    assert len(tree.network.positions) == 17 + 1 + 2 + 1 + 1
    found = [hops(tree, "n01", other) for other in ("gpu1", "m2", "k1", "far")]
    assert found == [0, 2, 3, 5]


BLOCKS = "".join(f"BlockName=b{n} Nodes=n[{4 * n}-{4 * n + 3}]\n" for n in range(8))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (BLOCKS, [0, 2, 4, 6]),
        (BLOCKS + "BlockSizes=4,16\n", [0, 2, 2, 4]),
        (  # As the block plugin's source prints it.
            BLOCKS.replace(" Nodes", " BlockIndex=0 Nodes").replace("\n", " BlockSize=4\n")
            + "AggregatedBlock=b[0-3] BlockIndex=8 Nodes=n[0-15] BlockSize=16\n",
            [0, 2, 2, 4],
        ),
    ],
)
def test_blocks(text, expected):
    assert [hops(parsed(text), "n0", f"n{n}") for n in (3, 4, 8, 16)] == expected


def xtdb(nodes_per_router):
    points = itertools.product(range(4), range(2), range(5), range(nodes_per_router))
    return "#\n# A comment, with x_coord=9.\n" + "".join(
        f"cpu={cpu},cabinet=null,x_coord={x},y_coord={y},z_coord={z},processor_status='up',"
        f"processor_id={n},processor_spec=null\n"
        for n, (x, y, z, cpu) in enumerate(points)
    )


def test_xtdb2proc_is_a_torus_on_gemini_and_a_dragonfly_on_aries():
    assert hops(parsed(xtdb(2)), "nid00000", "nid00079") == 1 + 1 + 1
    assert hops(parsed(xtdb(2), "mesh"), "nid00000", "nid00079") == 3 + 1 + 4
    assert hops(parsed(xtdb(2), size=[9, 2, 9]), "nid00000", "nid00079") == 3 + 1 + 4
    aries = parsed(xtdb(4))
    assert [hops(aries, "nid00000", f"nid{n:05d}") for n in (3, 16, 39, 40)] == [0, 1, 2, 3]


@pytest.mark.skipif(not PUBLIC.exists(), reason="needs the public data in ../shared/public")
def test_edisons_own_file_and_a_job_on_it():
    network = parsed(read_text(PUBLIC / "edison.xtdb2proc.gz")).network
    nodes = json.loads((PUBLIC / "sample.slurm").read_text())["4478544"]["nodelist"]
    positions = np.array([network.positions[node] for node in nodes])
    radii = np.linalg.norm(positions - positions.mean(axis=0), axis=1)
    assert (radii.max(), radii.mean()) == pytest.approx((8.04240, 4.91325), abs=1e-5)
    assert network.shape == "dragonfly"


def test_xnames_need_no_file():
    hosts = [
        "x4209c2s4b0n0-hsn0.hsn.cm.example.org",
        "x4209c2s5b0n1",
        "x4209c3s0b0n0",
        "x1c2s4b0n0",
    ]
    topology = best_topology({}, hosts, "auto", ())
    assert [hops(topology, hosts[0], other) for other in hosts[1:]] == [0, 1, 3]


def test_one_host_has_one_name():
    names = ["n1", "n1.a.org", "m.a.org", "m.b.org", "10.0.0.1", "10.0.0.2"]
    assert list(one_name_each(names).values()) == ["n1", "n1", *names[2:]]


def test_tables_of_groups_switches_and_routers():
    groups = parsed(
        'Host;Group;Switch;Routers\nn[1-2];a;1;r1\nn3;a;2;"r1;r2"\nn4;b;1;r3\nn4;b;1;r4\n'
    )
    assert [hops(groups, "n1", other) for other in ("n2", "n3", "n4")] == [0, 1, 3]
    assert groups.placement(["n1", "n3", "n4", "unknown"]).routers == 4
    assert hops(parsed("node\tswitch\nn1\ta\nn2\tb\n"), "n1", "n2") == 2


def test_positions_and_routers_may_come_from_different_files(tmp_path):
    (tmp_path / "routers").write_text("node,router\nn[1-2],r1\nn[3-4],r2\n")
    (tmp_path / "stale").write_text("node,x\nn1,0\nother,1\n")
    paths = [tmp_path / "routers", tmp_path / "stale", CAPTURED / "scontrol_show_topology.txt"]
    topology = best_topology(dict(zip(paths, paths, strict=True)), ["n1", "n3"], "auto", ())
    found = topology.placement(["n1", "n3"])
    assert (found.distance, found.routers) == (2, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "site.txt is empty"),
        ("a,b\n1,2\n", "no header line with the columns node"),
        ("node,rack\nn1,2\n", "places no node"),
        ("node,x,y\nn1,1,\n", "line 2: `y` is empty"),
        ("node,x\nn1,one\n", "line 2: `x` is 'one'"),
        ("node,x\nn1,1\nN1,2\n", "line 3: n1 has another position"),
        ("SwitchName=a Nodes=n[1-\n", "line 1: 'n[1-' is not a host list"),
        ("SwitchName=a Nodes=n[1-9999][1-9999]\n", "more than 1,000,000 hosts"),
        ("SwitchName=a Nodes=n1\nSwichName=b Nodes=n2\n", "line 2: 'SwichName=b Nodes=n2' is no"),
        ("SwitchName=a Nodes=n1\nInclude more.conf\n", "line 2: it includes another file"),
        ("x_coord=1,y_coord=2,z_coord=3\n", "line 1: it lacks a processor_id"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(UserError) as error:
        parsed(text)
    assert message in str(error.value)


def test_a_torus_too_small_for_its_nodes():
    with pytest.raises(UserError, match=r"span 6 by 1; correct `analysis.topology.size`"):
        parsed("node,x,y\nn1,0,0\nn2,5,0\n", "torus", [4, 4])
