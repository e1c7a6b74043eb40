"""Estimates with 95 % intervals over jobs.

Bursts of one job share its nodes and its moment, so they are not independent samples. Each job is
first reduced to one number, and the interval comes from how those numbers scatter.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

MIN_JOBS = 5
ALPHA = 0.05
BANDWIDTH = "aggregate_bytes_per_s"


@dataclass(frozen=True)
class Estimate:
    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    jobs: int = 0

    def exceeds_one(self, practical_size: float) -> str:
        """Whether this ratio is above 1 by a practical amount: `yes`, `no` or `unknown`."""
        if self.jobs < MIN_JOBS:
            return "unknown"
        if self.low > 1 and self.value >= 1 + practical_size:
            return "yes"
        return "no" if self.high < 1 + practical_size else "unknown"

    def falls_short_of_one(self, practical_size: float) -> str:
        """Whether this ratio is below 1 by a practical amount."""
        mirrored = Estimate(2 - self.value, 2 - self.high, 2 - self.low, self.jobs)
        return mirrored.exceeds_one(practical_size)

    def columns(self, name: str) -> dict[str, float]:
        return {
            name: self.value,
            f"{name}_low": self.low,
            f"{name}_high": self.high,
            "jobs": self.jobs,
        }


def agreed(verdicts: set[str]) -> str:
    """The verdict on which several measures agree."""
    return next(iter(verdicts)) if len(verdicts) == 1 else "unknown"


def by_job(instances: pd.DataFrame, column: str = BANDWIDTH) -> pd.Series:
    """The logarithm of each job's median."""
    return np.log(instances.groupby("job")[column].median().dropna().astype(float))


def from_logs(centre: float, error: float, freedom: float, jobs: int, tests: int) -> Estimate:
    # Bonferroni: the intervals of `tests` estimates hold together, so picking the best is safe.
    reach = special.stdtrit(freedom, 1 - ALPHA / (2 * tests)) * error
    with np.errstate(over="ignore"):
        value, low, high = np.exp([centre, centre - reach, centre + reach])
    return Estimate(float(value), float(low), float(high), jobs)


def geometric_mean(logs: pd.Series, tests: int = 1) -> Estimate:
    """With Student's interval, from one logarithm a job."""
    logs = logs.dropna()
    jobs = len(logs)
    if jobs < 2:
        return Estimate(math.exp(logs.iloc[0]), jobs=1) if jobs else Estimate()
    return from_logs(logs.mean(), logs.std() / math.sqrt(jobs), jobs - 1, jobs, tests)


def welch(
    difference: float, variances: Sequence[float], jobs: Sequence[int], tests: int
) -> Estimate:
    """From the difference of two independent means of logarithms, and each one's variance."""
    spread = sum(it**2 / (count - 1) for it, count in zip(variances, jobs, strict=True))
    freedom = sum(variances) ** 2 / spread if spread else min(jobs) - 1
    return from_logs(difference, math.sqrt(sum(variances)), freedom, min(jobs), tests)


def ratio(top: pd.Series, bottom: pd.Series, tests: int = 1) -> Estimate:
    """From two results of `by_job`: paired where the same jobs measured both, else Welch's."""
    smaller = min(len(top), len(bottom))
    paired = (top - bottom).dropna()
    if smaller < 2 or len(paired) >= max(min(smaller, MIN_JOBS), smaller / 2):
        return geometric_mean(paired, tests)
    variances = top.var() / len(top), bottom.var() / len(bottom)
    return welch(top.mean() - bottom.mean(), variances, (len(top), len(bottom)), tests)


def combination(terms: Sequence[tuple[float, pd.Series]], tests: int = 1) -> Estimate:
    """A weighted sum of the means of logarithms by job, which may have any jobs in common."""
    terms = [(weight, logs.dropna()) for weight, logs in terms]
    jobs = min(len(logs) for _, logs in terms)
    centre = sum(weight * logs.mean() for weight, logs in terms)
    if jobs < 2:
        return Estimate(math.exp(centre), jobs=jobs)
    pulls = [w * (it - it.mean()) / math.sqrt(len(it) * (len(it) - 1)) for w, it in terms]
    variance = (pd.concat(pulls).groupby(level=0).sum() ** 2).sum()
    return from_logs(centre, math.sqrt(variance), jobs - 1, jobs, tests)


def share(hits: pd.Series, jobs: pd.Series) -> Estimate:
    """A proportion with Korn and Graubard's interval.

    That is Clopper and Pearson's, with the number of independent samples that the scatter between
    jobs is worth.
    """
    counts = hits.astype(float).groupby(jobs).agg(["sum", "size"])
    job_count, total = len(counts), counts["size"].sum()
    value = counts["sum"].sum() / total
    if job_count < 2:
        return Estimate(value, jobs=job_count)
    scatter = ((counts["sum"] - value * counts["size"]) ** 2).sum()
    variance = scatter * job_count / (job_count - 1) / total**2
    worth = float(job_count)
    if variance > 0:
        t_ratio = special.stdtrit(total - 1, 1 - ALPHA / 2) / special.stdtrit(
            job_count - 1, 1 - ALPHA / 2
        )
        worth = min(value * (1 - value) / variance * t_ratio**2, total)
    hit, miss = value * worth, (1 - value) * worth
    low = special.betaincinv(hit, miss + 1, ALPHA / 2) if hit else 0.0
    high = special.betaincinv(hit + 1, miss, 1 - ALPHA / 2) if miss else 1.0
    return Estimate(value, float(low), float(high), job_count)
