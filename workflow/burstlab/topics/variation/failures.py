"""Components whose bursts fail or time out more often than chance allows."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import special

from burstlab.formats.sample import AT_LEAST, FAILED
from burstlab.stats.grouping import Floats, Ints
from burstlab.stats.intervals import ALPHA
from burstlab.topics.variation.score_file import KINDS

_CLEARLY_CUT_OFF = 0.5


def _jobs_among(rows: pd.DataFrame, kind: str, count: int) -> Ints:
    cells = rows.loc[rows[kind] >= 0, [kind, "job"]].drop_duplicates()
    return np.bincount(cells[kind], minlength=count)


def _surprise(failed: Ints, jobs: Ints) -> Floats:
    """How many components would fail so often by chance, at the rate of the others of the kind."""
    rate = (failed.sum() - failed + 0.5) / (jobs.sum() - jobs + 1)
    chance = special.bdtrc(failed - 1, jobs, np.minimum(rate, 1)) * (jobs > 0).sum()
    return np.where((failed >= 2) & ((jobs > 0).sum() > 1), chance, np.inf)


def _culprits(bad: pd.DataFrame, jobs: Mapping[str, Ints]) -> dict[str, set[int]]:
    """The components that fail too often for chance. The least likely record is taken first. Its
    failures then count against nothing else, unless that had the very same ones."""
    culprits: dict[str, set[int]] = {kind: set() for kind in jobs}
    while len(bad):
        surprise = {
            kind: _surprise(_jobs_among(bad, kind, len(of_kind)), of_kind)
            for kind, of_kind in jobs.items()
        }
        kind = min(surprise, key=lambda kind: surprise[kind].min(initial=np.inf))
        if not surprise[kind].min(initial=np.inf) < ALPHA:
            break
        explained = bad[kind] == surprise[kind].argmin()
        for other, members in culprits.items():
            member = bad.loc[explained, other].iloc[0]
            if member >= 0 and (bad[other] == member).equals(explained):
                members.add(member)
        bad = bad[~explained]
    return culprits


def failures(pairs: pd.DataFrame, counts: Mapping[str, int]) -> dict[str, pd.DataFrame]:
    """Count each component's failures, by kind. A target or node fails repeatedly if it did in two
    jobs or more, and more often than chance allows; a server, if most of its targets do."""
    failed, cut_off = pairs["status"] == FAILED, pairs["status"] == AT_LEAST
    # A burst that was cut off early, before any other had finished, only met the end of its job.
    bad = pairs[failed | (cut_off & (pairs["leb"].notna() | (pairs["peb"] < _CLEARLY_CUT_OFF)))]
    culprits: dict[str, set[int]] = {kind: set() for kind in KINDS}
    if len(bad):
        jobs = {kind: _jobs_among(pairs, kind, counts[kind]) for kind in ("target", "node")}
        culprits |= _culprits(bad, jobs)
        behind = pairs.loc[pairs["server"] >= 0, ["server", "target"]].drop_duplicates()
        broken = behind["target"].isin(culprits["target"]).groupby(behind["server"])
        culprits["server"] = set(broken.sum().index[(broken.sum() > 1) & (broken.mean() > 0.5)])

    def number_of(which: pd.Series, kind: str) -> Ints:
        return np.bincount(pairs.loc[which & (pairs[kind] >= 0), kind], minlength=counts[kind])

    def seen(kind: str) -> dict[str, pd.Series]:
        jobs, writes = bad.groupby(kind)["job"], bad.groupby(kind)["write"].mean()
        direction = writes.map({1: "write", 0: "read"}).fillna("both")
        return {
            "first_failed_job": jobs.min(),
            "last_failed_job": jobs.max(),
            "failed_direction": direction,
        }

    return {
        kind: pd.DataFrame(
            {
                "failed_pairs": number_of(failed, kind),
                "timed_out_pairs": number_of(cut_off, kind),
                "failed_jobs": _jobs_among(bad, kind, counts[kind]),
                "fails_repeatedly": np.isin(np.arange(counts[kind]), list(culprits[kind])),
            }
        ).assign(**seen(kind))
        for kind in KINDS
    }
