"""Which results of a workload count, and each job's rate."""

import numpy as np
import pandas as pd

from burstlab.formats.setting_names import parts_of
from burstlab.stats.intervals import MIN_JOBS

NAMED = ["workload", "operation", "setting"]
LIKE = ["system", *NAMED]
"""Only results that agree in these are pooled."""


def counted(results: pd.DataFrame) -> pd.DataFrame:
    """Return the results that count.

    One that was cut off counts if it had already taken longer than every whole one like it, or a
    stall would vanish with the job that it ended. Cached ones count only where there are no
    others."""
    results = results.fillna({"setting": ""}).astype({"cached": bool})
    like = [results[key] for key in LIKE]
    whole = results["status"] == "ok"
    longest_s = results["seconds"].where(whole).groupby(like).transform("max")
    kept = whole | ((results["status"] == "unfinished") & (results["seconds"] > longest_s))
    has_uncached = (whole & ~results["cached"]).groupby(like).transform("any").astype(bool)
    return results[kept & ~(results["cached"] & has_uncached)]


def by_job(results: pd.DataFrame, column: str = "") -> pd.Series:
    """Return the logarithm of each job's rate: all that it moved, over all the time that it took.

    By default that is the bandwidth or, where there is none, the operations a second."""
    column = column or ("bytes_per_s" if results["bytes_per_s"].notna().any() else "ops_per_s")
    known = results.dropna(subset=column)
    seconds = known["seconds"].astype(float).fillna(1)  # Some tools give only the rate.
    moved = (known[column].astype(float) * seconds).groupby(known["job"]).sum()
    return np.log(moved.clip(lower=1) / seconds.groupby(known["job"]).sum())


def dof_of(jobs: pd.Series) -> int:
    """Return the degrees of freedom of targets' scatter, from each one's jobs. Each job's level has
    been taken out, as has each target's."""
    return max(int((jobs[jobs > 0] - 1).sum() - jobs.max() + 1), 1)


def heaviest(targets: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `workload_targets` that say most, for each operation and pool.

    That is the setting which has judged the most targets and, of those, loaded them most."""
    rows = targets.assign(
        judged=targets["jobs"].clip(upper=MIN_JOBS),
        load=targets["bytes_per_s"].fillna(targets["ops_per_s"]),
        pool=targets["setting"].map(lambda setting: parts_of(setting).get("pool", "")),
        uncached=~targets["cached"].astype(bool),
    )
    groups = rows.groupby([*NAMED, "pool", "uncached"], as_index=False).agg(
        judged=("judged", "sum"), load=("load", "median")
    )
    best = groups.sort_values(["uncached", "judged", "load"]).groupby(["operation", "pool"]).tail(1)
    return targets.merge(best[NAMED])
