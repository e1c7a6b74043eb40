"""Tables and pictures packed into the page itself, so that they survive being mailed."""

import base64
import gzip
import io
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from burstlab.base.units import MIB, format_rate, format_size
from burstlab.results.tables import SEPARATORS, to_csv

PREVIEW_ROWS = 12
_PLAIN_BYTES = MIB // 2
_MOST_BYTES = MIB
_BEST_RATIO = 10


def data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


@dataclass(frozen=True)
class AttachedTable:
    path: str
    """From `results/`."""
    about: str
    rows: int
    columns: list[str]
    preview: list[list[str]]
    file_name: str
    url: str
    """Empty for a table too large to mail."""


def _cell(column: str, value: object) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, int | float) and not isinstance(value, bool):
        if "bytes_per_s" in column:
            return format_rate(value)
        if column.endswith("bytes"):
            return format_size(value)
        return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    return str(value)


def content_of(path: Path, frame: pd.DataFrame, stored: pd.DataFrame) -> bytes:
    """Return the file of `stored`, with the columns in which `frame` differs replaced."""
    changed = [name for name in frame if not frame[name].equals(stored[name])]
    if not changed:
        return path.read_bytes()
    to_csv(frame[changed], shown := io.StringIO())
    shown.seek(0)
    separator = SEPARATORS[path.suffix]
    cells = pd.read_csv(path, sep=separator, dtype=str, na_filter=False)
    cells = cells.assign(**pd.read_csv(shown, dtype=str, na_filter=False, skip_blank_lines=False))
    return str(cells.to_csv(sep=separator, index=False, lineterminator="\n")).encode()


def attach_table(path: str, about: str, frame: pd.DataFrame, content: bytes) -> AttachedTable:
    """`content` is the file that holds `frame`."""
    name, kind = Path(path).name, "text/csv;charset=utf-8"
    if len(content) > _PLAIN_BYTES:
        name, kind = f"{name}.gz", "application/gzip"
        if len(content) < _BEST_RATIO * _MOST_BYTES:
            content = gzip.compress(content, 3, mtime=0)
    head = frame.head(PREVIEW_ROWS).to_dict("records")
    return AttachedTable(
        path=path,
        about=about,
        rows=len(frame),
        columns=list(frame.columns),
        preview=[[_cell(column, value) for column, value in row.items()] for row in head],
        file_name=name,
        url=data_url(kind, content) if len(content) <= _MOST_BYTES else "",
    )
