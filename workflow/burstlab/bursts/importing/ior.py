"""IOR's results as rows of the pair table. IOR names no host and no target, so neither do they."""

import math
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from burstlab.base.batch import Batch
from burstlab.base.digests import digest
from burstlab.base.errors import Say, UserError
from burstlab.base.progress import track
from burstlab.base.textfiles import dates
from burstlab.base.textfiles.text import check_names
from burstlab.base.times import is_future
from burstlab.base.units import MIB, counted, format_rate, format_size, some_of
from burstlab.bursts.importing import ior_setting
from burstlab.bursts.importing.ior_files import Files
from burstlab.bursts.importing.ior_output import RankTimes, Result, parse_results
from burstlab.bursts.importing.ior_readings import READING
from burstlab.bursts.importing.logs import MOST_BYTES_PER_S, MOST_BYTES_PER_S_OF_A_PROCESS
from burstlab.bursts.importing.rows import Source
from burstlab.design.base import describe
from burstlab.formats.aggregation import UNAGGREGATED
from burstlab.formats.plan import POSIX
from burstlab.formats.sample import FAILED, OK

_ROUNDING_S = 6e-5
"""JSON and CSV have four decimals."""
_INTERFACES = {"MPIIO": "mpiio", "NCMPI": "mpiio", "HDF5": "hdf5"}
_WEAR_OUT = ("stonewallingwearout", "stonewallingwearoutiterations")
_LONG_GAP, _LEAST_GAP_S = 1.1, 0.5
"""From here on, the time in opening and closing gets a note."""


def _reported_bytes(result: Result) -> tuple[float, float]:
    """Return what IOR's own bandwidth and time give, and how far their rounding may put it off."""
    rate, seconds = result.numbers["bwmib"] * MIB, result.numbers["totaltime"]
    return rate * seconds, rate * _ROUNDING_S + 0.01 * rate * seconds + 0.005 * MIB * seconds


def _tasks(path: Path, result: Result, say: Say) -> int:
    if tasks := ior_setting.tasks(result.options):
        return tasks
    if result.numbers and "version" not in result.options:  # An early CSV has no column for them.
        reported, slack = _reported_bytes(result)
        block = ior_setting.exact_size({}, result.numbers["blockkib"])
        if (tasks := round(reported / block)) and abs(reported - tasks * block) <= slack:
            say(f"{path} does not say how many tasks there were; one block is taken for each")
            return tasks
    problem = "nothing above says how many tasks there were"
    fix = "give IOR's output whole, or add the column numTasks to a CSV"
    raise UserError(f"{path}, line {result.line}: {problem}; {fix}")


def _moved(where: str, result: Result, options: dict[str, str], tasks: int) -> tuple[int, bool]:
    """All ranks' bytes, and whether each moved the same. A stonewall stops them anywhere."""
    block = ior_setting.exact_size(options, result.numbers["blockkib"], "b", "blocksize") * tasks
    reported, slack = _reported_bytes(result)
    segments = ior_setting.segments(options)
    planned = block * (segments or max(round(reported / block), 1))
    sizes = (size for size in (result.moved_bytes, planned) if size)
    moved = next((size for size in sizes if abs(reported - size) <= slack), round(reported))
    may_exceed = moved == result.moved_bytes or ior_setting.count(options, "mintimeduration")
    if segments and moved > planned and not may_exceed:
        raise UserError(
            f"{where}: its bandwidth and time give {format_size(moved)}, but the test had only "
            f"{format_size(planned)}; correct or remove it"
        )
    if not 0 < moved < 2**63:
        raise UserError(f"{where}: its bandwidth and time give no size; correct or remove it")
    # With wear-out, every rank goes on until it has done as much as the fastest had.
    wears_out = any(ior_setting.count(options, key) for key in _WEAR_OUT)
    wears_out |= result.direction == "read" and "stonewallingstatusfile" in options
    return moved, moved == planned or wears_out


def _seconds(result: Result, moved: int, transfer: int) -> float:
    """Return the time less opening and closing. If it is short, `iops` has more digits."""
    numbers = result.numbers
    if numbers["wrrdtime"] < 0.1 and numbers.get("iops", 0) > 0:
        seconds = moved / transfer / numbers["iops"]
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
    shapes = [(result.direction, ior_setting.tasks(result.options)) for result in finished]
    if shapes != [(times.direction, len(times.seconds)) for times in ranks]:
        return math.inf
    wholes = [result.numbers["wrrdtime"] for result in finished]
    return misfit(wholes, [max(times.seconds) for times in ranks])


def _described(where: str, result: Result, options: dict[str, str]) -> dict[str, Any]:
    """Return the columns that say what was measured."""
    kib = result.numbers.get("xferkib", 0.0)
    transfer = ior_setting.exact_size(options, kib, "transfersize", "t", "xfersize")
    setting, nodes = ior_setting.setting(options, transfer), ior_setting.nodes(options)
    check_names(where, map(str, setting.values()))
    if result.is_mean:
        setting["mean_of"] = ior_setting.count(options, "repetitions") or ior_setting.UNKNOWN
    is_read = result.direction == "read"
    may_be_cached = ior_setting.rereads(options) if is_read else setting["fsync"] != "yes"
    stripes = {name: setting.get(name) for name in ("stripe_count", "stripe_bytes")}
    interface = _INTERFACES.get(str(setting["api"]).upper(), POSIX)
    is_independent = interface != POSIX and setting["type"] == "independent"
    return {
        **{name: value if isinstance(value, int) else 0 for name, value in stripes.items()},
        **{"transfer_bytes": transfer, "direct": setting["direct"], "nodes": nodes},
        **{"interface": interface, "aggregation": UNAGGREGATED if is_independent else ""},
        "setting": describe(**setting)[: ior_setting.LONGEST_SETTING],
        "shared": "shared" in str(setting["access"]),
        "default_layout": not ior_setting.layout(options),
        "cached": may_be_cached and not setting["direct"],
    }


def _bursts(
    path: Path, result: Result, times: RankTimes | None, say: Say
) -> Iterator[dict[str, Any]]:
    """A row for each rank where their times and bytes are known, else one for all of them."""
    where, options = f"{path}, line {result.line}", ior_setting.said(result.options)
    tasks = _tasks(path, result, say)
    row: dict[str, Any] = {"line": result.line, "direction": result.direction, "status": OK}
    row |= {"client": -1, "writers": tasks, "rank": -1, **_described(where, result, options)}
    if result.failure:  # IOR does not say which rank it was, and goes on as if all were well.
        yield {**row, "status": FAILED, "errno": result.errno, "bytes": 0, "seconds": 0.0}
        return
    rate = result.numbers["bwmib"] * MIB
    if rate > min(MOST_BYTES_PER_S, tasks * MOST_BYTES_PER_S_OF_A_PROCESS):
        raise UserError(f"{where}: no storage gives {counted(tasks, 'task')} {format_rate(rate)}")
    moved, even = _moved(where, result, options, tasks)
    if times and even:
        for rank, seconds in enumerate(times.seconds):
            yield {**row, "rank": rank, "bytes": moved // tasks, "seconds": seconds}
    else:
        seconds = _seconds(result, moved, row["transfer_bytes"])
        yield {**row, "bytes": moved, "size_bytes": moved // tasks, "seconds": seconds}


def _began(result: Result, timezone: str) -> float | None:
    times = (
        dates.epoch_of(result.options.get(key, ""), timezone) for key in ("starttime", "began")
    )
    return next(filter(None, times), None)


def _alone(path: Path, phases: list[RankTimes]) -> pd.DataFrame:
    """Return the rows of a per-rank file that has no summary."""
    clock, rows = path.stat().st_mtime - sum(max(times.seconds) for times in phases), []
    for instance, times in enumerate(phases):
        phase = {"instance": instance, "start": clock, "direction": times.direction}
        for rank, seconds in enumerate(times.seconds):
            own = {"line": times.line + rank, "rank": rank, "seconds": seconds}
            rows.append({**phase, **own, "bytes": times.mean_bytes})
        clock += max(times.seconds)
    table = pd.DataFrame(rows).assign(run=digest(phases[0].seconds), status=OK, undated=True)
    return table.assign(client=-1, stripe_count=0, cached=True, setting="fsync=unknown")


def _starts(path: Path, results: list[Result], timezone: str) -> Iterator[float]:
    """IOR dates a test, and its iterations follow each other from there."""
    clock = path.stat().st_mtime - sum(result.numbers.get("totaltime", 0) for result in results)
    test = None
    for result in results:
        if (began := _began(result, timezone)) and began != test:
            clock = test = began
        options = ior_setting.said(result.options)
        clock += ior_setting.count(options, "intertestdelay", "d")
        if (printed := dates.epoch_of(result.began, timezone)) and not 0 <= clock - printed < 1:
            clock = printed
        if is_future(clock):
            raise UserError(f"{path}, line {result.line}: this result is dated in the future")
        yield clock
        repeats = ior_setting.count(options, "repetitions") if result.is_mean else 1
        clock += repeats * result.numbers.get("totaltime", 0) + result.removal_s


def _invocation(
    path: Path, results: list[Result], ranks: list[RankTimes], timezone: str, say: Say
) -> list[dict[str, Any]]:
    times, rows, first = iter(ranks), [], results[0]
    name = digest(first.options.get("began"), sorted(first.numbers.items()), first.failure)
    run = {"run": name, "undated": not _began(first, timezone)}
    starts = _starts(path, results, timezone)
    for instance, (result, start) in enumerate(zip(results, starts, strict=True)):
        bursts = _bursts(path, result, next(times, None) if result.numbers else None, say)
        rows += [{**burst, **run, "instance": instance, "start": start} for burst in bursts]
    return rows


def _pretence(result: Result) -> str:
    """Say why a result is of no storage, if so."""
    options = ior_setting.said(result.options)
    if options.get("dryrun", "0") != "0":
        return "a dry run"
    return "`-a DUMMY`" if ior_setting.api_of(options).upper() == "DUMMY" else ""


def _remark(path: Path, results: list[Result], say: Say) -> None:
    """Point out the failures, and the result that differs most from IOR's own bandwidth."""
    gaps = {}
    for result in results:
        where, numbers = f"{path}, line {result.line}", result.numbers
        own = numbers.get("wrrdtime", 0)
        if result.failure:
            say(f"{where}: kept as a failed {result.direction}: {result.failure[:300]}")
        elif numbers["totaltime"] > max(_LONG_GAP * own, own + _LEAST_GAP_S):
            gaps[numbers["totaltime"] / (own or 1e-4)] = (
                f"{where}: the {result.direction} counts with {own:g} s, which leaves out opening "
                f"and closing; with them IOR gives {numbers['totaltime']:g} s and "
                f"{numbers['bwmib']:,.0f} MiB/s, so part of the work may have been left to `close`"
            )
    if gaps:
        say(gaps[max(gaps)] + (f" (and so for {len(gaps) - 1:,} more)" if len(gaps) > 1 else ""))
    if any(result.is_mean for result in results):
        say(f"{path}: without -v, IOR 2 prints only means, which include opening and closing")


def _of_summary(files: Files, experiment: str, timezone: str, say: Say, path: Path) -> list[Source]:
    sources, kept, pretences = [], [], set()
    content = files.summaries[path].encode()
    for every in parse_results(path, files.summaries[path]):
        pretences |= set(reasons := list(map(_pretence, every))) - {""}
        if not (results := [own for own, why in zip(every, reasons, strict=True) if not why]):
            continue
        first = results[0].options
        ranks = files.claim(path, ior_setting.command(first), partial(_misfit, results))
        rows = _invocation(path, results, ranks, timezone, say)
        facts = {"tool": f"IOR {first.get('version', '')}".strip(), "reading": READING}
        facts["command"] = ior_setting.command(first)
        table = pd.DataFrame([{**row, "experiment": experiment} for row in rows])
        sources.append(Source(path, content, table, facts))
        kept += results
    if pretences:
        problem = f"{min(pretences)} moves no data, so its results are no measurements"
        if not sources:
            raise UserError(f"{path}: {problem}")
        say(f"{path}: {problem}, and are left out")
    _remark(path, kept, say)
    return sources


def _of_ranks(phases: list[RankTimes], experiment: str, say: Say, path: Path) -> list[Source]:
    if not phases:
        raise UserError(f"{path} has a header but no times: IOR stopped before any result")
    say(f"{path}: without IOR's own output, a failed fsync or a stonewall cannot be seen")
    rows = _alone(path, phases).assign(experiment=experiment)
    return [Source(path, path.read_bytes(), rows, {"tool": "IOR"})]


def read_ior(
    paths: Sequence[Path], experiment: str, timezone: str, say: Say, batch: Batch | None = None
) -> list[Source]:
    """Read each start of IOR as a run and a job, named after what it measured."""
    batch, say = batch or Batch("ior", say), cache(say)
    files, sources = Files(paths, say, batch), []
    for path in track(files.summaries, what="Reading", unit="files"):
        own = batch.attempt(path, partial(_of_summary, files, experiment, timezone, say))
        if own is None:
            files.drop_ranks_of(path)
        sources += own or []
    for path, phases in files.unclaimed().items():
        sources += batch.attempt(path, partial(_of_ranks, phases, experiment, say)) or []
    batch.close()
    undated = [source.path.name for source in sources if source.rows["undated"].iloc[0]]
    if undated:
        say(f"no time is given in {some_of(undated)}, so each file's own date is used")
    if len(undated) < len(sources):
        say(f"IOR's times have no zone, and were read as {timezone}; --timezone changes that")
    return sources
