"""Who else was loading a target: by job where there is job_stats, and else in total."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from burstlab.base.errors import Say
from burstlab.base.units import counted, format_duration, format_rate, percent
from burstlab.telemetry.archive import Archive
from burstlab.telemetry.job_archive import JobArchive
from burstlab.telemetry.job_rates import REQUEST_BYTES, busiest_first, rates_of
from burstlab.telemetry.lookup import Lookup
from burstlab.telemetry.snapshots import COUNTERS, Snapshots

_MOST_NAMED = 3
_MINOR = 0.1
"""A job with less than this share of the busiest's load is not named, nor such a direction."""
_NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Job:
    name: str
    read_bytes_per_s: float
    write_bytes_per_s: float
    operations_per_s: float
    """Requests of any kind, reads and writes included."""

    @property
    def bytes_per_s(self) -> float:
        return self.read_bytes_per_s + self.write_bytes_per_s

    @property
    def weight(self) -> float:
        return max(self.bytes_per_s, self.operations_per_s * REQUEST_BYTES)

    def doing(self) -> str:
        rates = {"writing": self.write_bytes_per_s, "reading": self.read_bytes_per_s}
        if self.weight > self.bytes_per_s:
            count = self.operations_per_s
            return f"sending {count:,.0f} requests/s" if count >= 1.5 else "sending 1 request/s"
        verbs = sorted(rates, key=lambda verb: rates[verb])  # The greater stands next to "it".
        major = [verb for verb in verbs if rates[verb] >= _MINOR * max(rates.values())]
        return " and ".join(f"{verb} {format_rate(rates[verb])}" for verb in major)


def job_title(name: str) -> str:
    """Return a job as sentences name it. `Names.text` hides whatever stands in these quotes."""
    return f"job {name}" if name.isascii() and name.isdecimal() else f'job "{name}"'


@dataclass(frozen=True)
class Load:
    """What others did on one target."""

    jobs: tuple[Job, ...]
    """The busiest first. Only job_stats names any."""
    bytes_per_s: float
    """Of all others together. NaN if a total is known, but not burstlab's part in it."""
    source: str = Snapshots.source
    total_bytes_per_s: float = math.nan
    """With burstlab's own, from a source that names no jobs."""
    caveats: tuple[str, ...] = ()

    def _of_jobs(self) -> str:
        if not self.jobs:
            return "job_stats shows no other job on it"
        least = max(_MINOR * self.jobs[0].weight, REQUEST_BYTES)
        if not (named := [job for job in self.jobs[:_MOST_NAMED] if job.weight >= least]):
            return "job_stats shows that other jobs hardly used it"
        doing = named[0].doing()
        way = "from" if doing.split(" and ")[-1].startswith("reading") else "to"
        parts = [f"{job_title(named[0].name)} was {doing} {way} it"]
        parts += [f"{job_title(job.name)} {job.doing()}" for job in named[1:]]
        others = self.jobs[len(named) :]
        if sum(job.weight for job in others) >= least:
            fields = ("read_bytes_per_s", "write_bytes_per_s", "operations_per_s")
            rest = Job("", *(sum(getattr(job, name) for job in others) for name in fields))
            parts.append(f"{counted(len(others), 'more job')} {rest.doing()}")
        return ", and ".join(filter(None, (", ".join(parts[:-1]), parts[-1])))

    def _of_total(self) -> str:
        if math.isnan(self.bytes_per_s):
            return f"it was moving {format_rate(self.total_bytes_per_s)}, burstlab's own included"
        if self.bytes_per_s < max(_MINOR * self.total_bytes_per_s, REQUEST_BYTES):
            return "its counters show little or no other traffic"
        return f"others were moving {format_rate(self.bytes_per_s)} on it"

    def words(self) -> str:
        """Return a clause in which "it" is the target."""
        clause = self._of_jobs() if self.source == Snapshots.source else self._of_total()
        return f"{clause} ({'; '.join(self.caveats)})" if self.caveats else clause


def own_job_names(names: Collection[str]) -> list[str]:
    """Add the number in a PBS id, since Lustre cuts a job's name at 31 characters."""
    numbers = (re.match(r"\d+(?=(\[\d*\])?\.[A-Za-z])", name) for name in names)
    return [*filter(None, names), *(number[0] for number in numbers if number)]


def _own_jobs(names: Collection[str], ours: Collection[str]) -> set[str]:
    """Return the names that are one of `ours`, or hold one, as `jobid_name=%j.%u.%H` makes them."""
    if not (marks := set(own_job_names(ours))):
        return set()
    whole = "|".join(map(re.escape, marks))
    holds = re.compile(rf"(?<![^\W_])(?:{whole})(?![^\W_])")
    exact = marks & set(names)
    # `dd.1000` is not our job 1000, if our job has been found by another name.
    of_user = re.compile(r"[A-Za-z].*(?=\.\d+$)")
    stems = {name: of_user.match(name) if exact else None for name in names}
    return exact | {name for name, stem in stems.items() if holds.search(stem[0] if stem else name)}


def _is_long(seconds: float, span_s: float) -> bool:
    return seconds > 2 * span_s


def _by_job(
    snapshots: Snapshots, start: float, end: float, ours: Collection[str]
) -> dict[str, Load]:
    rates, own = rates_of(snapshots, start, end), _own_jobs(snapshots.jobs, ours)
    others = busiest_first(rates.jobs[~rates.jobs["job"].isin(own)])
    jobs: dict[str, list[Job]] = {target: [] for target in rates.targets.index}
    for target, *job in zip(
        *(others[key].tolist() for key in ("target", "job", *COUNTERS)), strict=True
    ):
        jobs[target].append(Job(*job))
    over_s = others.groupby("target").head(_MOST_NAMED).groupby("target")["over_s"].max().to_dict()
    loads = {}
    for target, covered, forgotten in rates.targets.itertuples():
        caveats = []
        if _is_long(over_s.get(target, 0), end - start):
            caveats.append(f"on average over {format_duration(over_s[target])}")
        if covered < _NEARLY_ALL:
            caveats.append(f"in the {percent(covered)} of the time that was recorded")
        if forgotten:
            caveats.append("jobs that ended long before a snapshot are missed")
        if ours and not own:
            doubt = "may be among them" if jobs[target] else "other clients may be missing too"
            caveats.append(f"burstlab's own job was not found, and {doubt}")
        if jobs[target] or not forgotten:
            total = sum(job.bytes_per_s for job in jobs[target])
            loads[target] = Load(tuple(jobs[target]), total, caveats=tuple(caveats))
    return loads


def _in_total(
    archive: Archive, targets: Sequence[str], start: float, end: float, own: Mapping[str, float]
) -> dict[str, Load]:
    lookup, loads = Lookup(archive, start, end), {}
    read, written = (lookup.of_parts(name, targets) for name in ("bytes_read", "bytes_written"))
    for target in read.keys() & written.keys():
        (source, reads), (_, writes) = read[target], written[target]
        seconds = max(reads.seconds, writes.seconds)
        total = float(reads.amount.sum() + writes.amount.sum())
        others = total - own.get(target, math.nan) if total else 0
        caveats = [f"on average over {format_duration(seconds)}"] * _is_long(seconds, end - start)
        others = 0 if others < 0 else others
        loads[target] = Load((), others / seconds, source, total / seconds, tuple(caveats))
    return loads


def load_on(
    study: Path,
    system: str,
    targets: Sequence[str],
    start: float,
    end: float,
    ours: Collection[str],
    *,
    own_bytes: Mapping[str, float] = {},
    renamed: Mapping[str, str] = {},
    say: Say = lambda message: None,
) -> dict[str, Load]:
    """Return the others' load on each target for which telemetry covers the span.

    `ours` has burstlab's job as the scheduler names it, and as `procname` or `procname.uid`. If it
    is empty, burstlab was not running. Counters that name no jobs tell the others' load only with
    `own_bytes`: all that burstlab read and wrote on each target. `renamed` is the study's.
    """
    if not start < end:
        return {}
    snapshots = JobArchive(study, system, say, renamed).around(start, end, targets)
    loads = _by_job(snapshots, start, end, ours) if snapshots else {}
    if rest := [target for target in targets if target not in loads]:
        own = own_bytes if ours or own_bytes else dict.fromkeys(rest, 0)
        loads |= _in_total(Archive(study, system, say, renamed), rest, start, end, own)
    return {target: loads[target] for target in targets if target in loads}
