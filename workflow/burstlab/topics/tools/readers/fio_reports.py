"""The reports in fio's JSON, from version 2 on: their jobs, with options and what each moved."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from burstlab.base.errors import UserError
from burstlab.base.units import KIB

Entry = dict[str, Any]
DIRECTIONS = ("read", "write", "mixed")
ALL_CLIENTS = "All clients"
_OPENING = re.compile(r'\{\s*"(?:fio version|client_stats|disk_util|global options|jobs)"')
_ALIASES = {"readwrite": "rw", "blocksize": "bs", "io_limit": "io_size"}
_NO_ETA = 2**31 - 1
"""What fio gives as the time left during its first three seconds."""


@dataclass(frozen=True)
class Moved:
    """What one of fio's jobs moved in one direction."""

    direction: str
    bytes: float
    seconds: float
    operations: float | None
    statistics: Entry

    @property
    def files(self) -> int:
        """An engine of metadata times each file once, but counts a call for each block."""
        timed = self.statistics.get("clat_ns")
        return timed["N"] if isinstance(timed, dict) and isinstance(timed.get("N"), int) else 0


@dataclass(frozen=True)
class Job:
    name: str
    host: str
    options: dict[str, str]
    moved: list[Moved]
    began: float
    failed: bool
    is_finished: bool
    is_unclear: bool
    """Whether the file had several `[global]` sections. fio does not show which came before it."""

    def has(self, option: str) -> bool:
        """Whether an option is on. One that is given with no value is."""
        return self.options.get(option, "0") not in ("0", "none")


@dataclass(frozen=True)
class Report:
    line: int
    printed: float | None
    groups: list[list[Job]]
    """In the order in which they ran."""

    @property
    def seconds(self) -> float:
        return sum(map(seconds_of, self.groups))

    def continues(self, earlier: "Report") -> bool:
        """Whether `earlier` is an interim report of the same start, from `--status-interval`."""
        new, old = ([job for jobs in own.groups for job in jobs] for own in (self, earlier))
        if not (self.printed and earlier.printed and self.printed >= earlier.printed):
            return False
        if [job.name for job in new] != [job.name for job in old]:
            return False
        has_grown = all(
            bytes_of([now]) >= bytes_of([then]) for now, then in zip(new, old, strict=True)
        )
        overlap = earlier.printed - (self.printed - self.seconds)
        return has_grown and self.seconds >= earlier.seconds and overlap > earlier.seconds / 2


def seconds_of(jobs: list[Job]) -> float:
    return max((moved.seconds for job in jobs for moved in job.moved), default=0)


def bytes_of(jobs: list[Job]) -> float:
    return sum(moved.bytes for job in jobs for moved in job.moved)


def _moved(direction: str, statistics: Entry) -> Moved:
    # Before version 2.21, `io_bytes` held KiB.
    is_in_bytes = "io_kbytes" in statistics or "bw_bytes" in statistics
    size = float(statistics["io_bytes"]) * (1 if is_in_bytes else KIB)
    seconds = float(statistics["runtime"]) / 1000
    operations = statistics.get("total_ios", round(statistics.get("iops", 0) * seconds) or None)
    operations = None if operations is None else float(operations)
    if not min(size, seconds, operations or 0) >= 0:
        raise ValueError("a count is below 0")
    stated = float(statistics.get("bw_bytes", statistics.get("bw", math.nan) * KIB))
    if seconds and abs(size / seconds - stated) > 0.05 * stated + KIB:
        raise ValueError(f"its bytes and time do not give its bandwidth of {stated:.0f} B/s")
    return Moved(direction, size, seconds, operations, statistics)


class _Repeating(Entry):
    """An object in which a key has several values. The last one stands."""


def _object(pairs: list[tuple[str, Any]]) -> Entry:
    entry = dict(pairs)
    repeats = len(entry) < len(pairs) and any(entry[key] != value for key, value in pairs)
    return _Repeating(entry) if repeats else entry


def _options(*sections: Entry) -> dict[str, str]:
    options = {}
    for name, value in (pair for section in sections for pair in section.items()):
        if name == "buffered":
            options["direct"] = "1" if str(value) == "0" else "0"
        else:
            options[_ALIASES.get(name, name)] = str(value)
    return options


def _job(entry: Entry, shared: Entry, is_alone: bool) -> Job:
    options = _options(shared, entry.get("job options", {}))
    # With `unified_rw_reporting=both`, `mixed` repeats the other two.
    directions = [name for name in DIRECTIONS[:2] if name in entry] or ["mixed"]
    pattern = options.get("rw", "").lower()
    if "write" in pattern and "readwrite" not in pattern:
        # Checking the data follows the writing, which `verify_only` only pretends.
        if options.get("verify_only", "0") != "0":
            directions = [name for name in directions if name != "write"]
        elif options.get("verify", "0") != "0":
            directions = [name for name in directions if name != "read"]
    moved = [_moved(name, entry[name]) for name in directions]
    return Job(
        *(str(entry["jobname"] or "fio"), str(entry.get("hostname", "")), options),
        moved=[own for own in moved if own.bytes or own.operations],
        began=float(entry.get("job_start", 0)) / 1000,
        failed=bool(int(entry.get("error", 0)) or int(entry.get("total_err", 0))),
        is_finished=not 0 < int(entry.get("eta", 0)) < _NO_ETA,
        is_unclear=isinstance(shared, _Repeating) and not is_alone,
    )


def _report(line: int, document: Entry) -> Report:
    entries = document.get("client_stats") or document["jobs"]
    entries = [entry for entry in entries if entry["jobname"] != ALL_CLIENTS] or entries
    shared = document.get("global options") or {}
    by_host = {own["hostname"]: own for own in shared} if isinstance(shared, list) else {}
    groups, is_alone = defaultdict(list), len({entry["jobname"] for entry in entries}) == 1
    for entry in entries:
        own = by_host.get(entry.get("hostname"), {}) if isinstance(shared, list) else shared
        job = _job(entry, own, is_alone)
        # A job that waits does not run with the rest of its group, so their rates do not add up.
        wait = job.options.get("wait_for", ""), job.options.get("startdelay", "")
        groups[int(entry.get("groupid", 0)), *wait].append(job)
    printed = float(document.get("timestamp_ms", 0)) / 1000 or float(document.get("timestamp", 0))
    report = Report(line, printed or None, [groups[key] for key in sorted(groups)])
    if printed and "client_stats" in document:  # A client notes the time before its jobs run.
        return Report(line, printed + report.seconds, report.groups)
    return report


def reports_in(path: Path, text: str) -> Iterator[Report]:
    """Yield each document. fio prints its warnings around them, and its other formats too."""
    decoder, place, line = json.JSONDecoder(object_pairs_hook=_object), 0, 1
    while opening := _OPENING.search(text, place):
        line += text.count("\n", place, opening.start())
        try:
            document, place = decoder.raw_decode(text, opening.start())
            yield _report(line, document)
        except json.JSONDecodeError as error:
            problem = "the JSON is cut short or garbled here; give it as fio wrote it"
            raise UserError(f"{path}, line {error.lineno}: {problem}") from None
        except KeyError as error:
            raise UserError(f"{path}, line {line}: this report of fio lacks {error}") from None
        except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
            raise UserError(f"{path}, line {line}: this is not as fio writes it: {error}") from None
        line += text.count("\n", opening.start(), place)
