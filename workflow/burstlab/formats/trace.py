"""What an application's launch leaves in its job's folder, under `application-<run's place>/`.

`launch.json` is written before it starts and `outcome.json` after it ends. Each rank writes a
`.rank` file about itself, and the watcher a record of each file to a `.trace` file beside it.
"""

import contextlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from burstlab.formats.documents import read_document

LAUNCH, OUTCOME, LOG = "launch.json", "outcome.json", "output.log"
RANK_SUFFIX, TRACE_SUFFIX = ".rank", ".trace"
_NUMBERS = 14


def trace_folder(job_folder: Path, run: int) -> Path:
    return job_folder / f"application-{run}"


@dataclass(frozen=True)
class Written:
    """One rank's writing to one file, from opening to closing."""

    pattern: int
    errno: int
    synced: int
    start_ns: int
    """On the node's wall clock. The next two are on its monotonic one."""
    began_ns: int
    ended_ns: int
    open_ns: int
    calls_ns: int
    fsync_ns: int
    close_ns: int
    calls: int
    bytes: int
    file_bytes: int
    device: int
    layout: str
    """Lustre's attribute, in hexadecimal."""
    path: str
    rank: int
    host: str


def read_ranks(folder: Path) -> list[tuple[dict[str, Any], list[Written]]]:
    """Each rank's facts and files, by rank. A record that a kill tore is passed over."""
    ranks = []
    for path in folder.glob(f"*{RANK_SUFFIX}"):
        if not (facts := read_document(path)):
            continue
        files = []
        with contextlib.suppress(FileNotFoundError):
            for record in path.with_suffix(TRACE_SUFFIX).read_bytes().split(b"\0")[:-1]:
                with contextlib.suppress(ValueError, TypeError):
                    *numbers, layout, name = os.fsdecode(record).split(" ", _NUMBERS + 1)
                    fields: list[Any] = [*map(int, numbers), layout, name]
                    files.append(Written(*fields, *(facts[key] for key in ("rank", "host"))))
        ranks.append((facts, files))
    return sorted(ranks, key=lambda rank: rank[0]["rank"])
