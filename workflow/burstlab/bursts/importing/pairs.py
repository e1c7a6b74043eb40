"""The pair table: one CSV row for every burst."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from burstlab.base.batch import Batch
from burstlab.base.errors import Say, UserError
from burstlab.base.progress import BYTES, meter
from burstlab.base.textfiles import dates
from burstlab.base.textfiles.header import Columns
from burstlab.base.textfiles.large_text import large_text
from burstlab.base.textfiles.parts import read_in_parts
from burstlab.base.textfiles.table import Table
from burstlab.base.textfiles.text import MOST_NAME_CHARACTERS
from burstlab.base.units import GIB, parse_size
from burstlab.bursts.importing import rows
from burstlab.bursts.importing.logs import MOST_BYTES_PER_S
from burstlab.bursts.importing.packed import Array, Packed, Part, length
from burstlab.bursts.importing.rows import LONGEST_NAME, PackedSource, check_total
from burstlab.config.model import check_campaign
from burstlab.formats.aggregation import AGGREGATIONS
from burstlab.formats.plan import INTERFACES, ROLES
from burstlab.formats.sample import FAILED, OK, STATUSES
from burstlab.results.tables import unguarded

MOST_BYTES = 16 * GIB
REQUIRED = ("experiment", "run", "instance", "node", "target", "bytes", "start", "seconds")
_NAMES = ("campaign", "experiment", "run", "job", "system", "backend", "setting", "node")
_PLACES = ("target", "server", "pool", "device")
_COUNTS = (
    "stripe_count",
    "round",
    "client",
    "rank",
    "errno",
    "writers",
    "files",
    "calls",
    "io_ranks",
)
_SIZES = (
    "bytes",
    "burst_bytes",
    "size_bytes",
    "stripe_bytes",
    "transfer_bytes",
    "device_bytes",
    "io_bytes",
)
_TIMES = ("open_s", "write_s", "read_s", "fsync_s", "close_s", "create_s")
_FLAGS = ("shared", "direct", "cached", "default_layout", "placed_as_asked", "half_seen")
_OPTIONAL = (*_COUNTS, *_SIZES, *_TIMES, *_FLAGS, "fullness")
_CHOICES = {
    "direction": {"write": "write", "read": "read", "": "write"},
    "role": {name: name for name in (*ROLES, "")},
    "interface": {name: name for name in (*INTERFACES, "")},
    "aggregation": {name: name for name in (*AGGREGATIONS, "")},
}
_SPREADSHEET_DAYS = (36_526, 54_789)
"""The years 2000 to 2049."""


def _with_unit(text: str) -> float:
    try:
        return parse_size(text) if text[-1:].isalpha() else np.nan
    except ValueError:
        return np.nan


def _numbers(table: Table, column: str, least: int, most: float, fix: str) -> pd.Series:
    """Return the column as numbers within the limits, with NaN where a cell is empty."""
    numbers = table.numbers(column, whole=column not in (*_TIMES, "seconds"))
    blank = table.blank(column)
    if column in _SIZES and (numbers.isna() & ~blank).any():
        with_units = table.convert(column, lambda values: values.map(_with_unit).astype(float))
        numbers = numbers.fillna(with_units)
    table.refuse(~blank & ~numbers.between(least, most), column, fix)
    return numbers


def _fullness(table: Table) -> pd.Series:
    """Return shares. The column is in percent if a cell has that sign, or is above 1."""
    own = table["fullness"]
    percents = own.shaped(r"[\d.,]+\s*%")
    texts = (text.rstrip(" %").replace(",", ".") for text in own.texts[percents])
    shares = np.full(len(percents), np.nan)
    shares[percents] = pd.to_numeric(np.array(list(texts), object), errors="coerce")
    signed = percents[own.codes]
    numbers = table.numbers("fullness").mask(signed, shares[own.codes])
    unreadable = ~table.blank("fullness") & ~numbers.between(0, 100)
    table.refuse(unreadable, "fullness", "write the share that is used, such as 0.88 or 88%")
    in_percent = table.evidence.anywhere("fullness above 1", (numbers[~signed] > 1).any())
    return numbers / np.where(signed | in_percent, 100, 1)


def _check_places(table: Table, column: str) -> None:
    """A striped file has a list of names in each."""
    table.check_text(column, most=None)
    own, targets = table[column], table["target"]
    if (is_long := own.by_shape(len, int) > MOST_NAME_CHARACTERS).any():
        longest = own.by_shape(lambda names: max(map(len, names.split(";"))), int)
        striped = targets.shaped("(?s).*;.*")[targets.codes]
        too_long = is_long[own.codes] & (~striped | (longest > MOST_NAME_CHARACTERS)[own.codes])
        fix = f"shorten a name to {MOST_NAME_CHARACTERS} characters"
        table.refuse(pd.Series(too_long, table.cells.index), column, fix)


def _names(table: Table) -> dict[str, Packed]:
    for column in filter(table.__contains__, _NAMES):
        table.check_text(column)
    for column in filter(table.__contains__, _PLACES):
        _check_places(table, column)
    for column in ("experiment", "run"):
        table.refuse_values(table[column].is_empty(), column, "every row needs one")
        too_long = table[column].by_shape(lambda shape: len(shape.encode()) > LONGEST_NAME)
        table.refuse_values(too_long, column, f"shorten it to {LONGEST_NAME} bytes")
    names = {}
    for column in filter(table.__contains__, (*_NAMES, *_PLACES)):
        own = table[column]
        texts = own.texts.copy()
        if (guarded := own.shaped("(?s)'.*")).any():
            texts[guarded] = unguarded(pd.Series(texts[guarded], dtype="str"))
        if column in ("job", "server", "pool"):  # As R and pandas write a missing value.
            texts[own.shaped("NA|NaN|nan")] = ""
        if column == "run":  # Whole numbers often come back from pandas or R with decimals.
            whole = own.matches(r"\d+\.0")
            texts[whole] = [text.removesuffix(".0") for text in texts[whole]]
        if column == "campaign":
            _check_campaigns(table, texts)
        # Each part has most of the names again.
        names[column] = Packed.coded(np.array(list(map(sys.intern, texts)), object), own.codes)
    return names


def _check_campaigns(table: Table, campaigns: Array) -> None:
    for campaign in filter(None, campaigns):
        try:
            check_campaign(campaign)
        except ValueError as error:
            table.refuse_values(campaigns == campaign, "campaign", str(error).partition("; ")[2])


def _amounts(table: Table) -> Iterator[tuple[str, pd.Series]]:
    fix = "count a run's instances in whole numbers"
    yield "instance", (instance := _numbers(table, "instance", 0, 2**31 - 1, fix))
    table.refuse(instance.isna(), "instance", "every row needs one")
    for column in filter(table.__contains__, _COUNTS):
        least = -1 if column in ("client", "rank") else 0
        most = 2 ** (15 if column == "errno" else 31) - 1
        yield column, _numbers(table, column, least, most, "write a whole number")
    for column in filter(table.__contains__, _SIZES):
        yield column, _numbers(table, column, 0, 2**53, "write a whole number of bytes")
    for column in filter(table.__contains__, (*_TIMES, "seconds")):
        yield column, _numbers(table, column, 0, 1e8, "write a number of seconds, not below 0")
    if "fullness" in table:
        yield "fullness", _fullness(table)
    if "status" in table:
        numbered = {name: number for number, name in enumerate(STATUSES)}
        yield "status", table.choice("status", {**numbered, "": OK})


def _check_timed(table: Table, numbers: dict[str, pd.Series]) -> None:
    timed, moved, seconds = (
        numbers.get("status", OK) != FAILED,
        numbers["bytes"],
        numbers["seconds"],
    )
    unless = "it has to be above 0 unless `status` is failed"
    table.refuse(timed & ~(seconds > 1e-12), "seconds", unless)
    table.refuse(timed & ~(numbers.get("burst_bytes", moved).fillna(moved) > 0), "bytes", unless)
    table.refuse(timed & moved.isna(), "bytes", unless)
    too_fast = timed & (moved > MOST_BYTES_PER_S * seconds)
    table.refuse(too_fast, "seconds", "no storage moves the row's bytes in that time")


@dataclass(frozen=True)
class _Read:
    part: Part
    notes: list[str]
    first_row: Table


def _read_part(table: Table, timezone: str) -> _Read:
    """A column that the table lacks is left out, and gets its default later."""
    part, numbers, notes = _names(table), dict(_amounts(table)), list[str]()
    for column in filter(table.__contains__, _CHOICES):
        part[column] = Packed.coded(table.meanings(column, _CHOICES[column]), table[column].codes)
    for column in filter(table.__contains__, _FLAGS):
        numbers[column] = table.flags(column, default=column == "placed_as_asked")
    _check_timed(table, numbers)
    if "stripe_count" in table:  # There, an empty cell is what the export writes for unknown.
        numbers["stripe_count"] = numbers["stripe_count"].fillna(1.0 - table.empty("target"))
    numbers |= {"start": table.starts(timezone, notes.append), "section": table.section}
    part |= {name: Packed.numbers(name, values) for name, values in numbers.items()}
    part["line"] = Packed(table.cells.index.to_numpy("i4"))
    return _Read(part, notes, table.head())


def _check_early_starts(parts: list[_Read], say: Say) -> None:
    starts, first = [own.part["start"].values for own in parts], parts[0].first_row
    earliest, latest = min(own.min() for own in starts), max(own.max() for own in starts)
    # Seconds since a run began are of use, but a spreadsheet's days would pass for them.
    if _SPREADSHEET_DAYS[0] <= earliest <= latest <= _SPREADSHEET_DAYS[1]:
        fix = f"that looks like a spreadsheet's count of days; {dates.FIX}"
        first.refuse(~first.empty("start"), "start", fix)
    if earliest < dates.YEAR_1990:
        reading = "a plain number is read as seconds since 1970"
        say(f"{first.path}: some starts are before 1990; {reading}")


def read_pairs(
    path: Path, timezone: str, say: Say, tell: Callable[[int], None] = lambda _: None
) -> PackedSource:
    """`tell` is told now and then how many of the file's bytes have been read."""
    columns = Columns(REQUIRED, {}, _OPTIONAL)
    with large_text(path, MOST_BYTES, tell) as text:
        parts = read_in_parts(text, columns, rows.MOST_ROWS, partial(_read_part, timezone=timezone))
    if not parts:
        raise UserError(f"{path} has a header, but no rows")
    for note in dict.fromkeys(note for own in parts for note in own.notes):
        say(note)
    _check_early_starts(parts, say)
    return PackedSource(path, text.checksum, [own.part for own in parts])


def _size(path: Path) -> int:
    with contextlib.suppress(OSError):  # Reading it will say what is wrong.
        return path.stat().st_size
    return 0


def read_pair_tables(
    paths: Sequence[Path], timezone: str, say: Say, batch: Batch
) -> list[PackedSource]:
    """Read the good files among these files and folders."""
    sizes = {path: _size(path) for path in batch.files(paths)}
    sources, done, count = [], 0, 0
    with meter("Reading", sum(sizes.values()), BYTES) as progress:

        def read(path: Path) -> PackedSource:
            return read_pairs(path, timezone, say, lambda own: progress.update(done + own))

        for path, size in sizes.items():
            if source := batch.attempt(path, read):
                sources.append(source)
                check_total(count := count + sum(map(length, source.parts)))
            progress.update(done := done + size)
    batch.close()
    return sources
