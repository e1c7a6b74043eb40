"""Whether each saturation sweep levels off, and a target's peak (Xie et al. 2020, section 4.2)."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from burstlab.bursts.instances import saturating, target_peak
from burstlab.bursts.selection import usable
from burstlab.results.catalog import columns_of
from burstlab.results.findings import Verdict
from burstlab.results.tables import read_table, write_table
from burstlab.stats import intervals
from burstlab.stats.intervals import BANDWIDTH, MIN_JOBS, Estimate, by_job
from burstlab.topics.limits.rates import PROVEN, TYPICAL, fastest_series, with_rates

SWEEPS = ("target_saturation", "server_saturation", "fan_out")
PLATEAU_COLUMNS = columns_of("plateaus")
PEAK_COLUMNS = columns_of("peak")
_RESAMPLES = 1000
_PLATEAU = {Verdict.NO: Verdict.YES, Verdict.UNKNOWN: Verdict.UNKNOWN, Verdict.YES: Verdict.NO}
"""From whether a sweep still rises to whether it has levelled off, the preferred answer first."""


def find_plateau(sweep: pd.DataFrame, practical_size: float) -> dict[str, object]:
    """A sweep's row of the plateau table. It has levelled off if its end is shown to be no
    practical gain over some point with at most half as many writers; not if it gains over all.

    Stragglers can flatten the aggregate of a sweep that is far from saturation, so it goes by the
    proven rate, and the median pairs have to show the same.
    """
    series = with_rates(fastest_series(sweep))
    points = dict(iter(series.groupby("writers")))
    most = max(points)
    earlier = [writers for writers in points if 2 * writers <= most]
    candidates = []
    for writers in earlier:
        gains = [
            intervals.ratio(by_job(points[most], by), by_job(points[writers], by), len(earlier))
            for by in (PROVEN, TYPICAL)
        ]
        rises = intervals.agreed({gain.exceeds_one(practical_size) for gain in gains})
        larger = max(gains, key=lambda gain: np.fmax(gain.value, gain.high)).columns("ratio")
        candidates.append({"against_writers": writers, "plateau": _PLATEAU[rises], **larger})
    too_short = {"plateau": Verdict.UNKNOWN, "jobs": points[most]["job"].nunique()}
    order = list(_PLATEAU.values())
    best = min(candidates, key=lambda row: (order.index(row["plateau"]), row["ratio"]), default={})
    return {"size_bytes": series["size_bytes"].iloc[0], "writers": most, **(best or too_short)}


def plateaus(instances: pd.DataFrame, practical_size: float) -> pd.DataFrame:
    rows = []
    for experiment, direction in product(SWEEPS, ("write", "read")):
        sweep = usable(instances, experiment, direction)
        if len(sweep := sweep[~sweep["cached"].astype(bool)]):
            plateau = find_plateau(sweep, practical_size)
            rows.append({"experiment": experiment, "direction": direction, **plateau})
    return pd.DataFrame(rows, columns=PLATEAU_COLUMNS)


def _bootstrap(instances: pd.DataFrame, percentile: float) -> tuple[float, float]:
    """The percentile's interval, from resampling whole jobs."""
    jobs = [group.to_numpy(float) for _, group in instances.groupby("job")[BANDWIDTH]]
    if len(jobs) < MIN_JOBS:
        return np.nan, np.nan
    draws = np.random.default_rng(0).integers(len(jobs), size=(_RESAMPLES, len(jobs)))
    values = [np.percentile(np.concatenate([jobs[n] for n in draw]), percentile) for draw in draws]
    low, high = np.quantile(values, [intervals.ALPHA / 2, 1 - intervals.ALPHA / 2])
    return low, high


def peaks(
    instances: pd.DataFrame,
    plateau_table: pd.DataFrame,
    percentile: float,
    configured: float | None,
) -> pd.DataFrame:
    levelled = plateau_table.query("experiment == 'target_saturation' and plateau == 'yes'")
    rows: list[dict[str, object]] = []
    for direction in ("write", "read"):
        value = target_peak(instances, direction, percentile, configured)
        row = {"direction": direction, "bytes_per_s": value}
        if configured and direction == "write":
            rows.append({**row, "source": "configured", "lower_bound": False})
        elif len(used := saturating(instances, direction, percentile)):
            estimate = Estimate(value, *_bootstrap(used, percentile), used["job"].nunique())
            row |= {"source": "measured", "percentile": percentile, "instances": len(used)}
            row["lower_bound"] = direction not in set(levelled["direction"])
            rows.append({**row, **estimate.columns("bytes_per_s")})
    return pd.DataFrame(rows, columns=PEAK_COLUMNS)


def run(
    instances: Path,
    peak: Path,
    plateau_table: Path,
    practical_size: float,
    percentile: float,
    bandwidth: float | None,
) -> None:
    sweeps = read_table(instances, experiments=SWEEPS)
    levelling = plateaus(sweeps, practical_size)
    write_table(plateau_table, levelling)
    write_table(peak, peaks(sweeps, levelling, percentile, bandwidth))
