"""The widest many-pairs instance, over burst sizes (Xie et al. 2020, section 5.5)."""

from collections.abc import Iterator
from random import Random

from burstlab.base.units import MIB
from burstlab.config.fields import Count, Sizes
from burstlab.design.base import Experiment, Site, describe, file_per_client, unstriped
from burstlab.formats.plan import Instance


class Settings(Experiment):
    """Each client writes to a target of its own, on whichever nodes the scheduler gives the job."""

    NODE_SWEEPS = ("pairs",)

    pairs: Count = 1008
    """Client-target pairs, cut to the nodes and targets there are."""
    burst_sizes: Sizes = [16 * MIB, 256 * MIB]
    """What each client writes."""

    def obstacle(self, site: Site) -> str:
        return "" if site.nodes > 1 else "it needs at least two nodes"

    def round(self, site: Site, random: Random) -> Iterator[Instance]:
        pairs = min(self.pairs, len(site.targets) or self.pairs)
        for burst in self.burst_sizes:
            files = unstriped(site.spread(random), pairs)
            yield file_per_client(describe(burst_bytes=burst, pairs=pairs), burst, burst, files)
