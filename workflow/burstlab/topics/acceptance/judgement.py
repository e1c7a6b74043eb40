"""What one criterion comes to."""

import math
from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from burstlab.base.units import counted
from burstlab.stats.intervals import MIN_JOBS
from burstlab.stats.settling import jobs_to_narrow
from burstlab.topics.acceptance.outcome import Outcome

Named = tuple[str, str, str]
"""A workload, an operation and a setting."""
_MANY_JOBS = 50
_CLOSEST = 0.005
"""A figure is taken to be at least this far from the requirement."""


@dataclass(frozen=True)
class Judgement:
    verdict: Outcome = Outcome.UNDECIDED
    reason: str = ""
    measured: float = math.nan
    low: float = math.nan
    high: float = math.nan
    workload: str = ""
    operation: str = ""
    setting: str = ""
    jobs: int = 0
    cached: bool = False
    more_jobs: int | None = None
    seconds: float = math.nan
    """Of a typical run."""

    def because(self, verdict: Outcome, reason: str = "") -> Self:
        return replace(self, verdict=verdict, reason=reason)

    def needing_jobs(self, half_width: float, distance: float) -> Self:
        """Leave it undecided, with the jobs that would take its interval off the requirement."""
        more = jobs_to_narrow(self.jobs, half_width, max(distance, _CLOSEST))
        if self.jobs < MIN_JOBS:
            reason = f"a verdict takes {MIN_JOBS} jobs, so it needs {counted(more, 'more job')}"
        else:
            reason = (
                f"the interval holds the requirement; about {counted(more, 'more job')} would tell"
            )
        if more > _MANY_JOBS:
            reason += ", or fewer with a longer `duration` on a quiet system"
        return replace(self, verdict=Outcome.UNDECIDED, reason=reason, more_jobs=more)


def errors_in(results: pd.DataFrame) -> str:
    """Return why these results allow no pass, if some of them failed."""
    if not (failed := int((results["status"] == "failed").sum())):
        return ""
    problem = f"{counted(failed, 'phase')} had I/O errors; see `burstlab status`"
    return f"{problem}, mend that, and measure a new campaign"
