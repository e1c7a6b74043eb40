"""ReFrame's perflogs: a line for each metric up to version 3, and a table from version 4 on.

Only rates of I/O are taken, since the same logs hold those of memory and networks.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from burstlab.base.digests import digest
from burstlab.base.errors import Say, UserError
from burstlab.base.textfiles import dates, numerals
from burstlab.base.textfiles.table import Table, parse_table
from burstlab.base.units import DAY_S, some_of
from burstlab.bursts.importing.rates import bytes_per_s_in
from burstlab.topics.tools.result import Result

_TIME = "job_completion_time"
_ZONE_STEP_S = 900
_IO_TEST = re.compile(
    r"\b(?:io|ior|mdtest|fio|io500|elbencho|benchio|iozone|lustre|gpfs|scratch)\b"
)
_OPERATIONS = {
    **{"write": r"writ(?:e|es|ing)", "read": r"read(?:s|ing)?", "stat": "stats?"},
    **{"create": r"creat(?:e|es|ion)", "delete": r"remov(?:e|es|al)|delet(?:e|es|ion)|unlinks?"},
}
_OF_DIRECTORIES = {"create": "mkdir", "stat": "dirstat", "delete": "rmdir"}
_OPS_UNIT = re.compile(
    r"(k)?(?:iops|(?:iops|ops?|operations|files|dirs|creates|stats|removes|1)/s(?:ec|econd)?)"
)
_INFO = re.compile(
    r"(?P<name>.+?)(?: on (?P<place>\S+)(?: using (?P<environ>\S+))?"
    r"|(?: /[0-9a-f]{8})? @(?P<at>[^\s+]+)(?:\+(?P<plus>\S+))?)?"
)
_NO_VALUE = ("", "none", "null", "nan", "<undefined>")


@dataclass(frozen=True)
class _Metric:
    line: int
    time: float
    written: float
    """The time as if it were in UTC."""
    test: str
    """With its parameters, as in `IorCheck %base_dir=/scratch`."""
    place: str
    environment: str
    job: str
    name: str
    value: float | None
    unit: str
    tasks: float | None = None
    tasks_per_node: float | None = None


def _of_line(where: str, number: int, line: str, timezone: str) -> _Metric:
    """Read a line of version 3. Sites move the unit, and add fields of their own."""
    time, _, test, *fields = [*(field.strip() for field in line[:10_000].split("|")), "", ""]
    job = next((field[6:] for field in fields if field.startswith("jobid=")), "")
    fields = [field for field in fields if not field.startswith(("jobid=", "num_tasks="))]
    reference = next((n for n, field in enumerate(fields) if field.startswith("ref=")), 0)
    named = [field for field in fields[:reference] if "=" in field]
    moment, info = dates.epoch_of(time, timezone), _INFO.fullmatch(test[:1000])
    if not (named and moment and info):
        raise UserError(f"{where}: this line is cut short or garbled; correct or remove it")
    name, _, text = named[-1].rpartition("=")
    if math.isnan(value := numerals.clear_number(text)) and text.lower() not in _NO_VALUE:
        raise UserError(f"{where}: {name[:80]} is {text[:80]!r}, which is no number")
    before = fields[reference - 1]
    tasks = re.search(r"\|num_tasks=(\d{1,9})\|", line)
    return _Metric(
        *(number, moment, dates.epoch_of(time, "UTC") or 0, info["name"]),
        *(info["place"] or info["at"] or "", info["environ"] or info["plus"] or "", job, name),
        value=None if math.isnan(value) else value,
        unit=fields[reference + 1] if "=" in before else before,
        tasks=int(tasks[1]) if tasks else None,
    )


def _of_lines(path: Path, text: str, timezone: str, say: Say) -> Iterator[_Metric]:
    if re.search(r"^[^|]*T[\d:]+\|", text[:10_000], re.MULTILINE):
        say(f"times without a zone were read as {timezone}; --timezone changes that")
    for number, line in enumerate(text.split("\n"), 1):
        if "|" in line or re.match(r"\d{4}-", line):
            yield _of_line(f"{path}, line {number}", number, line.lstrip("\ufeff"), timezone)


def _first_of(table: Table, *columns: str) -> list[str]:
    return list(table.text(next((name for name in columns if name in table), ""), 4096))


def _times(table: Table, timezone: str, say: Say) -> tuple[pd.Series, pd.Series]:
    """Return the times, and the same as if they were in UTC. Some logs have the epoch's too."""
    (local, zoneless), written = table.times(_TIME, timezone), table.times(_TIME, "UTC")[0]
    epoch = table.numbers(f"{_TIME}_unix") // 1
    agrees = ((epoch - written).abs() < DAY_S) & ((epoch - written) % _ZONE_STEP_S == 0)
    if zoneless and not agrees.all():
        say(f"times without a zone were read as {timezone}; --timezone changes that")
    return epoch.where(agrees, local), written


def _of_table(path: Path, text: str, timezone: str, say: Say) -> Iterator[_Metric]:
    table = parse_table(path, text, [_TIME])
    if (absent := table.matches(_TIME, "(?i)" + "|".join(_NO_VALUE))).any():
        table = table.only(~absent)  # The test never ran.
    if table.cells.empty:
        return
    times, written = _times(table, timezone, say)
    tests = _first_of(table, "display_name", "name", "info", "unique_name")
    places = map(
        ":".join, zip(_first_of(table, "system"), _first_of(table, "partition"), strict=True)
    )
    described: list[tuple[int, float, float, str, str, str, str]] = list(
        zip(
            table.cells.index,
            times,
            written,
            [re.sub(r"(?: /[0-9a-f]{8})?(?: @\S+)?$", "", test) or path.stem for test in tests],
            [place.strip(":") for place in places],
            _first_of(table, "environ"),
            _first_of(table, "jobid"),
            strict=True,
        )
    )
    all_tasks, all_per_node = [
        [size if size > 0 else None for size in table.numbers(name, whole=True)]
        for name in ("num_tasks", "num_tasks_per_node")
    ]
    for column in (name for name in table.cells if name.endswith("_value")):
        stem, values = column.removesuffix("_value"), table.numbers(column)
        absent = table.matches(column, "(?i)" + "|".join(_NO_VALUE))
        table.refuse(values.isna() & ~absent, column, "that is no number")
        if f"{stem}_unit" in table:
            table.refuse(values.notna() & table.empty(f"{stem}_unit"), column, "it has no unit")
        names, units = _first_of(table, f"{stem}_var"), _first_of(table, f"{stem}_unit")
        # A test that broke has neither a value nor a unit.
        usual = next((unit for unit in units if unit.lower() not in _NO_VALUE), "")
        units = [usual if gone else unit for unit, gone in zip(units, absent, strict=True)]
        rows = zip(names, values, units, all_tasks, all_per_node, strict=True)
        for about, (name, value, unit, tasks, per_node) in zip(described, rows, strict=True):
            known = None if math.isnan(value) else value
            yield _Metric(*about, name or stem, known, unit, tasks=tasks, tasks_per_node=per_node)


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|[\W_]+", " ", name).lower()


def _result(metric: _Metric) -> Result | None:
    """Return None unless the metric is a rate of I/O."""
    words, scale = _words(metric.name), bytes_per_s_in(metric.unit)
    of_calls = _OPS_UNIT.fullmatch(metric.unit.lower().replace(" ", ""))
    named = [name for name, word in _OPERATIONS.items() if re.search(rf"\b(?:{word})\b", words)]
    if not ((scale or of_calls) and (named or _IO_TEST.search(_words(metric.test)))):
        return None
    variable = "_".join(words.split())
    operation = named[0] if len(named) == 1 else variable
    if re.search(r"\b(?:dirs?|director(?:y|ies))\b", words):
        operation = _OF_DIRECTORIES.get(operation, operation)
    elif "tree" in words.split() or (scale and operation not in ("write", "read")):
        operation = variable
    elif of_calls and re.search(r"\b(?:mdtest|file)\b", f"{_words(metric.test)} {words}"):
        operation = {"read": "open", "write": "create"}.get(operation, operation)
    test, *parameters = metric.test.replace(";", ",").split(" %")
    setting: dict[str, object] = {"metric": variable, "partition": metric.place}
    setting |= {"environment": metric.environment}
    setting |= {name: value for name, _, value in (own.partition("=") for own in parameters)}
    value, tasks, per_node = metric.value, metric.tasks, metric.tasks_per_node
    job = f"reframe-{digest(metric.place, metric.job, metric.written)}"
    # ReFrame fails a test that is too slow, but that is just the result to keep.
    return Result(
        *(metric.line, test, operation, setting, job, (job, metric.test, variable)),
        start=metric.time,
        bytes_per_s=value * scale if value is not None and scale else None,
        ops_per_s=value * (1000 if of_calls[1] else 1) if value is not None and of_calls else None,
        nodes=math.ceil(tasks / per_node) if tasks and per_node else None,
        processes=tasks,
    )


def read(path: Path, text: str, timezone: str, say: Say) -> list[Result]:
    is_table = re.search(_TIME.replace("_", "[ _]?"), text[:100_000], re.IGNORECASE)
    if not (is_table or "|reframe " in text):
        problem = f"it has neither the column `{_TIME}` nor the lines of version 3"
        raise UserError(f"{path} is no perflog of ReFrame: {problem}")
    results, others = [], {}
    for metric in (_of_table if is_table else _of_lines)(path, text, timezone, say):
        if not (result := _result(metric)):
            if metric.value is not None:
                others[f"{metric.name[:80]} ({metric.unit[:20]})"] = True
            continue
        results.append(result)
        if re.match(r"[kKMGT]B", metric.unit):
            say(f"{metric.unit} is read as decimal; if a test means binary units, correct its log")
    if not results:
        only = f", only {some_of(list(others), 4)}" if others else ""
        raise UserError(f"{path} has no rate of I/O{only}")
    if others:
        say(f"{path}: left out, since they are no rates of I/O: {some_of(list(others), 4)}")
    return sorted(results, key=lambda result: result.line)
