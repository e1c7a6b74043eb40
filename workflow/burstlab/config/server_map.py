"""A site's own map of targets to servers: a table, or the output of `lctl dl -t`."""

import re
from pathlib import Path

from burstlab.base.errors import UserError
from burstlab.base.textfiles.rows import parse_rows
from burstlab.base.textfiles.text import (
    MOST_MAP_BYTES,
    SAVE_AS_UTF_8,
    UNREADABLE,
    check_names,
    read_text,
)

LCTL_ROW = re.compile(r"^\s*\d+ \w+ osc (\S+)-(OST[0-9a-f]{4})-osc-\S+ \S+ \d+ (\S+)", re.MULTILINE)
_ALIASES = {"ost": "target", "oss": "server"}


def _table(path: Path, text: str) -> list[tuple[int, str, str]]:
    try:
        rows = parse_rows(path, text, ["target", "server"], _ALIASES)
    except UserError as error:
        if str(error).startswith(f"{path}, line"):
            raise
        fix = "give a table with the columns `target` and `server`, or the output of `lctl dl -t`"
        raise UserError(f"{error}; {fix}") from None
    return [(line, row["target"], row["server"]) for line, row in rows.items()]


def read_server_map(path: Path, system: str) -> list[tuple[int, str, str]]:
    """Each row's line, target and server, as written. Of `lctl`'s rows, only those of `system`."""
    text = read_text(path, MOST_MAP_BYTES)
    if LCTL_ROW.search(text):
        matches = enumerate(map(LCTL_ROW.match, text.split("\n")), 1)
        rows = [(line, row[2], row[3]) for line, row in matches if row and row[1] == system]
    else:
        rows = _table(path, text)
    if not rows:
        raise UserError(f"{path} lists no target of {system}")
    for line, target, server in rows:
        if not (target and server):
            raise UserError(f"{path}, line {line}: a row needs both a target and a server")
        check_names(f"{path}, line {line}", [server])
        if UNREADABLE in server:
            raise UserError(f"{path}, line {line}: the server is {server!r}; {SAVE_AS_UTF_8}")
        if not server.isprintable():
            raise UserError(f"{path}, line {line}: {server!r} has hidden characters; retype it")
    return rows
