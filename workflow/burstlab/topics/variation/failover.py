"""Servers that took over a partner's targets, by the servers that the measurements name."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from burstlab.stats import grouping


@dataclass(frozen=True)
class Failover:
    host: int
    partner: int
    targets: list[int]
    jobs: list[int]
    over: bool


def failovers(pairs: pd.DataFrame) -> Iterator[Failover]:
    """A target that was seen on two servers is at home on the one that never had more targets.
    A spare that takes over, or a new name, leaves no server with more, and is no failover."""
    columns = {name: pairs[name].to_numpy() for name in ("target", "server", "job")}
    cell = grouping.numbered(*reversed(columns.values()))
    cells = pd.DataFrame({name: grouping.of_group(of, cell) for name, of in columns.items()})
    cells = cells[(cells["target"] >= 0) & (cells["server"] >= 0)]
    size = cells["server"].map(cells.groupby("server")["target"].nunique())
    cells["home"] = cells["target"].map(
        cells.assign(size=size).sort_values("size").groupby("target")["server"].first()
    )
    away = cells[size > size.groupby(cells["target"]).transform("min")]
    for (host, partner), rows in away.groupby(["server", "home"]):
        latest = cells["job"][cells["target"].isin(rows["target"])].max()
        targets, jobs = (sorted(rows[name].unique()) for name in ("target", "job"))
        yield Failover(host, partner, targets, jobs, over=latest > jobs[-1])
