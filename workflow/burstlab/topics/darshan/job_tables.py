"""Every Darshan log's measures, and what they add up to by size and project."""

from dataclasses import dataclass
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


@dataclass(frozen=True)
class Jobs:
    kept: Kept
    table: pd.DataFrame
    sacct: pd.DataFrame


def read_jobs(study: Path, files: list[str], settings: Darshan) -> Jobs:
    kept = read_logs(study, files)
    if kept.logs.empty:
        raise UserError(
            f"{some_of(kept.unreadable)}: damaged; restore it, or import the logs again"
        )
    logs = kept.logs
    sacct, mapped = (
        read_sacct(study, kept.unreadable, files),
        read_map(study, kept.unreadable, files),
    )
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
    return Jobs(kept, with_measures(logs), sacct)


def run(
    study: Path,
    kept: list[Path],
    tables: list[Path],
    finding: Path,
    practical_size: float,
    darshan: dict[str, Any],
) -> None:
    settings, files = Darshan(**darshan), from_study(kept)
    read = read_jobs(study, files, settings)
    jobs, samples = distinct(read.table), read.kept.targets
    if settings.anonymise:
        samples = samples.assign(mount=owners.numbered(samples["mount"], "mount"))
    speeds = targets.target_speeds(samples, jobs, practical_size)
    logs = read.table.assign(start=iso_times(read.table["start"])).astype({"nodes": "Int64"})
    readable = [file not in read.kept.unreadable for file in files]
    frames = {
        "jobs": logs[columns_of("jobs")],
        "job_sizes": workload.by_job_size(jobs),
        "projects": workload.by_project(jobs, settings.least_processes, settings.least_size),
        "job_coverage": owners.coverage(jobs, read.sacct),
        "similar_jobs": workload.similar_jobs(jobs),
        "access_sizes": workload.access_sizes(jobs),
        "job_targets": speeds,
        "job_files": pd.DataFrame({"path": files, "readable": readable}),
    }
    for path in tables:
        write_table(path, frames[path.stem])
    targets.judge(speeds, practical_size).write(finding)
