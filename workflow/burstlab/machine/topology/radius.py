"""How far a job's nodes lie from their middle (the job radius of Lockwood et al. 2018)."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from burstlab.machine.topology.hosts import host_key
from burstlab.machine.topology.model import Topology
from burstlab.machine.topology.networks import Dragonfly, Grid


class Radius(NamedTuple):
    maximum: float = math.nan
    mean: float = math.nan


def has_coordinates(topology: Topology) -> bool:
    """Switches, named groups and the cabinets of xnames have numbers that are only labels."""
    network = topology.network
    if isinstance(network, Dragonfly):
        return len(next(iter(network.positions.values()), ())) >= 3
    return isinstance(network, Grid)


def job_radius(topology: Topology, nodes: Iterable[str]) -> Radius:
    """Straight-line distances from the mean position, with no wrap-around. Each node counts once.

    NaN unless the topology has the coordinates of every node.
    """
    keys = sorted(set(map(host_key, nodes)))
    known = topology.network.positions if topology.network and has_coordinates(topology) else {}
    if not keys or any(key not in known for key in keys):
        return Radius()
    positions = np.array([known[key] for key in keys], float)
    distances = np.linalg.norm(positions - positions.mean(axis=0), axis=1)
    return Radius(float(distances.max()), float(distances.mean()))
