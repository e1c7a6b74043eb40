"""Large CSV tables as already parsed arrays, since some thirty steps read the same one.

The copies are in `work/`, and stand only for the very file that they were made from.
"""

import zipfile
import zlib
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from burstlab.schema.publish import replacing

FOLDER = Path("work/parsed")
_MARK, _WORDS = " mark", " words"


def _mark(table: Path) -> str:
    """Not its date, which Snakemake sets."""
    with table.open("rb") as file:
        checksum = 0
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
        return f"{file.tell()} {checksum}"


def save(table: Path, frame: pd.DataFrame) -> None:
    arrays = {_MARK: np.array(_mark(table))}
    for name, column in frame.items():
        if column.dtype == object:  # A mix of kinds, which only parsing gives back.
            return
        if column.dtype == "str":
            codes, words = pd.factorize(column)
            texts = np.char.encode(words.to_numpy(str), "utf-8")
            arrays |= {name: codes.astype(np.int32), name + _WORDS: texts}
        else:
            arrays[name] = column.to_numpy()
    with replacing(FOLDER / f"{table.stem}.npz") as draft, draft.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def _texts(arrays: Mapping[str, NDArray[Any]], name: str, rows: slice | NDArray[Any]) -> Any:
    codes, used = pd.factorize(arrays[name][rows])
    words = np.append(arrays[name + _WORDS], b"")[used].tolist()
    return pd.array([word.decode() or None for word in words], dtype="str").take(codes)


def load(
    table: Path, columns: Sequence[str] | None, experiments: Collection[str] | None
) -> pd.DataFrame | None:
    """The rows keep their numbers."""
    try:
        with np.load(FOLDER / f"{table.stem}.npz") as arrays:
            if arrays[_MARK] != _mark(table):
                return None
            rows: slice | NDArray[Any] = slice(None)
            if experiments is not None:
                rows = np.flatnonzero(_texts(arrays, "experiment", rows).isin(list(experiments)))
            found = {
                name: _texts(arrays, name, rows) if name + _WORDS in arrays else arrays[name][rows]
                for name in arrays.files
                if not name.endswith((_MARK, _WORDS)) and (columns is None or name in columns)
            }
            return pd.DataFrame(found, None if isinstance(rows, slice) else rows, copy=False)
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        return None
