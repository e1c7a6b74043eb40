"""Large CSV tables as already parsed arrays, since some thirty steps read the same one.

The copies are in `work/`, and stand only for the very file that they were made from.
"""

import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from burstlab.schema.publish import replacing

FOLDER = Path("work/parsed")
_MARK, _WORDS = " mark", " words"


def _mark(table: Path) -> str:
    status = table.stat()
    return f"{status.st_size} {status.st_mtime_ns}"


def save(table: Path, frame: pd.DataFrame) -> None:
    arrays = {_MARK: np.array(_mark(table))}
    for name, column in frame.items():
        if column.dtype == object:  # A mix of kinds, which only parsing gives back.
            return
        if column.dtype == "str":
            codes, words = pd.factorize(column)
            arrays |= {name: codes.astype(np.int32), name + _WORDS: words.to_numpy(str)}
        else:
            arrays[name] = column.to_numpy()
    with replacing(FOLDER / f"{table.stem}.npz") as draft, draft.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def load(table: Path, columns: Sequence[str] | None) -> pd.DataFrame | None:
    try:
        with np.load(FOLDER / f"{table.stem}.npz") as arrays:
            if arrays[_MARK] != _mark(table):
                return None
            found = {}
            for name in (it for it in arrays.files if it != _MARK and not it.endswith(_WORDS)):
                if columns is None or name in columns:
                    found[name] = arrays[name]
                    if name + _WORDS in arrays:
                        words = pd.array(arrays[name + _WORDS], dtype="str")
                        found[name] = words.take(found[name], allow_fill=True)
            return pd.DataFrame(found, copy=False)
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        return None
