"""Each client writes to a target of its own (Xie et al. 2020, section 4.5)."""

from collections.abc import Iterator
from random import Random

from burstlab.base.units import MIB
from burstlab.config.fields import Counts, Size
from burstlab.design.base import Experiment, Site, cut_to, describe, file_per_client, unstriped
from burstlab.formats.plan import Instance


class Settings(Experiment):
    """Each client writes to a target of its own. A lone pair is always measured beside them."""

    NODE_SWEEPS = ("pairs",)

    pairs: Counts = [50, 100, 200, 300, 336]
    """Client-target pairs, cut to the nodes and targets there are."""
    burst_size: Size = 64 * MIB
    """What each client writes."""

    def round(self, site: Site, random: Random) -> Iterator[Instance]:
        for pairs in cut_to([1, *self.pairs], len(site.targets)):
            setting = describe(burst_bytes=self.burst_size, pairs=pairs)
            files = unstriped(site.spread(random), pairs)
            yield file_per_client(setting, self.burst_size, self.burst_size, files)
