"""Holding the bytes that the watcher saw against what became of each file."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np

from burstlab.base.units import format_size
from burstlab.formats.plan import BLOCK_BYTES
from burstlab.formats.trace import Written

_TOLERANCE, _TOLERANCE_OF_VERSION_1 = 0.02, 0.25
"""The share of a file's growth that may go unseen. Version 1 cannot tell padding from data."""


def _with_sizes_before(records: Sequence[Written], fresh: Sequence[str]) -> list[Written]:
    """Fill in what version 1 left out, for the records of one file in order.

    A file in a `fresh` folder began empty. Any other may have been as large as it was first seen.
    """
    names = {PurePosixPath(folder).name for folder in fresh}
    size = 0 if names & set(PurePosixPath(records[0].path).parts) else None
    filled, ended = [], sorted(records, key=lambda file: file.end_ns, reverse=True)
    for file in records:
        while ended and ended[-1].end_ns < file.start_ns:
            size = ended.pop().file_bytes
        before = max(own.file_bytes for own in ended) if size is None else size
        filled.append(replace(file, bytes_before=before))
    return filled


def _why_missed(records: Sequence[Written], during: Sequence[Written], tolerance: float) -> str:
    """Return what shows that these records of one file lack some of its bytes, if anything does.
    `during` are all of its records at that time, which may explain its growth."""
    if any(file.mapped for file in during):
        return "it was mapped into memory"
    data = max(file.file_bytes for file in records)
    allocated, block = max(file.allocated_bytes for file in records), BLOCK_BYTES
    # Without a jump there is no hole, and few blocks mean compression, or a count that lags.
    if (jumps := sum(file.jumps for file in during)) and allocated < data:
        data, block = allocated, max(block, *(file.block_bytes for file in records))
    grown = data - min(file.bytes_before or 0 for file in records)
    seen = sum(file.bytes for file in during)
    reserved = sum(file.reserved_bytes for file in during)
    unwritten = reserved + 2 * (jumps + bool(reserved)) * block
    if grown - seen - unwritten > tolerance * max(grown, 0):
        return f"it grew by {format_size(grown)}, of which {format_size(seen)} were seen"
    return ""


def half_seen(
    records: Sequence[Written], outputs: Sequence[Sequence[Written]], fresh: Sequence[str]
) -> dict[tuple[str, int], str]:
    """Return why each record that lacks bytes does, by its path and its start.

    Each file is judged over the whole launch, and in each of the `outputs`, since it may be cut and
    written anew. `fresh` are the folders that were made for the launch.
    """
    of_path = defaultdict(list)
    for file in sorted(records, key=lambda file: file.start_ns):
        of_path[file.path].append(file)
    spans = defaultdict(list)
    for output in outputs:
        own_spans: dict[str, list[int]] = defaultdict(list)
        for file in output:
            own_spans[file.path] += [file.start_ns, file.end_ns]
        for path, times in own_spans.items():
            spans[path].append((min(times), max(times)))
    missed: dict[tuple[str, int], str] = {}
    for path, own in of_path.items():
        tolerance = _TOLERANCE
        if own[0].bytes_before is None:
            own, tolerance = _with_sizes_before(own, fresh), _TOLERANCE_OF_VERSION_1
        starts, ends = np.array([(file.start_ns, file.end_ns) for file in own]).T
        judged = [(own, own)]
        for first, last in spans[path]:
            during = [own[row] for row in np.flatnonzero((starts <= last) & (ends >= first))]
            # A process that only holds the file open, as a shell does, sees later sizes.
            within = [f for f in during if f.bytes and first <= f.middle_ns <= last]
            judged.append((within, during))
        for within, during in judged:
            if within and (why := _why_missed(within, during, tolerance)):
                missed |= {(path, file.start_ns): why for file in within}
    return missed
