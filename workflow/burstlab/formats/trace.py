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
VERSION = 2
"""In version 1, a record's layout is not followed by the further numbers, after commas."""
NO_PATTERN, RENAMED_FROM, RENAMED_TO = -1, -2, -3
"""In place of a pattern's number. The last two are a pair of records, in that order."""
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
    bytes_before: int | None = None
    """The file's size when it was opened, or the least that it was cut to. None in version 1."""
    allocated_bytes: int = 0
    block_bytes: int = 0
    reserved_bytes: int = 0
    """By `fallocate`, and still unwritten."""
    jumps: int = 0
    """The calls that can have left a hole."""
    mapped: int = 0
    """Whether it was mapped for writing."""

    @property
    def end_ns(self) -> int:
        """On the wall clock."""
        return self.start_ns + self.ended_ns - self.began_ns

    @property
    def middle_ns(self) -> int:
        return (self.start_ns + self.end_ns) // 2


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
                    layout, *further = layout.split(",")
                    fields: list[Any] = [*map(int, numbers), layout, name]
                    fields += [facts["rank"], facts["host"], *map(int, further)]
                    files.append(Written(*fields))
        ranks.append((facts, files))
    return sorted(ranks, key=lambda rank: rank[0]["rank"])
