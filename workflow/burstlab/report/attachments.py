"""Tables and pictures packed into the page itself, so that they survive being mailed."""

import gzip
import io
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
from PIL import Image

from burstlab.base.units import MIB, format_rate, format_size
from burstlab.pages.libraries import data_url
from burstlab.results.tables import SEPARATORS, to_csv

PREVIEW_ROWS = 12
_PLAIN_BYTES = MIB // 8
_MOST_BYTES = MIB
_PLAIN_VALUES_BYTES, _MOST_VALUES_BYTES = MIB // 32, MIB // 4
"""Less than a table gets, since a report has some fifty figures."""
_BEST_RATIO = 10
_PICTURE_BYTES = 2 * MIB


@dataclass(frozen=True)
class AttachedTable:
    path: str
    """From `results/`."""
    about: str
    rows: int
    columns: list[str]
    numbers: list[str]
    """The columns that sort as numbers."""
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
        numbers=list(frame.select_dtypes("number")),
        preview=[[_cell(column, value) for column, value in row.items()] for row in head],
        file_name=name,
        url=data_url(kind, content) if len(content) <= _MOST_BYTES else "",
    )


def attach_values(path: Path) -> AttachedTable:
    """Attach a figure's values, which have its pseudonyms already. They are only for download."""
    name = f"figure-{path.name}"  # Many a figure has the name of its table.
    kind, content = "text/csv;charset=utf-8", path.read_bytes()
    if _PLAIN_VALUES_BYTES < len(content) < _BEST_RATIO * _MOST_BYTES:
        name, kind, content = f"{name}.gz", "application/gzip", gzip.compress(content, 3, mtime=0)
    url = data_url(kind, content) if len(content) <= _MOST_VALUES_BYTES else ""
    return AttachedTable(f"figures/{path.name}", "", 0, [], [], [], name, url)


def within(room: int, tables: dict[str, AttachedTable]) -> dict[str, AttachedTable]:
    """Leave out the largest files, until the rest take no more than `room` bytes of the page."""
    kept, used = dict(tables), 0
    for name, table in sorted(tables.items(), key=lambda item: len(item[1].url)):
        if (used := used + len(table.url)) > room:
            kept[name] = replace(table, url="")
    return kept


def _in_256_colours(png: bytes) -> bytes:
    picture = Image.open(io.BytesIO(png)).convert("RGB")
    picture.quantize(method=Image.Quantize.MAXCOVERAGE).save(smaller := io.BytesIO(), "png")
    return min(png, smaller.getvalue(), key=len)


def attach_pictures(pngs: dict[str, bytes]) -> dict[str, str]:
    """Return their addresses. While they take too much room, the largest get fewer colours."""
    pngs = dict(pngs)
    for name in sorted(pngs, key=lambda name: -len(pngs[name])):
        if sum(map(len, pngs.values())) > _PICTURE_BYTES:
            pngs[name] = _in_256_colours(pngs[name])
    return {name: data_url("image/png", png) for name, png in pngs.items()}
