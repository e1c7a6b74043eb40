"""Numbers with a decimal point or comma, and with their thousands marked or not."""

import math
import re
from collections.abc import Callable, Iterable, Sequence

UNCLEAR = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"
"""Such as 1,250, whose mark may be either."""
_OTHER = {".": ",", ",": "."}
_FORMS = {
    mark: re.compile(
        rf"[+-]?(?:[1-9]\d{{0,2}}(?P<group>[{other}'\u2019 \xa0\u202f])\d{{3}}"
        rf"(?:(?P=group)\d{{3}})*|\d+|(?=[{mark}]\d))(?:[{mark}]\d*)?(?:[eE][+-]?\d+)?",
        re.ASCII,
    )
    for mark, other in _OTHER.items()
}


def read_number(text: str, decimal: str) -> float:
    """Return the number, or NaN unless the text is one with that decimal mark."""
    if not (match := _FORMS[decimal].fullmatch(text)):
        return math.nan
    return float((text.replace(match["group"], "") if match["group"] else text).replace(",", "."))


def clear_number(text: str) -> float:
    """Read a text that is not `UNCLEAR`, with either decimal mark."""
    number = read_number(text, ".")
    return read_number(text, ",") if math.isnan(number) else number


def _only_with(text: str, decimal: str) -> bool:
    return bool(_FORMS[decimal].fullmatch(text)) and not _FORMS[_OTHER[decimal]].fullmatch(text)


def shows_decimals(values: Iterable[str], mark: str) -> bool:
    """Whether any value has `mark` where it can only stand before decimals."""
    return any(mark in text and _only_with(text, mark) for text in values)


def _shows_thousands(values: Iterable[str], mark: str) -> bool:
    return any(mark in text and _only_with(text, _OTHER[mark]) for text in values)


def decimal_mark(
    mark: str, column: Sequence[str], separator: str, table_shows: Callable[[str], bool]
) -> str | None:
    """Return the decimal mark of the `UNCLEAR` values with `mark`, or None if nothing settles it.

    The column's other values go first, then the rest of the table, then the separator.
    """
    other = _OTHER[mark]
    decimals = shows_decimals(column, mark) or _shows_thousands(column, other)
    if _shows_thousands(column, mark):
        return None if decimals else other
    if shows_decimals(column, other):  # Either this marks thousands, or two people typed.
        return None
    if decimals:
        return mark
    if table_shows(mark) != table_shows(other):
        return mark if table_shows(mark) else None
    return mark if mark == ("," if separator == ";" else ".") else None


def whole_number(text: str, marked: bool, commas_are_decimal: bool) -> float | None:
    """Read an `UNCLEAR` text that has to be whole, which settles all but such as 512.000.

    `marked` is whether its column is known to have its thousands marked.
    """
    if text.endswith("000") and not marked and (text[-4] == "." or commas_are_decimal):
        return None
    return read_number(text, _OTHER[text[-4]])


def marks_thousands(column: Iterable[str]) -> bool:
    """Whether any value of a column of whole numbers has a mark that can be nothing else."""
    pattern = re.compile(r"[+-]?[1-9]\d{0,2}(?:[.,](?!000)\d{3}|([.,])\d{3}(?:\1\d{3})+)")
    return any(map(pattern.fullmatch, column))
