"""The alert rules and the dashboard, run by promtool on our real metrics of SYNTHETIC tables."""

import json
import re
import subprocess

import pytest
from prometheus_client.parser import text_string_to_metric_families

from burstlab.base.errors import UserError
from burstlab.base.project import ROOT
from burstlab.config.load import read_yaml
from burstlab.results.catalog import table_in
from burstlab.topics.alerts import metrics
from burstlab.topics.alerts.cli import DASHBOARD, RULES, monitoring
from burstlab.topics.alerts.wording import FAILS, PROBE, SLOW, WHOLE, State
from support.machine import need_program
from support.studies import make_study
from support.watched import NEW_YEAR, day, write_tables

TABLES = ["coverage", "runs", "components", "suspects", "changes", "observations", "outages"]
TABLES += ["histories"]
ALERTS = {rule["alert"]: rule for group in read_yaml(RULES)["groups"] for rule in group["rules"]}
BOARD = json.loads(DASHBOARD.read_text())
TARGETS = [(panel, target) for panel in BOARD["panels"] for target in panel["targets"]]


def outage(kind, name, problem=SLOW, **more):
    row = {"outage": 1, "system": "fs", "kind": kind, "name": name, "problem": problem}
    return row | {"state": State.OPEN, "ratio": 0.2, "start": day(0), "side_effect": False} | more


RESULT = {"start": day(0), "fraction_of_peak": 0.5, "coverage_bandwidth": 0.8, "oss_cpu": 40}
MAINTENANCE = {"from": day(1)[:10], "to": day(2)[:10], "text": "Firmware", "exclude": True}
WELL = {
    "observations": [
        RESULT | {"fullness": 0.89},
        {"probe": "retired", "start": day(-30), "fullness": 0.99},
    ],
    "components": [{}],
    "coverage": [{}, {"state": "failed"}],
    "suspects": [{"severity": "watch"}],
    "changes": [{"start": day(-9), "lasting": False}],
    "outages": [outage("target", "t1", FAILS, state=State.OVER, end=day(0))],
}
"""With a lead, troubles that are over, and a probe that is no longer measured."""
ILL = WELL | {
    "observations": [
        RESULT | {"fullness": 0.95},
        {"probe": "create", "start": day(0), "bytes_per_s": None, "ops_per_s": 5000},
    ],
    "components": [{"verdict": "slow"}],
    "suspects": [{}, {"name": "t2"}, {"name": "lead", "severity": "watch"}],
    "changes": [{"start": day(-9)}, {"start": day(-5), "ratio": 0.5}],
    "outages": [
        outage("target", "t1", FAILS),
        outage("target", "t2"),
        outage(WHOLE, "fs", ratio=0.25),
        outage(PROBE, "hacc"),
    ],
}


@pytest.fixture
def written(tmp_path):
    def written(tables, synthetic=False, notes=()):
        """The samples of metrics.prom. promtool's clock starts at 0, so day 0 is moved there."""
        write_tables(make_study(folder := tmp_path / "watch"), **tables)
        findings, output = folder / "results/findings.json", folder / "results/metrics.prom"
        findings.write_text(json.dumps({"regression": {"verdict": "yes"}}))
        paths = [table_in(folder, name) for name in TABLES]
        metrics.run(
            folder, findings, paths, output, synthetic, notes, None, system="fs", campaign="main"
        )
        return [
            (name, labels, value - NEW_YEAR * name.endswith("_timestamp_seconds"))
            for family in text_string_to_metric_families(output.read_text())
            for name, labels, value, *_ in family.samples
        ]

    return written


def promtool(*words):
    done = subprocess.run([need_program("promtool"), *words], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def scraped(samples, hours=72):
    def selector(labels):
        return ",".join(f"{key}={json.dumps(value)}" for key, value in labels.items())

    series = [
        {"series": f"{name}{{{selector(labels)}}}", "values": f"{value:f}+0x{hours}"}
        for name, labels, value in samples
    ]
    return {"interval": "1h", "input_series": series}


def run_tests(folder, *tests):
    document = {"rule_files": [str(RULES)], "evaluation_interval": "1h", "tests": tests}
    (folder / "tests.json").write_text(json.dumps(document))
    promtool("test", "rules", folder / "tests.json")


def firing(hour, **expected):
    """These alerts fire, each as its summary and its own labels, and no others do."""

    def alert(name, summary, labels):
        rule = ALERTS[name]
        description = rule["annotations"]["description"].replace("{{ $labels.study }}", "watch")
        return {
            "exp_labels": {"study": "watch", **labels, **rule["labels"]},
            "exp_annotations": {"summary": summary, "description": description},
        }

    assert expected.keys() <= ALERTS.keys()
    checks = [
        {"eval_time": f"{hour}h", "alertname": name}
        | {"exp_alerts": [alert(name, *expected[name])] if name in expected else []}
        for name in ALERTS
    ]
    return {"alert_rule_test": checks}


def test_the_rules_are_valid_and_in_the_manual():
    promtool("check", "rules", "--lint=all", "--lint-fatal", RULES)
    manual = (ROOT / "docs/monitoring.md").read_text()
    listed = re.findall(r"^\| `(Burstlab\w+)` \| `(\w+)`", manual, re.MULTILINE)
    assert listed == [(name, rule["labels"]["severity"]) for name, rule in ALERTS.items()]


def test_each_alert_fires_when_it_should_and_is_silent_otherwise(written, tmp_path):
    well, ill, fs = written(WELL), written(ILL), {"campaign": "main", "system": "fs"}
    slow_probe = written(WELL | {"outages": [outage(PROBE, "hacc")]})
    target, usual = fs | {"kind": "target"}, "% of its usual speed"
    of_ill = firing(
        1,
        BurstlabFails=("fs: target t1 fails", target | {"name": "t1", "problem": FAILS}),
        BurstlabFileSystemSlow=(f"fs is at 25{usual}", fs | {"kind": WHOLE, "name": "fs"}),
        BurstlabSlowNow=(f"fs: target t2 is at 20{usual}", target | {"name": "t2"}),
        BurstlabSuspect=("fs: target t0: slow", target | {"name": "t0", "problem": "slow"}),
        BurstlabRegression=(
            "fs: probe hacc has fallen to 50% of its earlier speed",
            fs | {"probe": "hacc"},
        ),
        BurstlabTargetFull=("fs: the fullest target is 95% full", fs),
    )
    probe = (f"fs: probe hacc is at 20{usual}", fs | {"kind": PROBE, "name": "hacc"})
    stale = ("fs: no probe has had a result for 2d 1h 0m 0s", fs)
    late = ("fs: no probe has had a result for 5d 1h 0m 0s", fs)
    noted = written(WELL, notes=[MAINTENANCE])
    gone = ("The metrics of the study watch are gone", {})
    run_tests(
        tmp_path,
        scraped(well) | firing(47),
        scraped(ill) | of_ill,
        scraped(slow_probe) | firing(1, BurstlabSlowNow=probe),
        scraped(well) | firing(49, BurstlabStale=stale),
        scraped(noted, hours=120) | firing(119),
        scraped(noted, hours=122) | firing(121, BurstlabStale=late),
        scraped(well, hours=2) | firing(3),
        scraped(well, hours=2) | firing(4, BurstlabMetricsMissing=gone),
    )


def expanded(query):
    """As Grafana fills in its variables."""
    return query.replace("$study", "watch").replace("$system", "fs")


def variable_queries():
    for variable in BOARD["templating"]["list"]:
        if variable["type"] == "query":
            yield re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()


def test_every_query_names_only_metrics_labels_and_values_that_we_write(written):
    """A misspelt name in `unless`, `by` or `!=` is no error to Prometheus, and may still match."""
    samples = written(ILL, synthetic=True, notes=[MAINTENANCE])
    queries = [target["expr"] for _, target in TARGETS] + [rule["expr"] for rule in ALERTS.values()]
    for query in map(expanded, [*queries, *(query for query, _ in variable_queries())]):
        known = set()
        for metric, matchers in re.findall(r"(burstlab_\w+)(?:\{(.*?)\})?", query):
            pairs = {
                pair for name, labels, _ in samples if name == metric for pair in labels.items()
            }
            assert pairs, metric
            assert set(re.findall(r'(\w+)(?:=~|!=|=)"(.*?)"', matchers)) <= pairs, query
            known |= {label for label, _ in pairs}
        groupings = re.findall(r"\b(?:by|without|on|ignoring) \((.*?)\)", query)
        assert known and set(re.findall(r"\w+", " ".join(groupings))) <= known, query


def test_every_panel_gets_data_with_the_labels_that_it_shows(written, tmp_path):
    shown = [(query, [label]) for query, label in variable_queries()]
    for panel, target in TARGETS:
        columns = [step["options"]["indexByName"] for step in panel.get("transformations", ())]
        labels = re.findall(r"\{\{(\w+)\}\}", target.get("legendFormat", ""))
        shown.append(
            (target["expr"], {*labels, *(key for own in columns for key in own)} - {"Value"})
        )
    checks = [
        # True if there are series, and none of them lacks the label.
        f"count({query}) > bool 0 unless count(({query}) and on ({label}) vector(1))"
        for query, labels in shown
        for label in labels
    ]
    assert all(labels for _, labels in shown)
    true = {"eval_time": "1h", "exp_samples": [{"labels": "{}", "value": 1}]}
    tests = [true | {"expr": expanded(check)} for check in checks]
    run_tests(tmp_path, scraped(written(ILL)) | {"promql_expr_test": tests})


def test_the_first_row_counts_what_is_wrong_and_has_zeros_when_all_is_well(written, tmp_path):
    def first_row(*values):
        titles = ("Outages", "Parts to act on", "Regressions")
        queries = {panel["title"]: expanded(target["expr"]) for panel, target in TARGETS}
        checks = [
            {"expr": queries[title], "exp_samples": [{"labels": '{system="fs"}', "value": value}]}
            for title, value in zip(titles, values, strict=True)
        ]
        return {"promql_expr_test": checks}

    well, ill = scraped(written(WELL | {"suspects": []})), scraped(written(ILL))
    run_tests(tmp_path, well | first_row(0, 0, 0), ill | first_row(1, 2, 2))


def test_the_command_writes_both_files_and_spares_an_edited_one(tmp_path):
    for _ in range(2):
        monitoring(folder := tmp_path / "new/folder")
    assert (folder / DASHBOARD.name).read_bytes() == DASHBOARD.read_bytes()
    assert (folder / RULES.name).read_bytes() == RULES.read_bytes()
    (folder / RULES.name).write_text("mine")
    with pytest.raises(UserError, match="may hold your edits"):
        monitoring(folder)
    assert (folder / RULES.name).read_text() == "mine"
    with pytest.raises(UserError, match="is a file; name a folder"):
        monitoring(folder / RULES.name)
