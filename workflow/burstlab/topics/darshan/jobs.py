"""One row per log, with the measures of Carns et al. 2011, sections 2.4 and 5."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from burstlab.base.errors import UserError
from burstlab.base.units import some_of
from burstlab.topics.darshan import owners
from burstlab.topics.darshan.format import INTERFACES, MAYBE_MAPPED, NO_TIME, SUSPECT
from burstlab.topics.darshan.settings import Darshan
from burstlab.topics.darshan.store import Kept, read_logs, read_map, read_sacct

NODE, PROCESS = "node", "process"
UNSOUND = ("bad_counters", SUSPECT)
"""The statuses of logs whose counts or times may be anything."""
_LAYERS = ("posix", "stdio", "daos")
_TIMES = ["time_slowest_s", "busy_s", "meta_s"]


def over(top: pd.Series, bottom: pd.Series) -> pd.Series:
    return top / bottom.where(bottom > 0)


def is_whole(jobs: pd.DataFrame) -> pd.Series:
    """Whether each log's rates can be set beside others'."""
    return ~jobs["status"].isin(["partial", *UNSOUND]) & jobs["bytes_per_s"].notna()


def _doubted(logs: pd.DataFrame, doubt: str) -> pd.Series:
    return (";" + logs["doubts"] + ";").str.contains(f";{doubt};", regex=False)


def _without_the_unknown(logs: pd.DataFrame) -> pd.DataFrame:
    doubts = {doubt for own in logs["doubts"].unique() for doubt in own.split(";")}
    unknown = {name: _doubted(logs, name) for name in doubts & {*logs}}
    unknown |= dict.fromkeys(_TIMES, _doubted(logs, NO_TIME)) | {"run_s": logs["run_s"] <= 0}
    for name in (name for name in unknown if "_bytes_" in name):
        logs = logs.astype({name: float})
    return logs.assign(**{name: logs[name].mask(rows) for name, rows in unknown.items()})


def with_measures(logs: pd.DataFrame) -> pd.DataFrame:
    """Add the measures to logs with `nodes`. Each file written stands for one create."""
    logs = _without_the_unknown(logs).copy()
    read, written = (
        logs[[f"{layer}_bytes_{way}" for layer in _LAYERS]].sum(axis=1, skipna=False)
        for way in ("read", "written")
    )
    posix, total = logs["posix_bytes_read"] + logs["posix_bytes_written"], read + written
    rate = over(total.where(total > 0), logs["time_slowest_s"])
    used = zip(*(np.where(logs[f"files_{name}"] > 0, name, "") for name in INTERFACES), strict=True)
    states = {
        "bad_counters": total.isna() | logs["time_slowest_s"].isna(),
        SUSPECT: _doubted(logs, SUSPECT),
        "partial": ~logs["partial"].isin(["", "LUSTRE"]),  # Layouts take nothing from the counts.
        "unfinished": logs["run_s"].isna(),
        MAYBE_MAPPED: _doubted(logs, MAYBE_MAPPED),
        "no_io": total == 0,
        "no_posix": ~logs["has_posix"]
        & (logs["daos_bytes_read"] + logs["daos_bytes_written"] == 0),
    }
    return logs.assign(
        status=np.select(list(states.values()), list(states), "ok"),
        posix_bytes_per_s=over(posix.where(posix > 0), logs["posix_time_slowest_s"]),
        bytes_read=read,
        bytes_written=written,
        bytes_per_s=rate,
        bytes_per_s_per_node=rate / logs["nodes"],
        bytes_per_s_per_process=rate / logs["nprocs"],
        # Threads and reduced records can add up to more than the run.
        io_share=over(logs["time_slowest_s"], logs["run_s"]).clip(upper=1),
        metadata_share=over(logs["meta_s"], logs["busy_s"]),
        files_per_process=logs["files"] / logs["nprocs"],
        creates_per_process=logs["files_written"] / logs["nprocs"],
        bytes_per_process=total / logs["nprocs"],
        sequential_share=over(logs["sequential_calls"], logs["calls"]).clip(upper=1),
        aligned_share=(1 - over(logs["unaligned_calls"], logs["calls_of_known_alignment"])).clip(0),
        busiest_rank_share=over(logs["busiest_rank_bytes"], total).clip(upper=1),
        interfaces=[";".join(filter(None, names)) for names in used],
    )


def distinct(jobs: pd.DataFrame) -> pd.DataFrame:
    return jobs[jobs["copy_of"].isna()]


def unit_of(jobs: pd.DataFrame) -> str:
    """Return `node` if nodes are known for half of the processes' time, or else `process`."""
    weight = jobs["nprocs"] * jobs["run_s"].clip(lower=1)
    return NODE if weight[jobs["nodes"].notna()].sum() >= weight.sum() / 2 else PROCESS


def hours_unit(jobs: pd.DataFrame) -> str:
    return f"{unit_of(jobs)}-hours"


def widths(jobs: pd.DataFrame) -> pd.Series:
    """Return each job's size in that one unit: nodes and processes are never mixed."""
    nodes = jobs["nodes"] * jobs["node_share"]
    return (nodes if unit_of(jobs) == NODE else jobs["nprocs"]).astype(float)


def shown_mounts(groups: pd.DataFrame, settings: Darshan) -> dict[str, str]:
    """Return the name that each mount point has in the results."""
    mounts = groups["mount"].drop_duplicates().astype("str")
    shown = owners.numbered(mounts, "mount") if settings.anonymise else mounts
    return dict(zip(mounts, shown, strict=True))


def read_jobs(study: Path, files: list[str], settings: Darshan) -> tuple[Kept, pd.DataFrame]:
    """Return what is kept, with each log's owner and measures, and the scheduler's jobs."""
    kept = read_logs(study, files)
    logs, damaged = kept.logs, kept.unreadable
    if logs.empty:
        raise UserError(f"{some_of(damaged)}: damaged; restore it, or import the logs again")
    sacct, mapped = read_sacct(study, damaged, files), read_map(study, damaged, files)
    logs = logs.assign(
        **owners.node_counts(logs, sacct, mapped, settings.processes_per_node),
        **owners.owners(logs, sacct, mapped, settings.group_by, settings.anonymise),
        sacct_row=owners.matches(logs, sacct),
    )
    logs = logs.assign(
        node_share=owners.node_shares(logs, sacct, mapped, settings.processes_per_node)
    )
    if settings.anonymise:
        names = owners.numbered(logs["sha256"] + logs["log"], "log")
        first = logs["first_row"].map(names).where(logs["copy_of"].notna())
        logs = logs.assign(log=names, copy_of=first)
        sacct = owners.without_user_accounts(sacct, kept.logs)
    return replace(kept, logs=with_measures(logs)), sacct
