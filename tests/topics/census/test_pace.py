"""A census is gentle, says how long it takes, and carries on where it was stopped."""

import os
import signal
import time

import pytest

from burstlab.design.creation import create_bare
from burstlab.machine.filesystems import hung
from burstlab.topics.census import forecast, resume, take, walker
from burstlab.topics.census.pace import DEFAULT_RATE, Governor
from burstlab.topics.census.roots import find_roots
from burstlab.topics.census.take import Options, take_census
from support.mounts import stalling

FLAT_OUT = Options(2, 1e9, back_off=False)


def rates(governor, latency_at, windows, workers=8):
    """Drive the governor against a double of a server, and return the rates that came about."""
    achieved = [1.0]
    for _ in range(windows):
        latency_s = latency_at(achieved[-1])
        achieved.append(min(governor.rate, workers / latency_s))
        governor.observe(10, 10 * latency_s, governor._since + 0.25)
    return achieved[1:]


def server(capacity, idle_s=0.0002):
    """One queue, whose latency grows without limit as the load nears its capacity."""
    return lambda rate: idle_s / max(1 - rate / capacity, 0.002)


@pytest.mark.parametrize("slow_from_the_start", [False, True])
@pytest.mark.parametrize("workers", [1, 8, 64])
def test_it_backs_off_and_recovers(slow_from_the_start, workers):
    governor = Governor(DEFAULT_RATE, workers, back_off=True)
    if not slow_from_the_start:
        healthy = rates(governor, server(50_000), 20, workers)
        assert max(healthy) == healthy[-1] == DEFAULT_RATE
    slow = rates(governor, lambda rate: 0.02, 30, workers)
    assert max(slow[5:]) <= min(workers / 0.02, DEFAULT_RATE) / 4
    assert governor.is_holding_back
    assert rates(governor, server(50_000), 20, workers)[-1] == DEFAULT_RATE
    assert not governor.is_holding_back


def test_a_weak_server_is_used_but_not_swamped():
    settled = rates(Governor(DEFAULT_RATE, 8, True), server(500), 300)[50:]
    assert 100 < sum(settled) / len(settled) < 400


def test_without_backing_off_the_rate_stays():
    governor = Governor(300, 8, back_off=False)
    assert set(rates(governor, lambda rate: 0.02, 5)) == {300}


def tree(root, files=300):
    for number in range(files):
        folder = root / ("wide" if number % 2 else f"p{number % 3}/\udcff{number % 20}")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"f{number}").write_bytes(bytes(number))
        if number % 30 == 0:
            (root / f"link{number}").hardlink_to(folder / f"f{number}")
    return root


@pytest.fixture
def study(tmp_path):
    return create_bare(tmp_path / "study").folder


@pytest.mark.slow
def test_a_real_mount_that_is_slow_at_first(study, tmp_path, monkeypatch):
    monkeypatch.setattr(forecast, "_SLOW_FOR_S", 0.1)
    notes, seen = [], []
    observe = Governor.observe
    monkeypatch.setattr(Governor, "observe", lambda *own: (observe(*own), seen.append(own[0].rate)))

    def hear(note):
        notes.append(note)
        if "backs off" in note:
            latency.write_text("0")

    with stalling(tmp_path / "fs") as mount:
        tree(tmp_path / "fs/store", 100)
        (latency := tmp_path / "fs/latency").write_text("0.02")
        census, _ = take_census(study, [mount], Options(4), hear)
    assert census.whole.counts["files"] == 100
    assert "up to 2,000 entries a second" in notes[0]
    assert "the server is slow" in notes[1]
    assert min(seen) < DEFAULT_RATE / 4 and max(seen[seen.index(min(seen)) :]) > min(seen)


@pytest.mark.slow
@pytest.mark.parametrize("how", ["walltime", "signal", "crash"])
def test_a_census_in_many_pieces_counts_the_same(study, tmp_path, monkeypatch, how):
    root = tree(tmp_path / "root")
    whole = take_census(study, [root], FLAT_OUT, print)[0]
    monkeypatch.setattr(take, "CHECKPOINT_S", 0)
    notes, reached = [], [0]

    def stop(entries):
        if how != "walltime" and entries > reached[-1] + 60:
            reached.append(entries)
            if how == "crash":
                raise MemoryError
            signal.raise_signal(signal.SIGTERM)

    options = Options(3, 400, back_off=False, walltime_s=0.5 * (how == "walltime"))
    for _ in range(200):
        try:
            if not (census := take_census(study, [root], options, notes.append, stop)[0]).stopped:
                break
        except MemoryError:
            pass
    assert census.tallies == whole.tallies
    assert any("carrying on the census" in note for note in notes)
    assert "to go, by the last census's 345" in notes[0]
    assert not list(study.glob("work/census/*"))


@pytest.mark.parametrize("gone", [None, 2, 9])
def test_a_listing_is_taken_up_where_it_ended(tmp_path, monkeypatch, gone):
    for number in range(20):
        (tmp_path / str(number)).touch()
    names = os.listdir(bytes(tmp_path))  # noqa: PTH208
    if gone:
        (tmp_path / names[gone].decode()).unlink()
    monkeypatch.chdir(tmp_path)
    place = walker.first_task(find_roots([tmp_path])[0], False).place
    own = walker.Walker([], {}, 0, lambda entries: 0, lambda: None)
    listing = own._list(walker.Task(place, None, 10, names[9]))
    assert [entry.name for entry in listing.entries] == names[10:]


def test_what_is_not_carried_on(study, tmp_path, monkeypatch):
    root = tree(tmp_path / "root", 10)
    checkpoint = resume.Checkpoint(study, find_roots([root]), True)
    take_census(study, [root], Options(1, 5, walltime_s=0.001), print)
    assert checkpoint.load().tasks
    assert not resume.Checkpoint(study, find_roots([root]), False).load()
    root.rename(tmp_path / "old")
    assert not resume.Checkpoint(study, find_roots([tree(root, 10)]), True).load()
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda now=time.time(): now + 8 * 86400)  # noqa: B008
        assert not checkpoint.load()
    checkpoint.path.write_bytes(checkpoint.path.read_bytes()[:-9])
    assert not checkpoint.load()


@pytest.mark.slow
def test_a_mount_that_hangs_midway_is_named_and_nothing_is_counted_twice(
    study, tmp_path, monkeypatch
):
    monkeypatch.setenv(hung.VARIABLE, "1s")
    hang = tmp_path / "fs/hang"
    with stalling(tmp_path / "fs") as mount:
        tree(tmp_path / "fs/store", 120)
        options = Options(2, 200, back_off=False)
        first, _ = take_census(study, [mount], options, print, lambda n: n and hang.touch())
        assert f"the file system {mount} (fuse" in first.stopped
        hang.unlink()
        monkeypatch.delenv(hung.VARIABLE)
        second, _ = take_census(study, [mount], FLAT_OUT, print)
    assert (second.start, second.stopped) == (first.start, "")
    assert (second.whole.counts["files"], second.whole.counts["bytes"]) == (120, sum(range(120)))
