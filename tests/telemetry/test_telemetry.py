"""Keeping telemetry and reducing it over spans, on synthetic files."""

import subprocess
import sys

import h5py
import numpy as np
import pandas as pd
import pytest

from burstlab.base.errors import UserError
from burstlab.cli.telemetry import show_features
from burstlab.design.study import Study
from burstlab.ledger.scan import take_inventory
from burstlab.machine.topology.model import Topology, best_topology, parse_topology
from burstlab.machine.topology.radius import job_radius
from burstlab.telemetry import archive
from burstlab.telemetry import importing as importer
from burstlab.telemetry.features import features
from burstlab.telemetry.kept import kept_files
from burstlab.telemetry.metrics import COLUMNS
from support.studies import burstlab, write_config
from support.telemetry import T0, imported, lctl_dl, lfs_df, lmt, vector

SQUARE = "node,x,y,z\nn1,0,0,0\nn2,6,0,0\nn3,0,8,0\nn4,6,8,0\nn5,3,4,0\n"


def writers(step, *jobs, until=1200):
    """A table of what writers at a steady pace did, each given as start, end and bytes."""
    times = np.arange(-step, until + step, step)
    total = sum(size * ((times - start) / (end - start)).clip(0, 1) for start, end, size in jobs)
    rows = (f"{T0 + time},0,{written}" for time, written in zip(times, total, strict=True))
    return "\n".join(["time,bytes_read_total,bytes_written_total", *rows])


def factor(folder, start, end, size):
    return vector(folder, start, end, bytes=size)["coverage_bandwidth"]


@pytest.mark.parametrize("step", [1, 5, 600])
@pytest.mark.parametrize("span", [(101.2, 101.5), (599.5, 600.5), (100, 160), (102.5, 163.1)])
def test_a_probe_alone_has_it_all(tmp_path, step, span):
    start, end = span
    # Most of its bytes go out in the last tenth, as at an fsync.
    imported(tmp_path, writers(step, (start, end, 2e8), (end - (end - start) / 10, end, 8e8)))
    assert factor(tmp_path, start, end, 1e9) == pytest.approx(1)


def test_a_steady_rival_takes_its_share_of_a_span_that_is_not_aligned(tmp_path):
    imported(tmp_path, writers(5, (102, 143, 41e6), (0, 1000, 3e9)))
    assert factor(tmp_path, 102, 143, 41e6) == pytest.approx(0.25)


def test_probes_that_follow_each_other_are_no_rivals(tmp_path):
    long = [(102 + 60 * n, 162 + 60 * n, 6e8) for n in range(3)]
    short = [(601 + n, 602 + n, 1e7) for n in range(3)]
    imported(tmp_path, writers(5, *long, *short))
    assert factor(tmp_path, *long[1]) > 0.95
    assert np.isnan(factor(tmp_path, *short[1]))


def test_a_factor_is_never_far_from_the_truth(tmp_path):
    random, errors = np.random.default_rng(0), []
    starts = random.uniform(0, 3000, 150)
    lengths = 10 ** random.uniform(-0.5, 2, 150)
    jobs = np.column_stack([starts, starts + lengths, lengths * 10 ** random.uniform(6, 8, 150)])
    imported(tmp_path, writers(5, *jobs, until=3200))
    spans = pd.DataFrame(jobs + np.array([T0, T0, 0]), columns=["start", "end", "bytes"])
    factors = features(tmp_path / "study", spans.assign(system="fs"), print)["coverage_bandwidth"]
    for (start, end, size), value in zip(jobs, factors, strict=True):
        shared = (np.minimum(jobs[:, 1], end) - np.maximum(jobs[:, 0], start)).clip(0)
        errors.append(abs(value - size / (shared / lengths @ jobs[:, 2])))
    assert factors.notna().sum() > 75
    assert np.nanmax(errors) <= 0.2
    assert np.nanmedian(errors) < 0.01


def test_a_factor_above_one_is_left_to_the_analysis(tmp_path):
    imported(tmp_path, writers(5, (100, 160, 1e6)))
    assert factor(tmp_path, 100, 160, 3e6) == pytest.approx(3)
    assert np.isnan(factor(tmp_path, 300, 360, 3e6))


def test_the_frame_keeps_its_index_and_knows_only_what_was_imported(tmp_path):
    spans = pd.DataFrame(
        {"system": ["fs", "other", "fs", "fs", "fs"], "start": [60, 60, np.nan, 100, 0]},
        index=[7, 7, 3, 2, 1],
    )
    spans = spans.assign(start=spans["start"] + T0, end=spans["start"] + T0 + 60)
    assert features(tmp_path / "study", spans, print).isna().all(axis=None)
    imported(tmp_path, lmt(tmp_path / "a.db", range(T0, T0 + 125, 5)), timezone="UTC")
    vectors = features(tmp_path / "study", spans, print)
    assert (list(vectors), list(vectors.index)) == (COLUMNS, [7, 7, 3, 2, 1])
    assert list(vectors["fs_opens_sum"].fillna(-1)) == [120, -1, -1, -1, 120]
    assert list(features(tmp_path / "study", spans[:0], print)) == COLUMNS
    said = []
    features(tmp_path / "study", spans[1:2], said.append)
    assert "none of the study's telemetry is of other" in said[0]


@pytest.mark.parametrize("held", [0, 10**6])
@pytest.mark.slow
def test_extracts_join_and_never_count_twice(tmp_path, monkeypatch, held):
    monkeypatch.setattr(importer, "_MOST_SAMPLES_HELD", held)
    monkeypatch.setattr(archive, "_CHUNK", 7)
    spans = [(0, 100), (100, 200), (50, 300), (0, 300)]
    paths = [lmt(tmp_path / f"{a}-{b}.db", range(T0 + a, T0 + b, 5)) for a, b in spans]
    outcomes = imported(tmp_path, *paths, paths[0], timezone="UTC")
    assert [len(added[0].samples) for added in outcomes if added] == [40, 40, 40]
    before = kept_files(tmp_path / "study")
    imported(tmp_path, *paths)
    assert kept_files(tmp_path / "study") == before
    assert len(before) == 3
    for start in range(0, 290, 35):
        assert vector(tmp_path, start, 295)["fs_bytes_written_sum"] == 200 * (295 - start)
    assert take_inventory(tmp_path / "study").unreadable == {}


def test_the_later_of_two_values_counts_and_buckets_of_two_lengths_stay_apart(tmp_path):
    def table(**opens):
        return "time,opens\n" + "".join(f"{T0 + int(at[1:])},{n}\n" for at, n in opens.items())

    imported(tmp_path, table(_10=1, _20=1), table(_20=2, _30=3), table(_30=6, _60=9))
    assert [vector(tmp_path, 0, end)["fs_opens_sum"] for end in (20, 30, 60)] == [3, 6, 15]


def test_only_the_files_around_a_span_are_opened(tmp_path, monkeypatch):
    imported(
        tmp_path, *(f"time,opens\n{T0 + n * 10**7},1\n{T0 + n * 10**7 + 5},2" for n in range(3))
    )
    opened, real = set(), h5py.File
    monkeypatch.setattr(h5py, "File", lambda path, *a, **k: opened.add(path) or real(path, *a, **k))
    assert vector(tmp_path, 10**7, 10**7 + 5)["fs_opens_sum"] == 2
    assert opened == {tmp_path / "study" / kept_files(tmp_path / "study")[1]}


def test_a_damaged_file_is_named_and_can_be_imported_again(tmp_path):
    table = writers(5, (0, 100, 1000))
    imported(tmp_path, table, lfs_df(500), time=str(T0))
    path = tmp_path / "study" / kept_files(tmp_path / "study")[0]
    assert not path.stat().st_mode & 0o222
    path.chmod(0o644)
    path.write_bytes(path.read_bytes()[:900])
    said = []
    assert vector(tmp_path, 0, 100, say=said.append).dropna().to_dict() == {"fullness": 0.5}
    assert [str(path) in line for line in said] == [True]
    imported(tmp_path, table)
    assert vector(tmp_path, 0, 100)["fs_bytes_written_sum"] == 1000


def test_a_file_is_not_imported_in_a_second_zone(tmp_path):
    path = lmt(tmp_path / "a.db", range(T0, T0 + 60, 5))
    imported(tmp_path, path, timezone="UTC")
    with pytest.raises(UserError, match=r"imported in the zone UTC; .* withdraw .* a\.db"):
        imported(tmp_path, path, timezone="Asia/Tokyo")


def test_which_file_system_is_the_studys(tmp_path):
    both = f"BEGIN {T0}\n" + lfs_df(100, name="a", mount="/a") + lfs_df(200, name="b", mount="/b")
    with pytest.raises(UserError, match=r"--filesystem: a \(/a\), b \(/b\)"):
        imported(tmp_path, both)
    with pytest.raises(UserError, match="has nothing of c"):
        imported(tmp_path, both, filesystem="c")
    write_config(tmp_path / "study", filesystem={"path": "/b/me", "name": "fs"})
    imported(tmp_path, both, system=None)
    imported(tmp_path, lctl_dl(1, 2, 3, name="a") + lctl_dl(1, 1, 2, 3, name="b"), time=str(T0))
    assert list(vector(tmp_path, 0, 9)[["fullness", "overloaded_servers"]]) == [0.2, 1]
    with pytest.raises(UserError, match="other telemetry is of b"):
        imported(tmp_path, both, filesystem="/a/")
    imported(tmp_path, both, filesystem="a", system="../a")
    assert vector(tmp_path, 0, 9, system="../a")["fullness"] == 0.1
    assert len(kept_files(tmp_path / "study")) == 3


def test_listing_the_kept_files_needs_no_pandas():
    code = "import sys, burstlab.telemetry.kept; sys.exit('pandas' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_radius_has_no_wrap_around_and_needs_every_node(tmp_path):
    torus = parse_topology(tmp_path, SQUARE, "torus")
    assert job_radius(torus, ["n1", "N1.example.org", "n2", "n3", "n4", "n5"]) == (5, 4)
    assert job_radius(torus, ["n1"]) == (0, 0)
    xnames = ["x1000c0s0b0n0", "x1100c0s0b0n0"]
    for topology, nodes in (
        (torus, ["n1", "n9"]),
        (torus, []),
        (Topology(), ["n1"]),
        (parse_topology(tmp_path, "node,group,switch\nn1,a,s\nn2,b,t\n"), ["n1", "n2"]),
        (parse_topology(tmp_path, "SwitchName=s Nodes=n[1-2]\n"), ["n1", "n2"]),
        (best_topology({}, xnames, "auto", ()), xnames),
    ):
        assert np.isnan(job_radius(topology, nodes)).all()


@pytest.mark.slow
def test_the_commands(tmp_path):
    damage = "DELETE FROM OST_DATA WHERE OST_ID = 1 AND TS_ID = 30"
    extract = lmt(tmp_path / "a.db", range(T0, T0 + 125, 5), "Europe/Berlin", damage)
    study = tmp_path / "new study"
    done = burstlab("import", "telemetry", study, extract, "--timezone", "Europe/Berlin")
    assert "(LMT) for fs: " in done.stdout
    (study / "nodes.csv").write_text(SQUARE)
    with (study / "config.yaml").open("a") as config:
        config.write("  topology:\n    file: nodes.csv\n")
    span = ["--start", "2026-03-01 13:00", "--end", T0 + 60]
    printed = burstlab("telemetry", study, *span, "--opens", 30, "--nodes", "n[1-5]").stdout
    rows = {name: " ".join(rest) for name, *rest in map(str.split, printed.splitlines())}
    assert (rows["coverage_opens"], rows["job_radius"]) == ("0.25", "5 5 nodes")
    assert rows["fs_bytes_read_sum"] == "missing LMT: a gap in the samples of OST0001"


@pytest.mark.parametrize(
    ("start", "zone", "message"),
    [
        ("yesterday", "UTC", "is not a time"),
        ("20260301", "UTC", "is not a time"),
        ("nan", "UTC", "is not a time"),
        ("2026-03-01T12:00", None, "names no zone"),
        ("2026-03-01T12:00", "Mars", "is not a time zone"),
        ("2026-11-01T01:30", "America/New_York", "add the offset"),
        ("2030-01-01T00:00Z", None, "must be after"),
    ],
)
def test_a_span_that_is_unclear_is_refused(tmp_path, start, zone, message):
    study = Study.open(write_config(tmp_path))
    with pytest.raises(UserError, match=message):
        show_features(study, (start, "2027-01-01T00:00Z"), None, zone, None, None)
