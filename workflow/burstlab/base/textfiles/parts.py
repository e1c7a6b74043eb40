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
MOST_CELLS = 2_000_000_000


def _start(text: LargeText, columns: Columns, most_rows: int) -> tuple[Header, Iterator[Cells]]:
    head, pieces = b"", text.pieces()
    while not (found := head_of(head)) and (piece := next(pieces, b"")):
        head += piece
    header = find_header(text.path, (found or head).decode(errors="ignore"), columns)
    width = len(header.names)
    text.limit_rows(min(most_rows, MOST_CELLS // width), width)
    return header, cells_of(header, chain([head], pieces))


def _read_once(
    tables: Iterator[tuple[Cells, Table]], read: Callable[[Table], T]
) -> tuple[list[T], list[Cells]]:
    """Return the results, or else the first refused row of each part."""
    results, refused = [], []
    for cells, table in tables:
        try:
            results.append(read(table))
        except Refusal as refusal:  # A later part may settle it, or fail an earlier check.
            refused.append(cells.only(cells.lines == refusal.line))
        if refused:
            results.clear()
    return results, refused


def _tables(
    header: Header, parts: Iterator[Cells], gaps: Gaps, evidence: Evidence
) -> Iterator[tuple[Cells, Table]]:
    for cells, section in map(Sieve(header, gaps).rows, parts):
        if len(cells.lines):
            table = Table.of(header, cells, section, evidence)
            evidence.add(table.columns)
            yield cells, table


def read_in_parts(
    text: LargeText, columns: Columns, most_rows: int, read: Callable[[Table], T]
) -> list[T]:
    """Return what `read` makes of each part that has rows.

    It has to judge each row by that row and the table's `evidence` alone. It may get a row twice.
    """
    header, parts = _start(text, columns, most_rows)
    gaps, evidence = Gaps(len(header.names)), Evidence(header.separator)
    while True:
        results, refused = _read_once(_tables(header, parts, gaps, evidence), read)
        if gaps.overturned():  # Totals were taken for rows, and are among the evidence.
            evidence = Evidence(header.separator)
        elif not evidence.overturned():
            break
        header, parts = _start(text, columns, most_rows)
    if refused:  # Together, they get the message that the whole table would.
        cells = Cells.joined(refused)
        read(Table.of(header, cells, 0 * cells.lines, evidence))
        raise UserError(f"{text.path}, line {cells.lines[0]}: this row cannot be read")
    return results
