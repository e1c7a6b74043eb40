"""What the report draws of the time series."""

from typing import Any

import pandas as pd

from burstlab.pages.plots import bandwidth_over_time


def describe(tables: dict[str, pd.DataFrame]) -> dict[str, Any] | None:
    samples = tables["time_series"].dropna(subset="bytes_per_s")
    samples = samples.assign(target=samples["target"].astype("str").fillna("placement unknown"))
    return bandwidth_over_time(samples, "target", "Bandwidth") if len(samples) else None
