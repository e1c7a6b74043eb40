"""Every Darshan log's measures, and what they add up to by size and project."""

from pathlib import Path
from typing import Any

import pandas as pd

from burstlab.base.times import iso_times
from burstlab.ledger.kept import from_study
from burstlab.results.catalog import columns_of, declared_tables
from burstlab.results.tables import write_table
from burstlab.topics.darshan import owners, programs, targets, workload
from burstlab.topics.darshan.jobs import distinct, read_jobs, shown_mounts
from burstlab.topics.darshan.kept import SACCT, kind_of
from burstlab.topics.darshan.settings import Darshan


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
        samples = samples.assign(mount=samples["mount"].map(shown_mounts(read.groups, settings)))
    speeds = targets.target_speeds(samples, jobs, practical_size)
    logs = read.logs.assign(start=iso_times(read.logs["start"]))
    counts = [name for name, kind in declared_tables()["jobs"].types.items() if kind == "int"]
    logs = logs.astype({name: "Int64" for name in counts if logs[name].dtype == float})
    readable = [file not in read.unreadable for file in files]
    of_sacct = [file for file in files if kind_of(file) == SACCT]
    outdated = {
        of_sacct[int(n)]
        for n in sacct.loc[sacct["import_again"] & (sacct["step"] == ""), "file"].unique()
    }
    frames = {
        "jobs": logs[columns_of("jobs")],
        "job_sizes": workload.by_job_size(jobs),
        "projects": workload.by_project(jobs, settings.least_processes, settings.least_size),
        "job_coverage": owners.coverage(jobs, sacct),
        "similar_jobs": workload.similar_jobs(jobs),
        "access_sizes": workload.access_sizes(jobs),
        "overwrites": workload.overwrites(jobs),
        "programs": programs.by_program(jobs.assign(start=logs["start"])),
        "job_targets": speeds,
        "job_files": pd.DataFrame(
            {
                "path": files,
                "readable": readable,
                "import_again": [file in outdated for file in files],
            }
        ),
    }
    for path in tables:
        write_table(path, frames[path.stem])
    targets.judge(speeds, practical_size).write(finding)
