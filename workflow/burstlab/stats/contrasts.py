"""The slope of a measure on an explanation, where only whole clusters are independent."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from burstlab.stats import grouping, intervals
from burstlab.stats.grouping import Floats, Ints
from burstlab.stats.settling import jobs_to_settle
from burstlab.stats.wording import estimate_in

Test = tuple[dict[str, object], tuple[float, float, int, int]]
"""The columns that describe a test; and its slope, error, degrees of freedom and jobs."""


def slope(
    logs: Floats, x: Floats, weights: Floats, cluster: Ints, stratum: Ints
) -> tuple[float, float]:
    """The weighted least-squares slope within strata, and its jackknife error over clusters.

    NaN unless the slope can still be had without any one cluster.
    """
    logs = logs - grouping.means(logs, stratum, weights=weights)[stratum]
    x = x - grouping.means(x, stratum, weights=weights)[stratum]
    products, squares = (np.bincount(cluster, weights * x * values) for values in (logs, x))
    count, strata = len(squares), int(stratum.max(initial=0)) + 1
    if count <= strata + 1 or (squares.sum() - squares).min() < 1e-9:
        return np.nan, np.nan
    value = products.sum() / squares.sum()
    without = (products.sum() - products) / (squares.sum() - squares)
    # Each stratum's mean has used up one cluster.
    variance = ((without - value) ** 2).sum() * (count - 1) / (count - strata)
    return float(value), float(np.sqrt(variance))


def ratio_table(tests: Sequence[Test], columns: list[str]) -> pd.DataFrame:
    """Each test's slope as a ratio. A `yes` needs the interval that holds over all tests; a `no`
    needs only `at_most`, the furthest that the ratio's own interval lies from no effect."""
    rows = []
    for names, (value, error, dof, jobs) in tests:
        if dof > 0:
            together = intervals.from_logs(value, error, dof, jobs, len(tests))
            alone = intervals.from_logs(value, error, dof, jobs, 1)
            at_most = 1 - min(alone.low, 1 / alone.high)
            own = {"alone_low": alone.low, "alone_high": alone.high, "at_most": at_most}
            rows.append({**names, **together.columns("ratio"), **own})
    return pd.DataFrame(rows, columns=columns).dropna(subset="ratio")


def with_own_interval(row: pd.Series) -> pd.Series:
    """The row with the interval by which a `no` goes."""
    return pd.Series({**row, "ratio_low": row["alone_low"], "ratio_high": row["alone_high"]})


def with_verdicts(tests: pd.DataFrame, practical_size: float) -> pd.DataFrame:
    """Add to rows of `ratio_table` each ratio's logarithm, how far its interval stays clear of no
    effect, and whether a practical effect, either way, is shown or ruled out."""
    logs = np.log(tests[["ratio", "ratio_low", "ratio_high"]].astype(float))
    margin = np.maximum(logs["ratio_low"], -logs["ratio_high"])
    return tests.assign(
        log_ratio=logs["ratio"],
        margin=margin,
        shown=(margin > 0) & (logs["ratio"].abs() >= -np.log(1 - practical_size)),
        ruled_out=tests["at_most"] < practical_size,
    )


def jobs_to_decide(tests: pd.DataFrame, practical_size: float) -> int:
    """The further jobs that would decide rows of `with_verdicts` that are still open: by showing
    one effect that looks real, or else by ruling out all."""
    likely = (tests["alone_low"] > 1) | (tests["alone_high"] < 1)
    likely &= tests["log_ratio"].abs() >= -np.log(1 - practical_size)
    rows = tests[likely] if likely.any() else tests.apply(with_own_interval, axis=1)
    jobs = [jobs_to_settle(estimate_in(row), practical_size, True) for _, row in rows.iterrows()]
    return min(jobs) if likely.any() else max(jobs)
