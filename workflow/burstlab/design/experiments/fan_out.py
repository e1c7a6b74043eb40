"""One client writes unstriped files to many targets (Xie et al. 2020, section 4.4, figure 15)."""

from collections.abc import Iterator
from random import Random

from burstlab.base.units import GIB, MIB
from burstlab.config.fields import Counts, Sizes
from burstlab.design.base import (
    Experiment,
    Site,
    cut_to,
    describe,
    file_per_process,
    share_of,
    unstriped,
)
from burstlab.formats.plan import Instance


class Settings(Experiment):
    """Each process of one client writes to its own target, on its own server where possible."""

    PROCESS_SWEEPS = ("processes",)

    processes: Counts = [1, 2, 4, 8, 12, 16]
    """Processes, and so targets."""
    total_sizes: Sizes = [960 * MIB, 3840 * MIB, 15 * GIB]
    """What the processes write between them."""

    def round(self, site: Site, random: Random) -> Iterator[Instance]:
        targets = site.spread(random)
        for processes in cut_to(self.processes, len(targets)):
            for total in self.total_sizes:
                setting = describe(total_bytes=total, processes=processes)
                files = unstriped(targets, processes)
                yield file_per_process(setting, total, share_of(total, processes), files)
