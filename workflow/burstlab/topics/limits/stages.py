"""Each stage of the write path against what the stages around it could carry.

A stage limits writes if it delivers practically less than that (Xie et al. 2020, section 4).
Two things can make a stage look short that is not. Aggregate bandwidth goes by the slowest pair, so
stragglers depress a wide sweep; and every burst has a fixed cost, so small ones look slow. Each
comparison is therefore also made by the median pair, and against a target that was given no more
bytes. It stands only if all three agree.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import pandas as pd

from burstlab.bursts.selection import stand_ins, usable
from burstlab.results.catalog import columns_of
from burstlab.results.findings import Verdict
from burstlab.stats import intervals
from burstlab.stats.intervals import BANDWIDTH, Estimate, agreed, by_job
from burstlab.topics.limits.network import STAGES, Nodes, Row, compare_network
from burstlab.topics.limits.rates import (
    TYPICAL,
    fastest_series,
    fastest_setting,
    fastest_write,
    plain_writes,
    with_rates,
)

COLUMNS = columns_of("bottleneck")
_ratio = partial(intervals.ratio, tests=STAGES)

Comparison = tuple[str, Estimate]


@dataclass(frozen=True)
class _Path:
    """The write path, as one measure of bandwidth shows it."""

    instances: pd.DataFrame
    measure: str
    like_sizes: bool = False

    def level(self, rows: pd.DataFrame) -> pd.Series:
        return by_job(rows, self.measure)

    def ceiling(self, experiment: str) -> pd.Series:
        return self.level(fastest_setting(usable(self.instances, experiment)))

    def target(self, bytes_on_it: float) -> pd.Series:
        """The yardstick for something that put this much on a target."""
        sweep = usable(self.instances, "target_saturation")
        if self.like_sizes:
            sweep = sweep[sweep["writers"] * sweep["burst_bytes"] <= 1.01 * bytes_on_it]
        return self.level(fastest_setting(sweep) if len(sweep) else sweep)

    def pipeline(self) -> Comparison | None:
        sweep = usable(self.instances, "single_pipeline")
        lone = sweep[sweep["writers"] == 1]
        if lone.empty:
            return None
        best = fastest_setting(lone)
        estimate = _ratio(self.level(best), self.target(best["burst_bytes"].max()))
        return "one process against a saturated target", estimate

    def node(self) -> Comparison | None:
        """The widest fan-out against as many separate pipelines, or against what many clients
        together got if that is less: a client cannot be blamed for a limit that all share."""
        sweep, many = (usable(self.instances, name) for name in ("fan_out", "many_pairs"))
        if sweep["writers"].nunique() < 2 or many["writers"].nunique() < 2:
            return None
        series = fastest_series(sweep)
        fewest, most = series["writers"].min(), series["writers"].max()
        narrow, wide = (self.level(series[series["writers"] == n]) for n in (fewest, most))
        allowances = [narrow + math.log(most / fewest), self.ceiling("many_pairs")]
        comparison = f"one client writing to {most} targets against what separate clients get"
        return comparison, _ratio(wide, min(allowances, key=pd.Series.mean))

    def server(self) -> Comparison | None:
        sweep = usable(self.instances, "server_saturation")
        if sweep.empty or not sweep["targets"].all():
            return None
        # Servers differ in their number of targets, so each job is held against its own.
        behind = sweep.groupby("job")["targets"].max().map(math.log)
        per_target = (self.ceiling("server_saturation") - behind).dropna()
        on_each = fastest_setting(sweep)["size_bytes"].max() / sweep["targets"].max()
        estimate = _ratio(per_target, self.target(on_each))
        return "a saturated server against the sum of its targets", estimate


def _row(compare: Callable[[_Path], Comparison | None], paths: list[_Path], size: float) -> Row:
    if not (comparisons := list(filter(None, map(compare, paths)))):
        return {}
    aggregate, typical, like_sized = ratios = [ratio for _, ratio in comparisons]
    plain, by_median, by_size = (ratio.falls_short_of_one(size) for ratio in ratios)
    # A smaller yardstick can only excuse a stage, so it is not needed to clear one.
    verdicts = {plain, by_median, by_size} if plain == Verdict.YES else {plain, by_median}
    doubt = ""
    if {plain, by_median} == {Verdict.YES, Verdict.NO}:
        doubt = "stragglers"
    elif plain == by_median == Verdict.YES and (by_size == Verdict.NO or not like_sized.jobs):
        doubt = "sizes"
    row = {"stage": compare.__name__, "comparison": comparisons[0][0], "doubt": doubt}
    numbers = typical.columns("typical_ratio") | aggregate.columns("ratio")
    return {**row, **numbers, "falls_short": agreed(verdicts)}


def _server_is_outdone(instances: pd.DataFrame, practical_size: float) -> bool:
    """Whether several servers took more than one did. If not, its plateau may be the network's."""
    wide = plain_writes(instances).query("servers > 1")
    if wide.empty:
        return False
    one = by_job(fastest_setting(usable(instances, "server_saturation")), TYPICAL)
    gain = intervals.ratio(by_job(fastest_write(wide), TYPICAL), one)
    return gain.exceeds_one(practical_size) == Verdict.YES


def compare_stages(instances: pd.DataFrame, nodes: Nodes, practical_size: float) -> pd.DataFrame:
    """A row for each stage that was measured. The target is the yardstick, and has none."""
    if usable(instances, "target_saturation").empty:
        return pd.DataFrame(columns=COLUMNS)
    instances = with_rates(instances)
    measures = (BANDWIDTH, False), (TYPICAL, False), (BANDWIDTH, True)
    paths = [_Path(instances, measure, like_sizes) for measure, like_sizes in measures]
    pipeline, node, server = (
        _row(compare, paths, practical_size)
        for compare in (_Path.pipeline, _Path.node, _Path.server)
    )
    blamed = server.get("falls_short") == Verdict.YES
    if blamed and not _server_is_outdone(instances, practical_size):
        server |= {"falls_short": Verdict.UNKNOWN, "doubt": "network"}
    network = compare_network(instances, nodes, practical_size)
    if stand_ins(instances[instances["counted"]]):
        for row in filter(None, (node, server, network)):
            row |= {"falls_short": Verdict.UNKNOWN, "doubt": "emulated"}
    return pd.DataFrame(filter(None, (pipeline, node, server, network)), columns=COLUMNS)
