"""Synthetic job_stats, printed as each release's `lprocfs_jobstats_seq_show` prints it."""

import math
import re
from dataclasses import dataclass

from support.telemetry import T0

RELEASES = ("2.10", "2.14", "2.15.0", "2.15.8", "2.17")
_BOOTED = T0 - 500_000
_OTHERS = ("getattr", "setattr", "punch", "sync", "destroy", "create", "statfs", "get_info")
_OTHERS += ("set_info", "quotactl")


@dataclass(frozen=True)
class Work:
    """A job at a steady pace on one target. Times count from T0, and rates are per second."""

    job: str
    start: float
    end: float
    write: float = 0
    read: float = 0
    target: str = "OST0000"
    request_bytes: int = 1 << 20


def _name(job, release):
    if release < "2.15.8":
        return job
    plain = r"[A-Za-z0-9.@_:/-]" if release == "2.17" else r"[A-Za-z0-9.@_-]"
    escaped = "".join(chr(c) if re.match(plain, chr(c)) else f"\\x{c:02X}" for c in job.encode())
    return f'"{escaped}"' if escaped != job or ":" in job or job[0] == "@" else job


def _times(first, last, release):
    if release < "2.15":
        return [f"  snapshot_time:   {int(T0 + last)}"]
    origin = T0 - _BOOTED if release == "2.15.0" else T0
    times = {"snapshot": origin + last, "start": origin + first, "elapsed": last - first}
    if release == "2.15.0":
        return [f"{name + '_time':<16}: {time:.9f} secs.nsecs" for name, time in times.items()]
    return [f"  {name + '_time:':<16} {time:.9f} secs.nsecs" for name, time in times.items()]


def _counter(name, samples, unit, total, release):
    line = f"  {name + ':':<16} {{ samples: {samples:11}, unit: {unit:>5}"
    if unit != "reqs":
        line += f", min: {4096:8}, max: {8192:8}, sum: {total:16}"
        line += f", sumsq: {total * 77 % 2**64:18}" if release >= "2.14" else ""
    if unit == "bytes" and release == "2.17":
        line += f", hist: {{ 4K: 1, 1M: {samples} }}" if samples else ", hist: {  }"
    return line + " }"


def _entry(job, works, time, since, release):
    """Return the lines of a job, which is forgotten after 600 idle seconds."""
    spans = [(max(work.start, since), min(work.end, time), work) for work in works]
    spans = sorted((span for span in spans if span[0] < span[1]), key=lambda span: span[0])
    for place in range(len(spans) - 1, 0, -1):
        if spans[place][0] - max(end for _, end, _ in spans[:place]) > 600:
            spans = spans[place:]
            break
    if not spans or time - (last := max(end for _, end, _ in spans)) > 600:
        return []
    lines = [f"- job_id:          {_name(job, release)}"]
    lines += _times(min(start for start, *_ in spans), last, release)
    latencies = []
    for way in ("read", "write"):
        sizes = [((end - start) * getattr(work, way), work) for start, end, work in spans]
        samples = sum(math.ceil(size / work.request_bytes) for size, work in sizes)
        total = round(sum(size for size, _ in sizes))
        lines.append(_counter(f"{way}_bytes", samples, "bytes", total, release))
        latencies.append(_counter(way, samples, "usecs", 900 * samples, release))
    unit = "usecs" if release >= "2.14" else "reqs"
    lines += latencies if release >= "2.14" else []
    return lines + [_counter(name, 0, unit, 0, release) for name in _OTHERS]


def listing(works, time, release="2.17", target="OST0000", since=-math.inf, name="fs"):
    """One target's list at `time`, if it was last cleared at `since`."""
    by_job = {}
    for work in works:
        if work.target == target:
            by_job.setdefault(work.job, []).append(work)
    lines = [line for job in by_job for line in _entry(job, by_job[job], time, since, release)]
    parameter = f"obdfilter.{name}-{target}.job_stats="
    if not lines:
        return parameter + ("\n" if release == "2.17" else "job_stats:\n")
    return "\n".join([parameter, "job_stats:", *lines, ""])


def log(works, times, release="2.17", targets=("OST0000",), begin=True, clear=False):
    pieces = []
    for before, time in zip([-math.inf, *times], times, strict=False):
        pieces.append(f"BEGIN {T0 + time}\n" if begin else "")
        since = before if clear else -math.inf
        pieces += [listing(works, time, release, target, since) for target in targets]
    return "".join(pieces)
