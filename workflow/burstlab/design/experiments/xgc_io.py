"""A kernel with XGC's output pattern (Xie et al. 2020, section 6.1). It is not XGC's code."""

from collections.abc import Iterator
from dataclasses import replace
from random import Random

from burstlab.base.units import KIB, MIB
from burstlab.config.fields import Counts, Pause, Sizes
from burstlab.design.base import Experiment, Site, describe, file_per_client, unstriped
from burstlab.formats.plan import KERNEL, Instance


class Settings(Experiment):
    """A kernel: between compute phases, each client writes a file to a target of its own."""

    ROLE = KERNEL
    NODE_SWEEPS = ("clients",)

    clients: Counts = [128, 256, 512]
    """Clients, each with one process. Beyond the number of targets, they share them."""
    burst_sizes: Sizes = [48 * KIB, 440 * KIB, 480 * KIB, 4300 * KIB, 4400 * KIB, 43 * MIB]
    """What each client writes."""
    compute: Pause = 1.0
    """How long the clients compute before each burst."""

    def round(self, site: Site, random: Random) -> Iterator[Instance]:
        for clients in self.clients:
            for burst in self.burst_sizes:
                setting = describe(burst_bytes=burst, clients=clients)
                files = unstriped(site.spread(random), clients)
                yield replace(file_per_client(setting, burst, burst, files), compute_s=self.compute)
