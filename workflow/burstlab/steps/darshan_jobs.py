"""Every Darshan log's measures, and what they add up to by size and project."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from burstlab.base.errors import UserError
from burstlab.base.times import iso_times
from burstlab.base.units import some_of
from burstlab.results.finding_files import write_finding
from burstlab.results.tables import write_table
from burstlab.topics.darshan import owners, targets, workload
from burstlab.topics.darshan.jobs import COLUMNS, distinct, with_measures
from burstlab.topics.darshan.settings import Darshan
from burstlab.topics.darshan.store import Kept, read_logs, read_map, read_sacct


@dataclass(frozen=True)
class Jobs:
    kept: Kept
    table: pd.DataFrame
    sacct: pd.DataFrame


def read_jobs(settings: Darshan) -> Jobs:
    study = Path.cwd()
    kept = read_logs(study)
    if kept.logs.empty:
        raise UserError(
            f"{some_of(kept.unreadable)}: damaged; restore it, or import the logs again"
        )
    logs = kept.logs
    sacct, mapped = read_sacct(study, kept.unreadable), read_map(study, kept.unreadable)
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


def run(files: list[str], practical_size: float, **darshan: Any) -> None:
    settings = Darshan(**darshan)
    found = read_jobs(settings)
    jobs, samples = distinct(found.table), found.kept.targets
    if settings.anonymise:
        samples = samples.assign(mount=owners.numbered(samples["mount"], "mount"))
    speeds = targets.target_speeds(samples, jobs, practical_size)
    table = found.table.assign(start=iso_times(found.table["start"])).astype({"nodes": "Int64"})
    tables = {
        "jobs": table[COLUMNS],
        "job_sizes": workload.by_job_size(jobs),
        "projects": workload.by_project(jobs, settings.least_processes, settings.least_size),
        "job_coverage": owners.coverage(jobs, found.sacct),
        "similar_jobs": workload.similar_jobs(jobs),
        "access_sizes": workload.access_sizes(jobs),
        "job_targets": speeds,
        "job_files": pd.DataFrame(
            {"path": files, "readable": [it not in found.kept.unreadable for it in files]}
        ),
    }
    for name, frame in tables.items():
        write_table(name, frame)
    write_finding("job_targets", vars(targets.finding(speeds, practical_size)))
