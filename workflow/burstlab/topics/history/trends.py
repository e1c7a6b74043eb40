"""Divergence regions, the correlations within them, and their anomalies."""

from pathlib import Path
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


def run(observations: Path, trends: dict[str, Any], tables: list[Path]) -> None:
    settings, rows = Trends(**trends), read_observations(observations)
    pooled, probes = (list(histories(rows, pooled)) for pooled in (True, False))
    chosen = Windows(settings.short_days, settings.long_days)
    tried = [chosen, *(other_windows(settings) if probes else [])]
    by_windows = {w: correlations.by_region(pooled, w, settings.correlation_p) for w in tried}
    tests, *other_tests = (anomalies.kept_tests(probes, w, settings.anomaly_p) for w in tried)
    worst = anomalies.anomaly_table(tests, other_tests)
    frames = {
        "regions": region_table(pooled + probes, chosen),
        "moving_averages": average_table(pooled + probes, chosen),
        "correlations": correlations.with_sensitivity(
            by_windows[chosen], [by_windows[windows] for windows in tried[1:]]
        ),
        "correlations_overall": correlations.overall(pooled, settings.correlation_p),
        "windows": correlations.window_table(pooled, by_windows),
        "anomalies": worst,
        "attributions": anomalies.attribution_table(tests, worst, settings.anomaly_p),
    }
    for path in tables:
        write_timed(path, frames[path.stem])
