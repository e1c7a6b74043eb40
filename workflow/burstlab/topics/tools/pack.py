"""Other tools' results as they go into a pack."""

from pathlib import Path

from burstlab.results.pseudonyms import Names
from burstlab.topics.tools.store import packed, unpacked


def with_pseudonyms(names: Names, study: Path, path: Path) -> bytes:
    return packed(names.document(unpacked(path)))
