"""A step's answer to one of its topic's questions: a verdict, and a sentence that can be quoted."""

import math
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import Self

from burstlab.base.publish import write_json
from burstlab.base.units import capitalised

SYNTHETIC = "(Synthetic data) "
"""What the headlines and statements of a synthetic study begin with."""
_MOST_WORDS = 13
"""Of a headline. A synthetic study's gets two more."""


class Verdict(StrEnum):
    YES = "yes"
    NO = "no"
    UNKNOWN = "unknown"


class Severity(StrEnum):
    PROBLEM = "problem"
    WATCH = "watch"
    FINE = "fine"
    INFO = "info"


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    statement: str
    needs: str = ""
    """Of an unknown: the data that would settle it."""
    notes: list[str] = field(default_factory=list)
    headline: str = ""
    """Empty for the question's own."""
    severity: Severity | None = None
    """None for the one that the question gives this verdict."""
    value: float | None = None
    low: float | None = None
    high: float | None = None
    unit: str | None = None
    details: dict[str, object] = field(default_factory=dict)
    """Further keys of findings.json, which the question declares."""

    def headed(self, headline: str, severity: Severity | None = None) -> Self:
        """Give it a headline of its own, unless names in it make that too long."""
        headline = capitalised(headline) if len(headline.split()) <= _MOST_WORDS else ""
        return replace(self, headline=headline, severity=severity or self.severity)

    def with_figure(self, value: float, low: float, high: float, unit: str = "ratio") -> Self:
        """Add the statement's main number, with its interval."""
        known = [float(number) if math.isfinite(number) else None for number in (value, low, high)]
        if known[0] is None:
            return self
        return replace(self, value=known[0], low=known[1], high=known[2], unit=unit)

    def write(self, path: Path) -> None:
        write_json(path, vars(self))


def answer(verdict: Verdict, sentence: str, needs: str = "", *notes: str) -> Finding:
    if needs:
        sentence += f"; to settle it, {needs}"
    return Finding(verdict, f"{capitalised(sentence)}.", needs, [note for note in notes if note])
