"""The data that came from a site's own tools."""

from collections.abc import Iterator

from burstlab.base.units import counted, format_duration
from burstlab.report.methods.evidence import Evidence, percent, period, sentences
from burstlab.report.methods.references import CARNS


def observations(study: Evidence) -> Iterator[str]:
    files = study.table("observation_files", "rows", "problem")
    if not (rows := int(files["rows"].sum())):
        return
    probes = study.table("histories", "system", "probe", "start", "end", "observations")
    yield sentences(
        f"We imported {counted(rows, 'row')} of benchmark results over time, each with its start "
        "and its rate.",
        len(probes)
        and f"In all, the history that was analysed has "
        f"{counted(int(probes['observations'].sum()), 'observation')} of "
        f"{counted(probes['probe'].nunique(), 'probe')} on "
        f"{study.systems(probes['system'].unique())}, {period(probes['start'], probes['end'])}.",
    )


def telemetry(study: Evidence) -> Iterator[str]:
    if study.has("features"):
        yield (
            "The site's own monitoring of the file system was imported, and summarised over the "
            "time span of each observation."
        )


def darshan(study: Evidence) -> Iterator[str]:
    logs = study.table("jobs", "copy_of", "start", "nprocs")
    if (logs := logs[logs["copy_of"].isna()]).empty:
        return
    yield sentences(
        f"We analysed {counted(len(logs), 'Darshan log')} of jobs with up to "
        f"{logs['nprocs'].max():,.0f} processes, {period(logs['start'])}.",
        f"A job's bandwidth is its bytes over the I/O time of its slowest rank ({CARNS}).",
        study.has("job_coverage")
        and "The scheduler's accounts gave the share of jobs and core-hours that had a log.",
        study.has("harms", "at_stake")
        and "What a job's way of doing I/O cost was estimated only from probes within a factor "
        f"of {study.analysis['darshan']['harms']['reach']:g} of its scale.",
    )


def iostat(study: Evidence) -> Iterator[str]:
    settings = study.analysis["devices"]
    rows = study.table("device_summary", "start", "end", "servers", "step_s")
    for row in rows.itertuples():
        yield (
            f"Device activity was recorded with iostat on {counted(row.servers, 'server')}, "
            f"{period(rows['start'], rows['end'])}, and added up in steps of "
            f"{format_duration(row.step_s)}. A step was idle below "
            f"{percent(settings['idle_share'])} of the "
            f"{'given peak' if settings['peak'] else 'highest throughput recorded'}."
        )


def censuses(study: Evidence) -> Iterator[str]:
    rows = study.table("censuses", "start", "files", "status").dropna(subset="files")
    if len(rows := rows[rows["status"] != "interrupted"]):
        times = "once" if len(rows) == 1 else counted(len(rows), "time")
        yield (
            f"The sizes and ages of files were counted from their metadata {times}, "
            f"{period(rows['start'])}. The largest count covered "
            f"{counted(int(rows['files'].max()), 'file')}."
        )
