"""The figures and sections of iostat recordings and censuses, on the least data there can be."""

from dataclasses import replace
from datetime import timedelta

import pytest

from burstlab.design.creation import create_bare
from burstlab.topics import census, iostat
from burstlab.topics.census import section as census_section
from burstlab.topics.census.record import Census, save
from burstlab.topics.census.tally import STRIPES, Inode, Tally
from burstlab.topics.iostat import section as iostat_section
from support.figures import drawn
from support.iostat import START, add, analysed, recording
from support.workflow import table_of

ROOT = {"/r": {"type": "lustre", "options": "rw,noatime"}}
NOTHING = Census(ROOT, 1.8e9, 1.8e9, "host", "user", "", {"/r": Tally()}, [])


pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("texts", "settings", "figures", "words"),
    [
        ([recording([0])], {}, ["distribution", "throughput"], "read and wrote nothing"),
        ([recording([5])], {"exclude": "*"}, [], "No device is counted"),
        (
            [recording([5]), recording([5], host="b", start=START - timedelta(days=400))],
            {},
            ["throughput"],
            "are unknown",
        ),
    ],
)
def test_devices(tmp_path, texts, settings, figures, words):
    add(tmp_path / "study", *texts)
    section = iostat_section.describe(analysed(tmp_path / "study", **settings))
    assert words in " ".join(section["statements"])
    assert drawn(tmp_path / "study", iostat.TOPIC) == [f"device_{name}" for name in figures]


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
    create_bare(tmp_path)
    for each in censuses:
        save(tmp_path, each)
    assert drawn(tmp_path, census.TOPIC) == [f"census_{name}" for name in figures]
    section = census_section.describe(
        {name: table_of(tmp_path, name) for name in census.TOPIC.tables}
    )
    assert words in repr(section)
    assert "were not read" not in repr(section)  # The mount is noatime.
