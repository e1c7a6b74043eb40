"""Anyone's benchmark history: a CSV row for every result."""

import contextlib
import re
from pathlib import Path

import numpy as np
import pandas as pd

from burstlab.base.errors import Say, UserError
from burstlab.base.textfiles import dates
from burstlab.base.textfiles.table import Table, parse_table
from burstlab.base.textfiles.text import MOST_TEXT_CHARACTERS, decode, read_bytes
from burstlab.base.units import DAY_S, counted, listed, parse_size, rate_unit
from burstlab.bursts.importing.logs import MOST_BYTES_PER_S
from burstlab.bursts.importing.rows import Source
from burstlab.results.tables import unguarded
from burstlab.topics.history.format import ANALYSED_AS, ATTRIBUTES, COUNTS, NUMBERS, POOLED, REPEAT
from burstlab.topics.history.unlike import UNNAMED_PROBE, told_apart

_ALIASES = {"file_system": "system", "filesystem": "system", "start_time": "start"}
_NAME_PARTS = ("probe", "benchmark", "direction", "operation")
_RATE_HEADING = re.compile(r"(?:.*[_(\[])?(?:([kmgt]i?)b|bytes|b)(?:_per_|/|_)s(?:ec|econd)?[)\]]?")
_DECIMAL_RATE = re.compile(r"(\d+(?:\.\d+)?)\s*([kKMGTP]B)(?:/s)?")
_LONG_DECIMAL = r"[0-9]{4,}\.[0-9]+|[0-9]+\.[0-9]{4,}(?:e-[0-9]{2})?"
_BITS = re.compile(r"\b[KMGT]i?b/s")
_STATUSES = {
    **dict.fromkeys(("", "ok", "pass", "passed", "success", "completed"), "ok"),
    **dict.fromkeys(("failed", "fail", "error", "timeout"), "failed"),
    **{"missed": "missed", "at_least": "at_least"},
}
_DERIVED = ("fraction_of_peak", "seconds", "bandwidth", "line", "source", ANALYSED_AS, "")


def _numbers(table: Table, column: str) -> pd.Series:
    """Read long decimals to the last bit, which pandas does not."""
    exact = table.convert(column, lambda v: v.where(v.str.fullmatch(_LONG_DECIMAL)).astype(float))
    return exact.fillna(table.numbers(column))


def _with_unit(table: Table, column: str, suffix: str = "") -> pd.Series:
    def parse(text: str) -> float:
        size = text.removesuffix(suffix)
        with contextlib.suppress(ValueError):
            if suffix and (rate := _DECIMAL_RATE.fullmatch(size)):
                return float(rate[1]) * rate_unit(rate[2])
            # A small b may mean bits.
            return parse_size(size) if size[-1:] in tuple("BKMGTP") else np.nan
        return np.nan

    return table.convert(column, lambda values: values.map(parse).astype(float))


def _checked(table: Table, column: str, numbers: pd.Series, most: float, fix: str) -> pd.Series:
    table.refuse(~table.blank(column) & ~numbers.between(0, most), column, fix)
    return numbers


def _rate_column(table: Table) -> str | None:
    if "bytes_per_s" in table:
        return "bytes_per_s"
    rates = [name for name in table.cells if _RATE_HEADING.fullmatch(name) or name == "bandwidth"]
    if len(rates) > 1:
        quoted = listed([f"`{name}`" for name in rates])
        raise UserError(
            f"{table.path} has the bandwidths {quoted}; keep one such column, with a row for each "
            "result and its name under `probe`"
        )
    has_span = "bytes" in table and ("seconds" in table or "end" in table)
    if not (rates or has_span or "ops_per_s" in table):
        raise UserError(
            f"{table.path} has no bandwidth; name that column bytes_per_s, mib_per_s or gib_per_s, "
            f"or give `bytes` and `seconds`. Its header has {', '.join(table.cells)}"
        )
    return rates[0] if rates else None


def _rates(table: Table, column: str) -> pd.Series:
    rates, fix = _with_unit(table, column, "/s"), "write a number, not below 0"
    if heading := _RATE_HEADING.fullmatch(column):
        rates = rates.fillna(_numbers(table, column) * rate_unit(f"{heading[1] or ''}B"))
    else:
        fix = "add a unit such as MiB/s, or name the column bytes_per_s, mib_per_s or gib_per_s"
    table.refuse(rates > MOST_BYTES_PER_S, column, "no storage delivers that; check the unit")
    return _checked(table, column, rates, MOST_BYTES_PER_S, fix)


def _is_decimal(table: Table, column: str) -> bool:
    heading = _RATE_HEADING.fullmatch(column)
    in_heading = heading and heading[1] and "i" not in heading[1]
    return bool(in_heading or table.matches(column, _DECIMAL_RATE.pattern).any())


def _filled(given: pd.Series, derived: pd.Series) -> pd.Series:
    """Fill gaps if the two agree elsewhere: `seconds` may be a job's, and fake a slow day."""
    return given if ((derived / given - 1).abs() > 0.05).any() else given.fillna(derived)


def _spans(table: Table, timezone: str, say: Say) -> pd.DataFrame:
    start = table.starts(timezone, say)
    fix = "write it like 2026-03-01T14:05:00Z; a plain number is read as seconds since 1970"
    table.refuse(start < dates.YEAR_1990, "start", fix)
    fix = "write a number of seconds, not below 0"
    seconds = _checked(table, "seconds", table.numbers("seconds"), 1e8, fix)
    end = start + seconds
    if (given := ~table.blank("end")).any():
        end = table.only(given).times("end", timezone)[0].reindex(start.index).fillna(end)
        table.refuse(end < start, "end", "that is before `start`")
    return pd.DataFrame({"start": start, "end": end, "seconds": seconds.fillna(end - start)})


def _texts(table: Table, column: str, is_export: bool) -> pd.Series:
    """In an export, `none` is a value, as for a container."""
    absent = table.empty(column) if is_export else table.blank(column)
    return unguarded(table.text(column, MOST_TEXT_CHARACTERS)).mask(absent)


def _repeats(table: Table, start: pd.Series, timezone: str) -> pd.Series:
    """Tell apart all the rows whose time may stand for several: a date, or autumn's double hour."""
    clock = pd.to_datetime(start, unit="s", utc=True).dt.tz_convert(timezone).dt.tz_localize(None)
    is_date = (start % DAY_S == 0) | (clock == clock.dt.normalize())
    is_double = clock.dt.tz_localize(timezone, ambiguous="NaT").isna()
    return table.text(REPEAT).mask(is_date | is_double, start.index.to_series().astype("str"))


def _names(table: Table) -> dict[str, pd.Series]:
    """Return the systems and the probes. Reads and writes of one benchmark are two probes."""
    parts = [name for name in _NAME_PARTS if name in table]
    for column in ("system", *parts[:1]):
        if not table.empty(column).all():
            table.refuse(table.empty(column), column, "name one in every row, or in none")
    probe = pd.Series("", table.cells.index, dtype="str")
    for column in parts:
        probe = (probe + " " + unguarded(table.text(column))).str.strip()
    if parts:
        table.refuse(probe == POOLED, parts[0], "that name stands for all probes together")
    return {"system": unguarded(table.text("system")), "probe": probe.replace("", UNNAMED_PROBE)}


def _attribute(table: Table, column: str) -> pd.Series:
    most = ATTRIBUTES[column].most
    fixes = {1: "write a fraction from 0 to 1", 100: "write a percentage from 0 to 100, without %"}
    fix = fixes.get(int(most), "write a number, not below 0")
    return _checked(table, column, _numbers(table, column), most, fix)


def _count(table: Table, column: str) -> pd.Series:
    numbers = table.numbers(column, whole=True)
    if column == "bytes":
        numbers = numbers.fillna(_with_unit(table, column))
    return _checked(table, column, numbers, 2**62, "write a whole number, not below 0")


def _unguarded_heading(name: str) -> str:
    return str(unguarded(pd.Series([name]))[0])


def read_history(path: Path, timezone: str, say: Say) -> Source:
    """Read a history. Unknown columns are kept as text, since they may be provenance."""
    content = read_bytes(path)
    optional = (*NUMBERS, "ops_per_s")
    table = parse_table(path, text := decode(path, content), ["start"], _ALIASES, optional)
    rate_column = _rate_column(table)
    if (bits := _BITS.search(text, 0, 10_000)) and bits[0].lower() in (rate_column or ""):
        raise UserError(f"{path}: {bits[0]} may mean bits; give bytes, with a capital B")
    if table.cells.empty:
        raise UserError(f"{path} has a header, but no rows")
    rows = _spans(table, timezone, say).assign(
        **_names(table),
        **{column: _count(table, column) for column in COUNTS},
        **{column: _attribute(table, column) for column in ATTRIBUTES},
        synthetic=table.flags("synthetic"),
    )
    rates = rows["bytes"] / rows.pop("seconds").where(lambda seconds: seconds > 0)
    is_export = "empty_cells" in table
    if rate_column:
        given = _rates(table, rate_column)
        rates = given if is_export else _filled(given, rates)
    table.refuse(rates > MOST_BYTES_PER_S, "bytes", "no storage moves that much in that time")
    status = table.choice("status", _STATUSES)
    fix = "write a number, not below 0"
    rows["ops_per_s"] = _checked(table, "ops_per_s", _numbers(table, "ops_per_s"), 1e12, fix)
    without = ~(rates > 0) & ~(rows["ops_per_s"] > 0) & (status == "ok")
    if lacking := int(without.sum()):
        say(f"{path}: kept as failed, for want of a bandwidth above 0: {counted(lacking, 'row')}")
    rows["status"] = status.mask(without, "failed")
    rows["bytes_per_s"] = rates.where((rates > 0) & rows["status"].isin(["ok", "at_least"]))
    rows[REPEAT] = _repeats(table, rows["start"], timezone)
    used = {*rows, *NUMBERS, *_NAME_PARTS, *_DERIVED, rate_column}
    further = {name: _texts(table, name, is_export) for name in table.cells if name not in used}
    rows = rows.join(pd.DataFrame(further).rename(columns=_unguarded_heading))
    empty = sum(table.blank(name).astype(int) for name in table.cells if name not in ("", REPEAT))
    rows = rows.assign(empty_cells=_count(table, "empty_cells").fillna(empty), line=rows.index)
    is_decimal = rate_column and _is_decimal(table, rate_column)
    facts = {"units": "decimal" if is_decimal else "binary"} | (
        {"export": "yes"} if is_export else {}
    )
    return Source(path, content, told_apart(rows), facts)
