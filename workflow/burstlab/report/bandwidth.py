"""The write and read bandwidth for the first screen, from whatever the study has measured."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import pandas as pd

from burstlab.base.units import counted, format_rate, format_size, to_the_minute
from burstlab.bursts.instances import EQUIVALENT
from burstlab.bursts.selection import nominal_counts, speak_for_all, stand_ins
from burstlab.report.parts import Row, rows_of
from burstlab.stats.intervals import BANDWIDTH, MIN_JOBS

DIRECTIONS = ("write", "read")
_LATEST = 10
"""A long study's bandwidth is that of its latest jobs, since the earlier ones may be history."""
_MOST_BARS = 9
_LARGE_GAIN = 0.1

Tile = tuple[str, str, str]
"""A label, a number and a note."""


@dataclass(frozen=True)
class Result:
    direction: str
    """Empty where an imported probe's name does not say."""
    bytes_per_s: float
    what: str
    basis: str
    cached: bool = False
    gain: float = 0.0
    """What it is proven to gain without its stragglers."""


def _latest(rows: pd.DataFrame, noun: str) -> tuple[float, str]:
    """Return the median `bytes_per_s` of rows that are in the order of time, and its basis."""
    latest = rows.tail(_LATEST)
    basis = f"median of {len(latest)} {noun}s" if len(latest) > 1 else f"one {noun}"
    until = f" up to {rows['start'].iloc[-1][:10]}" if len(rows) > _LATEST else ""
    return latest["bytes_per_s"].median(), basis + until


def _of_instances(instances: pd.DataFrame) -> Iterator[Result]:
    """Yield the best setting at each number of processes."""
    timed = speak_for_all(instances) & (instances[BANDWIDTH] > 0)
    rows = instances[timed & (instances["experiment"] != "file_creation")]
    if rows.empty:
        return
    # Where clients or targets are stand-ins, an early finisher may only have taken others' share.
    gain = 0.0 if stand_ins(rows) else rows["gain_proven"]
    rows = rows.assign(writers=nominal_counts(rows["writers"]), gain_proven=gain)
    rows = rows[[*EQUIVALENT, "job", "start", BANDWIDTH, "gain_proven"]].sort_values("start")
    jobs = rows.groupby([*EQUIVALENT, "job"], dropna=False, as_index=False).agg(
        bytes_per_s=(BANDWIDTH, "median"), start=("start", "first"), gain=("gain_proven", "median")
    )
    jobs = jobs.sort_values("start")
    jobs["setting"] = jobs.groupby(EQUIVALENT, dropna=False).ngroup()
    jobs["jobs"] = jobs.groupby("setting")["job"].transform("size")
    # The best of many settings that each ran once would be a lucky job.
    most = jobs.groupby(["direction", "cached"])["jobs"].transform("max")
    jobs = jobs[jobs["jobs"] >= most.clip(upper=MIN_JOBS)]
    usual = jobs.groupby("setting").tail(_LATEST).groupby("setting")["bytes_per_s"].median()
    jobs = jobs.assign(usual=jobs["setting"].map(usual))
    for (direction, cached, writers), own in jobs.groupby(["direction", "cached", "writers"]):
        best = own[own["setting"] == own["setting"][own["usual"].idxmax()]]
        rate, basis = _latest(best, "job")
        who = "1 process" if writers == 1 else f"{writers:,} processes"
        size = format_size(best["burst_bytes"].iloc[0])
        gain = best["gain"].tail(_LATEST).median() if len(best) >= MIN_JOBS else 0.0
        yield Result(direction, rate, f"{who}, {size} each", basis, bool(cached), gain)


def _best_settings(tables: Mapping[str, pd.DataFrame], operation: str, column: str) -> list[Row]:
    """Return that of each workload, the slowest first, with words on `what` it is."""
    rows = [r for r in rows_of(tables, "workloads") if r["operation"] == operation and r[column]]
    several, best = len({row["system"] for row in rows}) > 1, {}
    for row in sorted(rows, key=lambda row: (min(row["jobs"], MIN_JOBS), row[column])):
        what = row["workload"] + (f" on {row['system']}" if several else "")
        best[what, row["cached"]] = row | {"what": what}
    return sorted(best.values(), key=lambda row: row[column])


def _of_workloads(tables: Mapping[str, pd.DataFrame]) -> Iterator[Result]:
    for direction in DIRECTIONS:
        for row in _best_settings(tables, direction, "bytes_per_s"):
            basis = counted(row["jobs"], "job")
            if row["bytes_per_s_low"] and row["bytes_per_s_high"]:
                ends = (format_rate(row[f"bytes_per_s_{end}"]) for end in ("low", "high"))
                basis += f", 95 % interval {' to '.join(ends)}"
            yield Result(direction, row["bytes_per_s"], row["what"], basis, bool(row["cached"]))


def _creations(tables: Mapping[str, pd.DataFrame]) -> list[Tile]:
    """A study of metadata alone has no bandwidth to show."""
    for row in _best_settings(tables, "create", "ops_per_s")[-1:]:
        note = f"{row['what']}; {counted(row['jobs'], 'job')}"
        return [("Creations a second", f"{row['ops_per_s']:,.0f}", note)]
    return []


def _of_triages(tables: Mapping[str, pd.DataFrame]) -> Iterator[Result]:
    for row in rows_of(tables, "triages")[-1:]:
        for direction in (own for own in DIRECTIONS if row[f"{own}_bytes_per_s"]):
            nodes, when = counted(row["nodes"], "node"), f"triage at {to_the_minute(row['start'])}"
            yield Result(direction, row[f"{direction}_bytes_per_s"], nodes, f"{when} UTC")


def _of_observations(tables: Mapping[str, pd.DataFrame]) -> Iterator[Result]:
    rows, series = tables["observations"].query("bytes_per_s > 0"), ["system", "probe"]
    stopped = tables["histories"][tables["histories"]["stopped"].eq(True)]
    rows = rows[~rows.set_index(series).index.isin(stopped.set_index(series).index)]
    rows = rows.sort_values("start")
    several = rows["system"].nunique() > 1
    for (system, probe), own in rows.groupby(["system", "probe"]):
        named = [direction for direction in DIRECTIONS if direction in probe.lower()]
        rate, basis = _latest(own, "result")
        what = f"{probe} on {system}" if several else probe
        direction = named[0] if len(named) == 1 else ""
        yield Result(direction, rate, what, basis, probe.endswith("_cached"))


def measured(tables: Mapping[str, pd.DataFrame]) -> list[Result]:
    return [*_of_workloads(tables), *_of_instances(tables["instances"])]


def tiles(results: list[Result], tables: Mapping[str, pd.DataFrame]) -> list[Tile]:
    """The highest bandwidth in each direction. One that a cache may explain comes last."""
    results = [*results, *_of_triages(tables)] or list(_of_observations(tables))
    if not results:
        return _creations(tables)
    shown = []
    for direction in DIRECTIONS if any(result.direction for result in results) else [""]:
        label = f"{direction} bandwidth".strip().capitalize()
        if own := [result for result in results if result.direction == direction]:
            best = max(own, key=lambda result: (not result.cached, result.bytes_per_s))
            note = f"{'Best measured: ' if len(own) > 1 else ''}{best.what}; {best.basis}"
            if best.gain > _LARGE_GAIN:
                note += f". Without stragglers, {format_rate(best.bytes_per_s * (1 + best.gain))}"
            doubt = " (may be a cache's)" if best.cached else ""
            shown.append((label + doubt, format_rate(best.bytes_per_s), note))
        else:
            shown.append((label, "", "Not measured"))
    return shown


def bars(results: list[Result]) -> list[Result]:
    """The results to draw, writes first. Those that a cache may explain come only on their own."""
    shown: list[Result] = []
    for direction in DIRECTIONS:
        own = [result for result in results if result.direction == direction]
        own = [result for result in own if not result.cached] or own
        room = _MOST_BARS - len(shown) if shown else _MOST_BARS // 2 + 1
        # Evenly spaced, with the first and the last.
        places = {round(n * (len(own) - 1) / (room - 1)) for n in range(room)}
        shown += [result for place, result in enumerate(own) if place in places]
    return shown if len(shown) > 1 else []
