"""A log's groups of files as the harms need them, whichever release imported it."""

import numpy as np
import pandas as pd

from burstlab.topics.darshan.format import CALL_COLUMNS, LATER_GROUP_COLUMNS, TIMERS
from burstlab.topics.darshan.jobs import over

_NEARLY_ALL = 0.9


def _divided_anew(groups: pd.DataFrame, job: pd.DataFrame) -> pd.DataFrame:
    """Return the timers as `Log.slowest_s` has them, where totals show files of all ranks.

    An earlier release divided the slowest rank's time as all ranks together spent theirs. Many
    ranks' short opens then made one rank's long writing look like metadata.
    """
    read_together = job["bytes_read_shared"] > _NEARLY_ALL * job["bytes_read"]
    written_apart = job["bytes_written_unique"] + job["bytes_written_partially_shared"]
    of_all = (groups["bytes"] > written_apart) | ((groups["bytes"] == 0) & read_together)
    data = groups["read_s"] + groups["write_s"]
    whole, opening = data + groups["meta_s"], groups["meta_s"] * groups["writers"] / job["nprocs"]
    moving = (whole * over(data, data + opening)).clip(upper=job["busy_s"] - job["meta_s"])
    moving = moving.where(of_all & (moving > data), data)
    timers = groups[["read_s", "write_s"]].mul(over(moving, data).fillna(1), axis=0)
    return timers.assign(meta_s=(whole - moving).clip(lower=0))


def _from_means(groups: pd.DataFrame, jobs: pd.DataFrame) -> pd.DataFrame:
    """Fill in what an earlier release did not keep, as if all of a log's calls were alike."""
    job = jobs.loc[groups["row"]].set_axis(groups.index)
    groups = groups.assign(**_divided_anew(groups, job))
    reads, writes = (
        job[[name for name in CALL_COLUMNS if name.startswith(calls)]]
        .sum(axis=1)
        .where(job[f"posix_bytes_{way}"] >= _NEARLY_ALL * job[f"bytes_{way}"], 0)
        for calls, way in (("reads", "read"), ("writes", "written"))
    )
    part = over(groups["read_s"], groups.groupby("row")["read_s"].transform("sum")).fillna(0)
    return groups.assign(
        bytes_read=part * job["bytes_read"],
        readers=groups["writers"],
        reads=part * reads,
        writes=(writes * over(groups["bytes"], job["bytes_written"])).fillna(0),
    )


def completed(groups: pd.DataFrame, jobs: pd.DataFrame) -> pd.DataFrame:
    """Return the groups with no counts missing, and with times that fit into their job's run.

    `reading_share` is that of all the job's reading in its run, and `from_means` marks the groups
    of an earlier release.
    """
    groups = groups.astype(dict.fromkeys([*TIMERS, *LATER_GROUP_COLUMNS[1:]], float))
    older = groups["bytes_read"].isna()
    if older.any():
        groups = pd.concat([groups[~older], _from_means(groups[older], jobs)]).sort_index()
    run_s, in_io_s = (groups["row"].map(jobs[name]) for name in ("run_s", "time_slowest_s"))
    # Threads and reduced records can add up to more than the run.
    timers = groups[TIMERS].mul(np.fmin(over(run_s, in_io_s), 1), axis=0)
    reading = timers["read_s"].groupby(groups["row"]).transform("sum") / run_s
    return groups.assign(**timers, reading_share=reading, from_means=older)
