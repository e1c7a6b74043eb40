"""Requests, layouts, /sys and names, against what real Lustre 2.15.8 and 2.17.0 gave."""

import errno
import gzip
import struct
import threading
from pathlib import Path

import pytest

from burstlab.base.errors import UserError
from burstlab.base.project import ROOT
from burstlab.base.units import KIB, MIB
from burstlab.config.filesystem import Filesystem
from burstlab.design.targets import configured_servers
from burstlab.launch.preflight.capacity import Room, parse_quota
from burstlab.machine.filesystems.hung import unless_hung
from burstlab.machine.filesystems.lustre import ioctls
from burstlab.machine.filesystems.lustre.client import ROOT_VARIABLE, Client, client_version
from burstlab.machine.filesystems.lustre.layout import decode, request
from burstlab.machine.filesystems.lustre.names import (
    ost_index,
    ost_indices,
    plain_nid,
    server_names,
)
from support.lustre_double import DATA, OSTS, captured, osc_file, unpack_tree

both_versions = pytest.mark.parametrize("version", ["2.15.8", "2.17.0"])


def layout_of(version, case):
    return decode(bytes.fromhex(captured(version, "layouts")[case]["xattr_hex"]))


@both_versions
@pytest.mark.parametrize(
    "case",
    [
        "one_stripe_ost10_specific_mknod",
        "one_stripe_ost0_specific_mknod",
        "ost_list_mknod",
        "overstriped_list",
    ],
)
def test_requests_are_the_bytes_that_lustre_honoured(version, case):
    case = captured(version, "layouts")[case]
    assert request(case["lfs_osts"], MIB, OSTS).hex() == case["request_hex"]


@pytest.mark.parametrize("osts", [[3, 8], [8], [99], [-1], [0xFFFF], [], [0] * 2001])
def test_no_request_can_name_a_missing_ost(osts):
    with pytest.raises(ValueError, match=r"does not exist|stripes"):
        request(osts, MIB, OSTS)


@both_versions
def test_every_layout_decodes_to_what_lfs_said(version):
    cases = {k: c for k, c in captured(version, "layouts").items() if c["xattr_hex"]}
    assert len(cases) > 45
    for name, case in cases.items():
        osts = [ost_index(it) for it in layout_of(version, name).targets if it != "MDT"]
        assert osts == case["lfs_osts"], name


@both_versions
def test_a_range_is_credited_to_the_components_that_hold_it(version):
    dom, pfl = layout_of(version, "dom_grown"), layout_of(version, "pfl_partial")
    assert dom.targets_holding(0, 64 * KIB) == {"MDT"}
    assert dom.targets_holding(0, 16 * MIB) == set(dom.targets)
    assert pfl.targets_holding(0, MIB) == {pfl.targets[0]}
    assert pfl.targets_holding(MIB, 15 * MIB) == set(pfl.targets[1:])
    overstriped = layout_of(version, "overstriped_list")
    assert len(overstriped.targets_holding(0, 64 * MIB)) < len(overstriped.targets)


@pytest.fixture
def client(tmp_path, monkeypatch):
    def client(version, as_root=False):
        monkeypatch.setenv(ROOT_VARIABLE, str(unpack_tree(version, tmp_path, as_root)))
        return Client(tmp_path, "testfs")

    return client


@both_versions
def test_the_osts_as_an_ordinary_user_sees_them(client, version):
    osts = client(version).osts()
    assert client_version() == version
    assert [ost_index(ost.name) for ost in osts] == OSTS
    assert [ost_index(ost.name) for ost in osts if ost.pool == "flash"] == [9, 10, 11]
    assert {(ost.server, ost.unusable) for ost in osts} == {("0@lo", "")}
    assert all(0 <= ost.fullness < 0.5 and ost.available_bytes > MIB for ost in osts)


@pytest.mark.parametrize(
    ("version", "as_root", "server", "rpc_bytes", "hybrid_io"),
    [
        ("2.15.8", False, "2.15.8.0", 1 * MIB, "absent"),
        ("2.17.0", False, "unknown", 4 * MIB, "1"),
        ("2.17.0", True, "2.17.0.0", 4 * MIB, "1"),
    ],
)
def test_versions_and_tunables(client, version, as_root, server, rpc_bytes, hybrid_io):
    settings = client(version, as_root).settings()
    assert settings.pop("lustre_server") == server
    assert settings["lustre_rpc_bytes"] == str(rpc_bytes)
    assert (settings["lustre_hybrid_io"], settings["lustre_rpcs_in_flight"]) == (hybrid_io, "8")
    assert "unknown" not in settings.values()


def test_unwell_osts(client, tmp_path, monkeypatch):
    mounted, real = client("2.17.0"), Path.read_text
    osc_file(tmp_path, 1, "active").write_text("0\n")
    for index, letters in ((2, "DR"), (3, "Sf"), (4, "N"), (5, "D")):
        osc_file(tmp_path, index, "statfs_state").write_text(letters)

    def read_text(path, **options):
        if path == osc_file(tmp_path, 10, "kbytesavail"):
            raise OSError(errno.EAGAIN, "as on a stopped OST")
        return real(path, **options)

    monkeypatch.setattr(Path, "read_text", read_text)
    assert {ost_index(ost.name): ost.unusable for ost in mounted.osts() if ost.unusable} == {
        1: "inactive",
        2: "read-only",
        3: "full",
        4: "takes no new files",
        10: "stopped",
    }


@pytest.mark.slow
def test_an_ost_that_never_answers_holds_nobody_up(client, monkeypatch):
    mounted, never = client("2.15.8"), threading.Event()
    monkeypatch.setattr("burstlab.machine.filesystems.lustre.client._PLANNING_S", 3)
    monkeypatch.setenv("BURSTLAB_PATIENCE", "2s")
    monkeypatch.setattr(Client, "_ask", lambda _, index, name: index == 3 and never.wait())
    osts = unless_hung([mounted.path], mounted.osts)
    assert {ost.name: ost.unusable for ost in osts if ost.unusable} == {"OST0003": "gave no answer"}


def test_other_mounts_and_the_servers_own_devices_are_not_listed(client, tmp_path, monkeypatch):
    first = client("2.15.8")
    for name in ("testfs-OST0008-osc-MDT0000", "testfs-OST000d-osc-ffff1", "other-OST000e-osc-1"):
        (tmp_path / "sys/fs/lustre/osc" / name).mkdir()
    (tmp_path / "sys/fs/lustre/lov/testfs-clilov-ffff1").mkdir()
    assert sorted(first.indices) == OSTS
    monkeypatch.setattr(ioctls, "device_name", lambda path: "testfs-clilov-ffff1")
    assert Client(tmp_path, "testfs").indices == {13}


@both_versions
def test_the_state_in_a_statfs_reply(version):
    replies = captured(version, "statfs")
    states = {k: ioctls.state_letters(bytes.fromhex(v)).rstrip("f") for k, v in replies.items()}
    assert states == {"degraded": "D", "no_create": "N", "mds_inactive": ""}


def test_the_statfs_request_never_waits():
    asked = ioctls.statfs_request(16, 0xAA, 0xBB)
    assert struct.unpack_from("<I4xQI4xQ", asked, 480) == (144, 0xAA, 40, 0xBB)
    assert struct.unpack_from("<I4xI", asked, 576) == (2 + 4, 16)


def test_the_eviction_request_has_the_layout_of_lustres_header():
    header, advice = "e01cdf1a01" + "00" * 27, "02" + "00" * 15 + "8967452301" + "00" * 11
    assert ioctls.eviction_request(0x123456789).hex() == header + advice


def test_a_file_whose_servers_refuse_is_not_evicted(tmp_path):
    (tmp_path / "file").write_bytes(b"x")
    assert not ioctls.evict_from_servers(tmp_path / "file")


def test_names():
    spellings = ["OST0010", "[OST:16]", "0x10", "16", "my-fs-OST0010_UUID", " ost0010 "]
    assert {ost_index(text) for text in spellings} == {16}
    assert ost_indices(["2-4", "OST000a-OST000b", "fs-OST0010"]) == {2, 3, 4, 10, 11, 16}
    for doubtful in ("0010", "OST16", "4-2"):
        with pytest.raises(ValueError, match="does not name an OST"):
            ost_indices([doubtful])


def test_one_server_has_one_name():
    spellings = ['"10.0.0.5@o2ib"', "10.0.0.5@o2ib0", "10.0.0.5@tcp1", "10.0.0.5@o2ib_UUID"]
    assert set(server_names(map(plain_nid, spellings), {}).values()) == {"10.0.0.5@o2ib"}
    assert plain_nid("2001:DB8:0:0::1@tcp0") == plain_nid("2001:db8::1@tcp")
    assert (plain_nid("10.0.0.5@o2ib10"), plain_nid("<none>")) == ("10.0.0.5@o2ib10", "")
    given = {"10.0.0.5@o2ib": "oss1", "10.1.0.5@o2ib": "oss1"}
    assert set(server_names(["10.1.0.5@o2ib", "10.0.0.5@tcp"], given).values()) == {"oss1"}


def servers(folder, content, system="testfs", **settings):
    (folder / "map").write_bytes(content if isinstance(content, bytes) else content.encode())
    return configured_servers(Filesystem(path=".", server_map="map", **settings), folder, system)


@pytest.mark.parametrize(
    "content",
    [
        "target,server\n0-1,a\nOST0010,b\n",
        "sep=;\r\nOur map\r\n\r\nNote;OSS;OST\r\nx; a ;0\r\n;a;1\r\nNote;OSS;OST\r\n;b;0x10\r\n",
        "# ost server\nost  server\n0 a\n1   a\n16 b\n",
        "target\tserver\n0-1\ta\n16\tb\n".encode("utf-16"),
    ],
)
def test_a_server_map_as_people_save_it(tmp_path, content):
    assert servers(tmp_path, content) == {"OST0000": "a", "OST0001": "a", "OST0010": "b"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("0,a\n", "columns `target` and `server`"),
        ("target,server\n0,a\n0010,b\n", "line 3: '0010' does not name an OST"),
        ("target,server\n0,a\n0,b\n", "line 3: OST0000 is on a already"),
        ("target,server\n0\n", "line 2: a row needs both"),
        ("target,server\n#N/A,a\n1,a\n", "line 2: '#N/A' does not name an OST"),
        ("target,server\n0,a\x1b\n", "line 2: .* has hidden characters"),
        ("target,server\n", "lists no target"),
    ],
)
def test_a_bad_server_map(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        servers(tmp_path, content)


def test_lctls_listing_as_a_map_with_names_for_its_nids(tmp_path):
    listing = (DATA / "2.15.8/lctl-dl-t.txt").read_text()
    found = servers(tmp_path, listing, servers={"oss1": ["0@lo"]})
    assert [ost_index(name) for name in found if "@" not in name] == OSTS
    assert set(found.values()) == {"oss1"}


def test_a_real_sites_listing(tmp_path):
    listing = ROOT.parent / "shared/public/site-tools/lctl-dl-t.txt.gz"
    if not listing.exists():
        pytest.skip("needs ../shared/public")
    found = servers(tmp_path, gzip.decompress(listing.read_bytes()), "snx11035")
    assert len(found) - len(set(found.values())) == 1  # One server has taken over another's OST.


def test_quota_rows():
    """Made up, in the layout of `lfs quota -q`, which wraps after a long mount point."""
    assert parse_quota("  /mnt/fs   100  300  500  -   7  0  10  -\n") == Room(200 * KIB, 3)
    assert parse_quota("/mnt/2024 long\n   600*  500  0  6d  1  0  0  -\n").bytes == -100 * KIB
    assert parse_quota("quotas are not enabled") is None


def test_the_example_map(tmp_path):
    found = servers(tmp_path, (ROOT / "resources/server-map.csv").read_text())
    assert [found[f"OST{index:04x}"] for index in range(8)] == ["oss01"] * 4 + ["oss02"] * 4
