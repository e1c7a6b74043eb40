"""A criterion and its possible verdicts. `plan` imports this, so it stays light."""

from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import Any

Criterion = Mapping[str, Any]
"""An entry under `acceptance`, as JSON."""


class Outcome(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    UNDECIDED = "undecided"


def worst(outcomes: Iterable[str]) -> Outcome:
    """One failure fails the whole, whatever else is open."""
    return min(map(Outcome, outcomes), key=[Outcome.FAIL, Outcome.UNDECIDED, Outcome.PASS].index)
