"""Each stage of the write path against what the stages around it could carry.

A stage limits writes if it delivers practically less than that (Xie et al. 2020, section 4).
Aggregate bandwidth goes by the slowest pair, so stragglers alone can make a wide sweep look
saturated. Every comparison is therefore made twice, the second time by the median pair, and it
stands only if both agree.
"""

import math
from dataclasses import dataclass

import pandas as pd

from burstlab.analysis import intervals
from burstlab.analysis.intervals import BANDWIDTH, Estimate, agreed, by_job
from burstlab.analysis.peak import TYPICAL, fastest_series, fastest_setting, with_typical
from burstlab.analysis.selection import nominal_counts, usable

COLUMNS = [
    *("stage", "comparison", "ratio", "ratio_low", "ratio_high", "jobs", "falls_short"),
    *("typical_ratio", "typical_ratio_low", "typical_ratio_high", "blurred"),
]
_TESTS = 4

Comparison = tuple[str, Estimate]


def _times(logs: pd.Series, factor: float) -> pd.Series:
    return logs + math.log(factor)


def _ratio(top: pd.Series, bottom: pd.Series) -> Estimate:
    return intervals.ratio(top, bottom, tests=_TESTS)


@dataclass(frozen=True)
class _Path:
    """The write path, as one measure of bandwidth shows it."""

    instances: pd.DataFrame
    measure: str

    def level(self, rows: pd.DataFrame) -> pd.Series:
        return by_job(rows, self.measure)

    def ceiling(self, experiment: str) -> pd.Series:
        return self.level(fastest_setting(usable(self.instances, experiment)))

    def pipeline(self) -> Comparison | None:
        sweep = usable(self.instances, "single_pipeline")
        lone = sweep[sweep["writers"] == 1]
        if lone.empty:
            return None
        estimate = _ratio(self.level(fastest_setting(lone)), self.ceiling("target_saturation"))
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
        allowances = [_times(narrow, most / fewest), self.ceiling("many_pairs")]
        comparison = f"one client writing to {most} targets against what separate clients get"
        return comparison, _ratio(wide, min(allowances, key=pd.Series.mean))

    def server(self) -> Comparison | None:
        sweep = usable(self.instances, "server_saturation")
        if sweep.empty:
            return None
        # Servers differ in their number of targets, so each job is held against its own.
        behind = sweep.groupby("job")["targets"].max().map(math.log)
        per_target = (self.ceiling("server_saturation") - behind).dropna()
        estimate = _ratio(per_target, self.ceiling("target_saturation"))
        return "a saturated server against the sum of its targets", estimate

    def network(self) -> Comparison | None:
        """The median pair among many, against a lone pair or its share of a server if less.

        Here both measures use the median pair: among hundreds, there is always a straggler.
        """
        sweep = usable(self.instances, "many_pairs")
        most = sweep[nominal_counts(sweep["writers"]) == sweep["writers"].max()]
        lone = sweep[sweep["writers"] == 1]
        unmeasured = lone.empty or usable(self.instances, "server_saturation").empty
        if unmeasured or most["servers"].min() < 2:
            return None
        on_a_server = math.ceil((most["writers"] / most["servers"]).max())
        allowances = [self.level(lone), _times(self.ceiling("server_saturation"), 1 / on_a_server)]
        comparison = (
            f"the typical one of {most['writers'].max()} pairs against what its own client, "
            "target and server allow"
        )
        typical = by_job(most, "median_pair_bytes_per_s")
        return comparison, _ratio(typical, min(allowances, key=pd.Series.mean))


def compare_stages(instances: pd.DataFrame, practical_size: float) -> pd.DataFrame:
    """A row for each stage that was measured. The target is the yardstick, and has none."""
    paths = [_Path(with_typical(instances), measure) for measure in (BANDWIDTH, TYPICAL)]
    rows = []
    if len(usable(instances, "target_saturation")):
        for compare in (_Path.pipeline, _Path.node, _Path.server, _Path.network):
            found, typical = map(compare, paths)
            if found and typical:
                verdicts = {it[1].falls_short_of_one(practical_size) for it in (found, typical)}
                row = {"stage": compare.__name__, "comparison": found[0]}
                row |= {"falls_short": agreed(verdicts)}
                numbers = typical[1].columns("typical_ratio") | found[1].columns("ratio")
                rows.append({**row, **numbers, "blurred": verdicts == {"yes", "no"}})
    return pd.DataFrame(rows, columns=COLUMNS)
