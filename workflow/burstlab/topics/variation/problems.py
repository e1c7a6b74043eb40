"""What is wrong with each part, if anything, and in which jobs it showed."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd

from burstlab.stats.grouping import first_rows, numbered
from burstlab.stats.intervals import MIN_JOBS
from burstlab.topics.variation import dips
from burstlab.topics.variation.attribution import Fit


class Problem(StrEnum):
    """In the order of urgency."""

    FAILS = "fails"
    SLOW = "slow"
    SLOW_READS = "slow reads"
    SLOW_LATELY = "slow lately"
    SLOW_NOW = "slow now"
    FAILOVER = "failover"
    STALLS = "stalls"
    INTERMITTENT = "intermittent"
    EPISODE = "episode"
    CONFOUNDED = "confounded"


_DOUBT, _LEAD, _CERTAIN = 0.03, 2.0, 1000.0
"""The odds on a fault from which a part is not cleared, is listed, and is one to act on. They
start at one to the number of parts, in all views."""
_ON_AND_OFF, _COSTLY = (_LEAD, 0.02), (0.15, 0.06)
"""A part that is slow on and off is listed from these odds, if at most so many parts would dip as
often by chance. The second is for one that is below half speed a quarter of the time."""
_RARER = 5
"""Servers and nodes start at odds that are this many times as long as the targets'."""
_ODDS_PER_CHANCE = 0.07 * _LEAD
"""Puts the stalls' test on that scale: a lead is what under 7 % of studies show by chance."""


@dataclass(frozen=True)
class Sign:
    problem: Problem
    odds: float
    low: pd.DataFrame
    """The `job` and `level` of the cells in which it showed."""
    jobs: int
    """In which the part was seen."""
    spread: bool
    by_chance: float = 0.0
    """How many parts would have as many dips."""

    @property
    def level(self) -> float:
        return float(self.low["level"].median())

    @property
    def listed(self) -> bool:
        """Within one sitting, what comes and goes is other users' load, unless it is glaring."""
        if not self.spread and self.problem != Problem.SLOW:
            return self.odds > _CERTAIN
        if self.problem != Problem.INTERMITTENT:
            return self.odds > _LEAD
        costly = self.level < math.log(0.5) and len(self.low) >= self.jobs / 4
        odds, by_chance = _COSTLY if costly else _ON_AND_OFF
        return self.odds > odds and self.by_chance < by_chance

    @property
    def certain(self) -> bool:
        """Whether other users are ruled out, as they never are for a few jobs in a row."""
        lasts = self.problem in (Problem.SLOW_LATELY, Problem.STALLS, Problem.INTERMITTENT)
        enough = self.low["unit"].nunique() >= MIN_JOBS
        return self.spread and lasts and enough and self.odds > _CERTAIN


def _problem_of(dip: dips.Dip) -> Problem:
    if dip.shape == dips.INTERMITTENT:
        return Problem.INTERMITTENT
    if dip.shape == dips.STEADY or dip.low.all():
        return Problem.SLOW
    if not dip.low[-1]:
        return Problem.EPISODE
    return Problem.SLOW_LATELY if dip.low.sum() > 2 else Problem.SLOW_NOW


def _dips(cells: pd.DataFrame, fit: Fit, bound: float, parts: int) -> Iterator[tuple[int, Sign]]:
    units = cells.groupby(["member", "unit"]).agg(level=("level", "median"), job=("job", "min"))
    units = units.reset_index().sort_values(["member", "job"], ignore_index=True)
    cells_of, units_of = (table.groupby("member").indices for table in (cells, units))
    for dip in dips.find_dips(units, bound, _DOUBT * parts):
        odds = math.exp(min(dip.log_odds, 50)) / parts
        own = cells.iloc[cells_of[dip.member]].sort_values("job")
        low = own[own["unit"].isin(units["unit"].to_numpy()[units_of[dip.member]][dip.low])]
        low = low[low["level"] < low["level"].median() / 2]
        # One burst can be any amount slow by chance, and one past occasion through other users.
        problem = _problem_of(dip)
        past = problem in (Problem.EPISODE, Problem.INTERMITTENT)
        repeated = low["unit"].nunique() if past else low["bursts"].sum()
        if low["level"].median() < bound and repeated > 1:
            spread = fit.spread[dip.member]
            yield dip.member, Sign(problem, odds, low, len(own), spread, dip.p_value * parts)


def signs_of(kind: str, cells: pd.DataFrame, fit: Fit, bound: float, views: int) -> dict[int, Sign]:
    """The likeliest problem of each member that is in any doubt."""
    if (parts := cells["member"].nunique()) < 2:
        return {}
    parts *= views if kind == "target" else views * _RARER
    signs: dict[int, Sign] = {}
    for _, alike in cells.groupby(fit.alike[cells["member"]]):
        if alike["member"].nunique() > 1:
            signs.update(_dips(alike, fit, bound, parts))
    for member, low in fit.stalls.groupby("member") if kind != "server" else ():
        odds = _ODDS_PER_CHANCE / max(low["p_value"].iloc[0] * parts, 1e-20)
        sign = Sign(Problem.STALLS, odds, low, fit.effects.jobs[member], fit.spread[member])
        # Where whole jobs are as slow as its stalls, the stalls are only their symptom.
        other = signs.get(member)
        if other and other.listed:
            symptom = other.level < sign.level / 2 and len(other.low) >= len(sign.low)
            signs[member] = sign if sign.listed and not symptom else other
        elif odds > _DOUBT:
            signs[member] = sign
    return signs


def cells_of_servers(targets: pd.DataFrame, servers: Fit, pairs: pd.DataFrame) -> pd.DataFrame:
    """Each server's level in each job: the one that most of its `targets` stayed below."""
    cell = numbered(pairs["job"].to_numpy(), pairs["target"].to_numpy())
    served = pairs[["target", "job", "server"]].iloc[first_rows(cell)]
    cells = targets.merge(served, left_on=["member", "job"], right_on=["target", "job"])
    levels = cells.groupby(["server", "job"])["level"]
    most = levels.quantile(0.5, interpolation="higher")[levels.size() > 1]
    own = servers.cells.drop(columns="level").join(most, on=["member", "job"], how="inner")
    return own.assign(bursts=np.maximum(own["bursts"], 2)).reset_index(drop=True)
