"""Marking the half-seen outputs of runs that were filed before the watcher checked for them."""

import gzip
import zlib
from itertools import chain
from pathlib import Path

from burstlab.formats import trace
from burstlab.formats.documents import read_document
from burstlab.formats.plan import APPLICATION, FILE_NAME, JOB_RECORD, JOBS_FOLDER, Plan
from burstlab.formats.runfile import RunFile
from burstlab.ledger.half_seen import half_seen
from burstlab.ledger.outputs import outputs_of


def _missed_records(folder: Path) -> list[trace.Written]:
    launch = read_document(folder / trace.LAUNCH)
    if not launch or "trace_version" in launch:
        return []
    records = [file for _, own in trace.read_ranks(folder) for file in own]
    outputs = []
    for pattern in {file.pattern for file in records}:
        outputs += outputs_of([file for file in records if file.pattern == pattern and file.bytes])
    missed = half_seen(records, outputs, launch["folders"])
    return [file for file in records if (file.path, file.start_ns) in missed]


def _folder_of(measurements: Path, job: str) -> Path:
    """A job's name begins with its number, unless it came from another study."""
    usual = measurements / JOBS_FOLDER / job.partition("-")[0].zfill(6)
    folders = chain([usual], (measurements / JOBS_FOLDER).glob("[0-9]*"))
    named = (own for own in folders if read_document(own / JOB_RECORD).get("job") == job)
    return next(named, usual)


def rejudged(measurements: Path, run: RunFile) -> RunFile:
    """Return the run with `half_seen` set from its job's traces, if those are still there."""
    instances, pairs, header = run.tables["instances"], run.tables["pairs"], run.header
    if header.key.imported or APPLICATION not in instances["role"]:
        return run
    job = _folder_of(measurements, header.job)
    for launch in job.glob(f"*/{trace.LAUNCH}"):
        if not (records := _missed_records(launch.parent)):
            continue
        try:
            plan = Plan.from_bytes((job / FILE_NAME).read_bytes())
            planned = plan.runs[int(launch.parent.name.rpartition("-")[2])]
        except (FileNotFoundError, EOFError, gzip.BadGzipFile, zlib.error):
            return run
        if planned.key != header.key or not planned.program:
            continue
        kinds, settings = list(planned.program.watch), instances["setting"][pairs["instance"]]
        for file in records:
            since = file.middle_ns / 1e9 - pairs["start"]
            own = (settings == kinds[file.pattern]) & (pairs["rank"] == file.rank)
            own &= (since >= 0) & (since <= pairs["seconds"])
            instances["half_seen"][pairs["instance"][own]] = True
    return run
