"""The kept telemetry of one file system: an HDF5 file for each import, read a chunk at a time."""

import bisect
import contextlib
import hashlib
import io
import json
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from burstlab.base.errors import Say
from burstlab.base.publish import publish
from burstlab.formats.versions import refuse_newer
from burstlab.telemetry.kept import NAME, files_in, folders_of, withdrawn_in
from burstlab.telemetry.series import SAMPLE, Description, Form, Samples, Series

FORMAT_VERSION = 1
READING = "2"
"""Recorded with each file. Those without it were read without an MDT's bytes."""
_CHUNK = 8192
_CACHED_CHUNKS, _LATEST_FILES = 512, 100
_DAMAGE = (OSError, KeyError, TypeError, ValueError, RuntimeError)


@dataclass(frozen=True, eq=False)
class Entry(Description):
    """A kept `Series`, without its samples."""

    path: Path
    dataset: str
    origin: dict[str, str]
    """The imported file's name and checksum, and the zone that its times were read in."""
    seen: list[list[float]]
    """The times of each part's first and last sample."""
    first: float
    last: float
    marks: list[float]
    """The time at which each chunk begins."""

    @property
    def kind(self) -> tuple[str, str, Form, float]:
        """What series share that continue each other. Buckets of different lengths do not."""
        step = float(f"{self.step_s:.2g}") if self.form == "amount" else 0
        return self.source, self.metric, self.form, step


def _describe(series: Series) -> dict[str, Any]:
    times = series.samples["time"]
    first, last = float(times[0]), float(times[-1])
    seen = pd.Series(times).groupby(series.samples["part"]).agg(["min", "max"])
    spans = seen.reindex(range(len(series.parts))).fillna(first).to_numpy().tolist()
    own = {field.name: getattr(series, field.name) for field in fields(Description)}
    return {**own, "seen": spans, "first": first, "last": last, "marks": times[::_CHUNK].tolist()}


def to_bytes(every: Sequence[Series], origin: dict[str, str]) -> bytes:
    header = json.dumps({"origin": origin, "series": [_describe(series) for series in every]})
    filters = {"shuffle": True, "compression": "gzip", "compression_opts": 1, "fletcher32": True}
    buffer = io.BytesIO()
    with h5py.File(buffer, "w") as file:
        file.attrs["format_version"] = FORMAT_VERSION
        file.create_dataset("header", data=np.frombuffer(header.encode(), "u1"), **filters)
        for number, series in enumerate(every):
            chunk = (min(_CHUNK, len(series.samples)),)
            file.create_dataset(str(number), data=series.samples, chunks=chunk, **filters)
    return buffer.getvalue()


def _named_numbers(paths: Sequence[Path]) -> NDArray[np.float64]:
    """Return a row for each file: its number, first time and last time."""
    names = filter(None, (NAME.fullmatch(path.name) for path in paths))
    return np.array([name.groups() for name in names], float).reshape(-1, 3)


class Archive:
    def __init__(self, study: Path, system: str, say: Say, renamed: Mapping[str, str] = {}) -> None:
        """`renamed` is the study's `joined_names`. New files go under the name `system`."""
        folders = folders_of(study, system, renamed)
        self._folder, self._say = folders[0], say
        self._headers: dict[Path, list[Entry]] = {}
        self._chunk = lru_cache(_CACHED_CHUNKS)(self._read_chunk)
        self.files = [path for folder in folders[::-1] for path in files_in(folder)]
        self._names = _named_numbers(self.files)

    @classmethod
    def of_files(cls, files: Sequence[Path], say: Say) -> "Archive":
        """Return just these files, for reading."""
        archive = cls(Path(os.devnull), "", say)
        archive.files, archive._names = list(files), _named_numbers(files)
        return archive

    def _leave_out(self, path: Path, why: object) -> None:
        if self._headers.get(path) != []:
            self._say(f"left out: {path}: {why}")
        self._headers[path] = []

    def _header(self, path: Path) -> list[Entry]:
        if path not in self._headers:
            try:
                with h5py.File(path, "r", locking=False) as file:
                    refuse_newer(path, file.attrs["format_version"], FORMAT_VERSION)
                    header = json.loads(file["header"][:].tobytes())
                self._headers[path] = [
                    Entry(path=path, dataset=str(number), origin=header["origin"], **series)
                    for number, series in enumerate(header["series"])
                ]
            except _DAMAGE as error:
                self._leave_out(path, error)
        return self._headers[path]

    def _read_chunk(self, entry: Entry, number: int) -> Samples:
        try:
            with h5py.File(entry.path, "r", locking=False) as file:
                return np.asarray(file[entry.dataset][number * _CHUNK : (number + 1) * _CHUNK])
        except _DAMAGE as error:
            self._leave_out(entry.path, error)
            return np.empty(0, SAMPLE)

    def entries(self, start: float = 0, end: float = math.inf) -> Iterator[Entry]:
        """Yield the series that reach into the span, by import. No other file is opened."""
        _, firsts, lasts = self._names.T
        for place in np.flatnonzero((firsts <= end) & (lasts >= start)):
            for entry in self._header(self.files[place]):
                if entry.first <= end and entry.last >= start:
                    yield entry

    def latest_parts(self) -> dict[str, None]:
        """Return the parts of the latest imports, in order."""
        entries = (entry for path in self.files[-_LATEST_FILES:] for entry in self._header(path))
        return dict.fromkeys(part for entry in entries for part in entry.parts)

    def samples(self, entry: Entry, start: float, end: float) -> Samples:
        first = max(bisect.bisect_left(entry.marks, start) - 1, 0)
        pieces = [np.empty(0, SAMPLE)]
        for number in range(first, bisect.bisect_right(entry.marks, end)):
            chunk = self._chunk(entry, number)
            low = bisect.bisect_left(chunk["time"], start)
            pieces.append(chunk[low : bisect.bisect_right(chunk["time"], end)])
        return pieces[-1].copy() if len(pieces) == 2 else np.concatenate(pieces)

    def unknown(self, series: Series) -> Series:
        """Return the series without the samples that are kept already."""
        times, new = series.samples["time"], np.ones(len(series.samples), bool)
        same = (series.source, series.metric, series.form)
        for entry in self.entries(times[0], times[-1]):
            other_buckets = series.form == "amount" and entry.step_s != series.step_s
            if entry.kind[:3] != same or other_buckets:
                continue
            kept = pd.DataFrame(self.samples(entry, times[0], times[-1]))
            kept["part"] = pd.Index(series.parts).get_indexer(entry.parts)[kept["part"]]
            low, high = times.searchsorted(entry.first), times.searchsorted(entry.last, "right")
            joined = pd.DataFrame(series.samples[low:high]).merge(kept, "left", indicator=True)
            new[low:high] &= (joined["_merge"] == "left_only").to_numpy()
        return replace(series, samples=series.samples[new])

    def add(self, every: Sequence[Series], origin: dict[str, str]) -> list[Series]:
        """Store the new samples and return them, so that a growing log can be imported daily."""
        new = [series for series in map(self.unknown, every) if len(series.samples)]
        if new:
            content = to_bytes(new, origin)
            first = math.floor(min(series.samples["time"][0] for series in new))
            last = math.ceil(max(series.samples["time"][-1] for series in new))
            taken = np.vstack([self._names, _named_numbers(withdrawn_in(self._folder))])
            number = taken[:, 0].max(initial=0) + 1
            digest = hashlib.sha256(content).hexdigest()
            path = self._folder / f"{number:08.0f}-{first}-{last}-{digest[:8]}.hdf5"
            with contextlib.suppress(FileExistsError):  # Another command is keeping it just now.
                publish(path, content)
            self.files.append(path)
            self._names = np.vstack([self._names, _named_numbers([path])])
        return new
