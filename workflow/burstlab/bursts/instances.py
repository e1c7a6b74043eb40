"""One row per instance, with the measures of Xie et al. 2020, sections 3 and 5."""

from pathlib import Path

import numpy as np
import pandas as pd

from burstlab.base.times import iso_times
from burstlab.formats.sample import AT_LEAST, FAILED, STATUSES
from burstlab.results.arrays import load_arrays
from burstlab.results.catalog import columns_of
from burstlab.results.tables import keep_parsed, read_table, write_table

PAIR_COLUMNS = [
    *("instance", "client", "target", "client_targets", "burst_bytes", "bytes"),
    *("start", "seconds", "status", "cached", "open_s", "fsync_s", "create_s", "calls"),
]
EQUIVALENT = ["experiment", "setting", "direction", "cached", "burst_bytes", "writers"]
_UNLIKE_PEAKS = 1.5
"""Pools whose peaks are closer than this factor share one: many only divide like hardware."""


def _timings(pairs: pd.DataFrame, count: int) -> pd.DataFrame:
    """The slowest pair's time, and what dropping the slowest would gain."""
    instance = pairs["instance"].to_numpy()
    seconds = pairs["seconds"].to_numpy(float)
    # The bits of positive floats sort as the floats do, and one sort is much faster than two.
    bits = np.abs(seconds).astype("f4").view("u4")
    ranked = np.sort(instance.astype("u8") << 32 | bits).astype("u4").view("f4").astype(float)
    writers = np.bincount(instance, minlength=count)
    last = np.cumsum(writers) - 1
    slowest = ranked[last]

    def gain(dropped: np.ndarray | int) -> np.ndarray:
        left = ranked[np.maximum(last - dropped, 0)]
        with np.errstate(invalid="ignore", divide="ignore"):  # A failed burst may have taken 0 s.
            return np.where((writers > dropped) & (writers > 1), slowest / left - 1, np.nan)

    gains = {"gain_drop_1": gain(1), "gain_drop_2": gain(2), "gain_drop_all": gain(writers - 1)}
    # When the k-th pair ends, k bursts have been moved. Whatever they share can carry that rate.
    finished = np.arange(len(ranked)) - np.repeat(last - writers, writers)
    with np.errstate(invalid="ignore", divide="ignore"):
        best = np.maximum.reduceat(finished / ranked, last - writers + 1)
        gains["gain_proven"] = np.where(writers > 1, best / (writers / slowest) - 1, np.nan)
    return pd.DataFrame({"seconds": slowest, **gains})


def pools_of(pairs: pd.DataFrame, pools: pd.Series) -> pd.Series:
    """Return each instance's pool from its targets': empty if unknown, `mixed` for several."""
    codes, names = pd.factorize(pd.concat([pools, pd.Series([""])]))
    groups = pd.Series(codes[pairs["target"]]).groupby(pairs["instance"].to_numpy())
    lowest = groups.min()
    return pd.Series(names.take(lowest), dtype="str").where(lowest == groups.max(), "mixed")


def summarise(pairs: pd.DataFrame, instances: pd.DataFrame, attempts: pd.DataFrame) -> pd.DataFrame:
    """Return the bandwidths and straggler gains of each instance.

    An instance with a failed burst has none. One with an unfinished burst has an upper bound: all
    the bytes it was to move, over the time it had taken when the job stopped.
    """
    table = _timings(pairs, len(instances))
    pairs = pairs.assign(
        failed=pairs["status"] == FAILED,
        unfinished=pairs["status"] == AT_LEAST,
        bytes_per_s=pairs["burst_bytes"] / pairs["seconds"].astype(float),
        unsynced_s=pairs["seconds"] - pairs["fsync_s"],
    )
    groups = pairs.groupby("instance")
    totals = groups[["bytes", "burst_bytes"]].sum()
    flags = groups[["failed", "unfinished", "cached"]].any()
    clients = pairs.groupby(["instance", "client"]).agg(
        bytes=("burst_bytes", "sum"), seconds=("seconds", "max"), targets=("client_targets", "max")
    )
    # IOR does not say which ranks share a node.
    known = clients.index.get_level_values("client") >= 0
    node_rate = (clients["bytes"] / clients["seconds"].astype(float)).where(known)
    # Nor, in its summaries, what each rank took: one row then stands for all of them.
    per_row = instances["writers"] // groups.size()
    of_attempt = attempts.iloc[instances["attempt_row"]].reset_index(drop=True)
    client_count = pd.Series(known, clients.index).groupby("instance").sum()
    per_target = node_rate / clients["targets"].where(clients["targets"] > 0)
    status = np.where(flags["failed"], FAILED, np.where(flags["unfinished"], AT_LEAST, 0))
    table = table.assign(
        bytes=totals["bytes"],
        burst_bytes=groups["burst_bytes"].max() // per_row,
        start=(first := groups["start"].min()),
        stagger_s=groups["start"].max() - first,
        clients=client_count.where(client_count > 0, of_attempt["clients"]),
        status=np.array(STATUSES)[status.astype(int)],
        cached=flags["cached"],
        aggregate_bytes_per_s=totals["burst_bytes"] / table["seconds"],
        node_bytes_per_s=node_rate.groupby("instance").median(),
        node_bytes_per_s_per_target=per_target.groupby("instance").median(),
        median_pair_bytes_per_s=groups["bytes_per_s"].median() / per_row,
        shared_hosts=of_attempt["hosts"] < of_attempt["clients"],
        calls=groups["calls"].sum(),
        **groups[["unsynced_s", "open_s", "create_s"]].max(),
    )
    measures = [c for c in table if "bytes_per_s" in c or c.startswith("gain_") or c == "seconds"]
    table.loc[table["status"] == "failed", measures] = np.nan
    of_attempt = of_attempt.drop(columns=["start", "end", "clients"])
    usual_files = instances["writers"].mask(instances["shared"], 1)
    files = instances["files"].mask(instances["files"] == 0, usual_files)
    return pd.concat([of_attempt, instances.assign(files=files), table], axis=1)


def mark_counted(summary: pd.DataFrame, attempt_counts: pd.Series) -> pd.DataFrame:
    """Add `counted`: whether the instance goes into figures and findings.

    An unfinished instance counts once its bound is below the median of its finished equivalents.
    Dropping it would hide the worst stragglers, but a burst that was cut off early says nothing.
    """
    rate = summary["aggregate_bytes_per_s"]
    finished = summary["status"] == "ok"
    typical = rate.where(finished).groupby([summary[c] for c in EQUIVALENT]).transform("median")
    telling = finished | ((summary["status"] == "at_least") & (rate < typical))
    in_counted_run = attempt_counts.to_numpy(bool)[summary["attempt_row"]]
    sound = summary["placed_as_asked"] & ~summary["half_seen"]
    return summary.assign(counted=telling & sound & in_counted_run)


def _saturating_any_pool(instances: pd.DataFrame, direction: str) -> pd.DataFrame:
    rows = instances[instances["experiment"] == "target_saturation"]
    wanted = (rows["direction"] == direction) & (rows["status"] == "ok") & (rows["targets"] == 1)
    return rows[wanted & rows["counted"].astype(bool) & ~rows["cached"].astype(bool)]


def _pool(instances: pd.DataFrame) -> pd.Series:
    return instances["pool"].fillna("")


def _unlike_peaks(rows: pd.DataFrame, percentile: float) -> pd.Series:
    """Return the peak of each pool whose hardware is not that of the pool most often measured."""
    rates = rows["aggregate_bytes_per_s"].astype(float).groupby(_pool(rows))
    peaks = rates.quantile(percentile / 100)
    if peaks.empty:
        return peaks
    apart = np.abs(np.log(peaks / peaks[rates.size().idxmax()]))
    return peaks[apart > np.log(_UNLIKE_PEAKS)]


def saturating(instances: pd.DataFrame, direction: str, percentile: float) -> pd.DataFrame:
    """The instances from which a target's peak is taken."""
    rows = _saturating_any_pool(instances, direction)
    return rows[~_pool(rows).isin(_unlike_peaks(rows, percentile).index)]


def target_peak(
    instances: pd.DataFrame, direction: str, percentile: float, configured: float | None
) -> float:
    """One target's peak bandwidth (section 4.2), or NaN."""
    if configured and direction == "write":
        return configured
    rates = saturating(instances, direction, percentile)["aggregate_bytes_per_s"].astype(float)
    return float(rates.quantile(percentile / 100))


def _peaks(
    summary: pd.DataFrame, direction: str, percentile: float, configured: float | None
) -> pd.Series:
    """Return the peak that fits each instance's pool, or NaN where none is known to."""
    peak = pd.Series(target_peak(summary, direction, percentile, configured), summary.index)
    if configured and direction == "write":
        return peak
    rows, pool = _saturating_any_pool(summary, direction), _pool(summary)
    unlike = _unlike_peaks(rows, percentile)
    # The pool of a striped file is not recorded.
    several = (pool == "mixed") | ((pool == "") & (summary["stripe_count"] > 1))
    own = pool.map(unlike).astype(float).fillna(peak).where(pool.isin(_pool(rows).unique()))
    return own.mask(several, peak if unlike.empty else np.nan)


def add_effective_bandwidths(
    summary: pd.DataFrame, percentile: float, configured: float | None
) -> pd.DataFrame:
    """EB and EAB: bandwidth over the peak of the targets that the node or the instance used."""
    writing, reading = (_peaks(summary, way, percentile, configured) for way in ("write", "read"))
    peak = writing.where(summary["direction"] == "write", reading)
    targets = summary["targets"].where(summary["targets"] > 0)
    eb = summary["node_bytes_per_s_per_target"] / peak
    return summary.assign(eb=eb, eab=summary["aggregate_bytes_per_s"] / (targets * peak))


def run(summary: Path, runs: Path, table: Path, percentile: float, bandwidth: float | None) -> None:
    rows = mark_counted(load_arrays(summary), read_table(runs)["counted"])
    rows = add_effective_bandwidths(rows, percentile, bandwidth)
    write_table(table, rows.assign(start=iso_times(rows["start"]))[columns_of("instances")])
    del rows  # Parsing the table takes as much memory again.
    keep_parsed(table)
