"""Advice in words and figures, the same for the terminal and for the report."""

import posixpath
import shlex
from collections.abc import Iterator

import pandas as pd

from burstlab.base.units import counted, format_seconds, format_size, listed, percent
from burstlab.formats.aggregation import COLLECTIVE, IN_WORDS
from burstlab.results.catalog import columns_of
from burstlab.stats.intervals import MIN_JOBS
from burstlab.stats.wording import as_change
from burstlab.topics.applications.advice import CHANGE, KEEP, TOO_FEW, Advice, Choice
from burstlab.topics.applications.burst_model import Output
from burstlab.topics.applications.layout_times import SOURCES


def describe(choice: Choice) -> str:
    few = {0: "one shared file", 1: "a file per node"}
    files = few.get(choice.files_per_node, f"{choice.files_per_node} files per node")
    through = f" through {IN_WORDS[choice.aggregation]}" if choice.aggregation else ""
    if not choice.stripe_count:
        return f"{files}{through}, with the default striping"
    size = f" of {format_size(choice.stripe_bytes)}" if choice.stripe_bytes else ""
    return f"{files}{through}, with {counted(choice.stripe_count, 'stripe')}{size}"


def _lfs_size(size: int) -> str:
    unit = max((n for n in range(4) if size % 1024**n == 0), default=0)
    return f"{size // 1024**unit}{['', 'K', 'M', 'G'][unit]}"


def command(advice: Advice, directory: str = ".") -> str:
    """What makes a folder with the advised striping in `directory`. Empty if none is needed.

    A plain layout replaces all of a progressive default, for every later file. So it goes on a new
    folder, and `mkdir` stops the command if that exists.
    """
    if advice.outcome != CHANGE or not advice.best or not advice.best.stripe_count:
        return ""
    size = ["-S", _lfs_size(advice.best.stripe_bytes)] if advice.best.stripe_bytes else []
    place = posixpath.join(f"./{directory}" if directory.startswith("-") else directory, "striped")
    options = ["-c", str(advice.best.stripe_count), *size]
    if advice.pool:
        options += ["-p", advice.pool]
    striping = shlex.join(["lfs", "setstripe", *options, place])
    return f"mkdir {shlex.quote(place)} && {striping}"


def _creation_to_add(advice: Advice) -> str:
    assert advice.default
    wanted = ["1 client"] if advice.creation_s else [counted(advice.nodes, "client")]
    if not advice.creation_s and advice.default.files_per_node > 1:
        wanted.append(f"{advice.default.files_per_node} files per process")
    return f"Add {listed(wanted)} to file_creation."


def statement(advice: Advice, practical_size: float) -> str:
    assert advice.default and advice.best
    default, best = describe(advice.default), describe(advice.best)
    gain = f"bandwidth changes by {as_change(advice.gain)}"
    if advice.outcome == CHANGE:
        return f"Use {best}. Against {default}, {gain}."
    if advice.outcome == KEEP:
        return f"Keep the default: {default}. No layout measured gains {percent(practical_size)}."
    if advice.outcome == TOO_FEW:
        return (
            f"Not enough data: {counted(advice.gain.jobs, 'job')} measured this, and advice takes "
            f"{MIN_JOBS}. Add {counted(MIN_JOBS - advice.gain.jobs, 'job')} of {advice.source}."
        )
    if advice.uncosted:
        return (
            f"Keep the default for now: {default}. It could not be held against "
            f"{describe(advice.uncosted[0])}, since the cost of creating files is not known. "
            f"{_creation_to_add(advice)}"
        )
    lead = "no layout is shown to be faster, but a gain is not ruled out"
    if advice.best != advice.default:
        lead = f"{best} may be faster: {gain}"
    return (
        f"Keep the default for now: {default}. Not settled: {lead}. About "
        f"{counted(advice.more_jobs, 'more job')} of {advice.source} would tell."
    )


def _writers(advice: Advice) -> str:
    count = advice.writers_per_node
    same = f"Every layout was written by {count} process{'es' if count > 1 else ''} a node."
    if not advice.other_writers:
        return same
    others = listed(list(map(str, advice.other_writers)))
    return f"{same} For {others}, ask `burstlab advise` with `--processes`."


def notes(advice: Advice) -> Iterator[str]:
    assert advice.default and advice.best
    if command(advice):
        pool = "" if advice.pool else "; if it names a pool, add it with `-p`"
        yield (
            "Write only this output to the new folder. There, this striping replaces the site's "
            "default, and a progressive one (PFL) entirely, which can slow smaller and larger "
            f"files. `lfs getstripe -d` shows that default{pool}."
        )
    if advice.outcome == CHANGE and advice.best.aggregation == COLLECTIVE:
        yield (
            "The gain needs an MPI-IO that aggregates by stripes, as the Lustre drivers of Cray "
            "MPICH, ROMIO and Open MPI do."
        )
    if advice.lacks_collective:
        yield "Collective MPI-IO was no candidate: too few jobs have writes that were aggregated."
    yield _writers(advice)
    if advice.outcome == CHANGE:
        yield (
            f"It was chosen on {counted(advice.chosen_on, 'job')}, and its gain is from the "
            f"{advice.gain.jobs} others."
        )
    if advice.default.stripe_count:
        yield "The site's default layout was not measured, so one stripe stands for it."
    if not advice.creation_s:
        yield (
            "File creation was not measured at this scale, so it is not counted, and only "
            f"layouts with as many files as the default were compared. {_creation_to_add(advice)}"
        )
    else:
        parts = [f"{format_seconds(advice.creation_s[advice.default])} for the default's files"]
        if advice.outcome == CHANGE:
            parts.append(f"{format_seconds(advice.creation_s[advice.best])} for the advised")
        yield f"Times include file creation: {listed(parts)}."
        if advice.uncosted and advice.outcome == CHANGE:
            yield f"Layouts whose creation was not timed were left out. {_creation_to_add(advice)}"
    if advice.source != SOURCES[0]:
        yield f"This rests on {advice.source}, with its one client. Add {SOURCES[0]} for more."
    if advice.interpolated:
        yield "The times are interpolated between measured settings, which the interval leaves out."
    if advice.backend == "directories":
        yield "Striping was emulated with directories, and says nothing of a real Lustre."
    elif advice.backend == "posix":
        yield "Striping cannot be chosen on this file system."
    if advice.emulated:
        yield "The nodes were processes on one host."


def out_of_range(times: pd.DataFrame, nodes: int, node_bytes: int, writers: int | None) -> str:
    rows = times[times["experiment"] == SOURCES[0]]
    if rows.empty:
        return f"No advice: there are no usable {SOURCES[0]} writes."
    if writers and writers not in (measured := sorted(set(rows["writers_per_node"]))):
        counts = listed(list(map(str, measured)))
        return f"No advice: the processes a node that were measured are {counts}, not {writers}."
    node_range, size_range = (
        " to ".join(dict.fromkeys(map(show, (rows[column].min(), rows[column].max()))))
        for column, show in (("nodes", str), ("node_bytes", format_size))
    )
    return (
        f"No advice: {format_size(node_bytes)} from each of {counted(nodes, 'node')} is outside "
        f"the measured range, which is {size_range} from each of {node_range}."
    )


def burst_model(advice: Advice, compute_s: float | None, buffer_bytes: int | None) -> pd.DataFrame:
    """What the advised layout's output costs. Without a buffer's size, a whole burst fits."""
    rows, size = [], advice.node_bytes
    bad_day = "bad day" if advice.has_decile else "slowest job"
    for day, seconds in (("median", advice.median_s), (bad_day, advice.bad_day_s)):
        buffer = size if buffer_bytes is None else buffer_bytes
        for writes, held in (("synchronous", 0), ("buffered", buffer)):
            output = Output(size, size / seconds, held)
            row = [advice.nodes, size, day, writes, output.bytes_per_s, held, compute_s]
            if compute_s:
                row += [output.stall_s(compute_s), output.efficiency(compute_s)]
            else:  # Only a synchronous stall is the same for any.
                row += [None if held else seconds, None]
            rows.append([*row, output.shortest_interval_s()])
    return pd.DataFrame(rows, columns=columns_of("burst_model"))
