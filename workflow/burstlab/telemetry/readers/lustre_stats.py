"""`lctl get_param obdfilter.*.stats mdt.*.md_stats` on Lustre's servers, repeated over time."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain

import pandas as pd

from burstlab.telemetry.clock import EARLIEST_S, LATEST_S
from burstlab.telemetry.readers.reading import Reading
from burstlab.telemetry.series import Series, make_series

SOURCE = "Lustre stats"
_TARGET = r"(?:obdfilter\.(\S+)-(OST[0-9a-f]{4})\.stats|mdt\.(\S+)-(MDT[0-9a-f]{4})\.md_stats)="
MARK = re.compile(_TARGET)
# clush and pdsh put the host before each line, and mix the hosts' lines.
_LINE = re.compile(
    r"^(?:(?P<host>[\w.-]+): )?[ \t]*(?:(?P<parameter>\w[\w-]*\.\S+=)"
    r"|(?P<name>snapshot_time|start_time|read_bytes|write_bytes|open|getattr)[ \t]+(?P<rest>.*))",
    re.MULTILINE,
)
_COUNTS = re.compile(r"(\d+) samples \[\w+\](?: +\d+ +\d+ +(\d+))?")
_TIME = re.compile(r"\d+\.\d+")
_DATA = {"read_bytes": ("read_ops", "bytes_read"), "write_bytes": ("write_ops", "bytes_written")}
_METRICS: dict[str, Mapping[str, tuple[str, ...]]] = {
    "OST": _DATA,
    "MDT": {"open": ("opens",), "getattr": ("stats",), **_DATA},
}
"""For each line, what its number of samples is, and what their sum."""
DATA_METRICS = tuple(chain(*_DATA.values()))
"""An MDT has these too, if files keep their data on it."""
_RECENT_S = 3600


@dataclass
class _Snapshot:
    filesystem: str
    target: str
    lines: dict[str, re.Match[str]] = field(default_factory=dict)
    cut_off: bool = False


def _snapshots(text: str, start: int, end: int) -> Iterator[_Snapshot]:
    current: dict[str | None, _Snapshot] = {}
    for line in _LINE.finditer(text, start, end):
        host = line["host"]
        if line["parameter"]:
            if host in current:
                yield current.pop(host)
            if target := MARK.fullmatch(line["parameter"]):
                current[host] = _Snapshot(target[1] or target[3], target[2] or target[4])
        elif host in current:
            current[host].lines.setdefault(line["name"], line)
    for snapshot in current.values():
        snapshot.cut_off = end == len(text) and not text.endswith("\n")
        yield snapshot


def _counts(reading: Reading, snapshot: _Snapshot) -> dict[str, float]:
    counts: dict[str, float] = {}
    if snapshot.cut_off:
        reading.say(f"{reading.path}: its last line has no end, so the last counts are left out")
    for name, metrics in _METRICS[snapshot.target[:3]].items():
        line = snapshot.lines.get(name)
        if snapshot.cut_off and (not line or line.end() == len(line.string)):
            counts |= dict.fromkeys(metrics, math.nan)
        elif not line:  # Lustre prints no line for a counter that is still zero.
            counts |= dict.fromkeys(metrics, 0.0)
        elif (match := _COUNTS.match(line["rest"])) and match[len(metrics)]:
            counts |= dict(zip(metrics, map(float, match.groups()), strict=False))
        elif match and snapshot.target.startswith("MDT"):  # Before 2.14 it counts only requests.
            counts |= dict(zip(metrics, (float(match[1]), math.nan), strict=True))
            reading.say(
                f"{reading.path}: {snapshot.target} holds data, and does not count its bytes"
            )
        else:
            problem = f"`{name}` lacks its counts; remove the snapshot that it is in"
            raise reading.error(line.string, line.start(), problem)
    return counts


def _time(snapshot: _Snapshot, name: str) -> float:
    match = _TIME.match(snapshot.lines[name]["rest"]) if name in snapshot.lines else None
    return float(match[0]) if match else math.nan


def _rows(reading: Reading, snapshot: _Snapshot, begun: float | None) -> list[dict[str, object]]:
    time = _time(snapshot, "snapshot_time")
    age = time - _time(snapshot, "start_time")
    if math.isnan(time):
        return []
    if not EARLIEST_S < time < LATEST_S:  # Some releases give the seconds since boot.
        time = reading.dated(begun)
    place = {"filesystem": snapshot.filesystem, "part": snapshot.target}
    rows: list[dict[str, object]] = [{**place, "time": time, **_counts(reading, snapshot)}]
    # A counter that was cleared may have passed its old value by now, so the moment is marked.
    if 0 < age < _RECENT_S:
        rows.append({**place, "time": time - age})
    return rows


def read(reading: Reading, text: str) -> list[Series]:
    rows, series = [], []
    for begun, start, end in reading.captures(text):
        for snapshot in _snapshots(text, start, end):
            rows += _rows(reading, snapshot, begun)
    if not rows:
        return []
    frame = pd.DataFrame(rows)
    frame = frame.reindex(columns=["filesystem", "part", "time", *DATA_METRICS, "opens", "stats"])
    for name, own in frame.groupby("filesystem"):
        is_mdt = own["part"].str.startswith("MDT")
        # Otherwise a gap in the log of an MDT without data would be one in the bytes.
        has_data = (own[["read_ops", "write_ops"]] > 0).any(axis=1).groupby(own["part"])
        for metric in (*DATA_METRICS, "opens", "stats"):
            counts = ~is_mdt | has_data.transform("any") if metric in DATA_METRICS else is_mdt
            series += make_series(SOURCE, metric, "counter", own[counts], name)
    return series
