"""Leaving out what is no row of a table: empty rows, totals and repeats of the header."""

import re
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from burstlab.base.textfiles.cells import Cells
from burstlab.base.textfiles.evidence import Gaps
from burstlab.base.textfiles.header import TOTAL, Header

_DIGIT = re.compile(r"[0-9]")


def _rows_with(cells: Cells, wanted: Callable[[str], object]) -> list[tuple[int, list[str]]]:
    """List the rows with a wanted word, which has no digits, each with its place."""
    matching = np.zeros(len(cells.lines), bool)
    for column in cells.columns:
        words = {shape for shape in column.shapes[1] if not _DIGIT.search(shape) and wanted(shape)}
        if words:
            matching |= column.by_shape(words.__contains__)[column.codes]
    rows = np.flatnonzero(matching)
    return list(zip(rows.tolist(), cells.texts(rows), strict=True))


class Sieve:
    """Takes a table's parts in their order."""

    def __init__(self, header: Header, gaps: Gaps) -> None:
        self._header, self._gaps, self._section = header, gaps, 1

    def _headers(self, cells: Cells) -> NDArray[np.bool_]:
        header, is_header = self._header, np.zeros(len(cells.lines), bool)
        first = next(iter(header.columns.required))
        for place, row in _rows_with(cells, lambda word: header.columns.name(word) == first):
            is_header[place] = header.repeats(cells.lines[place], row)
        return is_header

    def rows(self, cells: Cells) -> tuple[Cells, NDArray[np.intp]]:
        """Return the rows, and for each a number that goes up at each repeat of the header."""
        is_header = self._headers(cells)
        section = self._section + is_header.cumsum()
        self._section += is_header.sum()
        gaps = {
            place: empty[column.codes]
            for place, column in enumerate(cells.columns)
            if (empty := column.is_empty()).any()
        }
        kept = ~is_header
        if len(gaps) == len(cells.columns):
            kept &= ~np.all(list(gaps.values()), axis=0)
        labelled = _rows_with(cells, re.compile(TOTAL).fullmatch)
        likely = {place: row for place, row in labelled if self._gaps.may_be_total(row)}
        kept[list(likely)] = False
        if kept.any():
            self._gaps.add(place for place, empty in gaps.items() if (empty & kept).any())
        kept[[place for place, row in likely.items() if not self._gaps.is_total(row)]] = True
        return cells.only(kept), section[kept]
