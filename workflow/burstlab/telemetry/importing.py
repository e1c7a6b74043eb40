"""Adding a site's telemetry to a study. Files are checked before anything is written."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from burstlab.base.batch import Batch
from burstlab.base.errors import Say, UserError
from burstlab.base.textfiles.names import spelled_as
from burstlab.base.textfiles.text import check_names, read_bytes
from burstlab.base.times import is_future
from burstlab.base.units import format_time, some_of
from burstlab.design.creation import create_bare
from burstlab.design.study import Study
from burstlab.telemetry.archive import READING, Archive
from burstlab.telemetry.clock import parse_moment
from burstlab.telemetry.job_archive import JobArchive
from burstlab.telemetry.kept import known_systems
from burstlab.telemetry.readers import lmt, table
from burstlab.telemetry.readers.detect import read_telemetry
from burstlab.telemetry.readers.reading import Reading
from burstlab.telemetry.series import Description, Series
from burstlab.telemetry.snapshots import Snapshots

Read = Series | Snapshots

_MOST_SAMPLES_HELD = 20_000_000
"""Files beyond this are read twice: to check them, and to keep them."""
_ZONES_APART_S = 27 * 3600


@dataclass(frozen=True)
class Options:
    timezone: str | None = None
    time: str | None = None
    """Of a capture that has none."""
    filesystem: str | None = None
    """The name or mount point that the files have for it."""
    system: str | None = None
    """The name that the study has for it."""


class _Importer:
    def __init__(self, folder: Path, options: Options, say: Say) -> None:
        check_names("--system", [options.system or ""])
        self._folder, self._options = folder, options
        self._say = cache(say)  # Several series, and a second reading, have the same to say.
        self.study = Study.find(folder)
        config = self.study.config if self.study else None
        self._zone = options.timezone or (config.analysis.timezone if config else None)
        time = options.time
        self._time = None if time is None else parse_moment("--time", time, self._zone)
        known = [config.filesystem.system if config else "", *known_systems(folder)]
        (self.system,) = spelled_as(known, [options.system or known[0]]).values()
        own = config and self.system == config.filesystem.system
        self._directory = Path(config.filesystem.path or "") if config and own else Path()
        renamed = self.study.joined_names if self.study else {}
        filed = self.study.filed(self.system) if self.study else self.system
        self.archive = Archive(folder, filed, self._say, renamed)
        self.jobs = JobArchive(folder, filed, self._say, renamed)
        names = filter(None, map(_own_name, self.archive.entries()))
        self.filesystem = next(names, "") or self.jobs.filesystem
        self.used_time = False
        self._parts = self.archive.latest_parts()

    def _choose(self, path: Path, every: list[Read]) -> str:
        """Return which of the file systems in a file is the study's."""
        mounts = {series.filesystem: "" for series in every if series.filesystem}
        mounts |= {series.filesystem: series.mount for series in every if series.mount}
        shown = some_of([f"{name} ({at})" if at else name for name, at in sorted(mounts.items())])
        if not mounts:
            return ""
        if wanted := self._options.filesystem:
            spellings = {wanted.rstrip("/"), self.filesystem if "/" in wanted else ""} - {""}
            fitting = [name for name, at in mounts.items() if wanted.rstrip("/") in (name, at)]
            # Only `lfs df` shows mount points, so for other files the study's memory has to do.
            fitting = fitting or [name for name in mounts if name in spellings and not mounts[name]]
            if not fitting:
                raise UserError(f"{path} has nothing of {wanted}, only of {shown}")
            return fitting[0]
        for fitting in (
            [name for name in mounts if name == self.filesystem],
            [name for name, at in mounts.items() if self.system in (name, at or name)],
            [
                name
                for name, own in spelled_as([self.system], mounts).items()
                if own == self.system and not mounts[name]
            ],
            [name for name, at in mounts.items() if at and self._directory.is_relative_to(at)],
            list(mounts),
        ):
            if len(fitting) == 1:
                return fitting[0]
        raise UserError(
            f"{path} is of several file systems; choose the study's with --filesystem: {shown}"
        )

    def _check_filesystem(self, path: Path, every: list[Read]) -> None:
        for name in set(filter(None, map(_own_name, every))):
            if self.filesystem not in ("", name):
                raise UserError(
                    f"{path} is of the file system {name}, and the study's other telemetry is of "
                    f"{self.filesystem}; import it into another study, or give it a name of its "
                    "own with --system"
                )
            self.filesystem = name

    def _check_zone(self, path: Path, every: list[Series], origin: dict[str, str]) -> None:
        if not every:
            return
        first = min(series.samples["time"][0] for series in every) - _ZONES_APART_S
        last = max(series.samples["time"][-1] for series in every) + _ZONES_APART_S
        for entry in self.archive.entries(first, last):
            earlier = entry.origin
            if earlier["sha256"] == origin["sha256"] and earlier["zone"] != origin["zone"]:
                fix = (
                    f"if that was wrong, first `burstlab withdraw {self._folder} {earlier['file']}`"
                )
                raise UserError(f"{path} was imported in the zone {earlier['zone']}; {fix}")

    def read(self, path: Path) -> tuple[list[Read], dict[str, str]]:
        """Return the study's series in a file, and what is recorded about the file."""
        content = read_bytes(path, lmt.MOST_BYTES)  # Text has a lower limit, checked on decoding.
        reading = Reading(path, self._zone, self._time, self._say, self._parts)
        every = read_telemetry(reading, content)
        for series in _series(every):
            check_names(path, [series.filesystem, series.mount, *series.parts])
        chosen = self._choose(path, every)
        every = [series for series in every if series.filesystem in ("", chosen)]
        if not every:
            raise UserError(f"{path} holds no sample that can be used; leave it out")
        times = (own.samples if isinstance(own, Series) else own.listings for own in every)
        if is_future(last := max(own["time"].max() for own in times)):
            fix = "correct or remove those samples"
            raise UserError(f"{path} reaches {format_time(last)}, which is in the future; {fix}")
        zone = self._zone if reading.used_zone and self._zone else ""
        origin = {"file": path.name, "sha256": hashlib.sha256(content).hexdigest(), "zone": zone}
        origin["reading"] = READING
        self._check_zone(path, _series(every), origin)
        self._check_filesystem(path, every)
        self.system = self.system or chosen
        self._parts |= {part: None for series in _series(every) for part in series.parts}
        self.used_time |= reading.used_time
        return every, origin

    def open_archive(self) -> None:
        """Open the archive, and create the study if it is new."""
        if not self.study:
            self.study = create_bare(self._folder, self.system, timezone=self._options.timezone)
            self.system = self.system or self.study.config.filesystem.system
            self.archive = Archive(self._folder, self.system, self._say)
            self.jobs = JobArchive(self._folder, self.system, self._say)

    def keep(self, every: list[Read], origin: dict[str, str]) -> list[Read]:
        """Store what is new, and return it."""
        of_jobs = (self.jobs.add(own) for own in every if isinstance(own, Snapshots))
        return [*self.archive.add(_series(every), origin), *filter(None, of_jobs)]


def _series(every: list[Read]) -> list[Series]:
    return [own for own in every if isinstance(own, Series)]


def _own_name(series: Description | Snapshots) -> str:
    """Return the file system's name if a tool gave it. In a table, it is its author's choice."""
    return "" if series.source.startswith(table.SOURCE) else series.filesystem


def import_telemetry(
    folder: Path,
    files: Sequence[Path],
    options: Options,
    say: Say,
    track: Callable[[Sequence[Path]], Iterable[Path]] = lambda files: files,
    batch: Batch | None = None,
) -> Iterator[tuple[Path, str, list[Read]]]:
    """Yield each file with the file system that it was filed under, and its new samples."""
    importer, samples = _Importer(folder, options, say), 0
    held: dict[Path, tuple[list[Read], dict[str, str]]] = {}
    batch, good = batch or Batch("telemetry", say), []
    for path in track(batch.files(files)):
        if not (read := batch.attempt(path, importer.read)):
            continue
        every, origin = read
        good.append(path)
        samples += sum(len(own.samples if isinstance(own, Series) else own.counts) for own in every)
        if samples <= _MOST_SAMPLES_HELD or not held:
            held[path] = every, origin
    batch.close()
    if options.time is not None and not importer.used_time:
        say("--time is not used, since the files have times of their own")
    importer.open_archive()
    for path in track(good):
        added = importer.keep(*(held.pop(path, None) or importer.read(path)))
        yield path, importer.system, added
