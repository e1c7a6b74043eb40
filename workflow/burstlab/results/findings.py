"""A finding: a question, a verdict, and one sentence that a person can quote."""

import math
from dataclasses import dataclass, field

import pandas as pd

from burstlab.base.units import capitalised, counted, percent
from burstlab.stats.intervals import MIN_JOBS, Estimate


@dataclass(frozen=True)
class Finding:
    question: str
    verdict: str
    statement: str
    evidence: list[str]
    """Tables and figures, by their paths from `results/`."""
    needs: str = ""
    """Of an unknown: the data that would settle it."""
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Question:
    text: str
    tables: tuple[str, ...]
    figures: tuple[str, ...]

    def answer(self, verdict: str, sentence: str, needs: str = "", *notes: str) -> Finding:
        evidence = [f"tables/{name}.csv" for name in self.tables]
        evidence += [f"figures/{name}.png" for name in self.figures]
        if needs:
            sentence += f"; to settle it, {needs}"
        statement = f"{capitalised(sentence)}."
        return Finding(self.text, verdict, statement, evidence, needs, [n for n in notes if n])

    def not_measured(self, experiment: str) -> Finding:
        return self.answer(
            "unknown",
            f"there are no usable {experiment} writes",
            f"measure that experiment in at least {MIN_JOBS} jobs",
        )


def _with_interval(estimate: Estimate, value: str, low: str, high: str) -> str:
    jobs = counted(estimate.jobs, "job")
    if math.isnan(estimate.low):
        return f"{value} ({jobs}, so no interval)"
    return f"{value} (95 % interval {low} to {high}, {jobs})"


def as_change(ratio: Estimate) -> str:
    """`-20 % (95 % interval -25 % to -14 %, 6 jobs)`."""
    parts = (percent(number - 1, "+") for number in (ratio.value, ratio.low, ratio.high))
    return _with_interval(ratio, *parts)


def as_share(ratio: Estimate) -> str:
    """`80 % (95 % interval 75 % to 86 %, 6 jobs)`."""
    return _with_interval(ratio, *map(percent, (ratio.value, ratio.low, ratio.high)))


def estimate_in(row: pd.Series, name: str) -> Estimate:
    return Estimate(row[name], row[f"{name}_low"], row[f"{name}_high"], int(row["jobs"]))


def more_runs(estimate: Estimate, experiment: str) -> str:
    if estimate.jobs < MIN_JOBS:
        return f"add runs of {experiment} until at least {MIN_JOBS} jobs count"
    return f"narrow the interval with more runs of {experiment}"
