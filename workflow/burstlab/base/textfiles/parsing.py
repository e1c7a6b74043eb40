"""A column's distinct values as numbers or times, by pandas' parsers."""

import io

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from burstlab.base.textfiles import numerals
from burstlab.base.textfiles.column import Column, as_bytes, decoded

_PLAIN = r"[+-]?[0-9]{1,18}(?:[.,][0-9]{1,19}|(?:\.[0-9]{1,14})?[eE][+-]?[0-9]{1,2})?"
_MAYBE_A_NUMBER = r"(?=\D*\d)[^:/a-df-zA-DF-Z]*"
_COMMA_AS_POINT = bytes.maketrans(b",", b".")
_YEARS = ("1969", "2200")
"""A mistyped year may be beyond what pandas can hold."""


def _plain_numbers(values: NDArray[np.bytes_]) -> NDArray[np.float64]:
    """The CSV parser takes a third of the time of any conversion of strings."""
    as_bytes(values)[:, -1] = ord("\n")
    lines = io.BytesIO(values.tobytes().translate(_COMMA_AS_POINT, delete=b"\0"))
    return np.array(pd.read_csv(lines, header=None, dtype=float, na_filter=False)[0])


def as_numbers(column: Column) -> NDArray[np.float64]:
    """Return NaN for what is no number. In a value such as 1,250, the mark is taken as decimal."""
    numbers = np.full(len(column.values), np.nan)
    if (plain := column.shaped(_PLAIN)).any():
        numbers[plain] = _plain_numbers(column.short[plain])
    if (others := ~plain & column.shaped(_MAYBE_A_NUMBER)).any():
        texts = pd.Series(decoded(column.values[others]), dtype=object)
        parsed = pd.to_numeric(texts, errors="coerce").astype(float)
        numbers[others] = parsed.fillna(texts[parsed.isna()].map(numerals.clear_number))
    return numbers


def as_epoch_seconds(column: Column, timezone: str) -> tuple[NDArray[np.float64], bool]:
    """Return ISO 8601's times, or NaN, and whether any had no zone and got `timezone`."""
    texts, seconds = column.texts, np.full(len(column.values), np.nan)
    likely = (texts >= _YEARS[0]) & (texts <= _YEARS[1])
    zoned = column.shaped(r".*(?:Z|[+-]\d\d:\d\d)")
    for own in filter(np.any, (likely & zoned, likely & ~zoned)):
        written = pd.Index(texts[own], object)
        moments = pd.to_datetime(written, format="ISO8601", utc=True, errors="coerce", cache=False)
        if not zoned[own][0]:  # In the hour that autumn repeats, the first is taken.
            first = np.ones(len(moments), bool)
            moments = moments.tz_localize(None).tz_localize(timezone, first, "shift_forward")
        seconds[own] = (moments.tz_convert("UTC") - pd.Timestamp(0, tz="UTC")).total_seconds()
    return seconds, bool((~zoned & ~np.isnan(seconds)).any())
