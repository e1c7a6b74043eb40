"""The operators' notes as pages and figures show them: numbered by date, and placed in time."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from burstlab.base.units import counted, listed
from burstlab.config.notes import from_settings

COUNTS = {
    "runs_left_out": "run",
    "triages_left_out": "triage",
    "results_left_out": "imported result",
}
"""The columns of notes.csv that count what a note leaves out."""


@dataclass(frozen=True)
class Mark:
    number: int
    days: str
    text: str
    exclude: bool
    systems: list[str]
    """Empty for all."""
    start: float
    end: float
    """In epoch seconds, and no longer inside it."""

    def meets(self, system: str, start: float, end: float) -> bool:
        is_about = not self.systems or system in self.systems
        return is_about and self.start <= end and start < self.end

    def in_words(self, most: int = 200) -> str:
        text = self.text if len(self.text) <= most else f"{self.text[: most - 1].rstrip()}…"
        return f"{self.days}{' (left out)' if self.exclude else ''}: {text}"


def marks_of(notes: Iterable[Mapping[str, Any]], timezone: str) -> list[Mark]:
    """The arguments are those in `Study.noted`."""
    return [
        Mark(
            number,
            f"{note.first} to {note.last}" if note.last > note.first else str(note.first),
            *(note.text, note.exclude, note.systems, *note.span(timezone)),
        )
        for number, note in enumerate(from_settings(notes), 1)
    ]


def amounts(counts: Mapping[str, int]) -> str:
    """Return such as `2 runs and 1 triage` from the counts by noun; empty if all are 0."""
    return listed([counted(int(number), noun) for noun, number in counts.items() if number])
