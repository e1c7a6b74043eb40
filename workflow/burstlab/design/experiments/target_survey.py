"""A few clients visit every target, a handful at a time."""

from collections.abc import Iterator
from random import Random

from burstlab.base.units import MIB
from burstlab.config.fields import Count, Size
from burstlab.design.base import Experiment, Site, describe, file_per_client, unstriped
from burstlab.formats.plan import Instance


class Settings(Experiment):
    """A few clients visit every target once a round, each on a target of its own."""

    NODE_SWEEPS = ("clients",)

    clients: Count = 8
    """Targets visited at a time."""
    burst_size: Size = 256 * MIB
    """What each client writes."""

    def obstacle(self, site: Site) -> str:
        return "" if site.targets else "this file system does not let a file be placed on a target"

    def round(self, site: Site, random: Random) -> Iterator[Instance]:
        targets = site.spread(random)
        pairs = min(self.clients, len(targets))
        setting = describe(burst_bytes=self.burst_size, pairs=pairs)
        for first in range(0, len(targets), pairs):
            # The last instance is filled up from the start, so that all are equivalent.
            files = unstriped(targets[first : first + pairs] + targets[:pairs], pairs)
            yield file_per_client(setting, self.burst_size, self.burst_size, files)
