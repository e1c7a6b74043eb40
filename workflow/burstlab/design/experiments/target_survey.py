"""A few clients visit every target, a handful at a time."""

from collections.abc import Iterator
from dataclasses import replace
from random import Random

from burstlab.base.units import MIB
from burstlab.config.fields import Count, Counts, Size
from burstlab.design.base import Experiment, Site, cut_to, describe, share_of
from burstlab.formats.plan import Instance, Layout, Writer


class Settings(Experiment):
    """A few clients visit every target once a round, at each step of load."""

    EVERY_TIER = True
    NODE_SWEEPS = ("clients", "clients_per_target")
    PROCESS_SWEEPS = ("processes",)

    clients: Count = 8
    """Clients at work at a time."""
    burst_size: Size = 256 * MIB
    """What each target gets in one visit. Its writers split it, and each has its own file."""
    processes: Counts = [1]
    """The first steps of load: processes of the one client that visits a target. One process
    seldom fills a target."""
    clients_per_target: Counts = [1]
    """Further steps: clients that visit one target together, each with the most `processes`."""
    pool_by_pool: bool = False
    """Visit the targets of one pool together, so that those of a small pool meet their peers."""
    past_server_cache: bool = False
    """Before a read, have Lustre's servers drop the file. If they refuse, the read is `cached`."""

    def obstacle(self, site: Site) -> str:
        return "" if site.targets else "this file system does not let a file be placed on a target"

    def _pools(self, site: Site) -> list[Site]:
        if not self.pool_by_pool:
            return [site]
        pools = dict.fromkeys(target.pool for target in site.targets)
        own = ([target for target in site.targets if target.pool == pool] for pool in pools)
        return [replace(site, targets=tuple(targets)) for targets in own]

    def _visits(self, targets: list[str], clients: int, processes: int) -> Iterator[Instance]:
        pairs, writers = min(self.clients // clients, len(targets)), clients * processes
        setting = describe(burst_bytes=self.burst_size, pairs=pairs)
        if writers > 1:
            setting += ";" + describe(clients_per_target=clients, processes=processes)
        share = share_of(self.burst_size, writers) if writers > 1 else self.burst_size
        for first in range(0, len(targets), pairs):
            # The last instance is filled up from the start, so that all are equivalent.
            visited = (targets[first : first + pairs] + targets[:pairs])[:pairs]
            files = tuple(Layout((target,)) for target in visited for _ in range(writers))
            bursts = (Writer(*divmod(n, processes), n, share) for n in range(len(files)))
            yield Instance(
                *(setting, self.burst_size, files, tuple(bursts)),
                evict_from_servers=self.past_server_cache,
            )

    def round(self, site: Site, random: Random) -> Iterator[Instance]:
        steps = {(1, processes) for processes in self.processes}
        steps |= {(n, max(self.processes)) for n in cut_to(self.clients_per_target, self.clients)}
        for clients, processes in sorted(steps):
            for pool in self._pools(site):
                yield from self._visits(pool.spread(random), clients, processes)
