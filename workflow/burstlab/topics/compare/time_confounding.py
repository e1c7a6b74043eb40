"""How much of the difference between two sides could be other users' load.

Load that outlasts a job is common to a side's neighbouring jobs, so their scatter does not show it.
It adds to the variance of the difference, unless the sides took turns and so met the same load.
"""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from burstlab.base.units import format_duration
from burstlab.stats.grouping import Floats
from burstlab.stats.intervals import BANDWIDTH

USUAL_SPREAD, LEAST_MEMORY_S = 0.15, 12 * 3600
"""What load is taken to do until the data tell: its standard deviation in log bandwidth, and the
time in which its correlation falls to 1/e. A calm hour says nothing of next week's."""
_USUAL_DOF = 2
"""How many independent times that assumption is worth."""
_MEMORIES_S = LEAST_MEMORY_S * 4.0 ** np.arange(4)
_SHARES = np.array([0.2, 0.4, 0.6, 0.8, 0.95])
_EVIDENCE = 2.0
"""The gain in log likelihood that it takes to believe in a correlation."""
_MOST_FITTED = 300


def repeated_jobs(a: pd.DataFrame, b: pd.DataFrame) -> list[str]:
    """The jobs of `b` that are jobs of `a` too, as in a copied study. Names cannot show that."""

    def marks(instances: pd.DataFrame) -> pd.Series:
        # Rounded, since an export and an import lie between some copies.
        times = instances[["start"]].round(3).assign(rate=instances[BANDWIDTH].astype("f4"))
        hashes = pd.util.hash_pandas_object(times, index=False)
        return hashes.groupby(instances["job"]).sum()

    of_b = marks(b)
    return list(of_b.index[of_b.isin(marks(a))])


def can_take_turns(a: pd.DataFrame, b: pd.DataFrame) -> bool:
    """Whether the sides were on one file system, and never each other's load."""
    first, second = (side.groupby("job")["start"].agg(["min", "max"]).to_numpy() for side in (a, b))
    at_once = (first[:, :1] <= second[:, 1]) & (second[:, 0] <= first[:, 1:])
    return set(a["system"]) == set(b["system"]) and not at_once.any()


def separation(a: Floats, b: Floats) -> float:
    """The most of a step in load that could pass for a change, from the jobs' times: 1 if one side
    came after the other, and 0 if they alternated."""
    moments = np.concatenate([a, b])
    done_a, done_b = (
        np.searchsorted(np.sort(side), moments, "right") / len(side) for side in (a, b)
    )
    one_job = 1 / max(min(len(a), len(b)), 2)
    return max(float(np.abs(done_a - done_b).max()) - one_job, 0) / (1 - one_job)


def mean_correlation(times: Floats, memory_s: float) -> float:
    """The correlation of the load between two of these jobs, on average."""
    if (jobs := len(times)) < 2:
        return 1.0
    scaled = (np.sort(times) - times.min()) / memory_s
    with_earlier = np.exp(np.logaddexp.accumulate(scaled)[:-1] - scaled[1:])
    return float(2 * with_earlier.sum() / (jobs * (jobs - 1)))


@dataclass(frozen=True)
class Load:
    variance: float
    memory_s: float

    def unseen(self, a: Floats, b: Floats) -> float:
        """The variance that it adds to a difference, beyond what the jobs' scatter shows."""
        return self.variance * sum(mean_correlation(side, self.memory_s) for side in (a, b))


Jobs = tuple[Floats, Floats]
"""A side's times, and its log bandwidths at those times."""


def _correlations(times: Floats, memory_s: float) -> Floats:
    return np.asarray(np.exp(-np.abs(times[:, None] - times) / memory_s))


def _usual_load(sides: list[Jobs]) -> Load:
    """The assumed spread, corrected by how jobs differ that are far enough apart to show it."""
    squares, dof = _USUAL_DOF * USUAL_SPREAD**2, float(_USUAL_DOF)
    for times, logs in sides:
        apart = 1 - _correlations(times, LEAST_MEMORY_S)
        squares += (apart * (logs[:, None] - logs) ** 2 / 2).mean() / (1 - apart.mean())
        dof += apart.mean() / (1 - apart.mean())
    return Load(squares / dof, LEAST_MEMORY_S)


def _fitted_load(sides: list[Jobs]) -> Load:
    """The lasting part of the jobs' scatter, by restricted maximum likelihood, if they show one."""
    dof = sum(len(logs) - 1 for _, logs in sides)
    scatter = sum(logs.var() * len(logs) for _, logs in sides)
    load = Load(0, LEAST_MEMORY_S)
    if dof < 4 or scatter < 1e-12:
        return load
    best = dof * math.log(scatter) + sum(math.log(len(logs)) for _, logs in sides) - 2 * _EVIDENCE
    for memory_s in _MEMORIES_S:
        squares, volume = np.zeros((2, len(_SHARES)))
        for times, logs in sides:
            values, vectors = np.linalg.eigh(_correlations(times, memory_s))
            weights = 1 / (1 + _SHARES[:, None] * (values - 1))
            y, one = (logs - logs.mean()) @ vectors, vectors.sum(axis=0)
            squares += weights @ y**2 - (weights @ (y * one)) ** 2 / (weights @ one**2)
            volume += np.log(weights @ one**2) - np.log(weights).sum(axis=1)
        deviances = dof * np.log(squares) + volume
        if deviances.min() < best:
            best = deviances.min()
            load = Load((_SHARES * squares)[deviances.argmin()] / dof, memory_s)
    return load


def loads_of(sides: list[Jobs]) -> tuple[Load, Load]:
    """The load that lasts for hours, and any that the jobs' own correlation shows."""
    steps = (math.ceil(len(times) / _MOST_FITTED) for times, _ in sides)
    sides = [(t[::step], logs[::step]) for (t, logs), step in zip(sides, steps, strict=True)]
    return _usual_load(sides), _fitted_load(sides)


def timing_caveat(a: pd.DataFrame, b: pd.DataFrame) -> str:
    """What the sides' timing leaves open; empty if they took turns."""
    spans = {name: np.ptp(side["start"].to_numpy()) for name, side in (("A", a), ("B", b))}
    brief = {name: format_duration(span) for name, span in spans.items() if span <= LEAST_MEMORY_S}
    mingled = separation(*(side.groupby("job")["start"].min().to_numpy() for side in (a, b))) < 0.5
    if mingled and (not brief or can_take_turns(a, b)):
        return ""
    if not brief:
        return (
            "The sides' jobs did not take turns. The intervals allow for load that comes and goes, "
            "but any other lasting change between the sides is part of the difference."
        )
    who = "Each side" if len(brief) == 2 else next(iter(brief))
    return (
        f"{who} was measured in one sitting ({' and '.join(brief.values())}), so time and change "
        "are confounded. The intervals allow for a busy day, and so show only a large change."
    )
