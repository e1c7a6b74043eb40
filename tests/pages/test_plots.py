import numpy as np
import pandas as pd

from burstlab.pages.plots import bandwidth_over_time


def test_a_long_series_is_thinned_without_losing_a_dip():
    starts = pd.date_range("2026-01-01", periods=50_000, freq="min").strftime("%Y-%m-%dT%H:%M:%SZ")
    rates = np.random.default_rng(0).uniform(2, 3, len(starts)) * 2**30
    rates[[12_345, 20_000]] = 2**28, np.nan
    rows = pd.DataFrame({"start": starts, "bytes_per_s": rates, "probe": "a"})
    figure = bandwidth_over_time(rows, "probe", "Bandwidth")
    (trace,) = figure["data"]
    assert len(trace["x"]) <= 6000
    assert min(zip(trace["y"], trace["x"], strict=True)) == (0.25, starts[12_345][:19])
    assert figure["layout"]["yaxis"]["title"]["text"] == "Bandwidth (GiB/s)"
