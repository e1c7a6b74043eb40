"""When the two sides of a comparison were measured, and what that leaves open."""

import numpy as np
import pandas as pd

from burstlab.base.units import format_duration
from burstlab.stats.intervals import BANDWIDTH, MIN_JOBS

_BRIEF_S = 12 * 3600


def repeated_jobs(a: pd.DataFrame, b: pd.DataFrame) -> list[str]:
    """The jobs of `b` that are jobs of `a` too, as in a copied study. Names cannot show that."""

    def marks(instances: pd.DataFrame) -> pd.Series:
        # Rounded, since an export and an import lie between some copies.
        times = instances[["start"]].round(3).assign(rate=instances[BANDWIDTH].astype("f4"))
        hashes = pd.util.hash_pandas_object(times, index=False)
        return hashes.groupby(instances["job"]).sum()

    of_b = marks(b)
    return list(of_b.index[of_b.isin(marks(a))])


def _mingled(a: pd.DataFrame, b: pd.DataFrame) -> bool:
    """Whether the sides' jobs alternated. A few turns between two periods are not enough."""
    first, second = (side.groupby("job")["start"].min() for side in (a, b))
    sides = np.repeat([0, 1], [len(first), len(second)])[np.argsort([*first, *second])]
    later = np.searchsorted(np.sort(first), second).mean() / len(first)
    return bool(np.count_nonzero(np.diff(sides)) >= MIN_JOBS and 0.25 <= later <= 0.75)


def _took_turns(a: pd.DataFrame, b: pd.DataFrame) -> bool:
    """Whether they alternated on one file system, never at once, so a busy hour hit both alike."""
    jobs = pd.concat(side.groupby("job")["start"].agg(["min", "max"]) for side in (a, b))
    jobs = jobs.sort_values("min")
    at_once = (jobs["min"] <= jobs["max"].cummax().shift()).any()
    return set(a["system"]) == set(b["system"]) and not at_once and _mingled(a, b)


def timing_caveat(a: pd.DataFrame, b: pd.DataFrame) -> str:
    """The warning that time could pose as the change; empty if it cannot."""
    spans = {name: np.ptp(side["start"].to_numpy()) for name, side in (("A", a), ("B", b))}
    brief = {name: format_duration(span) for name, span in spans.items() if span <= _BRIEF_S}
    if _took_turns(a, b) if brief else _mingled(a, b):
        return ""
    if not brief:
        return (
            "The sides' jobs did not take turns, so whatever else changed over time, such as the "
            "load, is part of the difference."
        )
    who = "Each side" if len(brief) == 2 else next(iter(brief))
    return (
        f"{who} was measured in one sitting ({' and '.join(brief.values())}), so time and change "
        "are confounded: a busy hour would look the same, and the intervals do not allow for it. "
        "Spread the jobs over days with `scheduler.spacing`, or let the sides take turns."
    )
