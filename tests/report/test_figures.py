"""The figures and sections of iostat recordings and censuses, on the least data there can be."""

import contextlib
from dataclasses import replace
from datetime import timedelta

import pytest
from burstlab.figures.catalog import EMPTY
from burstlab.figures.stages import STAGES

from burstlab.results.tables import read_table
from burstlab.steps import census, figure
from burstlab.topics.census.record import Census, keep
from burstlab.topics.census.section import describe_census
from burstlab.topics.census.tally import STRIPES, Inode, Tally
from burstlab.topics.iostat.section import describe_devices
from support.iostat import START, add, analysed, recording

ROOT = {"/r": {"type": "lustre", "options": "rw,noatime"}}
NOTHING = Census(ROOT, 1.8e9, 1.8e9, "host", "user", "", {"/r": Tally()}, [])


def drawn(study, stage):
    with contextlib.chdir(study):
        for entry in STAGES[stage].figures:
            figure.run(entry.name, entry.tables, stage, 30, False)
    pictures = sorted(study.glob("results/figures/*.png"))
    return [it.stem.partition("_")[2] for it in pictures if EMPTY.encode() not in it.read_bytes()]


@pytest.mark.parametrize(
    ("texts", "settings", "figures", "words"),
    [
        ([recording([0])], {}, ["distribution", "throughput"], "read and wrote nothing"),
        ([recording([5])], {"exclude": "*"}, [], "No device is counted"),
        (
            [recording([5]), recording([5], host="b", start=START + timedelta(days=400))],
            {},
            ["throughput"],
            "are unknown",
        ),
    ],
)
def test_devices(tmp_path, texts, settings, figures, words):
    add(tmp_path / "study", *texts)
    section = describe_devices(analysed(tmp_path / "study", **settings))
    assert words in " ".join(section.statements)
    assert drawn(tmp_path / "study", "devices") == figures


def sparse_giants():
    """Together they overflow 64 bits."""
    counted = Tally()
    counted.add_files([Inode(0, 2**63 - 1, 0, 0, 0)] * 3, NOTHING.start)
    for stripes in range(-1, 20):
        counted.add_to_bin(STRIPES, stripes, 1, 1)
    return replace(NOTHING, start=1.9e9, tallies={"/r": Tally(), "/r/a": counted})


@pytest.mark.parametrize(
    ("censuses", "figures", "words"),
    [
        ([NOTHING, NOTHING], [], "there were 0 files"),
        ([replace(NOTHING, stopped="it was stopped")], [], "No census is whole"),
        ([NOTHING, sparse_giants()], ["ages", "growth", "sizes", "stripes"], "with 24576 PiB"),
    ],
)
def test_censuses(tmp_path, censuses, figures, words):
    for each in censuses:
        keep(tmp_path, each)
    with contextlib.chdir(tmp_path):
        census.run(STAGES["census"].kept_files(tmp_path))
        section = describe_census({name: read_table(name) for name in STAGES["census"].tables})
    assert words in repr(section)
    assert "were not read" not in repr(section)  # The mount is noatime.
    assert drawn(tmp_path, "census") == figures
