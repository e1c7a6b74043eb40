"""Whether measured times are as predicted: in each setting, and over an application's settings.

Agreement has to be shown. An interval that merely holds the prediction may hold a slow kernel too.
"""

import math
from dataclasses import dataclass

from burstlab.base.units import counted, format_size, listed
from burstlab.formats.aggregation import PLAIN
from burstlab.results.findings import Verdict
from burstlab.stats import intervals
from burstlab.stats.intervals import MIN_JOBS, Estimate
from burstlab.stats.settling import jobs_to_narrow
from burstlab.topics.applications.cases import Case
from burstlab.topics.applications.prediction import WIDEST, Pattern, widened

AGREES, SLOWER, FASTER = "agrees", "slower", "faster"
UNLIKE = "no probe is enough like it"


@dataclass(frozen=True)
class Gap:
    """Measured over predicted time. Both intervals include the prediction's slack."""

    together: Estimate
    """Holds over all tests, and can show a difference."""
    alone: Estimate
    """Can show agreement."""
    slack: float

    @classmethod
    def of(cls, cases: list[Case], tests: int) -> "Gap":
        """The mean over these settings, job by job where the same jobs measured both sides."""
        pairs = [(case.measured, case.bounds) for case in cases if case.bounds]
        slack = sum(bounds.slack for _, bounds in pairs) / len(pairs)
        terms = [(1 / len(pairs), measured) for measured, _ in pairs]
        terms += [(-1 / len(pairs), bounds.centre) for _, bounds in pairs]

        def estimate(tests: int) -> Estimate:
            if len(pairs) > 1:
                return widened(intervals.combination(terms, tests), slack)
            return widened(intervals.ratio(terms[0][1], terms[1][1], tests), slack)

        return cls(estimate(tests), estimate(1), slack)

    @property
    def excess(self) -> float:
        """How far the estimate lies beyond what the probes allow, as a logarithm."""
        return abs(math.log(self.alone.value)) - self.slack

    def verdict(self, practical_size: float) -> str:
        margin = 1 + practical_size
        if self.alone.jobs < MIN_JOBS:
            return Verdict.UNKNOWN
        if self.excess < math.log(margin):
            close = margin**-2 < self.alone.low and self.alone.high < margin**2
            return AGREES if close else Verdict.UNKNOWN
        if self.together.low > 1:
            return SLOWER
        return FASTER if self.together.high < 1 else Verdict.UNKNOWN

    def jobs_to_settle(self, practical_size: float) -> int:
        margin = math.log1p(practical_size)
        deciding, room = self.together, min(self.excess, 2 * margin)
        if self.excess < margin:
            deciding, room = self.alone, max(2 * (margin - self.slack) - self.excess, margin / 2)
        half_width = math.log(deciding.high / deciding.value) - self.slack
        return jobs_to_narrow(deciding.jobs, half_width, room)


def more_jobs(count: int, application: str) -> str:
    return f"add about {counted(count, 'job')} of {application} and of the probes"


def _probe_to_add(pattern: Pattern) -> str:
    if pattern.sharing == "some" or (pattern.aggregation and pattern.files > 1):
        return "have it write one file, or a file per rank without collective calls"
    if pattern.aggregation == PLAIN:
        return "measure it again, since no probe writes through plain MPI-IO any more"
    if pattern.sharing == "one" and pattern.writers > pattern.clients:
        return "run it with one rank a node, which is how the probes share a file"
    if pattern.files > 1 and 1 < pattern.targets <= pattern.stripe_count:
        return "spread its files over the targets, as the probes do"
    each = math.ceil(pattern.writers / max(pattern.clients, 1))
    wanted = [counted(pattern.clients, "client"), f"bursts of {format_size(pattern.burst * each)}"]
    if pattern.direct:
        wanted.append("`direct: true`")
    if pattern.targets == 1 and each == 1 and not pattern.aggregation:
        name = "write_sharing" if pattern.sharing == "one" else "target_saturation"
        return f"add {listed(wanted)} to {name}"
    if each > 1:
        wanted.append(f"{each} files per node")
    if pattern.stripe_count > 0:
        wanted.append(f"a stripe count of {pattern.stripe_count}")
    return f"add {listed(wanted)} to layouts"


def can_agree(case: Case, practical_size: float) -> bool:
    """Whether the probes pin its time down closely enough for any number of jobs to confirm it."""
    return bool(case.predictable and case.bounds and case.bounds.slack < math.log1p(practical_size))


def judge_setting(case: Case, gap: Gap | None, practical_size: float) -> tuple[str, str, str]:
    """The verdict and, of an unknown, why and what would settle it."""
    if case.crowded:
        why = "ranks that share a host wait for its cores in every collective call"
        return Verdict.UNKNOWN, why, "use separate nodes"
    if case.staggered:
        why = "its hosts did not begin together: they take turns, or their clocks differ"
        needs = "have its ranks write at once, and synchronise the nodes' clocks"
        return Verdict.UNKNOWN, why, needs
    unlike = Verdict.UNKNOWN, UNLIKE, _probe_to_add(case.pattern)
    if not (case.predictable and case.bounds and gap):
        return unlike
    predicted, measured = case.bounds.estimate(), intervals.geometric_mean(case.measured)
    verdict, sharp = gap.verdict(practical_size), predicted.high <= WIDEST * predicted.low
    if verdict in (SLOWER, FASTER) and sharp:
        return verdict, "", ""
    if not can_agree(case, practical_size):
        return unlike
    more = gap.jobs_to_settle(practical_size)
    if min(predicted.jobs, measured.jobs) < MIN_JOBS:
        why = f"fewer than {MIN_JOBS} jobs count"
    elif not sharp:
        why = "the prediction's interval is wider than a factor of two"
        half_width = math.log(predicted.high / predicted.value) - gap.slack
        more = max(
            more, jobs_to_narrow(predicted.jobs, half_width, math.log(WIDEST) / 2 - gap.slack)
        )
    elif verdict == AGREES:
        return AGREES, "", ""
    else:
        why = "a difference is neither shown nor ruled out"
    return Verdict.UNKNOWN, why, more_jobs(more, case.application)
