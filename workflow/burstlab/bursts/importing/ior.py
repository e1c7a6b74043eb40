"""IOR's results as rows of the pair table. IOR names no host and no target, so neither do they."""

import contextlib
import hashlib
import math
import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from burstlab.base.errors import Say, UserError
from burstlab.base.textfiles.text import check_names
from burstlab.base.units import KIB, MIB, some_of
from burstlab.bursts.importing.ior_files import Files
from burstlab.bursts.importing.ior_output import RankTimes, Result, parse_results
from burstlab.bursts.importing.rows import Source
from burstlab.design.base import describe
from burstlab.formats.sample import FAILED, OK

_ROUNDING_S = 6e-5
"""JSON and CSV have four decimals."""


def _count(result: Result, *keys: str) -> int:
    """Return the number under the first of `keys` that has one; 0 if IOR did not say."""
    matches = (re.match(r"\d+", result.options.get(key, "")) for key in keys)
    return next((int(match[0]) for match in matches if match), 0)


def _nodes(result: Result) -> int:
    older = re.fullmatch(r"(\d+) \((\d+) per node\)", result.options.get("clients", ""))
    return -(-int(older[1]) // max(int(older[2]), 1)) if older else _count(result, "nodes")


def _setting(result: Result) -> dict[str, object]:
    options, command = result.options, _command(result)
    direct = bool(re.search(r"\s(-B|--posix\.odirect)\b|(?i:useO_DIRECT)=1", command))
    asked = re.search(r"\s-[CEFkKmrRwWgGvcuz]*[eY]|fsync\w*=1", command)
    synced = _count(result, "fsync") or _count(result, "fsyncperwrite") or asked or direct
    return {
        "api": (options.get("api") or "unknown").split()[0],
        "access": options.get("access", "unknown"),
        "type": options.get("type", "unknown"),
        "nodes": _nodes(result) or "unknown",
        "transfer_bytes": round(result.numbers.get("xferkib", 0) * KIB),
        "segments": _count(result, "segments", "segmentcount") or "unknown",
        "order": options.get("ordering in a file", "unknown").split(" ")[0],
        "fsync": "yes" if synced else "no" if command else "unknown",
        "direct": direct,
    }


def _moved(result: Result, tasks: int) -> tuple[int, bool]:
    """All ranks' bytes, and whether each moved the same. A stonewall stops them anywhere."""
    numbers = result.numbers
    block = round(numbers["blockkib"] * KIB) * tasks
    reported = numbers["bwmib"] * MIB * numbers["totaltime"]
    segments = _count(result, "segments", "segmentcount") or max(round(reported / block), 1)
    slack = numbers["bwmib"] * MIB * _ROUNDING_S + 0.01 * reported
    if result.moved_bytes:
        return result.moved_bytes, result.moved_bytes == block * segments
    whole = abs(reported - block * segments) <= slack
    return (block * segments if whole else round(reported)), whole


def _seconds(result: Result, moved: int) -> float:
    """Return the time less opening and closing. If it is short, `iops` has more digits."""
    numbers = result.numbers
    if numbers["wrrdtime"] < 0.1 and numbers.get("iops", 0) > 0:
        seconds = moved / (numbers["xferkib"] * KIB) / numbers["iops"]
        if abs(seconds - numbers["wrrdtime"]) <= _ROUNDING_S:
            return seconds
    return numbers["wrrdtime"] or moved / (numbers["bwmib"] * MIB)


def misfit(wholes: Sequence[float], slowest: Sequence[float]) -> float:
    """How far the ranks' times are from being of the same start of IOR; infinite if they cannot be.

    IOR's own time runs from the first rank's start to the last one's end, so none is longer.
    """
    gaps = np.subtract(wholes, slowest)
    if (gaps < -0.005 * np.array(wholes) - _ROUNDING_S).any():
        return math.inf
    return float(np.abs(gaps).sum() / (sum(wholes) or 1))


def _misfit(results: Sequence[Result], ranks: Sequence[RankTimes]) -> float:
    finished = [result for result in results if result.numbers]
    shapes = [(result.direction, _count(result, "tasks", "clients")) for result in finished]
    if shapes != [(times.direction, len(times.seconds)) for times in ranks]:
        return math.inf
    wholes = [result.numbers["wrrdtime"] for result in finished]
    return misfit(wholes, [max(times.seconds) for times in ranks])


def _bursts(path: Path, result: Result, times: RankTimes | None) -> Iterator[dict[str, Any]]:
    """A row for each rank where their times and bytes are known, else one for all of them."""
    if not (tasks := _count(result, "tasks", "clients", "numtasks")):
        raise UserError(f"{path}, line {result.line}: nothing above says how many tasks there were")
    setting = _setting(result)
    check_names(f"{path}, line {result.line}", [describe(**setting)])
    reordering = result.options.get("ordering inter file", "no tasks")
    rereads = _nodes(result) < 2 or "no tasks" in reordering
    row = {
        **{"line": result.line, "direction": result.direction, "status": OK, "client": -1},
        **{"writers": tasks, "nodes": _nodes(result), "stripe_count": 0, "rank": -1},
        **{name: setting[name] for name in ("transfer_bytes", "direct")},
        "setting": describe(**setting),
        "shared": "shared" in str(setting["access"]),
        "default_layout": True,
        "cached": not setting["direct"]
        and (rereads if result.direction == "read" else setting["fsync"] != "yes"),
    }
    if result.failure:  # IOR does not say which rank it was, and goes on as if all were well.
        yield {**row, "status": FAILED, "errno": result.errno, "bytes": 0, "seconds": 0.0}
        return
    moved, even = _moved(result, tasks)
    if times and even:
        for rank, seconds in enumerate(times.seconds):
            yield {**row, "rank": rank, "bytes": moved // tasks, "seconds": seconds}
    else:
        seconds = _seconds(result, moved)
        yield {**row, "bytes": moved, "size_bytes": moved // tasks, "seconds": seconds}


def _began(result: Result, timezone: str) -> float | None:
    for key in ("starttime", "began"):
        with contextlib.suppress(ValueError):
            moment = datetime.strptime(result.options.get(key, ""), "%a %b %d %H:%M:%S %Y")
            return moment.replace(tzinfo=ZoneInfo(timezone)).timestamp()
    return None


def _name(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def _alone(path: Path, phases: list[RankTimes]) -> pd.DataFrame:
    """Return the rows of a per-rank file that has no summary."""
    clock, rows = path.stat().st_mtime - sum(max(times.seconds) for times in phases), []
    for instance, times in enumerate(phases):
        phase = {"instance": instance, "start": clock, "direction": times.direction}
        for rank, seconds in enumerate(times.seconds):
            own = {"line": times.line + rank, "rank": rank, "seconds": seconds}
            rows.append({**phase, **own, "bytes": times.mean_bytes})
        clock += max(times.seconds)
    table = pd.DataFrame(rows).assign(run=_name(phases[0].seconds), status=OK, undated=True)
    return table.assign(client=-1, stripe_count=0, cached=True, setting="fsync=unknown")


def _invocation(
    path: Path, results: list[Result], ranks: list[RankTimes], timezone: str
) -> pd.DataFrame:
    times, rows = iter(ranks), []
    clock = path.stat().st_mtime - sum(result.numbers.get("totaltime", 0) for result in results)
    test = None
    for instance, result in enumerate(results):
        # IOR dates a test, and its iterations follow each other from there.
        if (began := _began(result, timezone)) and began != test:
            clock = test = began
        bursts = _bursts(path, result, next(times, None) if result.numbers else None)
        rows += [{**burst, "instance": instance, "start": clock} for burst in bursts]
        clock += result.numbers.get("totaltime", 0)
    first = results[0]
    name = _name(first.options.get("began"), sorted(first.numbers.items()), first.failure)
    return pd.DataFrame(rows).assign(run=name)


def _command(result: Result) -> str:
    return result.options.get("command line") or result.options.get("command line used", "")


def read_ior(paths: Sequence[Path], experiment: str, timezone: str, say: Say) -> list[Source]:
    """Read each start of IOR as a run and a job, named after what it measured."""
    files = Files(paths, say)
    sources, undated = [], []
    for path, text in files.summaries.items():
        for results in parse_results(path, text):
            command, is_undated = _command(results[0]), not _began(results[0], timezone)
            ranks = files.claim(path, command, partial(_misfit, results))
            for result in (result for result in results if result.failure):
                where = f"{path}, line {result.line}"
                say(f"{where}: kept as a failed {result.direction}: {result.failure}")
            rows = _invocation(path, results, ranks, timezone)
            rows = rows.assign(experiment=experiment, undated=is_undated)
            tool = f"IOR {results[0].options.get('version', '')}".strip()
            sources.append(Source(path, text.encode(), rows, {"tool": tool, "command": command}))
            if is_undated:
                undated.append(path.name)
    for path, phases in files.unclaimed().items():
        if not phases:
            raise UserError(f"{path} has a header but no times: IOR stopped before any result")
        say(f"{path}: without IOR's own output, a failed fsync or a stonewall cannot be seen")
        rows = _alone(path, phases).assign(experiment=experiment)
        sources.append(Source(path, path.read_bytes(), rows, {"tool": "IOR"}))
        undated.append(path.name)
    if undated:
        say(f"no time is given in {some_of(undated)}, so each file's own date is used")
    if len(undated) < len(sources):
        say(f"IOR's times have no zone, and were read as {timezone}; --timezone changes that")
    return sources
