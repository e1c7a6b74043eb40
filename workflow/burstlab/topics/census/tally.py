"""What is counted of each top-level directory. Python's integers, so sparse files overflow none."""

import os
import stat
import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

from burstlab.base.units import DAY_S

_SECTOR_BYTES = 512
SIZE, ACCESS, MODIFICATION, STRIPES = "size", "access_age", "modification_age", "stripe_count"
NOT_ASKED, UNKNOWN_STRIPES = -2, -1
UNREADABLE_DIRECTORY, UNREADABLE_ENTRY = "unreadable_directories", "unreadable_entries"
VANISHED, MOUNT, SNAPSHOTS = "vanished", "mounts_skipped", "snapshots_skipped"
SNAPSHOT_FOLDERS = {b".snapshots", b".snapshot", b".zfs"}
"""Where GPFS, NFS servers and ZFS show each snapshot's copy of every file."""
COUNTS = (
    *("files", "bytes", "allocated_bytes", "directories", "symlinks", "others", "extra_links"),
    *("future_times", UNREADABLE_DIRECTORY, UNREADABLE_ENTRY, VANISHED, MOUNT, SNAPSHOTS),
)
_CLOCK_SLACK_S = 3600


class Inode(NamedTuple):
    """As much of `os.stat_result` as is counted."""

    st_mode: int
    st_size: int
    st_blocks: int
    st_atime: float
    st_mtime: float


@cache
def _shared_key(measure: str, place: int) -> tuple[str, int]:
    """Return one key object for all top-level directories, of which there may be many."""
    return measure, place


@dataclass(slots=True)
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    bins: dict[tuple[str, int], list[int]] = field(default_factory=dict)
    """Files and bytes, by measure and bin. Sizes and ages are binned by their number of bits."""
    largest_bytes: int = 0

    def add_to_bin(self, measure: str, place: int, files: int, size: int) -> None:
        if both := self.bins.get((measure, place)):
            both[0] += files
            both[1] += size
        else:
            self.bins[_shared_key(measure, place)] = [files, size]

    def add_files(self, files: Iterable[os.stat_result | Inode], start: float) -> None:
        """Add regular files, with their ages at `start`. Every file passes through this loop."""
        by_size, by_access, by_modification = (defaultdict[int, list[int]](list) for _ in range(3))
        blocks, future, latest = 0, 0, time.time() + _CLOCK_SLACK_S
        for file in files:
            size, read, written = file.st_size, file.st_atime, file.st_mtime
            if read > start or written > start:
                future += read > latest or written > latest
                read, written = min(read, start), min(written, start)
            by_size[size.bit_length()].append(size)
            by_access[int((start - read) / DAY_S).bit_length()].append(size)
            by_modification[int((start - written) / DAY_S).bit_length()].append(size)
            blocks += file.st_blocks
        if not by_size:
            return
        for measure, bins in (SIZE, by_size), (ACCESS, by_access), (MODIFICATION, by_modification):
            for place, sizes in bins.items():
                self.add_to_bin(measure, place, len(sizes), sum(sizes))
        self.largest_bytes = max(self.largest_bytes, *by_size[max(by_size)])
        self.counts["files"] += sum(map(len, by_size.values()))
        self.counts["bytes"] += sum(map(sum, by_size.values()))
        self.counts["allocated_bytes"] += blocks * _SECTOR_BYTES
        self.counts["future_times"] += future

    def add_special(self, mode: int) -> None:
        self.counts["symlinks" if stat.S_ISLNK(mode) else "others"] += 1

    def merge(self, other: "Tally") -> None:
        self.counts.update(other.counts)
        self.largest_bytes = max(self.largest_bytes, other.largest_bytes)
        for key, both in other.bins.items():
            self.add_to_bin(*key, *both)

    def document(self) -> dict[str, Any]:
        return {
            "counts": dict(+self.counts),
            "bins": [[*key, *both] for key, both in sorted(self.bins.items())],
            "largest_bytes": self.largest_bytes,
        }

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> "Tally":
        bins = {(measure, place): both for measure, place, *both in document["bins"]}
        return cls(Counter(document["counts"]), bins, document["largest_bytes"])
