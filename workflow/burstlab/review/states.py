"""The states of a file system in a period, and one sentence for those of several."""

from collections.abc import Mapping
from enum import Enum

from burstlab.base.units import counted, listed

_MOST_NAMED = 4
_VERBS = {"has": "have", "was": "were", "its": "their"}


class State(Enum):
    """The most urgent first. What is new in the period comes before what was known."""

    DOWN = "Fell", "problem", "had a fall that is not over"
    OUT = "Outage", "problem", "had an outage that is not over"
    FAULTY = "Faulty parts", "problem", "had faulty parts"
    FELL = "Fell", "watch", "had a fall, and then went unmeasured"
    RECOVERED = "Fell, and recovered", "watch", "had a fall that is over"
    LOWER = "Lower", "watch", "{was} slower than in the period before"
    STILL_DOWN = "Down from before", "watch", "still had a fall from before the period"
    SILENT = "No results", "watch", "gave no results"
    WATCH = "Watch", "watch", "had trouble to watch"
    BACK = "Recovered", "info", "recovered from an earlier fall"
    TOO_FEW = "Not enough data", "unknown", "{has} too few results to compare"
    UNSETTLED = "No fall found", "unknown", "showed no fall, but one is not ruled out"
    STEADY = "Held its level", "fine", "held {its} level"

    def __init__(self, word: str, severity: str, claim: str) -> None:
        self.word, self.severity, self.claim = word, severity, claim


def headline(states: Mapping[str, State]) -> str:
    clauses = []
    for state in State:
        if names := [system for system in states if states[system] == state]:
            verbs = _VERBS if len(names) > 1 else {verb: verb for verb in _VERBS}
            who = listed(names) if len(names) <= _MOST_NAMED else counted(len(names), "file system")
            clauses.append(f"{who} {state.claim.format_map(verbs)}")
    return f"{'; '.join(clauses)}."
