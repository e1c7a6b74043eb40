"""pairs.h5 reduced to one row per instance."""

import pandas as pd

from burstlab.bursts.instances import PAIR_COLUMNS, pools_of, summarise
from burstlab.bursts.pairs import batches, read_frame


def read_summary() -> pd.DataFrame:
    instances, attempts = read_frame("instances"), read_frame("attempts")
    pools = read_frame("targets", ["pool"])["pool"]
    parts = [
        summarise(pairs, instances.iloc[rows].reset_index(drop=True), attempts).assign(
            pool=pools_of(pairs, pools)
        )
        for rows, pairs in batches(PAIR_COLUMNS)
    ]
    return pd.concat(parts, ignore_index=True)
