"""Estimates in words."""

import math

import pandas as pd

from burstlab.base.units import counted, percent
from burstlab.results.findings import Finding, Verdict, answer
from burstlab.stats.intervals import MIN_JOBS, Estimate

PAIRING = "pairing"
"""In components.csv's `confounded_with`: the data cannot tell a node from its targets."""


def not_measured(experiment: str) -> Finding:
    needs = f"measure that experiment in at least {MIN_JOBS} jobs"
    return answer(Verdict.UNKNOWN, f"there are no usable {experiment} writes", needs)


def _with_interval(estimate: Estimate, value: str, low: str, high: str) -> str:
    jobs = counted(estimate.jobs, "job")
    if math.isnan(estimate.low):
        return f"{value} ({jobs}, so no interval)"
    return f"{value} (95 % interval {low} to {high}, {jobs})"


def as_change(ratio: Estimate) -> str:
    """`-20 % (95 % interval -25 % to -14 %, 6 jobs)`."""
    parts = (percent(number - 1, "+") for number in (ratio.value, ratio.low, ratio.high))
    return _with_interval(ratio, *parts)


def as_share(ratio: Estimate) -> str:
    """`80 % (95 % interval 75 % to 86 %, 6 jobs)`."""
    return _with_interval(ratio, *map(percent, (ratio.value, ratio.low, ratio.high)))


def estimate_in(row: pd.Series, name: str = "ratio") -> Estimate:
    return Estimate(row[name], row[f"{name}_low"], row[f"{name}_high"], int(row["jobs"]))


def change_in(row: pd.Series, name: str = "ratio") -> str:
    return as_change(estimate_in(row, name))


def more_runs(estimate: Estimate, experiment: str) -> str:
    if estimate.jobs < MIN_JOBS:
        return f"add runs of {experiment} until at least {MIN_JOBS} jobs count"
    return f"narrow the interval with more runs of {experiment}"


def effect_in(row: pd.Series, prefix: str = "") -> Estimate:
    """A component's effect as a ratio to its peers."""
    value, low, high = (1 + row[f"{prefix}effect{end}"] for end in ("", "_low", "_high"))
    return Estimate(value, low, high, int(row[f"{prefix}jobs"]))


def effect_of(row: pd.Series, prefix: str = "") -> str:
    return as_change(effect_in(row, prefix))
