"""Who is to blame when streams fail, or do not end within their deadline."""

from dataclasses import dataclass, field
from statistics import median

from burstlab.formats.sample import AT_LEAST, FAILED, OK
from burstlab.search.results import Result, View

_MOST_OF_A_TARGET, _MOST_OF_A_CLIENT = 2, 3
_MARGIN = 4


@dataclass(frozen=True)
class Failure:
    target: str
    client: int
    operation: str
    start: float
    seconds: float
    is_error: bool


def _is_clear(knocks: Result) -> bool:
    """Whether the knocks that ended did so well before the rest were given up."""
    usual = median(timing.seconds for timing in knocks.timings if timing.status == OK)
    return all(t.seconds > _MARGIN * usual for t in knocks.timings if t.status == AT_LEAST)


@dataclass
class Failures:
    """Each failure is followed by knocks, which tell the target from the node and from the rest."""

    open: list[Failure] = field(default_factory=list)
    """Those after which nothing has answered yet."""
    of_targets: dict[str, list[Failure]] = field(default_factory=dict)
    of_clients: dict[int, list[Failure]] = field(default_factory=dict)
    unexplained: list[Failure] = field(default_factory=list)
    """Those after which both the node and the target worked."""
    of_everything: list[Failure] = field(default_factory=list)
    """Those after which, for a time, nothing worked."""

    _of_whole_steps: list[Failure] = field(default_factory=list)
    _loaded_by: dict[tuple[str, str], set[int]] = field(default_factory=dict)
    """For a target that has had a failure, and an operation: the clients that succeeded since."""

    def excused(self) -> set[str]:
        """Return the targets whose failures were a node's."""
        return {own.target for of_client in self.of_clients.values() for own in of_client}

    def works_for_others(self, failure: Failure) -> bool:
        clients = self._loaded_by.get((failure.target, failure.operation), set())
        return bool(clients - {failure.client})

    def add(self, result: Result) -> None:
        failed = {
            (t.target, t.client): Failure(
                t.target, t.client, result.operation, result.start, t.seconds, t.status == FAILED
            )
            for t in result.timings
            if t.status != OK
        }
        for target, _ in failed:
            self._loaded_by.setdefault((target, result.operation), set())
        for timing in result.timings if self._loaded_by else ():
            if timing.status == OK and (timing.target, timing.client) not in failed:
                self._loaded_by.get((timing.target, result.operation), set()).add(timing.client)
        if result.view != View.KNOCK:
            self.open += failed.values()
            every = {timing.target for timing in result.timings}
            if len(every) > 2 and every == {target for target, _ in failed}:
                self._of_whole_steps += failed.values()
        elif len(failed) == len({(t.target, t.client) for t in result.timings}):
            self.of_everything += [own for own in self.open if own not in self.of_everything]
        elif _is_clear(result):
            self._blame(result, list(failed.values()))

    def _blame(self, knocks: Result, failed: list[Failure]) -> None:
        working = {timing.client for timing in knocks.timings if timing.status == OK}
        answering = {timing.target for timing in knocks.timings if timing.status == OK}
        refused = {own.target for own in failed if own.client in working} - answering
        for own in (*self.open, *failed):
            if own.target in refused and own.client in working:
                self.of_targets.setdefault(own.target, []).append(own)
            elif own.client not in working and own.target not in refused:
                self.of_clients.setdefault(own.client, []).append(own)
            elif own in self.open and own not in self.of_everything and own.client in working:
                whole = own in self._of_whole_steps
                (self.of_everything if whole else self.unexplained).append(own)
        self.open = []
        self._blame_repeats()

    def _blame_repeats(self) -> None:
        """Small files may get through where a load does not."""
        for client in {own.client for own in self.unexplained}:
            own = [one for one in self.unexplained if one.client == client]
            shared = {one.target for one in self.unexplained if one.client != client}
            alone = {one.target for one in own} - shared
            # One step can fail on many targets of one server.
            steps = {one.start for one in own if one.target in alone}
            again = len(steps) > len(alone) and any(map(self.works_for_others, own))
            if again or min(len(steps), len(alone)) >= _MOST_OF_A_CLIENT:
                self.of_clients[client] = own
        for target in {own.target for own in self.unexplained}:
            own = [one for one in self.unexplained if one.target == target]
            steps = {one.start for one in own if one.client not in self.of_clients}
            if len(steps) >= _MOST_OF_A_TARGET:
                self.of_targets[target] = own
        self.of_targets = {
            target: own
            for target, own in self.of_targets.items()
            if not {one.client for one in own} <= self.of_clients.keys()
        }
        self.unexplained = [
            own
            for own in self.unexplained
            if own.target not in self.of_targets and own.client not in self.of_clients
        ]
