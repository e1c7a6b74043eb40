"""fio's JSON, from version 2 on. A result is a reporting group, as in fio's `Run status`."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from burstlab.base.errors import Say, UserError
from burstlab.base.units import KIB
from burstlab.bursts.importing.logs import lasting_folder
from burstlab.topics.tools.result import Result, digest

Entry = dict[str, Any]
_OPENING = re.compile(r'\{\s*"(?:fio version|client_stats|disk_util|global options|jobs)"')
_DIRECTIONS = ("read", "write", "mixed")
_NO_STORAGE = ("null", "cpuio", "net", "netsplice", "rdma", "exec", "falloc", "ftruncate")
_OF_METADATA = {"filecreate": "create", "filestat": "stat", "filedelete": "delete"}
_OF_METADATA |= {"dircreate": "mkdir", "dirstat": "dirstat", "dirdelete": "rmdir"}
_SYNCS = ("end_fsync", "fsync_on_close", "fsync", "fdatasync", "sync")
_SETTING = (
    *("rw", "bs", "bsrange", "bssplit", "rwmixread", "rwmixwrite", "ioengine", "iodepth", "size"),
    *("filesize", "nrfiles", "runtime", "rate", "rate_iops", "direct", *_SYNCS),
)
_ALIASES = {"readwrite": "rw", "blocksize": "bs"}
_ALL_CLIENTS = "All clients"


@dataclass(frozen=True)
class _Moved:
    """What one of fio's jobs moved in one direction."""

    direction: str
    bytes: float
    seconds: float
    operations: float | None
    statistics: Entry


@dataclass(frozen=True)
class _Job:
    name: str
    host: str
    options: dict[str, str]
    moved: list[_Moved]
    began: float
    failed: bool

    def has(self, option: str) -> bool:
        """Whether an option is on. One that is given with no value is."""
        return self.options.get(option, "0") not in ("0", "none")


@dataclass(frozen=True)
class _Report:
    line: int
    printed: float | None
    groups: list[list[_Job]]
    """In the order in which they ran."""

    @property
    def seconds(self) -> float:
        return sum(map(_seconds, self.groups))

    def continues(self, earlier: "_Report") -> bool:
        """Whether `earlier` is an interim report of the same start, from `--status-interval`."""
        new, old = ([job for jobs in own.groups for job in jobs] for own in (self, earlier))
        if not (self.printed and earlier.printed and self.printed >= earlier.printed):
            return False
        if [job.name for job in new] != [job.name for job in old]:
            return False
        has_grown = all(_bytes([now]) >= _bytes([then]) for now, then in zip(new, old, strict=True))
        overlap = earlier.printed - (self.printed - self.seconds)
        return has_grown and self.seconds >= earlier.seconds and overlap > earlier.seconds / 2


def _seconds(jobs: list[_Job]) -> float:
    return max((moved.seconds for job in jobs for moved in job.moved), default=0)


def _bytes(jobs: list[_Job]) -> float:
    return sum(moved.bytes for job in jobs for moved in job.moved)


def _moved(direction: str, statistics: Entry) -> _Moved:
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
    return _Moved(direction, size, seconds, operations, statistics)


def _job(entry: Entry, shared: Entry) -> _Job:
    given = [*shared.items(), *entry.get("job options", {}).items()]
    options = {_ALIASES.get(name, name): str(value) for name, value in given}
    # With `unified_rw_reporting=both`, `mixed` repeats the other two.
    directions = [name for name in _DIRECTIONS[:2] if name in entry] or ["mixed"]
    moved = [_moved(name, entry[name]) for name in directions]
    return _Job(
        *(str(entry["jobname"] or "fio"), str(entry.get("hostname", "")), options),
        moved=[own for own in moved if own.bytes or own.operations],
        began=float(entry.get("job_start", 0)) / 1000,
        failed=bool(int(entry.get("error", 0)) or int(entry.get("total_err", 0))),
    )


def _report(line: int, document: Entry) -> _Report:
    entries = document.get("client_stats") or document["jobs"]
    entries = [entry for entry in entries if entry["jobname"] != _ALL_CLIENTS] or entries
    shared = document.get("global options") or {}
    by_host = {own["hostname"]: own for own in shared} if isinstance(shared, list) else {}
    groups = defaultdict(list)
    for entry in entries:
        own = by_host.get(entry.get("hostname"), {}) if isinstance(shared, list) else shared
        job = _job(entry, own)
        # A job that waits does not run with the rest of its group, so their rates do not add up.
        wait = job.options.get("wait_for", ""), job.options.get("startdelay", "")
        groups[int(entry.get("groupid", 0)), *wait].append(job)
    printed = float(document.get("timestamp_ms", 0)) / 1000 or float(document.get("timestamp", 0))
    report = _Report(line, printed or None, [groups[key] for key in sorted(groups)])
    if printed and "client_stats" in document:  # A client notes the time before its jobs run.
        return _Report(line, printed + report.seconds, report.groups)
    return report


def _reports(path: Path, text: str) -> Iterator[_Report]:
    """Yield each document. fio prints its warnings around them, and its other formats too."""
    decoder, place, line = json.JSONDecoder(), 0, 1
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


def _latency(moved: list[_Moved], percentile: float) -> float | None:
    """Return a percentile in seconds. Those of several jobs or directions cannot be joined."""
    for name, unit_s in (("lat_ns", 1e-9), ("clat_ns", 1e-9), ("clat", 1e-6)):
        try:
            (only,) = moved
            return float(only.statistics[name]["percentile"][f"{percentile:f}"]) * unit_s or None
        except (KeyError, TypeError, ValueError):
            continue
    return None


def _processes(jobs: list[_Job]) -> int | None:
    """Count them. Under `group_reporting`, one entry stands for all of a job's copies."""
    copies = defaultdict(list)
    for job in jobs:
        copies[job.host, job.name].append(job.options.get("numjobs", "1"))
    if not all(job.options for job in jobs):
        return None
    return sum(max(len(own), int(own[0]) if own[0].isdecimal() else 1) for own in copies.values())


def _is_cached(job: _Job) -> bool:
    if job.has("direct") or job.options.get("buffered") == "0":
        return False
    return not (all(own.direction == "write" for own in job.moved) and any(map(job.has, _SYNCS)))


def _setting(jobs: list[_Job]) -> dict[str, object]:
    def folder(job: _Job) -> str:
        file = job.options.get("filename", "").partition(":")[0]
        directory = job.options.get("directory", "").partition(":")[0]
        is_device = file.startswith("/dev/")
        return lasting_folder(file if is_device else directory or file.rpartition("/")[0])

    def shown(job: _Job, name: str) -> str:
        return job.options[name].lower().replace(";", ",") or "1"

    values = {name: {shown(job, name) for job in jobs if name in job.options} for name in _SETTING}
    values["path"] = set(map(folder, jobs))
    return {name: "+".join(sorted(own)[:4]) for name, own in values.items()}


def _result(report: _Report, group: int, job: str, start: float | None) -> Result:
    jobs = report.groups[group]
    moved, seconds = [own for each in jobs for own in each.moved], _seconds(jobs)
    directions = {own.direction for own in moved}
    if len(directions) != 1:  # A job that failed at once moved nothing.
        asked = jobs[0].options.get("rw", "read").partition(":")[0].removeprefix("rand")
        directions = {asked if not moved and asked in _DIRECTIONS else "mixed"}
    of_metadata = _OF_METADATA.get(jobs[0].options.get("ioengine", ""))
    size = None if of_metadata else _bytes(jobs)
    counts = [own.operations for own in moved]
    operations = None if None in counts else sum(filter(None, counts))
    names = list(dict.fromkeys(each.name for each in jobs))
    return Result(
        report.line,
        "+".join(names) if len(names) < 4 else f"{names[0]}+{len(names) - 1} more",
        of_metadata or directions.pop(),
        *(_setting(jobs), job, (job, group)),
        start=min((each.began for each in jobs if each.began > 1e9), default=start),
        seconds=seconds,
        bytes=size,
        operations=operations,
        bytes_per_s=size / seconds if size and seconds else None,
        ops_per_s=operations / seconds if operations and seconds else None,
        latency_p50_s=_latency(moved, 50),
        latency_p99_s=_latency(moved, 99),
        nodes=None if jobs[0].name == _ALL_CLIENTS else len({each.host for each in jobs}),
        processes=_processes(jobs),
        cached=of_metadata.endswith("stat") if of_metadata else any(map(_is_cached, jobs)),
        failed=any(each.failed for each in jobs),
    )


def _why_left_out(jobs: list[_Job]) -> str:
    if engines := [own for job in jobs if (own := job.options.get("ioengine")) in _NO_STORAGE]:
        return f"`ioengine={engines[0]}` moves no data to or from storage"
    if not (_seconds(jobs) or any(job.failed for job in jobs)):
        return "it read and wrote nothing, or for less than a millisecond"
    return ""


def read(path: Path, text: str, timezone: str, say: Say) -> list[Result]:
    reports: list[_Report] = []
    for report in _reports(path, text):
        if reports and report.continues(reports[-1]):
            say(f"{path} has interim reports, so only the last of each start is taken")
            reports.pop()
        reports.append(report)
    if not reports:
        raise UserError(f"{path} holds no JSON of fio; run fio with --output-format=json")
    results, reasons = [], []
    for report in reports:
        job = f"fio-{digest(report.printed, [(_bytes(g), _seconds(g)) for g in report.groups])}"
        start = report.printed and report.printed - report.seconds
        for group, jobs in enumerate(report.groups):
            if reason := _why_left_out(jobs):
                reasons.append(f"job {jobs[0].name[:80]}: {reason}")
            else:
                results.append(_result(report, group, job, start))
            start = start and start + _seconds(jobs)
    if not results:
        raise UserError(f"{path} holds no result: {reasons[0] if reasons else 'it lists no job'}")
    for reason in reasons:
        say(f"{path}: left out: {reason}")
    return results
