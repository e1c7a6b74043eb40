"""Weighted max-min fair shares of capacities that bursts have in common."""

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int_]
Floats = NDArray[np.float64]


def fair_rates(
    most: Floats, weight: Floats, burst: Ints, part: Ints, load: Floats, capacity: Floats
) -> Floats:
    """Return each burst's rate. All rise in proportion to `weight`, each until it has `most` or a
    part on its way is full. Each `burst` puts the share `load` of its rate on the `part` beside it.
    """
    rate, room, parts = np.zeros(len(most)), capacity.astype(float), len(capacity)
    own_level = most / weight
    while len(burst):
        demand = np.bincount(part, load * weight[burst], parts)
        offered = room[part] / demand[part]
        level = own_level.copy()
        np.minimum.at(level, burst, offered)
        # A part is full once none of its bursts is held lower elsewhere, and so frees some of it.
        may_rise = np.bincount(part, level[burst] < offered, parts) > 0
        settled = level == own_level
        settled[burst[~may_rise[part]]] = True
        done = settled[burst]
        rate[burst[done]] = (level * weight)[burst[done]]
        room -= np.bincount(part[done], load[done] * rate[burst[done]], parts)
        burst, part, load = burst[~done], part[~done], load[~done]
    return rate
