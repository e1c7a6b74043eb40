"""A step's answer to one of its topic's questions: a verdict, and a sentence that can be quoted."""

from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from burstlab.base.publish import write_json
from burstlab.base.units import capitalised


class Verdict(StrEnum):
    YES = "yes"
    NO = "no"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    statement: str
    needs: str = ""
    """Of an unknown: the data that would settle it."""
    notes: list[str] = field(default_factory=list)

    def write(self, path: Path) -> None:
        write_json(path, vars(self))


def answer(verdict: Verdict, sentence: str, needs: str = "", *notes: str) -> Finding:
    if needs:
        sentence += f"; to settle it, {needs}"
    return Finding(verdict, f"{capitalised(sentence)}.", needs, [note for note in notes if note])
