"""A few clients visit every target, a handful at a time."""

from collections.abc import Iterator
from dataclasses import replace
from random import Random
from typing import Self

from pydantic import Field, model_validator

from burstlab.base.units import MIB
from burstlab.config.fields import Count, Counts, Size
from burstlab.design import seating
from burstlab.design.base import Adapting, Site, cut_to, describe, share_of
from burstlab.formats.decisions import Part, Policy, Standing, mark
from burstlab.formats.plan import Instance, Layout, Writer


class Settings(Adapting):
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
    adaptive: bool = False
    """After one sweep, return only to the targets that may be slow, and stop once all are settled.
    `runs` is then the most that it may take. It goes pool by pool, with the most `processes` from
    the fewest `clients_per_target`. Each other step gets one instance a round."""
    loss: float = Field(default=0.2, ge=0.01, le=0.9)
    """If `adaptive`: a target is dropped once it is shown not to be this much slower than its
    peers. Half the loss takes up to four times the visits."""
    least_runs: Count = 1
    """If `adaptive`: no target is dropped before it was in so many runs. The verdict `normal`
    takes five."""

    @model_validator(mode="after")
    def _policy_applies(self) -> Self:
        for name in () if self.adaptive else ("loss", "least_runs"):
            if getattr(self, name) != type(self).model_fields[name].default:
                raise ValueError(f"`{name}` has no effect without `adaptive: true`; remove it")
        return self

    def policy(self) -> Policy | None:
        return Policy(round(self.loss, 4), self.least_runs) if self.adaptive else None

    def obstacle(self, site: Site) -> str:
        return "" if site.targets else "this file system does not let a file be placed on a target"

    def _pools(self, site: Site) -> list[Site]:
        if not (self.pool_by_pool or self.adaptive):
            return [site]
        pools = dict.fromkeys(target.pool for target in site.targets)
        own = ([target for target in site.targets if target.pool == pool] for pool in pools)
        return [replace(site, targets=tuple(targets)) for targets in own]

    def _steps(self) -> list[tuple[int, int]]:
        """The clients that visit a target together, and the processes of each."""
        steps = {(1, processes) for processes in self.processes}
        steps |= {(n, max(self.processes)) for n in cut_to(self.clients_per_target, self.clients)}
        return sorted(steps)

    def _visit(self, targets: list[str], step: tuple[int, int], part: Part | None) -> Instance:
        clients, processes = step
        writers = clients * processes
        setting = describe(burst_bytes=self.burst_size, pairs=len(targets))
        if writers > 1:
            setting += ";" + describe(clients_per_target=clients, processes=processes)
        if part and (policy := self.policy()):
            setting += ";" + mark(part, policy)
        share = share_of(self.burst_size, writers) if writers > 1 else self.burst_size
        files = tuple(Layout((target,)) for target in targets for _ in range(writers))
        bursts = (Writer(*divmod(n, processes), n, share) for n in range(len(files)))
        return Instance(
            *(setting, self.burst_size, files, tuple(bursts)),
            evict_from_servers=self.past_server_cache,
        )

    def _visits(self, targets: list[str], step: tuple[int, int]) -> Iterator[Instance]:
        pairs = min(self.clients // step[0], len(targets))
        for first in range(0, len(targets), pairs):
            # The last instance is filled up from the start, so that all are equivalent.
            visited = (targets[first : first + pairs] + targets[:pairs])[:pairs]
            yield self._visit(visited, step, None)

    def round(self, site: Site, random: Random) -> Iterator[Instance]:
        if self.adaptive:
            yield from self.adapted_round(site, random, None, 1)
            return
        for step in self._steps():
            for pool in self._pools(site):
                yield from self._visits(pool.spread(random), step)

    def adapted_round(
        self, site: Site, random: Random, standing: Standing | None, rounds: int
    ) -> Iterator[Instance]:
        main = min(*self.clients_per_target, self.clients), max(self.processes)
        for pool in self._pools(site):
            seats = seating.seats_in(pool, self.clients // main[0])
            part = Part.LEADS
            groups = seating.follow_up(pool, seats, standing, rounds, random) if standing else None
            if groups is None:
                part, groups = Part.SWEEP, seating.sweep(pool, seats, random)
            yield from (self._visit(group, main, part) for group in groups)
            # These show whether the main step fills a target.
            for step in self._steps() if groups else ():
                if step != main:
                    drawn = pool.spread(random)[: seating.seats_in(pool, self.clients // step[0])]
                    yield self._visit(drawn, step, Part.STEPS)
