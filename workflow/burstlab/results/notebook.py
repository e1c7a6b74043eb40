"""The operators' notes, held against the rows and the times of a history."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

import pandas as pd

from burstlab.config.notes import Note, from_settings, notes_at


def in_words(note: Note) -> str:
    days = f"{note.first} to {note.last}" if note.last > note.first else note.first
    return f"{note.text} ({days}{', left out' if note.exclude else ''})"


@dataclass(frozen=True)
class Notebook:
    """Times are epoch seconds, and file systems are under their joined names."""

    notes: Sequence[Note] = ()
    """By date."""
    timezone: str = "UTC"

    @classmethod
    def of(cls, settings: Iterable[Mapping[str, Any]], timezone: str | None) -> "Notebook":
        """`settings` are `Study.notes`."""
        return cls(from_settings(settings), timezone or "UTC")

    @cached_property
    def _excluding(self) -> list[tuple[int, Note, float, float]]:
        numbered = enumerate(self.notes, 1)
        return [(n, note, *note.span(self.timezone)) for n, note in numbered if note.exclude]

    def leaving_out(self, rows: pd.DataFrame) -> pd.Series:
        """Return the number of the first note that leaves out each row, or 0.

        The rows have `system` and `start`. A daily probe that never began has only its `day`.
        """
        numbers = pd.Series(0, rows.index)
        for number, note, begins, ends in reversed(self._excluding):
            inside = rows["start"].between(begins, ends, "left")
            if "day" in rows:
                undated = rows["day"].notna() & rows["end"].isna()
                on_day = rows["day"].astype("str").between(str(note.first), str(note.last))
                inside = on_day.where(undated, inside)
            numbers[inside & (rows["system"].isin(note.systems) if note.systems else True)] = number
        return numbers

    def excluding_day(self, system: str, day: date) -> Note | None:
        own = (note for note in self.notes if note.exclude and note.is_about(system))
        return next((note for note in own if note.first <= day <= note.last), None)

    def gaps(self, system: str) -> list[tuple[float, float]]:
        """List the spans that are left out, with those that touch as one."""
        gaps: list[tuple[float, float]] = []
        for _, note, begins, ends in self._excluding:
            if not note.is_about(system):
                continue
            if gaps and begins <= gaps[-1][1]:
                begins, ends = gaps[-1][0], max(gaps.pop()[1], ends)
            gaps.append((begins, ends))
        return gaps

    def left_out_s(self, system: str, start: float, end: float) -> float:
        """Return how much of the time from `start` to `end` is left out."""
        return sum(max(min(end, b) - max(start, a), 0) for a, b in self.gaps(system))

    def counted_s(self, system: str, start: float, end: float) -> float:
        """Return the rest of that time."""
        return end - start - self.left_out_s(system, start, end)

    def covers(self, system: str, start: float, end: float) -> bool:
        return any(a <= start and end < b for a, b in self.gaps(system))

    def met(self, spans: Iterable[tuple[str, float, float]]) -> str | None:
        """Return in words the notes that meet any span, which is a system, a start and an end."""
        met = [
            note
            for system, start, end in spans
            for note in notes_at(self.notes, system, self.timezone, start, end)
        ]
        return (
            "; ".join(dict.fromkeys(in_words(note) for note in self.notes if note in met)) or None
        )
