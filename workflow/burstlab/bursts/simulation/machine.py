"""The synthetic machine: nodes on a torus, I/O routers, servers and targets."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from burstlab.design.base import Site
from burstlab.formats.plan import Target
from burstlab.machine.filesystems.lustre.names import ost_name

TARGETS_PER_SERVER = 7
PROCESSES_PER_NODE = 16
_TITAN_TORUS = (25, 16, 24)
_NODES_PER_POINT = 2
_ROUTER_REACH = 2
"""A router serves a cube of the torus with this edge."""


@dataclass(frozen=True)
class Machine:
    targets: int
    nodes: int

    @property
    def servers(self) -> int:
        return math.ceil(self.targets / TARGETS_PER_SERVER)

    @cached_property
    def server_of(self) -> NDArray[np.int_]:
        """As on Titan, neighbouring targets have different servers."""
        return np.arange(self.targets) % self.servers

    @cached_property
    def names(self) -> dict[str, list[str]]:
        return {
            "target": [ost_name(number) for number in range(self.targets)],
            "server": [f"oss{number:03d}" for number in range(self.servers)],
            "node": [f"nid{number:05d}" for number in range(self.nodes)],
        }

    @cached_property
    def site(self) -> Site:
        servers = (self.names["server"][server] for server in self.server_of)
        targets = tuple(map(Target, self.names["target"], servers))
        return Site(targets, min(self.nodes, self.targets), PROCESSES_PER_NODE)

    @cached_property
    def torus(self) -> tuple[int, int, int]:
        """Titan's proportions, at the size that holds the nodes."""
        points = math.ceil(self.nodes / _NODES_PER_POINT)
        scale = (points / math.prod(_TITAN_TORUS)) ** (1 / 3)
        y, z = (max(round(length * scale), 1) for length in _TITAN_TORUS[1:])
        return math.ceil(points / (y * z)), y, z

    @cached_property
    def coordinates(self) -> NDArray[np.int_]:
        points = np.arange(self.nodes) // _NODES_PER_POINT
        return np.column_stack(np.unravel_index(points, self.torus))

    @cached_property
    def router_of(self) -> NDArray[np.int_]:
        return np.unique(self.coordinates // _ROUTER_REACH, axis=0, return_inverse=True)[1].ravel()

    def topology_table(self) -> str:
        rows = zip(self.names["node"], self.coordinates, self.router_of, strict=True)
        lines = [f"{node},{x},{y},{z},rtr{router:04d}" for node, (x, y, z), router in rows]
        return "\n".join(["node,x,y,z,router", *lines, ""])

    def allocate(self, count: int, density: float, random: np.random.Generator) -> NDArray[np.int_]:
        """Draw a job's nodes: consecutive at a density of 1, and from the whole machine at 0."""
        window = round(count * (self.nodes / count) ** (1 - density))
        drawn: NDArray[np.int_] = random.choice(window, count, replace=False)
        return (random.integers(self.nodes) + drawn) % self.nodes
