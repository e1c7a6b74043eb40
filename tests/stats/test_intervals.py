"""The intervals, against SciPy and against their promised coverage on synthetic numbers."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from burstlab.bursts.conditions import level_shift
from burstlab.stats import intervals
from burstlab.stats.intervals import Estimate


def bounds(estimate):
    return np.log([estimate.low, estimate.high])


def test_paired_where_jobs_are_shared_and_welch_where_they_are_not():
    random = np.random.default_rng(1)
    top, bottom = pd.Series(random.normal(1, 2, 8)), pd.Series(random.normal(0, 1, 8))
    paired = stats.ttest_rel(top, bottom).confidence_interval()
    assert bounds(intervals.ratio(top, bottom)) == pytest.approx(list(paired))
    bottom.index += 100
    welch = stats.ttest_ind(top, bottom, equal_var=False).confidence_interval(1 - 0.05 / 3)
    assert bounds(intervals.ratio(top, bottom, tests=3)) == pytest.approx(list(welch))


def test_more_bursts_in_the_same_jobs_do_not_narrow_the_interval():
    jobs = pd.DataFrame({"job": list("abcde"), intervals.BANDWIDTH: [1.0, 2, 3, 4, 5]})
    few, many = (
        intervals.geometric_mean(intervals.by_job(pd.concat([jobs] * n))) for n in (1, 1000)
    )
    assert few == many


@pytest.mark.parametrize(
    ("estimate", "verdict"),
    [
        (Estimate(1.3, 1.05, 1.6, 5), "yes"),
        (Estimate(1.3, 1.2, 1.4, 4), "unknown"),
        (Estimate(1.3, 0.9, 1.9, 50), "unknown"),
        (Estimate(1.05, 1.01, 1.09, 50), "no"),
        (Estimate(1.0, 0.8, 1.25, 50), "unknown"),
        (Estimate(), "unknown"),
    ],
)
def test_no_means_ruled_out(estimate, verdict):
    assert estimate.exceeds_one(0.1) == verdict
    mirrored = Estimate(2 - estimate.value, 2 - estimate.high, 2 - estimate.low, estimate.jobs)
    assert mirrored.falls_short_of_one(0.1) == verdict


def test_a_shares_interval_holds_when_outliers_come_by_the_job():
    random, jobs = np.random.default_rng(2), pd.Series(np.repeat(np.arange(30), 9))
    covered = 0
    for _ in range(200):
        chance = random.beta(0.3, 2.7, 30)[jobs]
        estimate = intervals.share(pd.Series(random.random(len(jobs)) < chance), jobs)
        covered += estimate.low <= 0.1 <= estimate.high
    assert covered >= 180


def test_a_shift_is_found_and_heavy_tailed_noise_is_not_one():
    random = np.random.default_rng(3)
    noise = -0.1 * random.pareto(2.5, (500, 30)) + random.normal(0, 0.05, (500, 30))
    assert sum(abs(np.log(level_shift(row))) > np.log(1.5) for row in noise) <= 5
    halved = [level_shift(row + np.log(0.5) * (np.arange(30) >= 18)) for row in noise]
    assert np.mean(np.abs(np.array(halved) - 0.5) < 0.1) > 0.95
    assert np.isnan(level_shift(np.zeros(30)))
