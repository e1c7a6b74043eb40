"""The order of a search: everything once, then the doubtful until they are settled."""

import itertools
import math
from collections.abc import Callable, Iterator

from burstlab.base.units import counted, some_of
from burstlab.search.evidence import Evidence
from burstlab.search.parts import NODE, SERVER, TARGET, Part
from burstlab.search.results import SMALL, View
from burstlab.search.runner import Machine, Over, Runner
from burstlab.search.visits import Visits

SETTLED = "nothing was left in doubt"
_SMALL_SHARE, _SWEEP_SHARE, _BETWEEN_RETURNS = 0.15, 0.65, 0.04
"""Of the time: when the small and the loaded sweep give way, and the most between two returns."""
_ENOUGH_LOOKS, _MOST_LOOKS = 6, 10
_WATCH_S = 300
"""A slow part is watched this long, or for half of the time. Much of other users' load ends."""
_MOST_AT_ONCE = 48


class Search:
    def __init__(self, machine: Machine, evidence: Evidence, seed: int) -> None:
        self.machine, self.evidence = machine, evidence
        self.runner = Runner(machine, evidence, seed)
        self.visits = Visits(self.runner)
        self._all_s = machine.left_s()
        self._returned_at: dict[tuple[str, str, bool], float] = {}
        self._returns: dict[tuple[str, str, bool], int] = {}
        self._tried_again: set[str] = set()

    def _spent(self) -> float:
        """Return the share of the time that has gone."""
        return 1 - self.machine.left_s() / self._all_s

    def _until(self, share: float, work: Iterator[None]) -> bool:
        """Go on with the work until that share of the time has gone. True if it is finished."""
        return all(self._spent() < share for _ in work)

    def run(self) -> str:
        """Search, and return why it ended."""
        try:
            self._search()
        except Over as over:
            return str(over)
        return SETTLED

    def _search(self) -> None:
        visits, names = self.visits, list(self.evidence.targets)
        # Small files first: a target that hangs then holds one call, and not a node's memory.
        small = visits.small(names, False, "small files on each target")
        self._until(_SMALL_SHARE, small)
        self._totals()
        visits.usual()
        visits.find_loads()
        sweep = visits.targets_in_turn(names, False, "loading each target")
        self._until(_SWEEP_SHARE, sweep)
        self._doubts()
        visits.total()
        rest, finished = itertools.chain(sweep, small, self._second_pass()), False
        while True:
            due, waiting = self._due(self._doubts())
            if not (due or waiting) and finished:
                break
            self._return_to(due)
            if not finished and len(due) < _MOST_AT_ONCE:
                finished = self._until(self._spent() + _BETWEEN_RETURNS, rest)
            elif not due:
                self.runner.wait(_BETWEEN_RETURNS * self._all_s)
        visits.total()

    def _totals(self) -> None:
        """Measure all nodes together, and find the slow ones before they load any target."""
        for _ in range(2):
            self.visits.total()
        for _ in range(_ENOUGH_LOOKS - 2):
            self._return_to([p for p in self._doubts() if p.kind == NODE and not p.slow])
        self._doubts()

    def _second_pass(self) -> Iterator[None]:
        """What one look at each target cannot show: a server's own limit, and a look that was lucky
        or came from a slow node."""
        visits, names = self.visits, list(self.evidence.targets)
        parts = (p for p in self.evidence.parts() if p.kind == TARGET and p.operation != SMALL)
        unseen = set(names).difference(part.name for part in parts)
        yield from visits.targets_in_turn(sorted(unseen), False, "loading each target")
        yield from visits.servers_in_turn((), "loading each server")
        for _ in range(1 if len(names) > 8 else 3):
            yield from visits.small(names, False, "small files on each target, again")
            yield from visits.targets_in_turn(names, False, "loading each target again")

    def _doubts(self) -> list[Part]:
        parts = self.evidence.parts()
        for small in (False, True):
            self.runner.slow_clients[small] = self.evidence.slow_clients(parts, small)
        # One node's look is low whenever its target is, so a hint takes two.
        doubts = [p for p in parts if p.in_doubt and sum(p.low[-3:]) > p.is_only_a_hint]
        self.visits.doubted = {p.name for p in doubts if p.kind != NODE and p.operation != SMALL}
        return doubts

    def _due(self, doubts: list[Part]) -> tuple[list[Part], bool]:
        """Return the parts to visit now, the most urgent first, and whether others are to come."""
        watch_s, due, waiting = min(_WATCH_S, self._all_s / 2), [], False
        named = {_visit_key(part) for part in doubts if part.slow}
        usable = set(self.runner.usable(self.evidence.targets))
        for part in doubts:
            key, looks = _visit_key(part), sum(part.low)
            if part.is_only_a_hint and key in named:
                continue
            if part.kind == TARGET and part.name not in usable:
                continue
            watched = part.seen[1] - part.seen[0] >= watch_s
            if (watched and looks >= _ENOUGH_LOOKS) or self._returns.get(key, 0) >= _MOST_LOOKS:
                continue
            pause_s = watch_s / (_ENOUGH_LOOKS - 2) if part.slow else 0
            if self._returned_at.get(key, math.inf) - self.machine.left_s() >= pause_s:
                due.append(part)
            else:
                waiting = True
        due.sort(
            key=lambda part: (not part.throughout, part.level / -part.bound + len(part.low) / 10)
        )
        return due[:_MOST_AT_ONCE], waiting

    def _return_to(self, due: list[Part]) -> None:
        def names(chosen: Callable[[Part], bool]) -> list[str]:
            return list(dict.fromkeys(part.name for part in due if chosen(part)))

        def why(own: list[str], kind: str) -> str:
            return f"returning to {some_of(own) if len(own) < 4 else counted(len(own), kind)}"

        visits, work = self.visits, []
        failed = {own.target for own in self.evidence.failures.unexplained} - self._tried_again
        self._tried_again.update(retry := self.runner.usable(sorted(failed - {""})))
        if own := [
            *dict.fromkeys(retry + names(lambda p: (p.kind, p.view) == (TARGET, View.TARGET)))
        ]:
            work.append(visits.targets_in_turn(own, True, why(own, TARGET)))
        if own := names(lambda part: part.kind == TARGET and part.view == View.SMALL):
            work.append(visits.small(own, True, why(own, TARGET)))
        if own := names(lambda part: part.kind == SERVER):
            work.append(visits.servers_in_turn(own, why(own, SERVER)))
        for small in (False, True):
            nodes = {p.name for p in due if p.kind == NODE and (p.operation == SMALL) == small}
            if own := sorted(nodes):
                visits.nodes_alone([*map(self.evidence.hosts.index, own)], small, why(own, NODE))
        self._until(math.inf, itertools.chain(*work))
        for key in set(map(_visit_key, due)):
            self._returned_at[key] = self.machine.left_s()
            self._returns[key] = self._returns.get(key, 0) + 1


def _visit_key(part: Part) -> tuple[str, str, bool]:
    """One visit writes and reads."""
    return part.kind, part.name, part.operation == SMALL
