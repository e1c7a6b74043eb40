"""What every importer gives: rows, and the file that they came from."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import pandas as pd

from burstlab.base.errors import UserError
from burstlab.bursts.importing.packed import Part

LONGEST_NAME = 72
"""In bytes. Escaped, it still fits a file's name."""
MOST_ROWS = 20_000_000
"""Of all the files of one command."""


@lru_cache(1)  # A file with many starts of IOR is the source of each.
def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@dataclass(frozen=True)
class Source:
    path: Path
    content: bytes
    rows: pd.DataFrame
    """Columns of the pair table, parsed, and each row's `line`."""
    facts: dict[str, str] = field(default_factory=dict)

    def provenance(self) -> dict[str, str]:
        return {"file": self.path.name, "sha256": _checksum(self.content), **self.facts}


@dataclass(frozen=True)
class PackedSource:
    """A source that may be too large for a frame."""

    path: Path
    checksum: str
    parts: list[Part]

    def provenance(self) -> dict[str, str]:
        return {"file": self.path.name, "sha256": self.checksum}


Sources = Sequence[Source | PackedSource]


def origin(sources: Sources, row: Any) -> str:
    return f"{sources[int(row['source'])].path}, line {int(row['line'])}"


def check_total(rows: int) -> None:
    if rows > MOST_ROWS:
        raise UserError(
            f"the files have more than {MOST_ROWS:,} rows together; import them in several commands"
        )
