"""More and more clients write to one target (Xie et al. 2020, section 4.2)."""

from collections.abc import Iterator
from random import Random

from burstlab.base.units import GIB, MIB
from burstlab.config.fields import Counts, Sizes
from burstlab.design.base import Experiment, Site, describe, file_per_client
from burstlab.formats.plan import Instance


class Settings(Experiment):
    """More and more clients write to one target. It gives the peak behind EB and EAB."""

    NODE_SWEEPS = ("clients",)

    clients: Counts = [1, 2, 4, 8, 16, 32, 64]
    """Clients, each with one process and its own file."""
    burst_sizes: Sizes = [64 * MIB, 256 * MIB, GIB]
    """What each client writes."""

    def round(self, site: Site, random: Random) -> Iterator[Instance]:
        target = site.any_target(random)
        for clients in self.clients:
            for burst in self.burst_sizes:
                setting = describe(burst_bytes=burst, clients=clients)
                yield file_per_client(setting, burst, burst, [target] * clients)
