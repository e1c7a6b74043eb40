"""More and more clients write across one server's targets (Xie et al. 2020, section 4.3)."""

from collections.abc import Iterator
from random import Random

from burstlab.base.units import GIB
from burstlab.config.fields import Counts, Sizes
from burstlab.design.base import Experiment, Site, describe, file_per_client, share_of, unstriped
from burstlab.formats.plan import Instance


class Settings(Experiment):
    """More and more clients write to the targets of one server, in turn."""

    NODE_SWEEPS = ("clients",)
    USES_SERVERS = True

    clients: Counts = [1, 2, 4, 7, 14, 28, 56]
    """Clients, each with one process and its own file. Beyond the server's number of targets,
    multiples of it load them evenly."""
    total_sizes: Sizes = [7 * GIB, 14 * GIB, 28 * GIB]
    """What the clients write between them."""

    def obstacle(self, site: Site) -> str:
        if not site.targets:
            return "this file system does not let a file be placed on a chosen server"
        if not any(site.servers()):
            return "no server is known; group the directories under filesystem.servers"
        return ""

    def round(self, site: Site, random: Random) -> Iterator[Instance]:
        behind = random.choice([names for server, names in site.servers().items() if server])
        targets = random.sample(behind, len(behind))
        for clients in self.clients:
            for total in self.total_sizes:
                setting = describe(total_bytes=total, clients=clients)
                files = unstriped(targets, clients)
                yield file_per_client(setting, total, share_of(total, clients), files)
