"""A plain time series, as a table with one column for each metric."""

import numpy as np
import pandas as pd

from burstlab.base.errors import UserError
from burstlab.base.textfiles import dates, numerals
from burstlab.base.textfiles.header import TOTAL
from burstlab.base.textfiles.table import Table, parse_table
from burstlab.base.units import some_of
from burstlab.telemetry.clock import EARLIEST_S
from burstlab.telemetry.metrics import CPU, STATES, TRAFFIC
from burstlab.telemetry.readers.reading import Reading
from burstlab.telemetry.series import WHOLE, Form, Series, make_series

SOURCE = "table"
_SUFFIXES: dict[str, Form] = {
    "": "amount",
    "_delta": "amount",
    "_total": "counter",
    "_per_s": "level",
}
_COLUMNS: dict[str, tuple[str, Form]] = {
    **{metric + suffix: (metric, form) for metric in TRAFFIC for suffix, form in _SUFFIXES.items()},
    **{metric: (metric, "level") for metric in CPU},
    **{metric: (metric, "state") for metric in STATES},
}
_SPELLINGS = {
    "read_bytes": "bytes_read",
    **dict.fromkeys(("write_bytes", "written_bytes"), "bytes_written"),
    "reads": "read_ops",
    "writes": "write_ops",
    "getattrs": "stats",
}
_ALIASES = {
    **dict.fromkeys(("timestamp", "datetime", "date_time", "epoch"), "time"),
    **dict.fromkeys(("target", "ost", "server"), "part"),
    **dict.fromkeys(("filesystem", "file_system"), "system"),
    **{old + suffix: new + suffix for old, new in _SPELLINGS.items() for suffix in _SUFFIXES},
}
_LIMITS = {**dict.fromkeys(CPU, (100, "a percentage")), "fullness": (1, "a fraction from 0 to 1")}
_FEWEST_FOR_A_TREND = 20
_ROUNDED_COUNT = r"\d[.,]\d{2,5}[eE]\+?(?:09|1\d)"
"""As a spreadsheet or `%g` saves it. The differences between such totals mean nothing."""


def _times(reading: Reading, table: Table, groups: list[pd.Series]) -> pd.Series:
    seconds, zoneless = table.times("time", "UTC")
    early = seconds < EARLIEST_S  # Seconds since a start, or a spreadsheet's days.
    table.refuse(early, "time", dates.FIX)
    if not zoneless:
        return seconds
    # A time that has a zone of its own is the same whichever is assumed.
    clock = seconds[seconds != table.times("time", "Etc/GMT-1")[0]]
    for _, own in clock.groupby([names[clock.index] for names in groups]):
        steps = np.diff(own)
        ordered = own[::-1] if (steps < 0).sum() > (steps > 0).sum() else own
        stamps = pd.DatetimeIndex(pd.to_datetime(ordered, unit="s"))
        seconds[ordered.index] = reading.epoch(stamps)
    return seconds


def _counts(table: Table, column: str) -> pd.Series:
    """Read counts, which may have marked thousands, or decimals where they were prorated."""
    marked, unclear = table.shaped(column, r".*[.,].*"), table.shaped(column, numerals.UNCLEAR)
    if table.separator != "," and not (marked & ~unclear).any():
        table.refuse(unclear, column, "that may mark decimals or thousands, so leave the mark out")
    return table.numbers(column)


def _values(table: Table, column: str) -> pd.Series:
    metric, form = _COLUMNS[column]
    values = _counts(table, column) if form in ("counter", "amount") else table.numbers(column)
    if form == "counter":
        rounded = table.matches(column, _ROUNDED_COUNT, ".*[eE].*")
        table.refuse(rounded, column, "it was rounded on saving; a total needs all of its digits")
    blank = table.blank(column) | table.shaped(column, "(?i)#N/A")  # A gap in a chart.
    table.refuse(values.isna() & ~blank, column, "write a number, or leave it empty")
    table.refuse(values < 0, column, "it cannot be negative; leave it empty if it is unknown")
    if metric in _LIMITS:
        table.refuse(values > _LIMITS[metric][0], column, f"write {_LIMITS[metric][1]}")
    return values


def _check_not_a_counter(table: Table, column: str, rows: pd.DataFrame) -> None:
    rises = rows.sort_values("time").groupby(["system", "part"])[column].diff().dropna()
    if len(rises) >= _FEWEST_FOR_A_TREND and (rises < 0).mean() < 0.02 < 0.5 < (rises > 0).mean():
        raise UserError(
            f"{table.path}: `{column}` keeps rising; name it `{column}_total` if it is a running "
            f"total, or `{column}_delta` if each row has what came since the row before"
        )


def _check_repeats(table: Table, rows: pd.DataFrame, metric: str) -> None:
    known = rows.dropna(subset=["time", metric]).drop_duplicates(["system", "part", "time", metric])
    fix = f"an earlier row has that time and another `{metric}`; tell them apart in a column `part`"
    table.refuse(known.duplicated(["system", "part", "time"]), "time", fix)


def read(reading: Reading, text: str) -> list[Series]:
    table = parse_table(reading.path, text, ["time"], _ALIASES, _COLUMNS)
    columns = [name for name in table.cells if name in _COLUMNS]
    if not columns:
        fix = f"beside `time` it needs any of {', '.join((*TRAFFIC, *CPU, *STATES))}"
        raise UserError(f"{reading.path} has no column of telemetry; {fix}")
    used = {*columns, "time", "part", "system", ""}
    if unknown := [name for name in table.cells if name not in used]:
        reading.say(f"{reading.path}: not used: {some_of(unknown)}")
    for column in ("part", "system"):
        if not table.empty(column).all():
            table.refuse(table.empty(column), column, "fill it in, as in the other rows")
    if not (totals := table.matches("part", f"{TOTAL}|(?i:all)")).all():
        table.refuse(totals, "part", "the parts are added up, so remove the rows of their total")
    names = {
        "system": table.names("system"),
        "part": table.names("part", reading.parts).replace("", WHOLE),
    }
    places = pd.DataFrame({**names, "time": _times(reading, table, list(names.values()))})
    # A table of totals and one of parts hold the same traffic.
    source = SOURCE if (places["part"] == WHOLE).all() else f"{SOURCE} by part"
    series = []
    for column in columns:
        metric, form = _COLUMNS[column]
        rows = places.assign(**{metric: _values(table, column)})
        _check_repeats(table, rows, metric)
        if column in TRAFFIC:
            _check_not_a_counter(table, column, rows)
        for name, own in rows.groupby("system"):
            series += make_series(source, metric, form, own, name)
    return series
