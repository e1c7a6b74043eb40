"""What is known of each target after each job of an adaptive survey.

The policy decides by this between jobs, and the analysis goes through it again for its verdicts. A
target's standing depends only on earlier jobs, and every limit allows for all the looks before it.
Levels are logarithms of bandwidth, against the controls'.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from burstlab.formats.decisions import Outcome, Policy
from burstlab.stats import grouping
from burstlab.stats.grouping import SD_PER_MAD, Flags, Floats, Ints
from burstlab.stats.intervals import ALPHA, MIN_JOBS
from burstlab.stats.spells import LEAST_MEMORY_S, LEAST_SPAN_S, Spells, occasions_of
from burstlab.stats.visits import MEDIAN_VARIANCE, Bursts, Visits, against_controls, medians

GLARING = math.log(0.25)
LEAD_JOBS = 3
_BELOW, _ABOVE = 0.8 * ALPHA, 0.2 * ALPHA
"""The chances that the truth is ever below an interval, and ever above one."""
_FOR_TARGETS = ALPHA / 2
"""The chance of calling any healthy target slow. The rest is for nodes and other experiments."""
_LEAST_SCATTER, _LEAST_DIPS, _MOST_WITHIN = 0.02, 0.03, 0.9
_FEWEST_VISITS, _MOST_VISITS = 8, 8
_DIP_ERRORS = 2.5
_FAILED_JOBS = 3


@dataclass(frozen=True)
class _Noise:
    scatter: float
    """Of one visit to a healthy target, other users' dips aside."""
    within: float
    """The part of it that further visits in the same job average out."""
    dips: float
    """The share of visits that other users make low."""

    @classmethod
    def of(cls, jobs: list[Visits], low: float) -> "_Noise":
        levels = np.concatenate([job.level[job.control] for job in jobs])
        # Load only ever slows, so the faster half shows the scatter without it.
        above = levels[levels > 0]
        if len(levels) < _FEWEST_VISITS:
            return cls(math.inf, 0, _LEAST_DIPS)
        scatter = _LEAST_SCATTER
        if len(above):
            above = np.minimum(above, 3 * SD_PER_MAD * np.median(above))
            scatter = max(math.sqrt(np.mean(above**2)) * (1 + len(levels) ** -0.5), scatter)
        gaps = np.concatenate(list(map(_between_repeats, jobs)))
        within = SD_PER_MAD * np.median(gaps) / math.sqrt(2) if len(gaps) >= _FEWEST_VISITS else 0
        dips = ((levels < low).sum() - (levels > -low).sum() + 1) / (len(levels) + 2)
        return cls(scatter, min(float(within), _MOST_WITHIN * scatter), max(dips, _LEAST_DIPS))

    def variance(self, visits: Floats) -> Floats:
        """Of the median of that many visits in one job."""
        share = np.where(visits > 2, 1.3, 1) / np.maximum(visits, 1)
        return np.asarray(self.scatter**2 - self.within**2 * (1 - share))


def _between_repeats(job: Visits) -> Floats:
    order = np.argsort(job.target, kind="stable")
    return np.asarray(np.abs(np.diff(job.level[order]))[np.diff(job.target[order]) == 0])


def _errors(chance: float, look: Ints) -> Floats:
    """How many standard errors a limit lies out. The chances of all looks add up to `chance`."""
    return np.asarray(-special.ndtri(chance / (look * (look + 1))))


class Screen:
    """The targets of one class, in one direction. Tables have a row for each job."""

    def __init__(self, server: Ints, policy: Policy, tests: int) -> None:
        """`tests` counts the targets of all classes and directions."""
        count = len(server)
        self.server = grouping.numbered(np.where(server >= 0, server + count, np.arange(count)))
        self.policy, self.threshold = policy, tests / _FOR_TARGETS
        self.bound = math.log(1 - policy.loss)
        self.low = self.bound / 2
        self.start: list[float] = []
        self.compared: list[Visits] = []
        self.passed, self.slow = np.zeros(count, bool), np.zeros(count, bool)
        self.evidence = np.ones(count)
        self.value, self.lower, self.upper = np.full((3, count), np.nan)
        self.lowest_upper = np.full(count, np.inf)
        """The limits of all looks hold together, so the best of them does."""
        self.level, self.visits = np.zeros((2, 0, count))
        self._jobs: list[tuple[Bursts, Flags]] = []
        self._standard = np.ones(count, bool)
        self._since, self._failed = np.zeros((2, count), int)

    def add(self, bursts: Bursts, start: float) -> None:
        """Take in the next job."""
        self.start.append(start)
        self._jobs.append((bursts, self.passed.copy()))
        self._compare()
        failed = np.isin(np.arange(len(self.server)), bursts.target[np.isnan(bursts.log)])
        self._failed = np.where(self.visits[-1] > 0, 0, self._failed + failed)
        self._reopen()
        self._estimate()
        self._weigh()
        self._settle()

    def _low_lately(self) -> Ints:
        """In how many of its latest jobs each target was low."""
        runs = np.zeros(len(self.server), int)
        for level in self.level:
            runs = np.where(np.isnan(level), runs, (runs + 1) * (level < self.low))
        return runs

    def _compare(self) -> None:
        # A job without controls has all targets for its standard, but for those that stay low.
        standard = self.passed | (self._low_lately() < LEAD_JOBS)
        changed, self._standard = (standard != self._standard).any(), standard
        for job, (bursts, controls) in enumerate(self._jobs):
            if job == len(self.compared) or (changed and not controls[bursts.target].any()):
                self.compared[job : job + 1] = [
                    against_controls(bursts, controls, standard, self.low)
                ]
        count = len(self.server)
        self.level = np.array([medians(job.level, job.target, count) for job in self.compared])
        self.visits = np.array([np.bincount(job.target, minlength=count) for job in self.compared])
        self._noise = _Noise.of(self.compared, self.low)
        controls = np.array([[max(job.control.sum(), 1)] for job in self.compared])
        of_controls = MEDIAN_VARIANCE * self._noise.scatter**2 / controls
        self._variance = self._noise.variance(self.visits) + of_controls

    def _reopen(self) -> None:
        """Make a lead of a control that has turned slow. Its record starts afresh from then."""
        lately = self._low_lately()
        turned = self.passed & ((lately >= LEAD_JOBS) | (self.level[-1] < GLARING))
        for target in np.flatnonzero(turned):
            self._since[target] = np.flatnonzero(self.visits[:, target])[-max(lately[target], 1)]
        self.passed &= ~turned

    @property
    def jobs(self) -> Ints:
        return np.asarray((self.visits > 0).sum(axis=0))

    @property
    def counted(self) -> Flags:
        """The jobs that each target's standing rests on."""
        return np.asarray((self.visits > 0) & (np.arange(len(self.start))[:, None] >= self._since))

    def _estimate(self) -> None:
        """Average each target's jobs, but for those that lie far below its best, as a dip does."""
        counted, errors = self.counted, np.sqrt(self._variance)
        level = np.where(counted, self.level, 0)
        best = np.where(counted, level - errors, -np.inf).max(axis=0)
        self.undisturbed = counted & (level + _DIP_ERRORS * np.minimum(errors, 9) >= best)
        weights = self.undisturbed / np.minimum(self._variance, 9)
        total = np.where(counted.any(axis=0), weights.sum(axis=0), np.nan)
        self.value = (weights * level).sum(axis=0) / total
        # A target that scatters more than the controls do gets its own error.
        own = (weights * (level - self.value) ** 2).sum(axis=0)
        own /= np.maximum(self.undisturbed.sum(axis=0) - 1, 1)
        error = np.sqrt(np.maximum(own, 1) / total)
        look = np.maximum(counted.sum(axis=0) - self.policy.least_runs + 1, 1)
        self.lower = self.value - _errors(_BELOW, look) * error
        self.upper = self.value + _errors(_ABOVE, look) * error
        self.beyond_noise = self.upper < 0

    def _spells(self) -> Spells:
        start = np.array(self.start)
        occasion = occasions_of(start, LEAST_MEMORY_S)
        first = np.flatnonzero(np.diff(occasion, prepend=-1))
        visits = self.visits * self.counted
        totals = np.add.reduceat(np.nan_to_num(self.level) * visits, first)
        low = totals < self.low * np.add.reduceat(visits, first)
        errors = np.sqrt(np.minimum.reduceat(self._variance, first))
        dips = self._noise.dips
        chance = dips + (1 - dips) * special.ndtr(self.low / errors)
        return Spells(
            start[first], np.logical_or.reduceat(visits > 0, first), low, chance, self.server
        )

    def _weigh(self) -> None:
        self.spells = spells = self._spells()
        self.evidence[~self.slow] = 1
        for target in np.flatnonzero(~self.slow & ~self.passed & (spells.low.sum(axis=0) >= 2)):
            self.evidence[target] = spells.evidence(int(target))
        # Other users may have had a low target in every job so far, and then it is like its peers.
        doubtful = (self.value < self.low) & (self.evidence < 1 / _ABOVE)
        like_peers = min(self._noise.scatter, -self.low)
        self.upper = np.where(doubtful, np.maximum(self.upper, like_peers), self.upper)
        self.lowest_upper = np.fmin(self.lowest_upper, self.upper)

    @property
    def spread(self) -> Flags:
        """Which were low on enough occasions, and for long enough, to rule out other users."""
        enough = self.spells.low.sum(axis=0) >= MIN_JOBS
        return np.asarray(enough & (self.spells.span_s >= LEAST_SPAN_S))

    def _settle(self) -> None:
        lately = self._low_lately()
        shown = self.spread & (self.evidence >= self.threshold) & (lately > 0)
        shown[shown] = [
            self.spells.outlasts_load(int(n), self.passed) for n in np.flatnonzero(shown)
        ]
        self.slow |= shown & ~self.passed & (self.value < self.low) & (self.upper < self.low / 2)
        well = (self.lower > self.bound) & (self.value > self.low) & (lately == 0)
        self.passed |= well & ~self.slow & (self.jobs >= self.policy.least_runs)
        # Where most of a server's targets stay low, one good visit to another may have been luck.
        stay_low = (lately >= 2) & ~self.passed
        mostly = grouping.means(stay_low.astype(float), self.server) >= 0.5
        self.passed &= ~(mostly[self.server] & (self.jobs < LEAD_JOBS))

    def outcomes(self) -> list[Outcome]:
        fails = self._failed >= _FAILED_JOBS
        alone = np.full(len(fails), (~fails).sum() < 2)
        kinds = [Outcome.SLOW, Outcome.FAILS, Outcome.PASSED, Outcome.ALONE, Outcome.OPEN]
        places = np.select([self.slow, fails, self.passed, alone], range(4), 4)
        return [kinds[place] for place in places]

    def visits_wanted(self) -> Ints:
        """For the next job. Most leads are noise and go at once, so the visits double with each
        job, until more would tell little."""
        enough = np.clip((2.5 * self._noise.scatter / self.low) ** 2, 2, _MOST_VISITS)
        look = np.clip(self.jobs - self.policy.least_runs, 0, 8)
        return np.asarray(np.minimum(2**look, math.ceil(enough)))


def screens(
    bursts: Bursts, start: Floats, of_class: Ints, server: Ints, policy: Policy, directions: int
) -> Iterator[tuple[Ints, Ints, Screen]]:
    """Go through the jobs, which began at `start`. Yield each class's targets, jobs and screen."""
    seen = np.unique(bursts.target)
    for number in np.unique(of_class[seen]):
        targets = seen[of_class[seen] == number]
        own = bursts.where(of_class[bursts.target] == number)
        own = replace(own, target=np.searchsorted(targets, own.target))
        screen, jobs = Screen(server[targets], policy, len(seen) * directions), np.unique(own.job)
        for job in jobs:
            screen.add(own.where(own.job == job), start[job])
        yield targets, jobs, screen
