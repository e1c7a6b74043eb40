"""One result of another tool, and what it takes to count as a measurement."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from burstlab.base.commands import without_colours
from burstlab.base.digests import digest
from burstlab.base.errors import UserError
from burstlab.base.textfiles import dates
from burstlab.base.textfiles.names import tidy
from burstlab.base.textfiles.text import MOST_TEXT_CHARACTERS, UNREADABLE, check_names
from burstlab.base.times import is_future
from burstlab.base.units import MIB, format_rate
from burstlab.bursts.importing.logs import MOST_BYTES_PER_S, MOST_BYTES_PER_S_OF_A_PROCESS

MOST_BYTES = 64 * MIB
"""Of one file."""
_MOST_OPS_PER_S = 1e12
_COUNTS = ("bytes", "operations", "nodes", "processes")
_AMOUNTS = (*_COUNTS, "seconds", "bytes_per_s", "ops_per_s", "latency_p50_s", "latency_p99_s")


def _printable(text: str) -> str:
    text = tidy(without_colours(text))
    text = text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)
    return " ".join(text.split())


@dataclass(frozen=True)
class Result:
    """See `results.workload_results`. None stands for what the tool did not say."""

    line: int
    workload: str
    operation: str
    setting: dict[str, object]
    """Less the nodes and processes. What is None or empty is left out."""
    job: str
    mark: object
    """Tells it from like results in whatever file or zone it is read, as its written time does."""
    start: float | None = None
    seconds: float | None = None
    bytes: float | None = None
    operations: float | None = None
    bytes_per_s: float | None = None
    ops_per_s: float | None = None
    latency_p50_s: float | None = None
    latency_p99_s: float | None = None
    nodes: float | None = None
    processes: float | None = None
    cached: bool = True
    failed: bool = False

    def _impossibility(self) -> str:
        for name in _AMOUNTS:
            if (value := getattr(self, name)) is not None and not 0 <= value < 2**63:
                return f"`{name}` would be {value}"
        most = min(MOST_BYTES_PER_S, MOST_BYTES_PER_S_OF_A_PROCESS * (self.processes or math.inf))
        if (rate := self.bytes_per_s or 0) > most:
            return f"no storage delivers {format_rate(rate)}"
        if (self.ops_per_s or 0) > _MOST_OPS_PER_S:
            return f"no storage does {self.ops_per_s:.3g} operations a second"
        if self.start is not None and is_future(self.start):
            return "its date is in the future"
        return (
            "" if self.start is None or self.start > dates.YEAR_1990 else "it is from before 1990"
        )

    def as_row(self, path: Path, source: str) -> dict[str, Any]:
        """Return it as it is kept. Raises UserError if it cannot be a measurement."""
        where = f"{path}, line {self.line}"
        if problem := self._impossibility():
            raise UserError(f"{where}: this is no measurement: {problem}")
        row = dict(vars(self))
        row |= {name: round(row[name]) for name in _COUNTS if row[name] is not None}
        setting = self.setting | {name: row[name] for name in ("nodes", "processes") if row[name]}
        known = [f"{name}={value}" for name, value in setting.items() if value not in (None, "")]
        row["setting"] = _printable(";".join(known)[:MOST_TEXT_CHARACTERS])
        row |= {name: _printable(row[name]) or source for name in ("workload", "operation")}
        check_names(where, [self.workload, self.operation, self.job])
        if UNREADABLE in self.workload + self.operation:
            raise UserError(f"{where}: a name is not UTF-8 text; save the file as UTF-8")
        if failed := row.pop("failed") or not (self.bytes_per_s or self.ops_per_s):
            row |= dict.fromkeys(("bytes_per_s", "ops_per_s", "latency_p50_s", "latency_p99_s"))
        rate = f"{row['bytes_per_s'] or row['ops_per_s'] or 0:.5g}"
        key = digest(source, row.pop("mark"), row["workload"], self.operation, rate)
        del row["line"]
        return {**row, "key": key, "status": "failed" if failed else "ok", "source": source}
