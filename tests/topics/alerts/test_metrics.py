"""results/metrics.prom, read back by Prometheus's own parser, from SYNTHETIC tables."""

import json

import pytest
from prometheus_client.parser import text_string_to_metric_families

from burstlab.results.catalog import table_in
from burstlab.topics.alerts import metrics
from support.studies import burstlab, make_study
from support.synthetic import Model, fill, synthetic_study
from support.watched import NEW_YEAR, day, write_tables

TABLES = ["coverage", "runs", "components", "suspects", "changes", "observations", "outages"]
TABLES += ["histories"]
AWKWARD = '=a "b"\\c\n{ü}'


def parsed(folder):
    """By the metric's name and the values of its labels, in the order of their names."""
    text = (folder / "results/metrics.prom").read_text()
    samples = [
        sample for family in text_string_to_metric_families(text) for sample in family.samples
    ]
    assert not any(sample.timestamp for sample in samples)
    values = {}
    for name, labels, value, *_ in samples:
        assert (labels.pop("study"), labels.pop("campaign")) == (folder.name, "main")
        key = (name.removeprefix("burstlab_"), *(labels[label] for label in sorted(labels)))
        assert key not in values
        values[key] = value
    return values


@pytest.fixture
def written(tmp_path):
    def written(**tables):
        write_tables(make_study(tmp_path), **tables)
        findings, output = tmp_path / "results/findings.json", tmp_path / "results/metrics.prom"
        findings.write_text(json.dumps({"f": {"verdict": "yes"}}))
        paths = [table_in(tmp_path, name) for name in TABLES]
        metrics.run(
            tmp_path, findings, paths, output, False, [], None, system="fs", campaign="main"
        )
        return parsed(tmp_path)

    return written


def test_a_probes_figures_are_its_latest_results_and_never_filled_in(written):
    latest = {"bytes_per_s": 2e9, "fraction_of_peak": 0.5, "coverage_iops": 0.25, "oss_cpu": 40}
    values = written(
        observations=[
            latest | {"start": day(2)},
            {"start": day(1), "mds_cpu": 10},
            {"start": day(3), "bytes_per_s": None},
            {"start": day(0), "system": "other"},
        ]
    )
    assert {
        key: value for key, value in values.items() if key[0].startswith("probe") and "fs" in key
    } == {
        ("probe_timestamp_seconds", "hacc", "fs"): NEW_YEAR + 2 * 86400,
        ("probe_bandwidth_bytes_per_second", "hacc", "fs"): 2e9,
        ("probe_peak_ratio", "hacc", "fs"): 0.5,
        ("probe_coverage_ratio", "hacc", "iops", "fs"): 0.25,
        ("probe_server_cpu_ratio", "hacc", "oss", "fs"): 0.4,
        ("probe_stopped", "hacc", "fs"): 0,
        ("probe_regressions", "hacc", "fs"): 0,
    }
    assert values["probe_bandwidth_bytes_per_second", "hacc", "other"] == 1e9


def test_only_regressions_in_force(written):
    changes = [{"lasting": False}, {"regression": False}, {}, {"ratio": 0.5}]
    values = written(
        changes=[change | {"start": day(number)} for number, change in enumerate(changes)],
        observations=[{"start": day(9)}],
    )
    assert values["probe_regressions", "hacc", "fs"] == 2
    ratios = {
        key[2]: value for key, value in values.items() if key[0] == "regression_bandwidth_ratio"
    }
    assert ratios == {day(2): 0.65, day(3): 0.5}


def test_verdicts_components_and_runs(written):
    values = written(
        components=[{"name": AWKWARD, "verdict": "slow"}, {}],
        suspects=[{"name": AWKWARD}] * 2,
        coverage=[{}, {}, {"state": "a new state"}],
        runs=[{"end": day(1)}, {"end": "2024-01-03T00:00:00.500000Z"}],
    )
    expected = {
        ("slow_component_bandwidth_ratio", "target", AWKWARD, "fs"): 0.7,
        ("suspect", "target", AWKWARD, "slow", "fs"): 1,
        ("components", "target", "fs", "slow"): 1,
        ("components", "target", "fs", "too_few"): 0,
        ("runs", "daily", "done", "fs"): 2,
        ("runs", "daily", "failed", "fs"): 0,
        ("runs", "daily", "a new state", "fs"): 1,
        ("last_run_timestamp_seconds", "daily", "fs"): NEW_YEAR + 2 * 86400 + 0.5,
        ("finding", "f", "fs", "yes"): 1,
        ("finding", "f", "fs", "no"): 0,
    }
    assert {key: values[key] for key in expected} == expected


def test_outages(written):
    lasting = {"outage": 2, "system": "fs", "kind": "target", "name": AWKWARD, "state": "open"}
    lasting |= {"problem": "slow now", "ratio": 0.2, "start": day(5), "side_effect": False}
    over = lasting | {"outage": 1, "name": "t1", "state": "over", "end": day(3)}
    effect = lasting | {"kind": "probe", "name": "hacc", "side_effect": True}
    values = written(outages=[over, lasting, effect], observations=[{"system": "well"}])
    assert {key: value for key, value in values.items() if "outage" in key[0]} == {
        ("outages", "fs"): 1,
        ("outages", "well"): 0,
        ("outage", "target", AWKWARD, "slow now", "fs"): 1,
        ("outage_bandwidth_ratio", "target", AWKWARD, "fs"): 0.2,
        ("outage_start_timestamp_seconds", "target", AWKWARD, "fs"): NEW_YEAR + 5 * 86400,
        ("last_outage_end_timestamp_seconds", "fs"): NEW_YEAR + 3 * 86400,
    }


@pytest.mark.slow
def test_the_workflow_puts_a_slow_target_into_metrics_and_one_alert(tmp_path):
    def slow_t3(plan, events):
        for event in events[1:]:
            for layout, sample in zip(event["layouts"], event["samples"], strict=True):
                sample["seconds"] *= 2 if "t3" in layout["targets"] else 1

    experiments = {"many_pairs": {"pairs": 16}}
    fill(synthetic_study(tmp_path, experiments=experiments), Model(), tamper=slow_t3, hours=7)
    burstlab("analyse", tmp_path, "--", "--until", "metrics", "analysed")
    values = parsed(tmp_path)
    slow = {
        key[2]: value for key, value in values.items() if key[0] == "slow_component_bandwidth_ratio"
    }
    assert slow == {"t3": pytest.approx(0.5, abs=0.02)}
    assert values["runs", "many_pairs", "done", "SYNTHETIC"] == 6
    assert burstlab("status", tmp_path, "--alert", expect=3).stdout.startswith("SLOW: target t3 ")
    assert burstlab("status", tmp_path, "--alert").stdout == ""
