"""What goes with performance within a region, a file system's probes pooled (section V-A)."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import special

from burstlab.topics.history.format import ATTRIBUTES
from burstlab.topics.history.regions import History, Windows

FEWEST_ROWS = 3
_COLUMNS = ["system", "start", "end", "attribute", "n", "r", "p_value"]


def _pearson(history: History, region: slice) -> Iterator[tuple[str, int, float, float]]:
    """For each attribute that varies: n, r and the two-sided p, without the missing pairs."""
    for name, values in zip(ATTRIBUTES, history.attributes[region].T, strict=True):
        there = ~np.isnan(values)
        x, y = values[there], history.fractions[region][there]
        if len(x) < FEWEST_ROWS or not np.ptp(x) or not np.ptp(y):
            continue
        x, y = x - x.mean(), y - y.mean()
        r = min(max(float(x @ y / np.sqrt((x @ x) * (y @ y))), -1), 1)
        yield name, len(x), r, float(special.betainc(len(x) / 2 - 1, 0.5, 1 - r * r))


def _table(rows: list[tuple[object, ...]], threshold: float) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=_COLUMNS)
    return table.assign(significant=table["p_value"] < threshold)


def overall(pooled: list[History], threshold: float) -> pd.DataFrame:
    return _table(
        [
            (it.system, it.times[0], it.times[-1], *found)
            for it in pooled
            for found in _pearson(it, slice(None))
        ],
        threshold,
    )


def by_region(pooled: list[History], windows: Windows, threshold: float) -> pd.DataFrame:
    return _table(
        [
            (it.system, *it.span(region).values(), *found)
            for it in pooled
            for region in it.regions(windows)
            for found in _pearson(it, region)
        ],
        threshold,
    )


def _found_again(table: pd.DataFrame, other: pd.DataFrame) -> pd.Series:
    """Whether regions that are significant the same way in `other` cover half of each one."""
    pairs = table.reset_index(names="row").merge(
        other[other["significant"]], on=["system", "attribute"], suffixes=("", "_other")
    )
    shared = np.minimum(pairs["end"], pairs["end_other"]) - np.maximum(
        pairs["start"], pairs["start_other"]
    )
    shared = shared.clip(lower=0).where(pairs["r"] * pairs["r_other"] > 0, 0)
    covered = shared.groupby(pairs["row"]).sum().reindex(table.index, fill_value=0)
    return covered >= (table["end"] - table["start"]) / 2


def with_sensitivity(table: pd.DataFrame, others: list[pd.DataFrame]) -> pd.DataFrame:
    """`others` are the same table under other windows."""
    agreeing = sum(_found_again(table, other) == table["significant"] for other in others)
    return table.assign(windows_agreeing=agreeing, depends_on_windows=agreeing < len(others))


def window_table(pooled: list[History], tables: dict[Windows, pd.DataFrame]) -> pd.DataFrame:
    """For each file system and choice of windows, its regions and the significant among them."""
    rows = [
        (
            *(it.system, *windows),
            sum(region.stop - region.start >= FEWEST_ROWS for region in it.regions(windows)),
            table.loc[table["significant"] & (table["system"] == it.system), "start"].nunique(),
        )
        for it in pooled
        for windows, table in tables.items()
    ]
    return pd.DataFrame(rows, columns=["system", *Windows._fields, "regions", "significant"])
