"""Divergence regions, the correlations within them, and their anomalies."""

from typing import Any

from burstlab.topics.history import anomalies, correlations
from burstlab.topics.history.regions import (
    Windows,
    average_table,
    histories,
    other_windows,
    region_table,
)
from burstlab.topics.history.settings import Trends
from burstlab.topics.history.store import read_observations, write_timed


def run(**trends: Any) -> None:
    settings, observations = Trends(**trends), read_observations()
    pooled, probes = (list(histories(observations, pooled)) for pooled in (True, False))
    chosen = Windows(settings.short_days, settings.long_days)
    tried = [chosen, *(other_windows(settings) if probes else [])]
    found = {it: correlations.by_region(pooled, it, settings.correlation_p) for it in tried}
    tests, *other_tests = (anomalies.kept_tests(probes, it, settings.anomaly_p) for it in tried)
    worst = anomalies.anomaly_table(tests, other_tests)
    tables = {
        "regions": region_table(pooled + probes, chosen),
        "moving_averages": average_table(pooled + probes, chosen),
        "correlations": correlations.with_sensitivity(
            found[chosen], [found[it] for it in tried[1:]]
        ),
        "correlations_overall": correlations.overall(pooled, settings.correlation_p),
        "windows": correlations.window_table(pooled, found),
        "anomalies": worst,
        "attributions": anomalies.attribution_table(tests, worst, settings.anomaly_p),
    }
    for name, table in tables.items():
        write_timed(name, table)
