"""From slow parts to suspects: one for each cause, the worst first."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median

from burstlab.search.evidence import Evidence
from burstlab.search.parts import SERVER, TARGET, Part
from burstlab.search.results import SMALL

_MOST_OF_THEM, _BY_CHANCE = 0.75, 0.1
_MANY, _FEWEST_TOGETHER = 0.25, 4


@dataclass(frozen=True)
class Lead:
    kind: str
    names: tuple[str, ...]
    """Several, if so many are slow that they must have one cause."""
    parts: tuple[Part, ...]
    """What was slow: its own operations, or those of a server's targets."""

    def levels(self) -> dict[str, float]:
        """Return the level of each operation that was slow."""
        by_operation = defaultdict(list)
        for part in self.parts:
            by_operation[part.operation].append(part.level)
        return {operation: median(own) for operation, own in by_operation.items()}

    @property
    def level(self) -> float:
        """That of the slower direction; of small operations if only they are slow."""
        levels = self.levels()
        return min((own for key, own in levels.items() if key != SMALL), default=0) or levels[SMALL]

    @property
    def seen(self) -> tuple[float, float]:
        return min(p.seen[0] for p in self.parts), max(p.seen[1] for p in self.parts)

    def urgency(self) -> tuple[bool, bool, float]:
        """What came and went is less likely a fault, and so is what was not watched for long."""
        targets = {part.name for part in self.parts if part.kind == TARGET}
        weight = max(len(targets), len(self.names), 1 + (self.kind == SERVER))
        only_small = set(self.levels()) == {SMALL}
        steady = any(part.throughout for part in self.parts)
        return (
            not steady,
            only_small and self.level > math.log(0.1),
            weight * math.expm1(self.level),
        )


def _slow_servers(evidence: Evidence, parts: Sequence[Part]) -> Iterator[Lead]:
    """Yield those that are slow under their own load, or in more targets than chance explains."""
    targets = [part for part in parts if part.kind == TARGET]
    server_of = {name: target.server for name, target in evidence.targets.items()}
    seen = Counter(server_of[name] for name in {part.name for part in targets})
    slow = defaultdict(list)
    for part in targets:
        if part.slow and server_of[part.name]:
            slow[server_of[part.name], part.operation].append(part)
    blamed: dict[str, list[Part]] = defaultdict(list)
    for (server, operation), own in slow.items():
        elsewhere = sum(
            len(rest) for (s, o), rest in slow.items() if o == operation and s != server
        )
        # The rest may be a whole class of servers, which says nothing about chance.
        whole = sum(
            len(rest)
            for (s, o), rest in slow.items()
            if o == operation and s != server and len(rest) == seen[s] > 2
        )
        share = (elsewhere - whole) / max(seen.total() - seen[server] - whole, 1)
        chance = len(seen) * math.comb(seen[server], len(own)) * share ** len(own)
        if len(own) >= max(2, _MOST_OF_THEM * seen[server]) and chance < _BY_CHANCE:
            blamed[server] += own
    for part in parts:
        if part.kind == SERVER and part.slow:
            blamed[part.name].append(part)
    for server, own in blamed.items():
        yield Lead(SERVER, (server,), tuple(own))


def _together(leads: list[Lead], seen: Counter[str]) -> list[Lead]:
    """Make one of the leads of a kind, if they are many. One that is far slower stays apart."""
    for kind in (SERVER, TARGET):
        own = [lead for lead in leads if lead.kind == kind]
        if len(own) >= max(_FEWEST_TOGETHER, _MANY * seen[kind]):
            usual = median(lead.level for lead in own)
            alike = [lead for lead in own if lead.level > usual + math.log(0.6)]
            names = tuple(sorted(lead.names[0] for lead in alike))
            parts = tuple(part for lead in alike for part in lead.parts)
            leads = [lead for lead in leads if lead not in alike] + [Lead(kind, names, parts)]
    return leads


def leads_of(evidence: Evidence, parts: Sequence[Part]) -> list[Lead]:
    """List what is slow. What has failed is left to `evidence.failures`."""
    parts = [p for p in parts if p.kind != TARGET or p.name not in evidence.failures.of_targets]
    leads = list(_slow_servers(evidence, parts))
    of_server = {lead.names[0]: lead.levels() for lead in leads}
    by_part = defaultdict(list)
    for part in parts:
        if part.slow and part.kind != SERVER:
            server = evidence.targets[part.name].server if part.kind == TARGET else ""
            inherited = of_server.get(server, {}).get(part.operation)
            if inherited is None or part.level < inherited + math.log(0.6):
                by_part[part.kind, part.name].append(part)
    leads += [Lead(kind, (name,), tuple(own)) for (kind, name), own in by_part.items()]
    targets = {part.name for part in parts if part.kind == TARGET}
    servers = {evidence.targets[name].server for name in targets}
    seen = Counter({TARGET: len(targets), SERVER: len(servers)})
    return sorted(_together(leads, seen), key=Lead.urgency)
