"""A column of cells, held so that a million of them need no Python objects.

Each distinct value is held once, as bytes of a fixed width. Rules about how a value is written are
tried on its *shape*, in which most digits are 1. A million times or numbers have few shapes.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from burstlab.base.textfiles.header import INVISIBLE

WIDEST = 40
"""In bytes. A column with a value of this length holds Python's strings."""
WORD = 8
_HIDE_DIGITS = bytes.maketrans(b"0123456789", b"1" * 10)
_ZERO = ord("0")


def first_rows(codes: NDArray[Any]) -> NDArray[np.intp]:
    """Return where each code first stands. Codes have to count up in that order."""
    highest = np.maximum.accumulate(codes[: codes.argmax() + 1]) if len(codes) else codes
    return np.flatnonzero(np.concatenate([[len(codes) > 0], highest[1:] > highest[:-1]]))


def combined_codes(*columns: NDArray[Any]) -> NDArray[np.intp]:
    """Number the distinct rows of these columns, in the order in which they first stand."""
    rows, varying = len(columns[0]), []
    is_new = np.zeros(rows, bool)
    is_new[:1] = True
    for values in columns:
        if values.strides != (0,) and (differs := values[1:] != values[:-1]).any():
            is_new[1:] |= differs
            varying.append(values)
    if not varying:
        return np.zeros(rows, np.intp)
    if np.count_nonzero(is_new) < rows // 4:  # Equal rows mostly stand together.
        heads = np.flatnonzero(is_new)
        codes = combined_codes(*(values[heads] for values in varying))
        return np.repeat(codes, np.diff(heads, append=rows))
    codes, _ = pd.factorize(varying[0])
    for values in varying[1:]:
        own, distinct = pd.factorize(values)
        codes, _ = pd.factorize(codes * len(distinct) + own)
    return np.asarray(codes)


def _distinct(values: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[Any]]:
    if values.dtype == object:
        codes, distinct = pd.factorize(values)
        return codes, distinct
    words = np.ascontiguousarray(values).view("u8").reshape(-1, values.itemsize // WORD)
    codes = combined_codes(*words.T)
    return codes, values.take(first_rows(codes))


def as_bytes(values: NDArray[Any]) -> NDArray[np.uint8]:
    """View fixed-width values as rows of bytes."""
    return values.view(np.uint8).reshape(-1, values.itemsize)


def decoded(values: NDArray[Any]) -> list[str]:
    if values.dtype == object or not len(values):
        return list(values)
    return b"\0".join(values.tolist()).decode().split("\0")


def _fixed_width(texts: Sequence[bytes]) -> NDArray[np.bytes_]:
    """At least one byte is left to spare."""
    longest = max(map(len, texts), default=0)
    return np.array(texts, f"S{(longest // WORD + 1) * WORD}")


def _compact(texts: Sequence[str]) -> NDArray[Any]:
    encoded = [text.encode() for text in texts]
    is_wide = max(map(len, encoded), default=0) >= WIDEST
    return np.array(texts, object) if is_wide else _fixed_width(encoded)


def _strip(text: str) -> str:
    return text.strip().strip(INVISIBLE)


@dataclass(frozen=True)
class Column:
    codes: NDArray[np.intp]
    """For each row, its place in `values`."""
    values: NDArray[Any]
    """Distinct, and in the order in which they first stand."""

    @classmethod
    def of(cls, cells: NDArray[Any]) -> "Column":
        """`cells` are strings, or bytes whose width is a multiple of `WORD`."""
        codes, values = _distinct(cells)
        return cls(codes, _compact(values.tolist()) if values.dtype == object else values)

    @classmethod
    def blank(cls, rows: int) -> "Column":
        return cls(np.zeros(rows, np.intp), _fixed_width([b""] if rows else []))

    @classmethod
    def joined(cls, parts: Sequence["Column"]) -> "Column":
        if len(parts) == 1:
            return parts[0]
        is_wide = any(part.values.dtype == object for part in parts)
        every = cls.of(np.concatenate([part.texts if is_wide else part.values for part in parts]))
        offsets = np.cumsum([0, *(len(part.values) for part in parts[:-1])])
        places = [part.codes + offset for part, offset in zip(parts, offsets, strict=True)]
        return cls(every.codes[np.concatenate(places)], every.values)

    def only(self, rows: NDArray[Any]) -> "Column":
        codes, used = pd.factorize(self.codes[rows])
        return Column(codes, self.values[used])

    def distinct(self, which: NDArray[np.bool_]) -> "Column":
        """Return a column that has each of these values once."""
        return Column(np.arange(which.sum()), self.values[which])

    def stripped(self) -> "Column":
        """Return the column without spaces and invisible marks around its values."""
        if self.values.dtype == object:
            values = np.array(list(map(_strip, self.texts)), object)
        else:
            places, content = np.arange(len(self.values)), as_bytes(self.values)
            ends = np.stack([content[:, 0], content[places, self.lengths - 1]])
            odd = ((ends <= ord(" ")) | (ends > ord("~"))).any(axis=0) & (self.lengths > 0)
            if not odd.any():
                return self
            values = self.values.copy()
            values[odd] = [_strip(text).encode() for text in decoded(values[odd])]
        merged = Column.of(values)
        return Column(merged.codes[self.codes], merged.values)

    def cell(self, row: int) -> str:
        return decoded(self.values[[self.codes[row]]])[0]

    @cached_property
    def texts(self) -> NDArray[np.object_]:
        return np.array(decoded(self.values), object)

    @cached_property
    def short(self) -> NDArray[np.bytes_]:
        """The values as bytes of a fixed width. Those that are too long for it are empty."""
        if self.values.dtype != object:
            return self.values
        encoded = (text.encode() for text in self.texts)
        return _fixed_width([text if len(text) < WIDEST else b"" for text in encoded])

    @cached_property
    def lengths(self) -> NDArray[np.intp]:
        """Of `short`."""
        return np.strings.str_len(self.short)

    @cached_property
    def shapes(self) -> tuple[NDArray[np.intp], list[str]]:
        """For each value the place of its shape, and the shapes. A long value is its own.

        The zeros that say something about a number stay: one in front, and three at the end."""
        content = as_bytes(self.short)
        hidden = np.frombuffer(bytearray(content).translate(_HIDE_DIGITS), self.short.dtype)
        marked = as_bytes(hidden)
        signed = (content[:, 0] == ord("+")) | (content[:, 0] == ord("-"))
        marked[content[:, 0] == _ZERO, 0] = _ZERO
        marked[signed & (content[:, 1] == _ZERO), 1] = _ZERO
        round_ones = np.flatnonzero(np.strings.endswith(self.short, b"000"))[:, None]
        marked[round_ones, self.lengths[round_ones] - np.arange(1, 4)] = _ZERO
        if self.values.dtype == object:
            hidden = np.where(self.lengths > 0, np.array(decoded(hidden), object), self.values)
        places, shapes = _distinct(hidden)
        return places, decoded(shapes)

    def by_shape(self, rule: Callable[[str], object], kind: type = bool) -> NDArray[Any]:
        """Return what `rule` makes of each value's shape."""
        places, shapes = self.shapes
        return np.array(list(map(rule, shapes)), object).astype(kind)[places]

    def shaped(self, pattern: str) -> NDArray[np.bool_]:
        """Whether each value's shape matches, so the pattern must not tell digits apart."""
        return self.by_shape(re.compile(pattern).fullmatch)

    def matches(self, pattern: str, shape: str = "") -> NDArray[np.bool_]:
        """Whether each value matches. Only those are tried whose shape matches `shape`, if any."""
        matching = self.shaped(shape) if shape else np.ones(len(self.values), bool)
        tried = decoded(self.values[matching]) if shape else self.texts
        matching[matching] = list(map(bool, map(re.compile(pattern).fullmatch, tried)))
        return matching

    def is_empty(self) -> NDArray[np.bool_]:
        """Whether each value is."""
        return np.asarray(self.values == ("" if self.values.dtype == object else b""))
