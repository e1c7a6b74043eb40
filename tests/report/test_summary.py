"""What the first screen says, from SYNTHETIC tables."""

import pandas as pd
import pytest

from burstlab.base.plugins import topics
from burstlab.base.units import GIB
from burstlab.report import bandwidth
from burstlab.report.concerns import concerns
from burstlab.report.parts import parts_in
from burstlab.results.catalog import columns_of
from burstlab.topics.variation.evidence import AFTERWARDS
from burstlab.topics.variation.problems import Problem

QUESTIONS = {key: own for topic in topics() for key, own in topic.findings.items()}
DAY = "2026-03-02T00:00:00Z"


def tables_with(**rows):
    names = {"instances", "observations", "suspects", "outages", "histories", "targets", *rows}
    return {name: pd.DataFrame(rows.get(name, []), columns=columns_of(name)) for name in names}


def suspect(name, problem="slow", severity="act", **more):
    seen = {"first_seen": DAY, "last_seen": DAY, "evidence": "it showed", "next_step": "Look"}
    what = {"kind": "target", "name": name, "problem": problem, "severity": severity}
    return what | seen | {"effect": -0.4, "direction": "write"} | more


def outage(number, name, state="open"):
    what = {"outage": number, "kind": "target", "name": name, "problem": "slow now", "ratio": 0.2}
    return what | {"state": state, "side_effect": False, "summary": "it is low."}


def finding(severity, table):
    words = {"headline": f"Of {table}", "statement": "So.", "needs": ""}
    return words | {"severity": severity, "evidence": [f"tables/{table}.csv"]}


def titles(findings=None, **rows):
    tables = tables_with(**rows)
    listed = concerns(tables, parts_in(tables), findings or {}, QUESTIONS, "suspects")
    return [(concern.severity, concern.title) for concern in listed]


def test_each_thing_is_listed_once_and_the_worst_first():
    findings = {
        "stragglers": finding("watch", "stragglers"),
        "slow_components": finding("problem", "suspects"),
        "regression": finding("problem", "changes"),
        "slow_now": finding("watch", "triage_suspects"),
    }
    suspects = [suspect("a"), suspect("b", severity="watch"), suspect("c", severity="watch")]
    outages = [outage(1, "d", "over"), outage(2, "a"), outage(3, "b")]
    triaged = [suspect("long ago", "slow now", "watch")]
    assert titles(findings, suspects=suspects, outages=outages, triage_suspects=triaged) == [
        ("problem", "Outage of target b"),
        ("problem", "Of changes"),
        ("problem", "Target a is slow"),
        ("watch", "Target c may be slow"),
        ("watch", "Of stragglers"),
        ("watch", "Of triage_suspects"),
    ]


@pytest.mark.parametrize("problem", Problem)
def test_what_is_over_is_not_said_to_last(problem):
    ((_, title),) = titles(suspects=[suspect("a", problem, "watch", next_step=AFTERWARDS)])
    assert title in ("Target a was slow for a while", "Target a took over a partner's targets")
    assert titles(suspects=[suspect("a", problem)])[0][1].startswith("Target a ")


def test_every_question_with_a_bad_answer_has_a_next_step():
    bad = {key for key, own in QUESTIONS.items() if {"problem", "watch"} & {*own.severities}}
    assert {key for key in bad if not QUESTIONS[key].next_step} == {"slow_components"}


def test_targets_take_the_state_of_a_group_of_servers():
    targets = [{"target": f"t{n}", "server": f"s{n // 2}"} for n in range(6)]
    group = suspect("s[0-1]", severity="watch", kind="server", members="s0;s1")
    parts = parts_in(tables_with(targets=targets, suspects=[suspect("t0"), group]))
    states = [target.severity for target in parts.of_kind("target")]
    assert states == ["problem", "watch", "watch", "watch", "unknown", "unknown"]
    assert [server.name for server in parts.of_kind("server")] == ["s0", "s1", "s2"]


def instances(setting, rates, direction="write", cached=False):
    same = {"experiment": "a", "setting": setting, "direction": direction, "cached": cached}
    same |= {"counted": True, "writers": 4, "burst_bytes": GIB}
    return [
        same | {"job": f"{n}", "start": f"2026-01-{n + 1:02}", "aggregate_bytes_per_s": rate * GIB}
        for n, rate in enumerate(rates)
    ]


def tiles(**rows):
    tables = tables_with(**rows)
    return [tile[:2] for tile in bandwidth.tiles(bandwidth.measured(tables), tables)]


def test_the_bandwidth_is_neither_a_lucky_jobs_nor_a_caches_nor_historys():
    rows = instances("fell", [9] * 18 + [2] * 10) + instances("once", [50])
    rows += instances("unsynced", [70] * 6, cached=True) + instances("r", [80], "read", True)
    assert tiles(instances=rows) == [
        ("Write bandwidth", "2 GiB/s"),
        ("Read bandwidth (may be a cache's)", "80 GiB/s"),
    ]


@pytest.mark.parametrize(
    ("probe", "expected"),
    [
        ("ior_read", [("Write bandwidth", ""), ("Read bandwidth", "3 GiB/s")]),
        ("nightly", [("Bandwidth", "3 GiB/s")]),
    ],
)
def test_an_imported_history_gives_the_direction_that_it_names(probe, expected):
    rows = [{"system": "fs", "probe": probe, "start": DAY, "bytes_per_s": 3.0 * GIB}]
    assert tiles(observations=rows) == expected
