"""How many more jobs would decide a question that an interval leaves open."""

import math

from burstlab.stats.intervals import MIN_JOBS, Estimate

_SPARE = 1.4
"""An interval this much narrower than it has to be decides four times in five."""


def jobs_to_narrow(jobs: int, half_width: float, wanted: float) -> int:
    """The further jobs that bring a half-width well under `wanted`, rounded up to two digits."""
    if jobs < MIN_JOBS or not math.isfinite(half_width):
        return max(MIN_JOBS - jobs, 1)
    more = max(jobs * (_SPARE * half_width / wanted) ** 2 - jobs, 2)
    step: int = 10 ** max(int(math.log10(more)) - 1, 0)
    return math.ceil(more / step) * step


def jobs_to_settle(ratio: Estimate, practical_size: float, either_way: bool = False) -> int:
    """The further jobs that would show a practical gain or rule it out.

    `either_way` counts a loss too. Near the practical size, no number of jobs is sure to decide.
    """
    if not 0 < ratio.low <= ratio.high < math.inf:
        return max(MIN_JOBS - ratio.jobs, 1)
    effect, practical = math.log(ratio.value), math.log1p(practical_size)
    effect = abs(effect) if either_way else effect
    half_width = math.log(ratio.high / ratio.low) / 2
    # Part of an open estimate is chance, so it is not taken at its word.
    if effect >= practical:
        return jobs_to_narrow(ratio.jobs, half_width, min(effect, 2 * practical))
    return jobs_to_narrow(ratio.jobs, half_width, practical - max(effect - half_width / 2, 0))
