"""What each layout's output took in each job, and what creating its files takes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from burstlab.bursts.selection import aggregations, emulated, striping_as_asked, usable
from burstlab.formats.aggregation import COLLECTIVE
from burstlab.results.catalog import columns_of

SOURCES = ("layouts", "striping")
"""The experiments that write the same output in several layouts, the more telling first."""
LAYOUT = ["files_per_node", "aggregation", "stripe_count", "stripe_bytes"]
"""0 files per node is one file for all, and 0 stripes is the site's default."""
COLUMNS = columns_of("layout_times")
CREATION_COLUMNS = columns_of("creation_times")
TOLERANCE = 1.1
"""How far beyond the ends of a sweep still counts as measured."""


def layout_times(instances: pd.DataFrame, pools: pd.Series) -> pd.DataFrame:
    """Each job's median time. Opening a shared file is part of it, and creating files is not.

    `pools` has the Lustre pool that each job kept to."""
    rows = pd.concat([usable(instances, name) for name in SOURCES])
    shared = rows["shared"].astype(bool)
    rows = rows.assign(
        nodes=rows["clients"],
        node_bytes=rows["size_bytes"],
        files_per_node=(rows["files"] // rows["clients"].clip(lower=1)).mask(shared, 0),
        writers_per_node=rows["writers"] // rows["clients"].clip(lower=1),
        aggregation=aggregations(rows),
        **striping_as_asked(rows),
        seconds=rows["seconds"] + rows["open_s"].where(shared, 0).fillna(0),
        emulated=emulated(rows),
    )
    keys = ["experiment", "nodes", "node_bytes", *LAYOUT, "writers_per_node", "job"]
    groups = rows[rows["nodes"] > 0].groupby(keys, as_index=False)
    times = groups.agg({"seconds": "median", "backend": "first", "emulated": "any"})
    times["pool"] = times["job"].map(pools)
    return times.assign(collective=times["aggregation"] == COLLECTIVE)[COLUMNS]


def creation_times(instances: pd.DataFrame) -> pd.DataFrame:
    """Each job's median of the time that the slowest process spent creating its files."""
    rows = usable(instances, "file_creation")
    rows = rows[rows["create_s"] > 0]
    rows = rows.assign(nodes=rows["clients"], files_per_node=rows["files"] // rows["clients"])
    table = rows.groupby(CREATION_COLUMNS[:3], as_index=False).agg(seconds=("create_s", "median"))
    return table.assign(creates_per_s=table["nodes"] * table["files_per_node"] / table["seconds"])


def _weights(measured: Sequence[float], wanted: float) -> dict[float, float]:
    """The neighbours' weights, on a logarithmic scale. Empty if `wanted` is outside the sweep."""
    if not len(measured) or not min(measured) / TOLERANCE <= wanted <= max(measured) * TOLERANCE:
        return {}
    below = max((value for value in measured if value <= wanted), default=min(measured))
    above = min((value for value in measured if value >= wanted), default=max(measured))
    if below == above:
        return {below: 1.0}
    part = math.log(wanted / below) / math.log(above / below)
    return {below: 1 - part, above: part}


@dataclass(frozen=True)
class Point:
    """A place in a sweep over two columns, and the share that each measured neighbour has in it."""

    columns: tuple[str, str]
    weights: dict[tuple[float, float], float]

    @classmethod
    def within(cls, table: pd.DataFrame, **wanted: float) -> "Point | None":
        (x, x_wanted), (y, y_wanted) = wanted.items()
        weights: dict[tuple[float, float], float] = {}
        for at_x, share in _weights(table[x].unique(), x_wanted).items():
            if not (along := _weights(table[y][table[x] == at_x].unique(), y_wanted)):
                return None
            weights |= {(at_x, at_y): share * part for at_y, part in along.items()}
        return cls((x, y), weights) if weights else None

    def seconds(self, table: pd.DataFrame, by: list[str]) -> pd.Series:
        """The time here, for each combination of `by` that was measured at every neighbour."""
        x, y = self.columns
        logs = []
        for (at_x, at_y), share in self.weights.items():
            neighbour = table[(table[x] == at_x) & (table[y] == at_y)]
            logs.append(share * np.log(neighbour.set_index(by)["seconds"]))
        return np.exp(pd.concat(logs, axis=1).dropna().sum(axis=1).astype(float))
