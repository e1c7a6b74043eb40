"""Parts that are slow together. A switch, a rack or older hardware is one fact, not many faults."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from burstlab.machine.topology.numbering import in_order
from burstlab.stats.intervals import ALPHA, Estimate, geometric_mean
from burstlab.topics.variation.lasting import Judge, chance_of_dips
from burstlab.topics.variation.occasions import Clock
from burstlab.topics.variation.problems import Problem, Sign

_ALIKE, _SAME_JOBS = 0.15, 0.6
_FEWEST_NODES = 4


@dataclass(frozen=True)
class Group:
    kind: str
    members: list[int]
    sign: Sign
    ratio: Estimate
    """Of their bandwidth to their peers', in the jobs in which it showed."""


def _places(names: Sequence[str]) -> pd.Series:
    """Each member's place in the order of their names."""
    return pd.Series(pd.Index(in_order(names)).get_indexer(names))


def _together(one: Sign, other: Sign) -> bool:
    jobs, others = set(one.low["job"]), set(other.low["job"])
    both_steady = one.problem == other.problem == Problem.SLOW
    same_jobs = both_steady or len(jobs & others) >= _SAME_JOBS * len(jobs | others)
    return abs(one.level - other.level) < _ALIKE and same_jobs


def _by_job(cells: pd.DataFrame) -> pd.DataFrame:
    return cells.groupby("job").agg(level=("level", "median"), unit=("unit", "max")).reset_index()


def server_groups(signs: Mapping[int, Sign], names: Sequence[str]) -> Iterator[Group]:
    """Servers that are as slow, in the same jobs. Two that always were have to be neighbours."""
    left, place = dict(signs), _places(names)
    while left:
        sets = ([n for n in left if _together(sign, left[n])] for sign in left.values())
        largest: list[int] = max(sets, key=len)
        members = sorted(largest, key=place.__getitem__)
        own = [left.pop(member) for member in members]
        problem = Problem(pd.Series([sign.problem for sign in own]).mode()[0])
        apart = problem == Problem.SLOW and np.ptp(place[members]) > 1
        if len(members) > 1 + apart:
            cells = pd.concat([sign.low for sign in own])
            most = cells.groupby("job")["level"].transform("size") > len(members) / 2
            low = _by_job(cells[most] if most.any() else cells)
            odds, jobs = (max(getattr(sign, name) for sign in own) for name in ("odds", "jobs"))
            sign = Sign(problem, odds, low, jobs, all(sign.spread for sign in own))
            yield Group("server", members, sign, geometric_mean(low["level"]))


def _runs(levels: pd.Series, bound: float) -> Iterator[pd.Index]:
    """The stretches of nodes that are mostly low. `levels` is in the order of their names."""
    mostly = (levels < bound).rolling(5, center=True, min_periods=1).mean() > 0.5
    for _, run in levels[mostly].groupby((mostly != mostly.shift()).cumsum()[mostly]):
        deep = np.flatnonzero(run < min(run.quantile(0.25) / 2, bound))
        if len(deep) >= _FEWEST_NODES:
            yield run.index[deep[0] : deep[-1] + 1]


def node_groups(
    cells: pd.DataFrame, names: Sequence[str], clock: Clock, judge: Judge
) -> Iterator[Group]:
    """Runs of neighbouring nodes that are slow. Together they may have the jobs that each lacks."""
    levels = cells.groupby("member")["level"].median()
    levels = levels.iloc[np.argsort(_places(names)[levels.index].to_numpy())]
    runs = list(_runs(levels, judge.bound))
    for members in runs:
        inside = cells["member"].isin(members)
        low = _by_job(cells[inside])
        spread = clock.is_spread(np.zeros(len(low), int), low["job"].to_numpy(), 1)[0]
        low["unit"] = clock.occasion[low["job"]] if spread else low["job"]
        units = low.groupby("unit")["level"].median()
        places = len(levels) / len(members) * judge.families
        # Nodes dip one by one, and whole jobs do too.
        peers = (np.sort(rows["level"]) for rows in (cells[~inside], _by_job(cells[~inside])))
        chance = places * max(chance_of_dips(units.to_numpy(), of, units.median()) for of in peers)
        ratio = geometric_mean(units)
        if chance < ALPHA and np.log(ratio.value) < judge.bound:
            sign = Sign(Problem.SLOW, ALPHA / max(chance, 1e-20), low, len(low), bool(spread))
            yield Group("node", list(members), sign, replace(ratio, jobs=len(low)))
