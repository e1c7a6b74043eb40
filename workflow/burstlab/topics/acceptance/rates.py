"""Holding a required bandwidth or rate against each setting that it applies to."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from burstlab.base.units import format_seconds, percent
from burstlab.formats.plan import DATA_OPERATIONS
from burstlab.formats.setting_names import is_about
from burstlab.stats.intervals import MIN_JOBS, geometric_mean
from burstlab.stats.workload_rates import NAMED, by_job, counted
from burstlab.topics.acceptance.judgement import Judgement, Named, errors_in
from burstlab.topics.acceptance.outcome import Criterion, Outcome

_FADES_BELOW, _WHOLE_BELOW = 0.95, 0.98
_CACHED = "it may have come from a node's own memory, and a cached figure never passes; "
_UNCACHED_HERE = "measure on two nodes or more, and give small reads out of order `direct: true`"
_UNCACHED_ELSEWHERE = "run the tool so that it syncs, is direct, or reads from another node"


def _falls_short(rows: pd.DataFrame, column: str, part: str, required: float, tests: int) -> float:
    """Return by how much the rate of that part of the phases is clearly lower than the one that
    was credited, if it would not pass by itself; otherwise 0."""
    known = rows[rows[part].notna()]
    own = by_job(known.assign(**{column: known[column] * known[part]}), column)
    ratio = geometric_mean(own - by_job(known, column))
    is_lower = ratio.high < _FADES_BELOW if part == "late_ratio" else ratio.value < _WHOLE_BELOW
    return 1 - ratio.value if is_lower and geometric_mean(own, tests).low < required else 0


def _not_sustained(rows: pd.DataFrame, criterion: Criterion, column: str, tests: int) -> str:
    """Return why a rate that is high enough does not pass; empty if it does."""
    required = criterion["bandwidth"] or criterion["rate"]
    if (lasting_s := criterion["lasting"]) and not (rows["seconds"] >= 0.99 * lasting_s).all():
        shortest_s = rows["seconds"].min(skipna=False)
        took = f"only {format_seconds(shortest_s)}" if shortest_s > 0 else "for an unknown time"
        return f"a run kept it up {took}; raise `duration` and the size"
    if loss := _falls_short(rows, column, "whole_ratio", required, tests):
        return (
            f"some processes ended early, and over the whole run it was {percent(loss)} "
            "lower; raise the size until all run for the `duration`, and see the slowest targets"
        )
    on_data = rows[rows["operation"].isin(DATA_OPERATIONS)]
    if loss := _falls_short(on_data, column, "late_ratio", required, tests):
        return (
            f"the runs' second half was {percent(loss)} slower than the whole, as when a cache "
            "fills, and does not pass; raise `duration` and `file_size`"
        )
    return ""


def _of_setting(names: Named, every: pd.DataFrame, criterion: Criterion, tests: int) -> Judgement:
    column = "bytes_per_s" if criterion["bandwidth"] else "ops_per_s"
    required = criterion["bandwidth"] or criterion["rate"]
    rows = counted(every)
    rate = geometric_mean(by_job(rows, column), tests)
    own = Judgement(Outcome.UNDECIDED, "", rate.value, rate.low, rate.high, *names)
    own = replace(
        own, jobs=rate.jobs, cached=bool(rows["cached"].any()), seconds=rows["seconds"].median()
    )
    if rate.jobs >= MIN_JOBS and rate.high < required:
        return own.because(
            Outcome.FAIL, f"it reaches {100 * rate.value / required:.3g} % of the requirement"
        )
    if reason := errors_in(every):
        return own.because(Outcome.UNDECIDED, reason)
    if own.cached:
        fix = _UNCACHED_HERE if (rows["source"] == "burstlab").all() else _UNCACHED_ELSEWHERE
        return own.because(Outcome.UNDECIDED, _CACHED + fix)
    if len(rows) and not rate.jobs:
        return own.because(Outcome.UNDECIDED, "its results have no such figure; require the other")
    if rate.jobs < MIN_JOBS or rate.low < required:
        return own.needing_jobs(np.log(rate.high / rate.value), abs(np.log(rate.value / required)))
    if reason := _not_sustained(rows, criterion, column, tests):
        return own.because(Outcome.UNDECIDED, reason)
    return own.because(Outcome.PASS)


def judge_rate(
    criterion: Criterion, results: pd.DataFrame, planned: Sequence[Sequence[str]]
) -> Judgement:
    """It passes if any setting does, and fails if all do. Their intervals hold together."""
    measured = dict(list(results.groupby(NAMED)))
    named = [(workload, operation, setting) for workload, operation, setting in planned]
    settings = [own for own in dict.fromkeys([*named, *measured]) if is_about(criterion, *own)]
    if len({own[1] for own in settings}) != 1:
        return Judgement(
            reason="it fits no one operation of a workload; `burstlab accept` says why"
        )
    judged = [
        _of_setting(own, measured.get(own, results[:0]), criterion, len(settings))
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
