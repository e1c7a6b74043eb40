"""`results/analysed.json`: what the results were made from, so that stale ones can be told.

It goes by names and content. Dates do not survive a copy, and `work/` may be deleted.
"""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from burstlab.base.publish import write_json
from burstlab.ledger.inventory import Attempt, Inventory

FORMAT_VERSION = 1


def digest(names: Iterable[str]) -> str:
    return hashlib.sha256(json.dumps(sorted(names)).encode()).hexdigest()


def digest_of_runs(attempts: Iterable[Attempt]) -> str:
    return digest(f"{attempt.path} {attempt.job} {attempt.start}" for attempt in attempts)


def checksum(table: Path) -> str:
    with table.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class Analysed:
    selection: dict[str, Any]
    settings: dict[str, Any]
    kept: str
    runs: str
    tables: dict[str, str]
    """Their checksums. An analysis that fails halfway leaves some tables new and some old."""
    format_version: int = FORMAT_VERSION

    @classmethod
    def load(cls, study: Path) -> "Analysed | None":
        try:
            record = cls(**json.loads((study / "results/analysed.json").read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return None
        return record if record.format_version == FORMAT_VERSION else None


def run(tables: list[Path], inventory: Path, record: Path, made_from: dict[str, Any]) -> None:
    runs = digest_of_runs(Inventory.load(inventory).attempts_of(**made_from["selection"]))
    checksums = {table.stem: checksum(table) for table in tables}
    write_json(record, asdict(Analysed(**made_from, runs=runs, tables=checksums)))
