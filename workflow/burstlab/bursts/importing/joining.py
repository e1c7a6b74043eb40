"""The rows of all the sources, sorted into runs and instances."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import groupby, pairwise
from typing import Any

import numpy as np
import pandas as pd

from burstlab.base.textfiles.column import combined_codes, first_rows
from burstlab.bursts.importing.packed import Array, Packed, Part, Picked, Store, length, part_of
from burstlab.bursts.importing.rows import PackedSource, Source, Sources, check_total, origin

ROWS_AT_ONCE = 250_000
_RUN = ("campaign", "experiment", "run")
_INSTANCE_BITS = 31


def counting_on(starts: Array, counts: Array) -> Array:
    """Return `counts` numbers from each of `starts` on, as one array."""
    ends = np.cumsum(counts)
    return np.asarray(np.repeat(starts - (ends - counts), counts) + np.arange(counts.sum()))


def spans(weights: Array, most: int) -> Iterator[slice]:
    """Cut a sequence into spans that weigh at most `most`, unless they have one item."""
    totals, first = np.r_[0, np.cumsum(weights)], 0
    while first < len(weights):
        end = max(int(totals.searchsorted(totals[first] + most, "right")) - 1, first + 1)
        yield slice(first, end)
        first = end


@dataclass(frozen=True)
class Rows:
    """The rows of some instances, in their order."""

    column: Callable[[str], Array]
    instances: Array
    """Their places among all the instances."""
    sizes: Array

    def __getitem__(self, name: str) -> Array:
        return self.column(name)

    @cached_property
    def first(self) -> Array:
        """Each instance's first row."""
        return np.asarray(np.cumsum(self.sizes) - self.sizes)

    def by_row(self, by_instance: Array) -> Array:
        return np.repeat(by_instance, self.sizes)


def _parts(sources: Sources) -> Iterator[Part]:
    for is_packed, alike in groupby(enumerate(sources), lambda own: type(own[1]) is PackedSource):
        frames = {}
        for number, source in alike:
            if isinstance(source, Source):
                frames[number] = source.rows
            else:
                own = Packed.numbers("source", [number])
                yield from ({**part, "source": own} for part in source.parts)
        if not is_packed:
            frame = pd.concat(frames.values(), ignore_index=True)
            frame["source"] = np.repeat(list(frames), list(map(len, frames.values())))
            yield part_of(frame)


def _keys(store: Store) -> tuple[Array, Array]:
    """Return the runs as rows of codes, sorted, and for each row a number to sort it by."""
    keys, runs = np.empty(store.starts[-1], np.int64), []
    for first, end in pairwise(store.starts):
        rows = Picked(store, np.arange(first, end))
        names = [rows[name] for name in _RUN]
        keys[first:end] = codes = combined_codes(*names)
        runs.append(np.stack([own[first_rows(codes)] for own in names], axis=1))
    distinct, places = np.unique(np.concatenate(runs), axis=0, return_inverse=True)
    by_part = np.split(places.ravel(), np.cumsum(list(map(len, runs)))[:-1])
    for part, (first, end) in enumerate(pairwise(store.starts)):
        instance = store.columns["instance"][part].at(np.arange(end - first)).astype(np.int64)
        keys[first:end] = by_part[part][keys[first:end]] << _INSTANCE_BITS | instance
    return distinct, keys


class Joined:
    """Runs are in the order of their names, and an instance's rows in that of the files."""

    def __init__(self, sources: Sources, campaign: str) -> None:
        """`campaign` is for the rows that name none."""
        parts = list(_parts(sources))
        check_total(sum(map(length, parts)))
        self.sources, self.store = sources, Store(parts, campaign)
        self.words = self.store.words
        runs, keys = _keys(self.store)
        names = (self.words[name][codes] for name, codes in zip(_RUN, runs.T, strict=True))
        self.runs: list[tuple[str, str, str]] = list(zip(*names, strict=True))
        """The campaign, experiment and name of each."""
        self.order = keys.argsort(kind="stable").astype("i4")
        """The store's rows, sorted."""
        keys.sort()
        self.bounds = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1], True])
        """Where in `order` each instance begins, and where the last ends."""
        self.run_of = (keys[self.bounds[:-1]] >> _INSTANCE_BITS).astype("i4")
        """For each instance."""

    def sizes(self, instances: Array) -> Array:
        return np.asarray(self.bounds[instances + 1] - self.bounds[instances])

    def places(self, instances: Array) -> Array:
        """Return where in `order` the rows of these instances are."""
        return counting_on(self.bounds[instances], self.sizes(instances))

    def rows(self, instances: Array) -> Rows:
        picked = Picked(self.store, self.order[self.places(instances)])
        return Rows(picked.__getitem__, instances, self.sizes(instances))

    def each(self, groups: Iterable[Array]) -> Iterator[Rows]:
        """Yield the rows of each group of instances. Small groups are unpacked together."""
        groups = list(groups)
        sizes = list(map(self.sizes, groups))
        counts = np.array([own.sum() for own in sizes], int)
        for span in spans(counts, ROWS_AT_ONCE):
            together = self.rows(np.concatenate(groups[span]))
            if len(groups[span]) == 1:
                yield together
                continue
            column, ends = cache(together.column), np.cumsum([0, *counts[span]])
            for group, size, cut in zip(groups[span], sizes[span], pairwise(ends), strict=True):
                yield Rows(_cut(column, slice(*cut)), group, size)

    def in_batches(self) -> Iterator[Rows]:
        """Yield all the rows, with no instance cut in two."""
        for span in spans(np.diff(self.bounds), ROWS_AT_ONCE):
            yield self.rows(np.arange(span.start, span.stop))

    def instances_of_runs(self) -> list[Array]:
        ends = self.run_of.searchsorted(np.arange(1, len(self.runs)))
        return np.split(np.arange(len(self.run_of), dtype="i4"), ends)

    def drop(self, dropped: Array) -> None:
        """Leave out the rows that are marked, by their place in `order`. No instance may go."""
        kept = np.add.reduceat(~dropped, self.bounds[:-1], dtype="i4")
        self.order, self.bounds = self.order[~dropped], np.r_[0, np.cumsum(kept)]

    def row(self, place: int) -> dict[str, Any]:
        """Return what a message needs of the row at this place in `order`."""
        picked = Picked(self.store, self.order[[place]])
        texts = {name: self.words[name][picked[name][0]] for name in (*_RUN, "system", "backend")}
        return texts | {name: picked[name][0] for name in ("instance", "source", "line")}

    def describe(self, place: int, with_instance: bool = False) -> str:
        """Return the line and the run of the row at this place in `order`."""
        row = self.row(place)
        instance = f"instance {row['instance']:.0f} of " if with_instance else ""
        run = f"run {row['run']} of {row['experiment']} (campaign {row['campaign']})"
        return f"{origin(self.sources, row)}: {instance}{run}"


def _cut(column: Callable[[str], Array], rows: slice) -> Callable[[str], Array]:
    return lambda name: column(name)[rows]
