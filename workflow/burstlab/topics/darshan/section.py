"""What the report says about the Darshan logs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import pandas as pd

from burstlab.base.units import (
    MIB,
    capitalised,
    counted,
    format_rate,
    format_size,
    listed,
    percent,
    some_of,
)
from burstlab.topics.darshan.format import INTERFACE_NAMES
from burstlab.topics.darshan.harms import HARMS, hours
from burstlab.topics.darshan.jobs import NODE, distinct
from burstlab.topics.darshan.targets import NAMED, ost_label

_TOP = 10

_REMEDIES = {
    "small_bursts": "Buffer, and write or sync less often",
    "write_sharing": "Write a file for each node",
    "stripe_count": "Set another stripe count on the output directory",
    "one_rank": "Spread the I/O over the nodes",
    "metadata": "Write fewer, larger files",
}

Cells = list[list[str]]


@dataclass(frozen=True)
class Workload:
    summary: str
    remarks: list[str]
    unit: str
    harms: list[dict[str, object]]
    unmet: str
    targets: Cells
    projects: Cells
    has_coverage: bool
    averages: Cells
    similar: Cells


def _or_blank(form: Callable[[float], str], number: float) -> str:
    return "" if pd.isna(number) else form(number)


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _coverage(coverage: pd.DataFrame) -> str:
    if coverage.empty:
        return "How much of the workload the logs cover is unknown: import the output of sacct."
    whole = coverage.iloc[0]
    if not whole["jobs_with_logs"]:
        return f"No log matches one of sacct's {counted(whole['scheduler_jobs'], 'job')}."
    cores = _or_blank(
        lambda it: f" and {percent(it)} of their core-hours", whole["core_hour_coverage"]
    )
    jobs = counted(whole["scheduler_jobs"], "job")
    return (
        f"The logs cover {whole['jobs_with_logs']:,} of the {jobs} "
        f"that sacct lists ({percent(whole['job_coverage'])}){cores}."
    )


def _remarks(tables: dict[str, pd.DataFrame], unit: str) -> Iterator[str]:
    jobs, files = distinct(tables["jobs"]), tables["job_files"]
    yield _coverage(tables["job_coverage"])
    unknown = counted(int(jobs["nodes"].isna().sum()), "log")
    if unit != NODE:
        yield (
            f"The nodes of {unknown} are unknown, so rates are per process and hours are "
            "process-hours. Import the output of sacct, or set analysis.darshan.processes_per_node."
        )
    elif jobs["nodes"].isna().any():
        yield f"Left out of rates per node and of node-hours, for want of their nodes: {unknown}."
    for source, word in (("user", "user"), ("executable", "program")):
        if number := int((jobs["project_from"] == source).sum()):
            yield f"For {counted(number, 'log')} without a known project, the {word} stands for it."
    if number := int((jobs["status"] == "partial").sum()):
        yield (
            f"Darshan ran out of memory in {counted(number, 'log')}: their bytes and files are "
            "lower bounds, and they are left out of spreads and averages."
        )
    if number := len(tables["jobs"]) - len(jobs):
        yield f"Imported under a second name, and counted once: {counted(number, 'log')}."
    if len(lost := files.loc[~files["readable"], "path"]):
        yield f"Damaged and left out, so import their logs again: {some_of(list(lost))}."


def _harms(harms: pd.DataFrame) -> Iterator[dict[str, object]]:
    for row in harms[harms["logs"] > 0].itertuples():
        name, said = HARMS[row.harm], []
        if row.logs_costed:
            said.append(f"Costed for {counted(row.logs_costed, 'log')}, mostly from {row.basis}.")
        if pd.notna(row.not_costed_because):
            rest = "Not all costed" if row.logs_costed else "Not costed"
            said.append(f"{rest}: {row.not_costed_because}.")
        if row.at_stake_low > 0:
            said.append(f"{_REMEDIES[row.harm]}.")
        interval = f"({hours(row.at_stake_low)} to {hours(row.at_stake_high)})"
        yield {
            "name": capitalised(name),
            "logs": f"{row.logs:,}",
            "met": _or_blank(hours, row.hours_met),
            "stake": f"{hours(row.at_stake)} {interval}" if row.logs_costed else "not costed",
            "project": row.top_project,
            "basis": " ".join(said),
        }


def _targets(targets: pd.DataFrame) -> Iterator[list[str]]:
    for _, row in targets[targets["verdict"].isin(NAMED)].iterrows():
        yield [
            ost_label(row),
            row["verdict"].replace("_", " ").capitalize(),
            f"{row['incidents']:,} of {row['jobs']:,}",
            f"{format_rate(row['worst_bytes_per_s'])} against "
            f"{format_rate(row['worst_peers_bytes_per_s'])}",
            f"{row['worst_log']} ({row['worst_start'][:10]})",
        ]


def _projects(projects: pd.DataFrame, coverage: pd.DataFrame) -> Iterator[list[str]]:
    covered = coverage.dropna(subset="project").set_index("project")
    shares = covered[["job_coverage", "core_hour_coverage"]].reindex(projects["project"])
    for row, own in zip(projects.itertuples(), shares.itertuples(index=False), strict=True):
        used = [] if pd.isna(row.interfaces) else row.interfaces.split(";")
        yield [
            *(row.project, ", ".join(INTERFACE_NAMES[it] for it in used), f"{row.logs:,}"),
            *map(format_size, (row.read_bytes, row.written_bytes)),
            *(_or_blank(percent, share) for share in own if len(covered)),
        ]


def _averages(projects: pd.DataFrame) -> Iterator[list[str]]:
    for row in projects[projects["large_logs"] > 0].head(_TOP).itertuples():
        yield [
            *(row.project, f"{row.large_logs:,}", _number(row.bytes_per_s_mean / MIB)),
            *(_or_blank(percent, it) for it in (row.io_share, row.metadata_share)),
            *map(_number, (row.files_per_process, row.creates_per_process)),
            *(_or_blank(percent, it) for it in (row.sequential_share, row.aligned_share)),
            format_size(row.bytes_per_process),
        ]


def _similar(similar: pd.DataFrame) -> Iterator[list[str]]:
    for row in similar.itertuples():
        yield [
            *(row.project, row.executable, f"{row.logs:,}", f"{row.nprocs:,}", f"{row.files:,}"),
            *map(format_size, (row.read_bytes, row.written_bytes)),
            *map(_number, (row.mean_s, row.min_s, row.max_s)),
            percent(row.cv),
        ]


def describe(tables: dict[str, pd.DataFrame]) -> Workload:
    jobs, projects, harms = distinct(tables["jobs"]), tables["projects"], tables["harms"]
    unit, coverage = projects["per"].iloc[0], tables["job_coverage"]
    return Workload(
        summary=(
            f"{counted(len(jobs), 'Darshan log')} of {counted(len(projects), 'project')}, from "
            f"{jobs['start'].min()[:10]} to {jobs['start'].max()[:10]} (UTC), with "
            f"{format_size(jobs['bytes_read'].sum())} read and "
            f"{format_size(jobs['bytes_written'].sum())} written."
        ),
        remarks=list(_remarks(tables, unit)),
        unit=unit,
        harms=list(_harms(harms)),
        unmet=listed([HARMS[it] for it in harms.loc[harms["logs"] == 0, "harm"]]),
        targets=list(_targets(tables["job_targets"])),
        projects=list(_projects(projects.head(_TOP), coverage)),
        has_coverage=coverage["project"].notna().any(),
        averages=list(_averages(projects)),
        similar=list(_similar(tables["similar_jobs"].head(_TOP))),
    )
