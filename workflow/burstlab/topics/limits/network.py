"""Whether something that the servers share was full: the network's row of bottleneck.csv."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from burstlab.bursts.pairs import read_frame
from burstlab.bursts.selection import emulated, usable
from burstlab.machine.topology.numbering import in_order
from burstlab.results.findings import Verdict
from burstlab.stats import intervals
from burstlab.stats.intervals import by_job
from burstlab.topics.limits.rates import PROVEN, TYPICAL, fastest_setting, plain_writes, settings_of

STAGES = 4
"""The intervals of the four stages hold together."""
_PARTS, _SPREAD = 16, 0.5

Row = dict[str, object]


@dataclass(frozen=True)
class Nodes:
    """The nodes that the study has seen, which are all that is known of the machine."""

    pairs: pd.DataFrame
    """Each burst's row in the instance table, and its node's place in the order of names."""
    count: int
    targets: int

    @classmethod
    def read(cls, path: Path) -> Self:
        names = read_frame(path, "nodes")["name"]
        place = pd.Index(in_order(list(names))).get_indexer(names).astype("i4")
        pairs = read_frame(path, "pairs", ["instance", "node"]).query("node >= 0")
        targets = read_frame(path, "targets", ["name", "unusable"]).query("unusable == ''")
        return cls(pairs.assign(node=place[pairs["node"]]), len(names), targets["name"].nunique())

    def may_be_one_part(self, instances: pd.DataFrame) -> bool:
        """Whether these instances' nodes may lie behind a few of the machine's uplinks.

        They do if each keeps to under half of the range of names: a random draw reaches two thirds
        of it. And they may if the study has seen hardly any other nodes, and these are few.
        """
        clients = int(instances["clients"].max())
        if self.count < 1.5 * clients:
            return 2 * clients < self.targets
        own = self.pairs[self.pairs["instance"].isin(instances.index)]
        parts = min(clients, _PARTS)
        reached = (own["node"] * parts // self.count).groupby(own["instance"]).nunique()
        return not reached.median() > max(_SPREAD * parts, 1)


def _allowance(instances: pd.DataFrame, lone: pd.DataFrame, write: pd.DataFrame) -> pd.Series:
    """The log of the bandwidth that the write's own processes, nodes, targets and servers allow,
    by job. It is empty if no lone writer was enough like the write's."""
    first, writers = write.iloc[0], write["writers"].median()
    alike = (lone["direct"] == first["direct"]) & (lone["burst_bytes"] <= first["burst_bytes"])
    lone = lone[alike & (lone["transfer_bytes"] == first["transfer_bytes"])]
    if lone.empty:
        return pd.Series(dtype=float)
    lone = lone[lone["burst_bytes"] == lone["burst_bytes"].max()]
    if (lone["experiment"] == first["experiment"]).any():
        lone = lone[lone["experiment"] == first["experiment"]]
    alone = by_job(lone)
    # Unfair shares inflate a typical rate, so it is held only against writers that share too.
    measure = TYPICAL if writers > write["targets"].median() else PROVEN

    def ceiling(sweep: pd.DataFrame, otherwise: pd.Series) -> pd.Series:
        return by_job(fastest_setting(sweep), measure) if len(sweep) else otherwise

    target = ceiling(usable(instances, "target_saturation"), alone)
    server = ceiling(usable(instances, "server_saturation"), target)
    sharing = [
        (target, math.ceil(writers / write["targets"].median())),
        (server, write["most_on_a_server"].max()),
    ]
    if (on_a_node := math.ceil(writers / write["clients"].median())) > 1:
        fan_out = usable(instances, "fan_out")
        sharing.append((ceiling(fan_out[fan_out["writers"] <= on_a_node], alone), on_a_node))
    # A burst takes its fixed cost, which is at most what a lone one takes beyond its target's best,
    # and then as long as the busiest part on its way needs for all of its bursts.
    fixed_s = lone["burst_bytes"].max() * max(np.exp(-alone.mean()) - np.exp(-target.mean()), 0)
    allowances = [alone]
    for logs, bursts in sharing:
        fixed_in_bursts = fixed_s * math.exp(logs.mean()) / first["burst_bytes"]
        allowances.append(logs - math.log(bursts + fixed_in_bursts))
    return min(allowances, key=pd.Series.mean) + math.log(writers)


def compare_network(instances: pd.DataFrame, nodes: Nodes, practical_size: float) -> Row:
    """The median pair of the heaviest write against its allowance. Empty if none had several
    hosts and servers."""
    writes = plain_writes(instances)
    wide = writes[(writes["servers"] > 1) & (writes["clients"] > 1) & ~emulated(writes)]
    lone = writes[writes["writers"] == 1]
    loads = [(write, _allowance(instances, lone, write)) for write in settings_of(wide)]
    if not (loads := [load for load in loads if len(load[1])]):
        return {}
    write, allowed = max(loads, key=lambda load: load[1].mean())
    typical = by_job(write, TYPICAL)
    ratio = intervals.ratio(typical, allowed, STAGES)
    verdict, doubt = ratio.falls_short_of_one(practical_size), ""
    if verdict == Verdict.YES and nodes.may_be_one_part(write):
        verdict, doubt = Verdict.UNKNOWN, "nodes"
    # Where most targets are of a slower class, their mean is above the median pair's.
    if verdict == Verdict.YES and np.exp(typical.median() - allowed.median()) > 1 - practical_size:
        verdict, doubt = Verdict.UNKNOWN, "stragglers"
    comparison = (
        f"the typical one of {write['writers'].max()} pairs against what its own client, target "
        "and server allow"
    )
    row = {"stage": "network", "comparison": comparison, "falls_short": verdict, "doubt": doubt}
    return {**row, **ratio.columns("typical_ratio"), **ratio.columns("ratio")}
