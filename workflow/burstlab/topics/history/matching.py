"""Which recorded facts changed when a probe's level did."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

_MOST_CHANCE = 0.25
"""A fact that would match this share of all dates explains nothing."""
_LONGEST_SILENCE = 7
"""In days with a result but no record of the fact. Its change cannot be dated across more."""


@dataclass(frozen=True)
class Match:
    fact: str
    old: str
    new: str
    day: int
    """The first with the new value, in days since 1970."""


def change_of(values: pd.Series, first: int, last: int, shifts: int) -> Match | None:
    """Return a daily fact's change between two days, if it may explain one of so many `shifts`."""
    days = values.index.to_numpy()
    recorded = np.flatnonzero(values.notna())
    texts = values.to_numpy(object)[recorded]
    turns = np.flatnonzero(texts[1:] != texts[:-1])
    last_old, first_new = days[recorded[turns]], days[recorded[turns + 1]]
    near = turns[(first_new >= first) & (last_old < last)]
    if not len(near) or texts[near[0]] == texts[near[-1] + 1]:
        return None
    if (recorded[near + 1] - recorded[near]).max() > _LONGEST_SILENCE:
        return None
    # The same span of dates, laid at every day of the history.
    matched = np.searchsorted(last_old, days + last - first) > np.searchsorted(first_new, days)
    if matched.mean() > _MOST_CHANCE and len(turns) > shifts + 1:
        return None
    day = int(days[recorded[near[-1] + 1]])
    return Match(str(values.name), texts[near[0]], texts[near[-1] + 1], day)
