"""Adding iostat's output to a study. All files are read before anything is written."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from burstlab.base.errors import Say, UserError
from burstlab.base.textfiles.text import check_names, read_log
from burstlab.base.units import counted
from burstlab.topics.iostat import stamps
from burstlab.topics.iostat import store as archive
from burstlab.topics.iostat.kept import FOLDER
from burstlab.topics.iostat.reports import HOW_TO_RECORD, Recording, read_recordings
from burstlab.topics.iostat.samples import (
    Samples,
    Span,
    spans,
    stated_seconds,
    to_samples,
    usual_interval,
)

NEW, KNOWN, GROWN, CORRECTED = "new", "known", "grown", "corrected"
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


@dataclass(frozen=True)
class Found:
    """What one file has of one server."""

    path: Path
    samples: Samples
    digests: bytes
    """Of its first report, of its first two, and so on."""
    assumed_utc: bool

    @property
    def reports(self) -> int:
        return len(self.digests) // _DIGEST_BYTES

    def digest(self, reports: int) -> str:
        return self.digests[(reports - 1) * _DIGEST_BYTES : reports * _DIGEST_BYTES].hex()


def _digests(host: str, recordings: Sequence[Recording]) -> bytes:
    running, parts = hashlib.blake2b(ascii(host).encode(), digest_size=_DIGEST_BYTES), []
    for report in (it for recording in recordings for it in recording.reports if it.whole):
        running.update(ascii((report.stamp, list(report.devices))).encode())
        running.update(np.array(list(report.devices.values())).tobytes())
        parts.append(running.digest())
    return b"".join(parts)


def _stated_interval(recordings: Sequence[Recording], options: Options) -> float | None:
    skip = not options.first_counts
    stated = [stated_seconds(it) for each in recordings for it in each.reports[skip:]]
    return options.interval_s or usual_interval(stated)


def _counted_times(
    path: Path, recordings: Sequence[Recording], options: Options
) -> list[NDArray[np.float64]]:
    """For output without times."""
    if len(recordings) > 1:
        raise UserError(
            f"{path}, line {recordings[1].reports[0].line}: iostat was started again here, and "
            "the file has no times; split it there, and import each part with its --start"
        )
    interval_s = _stated_interval(recordings, options)
    if options.start is None or not interval_s:
        needed = ["--start (when iostat was started)"] * (options.start is None)
        needed += ["--interval (such as 60s)"] * (not interval_s)
        raise UserError(f"{path} has no times; give {' and '.join(needed)}, or {HOW_TO_RECORD}")
    numbers = np.arange(len(recordings[0].reports), dtype=float) + options.first_counts
    return [options.start + interval_s * numbers]


def _times(
    path: Path, recordings: Sequence[Recording], options: Options
) -> list[NDArray[np.float64]]:
    reports = [it for recording in recordings for it in recording.reports]
    if not any(it.stamp for it in reports):
        return _counted_times(path, recordings, options)
    order = stamps.date_order(path, recordings, options.date_order)
    times = stamps.epoch_times(path, reports, order, options.timezone or "UTC")
    return np.split(times, np.cumsum([len(it.reports) for it in recordings])[:-1])


def _spans(path: Path, recordings: Sequence[Recording], options: Options, note: Say) -> list[Span]:
    every = _times(path, recordings, options)
    steps = [np.diff(times) for times in every]
    fallback = _stated_interval(recordings, options) or usual_interval(np.concatenate(steps))
    found: list[Span] = []
    for recording, times, own in zip(recordings, every, steps, strict=True):
        if interval_s := usual_interval(own) or fallback:
            found += spans(recording, times, interval_s, options.first_counts)
        elif options.first_counts:
            raise UserError(f"{path}: single reports do not say how long they are; give --interval")
    if untimed := sum(int(np.isnan(times).sum()) for times in every):
        note(f"{path}: left out {counted(untimed, 'report')} with no time, or an ambiguous one")
    if any((own < -1).any() for own in steps):
        note(
            f"{path}: the clock goes back, and the time that it repeats counts once; if summer "
            "time ended, import it again with --timezone"
        )
    return [span for span in found if span[0].whole and not np.isnan(span[1])]


def read_iostat(path: Path, options: Options, note: Say) -> Iterator[Found]:
    by_host = defaultdict(list)
    for recording in read_recordings(path, read_log(path), note):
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
        found = _spans(path, recordings, options, note)
        samples = to_samples(server, found)
        if wild := len(found) - len(samples.start):
            note(f"{path}: left out {counted(wild, 'report')} with impossible numbers")
        if len(samples.start) and samples.devices:
            usable += 1
            stamp = found[0][0].stamp
            assumed = bool(stamp) and not stamps.names_zone(stamp) and not options.timezone
            yield Found(path, samples, _digests(host, recordings), assumed)
    if not usable:
        raise UserError(
            f"{path} has no complete report but the first, which is an average since boot; "
            f"{HOW_TO_RECORD}, or give --keep-first if it was recorded with -y"
        )


def _header(found: Found) -> archive.Header:
    samples, digest = found.samples, hashlib.blake2b(digest_size=_DIGEST_BYTES)
    for part in (ascii(samples.server).encode(), samples.start.tobytes(), samples.end.tobytes()):
        digest.update(part)
    return archive.Header(
        server=samples.server,
        source=found.path.name.encode(errors="replace").decode(),
        reports=found.reports,
        reports_digest=found.digest(found.reports),
        samples_digest=digest.hexdigest(),
        assumed_utc=found.assumed_utc,
    )


def _is_sound(path: Path) -> bool:
    try:
        archive.read_samples(path)
    except archive.UnreadableRecording:
        return False
    return True


def file_recording(study: Path, found: Found) -> str:
    """What it turned out to be: `NEW`, `KNOWN`, `GROWN` or `CORRECTED`."""
    header, origin = _header(found), found.digest(1)
    kin, damaged = archive.in_force(sorted((study / FOLDER).glob(f"{origin}-*")))
    earlier = {
        path: it for path, it in kin.items() if found.digest(it.reports) == it.reports_digest
    }
    same = [path for path, it in earlier.items() if it.samples_digest == header.samples_digest]
    if any(earlier[path].reports == header.reports and _is_sound(path) for path in same):
        return KNOWN
    replaced = [path.name for path in earlier]
    replaced += [name for it in earlier.values() for name in it.replaces]
    replaced += [
        path.name for path in damaged if path.name.startswith(f"{origin}-{header.reports}-")
    ]
    name = f"{origin}-{header.reports}"
    archive.keep(study, name, replace(header, replaces=replaced), found.samples)
    if not earlier or same:
        return NEW
    return GROWN if all(it.reports < header.reports for it in earlier.values()) else CORRECTED
