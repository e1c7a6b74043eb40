"""Thinning a distribution to what a figure can show."""

import numpy as np
import pandas as pd

_TAIL_POINTS = 10


def thinned(pairs: pd.DataFrame, by: list[str], value: str, points: int) -> pd.DataFrame:
    """Each group's empirical CDF at about `points` of its own values, with both tails whole."""
    pairs = pairs.sort_values([*by, value])
    groups = pairs.groupby(by, sort=False)
    place, count = groups.cumcount(), groups[value].transform("size")
    in_tail = np.minimum(place, count - 1 - place) < _TAIL_POINTS
    shown = in_tail | (place % np.ceil(count / points) == 0)
    return pairs.assign(samples=count, fraction=(place + 1) / count)[shown]
