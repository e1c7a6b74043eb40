"""The study's topology, for the steps that ask where nodes are."""

from pathlib import Path

from burstlab.ledger.topologies import CONFIGURED
from burstlab.machine.topology.model import Topology, best_topology


def kept_topology(
    hosts: list[str], files: list[str], file: str | None, shape: str, size: list[int]
) -> Topology:
    # A mistake in the copy of the config's file is reported under the name that the user knows.
    shown = {Path(it): Path(file if file and CONFIGURED in Path(it).name else it) for it in files}
    return best_topology(shown, hosts, shape, size)
