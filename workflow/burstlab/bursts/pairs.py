"""`results/pairs.h5`: the run files of one campaign joined into one set of tables.

Columns that refer to another table (`attempt_row`, `instance`, `node`, `target`, `layout`) hold
its row number, or -1.
"""

from bisect import bisect_left
from collections import ChainMap, Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from burstlab.base.publish import replacing
from burstlab.formats import runfile
from burstlab.formats.plan import NOT_CHOSEN, RunKey
from burstlab.ledger.inventory import Attempt
from burstlab.machine.topology.hosts import one_name_each

FORMAT_VERSION = 1
TARGET_COLUMNS = ["name", "server", "pool", "device", "unusable", "tier"]

_BATCH_PAIRS, _BATCH_RUNS = 250_000, 250
_RUN_COLUMNS = {
    **dict.fromkeys(("campaign", "experiment", "design", "run", "job", "system", "backend"), "str"),
    **dict.fromkeys(("attempt", "clients", "hosts", "planned_instances"), "i4"),
    **dict.fromkeys(("complete", "shared_device"), "?"),
    **dict.fromkeys(("start", "end"), "f8"),
    "path": "str",
    "target_set": "i4",
}


def first_instance_numbers(attempts: Iterable[Attempt]) -> dict[str, int]:
    """Return each attempt's first instance number, by path. Later attempts count on."""
    used: Counter[RunKey] = Counter()
    first = {}
    for attempt in attempts:
        first[attempt.path] = used[attempt.key]
        if not attempt.key.imported:  # Those came with their numbers.
            used[attempt.key] += attempt.planned_instances
    return first


def _renumber(rows: NDArray[Any], new_numbers: ArrayLike) -> NDArray[Any]:
    return np.append(new_numbers, runfile.NONE).astype("i4").take(rows)


def _joined(parts: list[runfile.Table]) -> runfile.Table:
    """Join the tables, and empty them on the way."""
    return {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}


def _factorized(texts: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Like `pd.factorize`, but it makes only one object of equal texts that stand together."""
    heads = np.flatnonzero(np.r_[len(texts) > 0, texts[1:] != texts[:-1]])
    codes, distinct = pd.factorize(texts[heads].astype(object))
    return np.repeat(codes, np.diff(heads, append=len(texts))), distinct


def _encoded(texts: NDArray[Any]) -> NDArray[Any]:
    """Return texts as they are stored, in a quarter of the memory. Numbers stay as they are."""
    if texts.dtype.kind != "U":
        return texts
    codes, distinct = _factorized(texts)
    return np.asarray(np.array([text.encode() for text in distinct], "S")[codes])


class _Collector:
    def __init__(self, file: h5py.File) -> None:
        self.file = file
        self.runs: list[dict[str, Any]] = []
        self.nodes: dict[str, int] = {}
        self.targets: dict[tuple[str, ...], int] = {}
        self.target_sets: dict[frozenset[int], int] = {}
        self.fullness: dict[str, float] = {}
        self.fullness_at = -np.inf
        self.latest_targets: list[NDArray[Any]] = []
        self.unusable: list[tuple[int, int]] = []
        self.parts: dict[str, list[runfile.Table]] = defaultdict(list)
        self.batches: dict[str, list[runfile.Table]] = defaultdict(list)
        self.instances = self.layouts = self.unwritten_pairs = 0
        group = file.create_group("pairs")
        for column, kind in runfile.COLUMNS["pairs"].items():
            growing = {"maxshape": (None,), "chunks": (runfile.CHUNK_ROWS,), "fletcher32": True}
            group.create_dataset(column, (0,), kind, **growing)

    def number_targets(self, table: runfile.Table) -> None:
        """Take up a run's targets. One that changed server, pool or state gets a row for each."""
        columns = [table[column] for column in TARGET_COLUMNS]
        # Most runs list the same thousand targets as the one before.
        if self.latest_targets and all(map(np.array_equal, columns, self.latest_targets)):
            return
        self.latest_targets = columns
        described = zip(*(column.tolist() for column in columns), strict=True)
        rows = [self.targets.setdefault(target, len(self.targets)) for target in described]
        devices = [device for device in table["device"].tolist() if device]
        self.target_rows = np.array(rows, "i4")
        self.unusable_rows = self.target_rows[~np.isin(table["unusable"], ("", NOT_CHOSEN))]
        self.target_facts = {
            "target_set": self.target_sets.setdefault(frozenset(rows), len(self.target_sets)),
            "shared_device": len(set(devices)) < len(devices),
        }

    def note_fullness(self, table: runfile.Table, start: float) -> None:
        """Keep each target's latest known fullness."""
        known = np.isfinite(table["fullness"])
        names, values = (table[column][known].tolist() for column in ("name", "fullness"))
        own = dict(zip(names, values, strict=True))
        if own and start >= self.fullness_at:
            self.fullness, self.fullness_at = self.fullness | own, start
        else:
            self.fullness = own | self.fullness

    def add(self, attempt: Attempt, run: runfile.RunFile, first_instance: int) -> None:
        tables = run.tables
        names = tables["nodes"]["name"].tolist()
        nodes = [self.nodes.setdefault(name, len(self.nodes)) for name in names]
        self.number_targets(tables["targets"])
        self.note_fullness(tables["targets"], attempt.start)
        instances, pairs, layouts = tables["instances"], tables["pairs"], tables["layouts"]
        renumbered = {
            "instance": pairs["instance"] + self.instances,
            "node": _renumber(pairs["node"], nodes),
            "target": _renumber(pairs["target"], self.target_rows),
            "layout": np.where((own := pairs["layout"]) == runfile.NONE, own, own + self.layouts),
        }
        layout_count = int(layouts["layout"].max(initial=-1)) + 1
        layouts["layout"] += self.layouts
        layouts["target"] = _renumber(layouts["target"], self.target_rows)
        instances["instance"] += first_instance
        instances["attempt_row"] = np.full(len(instances["instance"]), len(self.runs), "i4")
        if len(own) >= _BATCH_PAIRS:  # Its columns may still be on disk, and come one at a time.
            self.end_batch()
            self.write_pairs(ChainMap(renumbered, pairs))
        else:
            self.parts["pairs"].append({**pairs, **renumbered})
        for name in ("instances", "layouts"):
            self.parts[name].append(tables[name])

        self.unusable += [(len(self.runs), row) for row in self.unusable_rows.tolist()]
        described = vars(run.header) | vars(attempt) | vars(attempt.key) | self.target_facts
        described["attempt"] = attempt.number
        self.runs.append({column: described[column] for column in _RUN_COLUMNS})
        self.instances += len(instances["instance"])
        self.layouts += layout_count
        self.unwritten_pairs += len(own)
        if self.unwritten_pairs >= _BATCH_PAIRS or len(self.runs) % _BATCH_RUNS == 0:
            self.end_batch()

    def joined(self, name: str) -> runfile.Table:
        parts = self.batches.pop(name, None) or [runfile.table_from_rows(name, [])]
        return _joined(parts)

    def write_pairs(self, pairs: Mapping[str, NDArray[Any]]) -> None:
        for column, values in pairs.items():
            dataset = self.file["pairs"][column]
            dataset.resize((len(dataset) + len(values),))
            dataset[len(dataset) - len(values) :] = values

    def end_batch(self) -> None:
        if pairs := self.parts.pop("pairs", None):
            self.write_pairs(_joined(pairs))
        for name, parts in self.parts.items():
            self.batches[name].append({k: _encoded(v) for k, v in _joined(parts).items()})
        self.parts.clear()
        self.unwritten_pairs = 0

    def hosts(self) -> list[str]:
        """The nodes' names, once those that are one host have been made one."""
        spelling = one_name_each(self.nodes)
        rows = {name: row for row, name in enumerate(dict.fromkeys(map(spelling.get, self.nodes)))}
        if len(rows) < len(self.nodes):
            column = self.file["pairs"]["node"]
            column[:] = _renumber(column[:], [rows[spelling[name]] for name in self.nodes])
        return list(map(str, rows))

    def finish(self) -> None:
        self.end_batch()
        unusable = np.array(self.unusable, "i4").reshape(-1, 2).T
        described = np.array(list(self.targets), str).reshape(-1, len(TARGET_COLUMNS))
        fullness = np.array([self.fullness.get(name, np.nan) for name in described[:, 0]], "f4")
        tables = {
            "attempts": {
                column: np.array([run[column] for run in self.runs], kind)
                for column, kind in _RUN_COLUMNS.items()
            },
            "nodes": {"name": np.array(self.hosts(), str)},
            "unusable": dict(zip(("attempt_row", "target"), unusable, strict=True)),
            "targets": dict(zip(TARGET_COLUMNS, described.T, strict=True), fullness=fullness),
            "instances": {"attempt_row": np.empty(0, "i4"), **self.joined("instances")},
            "layouts": self.joined("layouts"),
        }
        for name, table in tables.items():
            group = self.file.create_group(name)
            for column, values in table.items():
                runfile.put_column(group, column, values)


def collect(
    path: Path, runs: Iterable[tuple[Attempt, runfile.RunFile]], first: dict[str, int]
) -> None:
    """Join `runs`, holding only a batch of their pairs in memory."""
    with replacing(path) as draft, runfile.open_hdf5(draft, "w") as file:
        file.attrs["format_version"] = FORMAT_VERSION
        collector = _Collector(file)
        for attempt, run in runs:
            collector.add(attempt, run, first[attempt.path])
        collector.finish()


def _texts(dataset: h5py.Dataset) -> Any:
    """Read a column of text so that a million equal texts are a few objects."""
    texts = np.empty(len(dataset), object)
    for first in range(0, len(texts), runfile.CHUNK_ROWS):
        rows = slice(first, first + runfile.CHUNK_ROWS)
        codes, distinct = _factorized(dataset[rows])
        texts[rows] = np.array([text.decode() for text in distinct], object)[codes]
    return pd.array(texts, dtype="str", copy=False)


def read_frame(path: Path, name: str, columns: Sequence[str] | None = None) -> pd.DataFrame:
    with runfile.open_hdf5(path) as file:
        datasets = {column: file[name][column] for column in columns or file[name]}
        table = {k: _texts(own) if own.dtype.kind == "S" else own[:] for k, own in datasets.items()}
    return pd.DataFrame(table, copy=False)


def _spans(instance: h5py.Dataset) -> Iterator[tuple[slice, NDArray[Any]]]:
    """Cut the pairs into batches of whole instances: their rows, and the column `instance`."""
    start = 0
    for cut in np.unique(instance[_BATCH_PAIRS::_BATCH_PAIRS]):
        if (end := bisect_left(instance, cut, start)) > start:
            yield slice(start, end), instance[start:end]
            start = end
    yield slice(start, len(instance)), instance[start:]


def batches(path: Path, columns: Sequence[str]) -> Iterator[tuple[slice, pd.DataFrame]]:
    """Rows of `instances`, and their pairs with `instance` counted from the first of those."""
    with runfile.open_hdf5(path) as file:
        for rows, instance in _spans(file["pairs/instance"]):
            first, end = (int(instance[0]), int(instance[-1]) + 1) if len(instance) else (0, 0)
            pairs = pd.DataFrame({name: file["pairs"][name][rows] for name in columns}, copy=False)
            yield slice(first, end), pairs.assign(instance=instance - first)


def pairs_of(path: Path, columns: Sequence[str], instances: ArrayLike) -> pd.DataFrame:
    """Read the pairs of these rows of `instances`. The others never are in memory together."""
    with runfile.open_hdf5(path) as file:
        wanted = np.zeros(len(file["instances/instance"]), bool)
        wanted[np.asarray(instances, int)] = True
        datasets = {name: file["pairs"][name] for name in columns}
        parts = [{name: np.empty(0, dataset.dtype) for name, dataset in datasets.items()}]
        for rows, instance in _spans(file["pairs/instance"]) if wanted.any() else ():
            if (own := wanted[instance]).any():
                parts.append({name: dataset[rows][own] for name, dataset in datasets.items()})
    return pd.DataFrame(_joined(parts), copy=False)
