"""Whether each saturation sweep levels off, and a target's peak (Xie et al. 2020, section 4.2)."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from burstlab.bursts.instances import saturating, target_peak
from burstlab.bursts.selection import equivalents, usable
from burstlab.results.catalog import columns_of
from burstlab.results.tables import read_table, write_table
from burstlab.stats import intervals
from burstlab.stats.intervals import BANDWIDTH, MIN_JOBS, Estimate, by_job

SWEEPS = ("target_saturation", "server_saturation", "fan_out")
PLATEAU_COLUMNS = columns_of("plateaus")
PEAK_COLUMNS = columns_of("peak")
TYPICAL = "typical_bytes_per_s"
_RESAMPLES = 1000


def fastest_series(sweep: pd.DataFrame) -> pd.DataFrame:
    """The instances of the size that reached the highest median."""
    size, _ = sweep.groupby(["size_bytes", "writers"])[BANDWIDTH].median().idxmax()
    return sweep[sweep["size_bytes"] == size]


def fastest_setting(sweep: pd.DataFrame) -> pd.DataFrame:
    setting = equivalents(sweep)
    return sweep[setting == sweep[BANDWIDTH].groupby(setting).median().idxmax()]


@dataclass(frozen=True)
class Plateau:
    size_bytes: int
    writers: int
    against_writers: int | None
    gain: Estimate
    reached: str


def with_typical(instances: pd.DataFrame) -> pd.DataFrame:
    """Add the aggregate bandwidth that each instance would have if all pairs were its median."""
    return instances.assign(
        **{TYPICAL: instances["writers"] * instances["median_pair_bytes_per_s"]}
    )


def find_plateau(sweep: pd.DataFrame, practical_size: float) -> Plateau:
    """A sweep has levelled off if its end is shown to be no practical gain over some point with
    at most half as many writers. It has not if it is shown to be a gain over all of them.

    Stragglers can flatten the aggregate of a sweep that is far from saturation, so the median
    pairs have to show the same.
    """
    series = with_typical(fastest_series(sweep))
    points = dict(iter(series.groupby("writers")))
    most, size = max(points), series["size_bytes"].iloc[0]
    earlier = [writers for writers in points if 2 * writers <= most]
    candidates = []
    for writers in earlier:
        gains = [
            intervals.ratio(by_job(points[most], it), by_job(points[writers], it), len(earlier))
            for it in (BANDWIDTH, TYPICAL)
        ]
        still_rises = intervals.agreed({gain.exceeds_one(practical_size) for gain in gains})
        reached = {"no": "yes", "unknown": "unknown", "yes": "no"}[still_rises]
        larger = max(gains, key=lambda gain: gain.value)
        candidates.append(Plateau(size, most, writers, larger, reached))
    too_short = Plateau(size, most, None, Estimate(jobs=points[most]["job"].nunique()), "unknown")
    order = ["yes", "unknown", "no"]
    return min(
        candidates, key=lambda it: (order.index(it.reached), it.gain.value), default=too_short
    )


def plateaus(instances: pd.DataFrame, practical_size: float) -> pd.DataFrame:
    rows = []
    for experiment in SWEEPS:
        for direction in ("write", "read"):
            sweep = usable(instances, experiment, direction)
            if len(sweep := sweep[~sweep["cached"].astype(bool)]):
                found = find_plateau(sweep, practical_size)
                names = {"experiment": experiment, "direction": direction, "plateau": found.reached}
                rows.append({**names, **vars(found), **found.gain.columns("ratio")})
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
        elif len(used := saturating(instances, direction)):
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
