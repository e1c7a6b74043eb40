"""pairs.h5 reduced to one row per instance, for the steps that start from there."""

import pandas as pd

from burstlab.analysis.instances import PAIR_COLUMNS, summarise
from burstlab.store.pairs import batches, read_frame


def read_summary() -> pd.DataFrame:
    instances, attempts = read_frame("instances"), read_frame("attempts")
    parts = [
        summarise(pairs, instances.iloc[rows].reset_index(drop=True), attempts)
        for rows, pairs in batches(PAIR_COLUMNS)
    ]
    return pd.concat(parts, ignore_index=True)
