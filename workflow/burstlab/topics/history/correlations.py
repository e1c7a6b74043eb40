"""What goes with performance within a region, a file system's probes pooled (section V-A)."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd
from scipy import special

from burstlab.results.catalog import columns_of
from burstlab.topics.history.format import ATTRIBUTES
from burstlab.topics.history.regions import History, Windows

FEWEST_ROWS = 3


def _pearson(history: History, region: slice) -> Iterator[tuple[str, int, float, float]]:
    """Yield n, r and the two-sided p of each attribute that varies, without missing pairs."""
    for name, values in zip(ATTRIBUTES, history.attributes[region].T, strict=True):
        there = ~np.isnan(values)
        x, y = values[there], history.fractions[region][there]
        if len(x) < FEWEST_ROWS or not np.ptp(x) or not np.ptp(y):
            continue
        x, y = x - x.mean(), y - y.mean()
        r = min(max(float(x @ y / np.sqrt((x @ x) * (y @ y))), -1), 1)
        yield name, len(x), r, float(special.betainc(len(x) / 2 - 1, 0.5, 1 - r * r))


def correlation_table(
    pooled: list[History], windows: Windows | None, threshold: float
) -> pd.DataFrame:
    """Correlate within each region of these windows or, without any, over the whole history."""
    rows = [
        (history.system, *history.span(region), *correlation)
        for history in pooled
        for region in (history.regions(windows) if windows else [slice(None)])
        for correlation in _pearson(history, region)
    ]
    table = pd.DataFrame(rows, columns=columns_of("correlations_overall")[:-1])
    return table.assign(significant=table["p_value"] < threshold)


def _confirmed(table: pd.DataFrame, other: pd.DataFrame) -> pd.Series:
    """Whether regions that are significant the same way in `other` cover half of each one."""
    pairs = table.reset_index(names="row").merge(
        other[other["significant"]], on=["system", "attribute"], suffixes=("", "_other")
    )
    first = np.maximum(pairs["start"], pairs["start_other"])
    last = np.minimum(pairs["end"], pairs["end_other"])
    shared = (last - first).clip(lower=0).where(pairs["r"] * pairs["r_other"] > 0, 0)
    covered = shared.groupby(pairs["row"]).sum().reindex(table.index, fill_value=0)
    return covered >= (table["end"] - table["start"]) / 2


def with_sensitivity(table: pd.DataFrame, *others: pd.DataFrame) -> pd.DataFrame:
    """Add how many of `others`, the same table under other windows, agree with each row."""
    agreeing = sum(_confirmed(table, other) == table["significant"] for other in others)
    return table.assign(windows_agreeing=agreeing, depends_on_windows=agreeing < len(others))


def window_table(pooled: list[History], tables: dict[Windows, pd.DataFrame]) -> pd.DataFrame:
    """Count each file system's regions, and the significant ones, under each of the windows."""
    rows = []
    for history, (windows, table) in product(pooled, tables.items()):
        regions = sum(part.stop - part.start >= FEWEST_ROWS for part in history.regions(windows))
        significant = table[table["significant"] & (table["system"] == history.system)]
        rows.append((history.system, *windows, regions, significant["start"].nunique()))
    return pd.DataFrame(rows, columns=columns_of("windows"))
