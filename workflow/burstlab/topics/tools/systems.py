"""The file systems that other tools' results name."""

from pathlib import Path

from burstlab.topics.tools.store import read_kept


def systems_in(study: Path, kept: list[str]) -> set[str]:
    return {row["system"] for row in read_kept(study, kept).results.values()}
