"""The operators' notes, and the names that belong to one file system."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from burstlab.base.spans import Span
from burstlab.config.fields import Section, Text, Texts

KEYS = ("notes", "same_system")
"""The config's keys that no measurement depends on."""
_YEARS = range(1971, 2200)


def parse_day(written: object) -> date:
    text = "" if written is None else str(written).strip()
    try:
        day = date.fromisoformat("" if "W" in text else text)  # A week would pass for its Monday.
    except ValueError:
        how = "2026-03-02, without a time of day" if ":" in text else "2026-03-02"
        raise ValueError(f"{text!r} is not a day; write it like {how}") from None
    if day.year not in _YEARS:
        raise ValueError(f"{day} is not in the years {_YEARS[0]} to {_YEARS[-1]}")
    return day


def start_of(day: date, timezone: str) -> float:
    """Return the epoch seconds at which a day begins."""
    return datetime.combine(day, time(), ZoneInfo(timezone)).timestamp()


def _one_line(text: str) -> str:
    if not (line := " ".join("".join(c if c >= " " else " " for c in text).split())):
        raise ValueError("is empty; say what happened")
    return line


Day = Annotated[date, BeforeValidator(parse_day)]


class Note(Section):
    """A list of what the operators know: maintenance, upgrades and incidents. Notes are shown on
    every time axis, and never cause a measurement."""

    first: Day = Field(alias="from")
    """Its first day, such as `2026-03-02`, in the study's time zone."""
    to: Day | None = None
    """Its last day, which is inside it. By default the first."""
    text: Annotated[str, AfterValidator(_one_line)]
    """What happened. It goes into pages and packs as it is written."""
    systems: Texts = []
    """The file systems that it is about; by default all."""
    exclude: bool = False
    """Whether what was measured on those days is left out of the analysis."""

    @model_validator(mode="before")
    @classmethod
    def _text_is_whole(cls, written: object) -> object:
        """In braces, YAML takes what follows a comma for another key."""
        keys = {field.alias or name for name, field in cls.model_fields.items()}
        for key, value in written.items() if isinstance(written, dict) else ():
            if value is None and key not in keys:
                raise ValueError(f"{key!r} stands alone; put a text that has a comma in quotes")
        return written

    @model_validator(mode="after")
    def _is_in_order(self) -> Self:
        if self.last < self.first:
            raise ValueError(f"`to` ({self.last}) is before `from` ({self.first}); swap them")
        return self

    @property
    def last(self) -> date:
        return self.to or self.first

    def span(self, timezone: str) -> tuple[float, float]:
        """Return the epoch seconds of its start, and of the first moment after it."""
        return start_of(self.first, timezone), start_of(self.last + timedelta(days=1), timezone)

    def is_about(self, system: str) -> bool:
        return not self.systems or system in self.systems


def joined_names(same_system: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """Return, for each name in `same_system`, the name under which it is shown."""
    joined = {system: system for system in same_system}
    for system, names in same_system.items():
        for name in names:
            if (other := joined.setdefault(name, system)) != system:
                raise ValueError(
                    f"{name} stands under both {other} and {system}; list all the names of one "
                    "file system under one of them"
                )
    return joined


def _checked(same_system: dict[str, list[str]]) -> dict[str, list[str]]:
    joined_names(same_system)
    return same_system


SameSystem = Annotated[
    dict[Text, Texts],
    BeforeValidator(lambda written: {} if written is None else written),
    AfterValidator(_checked),
]


def as_settings(notes: Iterable[Note], joined: Mapping[str, str]) -> list[dict[str, Any]]:
    """Return the notes for a recipe: by date, and with their systems under the joined names."""
    return [
        note.model_dump(mode="json", by_alias=True)
        | {"systems": sorted({joined.get(name, name) for name in note.systems})}
        for note in sorted(notes, key=lambda note: (note.first, note.last))
    ]


def from_settings(settings: Iterable[Mapping[str, Any]]) -> list[Note]:
    return [Note.model_validate(note) for note in settings]


def notes_at(
    notes: Iterable[Note], system: str, timezone: str, start: float, end: float | None = None
) -> list[Note]:
    """Return the notes that hold for a system at a time, or at any time from `start` to `end`.

    Times are epoch seconds. The system and the notes' systems have to be under their joined names.
    """
    spans = ((note, *note.span(timezone)) for note in notes if note.is_about(system))
    return [
        note
        for note, begins, ends in spans
        if start < ends and (start >= begins or (end is not None and end > begins))
    ]


def spans_left_out(notes: Iterable[Note], timezone: str, joined: Mapping[str, str]) -> list[Span]:
    """List what the notes leave out. Their systems are joined, and the spans have every name."""
    return [
        [
            *note.span(timezone),
            sorted({*note.systems, *(n for n in joined if joined[n] in note.systems)}),
        ]
        for note in notes
        if note.exclude
    ]
