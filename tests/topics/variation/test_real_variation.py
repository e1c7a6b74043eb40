"""Verdicts and time series from the real probe, on real directories."""

import json

import pandas as pd
import pytest

from support import mounts
from support.studies import make_study, pairs_of, probe, with_fault
from support.workflow import findings_of, run_rules

pytestmark = pytest.mark.slow

DIRECTORIES = {
    "path": "scratch",
    "directories": ["t0", "t1", "t2", "t3"],
    "servers": {"s0": ["t0", "t2"], "s1": ["t1", "t3"]},
}


def measure_each_run(study):
    for run in range(1, study.config.runs + 1):
        assert probe(study, numbers=[run]) == ""


@pytest.fixture
def throttled(tmp_path):
    """A study folder in which `scratch/t2` is slow. The others are held to a rate too, or a busy
    processor would decide theirs."""
    rates = dict.fromkeys(DIRECTORIES["directories"], 3 * 2**20) | {"t2": 2**17}
    limits = json.dumps({name: {"write": rate, "read": rate} for name, rate in rates.items()})
    with mounts.throttled(tmp_path / "study/scratch", tmp_path / "store", 4 * 2**20, limits):
        yield tmp_path / "study"


def test_a_throttled_directory_is_named_and_no_other(throttled):
    experiments = {"many_pairs": {"pairs": 4, "burst_size": "128K"}}
    study = make_study(
        throttled,
        filesystem=DIRECTORIES,
        clients={"nodes": 4},
        runs=6,
        rounds=3,
        experiments=experiments,
    )
    measure_each_run(study)
    run_rules(throttled, "components", "locality")
    results = throttled / "results"
    components = pd.read_csv(results / "tables/components.csv").set_index("name")
    verdicts = components["verdict"]
    assert verdicts[~verdicts.isin(["normal", "too_few", "untested"])].to_dict() == {"t2": "slow"}
    suspects = pd.read_csv(results / "tables/suspects.csv")
    assert suspects[["name", "severity"]].values.tolist() == [["t2", "watch"]]  # In one sitting.
    findings = findings_of(throttled)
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
    planned = make_study(
        study,
        filesystem={"path": "scratch", "directories": list(limits)},
        clients={"nodes": 3, "processes_per_node": 3},
        runs=5,
        experiments={"target_survey": survey},
    )
    with mounts.throttled(study / "scratch", tmp_path / "store", one_process, json.dumps(limits)):
        measure_each_run(planned)
    run_rules(study, "components")
    suspects = pd.read_csv(study / "results/tables/suspects.csv").set_index("name")
    assert suspects["problem"].to_dict() == {"t1": "slow", "t4": "slow reads"}
    assert suspects["evidence"]["t1"].startswith("bandwidth under load")
    tested = pd.read_csv(study / "results/tables/components.csv", index_col="name")[
        "tested_bytes_per_s"
    ]
    assert tested["t1"] < 1.1 * one_process < tested["t0"]


SERIES = {"clients": 2, "targets": 2, "burst_size": "16K", "rounds": 5, "interval": "0.4s"}


def test_a_time_series_visits_its_targets_in_turn_and_keeps_its_interval(tmp_path):
    config = {"filesystem": DIRECTORIES, "runs": 2, "experiments": {"time_series": SERIES}}
    measure_each_run(make_study(tmp_path, **config))
    run_rules(tmp_path, "figure-stretches")
    samples = pd.read_csv(tmp_path / "results/tables/time_series.csv").sort_values("start")
    followed = [list(rows["target"]) for _, rows in samples.groupby("run")]
    assert all(targets == targets[:2] * 5 for targets in followed)
    assert set(followed[0] + followed[1]) == {"t0", "t1", "t2", "t3"}
    # Unpaced, an instance takes a few hundredths of a second.
    assert samples["lasts_s"].median() > 0.35
    assert (tmp_path / "results/figures/stretches.png").exists()


def test_a_signal_ends_the_wait_between_visits(tmp_path):
    launch = with_fault("signal_after", 0.5, walltime="10h")
    study = make_study(
        tmp_path, experiments={"time_series": SERIES | {"interval": "1h"}}, launch=launch
    )
    assert "interrupted" in probe(study)
    assert list(pairs_of(study)["status"]) == ["ok", "ok"]
