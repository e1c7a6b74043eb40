"""CSV tables that spreadsheets open without running anything in them."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import IO

import pandas as pd

from burstlab.base.publish import replacing
from burstlab.results import parsed
from burstlab.results.catalog import text_columns
from burstlab.results.csv_text import csv_text

_GUARDED = r"^'('*[=+\-@\t\r])"
SEPARATORS = {".csv": ",", ".tsv": "\t"}
_LARGE_BYTES, _ROWS_AT_ONCE = 1 << 20, 50_000
_TEXT = pd.api.types.pandas_dtype("str")  # pandas would look the name up for every column.


def _replace_in_text(frame: pd.DataFrame, pattern: str, replacement: str) -> pd.DataFrame:
    frame, finder = frame.copy(deep=False), re.compile(pattern)
    for name in frame.select_dtypes(include=["object", "str"]):
        values = set(frame[name].to_numpy(object).tolist())
        if texts := [text for text in values if isinstance(text, str) and finder.match(text)]:
            frame[name] = frame[name].replace({old: finder.sub(replacement, old) for old in texts})
    return frame


def to_csv(frame: pd.DataFrame, file: IO[str], header: bool = True) -> None:
    file.write(csv_text(frame, header))


def unguarded(values: pd.Series) -> pd.Series:
    return values.str.replace(_GUARDED, r"\1", regex=True)


def write_table(path: Path, frame: pd.DataFrame) -> None:
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        for first in range(0, len(frame) or 1, _ROWS_AT_ONCE):
            to_csv(frame.iloc[first : first + _ROWS_AT_ONCE], file, header=not first)


def keep_parsed(path: Path) -> None:
    """Cache a large table that many steps read."""
    if path.stat().st_size > _LARGE_BYTES:
        parsed.save(path, read_table(path))


def _only_header(content: bytes) -> list[str]:
    """Return the columns of a table without rows. Most are such, and pandas is slow on them."""
    names = content.decode().strip().split(",") if re.fullmatch(rb"\w+(,\w+)*\n", content) else []
    return names if len(names) == len(set(names)) else []


def read_table(
    path: Path,
    columns: Sequence[str] | None = None,
    experiments: Collection[str] | None = None,
    text: Collection[str] = (),
) -> pd.DataFrame:
    """Read all of a table, or some columns, or the rows of some experiments.

    A column that is declared as text stays text, even `NA` and `007`. So do those in `text`.
    """
    if (frame := parsed.load(path, columns, experiments)) is not None:
        return frame
    texts = dict.fromkeys([*text_columns(path.stem), *text], _TEXT)
    with path.open("rb") as file:
        start = file.read(_LARGE_BYTES)
    if columns is None and (names := _only_header(start)):
        frame = pd.DataFrame({name: pd.array([], texts.get(name, object)) for name in names})
    else:
        frame = pd.read_csv(
            path,
            sep=SEPARATORS.get(path.suffix, ","),
            usecols=columns,
            dtype=texts,
            keep_default_na=False,
            na_values=[""],
        )
    if b"'" in start or len(start) == _LARGE_BYTES:
        frame = _replace_in_text(frame, _GUARDED, r"\1")
    return frame if experiments is None else frame[frame["experiment"].isin(list(experiments))]
