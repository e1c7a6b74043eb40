"""Low outliers by client count (Xie et al. 2020, section 4.2).

Contention at the target or its server slows an instance however many clients it has. Contention
on the way there matters less as clients are added, since each then needs less of its own path.
"""

from pathlib import Path
from typing import Any

import pandas as pd

from burstlab.base.units import counted
from burstlab.bursts.pairs import pairs_of, read_frame
from burstlab.bursts.selection import emulated, equivalents, stand_ins, usable
from burstlab.bursts.topology import kept_topology
from burstlab.results.catalog import columns_of
from burstlab.results.tables import read_table, write_table
from burstlab.stats import intervals
from burstlab.stats.intervals import BANDWIDTH, MIN_JOBS
from burstlab.stats.wording import as_share, estimate_in
from burstlab.topics.limits.hops import furthest_hops, within_hops


def with_low(instances: pd.DataFrame, fence: float) -> pd.DataFrame:
    """The target saturation instances, and whether each is below its own box plot's lower fence."""
    sweep = usable(instances, "target_saturation")
    rates = sweep[BANDWIDTH].astype(float)
    alike = rates.groupby(equivalents(sweep))
    lower, upper = alike.transform("quantile", 0.25), alike.transform("quantile", 0.75)
    return sweep.assign(low=rates < lower - fence * (upper - lower))


def low_outliers(sweep: pd.DataFrame) -> pd.DataFrame:
    rows = [
        {
            "clients": clients,
            "instances": len(group),
            "low_outliers": group["low"].sum(),
            **intervals.share(group["low"], group["job"]).columns("share"),
        }
        for clients, group in sweep.groupby("clients")
    ]
    return pd.DataFrame(rows, columns=columns_of("outliers"))


def describe_trend(table: pd.DataFrame, instances: pd.DataFrame) -> str:
    """What the trend says about where contention is; empty if there is no trend to look at."""
    if len(table) < 2:
        return ""
    few, many = (estimate_in(table.iloc[end], "share") for end in (0, -1))
    ends = [counted(int(table["clients"].iloc[end]), "client") for end in (0, -1)]
    shares = (
        f"Low outliers are {as_share(few)} of instances with {ends[0]} and {as_share(many)} "
        f"with {ends[1]}"
    )
    sweep = usable(instances, "target_saturation")
    if sweep["shared_hosts"].any():
        return f"{shares}; this cannot point to the network, since {stand_ins(sweep)[0]}."
    if min(few.jobs, many.jobs) >= MIN_JOBS and many.high < few.low:
        return f"{shares}; they fade as clients are added, which points to the network."
    return f"{shares}, which does not tell contention in the network from the target's."


def run(
    study: Path,
    pairs: Path,
    instances: Path,
    topologies: Path,
    table: Path,
    distances: Path,
    fence: float,
    topology: dict[str, Any],
) -> None:
    sweep = with_low(read_table(instances, experiments=["target_saturation"]), fence)
    write_table(table, low_outliers(sweep))
    names = list(read_frame(pairs, "nodes")["name"])
    network = kept_topology(study, topologies, names, topology).network
    hops = pd.Series(dtype=float)
    if network and len(several := sweep[(sweep["clients"] > 1) & ~emulated(sweep)]):
        bursts = pairs_of(pairs, ["instance", "node"], several.index)
        hops = furthest_hops(bursts, names, network)
    write_table(distances, within_hops(sweep.assign(hops=hops)))
