"""Verdicts and time series from the real probe, on real directories."""

import json

import pandas as pd
import pytest

from support import mounts
from support.studies import (
    burstlab,
    make_study,
    pairs_of,
    probe,
    until,
    with_fault,
    write_config,
)

pytestmark = pytest.mark.slow

DIRECTORIES = {
    "path": "scratch",
    "directories": ["t0", "t1", "t2", "t3"],
    "servers": {"s0": ["t0", "t2"], "s1": ["t1", "t3"]},
}


@pytest.fixture
def throttled(tmp_path):
    """A study folder in which `scratch/t2` takes 5 MiB/s."""
    with mounts.throttled(tmp_path / "study/scratch/t2", tmp_path / "store", 5 * 2**20):
        yield tmp_path / "study"


def test_a_throttled_directory_is_named_and_no_other(throttled):
    experiments = {"many_pairs": {"pairs": 4, "burst_size": "1M"}}
    write_config(
        throttled,
        filesystem=DIRECTORIES,
        clients={"nodes": 4},
        runs=8,
        rounds=6,
        experiments=experiments,
    )
    burstlab("run", throttled, *until("findings"))
    results = throttled / "results"
    components = pd.read_csv(results / "tables/components.csv").set_index("name")
    verdicts = components["verdict"]
    assert verdicts[~verdicts.isin(["normal", "too_few"])].to_dict() == {"t2": "slow"}
    assert list(pd.read_csv(results / "tables/suspects.csv")["name"]) == ["t2"]
    findings = json.loads((results / "findings.json").read_text())
    assert findings["slow_components"]["statement"].startswith("Target t2 is persistently slow")
    assert findings["locality"]["verdict"] == "unknown"
    assert "Every client ran on one host" in findings["locality"]["statement"]


SERIES = {"clients": 2, "targets": 2, "burst_size": "16K", "rounds": 5, "interval": "0.4s"}


def test_a_time_series_visits_its_targets_in_turn_and_keeps_its_interval(tmp_path):
    write_config(tmp_path, filesystem=DIRECTORIES, runs=2, experiments={"time_series": SERIES})
    burstlab("run", tmp_path)
    samples = pd.read_csv(tmp_path / "results/tables/time_series.csv").sort_values("start")
    followed = [list(rows["target"]) for _, rows in samples.groupby("run")]
    assert all(targets == targets[:2] * 5 for targets in followed)
    assert set(followed[0] + followed[1]) == {"t0", "t1", "t2", "t3"}
    # Unpaced, an instance takes a few hundredths of a second.
    assert samples["lasts_s"].median() > 0.35
    assert 'id="figure-stretches"' in (tmp_path / "results/report.html").read_text()


def test_a_signal_ends_the_wait_between_visits(tmp_path):
    launch = with_fault("signal_after", 0.5, walltime="10h")
    study = make_study(
        tmp_path, experiments={"time_series": SERIES | {"interval": "1h"}}, launch=launch
    )
    assert "interrupted" in probe(study)
    assert list(pairs_of(study)["status"]) == ["ok", "ok"]
