"""One harm in a mail: what the job did, in its own numbers, and what to try."""

import math
from typing import Any

from burstlab.base.units import MIB, counted, format_rate, format_seconds, format_size
from burstlab.topics.darshan.parts import OTHER_RANKS, Part
from burstlab.topics.darshan.patterns import is_too_wide, through_mpiio

_USUAL_STRIPES, _MOST_STRIPES, _WRITERS_A_STRIPE = 8, 64, 64


def _some(number: float, noun: str) -> str:
    return f"one {noun}" if number == 1 else counted(int(number), noun)


def _processes(number: float) -> str:
    return "one process" if number <= 1 else f"{number:,.0f} processes"


class _Seen:
    """The files in which a job met one harm. `first` is their weightiest group."""

    def __init__(self, job: Any, parts: list[Part], place: str) -> None:
        self.job, self.parts, self.first = job, parts, parts[0].group
        self.seconds = sum(part.seconds for part in parts)
        self.took = format_seconds(self.seconds)
        self._groups = list({part.group.Index: part.group for part in parts}.values())
        here = sum(part.seconds for part in parts if part.group.mount == self.first.mount)
        alone = all(group.mount == self.first.mount for group in self._groups)
        mostly = f" (most of the time{place})" if place and here > self.seconds / 2 else ""
        self.files = _some(self.total("files"), "file") + (place if alone else mostly)
        self.about = "about " if self.first.from_means else ""

    def total(self, column: str) -> float:
        return float(sum(getattr(group, column) for group in self._groups))

    def size(self, column: str = "bytes") -> str:
        return (self.about if column == "bytes_read" else "") + format_size(self.total(column))

    def calls(self, column: str, size: str) -> str:
        each = self.total(size) / self.total(column)
        mean = _some(round(each), "byte") if each < 1024 else format_size(each)
        return f"{self.about}{self.total(column):,.0f} calls of {mean} on average"

    def better(self, column: str) -> int:
        """Return that of the way which the probes found better, or 0."""
        compared = self.parts[0].cost.compared
        return int(compared.better[column].iloc[0]) if compared else 0


def _small_bursts(seen: _Seen) -> str:
    each, better = (
        format_size(seen.total("bytes") / seen.total("bursts")),
        seen.better("burst_bytes"),
    )
    return (
        f"It wrote {seen.size()} to {seen.files} in {seen.total('bursts'):,.0f} portions of {each} "
        f"on average, each to a new file or followed by a sync (fsync). That took {seen.took}. "
        f"Could each process collect {format_size(better) if better else 'more data'} before it "
        "syncs or starts a new file?"
    )


def _small_writes(seen: _Seen) -> str:
    how = "collective MPI-IO calls such as MPI_File_write_all" if through_mpiio(seen.job) else ""
    return (
        f"It wrote {seen.size()} to {seen.files} in {seen.calls('writes', 'bytes')}, which took "
        f"{seen.took}. Fewer, larger writes are usually faster. Could it write 1 MiB or more at a "
        f"time, for example with {how or 'a larger buffer'}?"
    )


def _write_sharing(seen: _Seen) -> str:
    instead = "a file for each node"
    if seen.job.nodes == 1:
        instead = "a file for each process"
    elif not through_mpiio(seen.job):
        instead += ", or collective MPI-IO"
    return (
        f"It wrote {seen.size()} to {seen.files}, with {_processes(seen.first.writers_per_file)} "
        f"writing to the same file. That took {seen.took}. Processes that share a file can hold "
        f"each other up. If the program allows it, it is worth trying {instead}."
    )


def _stripe_count(seen: _Seen) -> str:
    group = seen.first
    count = min(max(_USUAL_STRIPES, 2 * group.stripe_count), _MOST_STRIPES)
    count = max(count, math.ceil(group.writers_per_file / _WRITERS_A_STRIPE))
    fault = "which limits how fast a large file can be written"
    if is_too_wide(group):
        count, fault = 1, "which only adds work for files that small"
    return (
        f"It wrote {seen.size()} to {seen.files} in {seen.took}. A file of "
        f"{format_size(group.bytes / group.files)} was stored on "
        f"{'only ' if count > 1 else ''}{_some(group.stripe_count, 'storage target')} (its "
        f"stripe count), {fault}. Please try `lfs setstripe -c "
        f"{seen.better('stripe_count') or count} DIRECTORY` on a new directory for these files. "
        "That needs no change to the program."
    )


def _one_rank(seen: _Seen) -> str:
    ways = {"write_s": ("wrote", "bytes"), "read_s": ("read", "bytes_read")}
    done = []
    for timer, (verb, column) in ways.items():
        own = [part for part in seen.parts if part.timer == timer]
        if (seconds := sum(part.seconds for part in own)) > seen.seconds / 20:
            size = format_size(sum(getattr(part.group, column) for part in own))
            about = seen.about if timer == "read_s" else ""
            done.append(f"{verb} {about}{size} in {format_seconds(seconds)}")
    advice = "Could several processes, on different nodes, each take a part of the data?"
    if seen.job.nodes == 1:
        advice = "Could several processes each take a part of the data?"
    if through_mpiio(seen.job):
        advice = "The program uses MPI-IO, which may choose the writers itself. "
        advice += (
            "On this kind of file system it often takes one for each storage target of the file, "
            "so a higher stripe count is the first thing to try."
            if seen.first.stripe_count == 1
            else "The MPI-IO hint cb_nodes asks for more of them."
        )
    return (
        f"One of its {seen.job.nprocs:,} processes moved nearly all the data: it "
        f"{' and '.join(done)}, and the others probably waited. {advice}"
    )


def _metadata(seen: _Seen) -> str:
    advice = (
        "Could it keep files open between uses, and open a file only in the processes that need "
        "it? Closing can also include waiting for written data to be stored."
    )
    if seen.total("files") >= max(8 * seen.job.nprocs, 100):
        advice = "Could it use fewer, larger files, or look at each less often?"
    steps = "opening, closing, seeking in and looking up"
    spent = f"It spent {seen.took} on {steps} {seen.files}"
    if any(part.timer == OTHER_RANKS for part in seen.parts):
        spent = f"On average, each of its processes spent {seen.took} on {steps} files"
    return f"{spent}, as opposed to reading or writing. {advice}"


def _small_reads(seen: _Seen) -> str:
    shared = seen.first.readers > seen.first.files
    once = " If all processes need the same data, one could read it and pass it on." * shared
    return (
        f"It read {seen.size('bytes_read')} from {seen.files} in "
        f"{seen.calls('reads', 'bytes_read')}, which took {seen.took}. Fewer, larger reads are "
        f"usually faster. Could it read 1 MiB or more at a time, or a whole file at once?{once}"
    )


def _read_before_write(seen: _Seen) -> str:
    given, written = seen.job.mpiio_bytes_written, seen.job.posix_bytes_written
    more = f" The program itself asked to write only {format_size(given)}." * (
        written > 1.2 * given
    )
    return (
        f"While writing {seen.size()} to {seen.files}, it also made {seen.about}"
        f"{seen.total('reads'):,.0f} reads there, which took {seen.took}.{more} It looks as if the "
        "MPI-IO library reads each block before it writes it (data sieving), as it does when the "
        "writes leave gaps. Could the program write without gaps? If not, try the MPI-IO hints "
        "romio_ds_write=disable and, on Lustre, romio_lustre_ds_in_coll=disable, and compare: "
        "they can also make it slower."
    )


def _reading(seen: _Seen) -> str:
    rate = format_rate(seen.total("bytes_read") / seen.seconds)
    by = "" if seen.first.from_means else f" with {_processes(seen.first.readers)}"
    return f"It read {seen.size('bytes_read')} from {seen.files}{by} in {seen.took}, at {rate}"


def _slow_reads(seen: _Seen) -> str:
    group = seen.first
    if group.bytes_read < MIB * group.files:
        advice = (
            "The files are small, so most of that is waiting for each one. Could they be packed "
            "into a few large files, or be read once and kept in memory?"
        )
    elif 0 < group.stripe_count * group.files < min(group.readers, _USUAL_STRIPES):
        advice = (
            f"The data lies on only {_some(group.stripe_count, 'storage target')} a file. A "
            "copy in a directory with `lfs setstripe -c 8 DIRECTORY` may read faster."
        )
    elif seen.job.mpiio_bytes_read >= group.bytes_read / 2 and group.readers < seen.job.nodes:
        advice = (
            "MPI-IO read through fewer processes than the job had nodes. The hint cb_nodes asks "
            "for more, and the file may then need a higher stripe count (`lfs setstripe -c`) too."
        )
    else:
        advice = (
            "Our statistics do not show why, and the cause may be on our side, such as a busy "
            "file system. If it is always this slow, it may help to read large pieces in order, "
            "to read from more nodes at once, or to keep data that is needed again in memory."
        )
    return f"{_reading(seen)}{' in all' * (group.readers > 1)}, which is slow. {advice}"


def _long_reads(seen: _Seen) -> str:
    return (
        f"{_reading(seen)}. We see nothing wrong in how it reads, but reading is a large part of "
        "the run. If the program waits for this data, could it read less, keep what it needs "
        "again in memory or on the node, or read ahead while it computes?"
    )


_POINTS = {
    "small_bursts": _small_bursts,
    "write_sharing": _write_sharing,
    "stripe_count": _stripe_count,
    "one_rank": _one_rank,
    "metadata": _metadata,
    "small_writes": _small_writes,
    "small_reads": _small_reads,
    "read_before_write": _read_before_write,
    "slow_reads": _slow_reads,
    "long_reads": _long_reads,
}


def point(job: Any, parts: list[Part], place: str = "") -> str:
    """`parts` are of one harm, the largest first. `place` says where the first one's files are."""
    return _POINTS[parts[0].harm](_Seen(job, parts, place))
