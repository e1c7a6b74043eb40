"""elbencho's `--csvfile`, with a row for each phase. A result lasts until its last thread ends."""

import math
import re
from pathlib import Path
from typing import Any

import pandas as pd

from burstlab.base.digests import digest
from burstlab.base.errors import Say, UserError
from burstlab.base.textfiles.table import Table, parse_table
from burstlab.base.units import MIB
from burstlab.bursts.importing.logs import lasting_folder
from burstlab.topics.tools.result import Result

_DATE, _MILLISECONDS = "iso_date", "time_ms_[last]"
_TOTALS = {"mib": "mib_[last]", "mib_per_s": "mib/s_[last]", "iops": "iops_[last]"}
_TOTALS |= {"entries": "entries_[last]", "entries_per_s": "entries/s_[last]"}
_SETTING = ("paths", "dirs", "files", "file_size", "block_size", "direct_io", "random", "io_depth")
_OPERATIONS = {"WRITE": "write", "READ": "read", "STAT": "stat", "RMFILES": "delete"}
_OPERATIONS |= {"MKDIRS": "mkdir", "STATDIRS": "dirstat", "RMDIRS": "rmdir"}
_OF_EMPTY_FILES = {"write": "create", "read": "open"}
_NO_RESULT = ("SYNC", "DROPCACHE")
_CHANGES = ("create", "delete", "mkdir", "rmdir")
_TAKES_NO_FOLDER = re.compile(r"-c|--\w*(?:file|csv|log|secret|key|token)\w*")
"""The options whose value may look like one. A secret for S3 often has a slash."""
_DATED_AT_START = (3, 0, 27)
"""Earlier versions give the time at which a phase ended."""
_LONGEST_PAUSE_S = 60
"""Between two phases that count as one job."""

Row = dict[str, Any]


def _counts(table: Table, column: str) -> pd.Series:
    if table.empty(column).all():
        return pd.Series(math.nan, table.cells.index)
    numbers = table.numbers(column, whole=True)
    table.refuse(~table.blank(column) & ~(numbers >= 0), column, "elbencho writes a whole number")
    return numbers


def _rows(path: Path, text: str, timezone: str, say: Say) -> dict[Any, Row]:
    if re.search(r"Phase.RuntimeMS", text[:1000]):
        raise UserError(f"{path} is from elbencho's --livecsv; give the file of --csvfile")
    counts = {name: name for name in ("hosts", "threads", *_SETTING)} | _TOTALS
    table = parse_table(path, text, [_DATE, "operation", _MILLISECONDS], optional=counts.values())
    for column in ("operation", _MILLISECONDS, *(["version"] if "version" in table else [])):
        table.refuse(table.empty(column), column, "the row is cut short; correct or remove it")
    columns = {name: _counts(table, column) for name, column in counts.items()}
    for name, column in _TOTALS.items():  # The plain columns hold only the writes of a mix.
        columns[name] = columns[name].add(_counts(table, f"rwmix_read_{column}"), fill_value=0)
    columns["seconds"] = _counts(table, _MILLISECONDS) / 1000
    columns["time"], zoneless = table.times(_DATE, timezone)
    columns["written"] = table.times(_DATE, "UTC")[0] // 1
    if zoneless:
        say(f"{path}: times without a zone were read as {timezone}; --timezone changes that")
    for name in ("operation", "label", "path_type", "version"):
        columns[name] = table.text(name)
    columns["command"] = table.convert("command", lambda cells: cells)
    rows = pd.DataFrame(columns).astype(object)
    return dict(rows.where(rows.notna(), None).to_dict("index"))


def _rate(where: str, stated: float | None, total: float | None, seconds: float) -> float | None:
    """Return the rate with the most digits. elbencho rounds all three numbers down."""
    if total is None or not seconds:
        return stated
    least, most = total / (seconds + 0.001), (total + 1) / seconds
    if stated is not None and not 0.98 * least - 1 <= stated <= 1.02 * most:
        problem = f"{total:.0f} in {seconds:g} s is not {stated:.0f} a second"
        raise UserError(f"{where}: {problem}; give the file as elbencho wrote it")
    is_finer = stated is not None and (most - least > 1 or stated >= 1000)
    return stated if is_finer else total / seconds


def _folder(command: str) -> str:
    """Return the path that was measured, if the command ends with it as is usual."""
    *_, option, last = ["", "", *command.replace('"', " ").split()]
    is_path = last.startswith(("/", "./", "../")) and not _TAKES_NO_FOLDER.fullmatch(option)
    return lasting_folder(last) if is_path else ""


def _result(path: Path, line: int, row: Row, operation: str, job: str, start: float) -> Result:
    where, seconds = f"{path}, line {line}", row["seconds"]
    if row["file_size"] == 0 and not row["mib"]:
        operation = _OF_EMPTY_FILES.get(operation, operation)
    setting = {name: None if row[name] is None else round(row[name]) for name in _SETTING}
    measured: Row
    if operation in ("write", "read", "mixed"):
        rate = _rate(where, row["mib_per_s"], row["mib"], seconds)
        size = row["mib"] and row["mib"] * MIB
        measured = {"bytes": size, "bytes_per_s": rate and rate * MIB, "ops_per_s": row["iops"]}
        if (row["mib"] or 0) < 100 and row["iops"] and row["block_size"] and row["file_size"]:
            # Whole MiB are too coarse here, and the calls tell more if they agree.
            by_calls = row["iops"] * min(row["block_size"], row["file_size"])
            if math.floor(by_calls / MIB) == row["mib_per_s"]:
                measured["bytes_per_s"] = by_calls
        cached = not row["direct_io"]  # The time of --sync is not in that of the writes.
    else:
        rate = _rate(where, row["entries_per_s"], row["entries"], seconds)
        measured = {"operations": row["entries"], "ops_per_s": rate}
        cached = operation not in _CHANGES
    mix = row["operation"].upper() if operation == "mixed" else ""
    kind = {"path_type": row["path_type"].lower(), "mix": mix, "path": _folder(row["command"])}
    return Result(
        *(line, row["label"] or "elbencho", operation, {**setting, **kind}, job),
        (row["written"], seconds),
        start=start,
        seconds=seconds,
        nodes=row["hosts"],
        processes=row["hosts"] and row["threads"] and row["hosts"] * row["threads"],
        cached=cached,
        **measured,
    )


def read(path: Path, text: str, timezone: str, say: Say) -> list[Result]:
    results, job, last_command, last_end = [], "", None, -math.inf
    for line, row in _rows(path, text, timezone, say).items():
        version = tuple(map(int, re.findall(r"\d{1,9}", row["version"])))
        start = row["time"] - (0 if version >= _DATED_AT_START else row["seconds"])
        command = [row[name] for name in ("command", "label", "hosts", "threads", *_SETTING)]
        if command != last_command or abs(start - last_end) > _LONGEST_PAUSE_S:
            job = f"elbencho-{digest(row['written'], row['label'], row['seconds'])}"
        last_command, last_end = command, start + row["seconds"]
        phase = row["operation"].upper()
        operation = "mixed" if phase.startswith("RWMIX") else _OPERATIONS.get(phase, phase.lower())
        if "--netbench" in row["command"] or row["path_type"] == "net":
            say(f"{path}: left out: --netbench measures the network alone")
        elif phase not in _NO_RESULT:
            results.append(_result(path, line, row, operation, job, start))
    if not results:
        raise UserError(f"{path} has a header, but no result of storage")
    return results
