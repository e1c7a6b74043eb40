"""All that is known about where the nodes are, from whichever sources there are."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from burstlab.base.textfiles.text import MOST_MAP_BYTES, read_text
from burstlab.machine.topology import coordinates, slurm, slurm_yaml
from burstlab.machine.topology.hosts import host_key
from burstlab.machine.topology.networks import Network


@dataclass(frozen=True)
class Placement:
    """Of a set of nodes. Each measure is of those that the topology knows it for."""

    positioned: int
    distance: float
    routed: int
    routers: int


@dataclass(frozen=True)
class Topology:
    network: Network | None = None
    routers: dict[str, set[str]] = field(default_factory=dict)
    sources: list[str] = field(default_factory=list)

    def placement(self, keys: Iterable[str]) -> Placement:
        """Measure how these nodes lie. `keys` are from `host_key`."""
        keys, known = list(keys), self.network.positions if self.network else {}
        positions: NDArray[Any] = np.array([known[key] for key in keys if key in known], float)
        distance = self.network.mean_distance(positions) if self.network else np.nan
        routers = [self.routers[key] for key in keys if key in self.routers]
        return Placement(len(positions), distance, len(routers), len(set().union(*routers)))


def parse_topology(
    path: Path, text: str, shape: str = "auto", size: Sequence[int] = ()
) -> Topology:
    """Parse a topology of any kind, which is told by its content."""
    if slurm.MARK.search(text):
        return Topology(slurm.parse(path, text))
    if slurm_yaml.MARK.search(text):
        return Topology(slurm_yaml.parse(path, text))
    if coordinates.XTDB_MARK.search(text):
        return Topology(coordinates.from_xtdb2proc(path, text, shape, size))
    return Topology(*coordinates.from_table(path, text, shape, size))


def best_topology(
    files: Mapping[Path, Path], hosts: Sequence[str], shape: str, size: Sequence[int]
) -> Topology:
    """Take positions and routers each from the source that knows most of `hosts`.

    Of equals, the first of `files` wins, and the hosts' own names come last. `files` has the name
    by which each is shown."""
    known = {
        str(name): parse_topology(name, read_text(path, MOST_MAP_BYTES), shape, size)
        for path, name in files.items()
    }
    if named := coordinates.from_xnames(hosts):
        known["the nodes' xnames"] = Topology(named)
    if not known:
        return Topology()
    keys = set(map(host_key, hosts))

    def positioned(name: str) -> int:
        network = known[name].network
        return len(keys & network.positions.keys()) if network else -1

    routed = {name: len(keys & topology.routers.keys()) for name, topology in known.items()}
    for_network, for_routers = max(known, key=positioned), max(known, key=routed.__getitem__)
    sources = dict.fromkeys([for_network, for_routers if routed[for_routers] else for_network])
    return Topology(known[for_network].network, known[for_routers].routers, list(sources))
