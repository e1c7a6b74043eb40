"""What a file system holds, and how that grew (Carns et al. 2011, sections 4.2 and 4.3)."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

import pandas as pd

from burstlab.base.units import DAY_S, format_time
from burstlab.results.catalog import columns_of
from burstlab.results.tables import write_table
from burstlab.topics.census import tally
from burstlab.topics.census.record import Census, UnreadableCensus, load
from burstlab.topics.census.tally import COUNTS, Tally

ALL = "all"
"""In place of a directory, whose paths all start with a slash."""
LATEST, COMPARED, EARLIER, INTERRUPTED, UNREADABLE = (
    *("latest", "compared", "earlier", "interrupted", "unreadable"),
)
_LARGEST = 2**63 - 1
"""Beyond it, pandas takes a column with an empty cell for text."""
Row = dict[str, object]


def _with_total(census: Census) -> dict[str, Tally]:
    """The total, then the directories by size."""
    ranked = sorted(census.tallies.items(), key=lambda it: -it[1].counts["bytes"])
    return {ALL: census.whole, **dict(ranked)}


def _counts(counted: Tally) -> Row:
    return {name: counted.counts[name] for name in COUNTS}


def _bounds(measure: str, place: int) -> tuple[int | None, int | None]:
    """In bytes, seconds or stripes."""
    if measure == tally.STRIPES:
        return (None, None) if place == tally.UNKNOWN_STRIPES else (place, place + 1)
    low, high = tally.bounds(place)
    unit = 1 if measure == tally.SIZE else DAY_S
    return min(low * unit, _LARGEST), min(high * unit, _LARGEST)


def _histograms(census: Census) -> Iterator[Row]:
    for directory, counted in _with_total(census).items():
        for (measure, place), (files, size) in sorted(counted.bins.items()):
            low, high = _bounds(measure, place)
            row = {"directory": directory, "measure": measure, "low": low, "high": high}
            yield {**row, "files": files, "bytes": size}


def _unread(counted: Tally) -> int:
    return counted.counts[tally.UNREADABLE_DIRECTORY] + counted.counts[tally.UNREADABLE_ENTRY]


def _growth(before: Census, after: Census) -> Iterator[Row]:
    """Table V. A directory that only one census has is empty in the other."""
    old, new = _with_total(before), _with_total(after)
    # What failed in a root itself may be any of its top-level directories.
    doubtful = any(_unread(it.tallies[root]) for it in (before, after) for root in it.roots)
    for directory in {**new, **old}:
        then, now = old.get(directory, Tally()), new.get(directory, Tally())
        row: Row = {"seconds": round(after.start - before.start), "directory": directory}
        for of in ("files", "bytes"):
            first, last = then.counts[of], now.counts[of]
            row |= {f"{of}_before": first, of: last, f"{of}_added": last - first}
            row[f"{of}_change"] = last / first - 1 if first else float("nan")
        in_both = directory in old and directory in new
        yield row | {
            "fully_read": not (_unread(then) or _unread(now) or (doubtful and not in_both))
        }


def _overview(census: Census, status: str) -> Row:
    mounts = [it["options"].split(",") for it in census.roots.values()]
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


class Contents:
    """Takes censuses newest first. Of each set of roots, it describes the latest whole one, and
    compares that with the one before."""

    def __init__(self, tables: Iterable[str]) -> None:
        self._rows: dict[str, list[Row]] = {name: [] for name in tables}
        self._latest: dict[frozenset[str], tuple[str, Census]] = {}
        self._seen: defaultdict[frozenset[str], int] = defaultdict(int)

    def _add(self, table: str, name: str, rows: Iterator[Row] | list[Row]) -> None:
        self._rows[table] += [{"census": name, **row} for row in rows]

    def add_unreadable(self, name: str, reason: str) -> None:
        self._add("censuses", name, [{"status": UNREADABLE, "reason": reason}])

    def add(self, name: str, census: Census) -> None:
        roots, status = frozenset(census.roots), INTERRUPTED
        if not census.stopped:
            status = (LATEST, COMPARED, EARLIER)[min(self._seen[roots], 2)]
            self._seen[roots] += 1
        self._add("censuses", name, [_overview(census, status)])
        if status == LATEST:
            self._latest[roots] = name, census
            self._describe(name, census)
        elif status == COMPARED:
            later_name, later = self._latest[roots]
            rows = ({"since": name, **row} for row in _growth(census, later))
            self._add("census_growth", later_name, rows)

    def _describe(self, name: str, census: Census) -> None:
        directories = (
            {"directory": directory, **_counts(it), "largest_bytes": it.largest_bytes}
            for directory, it in _with_total(census).items()
        )
        self._add("census_directories", name, directories)
        self._add("census_histograms", name, _histograms(census))
        names = columns_of("census_problems")[1:]
        problems: list[Row] = [dict(zip(names, it, strict=True)) for it in census.examples]
        self._add("census_problems", name, problems)

    def tables(self) -> dict[str, pd.DataFrame]:
        """Whole numbers stay exact, however large, and also beside an empty cell."""
        frames = {
            name: pd.DataFrame(rows, columns=columns_of(name), dtype=object)
            for name, rows in self._rows.items()
        }
        changes = dict.fromkeys(("files_change", "bytes_change"), float)
        return frames | {"census_growth": frames["census_growth"].astype(changes)}


def run(kept: list[Path], tables: list[Path]) -> None:
    contents = Contents(path.stem for path in tables)
    names = sorted(kept, reverse=True)
    # A few at a time, since each may be large. A name gives the start only to the second.
    for _, paths in groupby(names, lambda it: it.name.partition("-")[0]):
        loaded = {}
        for path in paths:
            name = path.name.partition(".")[0]
            try:
                loaded[name] = load(path)
            except UnreadableCensus as error:
                contents.add_unreadable(name, str(error))
        for name in sorted(loaded, key=lambda it: -loaded[it].start):
            contents.add(name, loaded[name])
    frames = contents.tables()
    for path in tables:
        write_table(path, frames[path.stem])
