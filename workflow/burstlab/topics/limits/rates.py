"""Three measures of an instance's bandwidth, and the settings that got the most.

The aggregate goes by the slowest pair, so stragglers depress it. The typical rate goes by the
median pair, so unfair shares inflate it. The proven rate was certainly carried, but jitter
depresses it a little.
"""

import pandas as pd

from burstlab.bursts.selection import counted_writes, equivalents, nominal_counts
from burstlab.formats.plan import PROBE
from burstlab.stats.intervals import BANDWIDTH, MIN_JOBS, by_job

TYPICAL, PROVEN = "typical_bytes_per_s", "proven_bytes_per_s"


def with_rates(instances: pd.DataFrame) -> pd.DataFrame:
    typical = instances["writers"] * instances["median_pair_bytes_per_s"]
    proven = instances[BANDWIDTH] * (1 + instances["gain_proven"].astype(float).fillna(0))
    return instances.assign(**{TYPICAL: typical, PROVEN: proven})


def on_median_part(instances: pd.DataFrame, stage: str) -> pd.Series:
    """The log, by job, of the bandwidth if every target or server in use took as much as the
    median pair's. Unlike the typical rate, it holds where some have a writer more than others."""
    writers, parts = instances["writers"], instances[f"{stage}s"].clip(lower=1)
    fewest, most = writers // parts, -(-writers // parts)
    if stage == "server":
        fewest, most = instances["fewest_on_a_server"], instances["most_on_a_server"]
    on_fuller = most * (writers - fewest * parts) / (most - fewest).clip(lower=1)
    beside = most.where(2 * on_fuller > writers, fewest)
    rate = instances["median_pair_bytes_per_s"] * beside * parts
    return by_job(instances.assign(rate=rate.where(rate > 0)), "rate")


def fastest_series(sweep: pd.DataFrame) -> pd.DataFrame:
    """The instances of the size that reached the highest median."""
    size, _ = sweep.groupby(["size_bytes", "writers"])[BANDWIDTH].median().idxmax()
    return sweep[sweep["size_bytes"] == size]


def fastest_setting(sweep: pd.DataFrame) -> pd.DataFrame:
    setting = equivalents(sweep)
    return sweep[setting == sweep[BANDWIDTH].groupby(setting).median().idxmax()]


def plain_writes(instances: pd.DataFrame) -> pd.DataFrame:
    """The probes of any experiment in which each writer had its own file, on one chosen target."""
    rows = counted_writes(instances)
    plain = (rows["role"] == PROBE) & (rows["files"] == rows["writers"]) & (rows["targets"] > 0)
    plain &= (rows["stripe_count"] == 1) & (rows["experiment"] != "file_creation")
    return rows[plain & ~rows["cached"].astype(bool) & ~rows["default_layout"].astype(bool)]


def settings_of(writes: pd.DataFrame) -> list[pd.DataFrame]:
    """The instances of each setting that has enough jobs, or else as many as any."""
    counts = [nominal_counts(writes[column]) for column in ("writers", "clients", "targets")]
    groups = [rows for _, rows in writes.groupby(["experiment", "burst_bytes", *counts])]
    enough = min(MIN_JOBS, max((rows["job"].nunique() for rows in groups), default=0))
    return [rows for rows in groups if rows["job"].nunique() >= enough]


def fastest_write(writes: pd.DataFrame) -> pd.DataFrame:
    """The instances of the setting that carried the most."""
    return max(settings_of(writes), key=lambda rows: by_job(rows, PROVEN).mean())
