"""The advice for one job, in words."""

from collections import defaultdict
from collections.abc import Callable, Iterator

import pandas as pd

from burstlab.base import units
from burstlab.base.units import capitalised, counted, format_seconds, format_size, listed, percent
from burstlab.bursts.selection import stand_ins
from burstlab.config.model import Clients
from burstlab.stats.intervals import MIN_JOBS
from burstlab.topics.darshan.costs import Cost
from burstlab.topics.darshan.mail import weightiest_first
from burstlab.topics.darshan.mail_points import point
from burstlab.topics.darshan.one_job import Job
from burstlab.topics.darshan.one_job_gains import Change, Outcome, Sweeps
from burstlab.topics.darshan.parts import Part
from burstlab.topics.darshan.patterns import harms_in
from burstlab.topics.darshan.settings import Harms

_HEADINGS = {
    Outcome.GAIN: "Change",
    Outcome.OPEN: "Not settled",
    Outcome.NO_GAIN: "No need to change",
    Outcome.UNKNOWN: "Not known",
}
_MOST_LISTED = 5

Alike = list[Change]
"""The same advice for several sets of files, the slowest first."""


def _seconds(changes: Alike) -> float:
    return sum(change.seconds for change in changes)


def _saved(changes: Alike, bound: str = "share") -> float:
    return float(sum(change.seconds * getattr(change.cost, bound) for change in changes))


def grouped(changes: list[Change], least_s: float) -> dict[Outcome, list[Alike]]:
    """Join like advice, and leave out what concerns less than `least_s`. Largest first."""
    alike = defaultdict(list)
    for change in sorted(changes, key=lambda change: -change.seconds):
        unknown = change.outcome == Outcome.UNKNOWN
        alike[change.outcome, change.subject if unknown else change.action].append(change)
    by_outcome: dict[Outcome, list[Alike]] = {outcome: [] for outcome in _HEADINGS}
    for (outcome, _), own in alike.items():
        if _seconds(own) >= least_s:
            by_outcome[outcome].append(own)
    for outcome, lists in by_outcome.items():
        lists.sort(key=_saved if outcome == Outcome.GAIN else _seconds, reverse=True)
    return by_outcome


def introduction(job: Job) -> str:
    row = job.row
    nodes = "" if pd.isna(row.nodes) else f" on {counted(int(row.nodes), 'node')}"
    in_io = format_seconds(min(row.time_slowest_s, row.run_s or row.time_slowest_s))
    return (
        f"{row.executable or 'A program'}, job {row.job} of {units.format_date(row.start)}: "
        f"{counted(row.nprocs, 'rank')}{nodes} for {format_seconds(row.run_s)}. It wrote "
        f"{format_size(row.bytes_written)} and read {format_size(row.bytes_read)}, and its slowest "
        f"rank spent {in_io} on that."
    )


def _gain(changes: Alike, run_s: float) -> str:
    saved, low, high = (_saved(changes, bound) for bound in ("share", "low", "high"))
    interval = f"95 % interval {format_seconds(low)} to {format_seconds(high)}"
    of_run = f", or {percent(min(saved / run_s, 1))} of the run" if run_s else ""
    return f"{format_seconds(saved)} ({interval}){of_run}"


def answer(job: Job, advice: dict[Outcome, list[Alike]], system: str, least_s: float) -> str:
    if gains := advice[Outcome.GAIN]:
        return f"On {system}, {gains[0][0].action}. That saves {_gain(gains[0], job.row.run_s)}."
    if not job.row.bytes_written + job.row.bytes_read:
        return "No advice: the log has no reads or writes of files."
    if job.groups.empty:
        return f"No advice: none of its files is known to be on {system}."
    if not job.written:
        return f"No gain to show: it wrote nothing on {system}, and gains are only for writing."
    if advice[Outcome.OPEN] or advice[Outcome.UNKNOWN]:
        return f"No change is shown to help on {system}, but not all could be judged."
    if advice[Outcome.NO_GAIN]:
        return f"Keep its writing as it is: no change that was measured on {system} would help."
    writing_s = sum(files.group.write_s + files.group.meta_s for files in job.written)
    if writing_s < least_s and job.row.status != "partial":
        return f"Its writing on {system} took {format_seconds(writing_s)}: there is little to gain."
    return f"No advice: its time on {system} is spread over many kinds of files, or went unlogged."


def _entry(changes: Alike, run_s: float, command: Callable[[Change], str]) -> Iterator[str]:
    first = changes[0]
    action, subject = capitalised(first.action), capitalised(first.subject)
    if first.outcome == Outcome.GAIN:
        yield f"- {action}: saves {_gain(changes, run_s)}."
    elif first.outcome == Outcome.OPEN:
        yield f"- {action}: may save {_gain(changes, run_s)}. More runs of the probes would tell."
    elif first.outcome == Outcome.NO_GAIN:
        yield f"- {subject}: a change would save {format_seconds(_saved(changes, 'high'))} at most."
    else:
        yield f"- {subject}: {first.cost.basis}."
    others = sum(change.files.group.files for change in changes[1:])
    more = f", and to {counted(others, 'other file')}" if others else ""
    yield f"  Now: {format_seconds(_seconds(changes))} for {first.files.in_words()}{more}."
    if first.outcome != Outcome.UNKNOWN:
        yield f"  From {first.cost.basis}. {first.remark}".rstrip()
    if first.outcome == Outcome.GAIN and (line := command(first)):
        yield f"  Write only these files to a new folder: {line}"


def sections(
    advice: dict[Outcome, list[Alike]], run_s: float, command: Callable[[Change], str]
) -> Iterator[str]:
    for outcome, lists in advice.items():
        if lists:
            yield f"\n{_HEADINGS[outcome]}"
        for changes in lists[:_MOST_LISTED]:
            yield from _entry(changes, run_s, command)
        if len(lists) > _MOST_LISTED:
            yield f"- And {len(lists) - _MOST_LISTED} smaller ones."


def _values(key: str, values: list[int]) -> str:
    sizes = "size" in key
    words = [format_size(n).replace(" ", "") if sizes else str(n) for n in sorted(set(values))]
    return words[0] if key in ("burst_size", "file_size") else f"[{', '.join(words)}]"


def to_measure(advice: dict[Outcome, list[Alike]], clients: Clients) -> Iterator[str]:
    """The part of a config that would measure what is not known."""
    sweeps: Sweeps = defaultdict(lambda: defaultdict(list))
    for changes in advice[Outcome.UNKNOWN][:_MOST_LISTED]:
        for experiment, settings in changes[0].to_measure.items():
            for key, values in settings.items():
                sweeps[experiment][key] += values
    if not sweeps:
        return

    def most(*keys: str) -> int:
        return max(
            (n for own in sweeps.values() for key in keys for n in own.get(key, ())), default=0
        )

    needed = {"nodes": most("clients", "pairs")}
    needed["processes_per_node"] = most("files_per_node", "processes")
    steps = [
        f"set `clients.{key}` to {n}" for key, n in needed.items() if n > getattr(clients, key)
    ]
    steps = ["add this to `experiments` in the config", *steps, f"run {MIN_JOBS} jobs or more"]
    yield f"\nTo measure what is missing, {listed(steps)}. `burstlab plan` shows the cost.\n"
    for experiment, settings in sweeps.items():
        yield f"  {experiment}:"
        yield from (f"    {key}: {_values(key, values)}" for key, values in settings.items())


def _on_reading(job: Job, settings: Harms, least_s: float) -> Iterator[str]:
    parts = [
        Part(harm, group, timer, group.read_s, Cost())
        for group in job.groups.itertuples()
        for harm, timer in harms_in(job.row, group, settings)
        if timer == "read_s"
    ]
    for own in weightiest_first(parts):
        if sum(part.seconds for part in own) >= least_s:
            yield point(job.row, own)


def notes(
    job: Job, advice: dict[Outcome, list[Alike]], writes: pd.DataFrame, settings: Harms
) -> Iterator[str]:
    """`writes` are the study's instances."""
    gains, row = advice[Outcome.GAIN], job.row
    least_s = job.least_s(settings)
    if len(gains) > 1:
        yield "The changes overlap, so their gains do not add up."
    if any(changes[0].striping for changes in gains):
        yield "A plain striping replaces a progressive default (PFL) for all files in its folder."
    if any(advice[outcome] for outcome in _HEADINGS if outcome != Outcome.UNKNOWN):
        days = " to ".join(dict.fromkeys(day[:10] for day in writes["start"].agg(["min", "max"])))
        yield (
            f"A gain is the job's own time, times the share that probes saved ({days}). The "
            "interval is the probes', and leaves out how the job differs from them."
        )
        if emulated := stand_ins(writes):
            yield f"In the probes, {listed(emulated)}."
    if (read_s := job.groups["read_s"].sum()) >= least_s and read_s:
        yield f"Reading took {format_seconds(read_s)}, and no gain is worked out for it."
        yield from _on_reading(job, settings, least_s)
    unwritten = job.groups[job.groups["bytes"] == 0]
    if (meta_s := unwritten["meta_s"].sum()) >= least_s and meta_s:
        yield f"Opening unwritten files took {format_seconds(meta_s)}, and is not judged."
    away = job.elsewhere.groupby("mount")[["read_s", "write_s", "meta_s"]].sum().sum(axis=1)
    for mount, seconds in away.nlargest(3).items():
        if seconds >= least_s or job.groups.empty:
            how = f" If that is this file system, add `--mount {mount}`." if mount else ""
            place = mount or "no known mount point"
            yield f"Files under {place} took {format_seconds(seconds)}, and are not judged.{how}"
    if row.status == "partial":
        yield (
            f"The log is partial ({row.partial}): Darshan ran out of memory and missed files. "
            "Raise DARSHAN_MODMEM."
        )
