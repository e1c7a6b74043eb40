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
    assert verdicts[~verdicts.isin(["normal", "too_few", "untested"])].to_dict() == {"t2": "slow"}
    suspects = pd.read_csv(results / "tables/suspects.csv")
    assert suspects[["name", "severity"]].values.tolist() == [["t2", "watch"]]  # In one sitting.
    findings = json.loads((results / "findings.json").read_text())
    assert findings["slow_components"]["statement"].startswith("Target t2 is slow")
    assert findings["locality"]["verdict"] == "unknown"
    assert "Every client ran on one host" in findings["locality"]["statement"]


def test_a_target_that_is_slow_only_under_load_and_one_only_for_reads_are_named(tmp_path):
    one_process, study = 4 * 2**20, tmp_path / "study"
    limits = {f"t{n}": dict.fromkeys(("write", "read"), 2 * one_process) for n in range(6)}
    limits["t1"]["write"], limits["t4"]["read"] = one_process, 0.4 * one_process
    survey = {
        "clients": 3,
        "burst_size": "768K",
        "processes": [1, 3],
        "directions": ["write", "read"],
    }
    write_config(
        study,
        filesystem={"path": "scratch", "directories": list(limits)},
        clients={"nodes": 3, "processes_per_node": 3},
        runs=5,
        experiments={"target_survey": survey},
    )
    with mounts.throttled(study / "scratch", tmp_path / "store", one_process, json.dumps(limits)):
        burstlab("run", study, *until("components"))
    suspects = pd.read_csv(study / "results/tables/suspects.csv").set_index("name")
    assert suspects["problem"].to_dict() == {"t1": "slow", "t4": "slow reads"}
    assert suspects["evidence"]["t1"].startswith("bandwidth under load")
    tested = pd.read_csv(study / "results/tables/components.csv", index_col="name")[
        "tested_bytes_per_s"
    ]
    assert tested["t1"] < 1.1 * one_process < tested["t0"]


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
