"""The jobs that are asked for do settle the question."""

import numpy as np
import pandas as pd
import pytest

from burstlab.stats.intervals import Estimate, geometric_mean
from burstlab.stats.settling import jobs_to_settle


@pytest.mark.parametrize(("effect", "spread", "jobs"), [(0, 0.2, 8), (0.2, 0.5, 12), (0, 0.4, 40)])
def test_that_many_more_jobs_mostly_decide_and_a_tenth_of_them_do_not(effect, spread, jobs):
    random, settled = np.random.default_rng(0), []
    for _ in range(100):
        logs = pd.Series(random.normal(effect, spread, 20_000))
        if (first := geometric_mean(logs[:jobs])).exceeds_one(0.1) == "unknown":
            more = jobs_to_settle(first, 0.1)
            later = (geometric_mean(logs[: jobs + count]) for count in (more, more // 10))
            settled.append([estimate.exceeds_one(0.1) != "unknown" for estimate in later])
    enough, too_few = np.mean(settled, axis=0)
    assert enough > 0.65 > 0.35 > too_few


def test_without_an_interval_it_asks_for_five_jobs():
    assert jobs_to_settle(Estimate(1.2, jobs=1), 0.1) == 4
