"""Whether each behaviour that the probes show carries over to each application."""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from burstlab.results.catalog import columns_of
from burstlab.results.findings import Verdict
from burstlab.stats import intervals
from burstlab.stats.intervals import MIN_JOBS, Estimate
from burstlab.stats.wording import estimate_in
from burstlab.topics.applications.cases import Case
from burstlab.topics.applications.prediction import mean_logs, widened

CARRIED, NOT_CARRIED, NOT_TESTED = "carried over", "did not", "not tested"
COLUMNS = columns_of("behaviours")
_SIMILAR_SIZES = 4
Terms = list[tuple[int, pd.Series]]
"""Logarithms by job, each with its sign."""


@dataclass(frozen=True)
class Effects:
    """A ratio in the application and in the probes, and the first over the second."""

    measured: Estimate
    probes: Estimate
    difference: Estimate


@dataclass(frozen=True)
class _Contrast:
    lack: str
    varied: str
    """The field of `Pattern` whose highest value is held against its lowest."""
    sign: int = 1
    """-1 holds the lowest against the highest."""


_MEASURES = {
    "burst size": "bandwidth with the largest bursts over that with the smallest",
    "stragglers": "the slowest rank's time over the fastest's",
    "locality": "bandwidth on dense nodes over that on sparse",
    "write sharing": "bandwidth of one file over that of a file each",
    "striping": "bandwidth with the most stripes over that with the fewest",
}
_CONTRASTS = {
    "burst size": _Contrast("two sizes", "burst"),
    "write sharing": _Contrast("a file that ranks share beside a file each", "files", sign=-1),
    "striping": _Contrast("two stripe counts", "stripe_count"),
}


def _pairs(cases: list[Case], contrast: _Contrast) -> list[tuple[Case, Case]]:
    """The two ends of each group of cases that differ only in what is varied."""

    def rank(case: Case) -> float:
        return float(contrast.sign * getattr(case.pattern, contrast.varied))

    groups = defaultdict(list)
    for case in sorted(cases, key=rank):
        rest = vars(case.pattern) | {contrast.varied: 0, "targets": 0}
        rest["burst"] = round(math.log(rest["burst"] or 1, 1.2))
        groups[*rest.values(), case.reaches_disk].append(case)
    return [(alike[-1], alike[0]) for alike in groups.values() if rank(alike[-1]) > rank(alike[0])]


def _effects(measured: Terms, probes: Terms, settings: int, slack: float) -> Effects:
    """The ratios, averaged over the settings."""
    own = [(sign / settings, logs) for sign, logs in measured]
    theirs = [(sign / settings, logs) for sign, logs in probes]
    difference = own + [(-weight, logs) for weight, logs in theirs]
    return Effects(
        intervals.combination(own),
        widened(intervals.combination(theirs), slack),
        widened(intervals.combination(difference), slack),
    )


def _contrasted(cases: list[Case], contrast: _Contrast) -> Effects | str:
    if not _pairs(cases, contrast):
        return f"it did not write with {contrast.lack}"
    measured, probes, slacks = [], [], []
    for top, bottom in _pairs([case for case in cases if case.predictable], contrast):
        assert top.bounds and bottom.bounds
        more_bytes = math.log(top.pattern.burst / bottom.pattern.burst)
        measured += [(1, more_bytes + bottom.measured), (-1, top.measured)]
        probes += [(1, more_bytes + bottom.bounds.centre), (-1, top.bounds.centre)]
        slacks.append(top.bounds.slack + bottom.bounds.slack)
    if not measured:
        return "no probes are enough like both of the settings to compare"
    return _effects(measured, probes, len(slacks), float(np.mean(slacks)))


def _stragglers(cases: list[Case]) -> Effects | str:
    """The spread of ranks' times. Collective calls are left out: there, ranks end together."""
    apart = [case for case in cases if not case.pattern.aggregation]
    several = [case for case in apart if case.rows["spread"].notna().any()]
    measured, probes = [], []
    for case in several:
        if case.sweep and case.predictable and case.reaches_disk:
            like = case.sweep.nearest(case.pattern.burst)
            if like.writers > 1:
                measured.append((1, mean_logs(case.rows, "spread")))
                probes.append((1, case.sweep.logs("spread")[like.burst]))
    if not measured:
        return "no probe is enough like it" if several else "no output had ranks that write apart"
    return _effects(measured, probes, len(measured), 0)


def _locality(own: pd.DataFrame, probes: pd.DataFrame) -> Effects | str:
    """The effect of density, at the largest burst that the probes have a counterpart of."""
    if own.empty:
        return "it ran on too few sets of nodes that differ in density"
    both = own.merge(probes, on=["by", "of"], suffixes=("", "_probes")).query("of == 'aggregate'")
    both = both.assign(gap=np.abs(np.log(both["burst_bytes"] / both["burst_bytes_probes"])))
    both = both[both["gap"] <= math.log(_SIMILAR_SIZES)]
    if both.empty:
        return "the probes did not test placement with bursts of such a size"
    row = both.sort_values(["burst_bytes", "gap", "by"], ascending=[False, True, True]).iloc[0]
    theirs = row.filter(like="_probes").rename(lambda name: name.removesuffix("_probes"))
    if any(pd.notna(side["confounded_with"]) for side in (row, theirs)):
        return "placement cannot be told apart from the load"
    a, b = estimate_in(row), estimate_in(theirs)
    half_width = math.hypot(math.log(a.high / a.value), math.log(b.high / b.value))
    centre = a.value / b.value
    return Effects(a, b, widened(Estimate(centre, centre, centre, min(a.jobs, b.jobs)), half_width))


def _direction(ratio: Estimate, practical_size: float) -> str:
    inverse = Estimate(1 / ratio.value, 1 / ratio.high, 1 / ratio.low, ratio.jobs)
    up, down = ratio.exceeds_one(practical_size), inverse.exceeds_one(practical_size)
    if Verdict.YES in (up, down):
        return "up" if up == Verdict.YES else "down"
    return "none" if up == down == Verdict.NO else ""


def _outcome(effects: Effects, practical_size: float, by_size: bool = False) -> tuple[str, str]:
    """Whether an effect carried over, and why. `by_size` is for a ratio that points one way."""
    ratios = effects.measured, effects.probes, effects.difference
    own, probes, difference = (_direction(ratio, practical_size) for ratio in ratios)
    if by_size and difference in ("up", "down"):
        return NOT_CARRIED, ""
    if (own and own == probes and (own == "none" or not by_size)) or difference == "none":
        return CARRIED, "neither has the effect" if own == probes == "none" else ""
    if own and probes and difference:
        return NOT_CARRIED, ""
    if min(effects.measured.jobs, effects.probes.jobs) < MIN_JOBS:
        return NOT_TESTED, f"fewer than {MIN_JOBS} jobs count"
    return NOT_TESTED, "the intervals are too wide to tell"


def carry_over(
    cases: list[Case], own_locality: pd.DataFrame, locality: pd.DataFrame, practical_size: float
) -> pd.DataFrame:
    """Whether each behaviour carried over: it points the same way in both, or neither has it."""
    rows: list[dict[str, object]] = []
    for name in dict.fromkeys(case.application for case in cases):
        own = [case for case in cases if case.application == name]
        placed = own_locality[own_locality["experiment"] == name]
        compared = {key: _contrasted(own, contrast) for key, contrast in _CONTRASTS.items()}
        compared |= {"stragglers": _stragglers(own), "locality": _locality(placed, locality)}
        for behaviour, measure in _MEASURES.items():
            row = {"application": name, "behaviour": behaviour, "measure": measure}
            if isinstance(effects := compared[behaviour], str):
                rows.append({**row, "outcome": NOT_TESTED, "why": effects})
                continue
            outcome, why = _outcome(effects, practical_size, by_size=behaviour == "stragglers")
            numbers = effects.probes.columns("probes") | effects.measured.columns("measured")
            rows.append({**row, **numbers, "outcome": outcome, "why": why})
    return pd.DataFrame(rows, columns=COLUMNS)
