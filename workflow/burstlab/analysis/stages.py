"""Each stage of the write path against what the stages around it could carry.

A stage limits writes if it delivers practically less than that (Xie et al. 2020, section 4).
"""

import math

import pandas as pd

from burstlab.analysis import intervals
from burstlab.analysis.intervals import Estimate, by_job
from burstlab.analysis.peak import fastest_series, fastest_setting
from burstlab.analysis.selection import usable

COLUMNS = ["stage", "comparison", "ratio", "ratio_low", "ratio_high", "jobs", "falls_short"]
_TESTS = 4
_PAIR = "median_pair_bytes_per_s"

Comparison = tuple[str, Estimate]


def _times(logs: pd.Series, factor: float) -> pd.Series:
    return logs + math.log(factor)


def _ratio(top: pd.Series, bottom: pd.Series) -> Estimate:
    return intervals.ratio(top, bottom, tests=_TESTS)


def _pipeline(instances: pd.DataFrame, target: pd.Series) -> Comparison | None:
    sweep = usable(instances, "single_pipeline")
    lone = sweep[sweep["writers"] == 1]
    if lone.empty:
        return None
    return "one process against a saturated target", _ratio(by_job(fastest_setting(lone)), target)


def _node(instances: pd.DataFrame, target: pd.Series) -> Comparison | None:
    """The client's best fan-out against as many pipelines as it had at its widest."""
    sweep = usable(instances, "fan_out")
    if sweep.empty:
        return None
    series = fastest_series(sweep)
    fewest, most = series["writers"].min(), series["writers"].max()
    if fewest == most:
        return None
    narrow, wide = (by_job(series[series["writers"] == count]) for count in (fewest, most))
    comparison = f"one client writing to {most} targets against {most} separate pipelines"
    return comparison, _ratio(wide, _times(narrow, most / fewest))


def _server(instances: pd.DataFrame, target: pd.Series) -> Comparison | None:
    sweep = usable(instances, "server_saturation")
    if sweep.empty:
        return None
    best = fastest_setting(sweep)
    # Servers differ in their number of targets, so each job is held against its own.
    behind = sweep.groupby("job")["targets"].max().map(math.log)
    comparison = "a saturated server against the sum of its targets"
    return comparison, _ratio((by_job(best) - behind).dropna(), target)


def _network(instances: pd.DataFrame, target: pd.Series) -> Comparison | None:
    """The typical pair among many, against a lone pair or its share of a server if that is less.

    The median pair is used because the aggregate would blame the network for a few stragglers.
    """
    sweep = usable(instances, "many_pairs")
    most = sweep[sweep["writers"] == sweep["writers"].max()]
    lone = sweep[sweep["writers"] == 1]
    servers = usable(instances, "server_saturation")
    if lone.empty or servers.empty or most["servers"].min() < 2:
        return None
    on_a_server = math.ceil((most["writers"] / most["servers"]).max())
    allowances = [by_job(lone, _PAIR), _times(by_job(fastest_setting(servers)), 1 / on_a_server)]
    comparison = (
        f"the typical one of {most['writers'].iloc[0]} pairs against what its own client, target "
        "and server allow"
    )
    return comparison, _ratio(by_job(most, _PAIR), min(allowances, key=lambda logs: logs.mean()))


def compare_stages(instances: pd.DataFrame, practical_size: float) -> pd.DataFrame:
    """A row for each stage that was measured. The target is the yardstick, and has none."""
    saturation = usable(instances, "target_saturation")
    rows = []
    if len(saturation):
        target = by_job(fastest_setting(saturation))
        stages = {"pipeline": _pipeline, "node": _node, "server": _server, "network": _network}
        for stage, compare in stages.items():
            if found := compare(instances, target):
                comparison, estimate = found
                short = estimate.falls_short_of_one(practical_size)
                rows.append([stage, comparison, *estimate.columns("ratio").values(), short])
    return pd.DataFrame(rows, columns=COLUMNS)
