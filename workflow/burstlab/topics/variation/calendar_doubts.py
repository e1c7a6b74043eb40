"""What may pose as a pattern of the calendar: a setting that is unknown, or that goes with it."""

from dataclasses import replace

import pandas as pd
from scipy import special

from burstlab.bursts.instances import EQUIVALENT
from burstlab.bursts.selection import LAYOUT, counted_writes
from burstlab.results.findings import Finding, Verdict
from burstlab.stats.intervals import MIN_JOBS

_CHANCE = 0.001


def _goes_with(kinds: pd.Series, slots: pd.Series, days: pd.Series) -> bool:
    """Whether some kinds of write were mostly run in some slots. A day's jobs count once."""
    visits = pd.DataFrame({"kind": kinds, "slot": slots, "day": days}).drop_duplicates()
    visits = visits[visits.groupby("kind")["day"].transform("size") >= MIN_JOBS]
    counts = visits.groupby(["kind", "slot"]).size().unstack(fill_value=0).to_numpy(float)
    if min(counts.shape) < 2:
        return False
    expected = counts.sum(axis=1, keepdims=True) * counts.sum(axis=0) / counts.sum()
    dof = (counts.shape[0] - 1) * (counts.shape[1] - 1)
    return bool(special.chdtrc(dof, ((counts - expected) ** 2 / expected).sum()) < _CHANCE)


def with_doubts(
    finding: Finding, instances: pd.DataFrame, slots: pd.Series, days: pd.Series, period: str
) -> Finding:
    """Add them to the statement. `slots` has each instance's part of the day or week."""
    writes, doubts = counted_writes(instances), []
    kinds = writes.groupby([*EQUIVALENT, *LAYOUT], dropna=False).ngroup()
    if _goes_with(kinds, slots[writes.index], days[writes.index]):
        doubts.append(
            f"The setting, such as the layout, goes with the time of the {period}, so only writes "
            "of one setting were held against each other."
        )
    # burstlab's own writes that ask for no layout all get the same one.
    of_ior = writes["setting"].astype("str").str.startswith("api=", na=False)
    if finding.verdict == Verdict.YES and (of_ior & ~(writes["stripe_count"] > 0)).mean() > 0.5:
        doubts.append(
            "The layout of the imported writes is unknown: if their stripe count changed with the "
            f"time of the {period}, that may be the whole cause."
        )
    return replace(finding, statement=" ".join([finding.statement, *doubts]))
