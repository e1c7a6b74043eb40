"""Whether each behaviour that the probes show carries over to each application."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from burstlab.results.catalog import columns_of
from burstlab.stats import intervals
from burstlab.stats.intervals import MIN_JOBS, Estimate
from burstlab.stats.wording import estimate_in
from burstlab.topics.applications.cases import Case
from burstlab.topics.applications.prediction import Pattern, mean_logs, widened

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
    measure: str
    lack: str
    rest: Callable[[Pattern], Pattern]
    """The pattern without what is varied."""
    rank: Callable[[Pattern], float]
    """The highest is held against the lowest."""


_CONTRASTS = {
    "burst size": _Contrast(
        "bandwidth with the largest bursts over that with the smallest",
        "two sizes",
        lambda it: replace(it, burst=0),
        lambda it: it.burst,
    ),
    "write sharing": _Contrast(
        "bandwidth of one file over that of a file each",
        "a file that ranks share beside a file each",
        lambda it: replace(it, files=0),
        lambda it: -it.files,
    ),
    "striping": _Contrast(
        "bandwidth with the most stripes over that with the fewest",
        "two stripe counts",
        lambda it: replace(it, stripe_count=0),
        lambda it: it.stripe_count,
    ),
}


def _pairs(cases: list[Case], contrast: _Contrast) -> list[tuple[Case, Case]]:
    groups = defaultdict(list)
    for case in cases:
        rest = replace(contrast.rest(case.pattern), targets=0)
        rest = replace(rest, burst=round(math.log(rest.burst or 1, 1.2)))
        groups[rest, case.reaches_disk].append(case)
    ranked = (sorted(it, key=lambda case: contrast.rank(case.pattern)) for it in groups.values())
    ends = [(it[-1], it[0]) for it in ranked]
    return [it for it in ends if contrast.rank(it[0].pattern) > contrast.rank(it[1].pattern)]


def _effects(measured: Terms, probes: Terms, settings: int, slack: float) -> Effects:
    """Averaged over the settings."""
    own, theirs = ([(sign / settings, logs) for sign, logs in it] for it in (measured, probes))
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
    """In a collective call, ranks end together whoever is slow."""
    several = [it for it in cases if it.rows["spread"].notna().any() and not it.pattern.collective]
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
    """At the application's largest burst that the probes have a counterpart of."""
    if own.empty:
        return "it ran on too few sets of nodes that differ in density"
    both = own.merge(probes, on=["by", "of"], suffixes=("", "_probes")).query("of == 'aggregate'")
    both = both.assign(gap=np.abs(np.log(both["burst_bytes"] / both["burst_bytes_probes"])))
    both = both[both["gap"] <= math.log(_SIMILAR_SIZES)]
    if both.empty:
        return "the probes did not test placement with bursts of such a size"
    row = both.sort_values(["burst_bytes", "gap", "by"], ascending=[False, True, True]).iloc[0]
    theirs = row.filter(like="_probes").rename(lambda name: name.removesuffix("_probes"))
    a, b = estimate_in(row, "ratio"), estimate_in(theirs, "ratio")
    reach = math.hypot(math.log(a.high / a.value), math.log(b.high / b.value))
    centre = a.value / b.value
    return Effects(a, b, widened(Estimate(centre, centre, centre, min(a.jobs, b.jobs)), reach))


def _direction(ratio: Estimate, practical_size: float) -> str:
    inverse = Estimate(1 / ratio.value, 1 / ratio.high, 1 / ratio.low, ratio.jobs)
    verdicts = [it.exceeds_one(practical_size) for it in (ratio, inverse)]
    if "yes" in verdicts:
        return "up" if verdicts[0] == "yes" else "down"
    return "none" if verdicts == ["no", "no"] else ""


def _outcome(effects: Effects, practical_size: float, by_size: bool = False) -> tuple[str, str]:
    """`by_size` is for a ratio that can point only one way."""
    own, probes, difference = (_direction(it, practical_size) for it in vars(effects).values())
    if by_size and difference in ("up", "down"):
        return NOT_CARRIED, ""
    if (own and own == probes and (own == "none" or not by_size)) or difference == "none":
        return CARRIED, "neither has the effect" if own == probes == "none" else ""
    if own and probes and difference:
        return NOT_CARRIED, ""
    if min(effects.measured.jobs, effects.probes.jobs) < MIN_JOBS:
        return NOT_TESTED, f"fewer than {MIN_JOBS} jobs count"
    return NOT_TESTED, "the intervals are too wide to tell"


def _each(
    cases: list[Case], own: pd.DataFrame, probes: pd.DataFrame
) -> Iterator[tuple[str, str, Effects | str]]:
    contrasted = {name: (it.measure, _contrasted(cases, it)) for name, it in _CONTRASTS.items()}
    yield "burst size", *contrasted.pop("burst size")
    yield "stragglers", "the slowest rank's time over the fastest's", _stragglers(cases)
    yield "locality", "bandwidth on dense nodes over that on sparse", _locality(own, probes)
    yield from ((name, *found) for name, found in contrasted.items())


def carry_over(
    cases: list[Case], own_locality: pd.DataFrame, locality: pd.DataFrame, practical_size: float
) -> pd.DataFrame:
    """A behaviour carries over if it points the same way in both, or is absent from both."""
    rows: list[dict[str, object]] = []
    for name in dict.fromkeys(case.application for case in cases):
        own = [case for case in cases if case.application == name]
        placed = own_locality[own_locality["experiment"] == name]
        for behaviour, measure, found in _each(own, placed, locality):
            row = {"application": name, "behaviour": behaviour, "measure": measure}
            if isinstance(found, str):
                rows.append({**row, "outcome": NOT_TESTED, "why": found})
                continue
            outcome, why = _outcome(found, practical_size, by_size=behaviour == "stragglers")
            numbers = found.probes.columns("probes") | found.measured.columns("measured")
            rows.append({**row, **numbers, "outcome": outcome, "why": why})
    return pd.DataFrame(rows, columns=COLUMNS)
