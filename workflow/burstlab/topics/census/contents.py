"""What a file system holds, and how that grew (Carns et al. 2011, sections 4.2 and 4.3)."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import pandas as pd

from burstlab.base.units import DAY_S, format_time
from burstlab.ledger.kept import DamagedFile
from burstlab.results.catalog import columns_of
from burstlab.results.tables import write_table
from burstlab.topics.census import tally
from burstlab.topics.census.record import Census, load
from burstlab.topics.census.tally import COUNTS, SNAPSHOTS, Tally

ALL = "all"
"""In place of a directory, whose paths all start with a slash."""
LATEST, COMPARED, EARLIER = "latest", "compared", "earlier"
INTERRUPTED, UNREADABLE = "interrupted", "unreadable"
_LARGEST = 2**63 - 1
"""Beyond it, pandas takes a column with an empty cell for text."""
Row = dict[str, object]


def _with_total(census: Census) -> dict[str, Tally]:
    """Return the total, then the directories by size."""
    ranked = sorted(census.tallies.items(), key=lambda item: -item[1].counts["bytes"])
    return {ALL: census.whole, **dict(ranked)}


def _counts(counted: Tally) -> Row:
    counts = {name: counted.counts[name] for name in COUNTS}
    return {**counts, "largest_bytes": counted.largest_bytes}


def _bounds(measure: str, place: int) -> tuple[int | None, int | None]:
    """Return a bin's ends in bytes, seconds or stripes. The second is not part of it."""
    if measure == tally.STRIPES:
        return (None, None) if place == tally.UNKNOWN_STRIPES else (place, place + 1)
    low, high = (1 << place) >> 1, 1 << place  # The bins hold 0, 1, 2 to 3, 4 to 7 and so on.
    unit = 1 if measure == tally.SIZE else DAY_S
    return min(low * unit, _LARGEST), min(high * unit, _LARGEST)


def _contents(census: Census) -> Iterator[tuple[str, Row]]:
    """Yield the rows that describe a census, each with its table's name."""
    for directory, counted in _with_total(census).items():
        row: Row = {"directory": directory}
        yield "census_directories", row | _counts(counted)
        for (measure, place), (files, size) in sorted(counted.bins.items()):
            low, high = _bounds(measure, place)
            amounts = {"measure": measure, "low": low, "high": high, "files": files, "bytes": size}
            yield "census_histograms", row | amounts
    for kind, path, reason in census.examples:
        yield "census_problems", {"kind": kind, "path": path, "reason": reason}


def _unread(counted: Tally) -> int:
    return counted.counts[tally.UNREADABLE_DIRECTORY] + counted.counts[tally.UNREADABLE_ENTRY]


def _growth(before: Census, after: Census) -> Iterator[Row]:
    """Yield each directory's growth (table V). One that a census lacks is empty in it."""
    old, new = _with_total(before), _with_total(after)
    # What failed in a root itself may be any of its top-level directories.
    doubtful = any(_unread(own.tallies[root]) for own in (before, after) for root in own.roots)
    for directory in {**new, **old}:
        then, now = old.get(directory, Tally()), new.get(directory, Tally())
        row: Row = {"seconds": round(after.start - before.start), "directory": directory}
        for of in ("files", "bytes"):
            first, last = then.counts[of], now.counts[of]
            row |= {f"{of}_before": first, of: last, f"{of}_added": last - first}
            row[f"{of}_change"] = last / first - 1 if first else float("nan")
        may_be_unread = doubtful and not (directory in old and directory in new)
        had_snapshots = (
            not before.skips_snapshots and now.counts[SNAPSHOTS] > then.counts[SNAPSHOTS]
        )
        unlike = _unread(then) or _unread(now) or may_be_unread or had_snapshots
        yield row | {"fully_read": not unlike}


def _overview(census: Census, status: str) -> Row:
    mounts = [mount["options"].split(",") for mount in census.roots.values()]
    return {
        "roots": ", ".join(census.roots),
        "status": status,
        "reason": census.stopped,
        "start": format_time(census.start),
        "seconds": round(census.end - census.start),
        "host": census.host,
        "user": census.user,
        "noatime": any("noatime" in options for options in mounts),
        **({} if census.stopped else _counts(census.whole)),
    }


def _newest_first(paths: list[Path]) -> Iterator[tuple[str, Census | DamagedFile]]:
    """Load a few at a time, since each may be large. A name gives the start only to the second."""
    for _, same_second in groupby(sorted(paths, reverse=True), lambda p: p.name.partition("-")[0]):
        loaded = {}
        for path in same_second:
            name = path.name.partition(".")[0]
            try:
                loaded[name] = load(path)
            except DamagedFile as error:
                yield name, error
        yield from sorted(loaded.items(), key=lambda item: -item[1].start)


def run(kept: list[Path], tables: list[Path]) -> None:
    """Describe the latest whole census of each set of roots, and how it has grown."""
    rows: dict[str, list[Row]] = defaultdict(list)
    latest: dict[frozenset[str], tuple[str, Census]] = {}
    seen: Counter[frozenset[str]] = Counter()
    for name, census in _newest_first(kept):
        if isinstance(census, DamagedFile):
            rows["censuses"].append({"census": name, "status": UNREADABLE, "reason": str(census)})
            continue
        roots = frozenset(census.roots)
        status = INTERRUPTED if census.stopped else (LATEST, COMPARED, EARLIER)[min(seen[roots], 2)]
        seen[roots] += not census.stopped
        rows["censuses"].append({"census": name, **_overview(census, status)})
        if status == LATEST:
            latest[roots] = name, census
            for table, row in _contents(census):
                rows[table].append({"census": name, **row})
        elif status == COMPARED:
            later_name, later = latest[roots]
            for row in _growth(census, later):
                rows["census_growth"].append({"census": later_name, "since": name, **row})
    for path in tables:
        # As objects, whole numbers stay exact, however large, and also beside an empty cell.
        frame = pd.DataFrame(rows[path.stem], columns=columns_of(path.stem), dtype=object)
        write_table(path, frame.astype(dict.fromkeys(frame.filter(like="_change"), float)))
