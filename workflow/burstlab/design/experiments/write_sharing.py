"""Clients write one shared file, or a file each, on one target (Xie et al. 2020, section 4.6)."""

from collections.abc import Iterator
from random import Random

from burstlab.base.units import MIB
from burstlab.config.fields import Counts, Sizes
from burstlab.design.base import Experiment, Site, describe, file_per_client, one_file
from burstlab.formats.plan import Instance


class Settings(Experiment):
    """Clients write their own regions of one file, and then a file each, on one target."""

    NODE_SWEEPS = ("clients",)

    clients: Counts = [2, 4, 8, 16, 32, 64, 128]
    """Clients, each with one process."""
    burst_sizes: Sizes = [MIB, 16 * MIB, 256 * MIB]
    """What each client writes."""

    def obstacle(self, site: Site) -> str:
        return "" if max(self.clients) > 1 else "sharing a file takes at least two clients"

    def round(self, site: Site, random: Random) -> Iterator[Instance]:
        target = site.any_target(random)
        for clients in (count for count in self.clients if count > 1):
            for burst in self.burst_sizes:
                setting = describe(burst_bytes=burst, clients=clients)
                yield file_per_client(f"{setting};shared=0", burst, burst, [target] * clients)
                yield one_file(f"{setting};shared=1", burst, target, clients)
