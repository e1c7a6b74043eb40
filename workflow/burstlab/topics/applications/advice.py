"""The layout to use for an output, and its gain over the site's default.

The layout is chosen on some jobs, and its gain is estimated on the others: the best of many noisy
layouts always looks better than it is on the jobs that chose it. Layouts are held against
each other only at equal writers, since more processes are faster in any layout.
"""

import math
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from burstlab.bursts.selection import aggregations
from burstlab.formats.aggregation import COLLECTIVE
from burstlab.results.findings import Verdict
from burstlab.stats import intervals
from burstlab.stats.intervals import MIN_JOBS, Estimate
from burstlab.stats.settling import jobs_to_settle
from burstlab.topics.applications.layout_times import LAYOUT, SOURCES, Point

CHANGE, KEEP, UNDECIDED, TOO_FEW, OUTSIDE = "change", "keep", "undecided", "too_few", "outside"


@dataclass(frozen=True)
class Choice:
    files_per_node: int
    aggregation: str
    """Empty for POSIX."""
    stripe_count: int
    stripe_bytes: int


@dataclass(frozen=True)
class Advice:
    nodes: int
    node_bytes: int
    outcome: str
    default: Choice | None = None
    best: Choice | None = None
    """The fastest on the jobs that chose, whether or not it is advised."""
    gain: Estimate = field(default_factory=Estimate)
    chosen_on: int = 0
    seconds: pd.Series = field(default_factory=pd.Series)
    """What the advised layout took in each job, with the creation of its files."""
    creation_s: dict[Choice, float] = field(default_factory=dict)
    """Empty if creation was not measured at this scale."""
    source: str = ""
    backend: str = ""
    emulated: bool = False
    interpolated: bool = False
    uncosted: tuple[Choice, ...] = ()
    """Layouts that might gain, but were no candidates, since creating their files was not timed."""
    more_jobs: int = 0
    """About what would settle an undecided outcome."""
    writers_per_node: int = 0
    other_writers: tuple[int, ...] = ()
    """The other numbers of writers a node that could be advised on."""
    lacks_collective: bool = False
    """Whether MPI-IO was measured, but too seldom with aggregation for that to be a candidate."""
    pool: str = ""
    """The one Lustre pool that the layouts were measured in, if there was one."""

    @property
    def advised(self) -> Choice | None:
        return self.best if self.outcome == CHANGE else self.default

    @property
    def median_s(self) -> float:
        return float(self.seconds.median())

    @property
    def has_decile(self) -> bool:
        return len(self.seconds) >= 10

    @property
    def bad_day_s(self) -> float:
        """One job in ten is slower. Of fewer than ten jobs, the slowest."""
        return float(self.seconds.quantile(0.9 if self.has_decile else 1))


def _creation(
    creation: pd.DataFrame, nodes: int, choice: Choice, jobs: pd.Index
) -> pd.Series | None:
    """What creating a layout's files took in each job; the median where a job did not time it."""
    shape = (nodes, choice.files_per_node) if choice.files_per_node else (1, 1)
    point = Point.within(creation, nodes=shape[0], files_per_node=shape[1])
    if not point or (seconds := point.seconds(creation, ["job"])).empty:
        return None
    return seconds.reindex(jobs).fillna(seconds.median())


def _split(jobs: pd.Index) -> tuple[pd.Index, pd.Index]:
    """The jobs that choose, spread evenly, and the rest. Of few jobs the estimate gets the most."""
    count = len(jobs) // 2 if len(jobs) >= 2 * MIN_JOBS else max(len(jobs) // 3, 2)
    places = ((np.arange(count) + 0.5) * len(jobs) / count).astype(int)
    return jobs[places], jobs.delete(places)


def _ruled_out(log_gains: pd.Series, practical_size: float) -> bool:
    return bool(intervals.geometric_mean(log_gains).high < 1 + practical_size)


def _uncosted(
    writing: pd.DataFrame, creating: dict[Choice, pd.Series], default: Choice, practical_size: float
) -> tuple[Choice, ...]:
    """The layouts of fewer files that might gain, but whose creation was not timed."""

    def may_gain(choice: Choice) -> bool:
        if not creating:
            return True
        at_best = (writing[default] + creating[default]) / writing[choice]
        return not _ruled_out(np.log(at_best), practical_size)

    others = [choice for choice in writing if choice.files_per_node != default.files_per_node]
    return tuple(choice for choice in others if choice not in creating and may_gain(choice))


def _decide(
    seconds: pd.DataFrame, default: Choice, practical_size: float
) -> tuple[str, Choice, Estimate, int]:
    gains = np.log(seconds).rsub(np.log(seconds[default]), axis=0)
    if len(gains) < MIN_JOBS:
        return TOO_FEW, default, Estimate(jobs=len(gains)), 0
    choosing, others = _split(gains.index)
    best = gains.loc[choosing].mean().idxmax()
    gain = intervals.geometric_mean(gains.loc[others, best])
    if gain.low > 1 and gain.value >= 1 + practical_size:
        return CHANGE, best, gain, len(choosing)
    # Ruling out every layout needs no allowance for their number, and no jobs held back.
    ruled_out = all(_ruled_out(gains[choice], practical_size) for choice in gains)
    return KEEP if ruled_out else UNDECIDED, best, gain, len(choosing)


def _jobs_to_settle(seconds: pd.DataFrame, default: Choice, practical_size: float) -> int:
    """The further jobs that would rule out every layout, or show the gain of the likeliest."""
    gains = np.log(seconds).rsub(np.log(seconds[default]), axis=0)
    estimates = [intervals.geometric_mean(gains[choice]) for choice in gains]
    best = max(estimates, key=lambda gain: gain.value)
    if best.exceeds_one(practical_size) == Verdict.YES:
        # Half of all jobs go to choosing.
        return 2 * jobs_to_settle(best, practical_size) + best.jobs
    still_open = [gain for gain in estimates if not gain.high < 1 + practical_size]
    return max((jobs_to_settle(gain, practical_size) for gain in still_open), default=0)


def _baseline(measured: list[Choice], present: Choice | None) -> Choice | None:
    """The site's default, or the measured layout that stands for `present`."""
    if not present:
        own = [choice for choice in measured if choice.files_per_node and choice.stripe_count < 2]
        return min(own, key=lambda own: (own.stripe_count, -own.files_per_node), default=None)

    def apart(one: int, other: int) -> float:
        return (
            max(one, other) / min(one, other) if one and other else math.inf if one != other else 1
        )

    alike = {
        own: (
            apart(own.stripe_count, present.stripe_count),
            apart(own.stripe_bytes, present.stripe_bytes),
        )
        for own in measured
        if (own.files_per_node, own.aggregation) == (present.files_per_node, present.aggregation)
    }
    near = [own for own, (count, size) in alike.items() if count < 2 and size <= 4]
    return min(near, key=alike.__getitem__, default=None)


def _advise_from(
    rows: pd.DataFrame,
    creation: pd.DataFrame,
    nodes: int,
    node_bytes: int,
    practical_size: float,
    present: Choice | None,
) -> Advice | None:
    if not (point := Point.within(rows, nodes=nodes, node_bytes=node_bytes)):
        return None
    measured = point.seconds(rows, ["job", *LAYOUT])
    columns = {
        Choice(int(files), str(together), int(count), int(size)): times.droplevel(LAYOUT)
        for (files, together, count, size), times in measured.groupby(LAYOUT)
    }
    if not (default := _baseline(list(columns), present)):
        return None
    jobs = sorted(columns[default].index, key=lambda job: (len(job), job))  # By their numbers.
    seconds = pd.DataFrame(columns).loc[jobs]
    # A layout that few jobs have, such as one cut to a passing number of targets, is no candidate.
    # Those through MPI-IO have only the jobs of their own method.
    usual = 0.8 * len(seconds)
    enough = [min(usual, MIN_JOBS) if choice.aggregation else usual for choice in seconds]
    writing = seconds = seconds.loc[:, seconds.count() >= enough]

    timed = {choice: _creation(creation, nodes, choice, seconds.index) for choice in seconds}
    creating = {choice: times for choice, times in timed.items() if times is not None}
    if default in creating:
        seconds = seconds[list(creating)] + pd.DataFrame(creating)
    else:  # With the cost of files unknown, only layouts with as many can be compared.
        creating = {}
        as_many = [choice for choice in seconds if choice.files_per_node == default.files_per_node]
        seconds = seconds[as_many]
    outcome, best, gain, chosen_on = _decide(seconds, default, practical_size)
    uncosted = _uncosted(writing, creating, default, practical_size)
    if outcome == KEEP and uncosted:
        outcome = UNDECIDED
    pools = rows["pool"].dropna().unique()
    return Advice(
        *(nodes, node_bytes, outcome, default, best, gain, chosen_on),
        seconds=seconds[best if outcome == CHANGE else default].dropna(),
        creation_s={choice: float(times.median()) for choice, times in creating.items()},
        source=rows["experiment"].iloc[0],
        backend=rows["backend"].iloc[0],
        emulated=bool(rows["emulated"].any()),
        interpolated=len(point.weights) > 1,
        uncosted=uncosted,
        more_jobs=_jobs_to_settle(seconds, default, practical_size) if outcome == UNDECIDED else 0,
        writers_per_node=int(rows["writers_per_node"].iloc[0]),
        lacks_collective=any(choice.aggregation for choice in columns)
        and not any(choice.aggregation == COLLECTIVE for choice in writing),
        pool=pools[0] if len(pools) == 1 and ";" not in pools[0] else "",
    )


def advise(
    times: pd.DataFrame,
    creation: pd.DataFrame,
    nodes: int,
    node_bytes: int,
    practical_size: float,
    writers_per_node: int | None = None,
    present: Choice | None = None,
) -> Advice:
    """Choose a layout from the tables of `layout_times`, by default for the fewest writers a node.
    Between measured settings this interpolates, and beyond them it gives no advice. A job's
    `present` layout takes the place of the default."""
    times = times.assign(aggregation=aggregations(times))
    for source in SOURCES:
        sweeps = {
            int(writers): rows
            for writers, rows in times[times["experiment"] == source].groupby("writers_per_node")
            if Point.within(rows, nodes=nodes, node_bytes=node_bytes)
        }
        for writers, rows in sweeps.items():
            if writers_per_node in (None, writers) and (
                advice := _advise_from(rows, creation, nodes, node_bytes, practical_size, present)
            ):
                return replace(advice, other_writers=tuple(sorted(set(sweeps) - {writers})))
    return Advice(nodes, node_bytes, OUTSIDE)
