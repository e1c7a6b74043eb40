"""A phase is never credited more than the file system gave. The physics here is SYNTHETIC."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from burstlab.bursts.workloads import credit

STEP_S = 0.05


def through_a_cache(rates, cache, planned, duration_s):
    """Each process's first `cache` calls return at once, and its fsync waits for them."""
    rates = np.array(rates, float)
    calls = np.minimum(planned, cache + np.floor(duration_s * rates)).astype(int)
    calls_s = np.where(calls < planned, duration_s, np.maximum(calls - cache, 0) / rates)
    moments = np.arange(int(calls_s.max() / STEP_S) + 2)[:, None] * STEP_S
    done = np.minimum(cache + np.floor(moments * rates), calls).sum(axis=1) * (moments[:, 0] > 0)
    columns = {"calls": calls, "planned_calls": planned, "calls_s": calls_s, "syncs": True}
    processes = pd.DataFrame({**columns, "seconds": np.maximum(calls / rates, calls_s)})
    return credit(processes, duration_s, np.diff(done), STEP_S)


@given(
    st.lists(st.integers(50, 1000), min_size=1, max_size=5),
    st.integers(0, 3000),
    st.integers(1, 20_000),
    st.integers(1, 20),
)
def test_no_cache_and_no_early_finisher_lifts_the_rate(rates, cache, planned, duration_s):
    given = through_a_cache(rates, cache, planned, duration_s)
    assert 0 < given.calls / given.seconds <= sum(rates) * 1.001


def test_a_run_that_ends_by_time_has_the_rate_at_which_all_ran():
    given = through_a_cache([1000, 100], 0, 2000, 10)  # All calls over all the time would be 300.
    assert (given.ended, given.calls / given.seconds) == ("time", pytest.approx(1100, rel=0.01))


def test_a_run_that_ends_by_size_waits_for_its_slowest_process():
    given = through_a_cache([1000, 100], 500, 2000, 60)
    assert (given.ended, given.calls, given.seconds) == ("size", 4000, 20)
