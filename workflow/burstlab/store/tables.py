"""CSV tables that spreadsheets open without running anything in them."""

from pathlib import Path
from typing import IO

import pandas as pd

from burstlab.schema.publish import replacing

FOLDER = Path("results/tables")

# Spreadsheets take a cell that starts like this for a formula. An apostrophe in front keeps it
# text; one more goes in front of any that are there already, so that reading can undo it.
_FORMULA = r"^('*[=+\-@\t\r])"
_GUARDED = r"^'('*[=+\-@\t\r])"
_NAMES = ("campaign", "design", "job", "node", "pool", "server", "system", "target")


def _replace_in_text(frame: pd.DataFrame, pattern: str, replacement: str) -> pd.DataFrame:
    frame = frame.copy(deep=False)
    for name in frame.select_dtypes(include=["object", "str"]):
        values = pd.Series([v for v in frame[name].unique() if isinstance(v, str)], dtype="str")
        changed = values.str.replace(pattern, replacement, regex=True)
        if mapping := {old: new for old, new in zip(values, changed, strict=True) if old != new}:
            frame[name] = frame[name].replace(mapping)
    return frame


def to_csv(frame: pd.DataFrame, file: Path | IO[str], header: bool = True) -> None:
    guarded = _replace_in_text(frame, _FORMULA, r"'\1")
    guarded.to_csv(file, index=False, header=header, float_format="%.9g", lineterminator="\n")


def iso_times(epoch_s: pd.Series) -> pd.Series:
    moments = (epoch_s.to_numpy(float) * 1e6).round().astype("int64").astype("datetime64[us]")
    return pd.Series(moments.astype(str), index=epoch_s.index, dtype="str") + "Z"


def table_path(name: str) -> Path:
    return FOLDER / f"{name}.csv"


def write_table(name: str, frame: pd.DataFrame) -> None:
    with replacing(table_path(name)) as draft:
        to_csv(frame, draft)


def read_table(name: str) -> pd.DataFrame:
    """Names stay text, even `007` and `NA`."""
    frame = pd.read_csv(
        table_path(name),
        dtype=dict.fromkeys(_NAMES, "str"),
        keep_default_na=False,
        na_values=[""],
        low_memory=False,
    )
    return _replace_in_text(frame, _GUARDED, r"\1")
