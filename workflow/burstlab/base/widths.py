"""A figure's width, as the config gives it."""

import re

_COLUMNS_IN = {"single": 3.33, "double": 7.0}
_TO_AN_INCH = {"in": 1, "cm": 2.54, "mm": 25.4, "pt": 72.27}
"""The point is TeX's, in which LaTeX gives the width of a column."""
_LEAST_IN, _MOST_IN = 3, 14


def inches_of(width: str) -> float:
    if length := re.fullmatch(r"(\d{1,4}(?:\.\d+)?) ?(in|cm|mm|pt)", width):
        return float(length[1]) / _TO_AN_INCH[length[2]]
    if width not in _COLUMNS_IN:
        raise ValueError("should be single, double, or a length such as 89mm, 3.5in or 241pt")
    return _COLUMNS_IN[width]


def check_width(width: str) -> str:
    if not _LEAST_IN <= inches_of(width) <= _MOST_IN:
        raise ValueError(f"should be from {_LEAST_IN}in to {_MOST_IN}in")
    return width
