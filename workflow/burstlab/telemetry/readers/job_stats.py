"""`lctl get_param obdfilter.*.job_stats mdt.*.job_stats` on Lustre's servers, once or repeated.

It looks like YAML, but several releases print what no YAML parser takes, and it is far too long
for one. Its `snapshot_time` is that of a job's latest request, and not that of the snapshot.
"""

import io
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from burstlab.base.errors import UserError
from burstlab.base.textfiles.text import check_names
from burstlab.base.units import some_of
from burstlab.telemetry.clock import EARLIEST_S, LATEST_S
from burstlab.telemetry.readers.reading import Reading
from burstlab.telemetry.snapshots import COUNT, LISTING, Snapshots

MARK = ".job_stats="
_TARGET = re.compile(r"(?:obdfilter|mdt)\.(\S+)-((?:OST|MDT)[0-9a-f]{4})\.job_stats=")
# clush and pdsh put the host before each line, and mix the hosts' lines. `lctl get_param -H` puts
# the parameter there. Lustre 2.15.0 and 2.15.1 put spaces before a time's colon.
_LINE = re.compile(
    r"""
    ^(?:(?P<host>[\w.-]++):[ ])?? [ \t]*+ (?P<parameter>\w[\w-]*+\.[^\s=]++=)? [ \t]*+
    (?:
        (?P<counter>\w++): [ \t]*+ \{
        (?:
            [ \t]*+ samples: [ \t]*+ (?P<samples>\d{1,20}), [^,\n{}]*+
            (?: ,[^,\n{}]*+ ,[^,\n{}]*+ ,[ \t]*+ sum: [ \t]*+ (?P<sum>\d{1,20})\b )?
            [^\n{}]*+ (?:\{[^\n{}]*+\}[ \t]*+)? \} [ \t]*+ $
        )?
        | (?P<clock>snapshot|start|elapsed)_time [ \t]*+ : [ \t]*+ (?P<time>\d{1,20}(?:\.\d+)?)
        | - [ \t]++ job_id: (?P<job>.*)
        | (?P<heading>job_stats:)
        | (?(parameter)|(?!))
    )
    .*+ \n*+
    """,
    re.MULTILINE | re.VERBOSE,
)
_FIRST, _LAST, _READ, _WRITTEN, _OPERATIONS = range(5)
_BYTES = {"read_bytes": _READ, "write_bytes": _WRITTEN}
_COUNTED_TWICE = {"read", "write", "rename_trylocks", "samedir_rename", "crossdir_rename"}
_COUNTED_TWICE |= {"parallel_rename_file", "parallel_rename_dir"}
"""These give the latency or the kind of requests that another line counts."""
_COLLECTING_S = 120
"""How long after its `BEGIN` a target may have been asked."""


@dataclass
class _Listing:
    filesystem: str
    target: str
    jobs: dict[str, list[float]] = field(default_factory=dict)
    job: list[float] | None = None
    """The one that is being read."""
    whole: bool = True
    time: float = math.nan
    live: bool = False

    @property
    def latest(self) -> float:
        """The time of the latest request; 0 if the server counts from its boot, or lists no job."""
        latest = max((job[_LAST] for job in self.jobs.values()), default=0)
        return latest if EARLIEST_S < latest < LATEST_S else 0


def without_zeros(lines: Iterable[bytes]) -> Iterator[bytes]:
    """Blank the counters that are zero, which are three quarters of the text."""
    return (b"\n" if b" 0, unit:" in line and line.endswith(b" }\n") else line for line in lines)


def thinned(content: bytes) -> bytes:
    """Return a file's content, with the same line numbers and less to hold and to parse."""
    return b"".join(without_zeros(io.BytesIO(content))) if MARK.encode() in content else content


@lru_cache(4096)
def _job_name(text: str) -> str:
    """Undo Lustre's quoting. What would upset a terminal or a sentence stays escaped."""
    name = text.strip()
    if len(name) > 1 and name[0] == name[-1] == '"':
        raw = re.sub(rb"\\x([0-9A-F]{2})", lambda code: bytes([int(code[1], 16)]), name.encode())
        name = raw[1:-1].decode(errors="backslashreplace")
    return "".join(c if c.isprintable() and c != '"' else f"\\x{ord(c):02x}" for c in name)


def _listings(text: str, start: int, end: int, cut_off: bool) -> list[_Listing]:
    listings: list[_Listing] = []
    current: dict[str | None, _Listing] = {}
    for line in _LINE.finditer(text, start, end):
        host, parameter, counter, samples, total, clock, time, name, heading = line.groups()
        listing = current.get(host)
        if parameter:
            if not (target := _TARGET.fullmatch(parameter)):
                current.pop(host, None)
                continue
            same = listing and (listing.filesystem, listing.target) == target.groups()
            if not (same and (counter or clock or name is not None)):
                listings.append(listing := _Listing(target[1], target[2]))
                current[host] = listing
        if listing is None or heading:  # In 2.17, a second reader puts the heading anywhere.
            continue
        if name is not None:
            listing.job = listing.jobs[_job_name(name)] = [math.nan, math.nan, 0, 0, 0]
        elif (job := listing.job) is None:
            listing.whole &= not (counter or clock)
        elif clock and clock != "elapsed":
            place = _LAST if clock == "snapshot" else _FIRST
            listing.whole &= math.isnan(job[place])  # Otherwise a job's first line is lost.
            job[place] = float(time)
        elif counter and not samples:
            listing.whole = False
        elif counter and counter not in _COUNTED_TWICE:
            job[_OPERATIONS] += int(samples)
            if total and counter in _BYTES:
                job[_BYTES[counter]] = int(total)
    for listing in current.values() if cut_off else ():
        listing.whole = False
    for listing in listings:
        listing.whole &= not any(math.isnan(job[_LAST]) for job in listing.jobs.values())
    return listings


def _snapshots(listings: list[_Listing]) -> Iterator[list[_Listing]]:
    """Split where a target comes again."""
    snapshot: dict[tuple[str, str], _Listing] = {}
    for listing in listings:
        if (key := (listing.filesystem, listing.target)) in snapshot:
            yield list(snapshot.values())
            snapshot = {}
        snapshot[key] = listing
    if snapshot:
        yield list(snapshot.values())


def _date(reading: Reading, listings: list[_Listing], begun: float | None, within_s: float) -> None:
    """Give each listing the latest time at which its counts are known to have held."""
    snapshots = list(_snapshots(listings))
    following: dict[tuple[str, str], float] = {}
    for snapshot in reversed(snapshots):
        whole = [listing for listing in snapshot if listing.whole]
        live = {listing.filesystem for listing in whole if listing.jobs}
        stamp = begun if snapshot is snapshots[0] else None
        latest = max((listing.latest for listing in whole), default=0)
        if stamp is None and not latest and (live or reading.time) and len(snapshots) == 1:
            stamp = reading.dated(None)
        for listing in whole:
            key, own = (listing.filesystem, listing.target), listing.latest
            if stamp is not None:
                time = own if stamp < own <= stamp + within_s else stamp
            else:  # Servers' logs that were joined end to end meet in what looks like one snapshot.
                time = latest if latest <= following.get(key, math.inf) else own
            if time:
                listing.time = following[key] = round(time, 3)
            listing.live = listing.filesystem in live


def _gathered(filesystem: str, listings: list[_Listing]) -> Snapshots:
    listings = list({(own.target, own.time): own for own in listings}.values())
    targets = {name: at for at, name in enumerate(sorted({own.target for own in listings}))}
    jobs: dict[str, int] = {}
    counts = [
        (place, jobs.setdefault(name, len(jobs)), *job)
        for place, listing in enumerate(listings)
        for name, job in listing.jobs.items()
    ]
    rows = np.array([(own.time, targets[own.target], own.live) for own in listings], LISTING)
    return Snapshots(filesystem, list(targets), list(jobs), rows, np.array(counts, COUNT))


def read(
    reading: Reading, text: str, within_s: float = _COLLECTING_S, cut_off: bool = False
) -> list[Snapshots]:
    """Return each file system's snapshots. `cut_off` says that no server may have finished."""
    # An editor or a shell may have taken the last line end off.
    torn = not text.rstrip(" \t").endswith(("\n", "}", "job_stats:"))
    torn &= not text.startswith("BEGIN", text.rfind("\n") + 1)
    listings = []
    for begun, start, end in reading.captures(text):
        own = _listings(text, start, end, end == len(text) and (cut_off or torn))
        _date(reading, own, begun, within_s)
        listings += own
    if broken := sorted({listing.target for listing in listings if not listing.whole}):
        reading.say(f"{reading.path}: left out a list of {some_of(broken, 3)} that is not whole")
    undated = [own for own in listings if own.whole and own.jobs and math.isnan(own.time)]
    if undated:
        fix = "put a line `BEGIN <seconds since 1970>` before each snapshot"
        raise UserError(f"{reading.path} has times that count from a server's boot; {fix}")
    if listings and not any(listing.jobs for listing in listings):
        reading.say(f"{reading.path} lists no job; check that the clients have a `jobid_var`")
    dated = [listing for listing in listings if not math.isnan(listing.time)]
    every = [
        _gathered(name, [listing for listing in dated if listing.filesystem == name])
        for name in sorted({listing.filesystem for listing in dated})
    ]
    for snapshots in every:
        check_names(reading.path, [snapshots.filesystem, *snapshots.jobs])
    return every
