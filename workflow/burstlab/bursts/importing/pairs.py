"""The pair table: one CSV row for every burst."""

from pathlib import Path

import numpy as np
import pandas as pd

from burstlab.base.errors import Say, UserError
from burstlab.base.textfiles import dates
from burstlab.base.textfiles.table import Table, parse_table
from burstlab.base.textfiles.text import MOST_NAME_CHARACTERS, decode, read_bytes
from burstlab.base.units import parse_size
from burstlab.bursts.importing.logs import MOST_BYTES_PER_S
from burstlab.bursts.importing.rows import LONGEST_NAME, Source
from burstlab.config.model import check_campaign
from burstlab.formats.aggregation import AGGREGATIONS
from burstlab.formats.plan import INTERFACES, ROLES
from burstlab.formats.sample import FAILED, STATUSES
from burstlab.results.tables import unguarded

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
    if column in _SIZES and numbers.isna().any():
        with_units = table.convert(column, lambda values: values.map(_with_unit).astype(float))
        numbers = numbers.fillna(with_units)
    table.refuse(~table.blank(column) & ~numbers.between(least, most), column, fix)
    return numbers


def _fullness(table: Table) -> pd.Series:
    """Return shares. The column is in percent if a cell has that sign, or is above 1."""
    signed = table.matches("fullness", r"[\d.,]+\s*%")
    percents = table.convert("fullness", lambda cells: cells.str.rstrip(" %").str.replace(",", "."))
    numbers = table.numbers("fullness").mask(signed, pd.to_numeric(percents, errors="coerce"))
    unreadable = ~table.blank("fullness") & ~numbers.between(0, 100)
    table.refuse(unreadable, "fullness", "write the share that is used, such as 0.88 or 88%")
    return numbers / np.where(signed | (numbers[~signed] > 1).any(), 100, 1)


def _longest_in_lists(lists: pd.Series) -> pd.Series:
    return lists.map(lambda names: max(map(len, names.split(";")))).astype(int)


def _names(table: Table) -> dict[str, pd.Series]:
    for column in _NAMES:
        table.text(column)
    striped = table.convert("target", lambda values: values.str.contains(";", regex=False))
    for column in _PLACES:  # A striped file has a list of names in each.
        table.text(column, most=None)
        longest = table.convert(column, lambda values: values.str.len())
        longest = longest.mask(striped, table.convert(column, _longest_in_lists))
        fix = f"shorten a name to {MOST_NAME_CHARACTERS} characters"
        table.refuse(longest > MOST_NAME_CHARACTERS, column, fix)
    names = {column: table.convert(column, unguarded) for column in (*_NAMES, *_PLACES)}
    for column in ("experiment", "run"):
        table.refuse(table.empty(column), column, "every row needs one")
        length = table.convert(column, lambda values: values.str.encode("utf-8").str.len())
        table.refuse(length > LONGEST_NAME, column, f"shorten it to {LONGEST_NAME} bytes")
    for column in ("job", "server", "pool"):  # As R and pandas write a missing value.
        names[column] = names[column].replace(["NA", "NaN", "nan"], "")
    # A column of whole numbers often comes back from pandas or R with decimals.
    names["run"] = names["run"].str.replace(r"^(\d+)\.0$", r"\1", regex=True)
    for campaign in set(names["campaign"]) - {""}:
        try:
            check_campaign(campaign)
        except ValueError as error:
            table.refuse(names["campaign"] == campaign, "campaign", str(error).partition("; ")[2])
    return names


def read_pairs(path: Path, timezone: str, say: Say) -> Source:
    content = read_bytes(path)
    table = parse_table(path, decode(path, content), REQUIRED, optional=_OPTIONAL)
    if table.cells.empty:
        raise UserError(f"{path} has a header, but no rows")
    rows = pd.DataFrame(_names(table))
    fix = "count a run's instances in whole numbers"
    rows["instance"] = _numbers(table, "instance", 0, 2**31 - 1, fix)
    table.refuse(rows["instance"].isna(), "instance", "every row needs one")
    for column in _COUNTS:
        least = -1 if column in ("client", "rank") else 0
        most = 2 ** (15 if column == "errno" else 31) - 1
        rows[column] = _numbers(table, column, least, most, "write a whole number")
    for column in _SIZES:
        rows[column] = _numbers(table, column, 0, 2**53, "write a whole number of bytes")
    for column in (*_TIMES, "seconds"):
        rows[column] = _numbers(table, column, 0, 1e8, "write a number of seconds, not below 0")
    rows["fullness"] = _fullness(table)
    rows["status"] = table.choice("status", {**{name: n for n, name in enumerate(STATUSES)}, "": 0})
    rows["direction"] = table.choice("direction", {"write": "write", "read": "read", "": "write"})
    for column, known in (("role", ROLES), ("interface", INTERFACES)):
        rows[column] = table.choice(column, {**{name: name for name in known}, "": known[0]})
    rows["aggregation"] = table.choice("aggregation", {name: name for name in (*AGGREGATIONS, "")})
    for column in _FLAGS:
        rows[column] = table.flags(column, default=column == "placed_as_asked")
    timed = rows["status"] != FAILED
    unless = "it has to be above 0 unless `status` is failed"
    table.refuse(timed & ~(rows["seconds"] > 1e-12), "seconds", unless)
    table.refuse(timed & ~(rows["burst_bytes"].fillna(rows["bytes"]) > 0), "bytes", unless)
    table.refuse(timed & rows["bytes"].isna(), "bytes", unless)
    too_fast = timed & (rows["bytes"] > MOST_BYTES_PER_S * rows["seconds"])
    table.refuse(too_fast, "seconds", "no storage moves the row's bytes in that time")
    if "stripe_count" in table:  # There, an empty cell is what the export writes for unknown.
        rows["stripe_count"] = rows["stripe_count"].fillna((rows["target"] != "").astype(int))
    rows["start"] = table.starts(timezone, say)
    if rows["start"].min() < dates.YEAR_1990:
        # Seconds since a run began are of use, but a spreadsheet's days would pass for them.
        if rows["start"].between(*_SPREADSHEET_DAYS).all():
            fix = f"that looks like a spreadsheet's count of days; {dates.FIX}"
            table.refuse(rows["start"].notna(), "start", fix)
        say(f"{path}: some starts are before 1990; a plain number is read as seconds since 1970")
    return Source(path, content, rows.assign(line=rows.index, section=table.section))
