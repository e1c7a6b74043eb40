"""A table's text as columns of cells, a part at a time. pandas' parser splits the text."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from burstlab.base.errors import UserError
from burstlab.base.textfiles.column import WIDEST, WORD, Column, as_bytes, decoded
from burstlab.base.textfiles.header import BEGINS_NO_ROW, Header
from burstlab.base.textfiles.text import MOST_BYTES

_CELLS_AT_ONCE = 2_500_000
_TOO_MANY = "there are more cells than columns"


@dataclass(frozen=True)
class Cells:
    lines: NDArray[np.intp]
    """Where each row begins."""
    columns: list[Column]

    @classmethod
    def joined(cls, parts: Sequence["Cells"]) -> "Cells":
        columns = zip(*(part.columns for part in parts), strict=True)
        lines = np.concatenate([part.lines for part in parts])
        return cls(lines, list(map(Column.joined, columns)))

    def only(self, rows: NDArray[np.bool_]) -> "Cells":
        if rows.all():
            return self
        return Cells(self.lines[rows], [column.only(rows) for column in self.columns])

    def texts(self, rows: NDArray[np.intp]) -> list[list[str]]:
        columns = (decoded(column.values[column.codes[rows]]) for column in self.columns)
        return list(map(list, zip(*columns, strict=True)))


class BadRow(Exception):
    """The parser stopped at a row, which has too many cells or an open quotation mark."""

    def __init__(self, row: int, is_open: bool) -> None:
        self.row, self.is_open = row, is_open

    def for_user(self, path: Path, line: int) -> UserError:
        if self.is_open:
            return _never_closed(path)
        return UserError(f"{path}, line {line}: {_TOO_MANY}")


def _never_closed(path: Path) -> UserError:
    return UserError(f"{path}: a quotation mark is never closed")


def split_cells(content: bytes, **options: object) -> pd.DataFrame:
    try:
        return pd.read_csv(io.BytesIO(content), skip_blank_lines=False, low_memory=False, **options)
    except pd.errors.ParserError as error:
        if "out of memory" in str(error):
            raise MemoryError from None
        if line := re.search(r"in line (\d+)", str(error)):
            raise BadRow(int(line[1]) - 1, is_open=False) from None
        row = re.search(r"at row (\d+)", str(error))
        raise BadRow(int(row[1]) if row else 0, is_open=True) from None


def _parts(piece: bytes, most: int) -> Iterator[tuple[bytes, int, bool]]:
    """Yield parts of at most so many lines, each with its count of line ends, and whether it may
    have a line that is no row."""
    content = np.frombuffer(piece, np.uint8)
    starts = np.r_[0, np.flatnonzero(content[:-1] == ord("\n")) + 1, len(piece)]
    is_odd = np.isin(content[starts[:-1]], list(BEGINS_NO_ROW))
    for lines in np.array_split(np.arange(len(is_odd)), -(-len(is_odd) // most)):
        part = piece[starts[lines[0]] : starts[lines[-1] + 1]]
        yield part, len(lines) - (not part.endswith(b"\n")), bool(is_odd[lines].any())


class _Splitter:
    """Every text that it is given begins with a line that is no row: the header, or a stand-in."""

    def __init__(self, header: Header) -> None:
        self._header, self._width = header, len(header.names)
        # One more column shows a cell too many, and lets each line end with a separator.
        self._kinds = dict.fromkeys(range(self._width + 1), f"S{WIDEST}")

    def _split(self, content: bytes, rows: int | None) -> list[NDArray[Any]]:
        """Bytes of a fixed width cost a tenth of what strings do, but are cut off in silence. So
        a column that fills its width is split again, as strings."""
        separator = r"\s+" if self._header.separator == " " else self._header.separator
        layout = {"sep": separator, "header": None, "names": list(self._kinds), "nrows": rows}
        spaced = b" " in content  # Looking out for spaces costs the parser a quarter of its time.
        as_written = {"dtype": self._kinds, "na_filter": False, "skipinitialspace": spaced}
        frame = split_cells(content, **layout, **as_written)
        columns = [np.ascontiguousarray(frame[place]) for place in frame]
        fixed = (place for place, cells in enumerate(columns) if cells.dtype != object)
        if full := [place for place in fixed if as_bytes(columns[place])[:, -1].any()]:
            self._kinds |= dict.fromkeys(full, "object")
            return self._split(content, rows)
        return columns

    def _expect(self, columns: list[Column]) -> None:
        """The next part's cells will be about as long as these."""
        for place, column in enumerate(columns):
            width = min(((column.lengths.max(initial=0) + 2) // WORD + 1) * WORD, WIDEST)
            self._kinds[place] = "object" if column.values.dtype == object else f"S{width}"

    def _lines(self, columns: list[NDArray[Any]], first: int) -> NDArray[np.intp]:
        """Return where each row begins, and the line after them. A cell may have line breaks."""
        breaks = np.sum([[text.count("\n") for text in decoded(own)] for own in columns], axis=0)
        lines: NDArray[np.intp] = first + np.r_[0, np.cumsum(breaks + 1)]
        for row in np.flatnonzero(breaks):
            self._header.check_quotes(lines[row], [decoded(cells[[row]])[0] for cells in columns])
        return lines

    def _checked(self, lines: NDArray[np.intp], columns: list[Column]) -> Cells:
        first, last, beyond = (~columns[n].is_empty()[columns[n].codes] for n in (0, -2, -1))
        short = first & ~last & (self._header.separator == " ")
        if (bad := beyond | short).any():
            missing = "a cell is missing; separate cells by commas"
            row = bad.argmax()
            raise self._header.error(lines[row], _TOO_MANY if beyond[row] else missing)
        return Cells(lines, columns[:-1])

    def cells(self, content: bytes, first: int, count: int) -> tuple[Cells, int]:
        """Return the rows of the `count` lines from line `first` on, and the line after them.

        A row whose quotation mark is still open at the end is left out."""
        stop = None
        try:
            written = self._split(content, None)
        except BadRow as bad:
            if not bad.row:
                return Cells(np.arange(0), [Column.blank(0)] * self._width), first
            stop, written = bad, self._split(content, bad.row)
        lines = first + np.arange(len(written[0]) + 1)
        if len(written[0]) < count and b'"' in content:
            lines = self._lines(written, first)
        columns = [Column.of(cells[1:]) for cells in written]
        self._expect(columns)
        cells = self._checked(lines[1:-1], [column.stripped() for column in columns])
        if stop and not stop.is_open:
            raise stop.for_user(self._header.path, lines[-1])
        return cells, lines[-1] if stop else first + count


def cells_of(header: Header, pieces: Iterable[bytes]) -> Iterator[Cells]:
    """Yield the rows below the header. `pieces` are the file's text, cut after line ends."""
    splitter, width = _Splitter(header), len(header.names)
    stand_in = (header.separator.join(['""'] * width) + "\n").encode()
    # What is not split yet, from line `first` on, and its count of line ends.
    waiting, first, ends = b"", header.line, 0
    for number, piece in enumerate(pieces):
        piece = piece if number else piece.split(b"\n", header.line - 1)[-1]
        for part, count, is_odd in _parts(piece, max(_CELLS_AT_ONCE // width, 1)):
            part = header.blanked(part.decode(), first + ends).encode() if is_odd else part
            stays_open = waiting and b'"' not in part
            waiting, ends = waiting + part, ends + count
            if len(waiting) > MOST_BYTES + len(part):
                raise _never_closed(header.path)
            if stays_open or not waiting:
                continue
            lead = stand_in if first > header.line else b""
            lines = ends + (not waiting.endswith(b"\n"))
            cells, after = splitter.cells(lead + waiting, first - bool(lead), lines + bool(lead))
            done = after - first
            waiting = waiting.split(b"\n", done)[-1] if done < lines else b""
            first, ends = after, ends - done
            yield cells
    if waiting:
        raise _never_closed(header.path)
