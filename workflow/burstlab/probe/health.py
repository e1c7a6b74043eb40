"""Which targets a job can use, found with requests that do not grow as targets times nodes.

Before a burst, each of its targets is asked by one node. Any other node asks only to open a
connection that has gone idle, and only for a bounded number. Others try a target that fails.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from random import Random

from burstlab.base.units import some_of
from burstlab.formats.plan import SEEN_FROM, Instance, Target
from burstlab.machine.filesystems.base import Backend, TargetsRefuse
from burstlab.machine.filesystems.bounds import Bounds, Reach
from burstlab.machine.filesystems.lustre.client import CLOSED

MOST_WOKEN = 64
"""The idle connections that a node opens before a burst, beyond its share of all targets."""
_JURY = 3
_STILL_OPEN = 0.75
"""The share of the idle time for which a connection is taken to stay open."""

Reasons = dict[str, str]
"""Why each of some targets fails."""


@dataclass
class Verdict:
    dropped: Reasons = field(default_factory=dict)
    cut_off: dict[str, Reasons] = field(default_factory=dict)
    """By host, what fails for it and works for others."""


def juries(complaints: dict[str, Reasons], hosts: Sequence[str]) -> dict[str, list[str]]:
    """For each target, the hosts to try it: one that complained, and others that did not."""
    complainers = defaultdict(list)
    for host, reasons in complaints.items():
        for target in reasons:
            complainers[target].append(host)
    chosen = {}
    for target, (first, *others) in complainers.items():
        # Neighbours may share the complainer's broken switch or router.
        rest = Random(target).sample(hosts, len(hosts))
        rest = sorted((host for host in rest if host != first), key=set(others).__contains__)
        chosen[target] = [first, *rest][:_JURY]
    return chosen


def judge(jury_of: dict[str, list[str]], answers: dict[str, Reasons]) -> Verdict:
    """Drop a target that fails for most of its jury, which may be the job's only host."""
    verdict = Verdict()
    for target, jury in jury_of.items():
        failing = [host for host in jury if target in answers.get(host, {})]
        if 2 * len(failing) > len(jury):
            verdict.dropped[target] = answers[failing[0]][target] + SEEN_FROM + some_of(failing)
        else:
            for host in failing:
                verdict.cut_off.setdefault(host, {})[target] = answers[host][target]
    return verdict


class Health:
    """Every rank holds the same verdicts. The first rank on each host does its asking."""

    def __init__(
        self, backend: Backend, targets: Sequence[Target], hosts: Sequence[str], rank: int
    ) -> None:
        self.backend, self.targets, self.host = backend, targets, hosts[rank]
        self.asks = backend.REMOTE and hosts.index(self.host) == rank
        self.closed = {target.name for target in targets if target.unusable in CLOSED}
        self.dropped: set[str] = set()
        self.cut_off: dict[str, set[str]] = defaultdict(set)
        self._used_at: dict[str, float] = {}
        self._in_use: set[str] = set()

    def heed(self, verdict: Verdict) -> None:
        self.dropped.update(verdict.dropped)
        for host, reasons in verdict.cut_off.items():
            self.cut_off[host].update(reasons)

    @property
    def bad(self) -> set[str]:
        return self.closed | self.dropped | {t.name for t in self.targets if t.unusable}

    def _lost_to(self, hosts: Iterable[str]) -> set[str]:
        return {target for host in set(hosts) for target in self.cut_off.get(host, ())}

    def to_avoid(self, instance: Instance, users: Callable[[int], Iterable[str]]) -> set[str]:
        """Return the bad targets, and those that the instance's nodes cannot reach if it would
        send one there. `users` gives the hosts that touch a client's files."""
        bad = self.bad
        if not self.cut_off:
            return bad
        for writer in instance.writers:
            targets = instance.files[writer.file].targets
            if not (
                bad.isdisjoint(targets) and self._lost_to(users(writer.client)).isdisjoint(targets)
            ):
                return bad | self._lost_to(h for w in instance.writers for h in users(w.client))
        return bad

    def bounds(self, hosts: Iterable[str], seed: str) -> Bounds:
        """Return where the default layout may put a file that these hosts use."""
        shuffled = Random(seed).sample(self.targets, len(self.targets))
        return Bounds.of(shuffled, self.dropped | self._lost_to(hosts), self.closed)

    def _request(self, targets: set[str]) -> None:
        now = time.monotonic()
        if failures := self.backend.unreachable(targets) if targets else {}:
            raise TargetsRefuse(failures)
        self._used_at |= dict.fromkeys(targets, now)

    def check(self, uses: Iterable[tuple[str, Reach]], bounds: Bounds) -> None:
        """Ask the targets of which this host is the first user."""
        asker: dict[str, str] = {}
        pools: dict[str, str] = {}
        for host, reach in uses:
            asker |= {target: host for target in reach.targets if target not in asker}
            pools |= {pool: host for pool in reach.pools if pool not in pools}
        for pool, host in pools.items():
            asker = dict.fromkeys(bounds.allowed[pool], host) | asker
        self._request({target for target, host in asker.items() if host == self.host})

    def wake(self, reaches: Sequence[Reach], bounds: Bounds, nodes: int) -> bool:
        """Open the connections that this host's bursts need. False if they are too many.

        Waking costs a request for each, and so does the write, which connects if it has to."""
        if not (idle_s := self.backend.idle_s()):
            return True
        certain = {target for reach in reaches for target in reach.targets}
        pools = {pool for reach in reaches for pool in reach.pools}
        needed = certain.union(*(bounds.allowed[pool] for pool in pools))
        since = time.monotonic() - _STILL_OPEN * idle_s
        idle = {target for target in needed if self._used_at.get(target, since) <= since}
        if few := len(idle) <= MOST_WOKEN + len(self.targets) // nodes:
            self._request(idle)
        self._in_use = certain
        return few

    def rest(self, burst_ran: bool) -> None:
        """Note that the burst's files go. Until then, their locks kept the connections open."""
        self._used_at |= dict.fromkeys(self._in_use if burst_ran else (), time.monotonic())
        self._in_use = set()
