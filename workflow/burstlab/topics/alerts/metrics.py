"""The latest figures in Prometheus's text format, for node_exporter's textfile collector.

Everything is a gauge, in base units. What is not known has no sample, and is never a zero.
"""

import json
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from burstlab.base.publish import replacing
from burstlab.base.times import epoch_seconds
from burstlab.base.units import format_time
from burstlab.ledger.coverage import STATES
from burstlab.results.findings import Verdict
from burstlab.results.notebook import Notebook
from burstlab.results.rates import rate_of
from burstlab.results.tables import read_table
from burstlab.topics.alerts.new_alerts import in_force
from burstlab.topics.alerts.wording import State

METRICS = {
    "study_info": "Always 1. Says whether the data are synthetic.",
    "runs": "Runs that the config asks for, by state.",
    "last_run_timestamp_seconds": "When the latest run ended.",
    "finding": "1 for the verdict that a finding has, and 0 for the others.",
    "components": "Targets, servers and nodes, by verdict.",
    "suspect": "1 for each component to look at, with its problem.",
    "suspect_needs_action": "1 if chance and other users are ruled out, and 0 for a lead.",
    "slow_component_bandwidth_ratio": "A slow component's bandwidth over that of its peers.",
    "probe_timestamp_seconds": "When the probe's latest result began.",
    "probe_bandwidth_bytes_per_second": "The probe's latest bandwidth.",
    "probe_operations_per_second": "The latest rate of a probe of metadata.",
    "probe_peak_ratio": "That bandwidth or rate as a fraction of the probe's peak.",
    "probe_coverage_ratio": "The probe's share of the file system's traffic at that time.",
    "probe_server_cpu_ratio": "How busy the servers' CPUs were at that time, from 0 to 1.",
    "probe_fullness_ratio": "How full the file system's fullest target was, from 0 to 1.",
    "probe_overloaded_servers": "Servers that also served a partner's targets at that time.",
    "probe_job_radius": "How far apart the probe's nodes were, in the topology's coordinates.",
    "probe_stopped": "1 if the rest of the history has long gone on without the probe, else 0.",
    "left_out_start_timestamp_seconds": "When days begin that a note leaves out.",
    "left_out_end_timestamp_seconds": "When those days end.",
    "probe_regressions": "The probe's regressions that are still in force.",
    "regression_bandwidth_ratio": "Bandwidth after a regression in force over that before it.",
    "outages": "Outages that last.",
    "outage": "1 for each probe, part or file system in an outage, with its problem.",
    "outage_bandwidth_ratio": "Its latest bandwidth over its usual one.",
    "outage_start_timestamp_seconds": "When its first low or failed result began.",
    "last_outage_end_timestamp_seconds": "When the latest outage that is over was seen to be.",
}
_PERCENT = 0.01
_OF_A_PROBE: dict[str, tuple[str, dict[str, str], float]] = {
    "moment": ("probe_timestamp_seconds", {}, 1),
    "bytes_per_s": ("probe_bandwidth_bytes_per_second", {}, 1),
    "ops_per_s": ("probe_operations_per_second", {}, 1),
    "fraction_of_peak": ("probe_peak_ratio", {}, 1),
    **{
        f"coverage_{resource}": ("probe_coverage_ratio", {"resource": resource}, 1)
        for resource in ("bandwidth", "iops", "opens", "stats")
    },
    "mds_cpu": ("probe_server_cpu_ratio", {"servers": "mds"}, _PERCENT),
    "oss_cpu": ("probe_server_cpu_ratio", {"servers": "oss"}, _PERCENT),
    "fullness": ("probe_fullness_ratio", {}, 1),
    "overloaded_servers": ("probe_overloaded_servers", {}, 1),
    "job_radius": ("probe_job_radius", {}, 1),
}
"""For each column of observations.csv: its metric, further labels, and its factor to base units."""
_COMPONENT_VERDICTS = ("slow", "inherited", "normal", "confounded", "too_few", "untested")

Sample = tuple[str, dict[str, Any], float]


def _tally(rows: pd.DataFrame, by: str, what: str, usual: tuple[str, ...]) -> Iterator[Any]:
    """Each count with its labels. Zeros are included, so that a series does not come and go."""
    for name, values in rows.groupby(by)[what]:
        for value in dict.fromkeys((*usual, *rows[what].unique())):
            yield {by: name, what: value}, (values == value).sum()


def _runs(coverage: pd.DataFrame, runs: pd.DataFrame) -> Iterator[Sample]:
    for labels, count in _tally(coverage, "experiment", "state", STATES):
        yield "runs", labels, count
    for experiment, end in epoch_seconds(runs["end"]).groupby(runs["experiment"]).max().items():
        yield "last_run_timestamp_seconds", {"experiment": experiment}, end


def _verdicts(findings: Mapping[str, Mapping[str, Any]]) -> Iterator[Sample]:
    for key, finding in findings.items():
        for verdict in Verdict:
            yield "finding", {"finding": key, "verdict": verdict}, finding["verdict"] == verdict


def _components(components: pd.DataFrame, suspects: pd.DataFrame) -> Iterator[Sample]:
    """Count the components, and name only suspects: a machine has thousands of nodes."""
    for labels, count in _tally(components, "kind", "verdict", _COMPONENT_VERDICTS):
        yield "components", labels, count
    for row in suspects.itertuples():
        labels = {"kind": row.kind, "name": row.name, "problem": row.problem}
        yield "suspect", labels, 1
        yield "suspect_needs_action", labels, row.severity == "act"
    for row in components[components["verdict"] == "slow"].itertuples():
        yield "slow_component_bandwidth_ratio", {"kind": row.kind, "name": row.name}, 1 + row.effect


def _probes(observations: pd.DataFrame) -> Iterator[Sample]:
    """Each probe's latest row alone, so that no old attribute stands beside a new bandwidth."""
    results = observations[rate_of(observations).notna()]
    results = results.assign(moment=epoch_seconds(results["start"])).sort_values("moment")
    for _, row in results.drop_duplicates(["system", "probe"], keep="last").iterrows():
        for column, (metric, labels, factor) in _OF_A_PROBE.items():
            value = row.get(column, math.nan) * factor
            yield metric, {"system": row["system"], "probe": row["probe"], **labels}, value


def _left_out(observations: pd.DataFrame, notebook: Notebook) -> Iterator[Sample]:
    """The spans after each file system's latest result, in which none is to be expected."""
    results = observations[rate_of(observations).notna()]
    for system, latest in epoch_seconds(results["start"]).groupby(results["system"]).max().items():
        for start, end in (gap for gap in notebook.gaps(system) if gap[1] > latest):
            labels = {"system": system, "start": format_time(start)}
            yield "left_out_start_timestamp_seconds", labels, start
            yield "left_out_end_timestamp_seconds", labels, end


def _regressions(
    changes: pd.DataFrame, observations: pd.DataFrame, histories: pd.DataFrame
) -> Iterator[Sample]:
    names, lasting = ["system", "probe"], changes[in_force(changes)]
    stopped = set(histories.loc[histories["stopped"].eq(True), names].itertuples(index=False))
    for system, probe in observations[names].drop_duplicates().itertuples(index=False):
        labels = {"system": system, "probe": probe}
        yield "probe_stopped", labels, (system, probe) in stopped
        if (system, probe) not in stopped:
            yield "probe_regressions", labels, 0
    for (system, probe), count in lasting.groupby(names).size().items():
        yield "probe_regressions", {"system": system, "probe": probe}, count
    for row in lasting.itertuples():
        labels = {"system": row.system, "probe": row.probe, "start": row.start}
        yield "regression_bandwidth_ratio", labels, getattr(row, "total_ratio", row.ratio)


def _outages(outages: pd.DataFrame, systems: set[str]) -> Iterator[Sample]:
    rows = outages[~outages["side_effect"].astype(bool)]
    rows = rows.assign(start=epoch_seconds(rows["start"]), end=epoch_seconds(rows["end"]))
    lasting = rows[rows["state"] == State.OPEN]
    for system in sorted(systems | set(rows["system"])):
        count = lasting.loc[lasting["system"] == system, "outage"].nunique()
        yield "outages", {"system": system}, count
    for row in lasting.itertuples():
        labels = {"system": row.system, "kind": row.kind, "name": row.name}
        yield "outage", labels | {"problem": row.problem}, 1
        yield "outage_bandwidth_ratio", labels, row.ratio
        yield "outage_start_timestamp_seconds", labels, row.start
    over = rows[~rows["outage"].isin(lasting["outage"])]
    for system, end in over.groupby("system")["end"].max().items():
        yield "last_outage_end_timestamp_seconds", {"system": system}, end


class _Gauges(Collector):
    def __init__(self, samples: list[Sample], labels: Mapping[str, str]) -> None:
        """Every sample has `labels`, unless its row names another system."""
        # A series that stood twice would make the collector report an error. The later one stands.
        self._series = {
            (metric, tuple((key, str(text)) for key, text in {**labels, **own}.items())): value
            for metric, own, value in samples
            if math.isfinite(value)
        }

    def collect(self) -> Iterator[GaugeMetricFamily]:
        gauges = {key: GaugeMetricFamily(f"burstlab_{key}", text) for key, text in METRICS.items()}
        for (metric, labels), value in self._series.items():
            gauges[metric].add_sample(gauges[metric].name, dict(labels), float(value))
        yield from (gauge for gauge in gauges.values() if gauge.samples)


def run(
    study: Path,
    findings: Path,
    tables: list[Path],
    metrics: Path,
    synthetic: bool,
    notes: list[dict[str, Any]],
    timezone: str | None,
    **labels: str,
) -> None:
    frames = {path.stem: read_table(path) for path in tables}
    systems = set(frames["observations"]["system"])
    if len(frames["runs"]):
        systems.add(labels["system"])
    samples: list[Sample] = [
        ("study_info", {"synthetic": str(synthetic).lower()}, 1),
        *_runs(frames["coverage"], frames["runs"]),
        *_verdicts(json.loads(findings.read_text())),
        *_components(frames["components"], frames["suspects"]),
        *_probes(frames["observations"]),
        *_regressions(frames["changes"], frames["observations"], frames["histories"]),
        *_left_out(frames["observations"], Notebook.of(notes, timezone)),
        *_outages(frames["outages"], systems),
    ]
    with replacing(metrics) as draft:
        draft.write_bytes(generate_latest(_Gauges(samples, {"study": study.name, **labels})))
