"""A small table as plain rows, by the rules of `table`, for callers that may not import pandas."""

import csv
import io
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from burstlab.base.textfiles.header import INVISIBLE, Columns, Header, find_header, is_total


def _cells(header: Header, body: str) -> Iterator[tuple[int, list[str]]]:
    spaced = header.separator == " "
    lines = (" ".join(line.split()) if spaced else line for line in io.StringIO(body))
    reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True)
    line, width = header.line, len(header.names)
    try:
        for written in reader:
            header.check_quotes(line, written)
            cells = [cell.strip().strip(INVISIBLE) for cell in written]
            if any(cells[width:]):
                raise header.error(line, "there are more cells than columns")
            if spaced and 0 < len(cells) < width:
                raise header.error(line, "a cell is missing; separate cells by commas")
            cells = (cells + [""] * width)[:width]
            if any(cells) and not header.repeats(line, cells):
                yield line, cells
            line = header.line + reader.line_num
    except csv.Error:
        raise header.error(line, "a cell has no end; close its quotation mark") from None


def parse_rows(
    path: Path, text: str, required: Collection[str], aliases: Mapping[str, str]
) -> dict[int, dict[str, str]]:
    """Return the cells by line, then by column."""
    header = find_header(path, text, Columns(required, aliases))
    rows = dict(_cells(header, header.blanked(header.from_here(text), header.line)))
    places = range(len(header.names))
    plain = [cells for cells in rows.values() if not is_total(cells, places)]
    filled = [place for place in places if plain and all(cells[place] for cells in plain)]
    kept = (line for line, cells in rows.items() if not is_total(cells, filled))
    return {line: dict(zip(header.names, rows[line], strict=True)) for line in kept}
