"""What the whole of a table shows about how to read any one cell, such as `1,250` or `01/03/2026`.

A large table is read in parts, and each is judged by the evidence so far. The answers are kept, and
if later parts overturn one, the table is read again.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from burstlab.base.textfiles import dates, numerals
from burstlab.base.textfiles.column import Column
from burstlab.base.textfiles.header import is_total

T = TypeVar("T")
_MARKED_NUMERAL = re.compile(r"(?=.*[.,])[-+\d.,'\u2019 \xa0\u202feE]+")


class _Asked:
    def __init__(self) -> None:
        self._answers: set[tuple[Callable[..., object], tuple[Any, ...], object]] = set()

    def _ask(self, question: Callable[..., T], *about: object) -> T:
        answer = question(*about)
        self._answers.add((question, about, answer))
        return answer

    def overturned(self) -> bool:
        """Whether any answer since the last call would now be another."""
        answers, self._answers = self._answers, set()
        return any(question(*about) != answer for question, about, answer in answers)


class Gaps(_Asked):
    """Which columns ordinary rows leave empty. A total has a gap where they have none."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self._width = width
        self._filled: set[int] | None = None

    def add(self, empty: Iterable[int]) -> None:
        """Take in some ordinary rows, which have empty cells in these columns."""
        filled = set(range(self._width)) if self._filled is None else self._filled
        self._filled = filled - set(empty)

    def _is_total(self, gaps: tuple[bool, ...]) -> bool:
        return any(gaps[place] for place in self._filled or ())

    def is_total(self, row: list[str]) -> bool:
        return self._ask(self._is_total, tuple(not cell for cell in row))

    def may_be_total(self, row: list[str]) -> bool:
        return is_total(row, range(self._width))


class Evidence(_Asked):
    def __init__(self, separator: str) -> None:
        super().__init__()
        self._separator = separator
        self._numerals: dict[str, set[str]] = defaultdict(set)
        self._day_first: dict[str, set[bool]] = defaultdict(set)
        self._seen: set[str] = set()

    def add(self, columns: Mapping[str, Column]) -> None:
        for name, column in columns.items():
            if name:
                self._numerals[name].update(filter(_MARKED_NUMERAL.fullmatch, column.shapes[1]))

    def _shows(self, mark: str) -> bool:
        return any(numerals.shows_decimals(shapes, mark) for shapes in self._numerals.values())

    def _marks_thousands(self, column: str, shape: str, whole: bool) -> bool | None:
        shapes, mark = list(self._numerals[column]), shape[-4]
        if whole:
            commas = self._separator == ";" or self._shows(",")
            number = numerals.whole_number(shape, numerals.marks_thousands(shapes), commas)
            return None if number is None else True
        decimal = numerals.decimal_mark(mark, shapes, self._separator, self._shows)
        return None if decimal is None else decimal != mark

    def marks_thousands(self, column: str, shape: str, whole: bool) -> bool | None:
        """Whether values such as 1,250 have their thousands marked. None if nothing says."""
        return self._ask(self._marks_thousands, column, shape, whole)

    def _day_comes_first(self, column: str) -> bool | None:
        shown = self._day_first[column]
        return next(iter(shown)) if len(shown) == 1 else None

    def day_comes_first(self, column: str, texts: Iterable[str]) -> bool | None:
        """Whether 01/03/2026 is in March. None unless the numbers above 12 stand in one place."""
        self._day_first[column] |= dates.day_orders(texts)
        return self._ask(self._day_comes_first, column)

    def _was_seen(self, what: str) -> bool:
        return what in self._seen

    def anywhere(self, what: str, here: bool) -> bool:
        """Whether `what` is so in any part of the table. `here` is whether it is in this one."""
        if here:
            self._seen.add(what)
        return self._ask(self._was_seen, what)
