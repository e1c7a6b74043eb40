"""CSV tables that spreadsheets open without running anything in them."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from burstlab.schema.publish import replacing
from burstlab.store import parsed

FOLDER = Path("results/tables")

# Spreadsheets take a cell that starts like this for a formula. An apostrophe in front keeps it
# text; one more goes in front of any that are there already, so that reading can undo it.
_FORMULA = r"^('*[=+\-@\t\r])"
_GUARDED = r"^'('*[=+\-@\t\r])"
_READ_OFTEN, _LARGE_ROWS = ("instances", "target_history"), 5000
_NAMES = (
    *("campaign", "class", "design", "experiment", "job", "name", "names", "node", "pool"),
    *("server", "setting", "system", "target"),
)


def _replace_in_text(frame: pd.DataFrame, pattern: str, replacement: str) -> pd.DataFrame:
    frame, finder = frame.copy(deep=False), re.compile(pattern)
    for name in frame.select_dtypes(include=["object", "str"]):
        values = set(frame[name].to_numpy(object).tolist())
        if found := [it for it in values if isinstance(it, str) and finder.match(it)]:
            frame[name] = frame[name].replace({it: finder.sub(replacement, it) for it in found})
    return frame


def to_csv(frame: pd.DataFrame, file: Path | IO[str], header: bool = True) -> None:
    guarded = _replace_in_text(frame, _FORMULA, r"'\1")
    for name in guarded.select_dtypes("float"):  # Several times faster than `float_format`.
        numbers = guarded[name].to_numpy(float, na_value=np.nan).tolist()
        texts = ["" if math.isnan(it) else f"{it:.9g}" for it in numbers]
        guarded[name] = pd.Series(texts, guarded.index, dtype=object)
    guarded.to_csv(file, index=False, header=header, lineterminator="\n")


def iso_times(epoch_s: pd.Series) -> pd.Series:
    moments = (epoch_s.to_numpy(float) * 1e6).round().astype("int64").astype("datetime64[us]")
    return pd.Series(moments.astype(str), index=epoch_s.index, dtype="str") + "Z"


def table_path(name: str) -> Path:
    return FOLDER / f"{name}.csv"


def write_table(name: str, frame: pd.DataFrame) -> None:
    with replacing(table_path(name)) as draft:
        to_csv(frame, draft)
    if len(frame) >= _LARGE_ROWS and name in _READ_OFTEN:
        parsed.save(table_path(name), read_table(name))


def unguarded(values: pd.Series) -> pd.Series:
    return values.str.replace(_GUARDED, r"\1", regex=True)


def read_table(name: str, columns: Sequence[str] | None = None) -> pd.DataFrame:
    """Names stay text, even `007` and `NA`."""
    if (frame := parsed.load(table_path(name), columns)) is not None:
        return frame
    frame = pd.read_csv(
        table_path(name),
        usecols=columns,
        dtype=dict.fromkeys(_NAMES, "str"),
        keep_default_na=False,
        na_values=[""],
        low_memory=False,
    )
    return _replace_in_text(frame, _GUARDED, r"\1")
