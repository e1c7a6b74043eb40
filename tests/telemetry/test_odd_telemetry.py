"""Data on an MDT, impossible samples and spellings, on SYNTHETIC files."""

import re

import pytest

from burstlab.base.units import MIB
from burstlab.cli.telemetry import show_features
from burstlab.design.study import Study
from burstlab.telemetry.archive import Archive
from burstlab.telemetry.importing import Options, import_telemetry
from burstlab.telemetry.kept import known_systems
from burstlab.telemetry.readers import lustre_stats
from support.machine import DATA
from support.telemetry import T0, imported, vector
from support.user_files import saved

DOM = (DATA / "lustre/synthetic/lustre-stats-dom.txt").read_text()
MDT_BYTES = re.compile(r"(open .*\n)write_bytes +(\d+) .*\n")


def during(folder):
    return vector(folder, 10, 60, origin=1_770_000_000, bytes=10 * MIB)


def test_bytes_on_an_mdt_count_and_can_be_added_later(tmp_path):
    imported(tmp_path, MDT_BYTES.sub(r"\1", DOM))
    assert during(tmp_path)["coverage_bandwidth"] == 1
    for _ in range(2):
        imported(tmp_path, DOM)
    assert list(during(tmp_path)[["fs_bytes_written_sum", "coverage_bandwidth"]]) == [
        100 * MIB,
        0.1,
    ]


@pytest.mark.parametrize(
    "text",
    [
        MDT_BYTES.sub(r"\1write_bytes \2 samples [reqs]\n", DOM),
        re.sub(r"obdfilter.*\n.*\n.*\n.*\n", "", DOM),
    ],
    ids=["an MDT that counts no bytes", "no OST"],
)
def test_a_total_that_lacks_a_part_is_missing(tmp_path, text):
    imported(tmp_path, text)
    assert during(tmp_path)[["fs_bytes_written_sum", "fs_opens_sum"]].isna().tolist() == [
        True,
        False,
    ]


def test_a_single_snapshot_of_job_stats(tmp_path):
    ((snapshots,),) = imported(tmp_path, DATA / "lustre/synthetic/job_stats.txt")
    assert snapshots.jobs == ["7001"]
    assert snapshots.counts[["read", "written"]].tolist() == [(5_242_880, 10_485_760)]


def test_one_file_system_and_one_server_however_they_are_spelled(tmp_path):
    head, said = "time,system,part,opens\n", []
    rows = f"{T0},my fs,mds1,1\n{T0 + 5},MY\xa0FS,MDS1,1\n"
    imported(tmp_path, head + rows, system="my fs")
    late = saved(tmp_path, f"{head}4900000000,my fs,mds1,1\n")
    imported(tmp_path, late, f"{head}{T0 + 10},my fs,Mds1,1\n", system="My FS", say=said.append)
    assert "which is in the future" in said[0]
    assert known_systems(tmp_path / "study") == ["my fs"]
    archive = Archive(tmp_path / "study", "my fs", print)
    kept = [(own.parts, len(archive.samples(own, 0, 5e9))) for own in archive.entries()]
    assert kept == [(["mds1"], 2), (["mds1"], 1)]


def test_md_stats_that_an_earlier_release_read_are_named(tmp_path, monkeypatch, capsys):
    def asks_again():
        counts = dict.fromkeys(("operations", "opens", "stats"))
        show_features(Study.open(study), ("1770000010", "1770000060"), *[None] * 4, **counts)
        return "read old.txt without the bytes on MDTs" in capsys.readouterr().err

    def as_released(self, every, origin):
        del origin["reading"]
        return add(self, every, origin)

    study, path, add = tmp_path / "study", saved(tmp_path, DOM, "old.txt"), Archive.add
    with monkeypatch.context() as patch:
        patch.setattr(Archive, "add", as_released)
        patch.setitem(lustre_stats._METRICS, "MDT", {"open": ("opens",), "getattr": ("stats",)})
        list(import_telemetry(study, [path], Options(), print))
    assert asks_again()
    list(import_telemetry(study, [path], Options(), print))
    assert not asks_again()
