"""How close together the clients of low outliers were (Xie et al. 2020, section 4.2)."""

import numpy as np
import pandas as pd

from burstlab.base.units import counted, percent
from burstlab.machine.topology.hosts import host_key
from burstlab.machine.topology.networks import Network
from burstlab.results.catalog import columns_of

_FEWEST_OUTLIERS, _MOST_OF_THEM = 5, 0.8


def furthest_hops(bursts: pd.DataFrame, names: list[str], network: Network) -> pd.Series:
    """The greatest distance between the nodes of each instance, if all of them are known."""
    positions = [*(network.positions.get(host_key(name)) for name in names), None]
    nodes, hops = bursts["node"].to_numpy(), {}
    for instance, rows in bursts.groupby("instance").indices.items():
        if None not in (own := {positions[node] for node in nodes[rows].tolist()}):
            hops[instance] = network.furthest(np.array(list(own), float))
    return pd.Series(hops, dtype=float)


def within_hops(sweep: pd.DataFrame) -> pd.DataFrame:
    """By client count, the cumulative shares of the instances that are `low` and of the others.
    The others show what the scheduler's placements would give by themselves."""
    rows = sweep.dropna(subset="hops")
    kinds = pd.DataFrame({"low_outliers": rows["low"], "others": ~rows["low"]}).astype(int)
    table = kinds.groupby([rows["clients"], rows["hops"]]).sum()
    by_clients = table.groupby("clients")
    table[["outliers_within", "others_within"]] = by_clients.cumsum() / by_clients.transform("sum")
    return table.reset_index()[columns_of("outlier_distances")]


def describe_hops(table: pd.DataFrame) -> str:
    """For the fewest clients that have enough outliers; empty if none have."""
    for clients, rows in table.groupby("clients"):
        if (outliers := rows["low_outliers"].sum()) >= _FEWEST_OUTLIERS:
            row = rows[rows["outliers_within"] >= _MOST_OF_THEM].iloc[0]
            return (
                f"Of {outliers:,} low outliers with {clients} clients, "
                f"{percent(row['outliers_within'])} had all their nodes within "
                f"{counted(int(np.ceil(row['hops'])), 'hop')}, as had "
                f"{percent(row['others_within'])} of the other instances."
            )
    return ""
