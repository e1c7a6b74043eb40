"""The kept job_stats of one file system: a file for each import, or each run of the command."""

import contextlib
import hashlib
import math
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from burstlab.base.errors import Say
from burstlab.base.publish import publish
from burstlab.ledger.kept import DAMAGE
from burstlab.telemetry.kept import folders_of, job_files_in, withdrawn_in
from burstlab.telemetry.reduce import LONGEST_STEP_S
from burstlab.telemetry.snapshots import COUNT, LISTING, Snapshots

_BEFORE, _AFTER = 2, 1
"""How many of a target's listings are read beyond a span. One may have missed a job."""


class JobArchive:
    def __init__(self, study: Path, system: str, say: Say, renamed: Mapping[str, str] = {}) -> None:
        folders = folders_of(study, system, renamed)
        self._folder, self._say = folders[0], say
        self.files = [path for folder in folders for path in job_files_in(folder)]
        self._damaged: set[Path] = set()

    def _read(self, path: Path, with_counts: bool) -> Snapshots | None:
        if path not in self._damaged:
            try:
                return Snapshots.read(path, with_counts)
            except DAMAGE as error:
                self._damaged.add(path)
                self._say(f"left out: {path}: {error}")
        return None

    @property
    def filesystem(self) -> str:
        """Lustre's name for it, if anything is kept."""
        kept = filter(None, (self._read(path, False) for path in self.files))
        return next((snapshots.filesystem for snapshots in kept), "")

    def _listed(self, start: float, end: float) -> Iterator[pd.DataFrame]:
        """Yield the listings of each file that reaches into the span. No other file is opened."""
        for number, path in enumerate(self.files):
            first, last = map(int, path.name.split("-")[1:3])
            if first <= end and last >= start and (kept := self._read(path, False)):
                listings = pd.DataFrame(kept.listings).reset_index(names="place")
                targets = np.array(kept.targets, object)[listings["target"]]
                yield listings.assign(target=targets, file=number)

    def add(self, snapshots: Snapshots) -> Snapshots | None:
        """Store the new listings and return them, so that a growing log can be imported daily."""
        times = snapshots.listings["time"]
        known = {
            key
            for listings in self._listed(times.min(), times.max())
            for key in zip(listings["target"], listings["time"], strict=True)
        }
        keys = ((snapshots.targets[at], time) for time, at, _ in snapshots.listings.tolist())
        new = snapshots.only(np.array([key not in known for key in keys]))
        if not len(times := new.listings["time"]):
            return None
        content = new.to_bytes()
        span = f"{math.floor(times.min())}-{math.ceil(times.max())}"
        digest, taken = hashlib.sha256(content), withdrawn_in(self._folder)
        while (path := self._folder / f"jobs-{span}-{digest.hexdigest()[:8]}.npz") in taken:
            digest.update(b"again")
        with contextlib.suppress(FileExistsError):  # Another command is keeping it just now.
            publish(path, content)
        self.files.append(path)
        return new

    def around(self, start: float, end: float, targets: Collection[str] | None) -> Snapshots | None:
        """Return the listings in and next to a span, by target and time."""
        if not (frames := list(self._listed(start - LONGEST_STEP_S, end + LONGEST_STEP_S))):
            return None
        rows = pd.concat(frames, ignore_index=True).drop_duplicates(["target", "time"])
        rows = rows if targets is None else rows[rows["target"].isin(list(targets))]
        rows = rows.sort_values(["target", "time"])
        before = rows[rows["time"] <= start].groupby("target").tail(_BEFORE)
        after = rows[rows["time"] >= end].groupby("target").head(_AFTER)
        inside = (rows["time"] > start) & (rows["time"] < end)
        rows = rows[inside | rows.index.isin(before.index.union(after.index))]
        if rows.empty:
            return None
        rows, pieces = rows.reset_index(drop=True), []
        jobs: dict[str, int] = {}
        for number, own in rows.groupby("file"):
            if not (kept := self._read(self.files[number], True)):
                return self.around(start, end, targets)  # Now without this file.
            places = np.full(len(kept.listings), -1)
            places[own["place"]] = own.index
            counts = kept.counts[places[kept.counts["listing"]] >= 0]
            counts["listing"] = places[counts["listing"]]
            numbers = np.array([jobs.setdefault(name, len(jobs)) for name in kept.jobs], int)
            counts["job"] = numbers[counts["job"]]
            pieces.append(counts)
        listings = np.empty(len(rows), LISTING)
        listings["target"], names = pd.factorize(rows["target"])
        listings["time"], listings["live"] = rows["time"], rows["live"]
        return Snapshots("", list(names), list(jobs), listings, np.concatenate(pieces, dtype=COUNT))
