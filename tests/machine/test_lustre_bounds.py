"""Pools, limits and exclusions, against what a real Lustre 2.17.0 with two servers gave."""

import os
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from burstlab.base.units import MIB
from burstlab.config.filesystem import Filesystem
from burstlab.design.targets import choose
from burstlab.machine.filesystems.bounds import Bounds, OutOfBounds
from burstlab.machine.filesystems.lustre.client import ROOT_VARIABLE, Client
from burstlab.machine.filesystems.lustre.confining import confined
from burstlab.machine.filesystems.lustre.layout import Part, parts_of, request_of, stripes_within
from support.lustre_double import captured, unpack_tree

DEFAULTS = captured("two-servers", "defaults")
OSTS = [0, 1, 2, 3, 5, 16]


@pytest.fixture
def client(tmp_path, monkeypatch):
    monkeypatch.setenv(ROOT_VARIABLE, str(unpack_tree("two-servers", tmp_path)))
    return Client(tmp_path, "testfs")


def parts(case, which):
    return parts_of(bytes.fromhex(DEFAULTS[case][f"{which}_hex"]))


def bounds_of(client, default_pools=(), **filesystem):
    targets = choose(client.osts(), Filesystem(**filesystem), client.path, default_pools)
    return Bounds.of(targets, (), set())


@pytest.mark.parametrize("case", DEFAULTS)
def test_a_confined_default_is_the_request_that_lustre_honoured(client, case):
    bounds = bounds_of(client, exclude=["0", "2"])
    asked = [confined(part, 4 * MIB, bounds, 0, 0) for part in parts(case, "new_file")]
    assert request_of(asked, OSTS).hex() == DEFAULTS[case]["request_hex"]
    assert [index for part in asked for index in part.osts] == DEFAULTS[case]["lfs_osts"]
    assert not {0, 2} & set(DEFAULTS[case]["lfs_osts"])


@pytest.mark.parametrize("case", DEFAULTS)
def test_a_default_is_left_alone_unless_it_could_stray(client, case):
    bounds, new = bounds_of(client), parts(case, "new_file")
    assert [confined(part, 2**40, bounds, 450, 0) for part in new] == new
    assert max(confined(part, 2**40, bounds, 2, 0).width(6) for part in new) == 2


def test_the_sites_own_tiers_stay_open_to_its_default(client):
    new = parts("tiered", "new_file")
    for config in ({}, {"pools": ["disk"]}):
        bounds = bounds_of(client, ["flash", "disk"], **config)
        assert [confined(part, 4 * MIB, bounds, 0, 0) for part in new] == new
    with pytest.raises(OutOfBounds, match="needs the pool flash"):
        confined(new[1], 4 * MIB, bounds_of(client, exclude=["2", "5"]), 0, 0)


@pytest.mark.parametrize(
    ("case", "of_root", "usable"),
    [
        ("pool", None, [2, 5]),
        ("tiered", None, [0, 1, 3, 16]),
        ("self_extending", "pool", [0, 1, 3, 16]),
        ("progressive", None, OSTS),
        ("every_ost", "pool", [2, 5]),
        ("every_ost", "tiered", OSTS),
    ],
)
def test_the_inherited_pool(client, monkeypatch, case, of_root, usable):
    def getxattr(folder, name):
        own = case if folder == client.path else of_root or case
        return bytes.fromhex(DEFAULTS[own]["directory_hex"])

    monkeypatch.setattr(os, "getxattr", getxattr)
    targets = choose(client.osts(), Filesystem(), client.path, client.default_pools())
    assert [int(target.name[3:], 16) for target in targets if not target.unusable] == usable


def test_what_the_client_shows(client):
    assert (client.idle_s, client.most_stripes(), client.failures(OSTS)) == (20, 2000, {})
    assert all(target.flash for target in client.osts())
    assert stripes_within(4096) == 167
    assert stripes_within(48 + 24 * 6) == stripes_within(0) == 2000


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(1, 6), st.sampled_from(["", "a", "b" * 15])), min_size=1))
def test_a_request_reads_back_as_its_parts(shapes):
    plain = (Part((), MIB, pool, count) for count, pool in shapes)
    asked = [replace(part, start=n * MIB, end=(n + 1) * MIB) for n, part in enumerate(plain)]
    assert parts_of(request_of(asked, OSTS)) == asked
