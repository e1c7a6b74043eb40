"""One program's ways of doing I/O, side by side (Carns et al. 2011, section 6)."""

import numpy as np
import pandas as pd

from burstlab.results.catalog import columns_of
from burstlab.stats.intervals import MIN_JOBS, ratio
from burstlab.topics.darshan.format import INTERFACES, SHARING, SIZE_BINS
from burstlab.topics.darshan.jobs import is_whole, over, unit_of, widths

PROGRAM = ["project", "executable"]
_MEDIANS = [
    *("files", "files_written", "bytes_read", "bytes_written", "time_slowest_s", "io_share"),
    *("metadata_share", "aligned_share", "posix_writes", "posix_write_bytes", "mpiio_write_bytes"),
]
_SAME_WORK = 1.1
"""Logs whose bytes differ by less did the same work."""


def _main(jobs: pd.DataFrame, kinds: tuple[str, ...]) -> pd.Series:
    """Return the kind of file that had most of each log's bytes."""
    moved = {kind: jobs[f"bytes_read_{kind}"] + jobs[f"bytes_written_{kind}"] for kind in kinds}
    return pd.DataFrame(moved).idxmax(axis=1)


def _classes(values: pd.Series, factor: float) -> pd.Series:
    """Return for each value the smallest of its class, which spans this factor at most."""
    smallest, first = {}, -1.0
    for value in sorted(values.unique()):
        smallest[value] = first = first if value <= first * factor else value
    return values.map(smallest)


def _variants(jobs: pd.DataFrame) -> pd.DataFrame:
    jobs = jobs[is_whole(jobs)]
    writes = jobs[[f"writes_{size}" for size in SIZE_BINS]].sum(axis=1)
    total = jobs["bytes_read"] + jobs["bytes_written"]
    scale = [jobs[column] for column in (*PROGRAM, "nprocs")]
    return jobs.assign(
        interface=_main(jobs, INTERFACES),
        sharing=_main(jobs, SHARING),
        work=total.groupby(scale).transform(_classes, _SAME_WORK),
        mostly_reads=jobs["bytes_read"] > jobs["bytes_written"],
        file_class=jobs["files"].groupby(scale).transform(_classes, 2),
        posix_writes=writes,
        posix_write_bytes=over(jobs["posix_bytes_written"], writes),
        mpiio_write_bytes=over(jobs["mpiio_bytes_written"], jobs["mpiio_writes"]),
        io_hours=jobs["time_slowest_s"].clip(upper=jobs["run_s"]) / 3600,
    )


def _speedups(table: pd.DataFrame, times: list[pd.Series]) -> pd.DataFrame:
    """Hold each variant against the earliest that did the same work on as many processes."""
    ordered = table.reset_index().sort_values("first_start", kind="stable")
    same = ordered.groupby([*PROGRAM, "nprocs", "work", "mostly_reads"])["index"]
    earliest, rows = same.transform("first").sort_index(), {}
    for own, first in earliest[earliest != table.index].items():
        rows[own] = {"speedup": np.exp(times[first].mean() - times[own].mean())}
        if min(len(times[first]), len(times[own])) >= MIN_JOBS:
            rows[own] = ratio(times[first], times[own]).columns("speedup")
    return table.join(pd.DataFrame.from_dict(rows, orient="index"))


def by_program(jobs: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each variant of each program, those with the most time in I/O first."""
    unit, logs = unit_of(jobs), _variants(jobs)
    if logs.empty:
        return pd.DataFrame(columns=columns_of("programs"))
    logs["io_hours"] *= widths(jobs)
    keys = [*PROGRAM, "nprocs", "work", "mostly_reads", "interface", "sharing", "file_class"]
    groups, rate = logs.groupby(keys), f"bytes_per_s_per_{unit}"
    table = groups.agg(
        logs=("log", "size"),
        first_start=("start", "min"),
        io_hours=("io_hours", "sum"),
        bytes_per_s=(rate, "median"),
        bytes_per_s_min=(rate, "min"),
        bytes_per_s_max=(rate, "max"),
    ).join(groups[_MEDIANS].median())
    times = [np.log(own) for _, own in groups["time_slowest_s"]]
    table = _speedups(table.reset_index(), times)
    table["weight"] = -table.groupby(PROGRAM)["io_hours"].transform("sum")
    table = table.sort_values(["weight", *PROGRAM, "nprocs", "work", "first_start"])
    counts = [name for name in _MEDIANS if name.startswith(("files", "bytes", "posix_writes"))]
    return table.assign(per=unit, **table[counts].round()).reindex(columns=columns_of("programs"))


def main_variants(variants: pd.DataFrame, most: int) -> pd.DataFrame:
    """Return those of one program's variants that have the most logs, in the table's order."""
    return variants[variants["logs"].rank(method="first", ascending=False) <= most]
