"""One client writes to one target (Xie et al. 2020, section 4.1)."""

from collections.abc import Iterator
from random import Random

from burstlab.base.units import GIB, MIB
from burstlab.config.fields import Counts, Sizes
from burstlab.design.base import Experiment, Site, describe, file_per_process
from burstlab.formats.plan import Instance


class Settings(Experiment):
    """One client writes to one target, over burst sizes."""

    PROCESS_SWEEPS = ("processes",)

    burst_sizes: Sizes = [MIB, 4 * MIB, 16 * MIB, 64 * MIB, 256 * MIB, GIB, 2 * GIB, 4 * GIB]
    """What each process writes."""
    processes: Counts = [1, 4]
    """Processes on the client, each with its own file. Above 1 is the multi-core variant."""

    def round(self, site: Site, random: Random) -> Iterator[Instance]:
        target = site.any_target(random)
        for processes in self.processes:
            for burst in self.burst_sizes:
                setting = describe(burst_bytes=burst, processes=processes)
                yield file_per_process(setting, burst, burst, [target] * processes)
