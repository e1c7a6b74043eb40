"""How bursty the devices' traffic is (Carns et al. 2011, section 4, figure 7 and table III).

Only steps that count are used: a gap is neither idle nor busy, and ends the period before it.
"""

from itertools import pairwise

import numpy as np
import pandas as pd

from burstlab.results.catalog import columns_of

LENGTHS_S = (0, 10, 60, 300, 600, 1200, 1800, 2400, 3000, 3600, np.inf)
"""Table III's classes, and one more for finer recordings. Each includes its upper end."""


def total_rate(series: pd.DataFrame) -> pd.Series:
    return series["read_bytes_per_s"] + series["write_bytes_per_s"]


def _adjoins(series: pd.DataFrame) -> np.ndarray:
    """Whether each step but the last is directly followed by the next."""
    return np.asarray(np.diff(series["start"]) < 1.5 * series["seconds"].to_numpy()[:-1])


def _runs(marked: np.ndarray, adjoins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the first and the last step of each unbroken run of marked steps."""
    goes_on = marked[:-1] & marked[1:] & adjoins
    first, last = marked & ~np.append(False, goes_on), marked & ~np.append(goes_on, False)
    return np.flatnonzero(first), np.flatnonzero(last)


def idle_periods(counted: pd.DataFrame, threshold: float) -> pd.DataFrame:
    """List the idle periods. `at_least` marks one that touches a gap or an end of the recording."""
    rate, adjoins = total_rate(counted).to_numpy(), _adjoins(counted)
    first, last = _runs((rate < threshold) | (rate == 0), adjoins)
    seen_whole = np.append(False, adjoins)[first] & np.append(adjoins, False)[last]
    periods = counted[["start", "seconds"]].iloc[first]
    return periods.assign(seconds=(last - first + 1) * periods["seconds"], at_least=~seen_whole)


def idle_lengths(periods: pd.DataFrame, step_s: float, counted_s: float) -> pd.DataFrame:
    rows = []
    for low, high in pairwise(LENGTHS_S):
        if high >= step_s and counted_s:
            inside = periods[(periods["seconds"] > low) & (periods["seconds"] <= high)]
            seconds = inside["seconds"].sum()
            limit = high if high < np.inf else np.nan
            rows.append((low, limit, len(inside), inside["at_least"].sum(), seconds))
    table = pd.DataFrame(rows, columns=["over_s", "up_to_s", "periods", "at_least", "seconds"])
    return table.assign(share_of_time=table["seconds"] / (counted_s or np.nan))


def gaps(series: pd.DataFrame) -> pd.DataFrame:
    """List the gaps:  `unrecorded` where there is nothing, and `partial` where servers are
    missing."""
    start, adjoins = series["start"].to_numpy(), _adjoins(series)
    end = start + series["seconds"].to_numpy()
    first, last = _runs(~series["counted"].to_numpy(bool), adjoins)
    unrecorded = end[:-1][~adjoins], start[1:][~adjoins]
    kinds = {"unrecorded": unrecorded, "partial": (start[first], end[last])}
    parts = [
        pd.DataFrame({"start": began, "seconds": ended - began, "kind": kind})
        for kind, (began, ended) in kinds.items()
    ]
    return pd.concat(parts).sort_values("start", ignore_index=True)


def distribution(counted: pd.DataFrame) -> pd.DataFrame:
    """Return the throughput that is not exceeded for each share of the time."""
    if counted.empty:
        return pd.DataFrame(columns=columns_of("device_distribution"))
    rates = counted.filter(like="_per_s").assign(total_bytes_per_s=total_rate(counted))
    shares = np.arange(1001) / 1000
    quantiles = np.quantile(rates, shares, axis=0, method="inverted_cdf")
    return pd.DataFrame(quantiles, shares, rates.columns).reset_index(names="share_of_time")


def summary(
    series: pd.DataFrame, periods: pd.DataFrame, peak: float, threshold: float
) -> dict[str, object]:
    """Sum up all recorded bytes, and the rates and shares of time of the steps that count."""
    counted = series[series["counted"]]
    rate, counted_s = total_rate(counted), counted["seconds"].sum()
    read, written = int(series["read_bytes"].sum()), int(series["written_bytes"].sum())
    return {
        "counted_s": counted_s,
        "partial_s": series["seconds"].sum() - counted_s,
        "read_bytes": read,
        "written_bytes": written,
        "read_share": read / (read + written) if read + written else np.nan,
        "mean_bytes_per_s": rate.mean(),
        "median_bytes_per_s": rate.median(),
        "highest_bytes_per_s": rate.max(),
        "peak_bytes_per_s": peak,
        "idle_below_bytes_per_s": threshold,
        "share_under_third_of_peak": (rate < peak / 3).mean(),
        "idle_share": periods["seconds"].sum() / (counted_s or np.nan),
        "still_share": (rate == 0).mean(),
        "longest_idle_s": periods["seconds"].max(),
    }
