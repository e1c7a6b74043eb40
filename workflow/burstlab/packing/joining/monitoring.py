"""The other study's telemetry, iostat recordings and censuses that we lack."""

import contextlib
import hashlib
import math
from collections.abc import Iterator
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pandas as pd

from burstlab.base.errors import UserError
from burstlab.base.units import format_time
from burstlab.ledger.kept import DAMAGE, DamagedFile
from burstlab.packing.joining.join import Addition, Join, changed
from burstlab.telemetry import archive, kept
from burstlab.telemetry.archive import Archive, Entry
from burstlab.telemetry.readers import table
from burstlab.telemetry.series import Description, Series
from burstlab.telemetry.snapshots import COUNTERS, Snapshots
from burstlab.topics.census import kept as censuses
from burstlab.topics.census import record
from burstlab.topics.iostat import kept as recordings
from burstlab.topics.iostat import store
from burstlab.topics.iostat.samples import Samples

_SAMPLE = ["name", "time"]


def telemetry_folder(join: Join, theirs: Path) -> Path:
    """Return where one of their folders of telemetry goes. Both are from the study folder."""
    folders = {kept.folder_of(Path(), old): new for old, new in join.systems.items()}
    return kept.folder_of(Path(), folders[theirs]) if theirs in folders else theirs


def _archive(paths: list[Path], damaged: list[str]) -> Archive:
    return Archive.of_files(paths, damaged.append)


def _samples(held: Archive, like: Entry) -> pd.DataFrame:
    """Return the known values that an archive has of an entry's metric, in its span."""
    parts = [pd.DataFrame({"name": [], "time": [], "value": []}).astype({"name": object})]
    for entry in held.entries(like.first, like.last):
        if entry.kind[:3] == like.kind[:3] and (
            like.form != "amount" or entry.step_s == like.step_s
        ):
            own = pd.DataFrame(held.samples(entry, like.first, like.last))
            parts.append(own.assign(name=np.array(entry.parts, object)[own["part"]]))
    return pd.concat(parts)[[*_SAMPLE, "value"]].dropna().drop_duplicates()


def _check_values(join: Join, origin: str, entry: Entry, ours: Archive, theirs: Archive) -> None:
    """A growing log may revise its last sample, so one value in common is agreement."""
    if (known := _samples(ours, entry)).empty:
        return
    both = _samples(theirs, entry).merge(known, on=_SAMPLE)
    agree = pd.Series(np.isclose(both["value_x"], both["value_y"], rtol=1e-6, atol=0), both.index)
    if len(clashes := both[~agree.groupby([both[name] for name in _SAMPLE]).transform("any")]):
        name, time, one, other = clashes.iloc[0]
        what = f"{entry.metric} of {name} at {format_time(time)}"
        raise join.contradiction(
            f"{what} is {other:g} in this one and {one:g} in the other", origin
        )


def _check_origin(join: Join, origin: str, entry: Entry, ours: list[Entry]) -> None:
    def own_name(series: Description) -> str:
        return "" if series.source.startswith(table.SOURCE) else series.filesystem

    for other in ours:
        one, two = entry.origin, other.origin
        if one["sha256"] == two["sha256"] and one["zone"] != two["zone"]:
            raise join.contradiction(f"{one['file']} was read in another zone in each", origin)
        if len({own_name(entry), own_name(other)} - {""}) > 1:
            raise UserError(
                f"the other study's telemetry is of the file system {entry.filesystem}, and this "
                f"one's of {other.filesystem}, so nothing was added; keep the studies apart"
            )


def _new_series(join: Join, folder: Path, our_folders: list[Path]) -> Iterator[Addition]:
    their_files, problems = kept.files_in(join.theirs.folder / folder), list[str]()
    theirs, place = _archive(their_files, []), telemetry_folder(join, folder)
    ours = _archive([file for own in our_folders for file in kept.files_in(own)], [])
    barred = _archive([file for file in join.barred(place) if kept.NAME.fullmatch(file.name)], [])
    origins = {
        (e.origin["sha256"], e.origin["zone"], e.source, e.filesystem): e for e in ours.entries()
    }
    for file in their_files:
        origin, alone, every = str(folder / file.name), _archive([file], problems), []
        problems.clear()
        for entry in (entries := list(alone.entries())):
            described = {field.name: getattr(entry, field.name) for field in fields(Description)}
            every.append(Series(**described, samples=alone.samples(entry, 0, math.inf), mount=""))
        if problems:
            join.damaged.append(origin)
            continue
        new = [series for series in map(ours.unknown, every) if len(series.samples)]
        gone = [n for n, series in enumerate(new) if not len(barred.unknown(series).samples)]
        if not join.brings(origin, range(len(new)), gone):
            continue
        for entry in entries:
            _check_origin(join, origin, entry, [*origins.values()])
            _check_values(join, origin, entry, ours, theirs)
        if [len(series.samples) for series in new] == [len(series.samples) for series in every]:
            yield join.as_it_is(origin, str(place / file.name))
        else:
            yield changed(str(place / file.name), origin, archive.to_bytes(new, entries[0].origin))


def _listings(snapshots: Snapshots) -> dict[tuple[str, float], float]:
    """Return the sum of all counters in each listing, by its target and time."""
    counts, listings = snapshots.counts, snapshots.listings.tolist()
    totals = np.nansum([counts[name] for name in COUNTERS], axis=0)
    sums = np.bincount(counts["listing"], totals, len(listings)).tolist()
    return {
        (snapshots.targets[at], time): own
        for (time, at, _), own in zip(listings, sums, strict=True)
    }


def _all_listings(files: list[Path]) -> dict[tuple[str, float], float]:
    listings: dict[tuple[str, float], float] = {}
    for file in (file for file in files if kept.JOBS_NAME.fullmatch(file.name)):
        with contextlib.suppress(*DAMAGE):
            listings |= _listings(Snapshots.read(file))
    return listings


def _new_job_stats(join: Join, folder: Path, our_folders: list[Path]) -> Iterator[Addition]:
    if not (files := kept.job_files_in(join.theirs.folder / folder)):
        return
    place = telemetry_folder(join, folder)
    known = _all_listings([file for own in our_folders for file in kept.job_files_in(own)])
    barred = _all_listings(join.barred(place))
    for file in files:
        origin, name = str(folder / file.name), str(place / file.name)
        try:
            listings = _listings(snapshots := Snapshots.read(file))
        except DAMAGE:
            join.damaged.append(origin)
            continue
        for (target, time), total in listings.items():
            if not math.isclose(known.get((target, time), total), total):
                what = f"the job_stats of {target} at {format_time(time)} differ"
                raise join.contradiction(what, origin)
        if not join.brings(origin, new := listings.keys() - known.keys(), barred):
            continue
        if len(new) == len(listings):
            yield join.as_it_is(origin, name)
        else:
            keys = ((snapshots.targets[at], time) for time, at, _ in snapshots.listings.tolist())
            yield changed(
                name, origin, snapshots.only(np.array([k in new for k in keys])).to_bytes()
            )


def new_telemetry(join: Join) -> Iterator[Addition]:
    for path in sorted((join.theirs.folder / kept.FOLDER).glob("*/")):
        folder = path.relative_to(join.theirs.folder)
        place = telemetry_folder(join, folder)
        joined = join.ours.joined_names
        groups = (kept.folders_of(Path(), name, joined) for name in joined)
        ours = [join.ours.folder / own for own in next((g for g in groups if place in g), [place])]
        yield from _new_series(join, folder, ours)
        yield from _new_job_stats(join, folder, ours)


def _begin_alike(one: Samples, other: Samples) -> bool:
    count, devices = (
        min(len(one.start), len(other.start)),
        sorted({*one.devices} & {*other.devices}),
    )
    first, second = (
        own.moved[:count, list(map(own.devices.index, devices))] for own in (one, other)
    )
    same_times = np.allclose(one.end[:count], other.end[:count], rtol=0, atol=1)
    return one.server == other.server and bool(same_times) and np.array_equal(first, second)


def new_recordings(join: Join) -> Iterator[Addition]:
    """A recording takes the place of its shorter copy. The analysis sees to other overlaps."""
    ours, theirs = join.ours.folder, join.theirs.folder
    headers, unreadable = store.in_force([theirs / name for name in recordings.kept_files(theirs)])
    join.damaged += [str(path.relative_to(theirs)) for path in unreadable]
    have = store.in_force([ours / name for name in recordings.kept_files(ours)])[0]
    replaced = {name for header in have.values() for name in header.replaces}
    barred = store.in_force(join.barred(recordings.FOLDER))[0].values()
    gone = {(header.reports_digest, header.samples_digest) for header in barred}
    for path, header in headers.items():
        origin, first = str(path.relative_to(theirs)), path.name.partition("-")[0]
        try:
            samples = store.read_samples(path)
        except DamagedFile:
            join.damaged.append(origin)
            continue
        shorter, is_known = [], path.name in replaced
        for own in (own for own in have if own.name.startswith(f"{first}-") and not is_known):
            with contextlib.suppress(DamagedFile):
                if own.name in header.replaces:
                    continue
                if not _begin_alike(samples, store.read_samples(own)):
                    what = f"the recording of {header.server} in {header.source}"
                    raise join.contradiction(f"{what} has other times or values in each", origin)
                is_known |= have[own].reports >= header.reports
                shorter += [own.name, *have[own].replaces]
        if is_known or not join.brings(
            origin, [(header.reports_digest, header.samples_digest)], gone
        ):
            continue
        if shorter:
            content = store.encode(replace(header, replaces=[*header.replaces, *shorter]), samples)
            name = f"{origin.rpartition('-')[0]}-{hashlib.sha256(content).hexdigest()[:8]}.npz"
            yield changed(name, origin, content)
        else:
            yield join.as_it_is(origin)


def new_censuses(join: Join) -> Iterator[Addition]:
    def totals(paths: list[Path], damaged: list[Path]) -> dict[Path, tuple[object, object]]:
        """Return what names each census, and what it counted. Neither has a name in it."""
        own = {}
        for path in paths:
            try:
                census = record.load(path)
                own[path] = (census.host, census.start, census.end), dict(census.whole.counts)
            except DamagedFile:
                damaged.append(path)
        return dict(own)

    ours, theirs, damaged = join.ours.folder, join.theirs.folder, list[Path]()
    offered = totals([theirs / name for name in censuses.kept_files(theirs)], damaged)
    join.damaged += [str(path.relative_to(theirs)) for path in damaged]
    known = dict(totals([ours / name for name in censuses.kept_files(ours)], []).values())
    barred = dict(totals(join.barred(censuses.FOLDER), []).values())
    for path, (census, counts) in offered.items():
        origin = str(path.relative_to(theirs))
        if known.get(census, counts) != counts:
            raise join.contradiction("a census has other counts in each", origin)
        if census not in known and join.brings(origin, [census], barred):
            yield join.as_it_is(origin)
