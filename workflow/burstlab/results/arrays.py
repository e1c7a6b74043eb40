"""A frame as plain arrays, for NumPy's zip format. Each distinct text is stored once."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from burstlab.base.publish import replacing

Arrays = Mapping[str, NDArray[Any]]
Rows = slice | NDArray[Any]
_WORDS = " words"


def save_arrays(path: Path, frame: pd.DataFrame, **further: NDArray[Any]) -> None:
    """Each column has to hold one kind of value."""
    arrays = dict(further)
    for name, column in frame.items():
        if column.dtype == "str":
            codes, words = pd.factorize(column)
            texts = np.char.encode(words.to_numpy(str), "utf-8")
            arrays |= {name: codes.astype(np.int32), name + _WORDS: texts}
        else:
            arrays[name] = column.to_numpy()
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def column_names(arrays: Arrays) -> list[str]:
    return [name for name in arrays if not name.endswith(_WORDS)]


def column_of(arrays: Arrays, name: str, rows: Rows = slice(None)) -> Any:
    if name + _WORDS not in arrays:
        return arrays[name][rows]
    codes, used = pd.factorize(arrays[name][rows])
    words = np.append(arrays[name + _WORDS], b"")[used].tolist()
    texts = pd.array([word.decode() for word in words], dtype="str")
    texts[used < 0] = None
    return texts.take(codes)


def load_arrays(path: Path) -> pd.DataFrame:
    with np.load(path) as arrays:
        columns = {name: column_of(arrays, name) for name in column_names(arrays)}
    return pd.DataFrame(columns, copy=False)
