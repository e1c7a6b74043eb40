"""One row of a triage's answer."""

import math
from dataclasses import dataclass

from burstlab.search.results import SMALL, WRITE

FAILS, STALLS, SLOW_NOW = "fails", "stalls", "slow now"
SYSTEM = "system"


@dataclass(frozen=True)
class Suspect:
    kind: str
    name: str
    problem: str
    evidence: str
    next_step: str
    seen: tuple[float, float]
    severity: str = "watch"
    effect: float = math.nan
    direction: str = ""
    members: str = ""
    server: str = ""
    fullness: float | None = None
    state: str = ""


def direction_of(operations: set[str]) -> str:
    data = operations - {SMALL}
    return "both" if len(data) > 1 else next(iter(data), WRITE)
