"""The file systems that the imported observations name."""

from pathlib import Path

from burstlab.topics.history.store import read_kept


def systems_in(study: Path, kept: list[str]) -> set[str]:
    return set(read_kept(study, kept).rows["system"])
