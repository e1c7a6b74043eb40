"""Divergence regions, the correlations within them, and their anomalies."""

from functools import partial
from pathlib import Path
from typing import Any

from burstlab.topics.history import anomalies, correlations, regions
from burstlab.topics.history.settings import Trends
from burstlab.topics.history.store import read_observations, without_experiments, write_timed


def run(observations: Path, trends: dict[str, Any], tables: list[Path]) -> None:
    settings, rows = Trends(**trends), read_observations(observations)
    pooled = list(regions.histories(without_experiments(rows), pooled=True))
    probes = list(regions.histories(rows, pooled=False))
    chosen = regions.Windows(settings.short_days, settings.long_days)
    tried = [chosen, *(regions.other_windows(settings) if probes else [])]
    correlate = partial(correlations.correlation_table, pooled, threshold=settings.correlation_p)
    by_windows = {windows: correlate(windows) for windows in tried}
    tests = [anomalies.telling_tests(probes, windows, settings.anomaly_p) for windows in tried]
    worst = anomalies.anomaly_table(*tests)
    frames = {
        "regions": regions.region_table(pooled + probes, chosen),
        "moving_averages": regions.average_table(pooled + probes, chosen),
        "correlations": correlations.with_sensitivity(*by_windows.values()),
        "correlations_overall": correlate(None),
        "windows": correlations.window_table(pooled, by_windows),
        "anomalies": worst,
        "attributions": anomalies.attribution_table(tests[0], worst, settings.anomaly_p),
    }
    for path in tables:
        write_timed(path, frames[path.stem])
