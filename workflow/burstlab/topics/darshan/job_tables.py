"""Every Darshan log's measures, and what they add up to by size and project."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from burstlab.base.errors import UserError
from burstlab.base.times import iso_times
from burstlab.base.units import some_of
from burstlab.ledger.kept import from_study
from burstlab.results.catalog import columns_of
from burstlab.results.tables import write_table
from burstlab.topics.darshan import owners, targets, workload
from burstlab.topics.darshan.jobs import distinct, with_measures
from burstlab.topics.darshan.settings import Darshan
from burstlab.topics.darshan.store import Kept, read_logs, read_map, read_sacct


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
    logs = logs.assign(node_share=owners.node_shares(logs, sacct))
    if settings.anonymise:
        names = owners.numbered(logs["sha256"] + logs["log"], "log")
        first = names.groupby(logs["sha256"]).transform("first")
        logs = logs.assign(log=names, copy_of=first.where(first != names))
        sacct = owners.without_user_accounts(sacct, kept.logs)
    return replace(kept, logs=with_measures(logs)), sacct


def run(
    study: Path,
    kept: list[Path],
    tables: list[Path],
    finding: Path,
    practical_size: float,
    darshan: dict[str, Any],
) -> None:
    settings, files = Darshan(**darshan), from_study(kept)
    read, sacct = read_jobs(study, files, settings)
    jobs, samples = distinct(read.logs), read.targets
    if settings.anonymise:
        samples = samples.assign(mount=owners.numbered(samples["mount"], "mount"))
    speeds = targets.target_speeds(samples, jobs, practical_size)
    logs = read.logs.assign(start=iso_times(read.logs["start"])).astype({"nodes": "Int64"})
    readable = [file not in read.unreadable for file in files]
    frames = {
        "jobs": logs[columns_of("jobs")],
        "job_sizes": workload.by_job_size(jobs),
        "projects": workload.by_project(jobs, settings.least_processes, settings.least_size),
        "job_coverage": owners.coverage(jobs, sacct),
        "similar_jobs": workload.similar_jobs(jobs),
        "access_sizes": workload.access_sizes(jobs),
        "job_targets": speeds,
        "job_files": pd.DataFrame({"path": files, "readable": readable}),
    }
    for path in tables:
        write_table(path, frames[path.stem])
    targets.judge(speeds, practical_size).write(finding)
