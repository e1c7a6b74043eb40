"""A few clients visit a few targets in turn, at a set interval (Xie et al. 2020, section 5.4)."""

from collections.abc import Iterator
from dataclasses import replace
from random import Random

from burstlab.base.units import MIB
from burstlab.config.fields import Count, Duration, Size
from burstlab.design.base import Experiment, Site, describe, file_per_client, unstriped
from burstlab.formats.plan import Instance


class Settings(Experiment):
    """A few clients visit a few targets in turn, at a set interval. Each run follows the next few
    targets, until all have had their turn. Its `rounds` are the visits to each target, and are 120
    unless set here."""

    NODE_SWEEPS = ("clients",)
    IN_ORDER = True

    rounds: Count | None = 120
    clients: Count = 4
    """Clients that write to the target together."""
    targets: Count = 4
    """Targets that a run follows."""
    burst_size: Size = 16 * MIB
    """What each client writes. Keep it small, so that the clients do not crowd the target."""
    interval: Duration = 20.0
    """From one visit to a target to the next, or longer if the bursts take longer."""

    def obstacle(self, site: Site) -> str:
        return "" if site.targets else "this file system does not let a file be placed on a target"

    def part_for(self, site: Site, run: int) -> Site:
        names, count = site.spread(Random(0)), min(self.targets, len(site.targets))
        chosen = {names[((run - 1) * count + n) % len(names)] for n in range(count)}
        followed = tuple(target for target in site.targets if target.name in chosen)
        return replace(site, targets=followed)

    def round(self, site: Site, random: Random) -> Iterator[Instance]:
        setting = describe(burst_bytes=self.burst_size, clients=self.clients)
        followed = site.targets[: self.targets]
        lasts_s = self.interval / len(followed) / len(self.directions)
        for target in followed:
            files = unstriped([target.name], self.clients)
            instance = file_per_client(setting, self.burst_size, self.burst_size, files)
            yield replace(instance, lasts_s=lasts_s)
