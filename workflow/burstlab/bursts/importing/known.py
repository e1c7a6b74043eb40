"""Which imported instances a study has already. It must not have other data under their names."""

from pathlib import Path

import numpy as np
import pandas as pd

from burstlab.base.errors import UserError
from burstlab.bursts.importing.joining import Joined, Rows
from burstlab.bursts.importing.packed import Array
from burstlab.bursts.pairs import first_instance_numbers
from burstlab.formats import runfile
from burstlab.ledger.inventory import Attempt

_MEASURED = ("bytes", "status", "seconds", "start")
_COMPARED = ("instance", "node", "target", *_MEASURED)
"""Bursts are sorted by these."""
_STORED = {
    "pairs": (*_COMPARED, "layout"),
    "instances": ("instance",),
    "nodes": ("name",),
    "targets": ("name",),
    "layouts": ("layout", "target"),
}
_MOST_SHIFT_S = 1
Bursts = dict[str, Array]


def _only(bursts: Bursts, rows: Array) -> Bursts:
    if rows.dtype == bool and rows.all():
        return bursts
    return {name: values[rows] for name, values in bursts.items()}


def _sorted(bursts: Bursts) -> Bursts:
    return _only(bursts, np.lexsort([bursts[name] for name in reversed(_COMPARED)]))


def _differences(old: Bursts, new: Bursts) -> tuple[Array, Array]:
    """Return whether each row has other data, and whether it has another start."""
    other_data = np.any([old[name] != new[name] for name in _COMPARED[:-1]], axis=0)
    return other_data, abs(old["start"] - new["start"]) > _MOST_SHIFT_S


def _changed(old: Bursts, new: Bursts) -> tuple[Array, Array]:
    """Return the instances with other data, and those with other times. Each has as many bursts
    on both sides, which may be in any order."""
    other_data, other_start = _differences(old, new)
    if not (other_data.any() or other_start.any()):
        return np.arange(0), np.arange(0)
    other_data, other_start = _differences(_sorted(old), new := _sorted(new))
    is_first = np.diff(new["instance"], prepend=-1) != 0
    return new["instance"][other_data], new["instance"][other_start & is_first]


class Known:
    def __init__(self, folder: Path, joined: Joined) -> None:
        self._folder, self._joined = folder, joined
        self._words = {name: pd.Index(joined.words[name], object) for name in ("node", "target")}

    def _codes(self, column: str, names: list[str]) -> Array:
        """Return the codes of the names and then of none. One that is not imported gets -1."""
        codes = self._words[column].get_indexer(pd.Index([*names, ""], object))
        return np.asarray(codes, "i4")

    def _stored(self, attempt: Attempt, first_number: int) -> Bursts:
        tables = runfile.read(self._folder / attempt.path, _STORED, with_provenance=False).tables
        pairs, layouts, targets = tables["pairs"], tables["layouts"], tables["targets"]["name"]
        target = self._codes("target", targets.tolist())[pairs["target"]]
        if len(layouts["layout"]):
            ends = np.flatnonzero(np.diff(layouts["layout"])) + 1
            lists = [";".join(names) for names in np.split(targets[layouts["target"]], ends)]
            striped = self._codes("target", lists)[pairs["layout"]]
            target = np.where(pairs["layout"] == runfile.NONE, target, striped)
        return {
            "instance": (tables["instances"]["instance"] + first_number)[pairs["instance"]],
            "node": self._codes("node", tables["nodes"]["name"].tolist())[pairs["node"]],
            "target": target,
            **{name: pairs[name] for name in _MEASURED},
        }

    def _bursts(self, attempts: list[Attempt], wanted: Array) -> Bursts:
        """Return the stored bursts of the wanted instances, each from the last attempt with it."""
        first, parts = first_instance_numbers(attempts), []
        for attempt in reversed(attempts):
            stored = self._stored(attempt, first[attempt.path])
            parts.append(_only(stored, np.isin(stored["instance"], wanted)))
            wanted = wanted[~np.isin(wanted, stored["instance"])]
        return {name: np.concatenate([part.pop(name) for part in parts]) for name in _COMPARED}

    def instances(self, rows: Rows, attempts: list[Attempt]) -> Array:
        """Whether each instance of a run is in these attempts, which have the run's name."""
        numbers = rows["instance"][rows.first].astype("i4")
        old = self._bursts(attempts, numbers)
        place = numbers.searchsorted(old["instance"])
        sizes = np.bincount(place, minlength=len(numbers))
        alike, can_grow = sizes == rows.sizes, all(attempt.key.imported for attempt in attempts)
        own = rows.by_row(alike)
        new = {name: rows[name][own] for name in _COMPARED}
        other_data, other_times = _changed(_only(old, alike[place]), new)
        other_data = np.r_[other_data, numbers[~alike & ((sizes > 0) | (not can_grow))]]
        if (changed := np.r_[other_data, [] if rows["undated"].any() else other_times]).size:
            where = self._joined.describe(self._joined.bounds[rows.instances[0]])
            times = "times (an import cannot be redone in another zone)"
            other = "data" if changed.min() in other_data else times
            fix = "if it is another run, give it another name or campaign"
            raise UserError(f"{where} is in the study already, with other {other}; {fix}")
        return np.asarray(sizes > 0)
