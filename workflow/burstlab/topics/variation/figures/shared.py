"""What the figures of scores share."""

import pandas as pd

from burstlab.topics.variation.score_file import gets_scores


def scored(instances: pd.DataFrame) -> pd.DataFrame:
    """The instances whose pairs have scores, for a figure's footer."""
    usable = instances["counted"].astype(bool) & ~instances["cached"].astype(bool)
    return instances[usable & gets_scores(instances)]
