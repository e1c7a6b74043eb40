"""The kernels' single processes against each other (Xie et al. 2020, figures 31 and 33)."""

from pathlib import Path

import pandas as pd

from burstlab.bursts.pairs import pairs_of
from burstlab.bursts.selection import aggregations
from burstlab.formats.aggregation import COLLECTIVE
from burstlab.results.catalog import columns_of
from burstlab.results.tables import read_table, write_table
from burstlab.stats.thinning import thinned

PAIR_COLUMNS = ["instance", "seconds"]
INSTANCE_COLUMNS = [
    *("experiment", "counted", "direction", "job", "run", "attempt", "round", "clients"),
    *("burst_bytes", "stripe_count", "shared", "aggregation"),
]
_CELL = ["clients", "burst_bytes"]


def _pairs_of(experiment: str, pairs: pd.DataFrame, instances: pd.DataFrame) -> pd.DataFrame:
    wanted = (instances["experiment"] == experiment) & (instances["direction"] == "write")
    wanted &= instances["counted"].astype(bool)
    return pairs[wanted.to_numpy(bool)[pairs["instance"]]].join(instances, on="instance")


def relative_bandwidths(pairs: pd.DataFrame, instances: pd.DataFrame) -> pd.DataFrame:
    """For each instance of xgc_io, its processes' bandwidths over that of its slowest."""
    rows = _pairs_of("xgc_io", pairs, instances)
    slowest = rows.groupby("instance")["seconds"].transform("max")
    rows = thinned(rows.assign(relative=slowest / rows["seconds"]), ["instance"], "relative", 20)
    return rows.rename(columns={"instance": "row"})[columns_of("xgc_relative")]


def sharing_ratios(pairs: pd.DataFrame, instances: pd.DataFrame) -> pd.DataFrame:
    """Each hacc_io process's bandwidth to its own file over that to the shared one, in the same
    round and on one target."""
    rows = _pairs_of("hacc_io", pairs, instances)
    rows = rows[rows["stripe_count"] <= 1]
    rows = rows.assign(process=rows.groupby("instance").cumcount())
    shared = rows["shared"].astype(bool)
    same = ["job", "run", "attempt", "round", "process", *_CELL]
    both = rows[shared].merge(rows[~shared][[*same, "seconds"]], on=same, suffixes=("", "_own"))
    both["ratio"] = both["seconds"] / both["seconds_own"]
    both["aggregation"] = aggregations(both)
    ratios = thinned(both, [*_CELL, "aggregation"], "ratio", 200)
    return ratios.assign(collective=ratios["aggregation"] == COLLECTIVE)[columns_of("hacc_sharing")]


def run(pairs: Path, instances: Path, relative: Path, sharing: Path) -> None:
    rows = read_table(instances, INSTANCE_COLUMNS)
    kernels = rows.index[rows["experiment"].isin(["xgc_io", "hacc_io"])]
    frames = pairs_of(pairs, PAIR_COLUMNS, kernels), rows
    write_table(relative, relative_bandwidths(*frames))
    write_table(sharing, sharing_ratios(*frames))
