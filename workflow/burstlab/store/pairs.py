"""`results/pairs.h5`: the run files of one campaign joined into one set of tables.

Columns that refer to another table (`attempt_row`, `instance`, `node`, `target`, `layout`) hold
its row number, or -1.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from burstlab.ledger.inventory import Attempt
from burstlab.schema import runfile
from burstlab.schema.plan import RunKey
from burstlab.schema.publish import replacing

PATH = Path("results/pairs.h5")
FORMAT_VERSION = 1
TARGET_COLUMNS = ["name", "server", "pool", "device", "unusable"]

_BATCH_PAIRS = 1_000_000
_CHUNK_ROWS = 65_536
_RUN_COLUMNS = {
    **dict.fromkeys(("campaign", "experiment", "design", "job", "system", "backend"), "str"),
    **dict.fromkeys(("run", "attempt", "clients", "hosts", "planned_instances"), "i4"),
    **dict.fromkeys(("complete", "shared_device"), "?"),
    **dict.fromkeys(("start", "end"), "f8"),
    "path": "str",
    "target_set": "i4",
}


def first_instance_numbers(attempts: Iterable[Attempt]) -> dict[str, int]:
    """By path. A run's later attempts count their instances on from the earlier ones'."""
    used: Counter[RunKey] = Counter()
    first = {}
    for attempt in attempts:
        first[attempt.path] = used[attempt.key]
        used[attempt.key] += attempt.planned_instances
    return first


def _renumber(rows: NDArray[Any], new_numbers: Sequence[int]) -> NDArray[Any]:
    return np.array([*new_numbers, runfile.NONE], "i4").take(rows)


class _Collector:
    def __init__(self, file: h5py.File) -> None:
        self.file = file
        self.runs: list[dict[str, Any]] = []
        self.nodes: dict[str, int] = {}
        self.targets: dict[tuple[str, ...], int] = {}
        self.target_sets: dict[frozenset[int], int] = {}
        self.parts: dict[str, list[runfile.Table]] = defaultdict(list)
        self.instances = self.layouts = self.unwritten_pairs = 0
        group = file.create_group("pairs")
        for column, kind in runfile.COLUMNS["pairs"].items():
            empty = np.empty(0, kind)
            runfile.put_column(group, column, empty, maxshape=(None,), chunks=(_CHUNK_ROWS,))

    def add(self, attempt: Attempt, run: runfile.RunFile, first_instance: int) -> None:
        tables = run.tables
        nodes = [self.nodes.setdefault(name, len(self.nodes)) for name in tables["nodes"]["name"]]
        # A target that changed server, pool or state gets a row for each.
        described = zip(*(tables["targets"][c] for c in TARGET_COLUMNS), strict=True)
        targets = [self.targets.setdefault(row, len(self.targets)) for row in described]
        instances, pairs, layouts = tables["instances"], tables["pairs"], tables["layouts"]
        pairs["instance"] += self.instances
        pairs["node"] = _renumber(pairs["node"], nodes)
        pairs["target"] = _renumber(pairs["target"], targets)
        pairs["layout"][pairs["layout"] != runfile.NONE] += self.layouts
        layout_count = int(layouts["layout"].max(initial=-1)) + 1
        layouts["layout"] += self.layouts
        layouts["target"] = _renumber(layouts["target"], targets)
        instances["instance"] += first_instance
        instances["attempt_row"] = np.full(len(instances["instance"]), len(self.runs), "i4")
        for name in ("instances", "pairs", "layouts"):
            self.parts[name].append(tables[name])

        devices = [device for device in tables["targets"]["device"] if device]
        self.runs.append(
            {
                **vars(run.header),
                **vars(attempt),
                **vars(attempt.key),
                "attempt": attempt.number,
                "target_set": self.target_sets.setdefault(
                    frozenset(targets), len(self.target_sets)
                ),
                "shared_device": len(set(devices)) < len(devices),
            }
        )
        self.instances += len(instances["instance"])
        self.layouts += layout_count
        self.unwritten_pairs += len(pairs["instance"])
        if self.unwritten_pairs >= _BATCH_PAIRS:
            self.write_pairs()

    def joined(self, name: str) -> runfile.Table:
        parts = self.parts.pop(name, None) or [runfile.table_from_rows(name, [])]
        return {column: np.concatenate([part[column] for part in parts]) for column in parts[0]}

    def write_pairs(self) -> None:
        for column, values in self.joined("pairs").items():
            dataset = self.file["pairs"][column]
            dataset.resize((len(dataset) + len(values),))
            dataset[len(dataset) - len(values) :] = values
        self.unwritten_pairs = 0

    def finish(self) -> None:
        self.write_pairs()
        described = np.array(list(self.targets), str).reshape(-1, len(TARGET_COLUMNS))
        tables = {
            "attempts": {
                c: np.array([r[c] for r in self.runs], k) for c, k in _RUN_COLUMNS.items()
            },
            "nodes": {"name": np.array(list(self.nodes), str)},
            "targets": dict(zip(TARGET_COLUMNS, described.T, strict=True)),
            "instances": {"attempt_row": np.empty(0, "i4"), **self.joined("instances")},
            "layouts": self.joined("layouts"),
        }
        for name, table in tables.items():
            group = self.file.create_group(name)
            for column, values in table.items():
                runfile.put_column(group, column, values)


def collect(runs: Iterable[tuple[Attempt, runfile.RunFile]], first: dict[str, int]) -> None:
    """Join `runs`, holding only a batch of their pairs in memory."""
    with replacing(PATH) as draft, runfile.open_hdf5(draft, "w") as file:
        file.attrs["format_version"] = FORMAT_VERSION
        collector = _Collector(file)
        for attempt, run in runs:
            collector.add(attempt, run, first[attempt.path])
        collector.finish()


def read_frame(name: str, columns: Sequence[str] | None = None) -> pd.DataFrame:
    with runfile.open_hdf5(PATH) as file:
        group = file[name]
        return pd.DataFrame({c: runfile.get_column(group, c) for c in columns or group}, copy=False)
