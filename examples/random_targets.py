"""An experiment of your own. Copy this file into a study, and add to its config.yaml:

custom_experiments: [random_targets.py]
experiments:
  random_targets: {clients: [2, 8], burst_size: 64MiB}
"""

from collections.abc import Iterator
from random import Random

from burstlab.experiment import (
    MIB,
    Counts,
    Experiment,
    Field,
    Instance,
    Site,
    Size,
    describe,
    file_per_client,
)


class Settings(Experiment):
    """Every client writes to whichever target it draws, so some targets get several."""

    NODE_SWEEPS = ("clients",)

    clients: Counts = Field(default=[2, 8])
    """Clients, each with one process."""
    burst_size: Size = 16 * MIB
    """What each client writes."""

    def obstacle(self, site: Site) -> str:
        return "" if site.targets else "this file system gives no choice of target"

    def round(self, site: Site, random: Random) -> Iterator[Instance]:
        for clients in self.clients:
            files = [site.any_target(random) for _ in range(clients)]
            setting = describe(burst_bytes=self.burst_size, clients=clients)
            yield file_per_client(setting, self.burst_size, self.burst_size, files)
