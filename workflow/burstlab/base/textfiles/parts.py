"""Reading a table that is too large to hold, in parts. The result is that of reading it whole."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import TypeVar

from burstlab.base.errors import UserError
from burstlab.base.textfiles.cells import Cells, cells_of
from burstlab.base.textfiles.evidence import Evidence, Gaps
from burstlab.base.textfiles.header import Columns, Header, find_header, head_of
from burstlab.base.textfiles.large_text import LargeText
from burstlab.base.textfiles.sifting import Sieve
from burstlab.base.textfiles.table import Refusal, Table

T = TypeVar("T")


def _start(text: LargeText, columns: Columns) -> tuple[Header, Iterator[Cells]]:
    head, pieces = b"", text.pieces()
    while not (found := head_of(head)) and (piece := next(pieces, b"")):
        head += piece
    header = find_header(text.path, (found or head).decode(errors="ignore"), columns)
    return header, cells_of(header, chain([head], pieces))


def read_in_parts(text: LargeText, columns: Columns, read: Callable[[Table], T]) -> list[T]:
    """Return what `read` makes of each part that has rows.

    It has to judge each row by that row and the table's `evidence` alone. It may get a row twice.
    """
    header, parts = _start(text, columns)
    gaps, evidence = Gaps(len(header.names)), Evidence(header.separator)
    while True:
        sieve, results, refused = Sieve(header, gaps), [], []
        for part in parts:
            cells, section = sieve.rows(part)
            if not len(cells.lines):
                continue
            table = Table.of(header, cells, section, evidence)
            evidence.add(table.columns)
            try:
                results.append(read(table))
            except Refusal as refusal:  # A later part may settle it, or fail an earlier check.
                refused.append(cells.only(cells.lines == refusal.line))
            if refused:
                results.clear()
        if gaps.overturned():  # Totals were taken for rows, and are among the evidence.
            evidence = Evidence(header.separator)
        elif not evidence.overturned():
            break
        header, parts = _start(text, columns)
    if refused:
        cells = Cells.joined(refused)
        read(Table.of(header, cells, 0 * cells.lines, evidence))
        raise UserError(f"{text.path}, line {cells.lines[0]}: this row cannot be read")
    return results
