"""From the watcher's records to each rank's writing of each watched file."""

import ctypes
import os
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import PurePosixPath
from typing import Any

from burstlab.formats.trace import NO_PATTERN, RENAMED_FROM, RENAMED_TO, Written

_FNM_PATHNAME = 1
_Renames = dict[str, list[Written]]
"""For each old name, the records of its new ones, in order."""


def as_one(openings: Sequence[Written]) -> Written:
    added = ("open_ns", "calls_ns", "fsync_ns", "close_ns", "calls", "bytes")
    sums: dict[str, Any] = {name: sum(getattr(file, name) for file in openings) for name in added}
    first, errno = openings[0], max(file.errno for file in openings)
    sums |= {"start_ns": first.start_ns, "began_ns": first.began_ns, "errno": errno}
    return replace(max(openings, key=lambda file: file.ended_ns), **sums)


def overlaps_joined(files: Sequence[Written]) -> list[Written]:
    """Join a rank's openings of one file at one time, such as a script's and its commands'."""
    groups: dict[tuple[int, str], list[list[Written]]] = defaultdict(list)
    for file in sorted(files, key=lambda file: file.began_ns):
        own = groups[file.rank, file.path]
        if not own or all(other.ended_ns <= file.began_ns for other in own[-1]):
            own.append([])
        own[-1].append(file)
    joined = []
    for group in (group for own in groups.values() for group in own):
        whole = as_one(group)
        # A stream's bytes are counted by its position, which a child's writes move too.
        most = max(whole.file_bytes - (group[0].bytes_before or 0), *(f.bytes for f in group))
        fsync_ns = min(whole.fsync_ns, whole.ended_ns - whole.began_ns)
        joined.append(replace(whole, bytes=min(whole.bytes, most), fsync_ns=fsync_ns))
    return joined


def _pattern_of(path: str, patterns: Sequence[str]) -> int:
    """Match as the watcher does, which Python's fnmatch does not."""
    match, name = ctypes.CDLL(None).fnmatch, os.fsencode(path)
    misses = [match(os.fsencode(pattern), name, _FNM_PATHNAME) for pattern in patterns]
    return misses.index(0) if 0 in misses else NO_PATTERN


def _next_rename(path: str, since_ns: int, renames: _Renames) -> tuple[Written, str] | None:
    """Return the first later rename of `path` or of a folder above it, and the path after it."""
    moves = []
    for old in map(str, (PurePosixPath(path), *PurePosixPath(path).parents)):
        own = renames.get(old, [])
        for move in own[bisect_left(own, since_ns + 1, key=lambda move: move.start_ns) :][:1]:
            moves.append((move, move.path + path.removeprefix(old)))
    return min(moves, key=lambda pair: pair[0].start_ns, default=None)


def _under_its_later_name(file: Written, renames: _Renames, patterns: Sequence[str]) -> Written:
    since_ns = file.start_ns
    while file.pattern == NO_PATTERN and (found := _next_rename(file.path, since_ns, renames)):
        move, path = found
        file = replace(file, path=path, pattern=_pattern_of(path, patterns))
        since_ns = move.start_ns
        if move.rank == file.rank and not file.synced:  # It may have been synced as it was renamed.
            file = replace(
                file,
                synced=move.synced,
                errno=file.errno or move.errno,
                fsync_ns=file.fsync_ns + move.fsync_ns,
                ended_ns=file.ended_ns + move.fsync_ns,
            )
    return file


def watched(records: Sequence[Written], patterns: Sequence[str]) -> list[Written]:
    """Return the records of the files that match a pattern, or were renamed so that they do."""
    renames: _Renames = defaultdict(list)
    for old, new in pairwise(records):
        if (old.pattern, new.pattern) == (RENAMED_FROM, RENAMED_TO):
            renames[old.path].append(new)
    for moves in renames.values():
        moves.sort(key=lambda move: move.start_ns)
    named = (_under_its_later_name(file, renames, patterns) for file in records)
    return [file for file in named if file.pattern >= 0]
