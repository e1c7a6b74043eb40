"""A log in memory, and its POSIX, STDIO and DAOS records as one table."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from burstlab.base.textfiles.text import MOST_NAME_CHARACTERS
from burstlab.topics.darshan.format import DAOS_MOUNT
from burstlab.topics.darshan.importing.header import Damaged
from burstlab.topics.darshan.importing.mounts import mounts_of

Array = NDArray[Any]
Records = NDArray[Any]
"""A field for `id`, `rank` and each counter, named without its module."""
REDUCED = -1
ONE_RANK = 1.5
"""Fewer effective ranks than this are one."""
STREAMS = (15920181672442173319, 14734109647742566553, 7238257241479193519)
"""The record ids of standard input, output and error, which stay when names are obfuscated."""
_COUNTERS = (
    *("id", "rank", "OPENS", "BYTES_READ", "BYTES_WRITTEN", "MAX_BYTE_READ", "MAX_BYTE_WRITTEN"),
    *("FSYNCS", "FDSYNCS", "SLOWEST_RANK", "SLOWEST_RANK_BYTES", "READS", "WRITES"),
)
_TIMERS = (
    *("F_READ_TIME", "F_WRITE_TIME", "F_META_TIME", "F_SLOWEST_RANK_TIME"),
    *("F_VARIANCE_RANK_BYTES", "F_WRITE_START_TIMESTAMP", "F_WRITE_END_TIMESTAMP"),
    "F_READ_START_TIMESTAMP",
)
_USE = np.dtype(
    [(name, "u8" if name == "id" else "i8") for name in _COUNTERS]
    + [(name, "f8") for name in _TIMERS]
    + [("interface", "U5")]
)


@dataclass(frozen=True)
class Component:
    """A range of a Lustre file. An `end` below 0 is the end of the file."""

    start: int
    end: int
    stripe_bytes: int
    osts: tuple[int, ...]
    pool: str = ""

    def bytes_of(self, size: int) -> int:
        return max((size if self.end < 0 else min(size, self.end)) - self.start, 0)


NO_LAYOUT = Component(0, -1, 0, ())


def as_uses(records: Records | None, interface: str = "") -> Records:
    """Return a module's records with the fields that all uses of files have."""
    uses = np.zeros(0 if records is None else len(records), _USE)
    if records is not None:
        for name in {*_COUNTERS, *_TIMERS} & {*(records.dtype.names or ())}:
            uses[name] = records[name]
    uses["interface"] = interface
    return uses


def _with_helpers_joined(uses: Records) -> Records:
    """Add a record that moved nothing to the other interface's that moved the file's bytes.

    After `fwrite` and `fsync(fileno(f))`, STDIO has the bytes, and POSIX the sync and its time.
    """
    working, of_posix = moved(uses) > 0, uses["interface"] == "posix"
    both = np.isin(uses["id"], np.intersect1d(uses["id"][of_posix], uses["id"][~of_posix]))
    rows = np.flatnonzero(both & working)
    places = dict(zip(uses[["id", "rank"]][rows].tolist(), rows.tolist(), strict=True))
    kept, longest_s, seconds = np.ones(len(uses), bool), np.zeros(len(uses)), busy_s(uses)
    for row in np.flatnonzero(both & ~working).tolist():
        record_id, rank = uses[["id", "rank"]][row].tolist()
        if (into := places.get((record_id, rank), places.get((record_id, REDUCED)))) is not None:
            for name in ("FSYNCS", "FDSYNCS", "F_READ_TIME", "F_WRITE_TIME", "F_META_TIME"):
                uses[name][into] += uses[name][row]
            own_s = uses["F_SLOWEST_RANK_TIME"][row] if rank == REDUCED else seconds[row]
            kept[row], longest_s[into] = False, max(longest_s[into], own_s)
    uses["F_SLOWEST_RANK_TIME"] += longest_s
    return np.asarray(uses[kept])


def busy_s(records: Records) -> Array:
    return np.asarray(records["F_READ_TIME"] + records["F_WRITE_TIME"] + records["F_META_TIME"])


def moved(records: Records) -> Array:
    return np.asarray(records["BYTES_READ"] + records["BYTES_WRITTEN"])


def slowest_rank_s(records: Records) -> Array:
    """Return each record's part in the slowest rank's time. A reduced one gives its slowest."""
    reduced, seconds = records["rank"] == REDUCED, busy_s(records)
    slowest = np.bincount(records["rank"][~reduced], seconds[~reduced], 1).argmax()
    return np.where(reduced, records["F_SLOWEST_RANK_TIME"], seconds * (records["rank"] == slowest))


@dataclass(frozen=True)
class Log:
    uid: int
    job: int
    nprocs: int
    start: float
    run_s: float
    command: str
    mounts: dict[str, str]
    """Each mount point's type."""
    names: dict[int, str]
    modules: dict[str, Records]
    daos: Records
    """The uses of DAOS that no other module has."""
    layouts: dict[int, tuple[Component, ...]]
    partial: list[str]
    doubts: list[str]

    @cached_property
    def uses(self) -> Records:
        """POSIX, STDIO and DAOS together. MPI-IO passes through them, and would count twice."""
        parts = [as_uses(self.modules.get(name), name.lower()) for name in ("POSIX", "STDIO")]
        return np.concatenate([_with_helpers_joined(np.concatenate(parts)), self.daos])

    @cached_property
    def on_files(self) -> Array:
        return ~np.isin(self.uses["id"], np.array(STREAMS, "u8"))

    @cached_property
    def files(self) -> Records:
        """The uses of files, without the standard streams."""
        return np.asarray(self.uses[self.on_files])

    @cached_property
    def ranks(self) -> Array:
        """For each of `files`, its effective ranks: how many with equal parts its bytes make.

        Every rank opened the file of a reduced record, but perhaps only a few moved its data.
        """
        files, total = self.files, moved(self.files).astype(float)
        squares = self.nprocs * files["F_VARIANCE_RANK_BYTES"] + total**2 / self.nprocs
        several = (files["rank"] == REDUCED) & (files["SLOWEST_RANK_BYTES"] < 0.9 * total)
        return np.where(several, total**2 / np.maximum(squares, 1e-9), 1).clip(1, self.nprocs)

    @cached_property
    def slowest_s(self) -> tuple[Array, Array, Array]:
        """For each of `files`, the slowest rank's time in reading, writing and metadata.

        A reduced record has only their sum, and each one's total over all ranks. Every rank opened
        the file, but only its effective ranks moved data. So the sum is divided as a mean one of
        those spent its time, with neither part above its total.
        """
        files, whole = self.files, slowest_rank_s(self.uses)[self.on_files]
        read, write, meta = (files[f"F_{kind}_TIME"] for kind in ("READ", "WRITE", "META"))
        data = (read + write) / self.ranks
        opening = meta / np.where(files["rank"] == REDUCED, self.nprocs, 1)
        moving = whole * data / (data + opening).clip(1e-12)
        moving = np.maximum(np.minimum(moving, read + write), whole - meta) * (data > 0)
        share = moving / (read + write).clip(1e-12)
        return read * share, write * share, (whole - moving).clip(0) * (meta > 0)

    @cached_property
    def mount_of(self) -> Array:
        """The mount point of each of `files`, or empty if it is unknown."""
        ids = self.files["id"].tolist()
        names = [self.names.get(record_id, "") for record_id in ids]
        holders = mounts_of(names, [record_id in self.layouts for record_id in ids], self.mounts)
        if max(map(len, holders), default=0) > MOST_NAME_CHARACTERS:
            raise Damaged(f"a mount point of its files has over {MOST_NAME_CHARACTERS} characters")
        return np.where(self.files["interface"] == "daos", DAOS_MOUNT, np.array(holders, str))

    @cached_property
    def layout_of(self) -> list[Component]:
        """For each of `files`, the component that holds the most of it."""
        ids, file = np.unique(self.files["id"], return_inverse=True)
        sizes = np.zeros(len(ids), int)
        for counter in ("MAX_BYTE_READ", "MAX_BYTE_WRITTEN"):
            np.maximum.at(sizes, file, self.files[counter] + 1)

        def largest(record_id: int, size: int) -> Component:
            components = self.layouts.get(record_id, ())
            return max(components, key=lambda part: part.bytes_of(size), default=NO_LAYOUT)

        chosen = list(map(largest, ids.tolist(), sizes.tolist()))
        return [chosen[number] for number in file.tolist()]

    @cached_property
    def stripes(self) -> Array:
        """The stripe count of each of `files`, or 0 if it is unknown."""
        return np.array([len(layout.osts) for layout in self.layout_of], int)

    @cached_property
    def writers(self) -> Array:
        """For each of `files`, how many ranks with equal parts wrote to that file."""
        file = np.unique(self.files["id"], return_inverse=True)[1]
        written = self.files["BYTES_WRITTEN"].astype(float)
        total, squares = np.bincount(file, written), np.bincount(file, written**2 / self.ranks)
        return np.asarray((total**2 / np.maximum(squares, 1e-9)).clip(1, self.nprocs)[file])


def alike(*keys: Array) -> list[Array]:
    """Return the row numbers of each distinct combination of `keys`."""
    combined = np.zeros(len(keys[0]), int)
    for key in keys:
        values, codes = np.unique(key, return_inverse=True)
        combined = combined * len(values) + codes
    order = np.argsort(combined, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(combined[order])) + 1) if len(order) else []
