"""Across jobs: by size, by project, and among repeats (Carns et al. 2011, sections 3 to 5)."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from burstlab.results.catalog import columns_of
from burstlab.topics.darshan.format import CALL_COLUMNS, INTERFACES, OVERWRITES, SHARING, SIZE_BINS
from burstlab.topics.darshan.jobs import is_whole, over, unit_of

_SIZE_EDGES = (0, 1, 16, 256, 1024, 4096, 16384, 65536, 1 << 27)
_AVERAGED = columns_of("projects")[columns_of("projects").index("io_share") :]
_SPREAD = {"min": 0, "q1": 0.25, "median": 0.5, "q3": 0.75, "max": 1}
_SAME_BYTES = 1.01
_FEWEST_REPEATS = 3


def by_job_size(jobs: pd.DataFrame) -> pd.DataFrame:
    """Return the jobs and bytes of each interface and each kind of sharing (figure 3)."""
    rows = []
    for number, group in jobs.groupby(np.searchsorted(_SIZE_EDGES, jobs["nprocs"])):
        size = _SIZE_EDGES[number - 1] + 1, _SIZE_EDGES[number], len(group)
        for aspect, kinds in (("interface", INTERFACES), ("sharing", SHARING)):
            for kind in kinds:
                moved = group[[f"bytes_read_{kind}", f"bytes_written_{kind}"]].sum()
                rows.append((*size, aspect, kind, (group[f"files_{kind}"] > 0).sum(), *moved))
    return pd.DataFrame(rows, columns=columns_of("job_sizes"))


def by_project(jobs: pd.DataFrame, least_processes: int, least_bytes: int) -> pd.DataFrame:
    """Sum by project, most data first (figure 4), with the large jobs' spread and averages (figure
    11, table VI). A partial log's bytes count, as a lower bound, but not its rates."""
    unit, total = unit_of(jobs), jobs["bytes_read"] + jobs["bytes_written"]
    groups = jobs.groupby("project")
    uses = groups[[f"files_{name}" for name in INTERFACES]].max().to_numpy() > 0
    table = groups.agg(
        logs=("log", "size"),
        read_bytes=("bytes_read", "sum"),
        written_bytes=("bytes_written", "sum"),
    )
    is_large = (jobs["nprocs"] >= least_processes) & (total >= least_bytes)
    rate = f"bytes_per_s_per_{unit}"
    large = jobs[is_large & is_whole(jobs) & jobs[rate].notna()].groupby("project")
    table = table.assign(
        interfaces=[";".join(np.array(INTERFACES)[row]) for row in uses],
        large_logs=large.size().reindex(table.index, fill_value=0),
        per=unit,
        bytes_per_s_mean=large[rate].mean(),
        **{f"bytes_per_s_{name}": large[rate].quantile(share) for name, share in _SPREAD.items()},
    ).join(large[_AVERAGED].mean())
    order = total.groupby(jobs["project"]).sum().sort_values(ascending=False, kind="stable").index
    return table.loc[order].reset_index()


def overwrites(jobs: pd.DataFrame) -> pd.DataFrame:
    """Count the files that were overwritten (section 4.3). The first row is for all projects."""
    known = jobs.dropna(subset=list(OVERWRITES)).assign(logs=1)
    counts = ["logs", "files_written", *OVERWRITES]
    projects = known.groupby("project")[counts].sum().sort_values("files_written", ascending=False)
    table = pd.concat([known[counts].sum().to_frame().T, projects.reset_index()], ignore_index=True)
    share = over(table["files_overwritten"], table["files_written"])
    return table.assign(overwritten_share=share)[columns_of("overwrites")]


def access_sizes(jobs: pd.DataFrame) -> pd.DataFrame:
    """Count POSIX calls by size, for each project (figures 10 and 12)."""
    rows = [
        (project, size, calls[f"reads_{size}"], calls[f"writes_{size}"])
        for project, calls in jobs.groupby("project")[CALL_COLUMNS].sum().iterrows()
        for size in SIZE_BINS
    ]
    return pd.DataFrame(rows, columns=columns_of("access_sizes"))


def _within_a_percent(jobs: pd.DataFrame, column: str, floor: float) -> Iterator[pd.DataFrame]:
    ordered = jobs.sort_values(column)
    values, first = ordered[column].to_numpy(float), 0
    while first < len(values):
        end = np.searchsorted(values, max(values[first] * _SAME_BYTES, floor), "right")
        if end - first >= _FEWEST_REPEATS:
            yield ordered.iloc[first:end]
        first = int(end)


def similar_jobs(jobs: pd.DataFrame) -> pd.DataFrame:
    """Return the spread of the slowest rank's time (table IV) among logs of one user and program,
    with equal processes and files, and with bytes read and written within 1 %."""
    keys = ["user", "executable", "nprocs", "files"]
    jobs = jobs[is_whole(jobs)]
    jobs = jobs[jobs.groupby(keys)["log"].transform("size") >= _FEWEST_REPEATS]
    rows = []
    for (user, executable, nprocs, files), group in jobs.groupby(keys):
        # A few bytes of input or of log text do not make another job.
        floor = (group["bytes_read"] + group["bytes_written"]).min() * 1e-4
        for same_reads in _within_a_percent(group, "bytes_read", floor):
            for same in _within_a_percent(same_reads, "bytes_written", floor):
                seconds = same["time_slowest_s"].agg(["mean", "min", "max", "std"])
                sizes = same[["bytes_read", "bytes_written"]].median().round().astype(int)
                who = (same["project"].mode()[0], user, executable)
                spread = (*seconds, seconds["std"] / seconds["mean"])
                rows.append((*who, len(same), nprocs, files, *sizes, *spread))
    table = pd.DataFrame(rows, columns=columns_of("similar_jobs"))
    return table.loc[(-table["logs"] * table["mean_s"] * table["nprocs"]).sort_values().index]
