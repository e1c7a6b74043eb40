"""What the report says about the Darshan logs."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from burstlab.base.units import capitalised, counted, format_size, listed, percent, some_of
from burstlab.topics.darshan.caveats import caveats
from burstlab.topics.darshan.format import INTERFACE_NAMES
from burstlab.topics.darshan.harms_finding import first_call
from burstlab.topics.darshan.jobs import NODE, UNSOUND, distinct, widths
from burstlab.topics.darshan.patterns import HARMS
from burstlab.topics.darshan.programs import PROGRAM, main_variants
from burstlab.topics.darshan.targets import NAMED, ost_label
from burstlab.topics.darshan.wording import hours

_MOST_PROGRAMS, _MOST_VARIANTS, _MOST_CALLS = 10, 12, 10
_REMEDIES = {
    "small_bursts": "Buffer, and write or sync less often",
    "write_sharing": "Write a file for each node",
    "stripe_count": "Set another stripe count on the output directory",
    "one_rank": "Spread the I/O over the nodes",
    "metadata": "Write fewer, larger files",
    "small_writes": "Write larger blocks",
    "small_reads": "Read larger blocks",
}


def _coverage(coverage: pd.DataFrame) -> str:
    if coverage.empty:
        return "How much of the workload the logs cover is unknown: import the output of sacct."
    whole = coverage.iloc[0]
    if not whole["jobs_with_logs"]:
        return f"No log matches one of sacct's {counted(whole['scheduler_jobs'], 'job')}."
    jobs, hours_share = counted(whole["scheduler_jobs"], "job"), whole["core_hour_coverage"]
    cores = "" if pd.isna(hours_share) else f" and {percent(hours_share)} of their core-hours"
    return (
        f"The logs cover {whole['jobs_with_logs']:,} of the {jobs} "
        f"that sacct lists ({percent(whole['job_coverage'])}){cores}."
    )


def _beyond_the_file_system(jobs: pd.DataFrame, unit: str) -> Iterator[str]:
    sound, width = ~jobs["status"].isin(UNSOUND), widths(jobs)
    own, mpiio = (
        (jobs[name].clip(upper=jobs["run_s"]) * width / 3600)[sound]
        for name in ("time_slowest_s", "mpiio_time_slowest_s")
    )
    if (more := (mpiio - own).clip(lower=0).sum()) > own.sum() / 10:
        yield (
            f"Time in I/O is the slowest rank's in calls to the file system: {hours(own.sum())} "
            f"{unit}-hours. Inside MPI-IO, ranks spent {hours(more)} more on exchanging data and "
            "waiting for each other, which no harm or saving counts."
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
    yield from _beyond_the_file_system(jobs, unit)
    yield from caveats(jobs, files)
    if number := len(tables["jobs"]) - len(jobs):
        yield f"Imported under another name or format, and counted once: {counted(number, 'log')}."
    if len(lost := files.loc[~files["readable"], "path"]):
        yield f"Damaged and left out, so import their logs again: {some_of(list(lost))}."


def _basis(harm: Any) -> Iterator[str]:
    if harm.logs_costed:
        yield f"Costed for {counted(harm.logs_costed, 'log')}, mostly from {harm.basis}."
    if pd.notna(harm.not_costed_because):
        yield f"Not {'all ' if harm.logs_costed else ''}costed: {harm.not_costed_because}."
    if harm.at_stake_low > harm.could_save / 10:
        yield f"{_REMEDIES[harm.harm]}."


def _overwrites(overwrites: pd.DataFrame, logs: int) -> str:
    whole, sentences = overwrites.iloc[0], []
    if whole["files_written"]:
        sentences.append(
            f"At least {percent(whole['overwritten_share'])} of the "
            f"{counted(int(whole['files_written']), 'file')} that jobs wrote were overwritten: "
            f"{whole['files_updated']:,} held data that the job read first, and "
            f"{whole['files_rewritten']:,} were written more than once over. Not counted are "
            f"those written only in part, as when appending ({whole['files_partly_written']:,}). "
            "Darshan 3 does not record a file's size when it is opened, so one that is replaced "
            "from start to end looks new. After section 4.3 of Carns et al."
        )
    if older := logs - whole["logs"]:
        sentences.append(f"This is not known of {counted(older, 'log')} from an earlier release.")
    return " ".join(sentences) or "No log wrote a file."


def _estimates(estimates: pd.DataFrame) -> pd.DataFrame:
    groups = estimates.groupby(["experiment", "shared", "direction", "nprocs"])
    rates = ["measured_bytes_per_s", "estimated_bytes_per_s", "error", "bytes_per_s_per_node"]
    extremes = groups["error"].agg(logs="size", least="min", most="max")
    return groups[rates].median().join(extremes).reset_index()


def _highlights(calls: pd.DataFrame, harms: pd.DataFrame) -> Iterator[tuple[str, str]]:
    if not calls.empty:
        yield "call-list", capitalised(first_call(calls))
    for harm in harms[harms["could_save"] > 0].head(2).itertuples():
        met = f"{hours(harm.hours_met)} {harm.unit} in {counted(harm.logs, 'log')}"
        yield "harms", f"{capitalised(harm.name)}: {met}"


def describe(tables: dict[str, pd.DataFrame]) -> dict[str, Any]:
    jobs, projects, harms = distinct(tables["jobs"]), tables["projects"], tables["harms"]
    unit, targets = projects["per"].iloc[0], tables["job_targets"]
    covered = tables["job_coverage"].dropna(subset="project").set_index("project")
    harms = harms.assign(
        name=harms["harm"].map(HARMS), basis=[" ".join(_basis(harm)) for harm in harms.itertuples()]
    )
    programs = [own for _, own in tables["programs"].groupby(PROGRAM, sort=False)]
    return {
        "summary": (
            f"{counted(len(jobs), 'Darshan log')} of {counted(len(projects), 'project')}, from "
            f"{jobs['start'].min()[:10]} to {jobs['start'].max()[:10]} (UTC), with "
            f"{format_size(jobs['bytes_read'].sum())} read and "
            f"{format_size(jobs['bytes_written'].sum())} written."
        ),
        "tiles": [
            (label, format_size(jobs[column].sum()), f"In {counted(len(jobs), 'log')}")
            for label, column in (("Jobs wrote", "bytes_written"), ("Jobs read", "bytes_read"))
        ],
        "highlights": list(_highlights(tables["call_list"], harms)),
        "calls": tables["call_list"].head(_MOST_CALLS),
        "harm_names": HARMS,
        "remarks": list(_remarks(tables, unit)),
        "unit": unit,
        "harms": harms[harms["logs"] > 0],
        "unmet": listed(list(harms.loc[harms["logs"] == 0, "name"])),
        "targets": targets[targets["verdict"].isin(NAMED)],
        "projects": projects.join(covered, on="project"),
        "programs": [main_variants(own, _MOST_VARIANTS) for own in programs[:_MOST_PROGRAMS]],
        "overwrites": _overwrites(tables["overwrites"], len(jobs)),
        "estimates": _estimates(tables["job_estimates"]),
        "has_coverage": not covered.empty,
        "interface_names": INTERFACE_NAMES,
        "hours": hours,
        "ost_label": ost_label,
    }
