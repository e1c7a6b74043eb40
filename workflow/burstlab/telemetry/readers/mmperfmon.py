"""GPFS's `mmperfmon query`. Headings repeat and tables wrap, so columns go by the legend."""

import contextlib
import math
import re
from collections.abc import Iterator
from datetime import datetime

import pandas as pd

from burstlab.base.errors import UserError
from burstlab.base.units import some_of
from burstlab.telemetry.readers.reading import Reading
from burstlab.telemetry.series import Series, make_series

SOURCE = "mmperfmon"
MARK = re.compile(r"^[ \t]*Row[ \t]+Timestamp[ \t]", re.MULTILINE)
_LINE = re.compile(
    r"^[ \t\ufeff]*(?:(?P<number>\d+):[ \t]+(?P<key>\S.*)|Row[ \t]+Timestamp(?P<headings>.*)"
    r"|\d+[ \t]+(?P<time>\d{4}-\d\d-\d\d-\d\d:\d\d:\d\d)(?P<cells>.*))",
    re.MULTILINE,
)
_CELL = re.compile(r"(\S+)(?: ([kKMGT]?)B\b)?")
_METRICS = {
    **{
        f"gpfs_{sensor}_{name}": (f"gpfs_{sensor}", name)
        for sensor in ("fs", "fis", "ns", "nsdds", "nsdfs")
        for name in ("bytes_read", "bytes_written", "read_ops", "write_ops")
    },
    "gpfs_fis_read_calls": ("gpfs_fis", "read_ops"),
    "gpfs_fis_write_calls": ("gpfs_fis", "write_ops"),
    "gpfs_fis_open_calls": ("gpfs_fis", "opens"),
    "cpu_user": ("CPU", "user"),
    **dict.fromkeys(("cpu_sys", "cpu_system"), ("CPU", "system")),
}
"""Each sensor sees the same traffic at another place, so each is a source of its own."""
_NAME_OFFSETS = {"GPFSFilesystem": 2, "GPFSFilesystemAPI": 2, "GPFSNSDFS": 1}
"""How far behind the sensor a key has the file system's name."""
_Table = tuple[list[list[str]], list[tuple[datetime, list[float]]]]
"""Its columns' keys, and its rows."""


def _value(number: str, prefix: str) -> float:
    if number == "null":
        return math.nan
    value = float(number) * 1024.0 ** (" KMGT".index(prefix.upper()))
    if not 0 <= value < math.inf:
        raise ValueError(number)
    return value


def _row(reading: Reading, line: re.Match[str], width: int) -> tuple[datetime, list[float]]:
    with contextlib.suppress(ValueError):
        if len(values := [_value(*cell) for cell in _CELL.findall(line["cells"])]) == width:
            return datetime.fromisoformat(line["time"]), values
    problem = f"the row needs a time and {width} values; correct or remove it"
    raise reading.error(line.string, line.start(), problem)


def _tables(reading: Reading, text: str) -> list[_Table]:
    tables: list[_Table] = []
    legend: list[list[str]] = []
    for line in _LINE.finditer(text):
        if line["key"]:
            if line["number"] == "1":
                _check_used(reading, legend, text, line.start())
            legend.append(line["key"].strip().split("|"))
        elif line["headings"]:
            headings = line["headings"].split()
            keys, legend = legend[: len(headings)], legend[len(headings) :]
            if [key[-1] for key in keys] != headings:
                problem = "these headings are not the legend's next; import the whole output"
                raise reading.error(text, line.start(), problem)
            tables.append((keys, []))
        elif line["time"] and tables:
            keys, rows = tables[-1]
            rows.append(_row(reading, line, len(keys)))
    _check_used(reading, legend, text, len(text) - 1)
    return tables


def _check_used(reading: Reading, legend: list[list[str]], text: str, place: int) -> None:
    if legend:
        problem = f"the table of {'|'.join(legend[0])} has not come; import the whole output"
        raise reading.error(text, place, problem)


def _filesystem(key: list[str]) -> str:
    places = [n + _NAME_OFFSETS[word] for n, word in enumerate(key) if word in _NAME_OFFSETS]
    return key[places[0]] if places and places[0] < len(key) - 1 else ""


def _columns(reading: Reading, tables: list[_Table]) -> Iterator[pd.DataFrame]:
    for keys, rows in (table for table in tables if table[1]):
        clock, cells = zip(*rows, strict=True)
        time = reading.epoch(pd.DatetimeIndex(clock))
        for key, values in zip(keys, zip(*cells, strict=True), strict=True):
            if key[-1] in _METRICS:
                sensor, metric = _METRICS[key[-1]]
                names = {"sensor": sensor, "metric": metric, "filesystem": _filesystem(key)}
                part = "|".join(key[:-1])
                yield pd.DataFrame({**names, "part": part, "time": time, "value": values})


def _cpu(rows: pd.DataFrame) -> list[Series]:
    rows = rows.dropna(subset="time").drop_duplicates(["part", "time", "metric"], keep="last")
    both = rows.pivot(index=["part", "time"], columns="metric", values="value")
    busy = both.reindex(columns=["user", "system"]).sum(axis=1, skipna=False)
    return make_series(SOURCE, "oss_cpu", "level", busy.rename("oss_cpu").reset_index())


def read(reading: Reading, text: str) -> list[Series]:
    tables = _tables(reading, text)
    metrics = sorted({key[-1] for keys, _ in tables for key in keys})
    if not _METRICS.keys() & metrics:
        raise UserError(
            f"{reading.path} has only {some_of(metrics)}; query bytes and operations, such as "
            "gpfs_nsdds_bytes_written, or cpu_user with cpu_system"
        )
    if not (columns := list(_columns(reading, tables))):
        return []
    rows = pd.concat(columns, ignore_index=True)
    is_cpu = rows["sensor"] == "CPU"
    series = _cpu(rows[is_cpu]) if is_cpu.any() else []
    for (sensor, metric, name), own in rows[~is_cpu].groupby(["sensor", "metric", "filesystem"]):
        named = own.rename(columns={"value": metric})
        series += make_series(f"{SOURCE} {sensor}", metric, "amount", named, name)
    return series
