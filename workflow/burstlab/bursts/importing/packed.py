"""Imported rows in few bytes each: about 20 for the required columns, and 40 for an export."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from burstlab.formats import runfile
from burstlab.formats.plan import IMPORTED, POSIX, PROBE
from burstlab.formats.sample import OK

Array = NDArray[Any]
TEXTS = {
    **dict.fromkeys(("campaign", "experiment", "run", "job", "system", "setting"), ""),
    **dict.fromkeys(("node", "target", "server", "pool", "device", "aggregation"), ""),
    **{"backend": IMPORTED, "direction": "write", "role": PROBE, "interface": POSIX},
}
"""The columns of text, each with what stands for an empty cell or a missing column."""
NUMBERS = {
    **dict.fromkeys(("instance", "start", "line", "source", "section"), 0),
    **dict.fromkeys(("shared", "direct", "cached", "default_layout", "undated", "half_seen"), 0),
    **dict.fromkeys(("bytes", "seconds", "stripe_bytes", "transfer_bytes", "errno", "round"), 0),
    **dict.fromkeys(("open_s", "write_s", "read_s", "fsync_s", "close_s", "fullness"), np.nan),
    **dict.fromkeys(("burst_bytes", "size_bytes", "writers", "client", "rank", "nodes"), np.nan),
    **dict.fromkeys(("files", "calls", "device_bytes", "create_s", "io_ranks", "io_bytes"), 0),
    **{"placed_as_asked": 1, "stripe_count": 1, "status": OK},
}
_SINGLE_PRECISION = {name for name, kind in runfile.COLUMNS["pairs"].items() if kind == "f4"}


@dataclass(frozen=True)
class Packed:
    values: Array
    codes: Array | None = None
    """For each row, its place in `values`. Without them, there is a value for each or for all."""

    @classmethod
    def coded(cls, values: Array, codes: Array) -> "Packed":
        if len(values) == 1:
            return cls(values)
        return cls(values, codes.astype(np.min_scalar_type(len(values) - 1)))

    @classmethod
    def numbers(cls, name: str, numbers: object) -> "Packed":
        """Pack a column of numbers or flags. Times keep the precision of a run file."""
        values = np.asarray(numbers, "f4" if name in _SINGLE_PRECISION else "f8")
        if not np.isnan(NUMBERS[name]) and (unknown := np.isnan(values)).any():
            values = np.where(unknown, NUMBERS[name], values)
        bits = values.view(f"u{values.itemsize}")
        if (bits == bits[0]).all():
            return cls(values[:1].copy())
        if name in _SINGLE_PRECISION:
            return cls(values)
        codes, distinct = pd.factorize(bits)
        coded = cls.coded(distinct.view(values.dtype), codes)
        return coded if len(distinct) < len(values) // 2 else cls(values)

    @property
    def is_constant(self) -> bool:
        return self.codes is None and len(self.values) == 1

    def at(self, rows: Array) -> Array:
        if self.is_constant:
            return np.broadcast_to(self.values, len(rows))
        return self.values.take(rows if self.codes is None else self.codes.take(rows))


Part = Mapping[str, Packed]
"""Some rows, by column. `line` has a value for each."""


def part_of(frame: pd.DataFrame) -> Part:
    part = {name: Packed.numbers(name, frame[name]) for name in NUMBERS if name in frame}
    for name in TEXTS.keys() & {*frame}:
        codes, values = pd.factorize(frame[name].fillna("").to_numpy(object))
        part[name] = Packed.coded(values, codes)
    return part | {"line": Packed(frame["line"].to_numpy("i4"))}


def length(part: Part) -> int:
    return len(part["line"].values)


class Store:
    """All the parts as one table. A text is given as its place among the sorted `words`."""

    def __init__(self, parts: Sequence[Part], campaign: str) -> None:
        """`campaign` is for the rows that name none."""
        self.starts = np.cumsum([0, *map(length, parts)])
        self.columns: dict[str, list[Packed]] = {}
        self.words: dict[str, Array] = {}
        for name, number in NUMBERS.items():
            default = Packed.numbers(name, [number])
            self.columns[name] = [part.get(name, default) for part in parts]
        for name, text in (TEXTS | {"campaign": campaign}).items():
            own = [part.get(name, Packed(np.array([""], object))) for part in parts]
            every = np.concatenate([packed.values for packed in own])
            every[every == ""] = text
            codes, self.words[name] = pd.factorize(every, sort=True)
            ends = np.cumsum([len(packed.values) for packed in own])
            coded = zip(own, np.split(codes.astype("i4"), ends[:-1]), strict=True)
            self.columns[name] = [replace(packed, values=values) for packed, values in coded]


class Picked:
    """Some rows of a store, in any order. A column is unpacked each time that it is asked for."""

    def __init__(self, store: Store, rows: Array) -> None:
        self._store, self._rows = store, rows

    @cached_property
    def _places(self) -> tuple[dict[int, Array], Array | None]:
        """The rows within each part, and what puts them back in order."""
        starts, rows, back = self._store.starts, self._rows, None
        parts = starts.searchsorted(rows, "right").astype(np.min_scalar_type(len(starts))) - 1
        if (parts[1:] < parts[:-1]).any():
            order, back = parts.argsort(kind="stable"), np.empty(len(rows), np.intp)
            parts, rows, back[order] = parts[order], rows[order], np.arange(len(rows))
        spans = enumerate(pairwise(parts.searchsorted(np.arange(len(starts), dtype=parts.dtype))))
        return {n: rows[first:end] - starts[n] for n, (first, end) in spans if end > first}, back

    def __getitem__(self, name: str) -> Array:
        """One value for all the rows takes no room."""
        places, back = self._places
        own = [self._store.columns[name][part] for part in places]
        if all(packed.is_constant for packed in own) and (
            len({packed.values.tobytes() for packed in own}) == 1
        ):
            return own[0].at(self._rows)
        values = np.concatenate(list(map(Packed.at, own, places.values())))
        return values if back is None else values.take(back)
