"""Whether a component that was slow over the whole study still is."""

import math

import numpy as np
import pandas as pd
from scipy import special

from burstlab.results.findings import Verdict
from burstlab.stats.grouping import Floats
from burstlab.stats.intervals import ALPHA, MIN_JOBS, Estimate, geometric_mean
from burstlab.topics.variation.attribution import Fit
from burstlab.topics.variation.score_file import KINDS

COLUMNS = ["recovered_effect", "recovered_effect_low", "recovered_effect_high", "recovered_jobs"]


def _since_recovery(levels: Floats, practical_size: float) -> Estimate | None:
    """The level since a recovery, if there was one. `levels` has each job's log, latest first.

    The stretch reaches back to where good jobs lead slow ones by the most, so one busy job does not
    end it. A component that is slow on and off must not pass because its last few were good.
    """
    good = levels >= math.log(1 - practical_size)
    jobs = int(np.cumsum(np.where(good, 1, -1)).argmax()) + 1
    if not good[0] or not MIN_JOBS <= jobs < len(levels):
        return None
    longest_respite = np.diff(np.flatnonzero(~good[jobs:])).max(initial=1) - 1
    if jobs <= longest_respite:
        return None
    rate_before = (good[jobs:].sum() + 1) / (len(levels) - jobs + 2)
    by_chance = special.bdtrc(good[:jobs].sum() - 1, jobs, rate_before)
    since = geometric_mean(pd.Series(levels[:jobs]))
    ruled_out = since.falls_short_of_one(practical_size) == Verdict.NO
    return since if ruled_out and by_chance < ALPHA / len(KINDS) else None


def recoveries(fit: Fit, slow: pd.Index, practical_size: float) -> pd.DataFrame:
    """A row for each of the `slow` components whose latest jobs rule the slowness out."""
    cells = fit.cells[fit.cells["member"].isin(slow)].sort_values("job", ascending=False)
    rows = {}
    for member, levels in cells.groupby("member")["level"]:
        if since := _since_recovery(levels.to_numpy(), practical_size):
            rows[member] = since.value - 1, since.low - 1, since.high - 1, since.jobs
    return pd.DataFrame(list(rows.values()), list(rows), COLUMNS, float)
