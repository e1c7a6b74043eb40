"""The spans of time that an analysis leaves out."""

from collections.abc import Sequence
from typing import Any

Span = Sequence[Any]
"""Days that are left out: their start, their end, and the systems' names (none for all)."""


def span_over(spans: Sequence[Span], system: str, start: float, end: float) -> int:
    """Return the number, from 1, of the first span that a measurement reaches into; or else 0."""
    for number, (begins, ends, names) in enumerate(spans, 1):
        if start < ends and (start >= begins or end > begins) and (not names or system in names):
            return number
    return 0
