"""Parts whose usual speed is fine, but whose bursts stall more than their peers' do."""

import math

import numpy as np
import pandas as pd
import scipy

from burstlab.stats.grouping import Floats, Ints

STALL = math.log(1 / 3)
"""A burst has stalled if it took three times as long as is usual for its part."""
_DEEP = math.log(1 / 7)


def find_stalls(
    member: Ints, unit: Ints, job: Ints, residuals: Floats, bursts: Ints
) -> pd.DataFrame:
    """Each member's deepest stall in each unit, as far as those are unusual, with the chance
    (`p_value`) of so many as deep.
    `residuals` are log bandwidths against the member's own level. Only the rows below `STALL` need
    be given, since `bursts` counts all that each member had.

    The test is on ranks among all bursts, so it holds for any tail that the parts share.
    """
    rows = np.flatnonzero(residuals < STALL)
    rows = rows[np.argsort(residuals[rows])]
    columns = {"member": member, "unit": unit, "job": job, "level": residuals}
    stalls = pd.DataFrame({name: values[rows] for name, values in columns.items()})
    stalls = stalls.drop_duplicates("unit", ignore_index=True)
    own = stalls.groupby("member").cumcount() + 1
    drawn = own - 1, bursts.sum(), bursts[stalls["member"]], stalls.index + 1
    chance = scipy.stats.hypergeom.sf(*drawn) if len(stalls) else np.empty(0)
    # Each doubling of the member's stalls is another look, and shallow ones allow many more.
    looks = np.maximum(np.log2(own), 1) * np.where(stalls["level"] < _DEEP, 1, 5)
    stalls["p_value"] = looks * chance
    by_member = stalls.groupby("member")["p_value"]
    unusual = stalls.index <= by_member.transform("idxmin")
    return stalls.assign(p_value=by_member.transform("min"))[unusual]
