"""Other tools' results as they are kept: a gzipped file for each import, in lines of JSON.

The first line names the files that they came from, the second the columns, and each other is a
result. One in a later file takes the place of one with the same `key` in an earlier file.
"""

import gzip
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from burstlab import __version__
from burstlab.formats.versions import refuse_newer
from burstlab.ledger.kept import DAMAGE

FORMAT_VERSION = 1
Row = dict[str, Any]


@dataclass(frozen=True)
class Kept:
    results: dict[str, Row]
    """By key."""
    files: list[Row]
    """The rows of `tool_files`."""


def packed(lines: list[Any]) -> bytes:
    return gzip.compress("".join(f"{json.dumps(line)}\n" for line in lines).encode(), 6, mtime=0)


def unpacked(path: Path) -> list[Any]:
    return [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]


def encode(tool: str, sources: Sequence[dict[str, str]], results: Sequence[Row]) -> bytes:
    head = {"format_version": FORMAT_VERSION, "burstlab": __version__, "tool": tool}
    columns = list(results[0])
    rows = ([row[name] for name in columns] for row in results)
    return packed([{**head, "sources": sources}, columns, *rows])


def read_kept(study: Path, paths: Sequence[str]) -> Kept:
    kept = Kept({}, [])
    for path in paths:
        try:
            document, columns, *cells = unpacked(study / path)
            refuse_newer(study / path, document["format_version"], FORMAT_VERSION)
            rows = (dict(zip(columns, values, strict=True)) for values in cells)
            results = {row["key"]: row for row in rows}
            names = ", ".join(source["file"] for source in document["sources"])
            about = {"source": document["tool"], "imported_from": names, "rows": len(results)}
        except DAMAGE:
            problem = "it is damaged or unreadable; import its sources again"
            kept.files.append({"path": path, "rows": 0, "problem": problem})
        else:
            kept.results.update(results)
            kept.files.append({"path": path, **about})
    return kept
