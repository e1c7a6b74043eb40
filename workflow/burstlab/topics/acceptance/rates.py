"""Holding a required bandwidth or rate against each setting that it applies to."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from burstlab.base.units import counted as counted_in_words
from burstlab.base.units import percent
from burstlab.formats.plan import DATA_OPERATIONS
from burstlab.formats.setting_names import is_about
from burstlab.stats.intervals import MIN_JOBS, geometric_mean
from burstlab.stats.workload_rates import by_job, counted
from burstlab.topics.acceptance.judgement import Criterion, Judgement, Named, Outcome

_NAMED = ["workload", "operation", "setting"]
_FADES_BELOW = 0.95
_CACHED = (
    "it may have come from a node's own memory, and a cached figure never passes; "
    "measure on two nodes or more, with --profile slurm or pbs"
)


def _fading(rows: pd.DataFrame, column: str, required: float, tests: int) -> str:
    """Return why the rate was not sustained, if the second half of its phases shows that."""
    known = rows[rows["late_ratio"].notna() & rows["operation"].isin(DATA_OPERATIONS)]
    late = by_job(known.assign(**{column: known[column] * known["late_ratio"]}), column)
    ratio = geometric_mean(late - by_job(known, column))
    if not (ratio.high < _FADES_BELOW and geometric_mean(late, tests).low < required):
        return ""
    return (
        f"the runs' second half was {percent(1 - ratio.value)} slower than the whole, as when "
        "a cache fills, and does not pass; raise `duration` and `file_size`"
    )


def _of_setting(
    names: Named, every: pd.DataFrame, column: str, required: float, tests: int
) -> Judgement:
    rows = counted(every)
    rate = geometric_mean(by_job(rows, column), tests)
    own = Judgement(Outcome.UNDECIDED, "", rate.value, rate.low, rate.high, *names)
    own = replace(own, jobs=rate.jobs, cached=bool(rows["cached"].any()))
    failed = int((every["status"] == "failed").sum())
    if rate.jobs >= MIN_JOBS and rate.high < required:
        return own.because(
            Outcome.FAIL, f"it reaches {100 * rate.value / required:.3g} % of the requirement"
        )
    if failed:
        problem = f"{counted_in_words(failed, 'phase')} had I/O errors; see `burstlab status`"
        return own.because(Outcome.UNDECIDED, f"{problem}, mend that, and measure a new campaign")
    if own.cached:
        return own.because(Outcome.UNDECIDED, _CACHED)
    if len(rows) and not rate.jobs:
        return own.because(Outcome.UNDECIDED, "its results have no such figure; require the other")
    if rate.jobs < MIN_JOBS or rate.low < required:
        return own.needing_jobs(np.log(rate.high / rate.value), abs(np.log(rate.value / required)))
    if reason := _fading(rows, column, required, tests):
        return own.because(Outcome.UNDECIDED, reason)
    return own.because(Outcome.PASS)


def judge_rate(
    criterion: Criterion, results: pd.DataFrame, planned: Sequence[Sequence[str]]
) -> Judgement:
    """It passes if any setting does, and fails if all do. Their intervals hold together."""
    column = "bytes_per_s" if criterion["bandwidth"] else "ops_per_s"
    required = criterion["bandwidth"] or criterion["rate"]
    measured = dict(list(results.groupby(_NAMED)))
    named = [(workload, operation, setting) for workload, operation, setting in planned]
    settings = [own for own in dict.fromkeys([*named, *measured]) if is_about(criterion, *own)]
    if len({own[1] for own in settings}) != 1:
        return Judgement(
            reason="it fits no one operation of a workload; `burstlab accept` says why"
        )
    judged = [
        _of_setting(own, measured.get(own, results[:0]), column, required, len(settings))
        for own in settings
    ]
    preferred = [Outcome.FAIL, Outcome.UNDECIDED, Outcome.PASS]
    return max(
        judged,
        key=lambda own: (
            preferred.index(own.verdict),
            not own.cached,
            0 if math.isnan(own.measured) else own.measured,
        ),
    )
