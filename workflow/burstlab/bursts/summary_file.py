"""`work/summary.npz`: the pairs reduced to one row per instance, which is too slow to do twice."""

from pathlib import Path

import numpy as np
import pandas as pd

from burstlab.results.arrays import column_names, column_of, save_arrays

PATH = Path("work/summary.npz")


def keep_summary(summary: pd.DataFrame) -> None:
    save_arrays(PATH, summary)


def kept_summary() -> pd.DataFrame:
    with np.load(PATH) as arrays:
        return pd.DataFrame({it: column_of(arrays, it) for it in column_names(arrays)}, copy=False)
