"""All that a search has seen so far, part by part."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from statistics import median_high

from burstlab.formats.plan import Policy, Target
from burstlab.formats.sample import OK
from burstlab.search.failures import Failures
from burstlab.search.levels import Look, levels_of
from burstlab.search.parts import NODE, SERVER, TARGET, Part
from burstlab.search.results import SMALL, Result, Timing, View, grouped, rate_of

_FEWEST_PEERS = 4
_Key = tuple[str, str, View]
"""A kind, an operation and a view."""
_Judged = tuple[Look, float, float]


def peer_groups(targets: Sequence[Target], policy: Policy) -> dict[str, Hashable]:
    """Targets are peers within a tier and a class, and within a pool if it has enough of them."""
    class_of = {name: n for n, members in enumerate(policy.classes) for name in members}
    members = defaultdict(list)
    for target in targets:
        members[target.tier, class_of.get(target.name), target.pool].append(target.name)
    return {
        name: group if len(names) >= _FEWEST_PEERS else group[:2]
        for group, names in members.items()
        for name in names
    }


def _usual_levels(
    judged: dict[tuple[_Key, str], list[_Judged]], bound: float
) -> dict[_Key, list[float]]:
    """Return the sorted levels of the unchosen looks, but for the steps of parts that were never
    well, which may have held back the rest."""
    held = {
        (key, look.start)
        for (key, _), own in judged.items()
        if all(level <= bound for _, level, _ in own)
        for look, _, _ in own
    }
    levels: dict[_Key, list[float]] = defaultdict(list)
    for (key, _), own in judged.items():
        plain = (one for one in own if not one[0].chosen and (key, one[0].start) not in held)
        levels[key] += [level for _, level, _ in plain]
    return {key: sorted(own) for key, own in levels.items()}


class Evidence:
    def __init__(self, targets: Sequence[Target], hosts: Sequence[str], policy: Policy) -> None:
        """`hosts` has each client's."""
        self.targets = {target.name: target for target in targets}
        self.hosts, self.policy = hosts, policy
        self.peers = peer_groups(targets, policy)
        self.failures = Failures()
        self._usual_levels: dict[_Key, list[float]] = {}
        self.results: list[Result] = []
        self._series: dict[tuple[_Key, Hashable], list[Look]] = defaultdict(list)

    @property
    def has_nodes(self) -> bool:
        return len(set(self.hosts)) == len(self.hosts) > 1

    def add(self, result: Result) -> None:
        self.results.append(result)
        self.failures.add(result)
        failed = {timing.target for timing in result.timings if timing.status != OK}
        if result.view in (View.TARGET, View.SMALL):
            self._add_targets(result, failed)
        if result.view == View.SERVER:
            self._add_servers(result, failed)
        if result.view in (View.NODE, View.NODE_SMALL) and not failed:
            level, client = math.log(rate_of(result.timings)), result.timings[0].client
            look = Look(self.hosts[client], result.start, level, frozenset([client]))
            self._series[(NODE, result.operation, result.view), len(result.timings)].append(look)
        if result.view in (View.TOTAL, View.SMALL) and self.has_nodes:
            self._add_nodes(result, [t for t in result.timings if t.target not in failed])

    def _add_targets(self, result: Result, failed: set[str]) -> None:
        for place, (name, own) in enumerate(grouped(result.timings, lambda t: t.target).items()):
            if name in failed or name not in self.targets:
                continue
            by_client, chosen = grouped(own, lambda t: t.client), place < result.again
            load = self.peers[name], len(own), own[0].bytes
            look = Look(name, result.start, math.log(rate_of(own)), frozenset(by_client), chosen)
            self._series[(TARGET, result.operation, result.view), load].append(look)
            for client, streams in by_client.items():
                if self.has_nodes and result.view == View.TARGET:
                    level, only = math.log(rate_of(streams)), frozenset([client])
                    look = Look(self.hosts[client], result.start, level, only, chosen, name)
                    self._series[(NODE, result.operation, result.view), load].append(look)

    def _add_servers(self, result: Result, failed: set[str]) -> None:
        servers = grouped(result.timings, lambda timing: self.targets[timing.target].server)
        for place, (name, own) in enumerate(servers.items()):
            by_target = grouped(own, lambda timing: timing.target)
            if failed.isdisjoint(by_target):
                level = math.log(rate_of(own))
                clients = frozenset(timing.client for timing in own)
                load = self.peers[own[0].target], len(by_target), len(own), own[0].bytes
                look = Look(name, result.start, level, clients, place < result.again)
                self._series[(SERVER, result.operation, result.view), load].append(look)

    def _add_nodes(self, result: Result, timings: list[Timing]) -> None:
        if result.again or len(by_client := grouped(timings, lambda timing: timing.client)) < 2:
            return
        levels = {
            client: math.log(median_high(rate_of([timing]) for timing in own))
            for client, own in by_client.items()
        }
        if (
            result.view == View.SMALL
            and len(self.targets)
            and min(map(len, by_client.values())) < 3
        ):
            return  # A node's level would be that of one target.
        usual = median_high(levels.values())
        for client, level in levels.items():
            look = Look(self.hosts[client], result.start, level - usual, frozenset([client]))
            self._series[(NODE, result.operation, result.view), None].append(look)

    def _judged(self) -> dict[tuple[_Key, str], list[_Judged]]:
        judged = defaultdict(list)
        for (key, _), looks in self._series.items():
            levels, noise = levels_of(looks)
            for look, level in zip(looks, levels.tolist(), strict=True):
                if not math.isnan(level):
                    judged[key, look.part].append((look, level, noise))
        return judged

    def _part(self, key: _Key, name: str, judged: list[_Judged]) -> Iterator[Part]:
        if judged:
            looks, levels, noise = zip(*sorted(judged, key=lambda one: one[0].start), strict=True)
            kind, operation, view = key
            size = self.policy.practical_size
            usual = self._usual_levels.get(key, [])
            yield Part(kind, name, operation, view, looks, levels, noise[-1], size, usual)

    def parts(self) -> list[Part]:
        """Judge the nodes, and then the rest by the looks that no slow node had a share in."""
        judged, bound = self._judged(), math.log(1 - self.policy.practical_size)
        self._usual_levels = _usual_levels(judged, bound)

        def is_the_nodes(operation: str, look: Look, level: float) -> bool:
            """A low look counts against a node once other nodes have found the target well."""
            visits = judged.get(((TARGET, operation, View.TARGET), look.target), ())
            others = (own for one, own, _ in visits if look.clients.isdisjoint(one.clients))
            return level > bound or not look.target or max(others, default=bound) > bound

        parts: list[Part] = []
        for (key, name), own in judged.items():
            if key[0] == NODE:
                fair = [one for one in own if is_the_nodes(key[1], *one[:2])]
                parts += self._part(key, name, fair)
        # A hint stands until the node has been tried alone after it.
        alone = {(p.name, p.operation): p.looks[-1].start for p in parts if not p.is_only_a_hint}
        parts = [p for p in parts if p.looks[-1].start >= alone.get((p.name, p.operation), 0)]
        slow = {small: self.slow_clients(parts, small) for small in (False, True)}
        rest = {
            (key, name): [one for one in own if slow[key[1] == SMALL].isdisjoint(one[0].clients)]
            for (key, name), own in judged.items()
            if key[0] != NODE
        }
        slowest = self._slowest_by_step(rest, bound)

        def is_its_own(look: Look, level: float) -> bool:
            """A slow part's requests can fill a queue that it shares with those beside it."""
            beside, name = slowest.get(look.start, (0, look.part))
            return look.chosen or name == look.part or not beside < level < bound

        for (key, name), own in rest.items():
            parts += self._part(key, name, [one for one in own if is_its_own(*one[:2])])
        # Likewise, a server's load says nothing of the server if one of its targets is slow.
        targets = (p for p in parts if p.kind == TARGET and p.in_doubt and p.level < p.bound)
        held = {(self.targets[part.name].server, part.operation) for part in targets}
        return [p for p in parts if p.kind != SERVER or (p.name, p.operation) not in held]

    def _slowest_by_step(
        self, judged: dict[tuple[_Key, str], list[_Judged]], bound: float
    ) -> dict[float, tuple[float, str]]:
        """Return the level and name of the slowest part, by the start of each step that had one
        which is known to be slow."""
        slowest: dict[float, tuple[float, str]] = {}
        for (key, name), own in judged.items():
            # Most parts were like their peers at the last look, and are not worth judging twice.
            if len(own) < 3 or max(own, key=lambda one: one[0].start)[1] > bound:
                continue
            for part in self._part(key, name, own):
                for look, level, _ in own if part.slow else ():
                    slowest[look.start] = min(slowest.get(look.start, (0, name)), (level, name))
        return slowest

    def slow_clients(self, parts: Sequence[Part], small: bool) -> set[int]:
        """Return those to do without, for small files or for loads; none if that would be all."""
        nodes = (p for p in parts if p.kind == NODE and p.slow and (small or p.operation != SMALL))
        slow = {self.hosts.index(part.name) for part in nodes}
        return slow if len(slow | self.failures.of_clients.keys()) < len(self.hosts) else set()
