"""The slope of a measure on an explanation, where only whole clusters are independent."""

import numpy as np
import pandas as pd

from burstlab.stats import grouping, intervals
from burstlab.stats.grouping import Floats, Ints
from burstlab.stats.intervals import Estimate


def slope(
    logs: Floats, x: Floats, weights: Floats, cluster: Ints, stratum: Ints
) -> tuple[float, float]:
    """By weighted least squares within strata, with the jackknife's error over clusters.

    NaN unless the slope can still be had without any one cluster.
    """
    logs = logs - grouping.means(logs, stratum, weights=weights)[stratum]
    x = x - grouping.means(x, stratum, weights=weights)[stratum]
    products, squares = (np.bincount(cluster, weights * x * it) for it in (logs, x))
    count, strata = len(squares), int(stratum.max(initial=0)) + 1
    if count <= strata + 1 or (squares.sum() - squares).min() < 1e-9:
        return np.nan, np.nan
    value = products.sum() / squares.sum()
    without = (products.sum() - products) / (squares.sum() - squares)
    # Each stratum's mean has used up one cluster.
    variance = ((without - value) ** 2).sum() * (count - 1) / (count - strata)
    return float(value), float(np.sqrt(variance))


def as_ratios(value: float, error: float, freedom: int, jobs: int, tests: int) -> dict[str, float]:
    """With an interval that holds over all `tests`, which a `yes` needs; and with the furthest that
    this one interval reaches from no effect, which is all that a `no` needs."""
    together, alone = (
        intervals.from_logs(value, error, freedom, jobs, count) if freedom > 0 else Estimate()
        for count in (tests, 1)
    )
    own = {"alone_low": alone.low, "alone_high": alone.high}
    return {**together.columns("ratio"), **own, "at_most": 1 - min(alone.low, 1 / alone.high)}


def alone(row: pd.Series) -> pd.Series:
    """The row with the interval by which a `no` goes."""
    return pd.Series({**row, "ratio_low": row["alone_low"], "ratio_high": row["alone_high"]})


def weighed(tests: pd.DataFrame, practical_size: float) -> pd.DataFrame:
    """Rows of `as_ratios`, with the logarithm of each ratio, how far its interval stays clear of no
    effect, and whether a practical effect, either way, is shown or ruled out."""
    logs = np.log(tests[["ratio", "ratio_low", "ratio_high"]].astype(float))
    margin = np.maximum(logs["ratio_low"], -logs["ratio_high"])
    return tests.assign(
        log_ratio=logs["ratio"],
        margin=margin,
        shown=(margin > 0) & (logs["ratio"].abs() >= -np.log(1 - practical_size)),
        ruled_out=tests["at_most"] < practical_size,
    )
