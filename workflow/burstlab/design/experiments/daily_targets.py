"""Every target several times a day, so that a slow one can be told from a busy one that day."""

from collections.abc import Iterator
from random import Random

from pydantic import Field

from burstlab.base.units import MIB
from burstlab.config.fields import Count, Directions, Pause, Size
from burstlab.design.base import Experiment, Site, describe, unstriped
from burstlab.formats.plan import BLOCK_BYTES, Instance, Writer


class Settings(Experiment):
    """Visits every target, once a calendar day, for the alerts. Where files cannot be placed, it
    compares only the nodes."""

    ONCE_A_DAY = True
    EVERY_TIER = True
    IN_ORDER = True
    NODE_SWEEPS = ("clients",)
    PROCESS_SWEEPS = ("processes",)
    NOT_APPLICABLE = ("runs", "rounds")

    directions: Directions = ["read", "write"]
    clients: Count | None = None
    """Clients; by default `clients.nodes`."""
    processes: Count = 2
    """Processes on each. Each has a target to itself, and they share the node's link."""
    burst_size: Size = Field(default=64 * MIB, ge=BLOCK_BYTES)
    """What a target gets in one visit."""
    visits: Count = Field(default=4, le=100)
    """To each target, in each direction. With fewer than four, an alert may take a day longer."""
    spacing: Pause = 120.0
    """The least time between two visits to a target, so that another user's burst spoils only one.
    It is left out where no target has a load of its own: on one device, or without placement."""

    def round(self, site: Site, random: Random) -> Iterator[Instance]:
        clients, targets = self.clients or site.nodes, site.spread(random)
        pairs = min(clients * self.processes, len(targets) or clients * self.processes)
        # The last group is filled up from the start, so that all are equivalent.
        groups = [(targets[n:] + targets)[:pairs] for n in range(0, len(targets) or 1, pairs)]
        writers = tuple(Writer(n % clients, n // clients, n, self.burst_size) for n in range(pairs))
        setting = describe(burst_bytes=self.burst_size, pairs=pairs)
        apart = len({target.device or target.name for target in site.targets}) > 1
        share_s = self.spacing / len(groups) / len(self.directions) if apart else 0.0
        # In the same order each time, which keeps a target's visits that far apart.
        for visit in range(1, self.visits + 1):
            for group in groups:
                yield Instance(
                    setting,
                    self.burst_size,
                    tuple(unstriped(group, pairs)),
                    writers,
                    lasts_s=share_s if visit < self.visits else 0.0,
                    evict_from_servers=True,
                )
