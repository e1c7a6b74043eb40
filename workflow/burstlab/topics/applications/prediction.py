"""An output's time, from the probes alone.

The probe sweep most like the output is read at the size that loads it as the output would. Where
the two differ in shape, each stage of the path (process, stripe, node, target, the whole system)
asks for another size. More bytes never take less time, so the smallest and the largest of those
bound the answer, whichever stage is the limit. The less alike they are, the wider the interval.
"""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from burstlab.bursts.selection import aggregations, counted_writes, emulated, piece_bytes
from burstlab.formats.plan import PROBE
from burstlab.stats import intervals
from burstlab.stats.intervals import MIN_JOBS, Estimate

WIDEST = 2.0
"""An interval whose ends are further apart than this factor predicts nothing."""
_SWEEP = [
    *("experiment", "clients", "writers", "files", "stripe_count", "stripe_bytes"),
    *("default_layout", "interface", "aggregation", "direct", "transfer_bytes", "emulated"),
]


def writes(instances: pd.DataFrame) -> pd.DataFrame:
    """The writes that count, with what patterns are told apart by."""
    rows = counted_writes(instances[piece_bytes(instances) == 0])  # Strided probes predict none.
    return rows.assign(
        burst=rows["size_bytes"].where(rows["role"] != PROBE, rows["burst_bytes"]),
        spread=1 + rows["gain_drop_all"],
        emulated=emulated(rows),
        aggregation=aggregations(rows),
    )


def mean_logs(rows: pd.DataFrame, measure: str, *by: str) -> pd.Series:
    """Each job's mean log. Of skewed times, a median would depend on the number of rounds."""
    logs = np.log(rows[measure].where(rows[measure] > 0).astype(float))
    return logs.groupby([rows[column] for column in ("job", *by)]).mean()


@dataclass(frozen=True)
class Pattern:
    """Who writes how much to what. Stripes and targets are 0 where placement is unknown."""

    clients: int
    writers: int
    files: int
    stripe_count: int
    targets: float
    burst: float
    aggregation: str
    """Empty for POSIX."""
    direct: bool
    emulated: bool

    @classmethod
    def of(cls, rows: pd.DataFrame) -> "Pattern":
        first = rows.iloc[0]
        return cls(
            **{name: int(first[name]) for name in ("clients", "writers", "files", "stripe_count")},
            targets=float(rows["targets"].mean()),
            burst=float(rows["burst"].median()),
            aggregation=first["aggregation"],
            direct=bool(first["direct"]),
            emulated=bool(first["emulated"]),
        )

    @property
    def sharing(self) -> str:
        return "own" if self.files == self.writers else "one" if self.files == 1 else "some"

    @property
    def kind(self) -> tuple[object, ...]:
        """What no change of size can make up for."""
        return self.sharing, self.aggregation, self.direct, self.emulated, self.targets > 0

    def loads(self) -> np.ndarray:
        """What one unit of each stage carries, for each byte of a burst."""
        stripes = self.writers * max(min(self.stripe_count, self.targets), 1)
        units = [self.writers, stripes, max(self.clients, 1), self.targets or 1, 1]
        return np.array([self.writers / count for count in units])


@dataclass(frozen=True)
class Bounds:
    """For each job, the logarithms of the least and the most that the probes allow."""

    least: pd.Series
    most: pd.Series

    @property
    def centre(self) -> pd.Series:
        return ((self.least + self.most) / 2).dropna()

    @property
    def slack(self) -> float:
        """How far the bounds lie from the centre, as a logarithm."""
        return float((self.most - self.least).mean() / 2)

    def estimate(self) -> Estimate:
        return widened(intervals.geometric_mean(self.centre), self.slack)


def widened(estimate: Estimate, slack: float) -> Estimate:
    factor = math.exp(slack)
    return Estimate(estimate.value, estimate.low / factor, estimate.high * factor, estimate.jobs)


class Sweep:
    """Probe instances that differ only in size."""

    def __init__(self, rows: pd.DataFrame) -> None:
        self.experiment: str = rows["experiment"].iloc[0]
        self.jobs: int = rows["job"].nunique()
        self._rows = rows
        self._patterns = [Pattern.of(group) for _, group in rows.groupby("burst")]
        self._sizes = np.array([pattern.burst for pattern in self._patterns])
        self._logs: dict[str, pd.DataFrame] = {}

    def nearest(self, burst: float) -> Pattern:
        return self._patterns[int(np.abs(np.log(self._sizes / burst)).argmin())]

    def logs(self, measure: str) -> pd.DataFrame:
        """A measure's mean logs, by job and size."""
        if measure not in self._logs:
            self._logs[measure] = mean_logs(self._rows, measure, "burst").unstack()
        return self._logs[measure]

    def _at(self, measure: str, burst: float) -> Bounds:
        logs, sizes = self.logs(measure), self._sizes
        above = int(np.searchsorted(sizes, burst))
        if above in (0, len(sizes)):
            # Beyond the sweep, time is at best all fixed cost, and at worst in step with size.
            end = min(above, len(sizes) - 1)
            step = math.log(burst / sizes[end])
            return Bounds(logs.iloc[:, end] + min(step, 0), logs.iloc[:, end] + max(step, 0))
        small, large = sizes[above - 1 : above + 1]
        low, high = logs.iloc[:, above - 1], logs.iloc[:, above]
        rise = (np.exp(high) - np.exp(low)) * (burst - small) / (large - small)
        straight = np.log(np.exp(low) + rise)
        power = low + (high - low) * math.log(burst / small) / math.log(large / small)
        return Bounds(np.minimum(straight, power), np.maximum(straight, power))

    def sizes_for(self, pattern: Pattern) -> tuple[float, float]:
        """The smallest and the largest burst that loads some stage as `pattern` does."""
        sizes = pattern.burst * pattern.loads() / self.nearest(pattern.burst).loads()
        return sizes.min(), sizes.max()

    def bounds(self, pattern: Pattern, measure: str) -> Bounds:
        small, large = self.sizes_for(pattern)
        ends = self._at(measure, small), self._at(measure, large)
        # A burst's fixed cost may grow with the number of writers, which no size can show.
        more = math.log(pattern.writers / self._patterns[0].writers)
        own = self._at(measure, pattern.burst)
        return Bounds(
            np.minimum(np.minimum(ends[0].least, ends[1].least), own.least + min(more, 0)),
            np.maximum(np.maximum(ends[0].most, ends[1].most), own.most + max(more, 0)),
        )

    def distance(self, pattern: Pattern) -> float:
        """How unlike the two are, from the design alone, so that noise cannot steer the choice."""
        small, large = self.sizes_for(pattern)
        beyond = np.log([self._sizes[0] / small, large / self._sizes[-1]]).clip(min=0).sum()
        gap = abs(math.log(self.nearest(pattern.burst).burst / pattern.burst))
        return math.log(large / small) + float(beyond) + gap / 10


def sweeps_of(instances: pd.DataFrame) -> list[Sweep]:
    """The probes' sweeps, without the daily probes, some of which imitate applications."""
    rows = writes(instances)
    rows = rows[
        (rows["role"] == PROBE)
        & ~rows["experiment"].isin(["daily", "daily_targets", "file_creation"])
    ]
    rows = rows[~rows["cached"].astype(bool)]
    return [Sweep(group) for _, group in rows.groupby(_SWEEP, dropna=False)]


def closest(sweeps: list[Sweep], pattern: Pattern, measure: str) -> Sweep | None:
    """The sweep most like `pattern`, among those of its kind that have this measure."""

    def rank(sweep: Sweep) -> tuple[bool, float, int]:
        return sweep.jobs < MIN_JOBS, round(sweep.distance(pattern), 2), -sweep.jobs

    alike = [sweep for sweep in sweeps if sweep.nearest(pattern.burst).kind == pattern.kind]
    usable = [sweep for sweep in alike if sweep.logs(measure).notna().any(axis=None)]
    return min(usable, key=rank, default=None)
