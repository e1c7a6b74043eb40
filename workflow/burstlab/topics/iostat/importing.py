"""Adding iostat's output to a study. Files are read before anything is written."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from burstlab.base.batch import Batch
from burstlab.base.errors import Say, UserError
from burstlab.base.progress import track
from burstlab.base.terminal import note, out
from burstlab.base.textfiles.names import spelled_as
from burstlab.base.textfiles.text import check_names, read_log
from burstlab.base.times import is_future
from burstlab.base.units import counted, format_size, format_time, some_of
from burstlab.design.creation import create_bare
from burstlab.design.study import Study
from burstlab.ledger.kept import DamagedFile
from burstlab.ledger.zone import keeping_zone
from burstlab.topics.iostat import stamps, store
from burstlab.topics.iostat.choice import choose
from burstlab.topics.iostat.json_units import SECTOR_BYTES
from burstlab.topics.iostat.kept import kept_files, of_origin
from burstlab.topics.iostat.reports import HOW_TO_RECORD, Recording, read_recordings
from burstlab.topics.iostat.samples import Samples, Span, spans, to_samples, usual_interval
from burstlab.topics.iostat.settings import Devices

MOST_SAMPLES = 10_000_000
"""Of one server in one file. A device has a sample in every report, even if it is not listed."""
_DIGEST_BYTES = 12


@dataclass(frozen=True)
class Options:
    timezone: str | None = None
    date_order: str | None = None
    server: str | None = None
    start: float | None = None
    interval_s: float | None = None
    first_counts: bool = False
    sectors: bool | None = None
    """Whether sysstat's version has sectors in its JSON, if the user has given it."""


@dataclass(frozen=True)
class ServerLog:
    """What one file has of one server."""

    path: Path
    samples: Samples
    digests: bytes
    """Of its first report, of its first two, and so on."""
    assumed_utc: bool
    json_units: str
    """For JSON, what each recording's numbers were taken for."""

    @property
    def reports(self) -> int:
        return len(self.digests) // _DIGEST_BYTES

    def digest(self, reports: int) -> str:
        return self.digests[(reports - 1) * _DIGEST_BYTES : reports * _DIGEST_BYTES].hex()


def _digests(host: str, recordings: Sequence[Recording]) -> bytes:
    running, parts = hashlib.blake2b(ascii(host).encode(), digest_size=_DIGEST_BYTES), []
    for report in (report for own in recordings for report in own.reports if report.whole):
        running.update(ascii((report.stamp, list(report.devices))).encode())
        running.update(np.array(list(report.devices.values())).tobytes())
        parts.append(running.digest())
    return b"".join(parts)


def _stated_interval(recordings: Sequence[Recording], options: Options) -> float | None:
    skip = not options.first_counts
    stated = [report.stated_s for each in recordings for report in each.reports[skip:]]
    return options.interval_s or usual_interval(stated)


def _counted_times(
    path: Path, recordings: Sequence[Recording], options: Options
) -> list[NDArray[np.float64]]:
    """Count the reports' times from --start, for output that has none."""
    if len(recordings) > 1:
        raise UserError(
            f"{path}, line {recordings[1].reports[0].line}: iostat was started again here, and "
            "the file has no times; split it there, and import each part with its --start"
        )
    interval_s = _stated_interval(recordings, options)
    if options.start is None or not interval_s:
        needed = ["--start (when iostat was started)"] if options.start is None else []
        needed += [] if interval_s else ["--interval (such as 60s)"]
        raise UserError(f"{path} has no times; give {' and '.join(needed)}, or {HOW_TO_RECORD}")
    numbers = np.arange(len(recordings[0].reports), dtype=float) + options.first_counts
    return [options.start + interval_s * numbers]


def _times(
    path: Path, recordings: Sequence[Recording], options: Options
) -> list[NDArray[np.float64]]:
    reports = [report for recording in recordings for report in recording.reports]
    if not any(report.stamp for report in reports):
        return _counted_times(path, recordings, options)
    order = stamps.date_order(path, recordings, options.date_order)
    times = stamps.epoch_times(path, reports, order, options.timezone or "UTC")
    return np.split(times, np.cumsum([len(recording.reports) for recording in recordings])[:-1])


def _spans(path: Path, recordings: Sequence[Recording], options: Options, say: Say) -> list[Span]:
    every = _times(path, recordings, options)
    late = sum(int(is_future(times).sum()) for times in every)
    if late and late == sum(int(np.isfinite(times).sum()) for times in every):
        fix = "check --date-order or --start, or correct the times"
        raise UserError(f"{path}: its times are in the future; {fix}")
    every = [np.where(is_future(times), np.nan, times) for times in every]
    steps = [np.diff(times) for times in every]
    fallback = _stated_interval(recordings, options) or usual_interval(np.concatenate(steps))
    timed: list[Span] = []
    for recording, times, own in zip(recordings, every, steps, strict=True):
        if interval_s := usual_interval(own) or fallback:
            timed += spans(recording, times, interval_s, options.first_counts)
        elif options.first_counts:
            raise UserError(f"{path}: single reports do not say how long they are; give --interval")
    if untimed := sum(int(np.isnan(times).sum()) for times in every) - late:
        say(f"{path}: left out {counted(untimed, 'report')} with no time, or an ambiguous one")
    if late:
        say(f"{path}: left out {counted(late, 'report')} with a time in the future")
    if any((own < -1).any() for own in steps):
        say(
            f"{path}: the clock goes back, and the time that it repeats counts once; if summer "
            "time ended, import it again with --timezone"
        )
    return [span for span in timed if span[0].whole and not np.isnan(span[1])]


def _settle_units(path: Path, recording: Recording, options: Options, say: Say) -> str:
    """Turn JSON's numbers into bytes if they are sectors, and return what they were taken for."""
    if not (units := recording.units):
        return ""
    sectors = units.in_sectors() if options.sectors is None else options.sectors
    if sectors is None:
        raise UserError(
            f"{path} does not show whether its numbers are sectors, which sysstat 12.1.2 to 12.2.0 "
            "(Ubuntu 20.04) puts under the keys for kB and MB; give --sysstat, with the version "
            "that `iostat -V` prints on that server"
        )
    if not (sectors and units.unit_bytes):
        return "as named"
    say(f"{path}: read as sectors, which sysstat 12.1.2 to 12.2.0 puts under keys for kB and MB")
    for report in recording.reports:
        for values in report.devices.values():
            values[:] = (value * SECTOR_BYTES / units.unit_bytes for value in values)
    return "sectors"


def read_iostat(path: Path, options: Options, say: Say) -> Iterator[ServerLog]:
    by_host = defaultdict(list)
    for recording in read_recordings(path, read_log(path), say):
        by_host[recording.host].append(recording)
    if options.server and len(by_host.keys() - {""}) > 1:
        raise UserError(f"{path} is of several servers, so --server cannot name it; split it")
    usable = 0
    for host, recordings in by_host.items():
        if not (server := options.server or host):
            raise UserError(
                f"{path} starts without iostat's line that names the host; give --server"
            )
        reports = [report for recording in recordings for report in recording.reports]
        devices = {name for report in reports for name in report.devices}
        check_names(path, [server, *devices])
        if len(reports) * len(devices) > MOST_SAMPLES:
            raise UserError(
                f"{path} has {len(reports):,} reports of {len(devices):,} devices, which is over "
                f"{MOST_SAMPLES:,} samples; split it"
            )
        digests = _digests(host, recordings)  # Of the numbers as they were printed.
        units = {_settle_units(path, own, options, say) for own in recordings}
        timed = _spans(path, recordings, options, say)
        samples = to_samples(server, timed)
        if wild := len(timed) - len(samples.start):
            say(f"{path}: left out {counted(wild, 'report')} with impossible numbers")
        if len(samples.start) and samples.devices:
            usable += 1
            stamp = timed[0][0].stamp
            assumed = bool(stamp) and not stamps.names_zone(stamp) and not options.timezone
            yield ServerLog(path, samples, digests, assumed, ",".join(sorted(units - {""})))
    if not usable:
        raise UserError(
            f"{path} has no complete report but the first, which is an average since boot; "
            f"{HOW_TO_RECORD}, or give --keep-first if it was recorded with -y"
        )


def _is_sound(path: Path) -> bool:
    try:
        store.read_samples(path)
    except DamagedFile:
        return False
    return True


def _file(study: Path, log: ServerLog) -> str | None:
    """Add a log in place of its earlier states. Return how to say so, or None if it is known."""
    samples, origin, digest = log.samples, log.digest(1), hashlib.blake2b(digest_size=_DIGEST_BYTES)
    for part in (ascii(samples.server).encode(), samples.start.tobytes(), samples.end.tobytes()):
        digest.update(part)
    digest.update(log.json_units.encode())
    headers, damaged = store.in_force([study / name for name in of_origin(study, origin)])
    earlier = {path: h for path, h in headers.items() if log.digest(h.reports) == h.reports_digest}
    same = [path for path, header in earlier.items() if header.samples_digest == digest.hexdigest()]
    if any(earlier[path].reports == log.reports and _is_sound(path) for path in same):
        return None
    stem, replaced = f"{origin}-{log.reports}", [path.name for path in earlier]
    replaced += [name for header in earlier.values() for name in header.replaces]
    replaced += [path.name for path in damaged if path.name.startswith(f"{stem}-")]
    header = store.Header(
        server=samples.server,
        source=log.path.name.encode(errors="replace").decode(),
        reports=log.reports,
        reports_digest=log.digest(log.reports),
        samples_digest=digest.hexdigest(),
        assumed_utc=log.assumed_utc,
        replaces=replaced,
        json_units=log.json_units,
    )
    store.save(study, stem, header, samples)
    if not earlier or same:
        return "Imported"
    grown = all(header.reports < log.reports for header in earlier.values())
    return f"Imported, in place of its {'shorter copy' if grown else 'earlier reading'},"


def _summary(samples: Samples, settings: Devices) -> str:
    choice = choose(samples.server, samples.devices, settings.include, settings.exclude)
    read, written = map(format_size, samples.moved_by(choice.counted).sum(axis=0))
    others = f" (not counted: {some_of(list(choice.reasons), 4)})" if choice.reasons else ""
    return (
        f"{counted(len(samples.start), 'report')} of {samples.server}, "
        f"{format_time(samples.start.min())} to {format_time(samples.end.max())}; {read} read and "
        f"{written} written on {some_of(choice.counted, 4) or 'no device'}{others}"
    )


def import_recordings(folder: Path, files: list[Path], options: Options, zone: str | None) -> None:
    """Add the files to a study. `zone` is the user's, which a new study takes for its own."""
    batch, logs = Batch("iostat", note), list[ServerLog]()
    for path in track(batch.files(files), what="Reading", unit="files"):
        logs += batch.attempt(path, lambda own: list(read_iostat(own, options, cache(note)))) or []
    batch.close()
    kept = store.in_force([folder / name for name in kept_files(folder)])[0].values()
    known = [options.server] if options.server else [header.server for header in kept]
    servers = spelled_as(known, (log.samples.server for log in logs))
    logs = [
        replace(log, samples=replace(log.samples, server=servers[log.samples.server]))
        for log in logs
    ]
    with keeping_zone(folder, zone, note):
        study = Study.find(folder) or create_bare(folder, timezone=zone)
        for log in logs:
            opening = _file(study.folder, log)
            what = f"{log.path}: {_summary(log.samples, study.config.analysis.section(Devices))}"
            out.print(f"{opening} {what}" if opening else f"Already there: {log.path}")
    if any(log.assumed_utc for log in logs):
        note("times that name no zone were taken for UTC; to correct that, repeat with --timezone")
    if counts := batch.counts():
        out.print(counts.strip())
