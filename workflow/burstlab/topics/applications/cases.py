"""Each kernel's and application's settings, with what the probes predict for them."""

import math
from dataclasses import dataclass

import pandas as pd

from burstlab.bursts.selection import nominal_counts
from burstlab.formats.plan import KERNEL, PROBE
from burstlab.topics.applications import prediction
from burstlab.topics.applications.prediction import WIDEST, Bounds, Pattern, Sweep

_ALIKE = ["experiment", "setting", "clients", "writers", "files", "stripe_count", "cached"]


@dataclass(frozen=True)
class Case:
    """One setting of one application, and the probes' word on it."""

    rows: pd.DataFrame
    pattern: Pattern
    sweep: Sweep | None
    bounds: Bounds | None

    @property
    def application(self) -> str:
        return str(self.rows["experiment"].iloc[0])

    @property
    def reaches_disk(self) -> bool:
        return not self.rows["cached"].iloc[0]

    @property
    def measured(self) -> pd.Series:
        return prediction.mean_logs(self.rows, "seconds")

    @property
    def crowded(self) -> bool:
        """Whether its time may be that of ranks spinning on each other's cores."""
        return bool(self.pattern.aggregation) and self.pattern.emulated

    @property
    def staggered(self) -> bool:
        """Whether its hosts may have taken turns, which would make each look fast."""
        rows = self.rows[self.rows["role"] != KERNEL]
        return bool((rows["stagger_s"] > rows["seconds"] / 2).mean() > 0.5)

    @property
    def predictable(self) -> bool:
        """Whether some probe is enough like it, however noisy."""
        if self.crowded or self.staggered:
            return False
        return bool(self.bounds and 2 * self.bounds.slack <= math.log(WIDEST))


def cases_of(instances: pd.DataFrame) -> list[Case]:
    rows = prediction.writes(instances)
    rows = rows[rows["role"] != PROBE]
    sweeps, cases = prediction.sweeps_of(instances) if len(rows) else [], []
    for _, alike in rows.groupby(_ALIKE, dropna=False):
        for _, group in alike.groupby(nominal_counts(alike["burst"])):
            # A write that may have ended in the cache is held against the probes' before fsync.
            measure = "unsynced_s" if group["cached"].iloc[0] else "seconds"
            pattern = Pattern.of(group)
            sweep = prediction.closest(sweeps, pattern, measure)
            bounds = sweep.bounds(pattern, measure) if sweep else None
            cases.append(Case(group, pattern, sweep, bounds))
    return cases
