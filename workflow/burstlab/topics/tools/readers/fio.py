"""fio's results. A result is a reporting group, as in fio's `Run status`."""

from collections import defaultdict
from pathlib import Path

from burstlab.base.digests import digest
from burstlab.base.errors import Say, UserError
from burstlab.bursts.importing.logs import lasting_folder
from burstlab.topics.tools.readers.fio_reports import (
    ALL_CLIENTS,
    DIRECTIONS,
    Job,
    Moved,
    Report,
    bytes_of,
    reports_in,
    seconds_of,
)
from burstlab.topics.tools.result import Result

_NO_STORAGE = ("null", "cpuio", "net", "netsplice", "rdma", "exec", "falloc", "ftruncate")
_OF_METADATA = {"filecreate": "create", "filestat": "stat", "filedelete": "delete"}
_OF_METADATA |= {"dircreate": "mkdir", "dirstat": "dirstat", "dirdelete": "rmdir"}
_FINAL_SYNCS, _PERIODIC_SYNCS = (
    ("end_fsync", "end_syncfs", "fsync_on_close"),
    ("fsync", "fdatasync"),
)
_SETTING = (
    *("rw", "bs", "bsrange", "bssplit", "rwmixread", "rwmixwrite", "ioengine", "iodepth", "size"),
    *("filesize", "nrfiles", "runtime", "rate", "rate_iops", "direct", *_FINAL_SYNCS),
    *(*_PERIODIC_SYNCS, "sync", "io_size", "verify", "verify_only", "random_distribution"),
    *("zero_buffers", "buffer_compress_percentage", "dedupe_percentage"),
)
_MOST_UNSYNCED = 0.05
"""The share of its writes that may follow a process's last sync."""


def _latency(moved: list[Moved], percentile: float) -> float | None:
    """Return a percentile in seconds. Those of several jobs or directions cannot be joined."""
    for name, unit_s in (("lat_ns", 1e-9), ("clat_ns", 1e-9), ("clat", 1e-6)):
        try:
            (only,) = moved
            return float(only.statistics[name]["percentile"][f"{percentile:f}"]) * unit_s or None
        except (KeyError, TypeError, ValueError):
            continue
    return None


def _processes(jobs: list[Job]) -> int | None:
    """Count them. Under `group_reporting`, one entry stands for all of a job's copies."""
    copies = defaultdict(list)
    for job in jobs:
        copies[job.host, job.name].append(job.options.get("numjobs", "1"))
    if not all(job.options for job in jobs):
        return None
    return sum(max(len(own), int(own[0]) if own[0].isdecimal() else 1) for own in copies.values())


def _is_cached(job: Job, calls: float) -> bool:
    """`calls` are those of each process."""
    if job.is_unclear:
        return True
    if job.has("direct"):
        return False
    if any(own.direction != "write" for own in job.moved):
        return True
    periods = [job.options.get(name, "") for name in _PERIODIC_SYNCS]
    return not (
        (job.is_finished and any(map(job.has, _FINAL_SYNCS)))
        or (job.has("sync") and job.options.get("ioengine") != "mmap")  # A mapping ignores O_SYNC.
        or any(own.isdecimal() and 0 < float(own) <= _MOST_UNSYNCED * calls for own in periods)
    )


def _setting(jobs: list[Job]) -> dict[str, object]:
    def folder(job: Job) -> str:
        file = job.options.get("filename", "").partition(":")[0]
        directory = job.options.get("directory", "").partition(":")[0]
        is_device = file.startswith("/dev/")
        return lasting_folder(file if is_device else directory or file.rpartition("/")[0])

    def shown(job: Job, name: str) -> str:
        return job.options[name].lower().replace(";", ",") or "1"

    values = {name: {shown(job, name) for job in jobs if name in job.options} for name in _SETTING}
    values["path"] = set(map(folder, jobs))
    return {name: "+".join(sorted(own)[:4]) for name, own in values.items()}


def _result(report: Report, group: int, job: str, start: float | None) -> Result:
    jobs = report.groups[group]
    moved, seconds = [own for each in jobs for own in each.moved], seconds_of(jobs)
    directions = {own.direction for own in moved}
    if len(directions) != 1:  # A job that failed at once moved nothing.
        asked = jobs[0].options.get("rw", "read").partition(":")[0].removeprefix("rand")
        directions = {asked if not moved and asked in DIRECTIONS else "mixed"}
    of_metadata = _OF_METADATA.get(jobs[0].options.get("ioengine", ""))
    size = None if of_metadata else bytes_of(jobs)
    counts = [own.files if of_metadata else own.operations for own in moved]
    operations = None if None in counts else sum(filter(None, counts))
    processes = _processes(jobs)
    calls = (operations or 0) / (processes or len(jobs))
    names = list(dict.fromkeys(each.name for each in jobs))
    return Result(
        report.line,
        "+".join(names) if len(names) < 4 else f"{names[0]}+{len(names) - 1} more",
        of_metadata or directions.pop(),
        *(_setting(jobs), job, (job, group)),
        start=min((each.began for each in jobs if each.began > 1e9), default=start),
        seconds=seconds,
        bytes=size,
        operations=operations,
        bytes_per_s=size / seconds if size and seconds else None,
        ops_per_s=operations / seconds if operations and seconds else None,
        latency_p50_s=_latency(moved, 50),
        latency_p99_s=_latency(moved, 99),
        nodes=None if jobs[0].name == ALL_CLIENTS else len({each.host for each in jobs}),
        processes=processes,
        cached=of_metadata.endswith("stat")
        if of_metadata
        else any(_is_cached(each, calls) for each in jobs),
        failed=any(each.failed for each in jobs),
    )


def _why_left_out(jobs: list[Job]) -> str:
    if engines := [own for job in jobs if (own := job.options.get("ioengine")) in _NO_STORAGE]:
        return f"`ioengine={engines[0]}` moves no data to or from storage"
    if any(job.options.get("filename") in ("/dev/null", "/dev/zero") for job in jobs):
        return "its file is no storage"
    counts_files = all(own.files for job in jobs for own in job.moved)
    if jobs[0].options.get("ioengine") in _OF_METADATA and not counts_files:
        return "it does not count its files; use a later fio, and no `disable_lat`"
    if not (seconds_of(jobs) or any(job.failed for job in jobs)):
        return "it read and wrote nothing, or for less than a millisecond"
    return ""


def read(path: Path, text: str, timezone: str, say: Say) -> list[Result]:
    reports: list[Report] = []
    for report in reports_in(path, text):
        if reports and report.continues(reports[-1]):
            say(f"{path} has interim reports, so only the last of each start is taken")
            reports.pop()
        reports.append(report)
    if not reports:
        raise UserError(f"{path} holds no JSON of fio; run fio with --output-format=json")
    every = [job for report in reports for jobs in report.groups for job in jobs]
    if not all(job.is_finished for job in every):
        say(f"{path}: fio had not finished by its last report, so a final sync is not in it")
    if any(job.is_unclear for job in every):
        say(
            f"{path}: an option of [global] is given twice, and fio does not show which job had "
            "which; they count as cached, and their settings may be wrong. Set it in each job"
        )
    results, reasons = [], []
    for report in reports:
        job = f"fio-{digest(report.printed, [(bytes_of(g), seconds_of(g)) for g in report.groups])}"
        start = report.printed and report.printed - report.seconds
        for group, jobs in enumerate(report.groups):
            if reason := _why_left_out(jobs):
                reasons.append(f"job {jobs[0].name[:80]}: {reason}")
            else:
                results.append(_result(report, group, job, start))
            start = start and start + seconds_of(jobs)
    if not results:
        raise UserError(f"{path} holds no result: {reasons[0] if reasons else 'it lists no job'}")
    for reason in reasons:
        say(f"{path}: left out: {reason}")
    return results
