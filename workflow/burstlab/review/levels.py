"""Each probe's level in a period, against the period before."""

import math
from collections.abc import Iterator
from enum import StrEnum
from typing import Any

import pandas as pd

from burstlab.results.rates import counts_operations, rate_of
from burstlab.review.medians import Median, median_of, ratio_of
from burstlab.review.period import Period

COLUMNS = [
    *("system", "probe", "verdict", "median_bytes_per_s", "median_bytes_per_s_before"),
    *("median_ops_per_s", "median_ops_per_s_before", "ratio", "ratio_low", "ratio_high"),
    *("results", "days", "results_before", "days_before", "failed", "missed", "left_out"),
]


class Level(StrEnum):
    LOWER = "lower"
    HIGHER = "higher"
    NOT_LOWER = "not lower"
    SHIFTED = "shifted midway"
    UNSETTLED = "not settled"
    TOO_FEW = "not enough data"


def verdict_on(ratio: Median, practical_size: float) -> Level:
    if math.isnan(ratio.low):
        return Level.TOO_FEW
    if ratio.high < 1 and ratio.value <= 1 - practical_size:
        return Level.LOWER
    if ratio.low > 1 and ratio.value >= 1 + practical_size:
        return Level.HIGHER
    return Level.NOT_LOWER if ratio.low > 1 - practical_size else Level.UNSETTLED


def _rows(results: pd.DataFrame, practical_size: float) -> Iterator[dict[str, Any]]:
    results = results.assign(rate=rate_of(results), now=results["period"] == "now")
    for (system, probe), every in results.groupby(["system", "probe"]):
        own = every[~every["noted"]]
        timed, statuses = own[own["rate"] > 0], own["status"][own["now"]]
        now, before = timed[timed["now"]], timed[~timed["now"]]
        medians = [median_of(rows["rate"], rows["day"]) for rows in (now, before)]
        ratio, unit = ratio_of(*medians), "ops" if counts_operations(own).any() else "bytes"
        yield {
            **{
                "system": system,
                "probe": probe,
                "verdict": verdict_on(ratio, practical_size).value,
            },
            f"median_{unit}_per_s": medians[0].value,
            f"median_{unit}_per_s_before": medians[1].value,
            **{"ratio": ratio.value, "ratio_low": ratio.low, "ratio_high": ratio.high},
            **{"results": len(now), "days": now["day"].nunique()},
            **{"results_before": len(before), "days_before": before["day"].nunique()},
            **{status: int((statuses == status).sum()) for status in ("failed", "missed")},
            "left_out": int((every["noted"] & every["now"]).sum()),
        }


def _shifted(changes: pd.DataFrame, period: Period, practical_size: float) -> pd.Index:
    """Return the probes that had two levels within a period, which no one median describes."""
    days = period.day_of(changes["start"])
    large = (changes["ratio"].astype(float) - 1).abs() >= practical_size
    inside = period.holds(days) | period.earlier.holds(days)
    return changes[large & inside].set_index(["system", "probe"]).index


def level_table(
    results: pd.DataFrame, changes: pd.DataFrame, period: Period, practical_size: float
) -> pd.DataFrame:
    """Return a row for each probe of `results`, which are of the period and of the one before."""
    table = pd.DataFrame(_rows(results, practical_size), columns=COLUMNS)
    shifted = table.set_index(["system", "probe"]).index.isin(
        _shifted(changes, period, practical_size)
    )
    table.loc[shifted & (table["verdict"] == Level.UNSETTLED), "verdict"] = Level.SHIFTED.value
    return table.assign(later=table["verdict"] != Level.LOWER).sort_values(
        ["system", "later", "probe"], ignore_index=True
    )[COLUMNS]
