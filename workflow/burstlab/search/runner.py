"""Taking steps within the time and the bytes that a search has, and going round what fails."""

import itertools
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Sequence
from random import Random
from statistics import median, median_low
from typing import Protocol

from burstlab.base.turns import in_turns
from burstlab.formats.plan import Instance
from burstlab.formats.sample import OK
from burstlab.search import steps
from burstlab.search.evidence import Evidence
from burstlab.search.results import Result, View
from burstlab.search.steps import Step, Stream

_CONTROLS, _MOST_KNOCKS = 3, 4
_PATIENCE = 8
"""The least deadline, in the times that most streams have lately taken."""
_KNOCKING = 0.25
"""The part of a deadline that is kept for finding out who missed it."""


class Over(Exception):
    """The search cannot go on. The message says why."""


class Machine(Protocol):
    def measure(self, step: Step) -> list[Result]: ...

    def left_s(self) -> float: ...

    def wait(self, seconds: float) -> None: ...

    def unanswered(self) -> Collection[str]:
        """The targets on which a call that was given up has still not returned."""


class Runner:
    def __init__(self, machine: Machine, evidence: Evidence, seed: int) -> None:
        self.machine, self.evidence, self.policy = machine, evidence, evidence.policy
        self.random = Random(seed)
        self.slow_clients: dict[bool, set[int]] = {False: set(), True: set()}
        """By whether they are slow in small operations."""
        self._written = 0
        self._lately_s: deque[float] = deque(maxlen=7)
        self._answered: set[str] = set()

    def clients(self, small: bool | None = False) -> list[int]:
        """Return those that work, in random order; without the slow ones unless `small` is None."""
        every = range(len(self.evidence.hosts))
        working = [client for client in every if client not in self.evidence.failures.of_clients]
        if not working:
            raise Over("no node could use the file system")
        well = [c for c in working if small is None or c not in self.slow_clients[small]]
        return self.random.sample(well or working, len(well or working))

    def usable(self, names: Iterable[str]) -> list[str]:
        """A target that has not answered one node is tried by another, if there is one."""
        failures, out = self.evidence.failures, set(self.machine.unanswered())
        if self.evidence.has_nodes:
            out -= {own.target for own in failures.unexplained} | failures.excused()
        out |= failures.of_targets.keys()
        return [name for name in names if name not in out]

    def spread(self, names: Iterable[str]) -> list[str]:
        """Return the usable ones in random order, with no server twice until each has been."""
        behind = defaultdict(list)
        for name in self.usable(names):
            behind[self.evidence.targets[name].server].append(name)
        return in_turns(behind.values(), self.random)

    def _check_time(self) -> None:
        if self.machine.left_s() < self._deadline_s():
            raise Over("the time was up")

    def wait(self, seconds: float) -> None:
        self._check_time()
        self.machine.wait(min(seconds, self.machine.left_s()))

    def take(self, why: str, *instances: Instance) -> list[Result]:
        """Measure one step. Raise Over if there is no room for it."""
        self._check_time()
        if self.policy.most_bytes and self._written + instances[0].bytes > self.policy.most_bytes:
            raise Over("it had written what `budget.bytes_written` allows")
        results = self._measure(Step(why, instances, (1 - _KNOCKING) * self._deadline_s()))
        for tries in range(_MOST_KNOCKS):
            if not self.evidence.failures.open:
                return results
            pause_s = (tries - 1) * self.policy.deadline_s
            self.machine.wait(max(min(pause_s, self.machine.left_s()), 0))
            knocks = steps.small(View.KNOCK, self._knocks())
            deadline_s = min(_KNOCKING * 2**tries * self._deadline_s(), self.machine.left_s())
            if deadline_s > 0:
                self._measure(Step("asking who failed", (knocks,), deadline_s))
        if self.evidence.failures.open:
            raise Over("nothing worked any more")
        return results

    def _measure(self, step: Step) -> list[Result]:
        self._written += step.instances[0].bytes
        before_s = self.machine.left_s()
        results = self.machine.measure(step)
        bursts_s = sum(max(timing.seconds for timing in result.timings) for result in results)
        beside_s = (before_s - self.machine.left_s() - bursts_s) / max(len(results), 1)
        for result in results:
            self.evidence.add(result)
            if ended := [timing for timing in result.timings if timing.status == OK]:
                self._answered.update(timing.target for timing in ended)
                times = steps.SMALL_FILES if result.view == View.KNOCK else 1
                self._lately_s.append(beside_s + times * median(t.seconds for t in ended))
        return results

    def _deadline_s(self) -> float:
        """Where everything is slow, the policy's would blame whatever is a little slower."""
        return max(self.policy.deadline_s, _PATIENCE * median_low(self._lately_s or [0]))

    def _knocks(self) -> Sequence[Stream]:
        """Try each target that failed from another node, with its server's other targets, and each
        of those nodes on targets that are likely to work."""
        failed, targets = self.evidence.failures.open, self.evidence.targets
        clients = self.clients(None)
        if not targets:
            return [(client, "") for client in clients]
        users = defaultdict(set)
        for failure in failed:
            users[failure.target].add(failure.client)
        streams = [(min(clients, key=own.__contains__), name) for name, own in users.items()]
        servers = {targets[name].server for name in users} - {""}
        others = self.spread(name for name in targets if name not in users)
        siblings = [name for name in others if targets[name].server in servers]
        others.sort(key=lambda name: (name in siblings, name not in self._answered))
        streams += zip(itertools.cycle(clients), siblings)
        asked = {client for client, _ in streams} | {failure.client for failure in failed}
        streams += itertools.product(sorted(asked), others[:_CONTROLS] or [*users][:_CONTROLS])
        return list(dict.fromkeys(streams))
