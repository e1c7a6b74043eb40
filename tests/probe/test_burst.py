"""One burst's system calls, on real files."""

import errno
import os
import threading

import pytest
import zstandard

from burstlab.base.units import GIB, KIB, MIB
from burstlab.formats.plan import Instance, Layout, Writer
from burstlab.formats.sample import FAILED, OK
from burstlab.machine.filesystems import pagecache
from burstlab.machine.filesystems.base import ProbeFile
from burstlab.probe.burst import Burst, extents
from burstlab.probe.payload import Payload
from burstlab.probe.stream import StreamBurst, is_stream


def burst_of(size, paths, chunk=0, offset=0, payload=None, **settings):
    for path in paths:
        path.touch()
    writer = Writer(0, 0, 0, size, offset)
    instance = Instance("", size, (Layout(),), (writer,), **settings)
    file = ProbeFile(tuple(paths), chunk)
    kind = StreamBurst if is_stream(instance, file) else Burst
    burst = kind(0, instance, writer, file, payload or Payload())
    burst.open()
    burst.run(barrier=lambda: None)
    return burst.sample


def spy_on_writes(monkeypatch, write=os.pwrite):
    calls = []

    def spy(descriptor, view, offset):
        calls.append((offset, len(view)))
        return write(descriptor, view, offset)

    monkeypatch.setattr(os, "pwrite", spy)
    return calls


def test_times_add_up(tmp_path):
    sample = burst_of(MIB, [tmp_path / "f"])
    assert (sample.status, sample.bytes, (tmp_path / "f").stat().st_size) == (OK, MIB, MIB)
    assert min(sample.open_s, sample.write_s, sample.fsync_s, sample.close_s) > 0
    assert sample.seconds == pytest.approx(sample.write_s + sample.fsync_s)


def test_one_system_call_per_transfer(tmp_path, monkeypatch):
    calls = spy_on_writes(monkeypatch)
    burst_of(10_000, [tmp_path / "f"], offset=7, transfer_bytes=3000)
    assert calls == [(7, 3000), (3007, 3000), (6007, 3000), (9007, 1000)]


@pytest.mark.parametrize("transfer", [0, 4 * KIB])
def test_short_writes_are_continued(tmp_path, monkeypatch, transfer):
    real, payload = os.pwrite, Payload()
    spy_on_writes(monkeypatch, lambda fd, view, at: real(fd, view[: -(-len(view) // 2)], at))
    sample = burst_of(64 * KIB, [tmp_path / "f"], payload=payload, transfer_bytes=transfer)
    assert sample.bytes == 64 * KIB
    assert (tmp_path / "f").read_bytes() == payload.view[: 64 * KIB]


@pytest.mark.slow
@pytest.mark.parametrize("transfer", [3000, 4 * KIB, MIB])
def test_small_transfers_are_whole_and_their_data_does_not_repeat(tmp_path, monkeypatch, transfer):
    calls, size = spy_on_writes(monkeypatch), 4 * MIB + 12 * KIB
    sample = burst_of(size, [tmp_path / "f"], transfer_bytes=transfer)
    assert calls == [(at, min(transfer, size - at)) for at in range(0, size, transfer)]
    assert (sample.bytes, sample.calls) == (size, len(calls))
    assert len(zstandard.compress((tmp_path / "f").read_bytes(), 19)) >= size
    read = burst_of(size, [tmp_path / "f"], transfer_bytes=transfer, direction="read")
    assert (read.status, read.bytes) == (OK, size)


@pytest.mark.slow
def test_three_gib_go_one_gib_at_a_time_and_never_repeat(tmp_path, monkeypatch):
    blocks = set()

    def swallow(descriptor, view, offset):
        blocks.update([bytes(view[:4096]), bytes(view[-4096:])])
        return len(view)

    calls = spy_on_writes(monkeypatch, swallow)
    sample = burst_of(3 * GIB, [tmp_path / "f"])
    assert calls == [(0, GIB), (GIB, GIB), (2 * GIB, GIB)]
    assert (sample.bytes, len(blocks)) == (3 * GIB, 6)


def test_a_failed_burst_keeps_the_bytes_really_written(tmp_path, monkeypatch):
    def until_full(descriptor, view, offset):
        if offset >= 8 * KIB:
            raise OSError(errno.ENOSPC, "full")
        return len(view)

    spy_on_writes(monkeypatch, until_full)
    sample = burst_of(MIB, [tmp_path / "f"], transfer_bytes=4 * KIB)
    assert (sample.status, sample.errno, sample.bytes) == (FAILED, errno.ENOSPC, 8 * KIB)


@pytest.mark.parametrize("transfer", [0, 600])
def test_reading_past_the_end_fails_and_does_not_spin(tmp_path, transfer):
    (tmp_path / "f").write_bytes(bytes(100))
    sample = burst_of(2000, [tmp_path / "f"], direction="read", transfer_bytes=transfer)
    assert (sample.status, sample.bytes) == (FAILED, 100)


def test_chunks_go_round_the_parts(tmp_path):
    paths, payload = [tmp_path / name for name in "abc"], Payload()
    burst_of(7500, paths, chunk=1000, payload=payload)
    data = bytes(payload.view[:7500])
    for number, path in enumerate(paths):
        chunks = [data[at : at + 1000] for at in range(number * 1000, 7500, 3000)]
        assert path.read_bytes() == b"".join(chunks)


def test_direct_writes_reach_the_stripes_side_by_side(tmp_path, monkeypatch):
    together = threading.Barrier(3, timeout=30)
    spy_on_writes(monkeypatch, lambda fd, view, at: (together.wait(), len(view))[1])
    monkeypatch.setattr(os, "O_DIRECT", 0)
    sample = burst_of(6 * MIB, [tmp_path / name for name in "abc"], chunk=MIB, direct=True)
    assert (sample.status, sample.bytes) == (OK, 6 * MIB)


def test_a_region_may_start_inside_a_chunk(tmp_path):
    file = ProbeFile((tmp_path / "a", tmp_path / "b"), 10)
    assert list(extents(file, 15, 20)) == [(1, 5, 0, 5), (0, 10, 5, 10), (1, 10, 15, 5)]


@pytest.mark.parametrize("direct", [True, False])
def test_only_direct_io_bypasses_the_page_cache(tmp_path, direct):
    sample = burst_of(MIB, [tmp_path / "f"], direct=direct)
    resident = pagecache.resident_pages(tmp_path / "f")
    if resident is None:
        pytest.skip("needs a temporary folder on a file system that uses the page cache")
    assert sample.status == OK
    assert (resident == 0) == direct
    assert pagecache.evict(tmp_path / "f")
