"""pairs.h5 reduced to one row per instance, for the steps that start from there."""

import pandas as pd

from burstlab.analysis.instances import PAIR_COLUMNS, summarise
from burstlab.store.pairs import read_frame


def read_summary() -> pd.DataFrame:
    return summarise(
        read_frame("pairs", PAIR_COLUMNS), read_frame("instances"), read_frame("attempts")
    )
