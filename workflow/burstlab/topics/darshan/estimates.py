"""A log's bandwidth against what the same job timed itself (Carns et al. 2011, table I)."""

from pathlib import Path

import pandas as pd

from burstlab.base.times import epoch_seconds
from burstlab.results.catalog import columns_of
from burstlab.results.tables import read_table, write_table
from burstlab.topics.darshan.jobs import distinct

_CLOCK_S, _SAME_BYTES = 1.0, 0.01
"""Both tools may round a time down to the second."""
_COLUMNS = [
    *("experiment", "run", "job", "start", "writers", "direction", "shared", "bytes", "seconds"),
    "status",
]


def estimate_table(jobs: pd.DataFrame, instances: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each log that has just one run within its time, of as many processes and
    with as many bytes read and written."""
    # An instance that was made from a log is no check on it.
    timed = instances[(instances["status"] == "ok") & ~instances["job"].str.startswith("darshan-")]
    timed = timed.assign(start=epoch_seconds(timed["start"])).sort_values("start")
    logs = jobs[(jobs["status"] == "ok") & jobs["nprocs"].isin(timed["writers"])]
    rows = []
    for log in logs.assign(start=epoch_seconds(logs["start"])).itertuples():
        span = timed["start"].searchsorted([log.start - _CLOCK_S, log.start + log.run_s + _CLOCK_S])
        during = timed.iloc[slice(*span)]
        logged = pd.Series({"read": log.bytes_read, "write": log.bytes_written})
        alike = []
        for key, own in during[during["writers"] == log.nprocs].groupby(["experiment", "run"]):
            moved = own.groupby("direction")["bytes"].sum()
            if logged.sub(moved, fill_value=0).abs().sum() <= _SAME_BYTES * logged.sum():
                what = " and ".join(moved.index), own["shared"].any(), log.nprocs
                alike.append((log.log, *key, *what, moved.sum() / own["seconds"].sum()))
        if len(alike) == 1:
            error = log.bytes_per_s / alike[0][-1] - 1
            rows.append((*alike[0], log.bytes_per_s, error, log.bytes_per_s_per_node))
    return pd.DataFrame(rows, columns=columns_of("job_estimates"))


def run(jobs: Path, instances: Path, table: Path) -> None:
    timed = read_table(instances, _COLUMNS)
    write_table(table, estimate_table(distinct(read_table(jobs)), timed))
