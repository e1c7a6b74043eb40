"""A site's own map of targets to servers: a table, or the output of `lctl dl -t`."""

import csv
import re
from pathlib import Path

from burstlab.errors import UserError
from burstlab.textfiles.text import read_text

LCTL_ROW = re.compile(r"^\s*\d+ \w+ osc (\S+)-(OST[0-9a-f]{4})-osc-\S+ \S+ \d+ (\S+)", re.MULTILINE)
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]?$)")  # But not a spreadsheet's #REF! or #N/A.
_TARGET_HEADINGS, _SERVER_HEADINGS = {"target", "ost"}, {"server", "oss"}


def _column(cells: list[str], headings: set[str]) -> int | None:
    return next((n for n, cell in enumerate(cells) if cell.lower() in headings), None)


def _table(path: Path, lines: list[str]) -> list[tuple[int, str, str]]:
    for delimiter in ",;\t| ":
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        rows = [[cell.strip() for cell in row] for row in reader]
        columns = [(_column(r, _TARGET_HEADINGS), _column(r, _SERVER_HEADINGS)) for r in rows]
        for first, (target, server) in enumerate(columns):
            if target is not None and server is not None and not _COMMENT.match(rows[first][0]):
                padded = enumerate((row + [""] * len(rows[first]) for row in rows), 1)
                return [
                    (line, row[target], row[server])
                    for line, row in list(padded)[first + 1 :]
                    if any(row) and not _COMMENT.match(row[0]) and None in columns[line - 1]
                ]
    raise UserError(
        f"{path} is neither a table with the columns `target` and `server` nor the output of "
        "`lctl dl -t`"
    )


def read_server_map(path: Path, system: str) -> list[tuple[int, str, str]]:
    """Each row's line, target and server, as written. Of `lctl`'s rows, only those of `system`."""
    text = read_text(path)
    if listed := list(LCTL_ROW.finditer(text)):
        rows = [(text.count("\n", 0, m.end()) + 1, m[2], m[3]) for m in listed if m[1] == system]
    else:
        rows = _table(path, text.splitlines())
    if not rows:
        raise UserError(f"{path} lists no target of {system}")
    for line, target, server in rows:
        if not (target and server):
            raise UserError(f"{path}, line {line}: a row needs both a target and a server")
        if not server.isprintable():
            raise UserError(f"{path}, line {line}: {server!r} has hidden characters; retype it")
    return rows
