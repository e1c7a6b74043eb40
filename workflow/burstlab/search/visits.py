"""The ways in which a search looks at things. Each method takes one step for each `next`."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from statistics import median_low

from burstlab.formats.sample import OK
from burstlab.search import load, steps
from burstlab.search.load import Load
from burstlab.search.results import View, rate_of
from burstlab.search.runner import Runner
from burstlab.search.steps import Stream

_SMALL_LANES = 4
"""Of one client. More would only wait for the directory's lock."""
_MOST_OF_A_SERVER = 4


class Visits:
    def __init__(self, runner: Runner) -> None:
        self.runner, self.targets = runner, runner.evidence.targets
        self.doubted: set[str] = set()
        """Targets and servers that are no controls."""
        self.loads: dict[int, Load] = {}
        """By tier."""
        self._met: dict[str, set[str]] = defaultdict(set)
        self._total_size = 0
        self._node_rate = 0.0

    def _tier(self, number: int) -> list[str]:
        return [name for name, target in self.targets.items() if target.tier == number]

    def _wide(self, clients: Sequence[int], streams: int) -> list[Stream]:
        """Spread the streams over the main tier, without the doubted if others are left."""
        names = self._tier(min((target.tier for target in self.targets.values()), default=0))
        order = self.runner.spread(n for n in names if n not in self.doubted)
        order = (order or self.runner.spread(names)) if self.targets else [""]
        count = len(clients) * streams if order else 0
        return [(clients[n // streams], order[n % len(order)]) for n in range(count)]

    def total(self) -> None:
        runner = self.runner

        def streams() -> list[Stream]:
            return self._wide(runner.clients(None), runner.policy.streams)

        self._total_size = self._total_size or load.grown(runner, streams, load.longest_s(runner))
        if own := streams():
            clients = list(dict.fromkeys(client for client, _ in own))
            written = steps.write(View.TOTAL, own, self._total_size)
            first = runner.take("all nodes at once", written, steps.read_back(written, clients, 1))
            if ended := [timing for timing in first[0].timings if timing.status == OK]:
                self._node_rate = max(self._node_rate, rate_of(ended) / len(clients))

    def nodes_alone(self, doubted: Collection[int], small: bool, why: str) -> None:
        """Give these nodes, and one more, the same targets in turn."""
        runner = self.runner
        clients = sorted(runner.clients(None), key=lambda client: client not in doubted)
        order = self._wide([0], _SMALL_LANES if small else runner.policy.streams)
        for client in clients[: len(doubted) + 1]:
            if not (own := [(client, name) for _, name in order if runner.usable([name])]):
                return
            if small:
                runner.take(why, steps.small(View.NODE_SMALL, own))
            else:
                written = steps.write(View.NODE, own, self._total_size)
                runner.take(why, written, steps.read_back(written, [client], 0))

    def usual(self) -> None:
        """Measure again what the study has a history of."""
        runner = self.runner
        if not (usual := runner.policy.usual) or len(runner.clients()) < usual.clients:
            return

        def streams() -> list[Stream]:
            return self._wide(runner.clients()[: usual.clients], usual.streams)

        size = load.grown(runner, streams, 2 * load.longest_s(runner), usual.stream_bytes)
        for _ in range(3):
            if own := streams():
                runner.take("the study's usual instance", steps.write(View.USUAL, own, size))

    def find_loads(self) -> None:
        for tier in sorted({target.tier for target in self.targets.values()}):
            if self.runner.usable(names := self._tier(tier)):
                self.loads[tier] = load.find_load(self.runner, names, self._node_rate)

    def _controls(self, beside: Sequence[str], count: int) -> list[str]:
        """Return peers that are in no doubt, if possible behind other servers."""
        peers, servers = self.runner.evidence.peers, {self.targets[n].server for n in beside}
        group, tier = peers[beside[0]], self.targets[beside[0]].tier
        others = [n for n in self.runner.usable(self._tier(tier)) if n not in beside]
        others = self.runner.spread(self.runner.random.sample(others, min(len(others), 200)))
        others.sort(
            key=lambda n: (n in self.doubted, peers[n] != group, self.targets[n].server in servers)
        )
        return others[:count]

    def small(self, names: Collection[str], again: bool, why: str) -> Iterator[None]:
        """Write small files on these targets, beside controls if they are visited `again`."""
        waiting = self.runner.spread(names) if self.targets else [""] * _SMALL_LANES
        while waiting := self.runner.usable(waiting) if self.targets else waiting:
            # A slow node is tried too, so that it is seen to stay so.
            clients = self.runner.clients(True if again else None)
            width = _SMALL_LANES * len(clients)
            own, waiting = (cut := waiting[: width // (1 + again)]), waiting[len(cut) :]
            both = own + self._controls(own, width - len(own)) if self.targets else [""] * width
            streams = [(clients[n % len(clients)], name) for n, name in enumerate(both)]
            self.runner.take(why, steps.small(View.SMALL, streams, len(own) * again))
            yield

    def _clients_for(self, names: Sequence[str], each: int) -> list[int]:
        """Order the clients so that a target does not get one that has failed on it."""
        clients = self.runner.clients()
        failed = {(own.target, own.client) for own in self.runner.evidence.failures.unexplained}
        for place in range(len(names) * each if failed else 0):
            clients[place:] = sorted(
                clients[place:], key=lambda client: (names[place // each], client) in failed
            )
        return clients

    def _strangers(self, names: Sequence[str], count: int) -> list[str]:
        """Return the first that have not shared a step, in which one may have held back another."""
        chosen: list[str] = []
        for name in names:
            if len(chosen) < count and self._met[name].isdisjoint(chosen):
                chosen.append(name)
        return chosen

    def _visit(self, names: Sequence[str], own: Load, again: int, why: str) -> None:
        each = min(own.clients, len(self.runner.clients()))
        clients = self._clients_for(names, each)
        if names := names[: len(clients) // each]:
            for name in names:
                self._met[name].update(names)
            streams = load.visit(self.runner, names, clients, each)
            written = steps.write(View.TARGET, streams, own.size, again)
            shift = each if each < len(clients) else 1
            self.runner.take(why, written, steps.read_back(written, clients, shift))

    def targets_in_turn(self, names: Collection[str], again: bool, why: str) -> Iterator[None]:
        """Load each target, beside controls if it is visited `again`."""
        for tier, own in self.loads.items():
            every = self._tier(tier)
            waiting = [name for name in names if self.targets[name].tier == tier]
            waiting = waiting if again else self.runner.spread(waiting)
            while waiting := self.runner.usable(waiting):
                width = load.lanes(self.runner, every, own.clients)
                count = max(width - again * -(-width // 4), 1)
                now = self._strangers(waiting, count) if again else waiting[:count]
                waiting = [name for name in waiting if name not in now]
                both = now + self._controls(now, width - len(now))
                self._visit(both, own, len(now) * again, why)
                if again and width == 1:
                    self._visit(self._controls(now, 1), own, 0, why)
                yield

    def _behind(self, tier: int) -> dict[str, list[str]]:
        """Return each server's targets, the doubted last."""
        behind = defaultdict(list)
        for name in sorted(self.runner.spread(self._tier(tier)), key=self.doubted.__contains__):
            if server := self.targets[name].server:
                behind[server].append(name)
        return behind

    def servers_in_turn(self, again: Collection[str], why: str) -> Iterator[None]:
        """Load equally many targets of a server together: of each, or of those `again`."""
        runner = self.runner
        for tier, own in self.loads.items():
            counts = list(map(len, (behind := self._behind(tier)).values()))
            if len(counts) < 2 or (together := min(median_low(counts), _MOST_OF_A_SERVER)) < 2:
                continue
            # With most of its targets slow on their own, a server's limit would not show.
            behind = {
                server: names[:together]
                for server, names in behind.items()
                if len(names) >= together and names[(together - 1) // 2] not in self.doubted
            }
            waiting = [server for server in behind if server in again or not again]
            runner.random.shuffle(waiting)
            while waiting:
                clients = runner.clients()
                each = min(own.clients * together, len(clients))
                width = len(clients) // each
                now, waiting = (cut := waiting[: max(width - bool(again), 1)]), waiting[len(cut) :]
                others = [server for server in behind if server not in now]
                runner.random.shuffle(others)
                others.sort(key=self.doubted.__contains__)
                turns = [now + others[: width - len(now)]]
                turns += [others[:1]] if again and width == 1 and others else []
                for number, servers in enumerate(turns):
                    groups = [runner.usable(behind[server]) for server in servers]
                    if min(map(len, groups)) == together:
                        marked = len(now) if again and not number else 0
                        self._load_servers(groups, each, own.size, marked, why)
                yield

    def _load_servers(
        self, groups: list[list[str]], each: int, size: int, again: int, why: str
    ) -> None:
        clients, streams = self.runner.clients(), []
        for place, names in enumerate(groups[: len(clients) // each]):
            for client in clients[place * each : (place + 1) * each]:
                count = self.runner.policy.streams // len(names)
                streams += [(client, name) for name in names for _ in range(count)]
        if streams:
            written = steps.write(View.SERVER, streams, size, again)
            shift = each if each < len(clients) else 1
            self.runner.take(why, written, steps.read_back(written, clients, shift))
