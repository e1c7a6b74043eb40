"""A kernel that writes HACC's checkpoint (Xie et al. 2020, section 6.2)."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from random import Random
from typing import Literal

from burstlab.base.units import MIB
from burstlab.config.fields import Counts, Particles, Size, Sweep
from burstlab.design.base import Experiment, Site, cut_to, describe, file_per_client, one_file
from burstlab.formats.aggregation import AGGREGATING_METHOD
from burstlab.formats.plan import KERNEL, MPI_IO, Instance, Layout

HACC = (4, 4, 4, 4, 4, 4, 4, 8, 2)
"""A particle's bytes in each array: 3 coordinates, 3 velocities, the potential, id and mask."""
Mode = Literal["independent", "shared", "collective"]


class Settings(Experiment):
    """A kernel: each client writes HACC's nine particle arrays, 38 bytes a particle."""

    ROLE = KERNEL
    NODE_SWEEPS = ("clients",)

    clients: Counts = [8, 32, 128]
    """Clients, each with one process."""
    particles: Sweep[Particles] = [100_000, 1_000_000, 10_000_000]
    """Particles of each client."""
    stripe_counts: Counts = [1, 4, 8, 16, 32]
    """Targets, the same ones for every file of an instance. One is always measured."""
    stripe_size: Size = MIB
    """The chunk size."""
    modes: Sweep[Mode] = ["collective", "independent", "shared"]
    """`independent` is a file per process, `shared` one file through POSIX, and `collective` one
    file through MPI-IO, with aggregation."""

    def method_version(self) -> int:
        return AGGREGATING_METHOD if "collective" in self.modes and max(self.clients) > 1 else 1

    def obstacle(self, site: Site) -> str:
        alone = max(self.clients) == 1 and "independent" not in self.modes
        return "sharing a file takes at least two clients" if alone else ""

    def round(self, site: Site, random: Random) -> Iterator[Instance]:
        targets = site.spread(random)
        counts = cut_to([1, *self.stripe_counts], site.widest) if targets else [0]
        for clients, particles, count in product(self.clients, self.particles, counts):
            layout = Layout(tuple(targets[:count]), self.stripe_size if count else 0)
            for instance in self._modes(site, clients, particles * sum(HACC), layout):
                yield replace(instance, arrays=HACC)

    def _modes(self, site: Site, clients: int, burst: int, layout: Layout) -> Iterator[Instance]:
        stripes = len(layout.targets) or "default"
        for mode in self.modes:
            setting = describe(burst_bytes=burst, clients=clients, stripe_count=stripes, mode=mode)
            if mode == "independent":
                yield file_per_client(setting, burst, burst, [layout] * clients)
            elif clients > 1 and mode == "shared":
                yield one_file(setting, burst, layout, clients)
            elif clients > 1 and site.has_one_file_for(layout):
                yield replace(one_file(setting, burst, layout, clients), interface=MPI_IO)
