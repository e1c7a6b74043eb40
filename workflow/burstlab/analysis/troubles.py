"""Signs of trouble that an average over the whole study misses: failures, and a recent decline."""

import math

import numpy as np
import pandas as pd
from scipy import special

from burstlab.analysis import grouping
from burstlab.analysis.intervals import ALPHA, MIN_JOBS
from burstlab.schema.sample import AT_LEAST, FAILED
from burstlab.store.scores import KINDS

_FAILING_BY_CHANCE = 0.25
"""How many components of a kind may be expected to fail as often by chance."""


def failures(pairs: pd.DataFrame, kind: str, count: int) -> pd.DataFrame:
    """A component fails repeatedly if it did in two jobs or more, and more often than its kind.
    So the nodes that happened to write to a broken target are not blamed with it."""
    known = pairs[kind].to_numpy() >= 0
    member, status, job, leb = (
        pairs[it].to_numpy()[known] for it in (kind, "status", "job", "leb")
    )
    # A burst that was cut off before any other had finished only met the end of its job.
    bad = (status == FAILED) | ((status == AT_LEAST) & np.isfinite(leb))
    table = pd.DataFrame(
        {
            "failed_pairs": np.bincount(member[status == FAILED], minlength=count),
            "timed_out_pairs": np.bincount(member[status == AT_LEAST], minlength=count),
            "failed_jobs": 0,
            "fails_repeatedly": False,
        }
    )
    if bad.any():
        cell = grouping.numbered(member, job)
        of_cell = grouping.of_group(member, cell)
        jobs = np.bincount(of_cell, minlength=count)
        failed = np.bincount(of_cell[np.bincount(cell, bad) > 0], minlength=count)
        # Without the worst few, so that two broken parts do not excuse each other.
        seen = np.flatnonzero(jobs)
        rest = seen[np.argsort(failed[seen] / jobs[seen])][: max(len(seen) - 3, -(-len(seen) // 2))]
        chance = special.bdtrc(
            failed - 1, jobs, (failed[rest].sum() + 0.5) / (jobs[rest].sum() + 1)
        )
        repeatedly = (failed >= 2) & (chance * len(seen) < _FAILING_BY_CHANCE)
        table = table.assign(failed_jobs=failed, fails_repeatedly=repeatedly)
    return table


def slow_lately(cells: pd.DataFrame, count: int, practical_size: float) -> pd.DataFrame:
    """The length and level of each component's unbroken last stretch of slow jobs, where it is too
    long for the rate at which its kind, or the component before, had such jobs."""
    cells = cells.sort_values("job", ascending=False)
    level = cells["level"] - cells["level"].median()
    slow = level < math.log(1 - practical_size)
    in_stretch = slow.groupby(cells["member"]).cummin()
    stretch = level[in_stretch].groupby(cells["member"]).agg(["size", "median"])
    before = slow[~in_stretch].groupby(cells["member"]).agg(["size", "mean"]).reindex(stretch.index)
    rate = np.maximum(before["mean"], (slow.sum() + 1) / (len(slow) + 2))
    unlikely = rate ** stretch["size"] * cells["member"].nunique() < ALPHA / len(KINDS)
    shown = stretch[unlikely & (stretch["size"] >= MIN_JOBS) & (before["size"] >= MIN_JOBS)]
    everyone = pd.RangeIndex(count)
    return pd.DataFrame(
        {
            "slow_lately_jobs": shown["size"].reindex(everyone, fill_value=0),
            "lately_effect": np.expm1(shown["median"]).reindex(everyone),
        }
    )
