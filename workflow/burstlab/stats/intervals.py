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

from burstlab.results.findings import Verdict

MIN_JOBS = 5
ALPHA = 0.05
BANDWIDTH = "aggregate_bytes_per_s"


@dataclass(frozen=True)
class Estimate:
    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    jobs: int = 0

    def exceeds_one(self, practical_size: float) -> Verdict:
        """Whether this ratio is above 1 by a practical amount."""
        if self.jobs < MIN_JOBS:
            return Verdict.UNKNOWN
        if self.low > 1 and self.value >= 1 + practical_size:
            return Verdict.YES
        return Verdict.NO if self.high < 1 + practical_size else Verdict.UNKNOWN

    def falls_short_of_one(self, practical_size: float) -> Verdict:
        """Whether this ratio is below 1 by a practical amount."""
        mirrored = Estimate(2 - self.value, 2 - self.high, 2 - self.low, self.jobs)
        return mirrored.exceeds_one(practical_size)

    def columns(self, name: str) -> dict[str, float]:
        ends = {f"{name}_low": self.low, f"{name}_high": self.high}
        return {name: self.value, **ends, "jobs": self.jobs}


def agreed(verdicts: set[Verdict]) -> Verdict:
    """The verdict on which several measures agree."""
    return next(iter(verdicts)) if len(verdicts) == 1 else Verdict.UNKNOWN


def by_job(instances: pd.DataFrame, column: str = BANDWIDTH) -> pd.Series:
    """The logarithm of each job's median."""
    return np.log(instances.groupby("job")[column].median().dropna().astype(float))


def from_logs(centre: float, error: float, dof: float, jobs: int, tests: int) -> Estimate:
    # Bonferroni: the intervals of `tests` estimates hold together, so picking the best is safe.
    half_width = special.stdtrit(dof, 1 - ALPHA / (2 * tests)) * error
    with np.errstate(over="ignore"):
        value, low, high = np.exp([centre, centre - half_width, centre + half_width])
    return Estimate(float(value), float(low), float(high), jobs)


def geometric_mean(logs: pd.Series, tests: int = 1) -> Estimate:
    """The geometric mean with Student's interval, from one logarithm a job."""
    logs = logs.dropna()
    jobs = len(logs)
    if jobs < 2:
        return Estimate(math.exp(logs.iloc[0]), jobs=1) if jobs else Estimate()
    return from_logs(logs.mean(), logs.std() / math.sqrt(jobs), jobs - 1, jobs, tests)


def welch(
    difference: float, variances: Sequence[float], jobs: Sequence[int], tests: int
) -> Estimate:
    """Welch's ratio, from the difference of two independent means of logs and their variances."""
    spread = sum(part**2 / (count - 1) for part, count in zip(variances, jobs, strict=True))
    dof = sum(variances) ** 2 / spread if spread else min(jobs) - 1
    return from_logs(difference, math.sqrt(sum(variances)), dof, min(jobs), tests)


def ratio(top: pd.Series, bottom: pd.Series, tests: int = 1) -> Estimate:
    """The ratio of two results of `by_job`: paired where jobs measured both, else Welch's."""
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
    influence = [
        weight * (logs - logs.mean()) / math.sqrt(len(logs) * (len(logs) - 1))
        for weight, logs in terms
    ]
    variance = (pd.concat(influence).groupby(level=0).sum() ** 2).sum()
    return from_logs(centre, math.sqrt(variance), jobs - 1, jobs, tests)


def share(hits: pd.Series, jobs: pd.Series) -> Estimate:
    """A proportion with Korn and Graubard's interval.

    That is Clopper and Pearson's, with the number of independent samples that the scatter between
    jobs amounts to.
    """
    counts = hits.astype(float).groupby(jobs).agg(["sum", "size"])
    job_count, total = len(counts), counts["size"].sum()
    value = counts["sum"].sum() / total
    if job_count < 2:
        return Estimate(value, jobs=job_count)
    scatter = ((counts["sum"] - value * counts["size"]) ** 2).sum()
    variance = scatter * job_count / (job_count - 1) / total**2
    n_effective = float(job_count)
    if variance > 0:
        t_of_all, t_of_jobs = special.stdtrit([total - 1, job_count - 1], 1 - ALPHA / 2)
        n_effective = min(value * (1 - value) / variance * (t_of_all / t_of_jobs) ** 2, total)
    hit, miss = value * n_effective, (1 - value) * n_effective
    low = special.betaincinv(hit, miss + 1, ALPHA / 2) if hit else 0.0
    high = special.betaincinv(hit + 1, miss, 1 - ALPHA / 2) if miss else 1.0
    return Estimate(value, float(low), float(high), job_count)
