"""Large CSV tables as already parsed arrays, since some thirty steps read the same one.

The copies are in `work/`, and stand only for the very file that they were made from.
"""

import zipfile
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from burstlab.ledger.marks import content_mark
from burstlab.results.arrays import Rows, column_names, column_of, save_arrays

_MARK = " mark"


def _copy_of(table: Path) -> Path:
    return table.resolve().parent.parent.parent / "work" / "parsed" / f"{table.stem}.npz"


def save(table: Path, frame: pd.DataFrame) -> None:
    if not (frame.dtypes == "object").any():  # A mix of kinds, which only parsing gives back.
        save_arrays(_copy_of(table), frame, **{_MARK: np.array(content_mark(table))})


def load(
    table: Path, columns: Sequence[str] | None, experiments: Collection[str] | None
) -> pd.DataFrame | None:
    """Return these columns and experiments, with their row numbers; None without a valid copy."""
    try:
        with np.load(_copy_of(table)) as arrays:
            if arrays[_MARK] != content_mark(table):  # Not its date, which Snakemake sets.
                return None
            rows: Rows = slice(None)
            if experiments is not None:
                rows = np.flatnonzero(column_of(arrays, "experiment").isin(list(experiments)))
            wanted = {
                name: column_of(arrays, name, rows)
                for name in column_names(arrays)
                if name != _MARK and (columns is None or name in columns)
            }
            return pd.DataFrame(wanted, None if isinstance(rows, slice) else rows, copy=False)
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        return None
