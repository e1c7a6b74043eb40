"""Outages through the real rules and commands, from SYNTHETIC measurements and imports."""

import os
import pty
import subprocess
from datetime import timedelta
from random import Random

import pandas as pd
import pytest

import burstlab as library
from burstlab.design.base import Site
from burstlab.design.cost import schedule, slot_of
from burstlab.design.creation import create_study
from burstlab.design.planner import one_round
from burstlab.design.study import Study
from burstlab.formats.plan import SEEN_FROM, Target
from burstlab.topics.alerts.commands import alert
from support.cases import tables
from support.pair_tables import import_table
from support.studies import COMMAND, burstlab, edit_config
from support.synthetic import Model, fill, synthetic_study
from support.watched import write_tables
from support.watching import days, during
from support.workflow import run_rules, table_of


@pytest.fixture
def preset(tmp_path):
    return Study.open(create_study(tmp_path, "daily").parent)


def test_the_preset_visits_1000_targets_from_two_nodes_within_its_walltime(preset):
    site = Site(tuple(Target(f"t{n}", f"s{n % 250}") for n in range(1001)), 2, 2)
    clock, visits = 0.0, {}
    for instance in one_round(preset.designs["daily_targets"], site, Random(0)):
        for layout in instance.files:
            visits.setdefault((*layout.targets, instance.direction), []).append(clock)
        clock += instance.lasts_s
    assert len(visits) == 2 * 1001
    assert all(len(own) >= 4 for own in visits.values())
    assert max(own[1] - own[0] for own in visits.values()) == pytest.approx(120)
    for job in schedule(preset, site, preset.wanted()).jobs:
        assert slot_of(preset, job.clients, job.seconds, False).nodes == 2


@pytest.mark.parametrize("targets", [(), (Target("a", device="sda"), Target("b", device="sda"))])
def test_without_targets_of_their_own_the_visits_are_brief(preset, targets):
    instances = one_round(preset.designs["daily_targets"], Site(targets, 2, 2), Random(0))
    assert (len(instances), sum(instance.lasts_s for instance in instances)) == (8, 0)
    assert {writer.client for writer in instances[0].writers} == {0, 1}


def test_the_visits_leave_the_daily_series_as_it_was(tmp_path):
    daily = {"daily": {"burst_size": "128MiB"}}
    old = synthetic_study(tmp_path, experiments=daily).designs["daily"]
    new = synthetic_study(tmp_path, experiments=daily | {"daily_targets": {}}).designs["daily"]
    assert (new.hash, new.earlier) == (old.hash, old.earlier)


def test_imported_pairs_name_a_target_and_bursts_without_places_their_experiment(tmp_path):
    rows = tables.healthy(targets=16, jobs=14, rounds=1, busy=(), hiccups=0)
    rows.loc[(rows["run"] == 13) & (rows["target"] == "OST0003"), "seconds"] *= 5
    ior = rows.drop_duplicates("run").assign(experiment="ior", node="", target="", server="")
    ior = ior.assign(start=ior["start"] + 50_000, job=ior["job"] + 100)
    ior.loc[ior["run"] == 11, "seconds"] *= 10
    import_table(tmp_path, pd.concat([rows, ior]))
    run_rules(tmp_path, "outages")
    table = library.load(tmp_path).table("outages").query("kind != 'filesystem'")
    assert table[["name", "state"]].to_numpy().tolist() == [
        ["ior_write", "over"],
        ["OST0003", "open"],
    ]
    assert list(table["ratio"]) == pytest.approx([0.1, 0.2], rel=0.25)
    first = pd.Timestamp(table["start"].min()).date()
    bad_days = {"from": str(first), "to": str(first + timedelta(30)), "text": "Rebuild"}
    edit_config(tmp_path, notes=[bad_days | {"exclude": True}])
    run_rules(tmp_path, "analysed")
    assert table_of(tmp_path, "outages").empty
    assert alert(Study.open(tmp_path), record=True) == 0


def test_a_target_that_a_job_cannot_use_fails_and_a_hung_one_too(tmp_path):
    def tamper(day, events):
        if day == 1:
            events[0]["targets"][2]["unusable"] = f"Input/output error{SEEN_FROM}n0"
        for event in events[1:]:
            for layout, sample in zip(event["layouts"], event["samples"], strict=True):
                if day == 1 and "t2" in layout["targets"]:
                    layout["targets"] = ["t1"]
                if day == 0 and "t3" in layout["targets"]:
                    sample.update(status=2, seconds=900.0)

    visits = {"daily_targets": {"visits": 1, "directions": "write"}}
    synthetic_study(tmp_path, experiments=visits, clients={"nodes": 2, "processes_per_node": 2})
    for day in (2, 1, 0):
        study = Study.open(tmp_path)
        study.__dict__["today"] = study.today - timedelta(day)
        fill(study, Model(), day, lambda _, events, day=day: tamper(day, events))
    run_rules(tmp_path, "outages")
    table = table_of(tmp_path, "outages")
    assert table[["name", "problem", "state"]].to_numpy().tolist() == [
        ["t2", "fails", "over"],
        ["t3", "fails", "open"],
    ]
    assert "Input/output error" in table["evidence"][0] and "never ended" in table["evidence"][1]


@pytest.fixture(scope="module")
def outage():
    """OST0003 has been at a tenth since day 8."""
    history = days(0, during(8, 99, 0.1, "target == 3"), targets=16, jobs=10, busy=(), hiccups=0)
    return history.outages().to_dict("records")


@pytest.fixture
def study(tmp_path):
    return synthetic_study(tmp_path, Model(), runs=1, experiments={"many_pairs": {"pairs": 2}})


def test_a_look_by_hand_uses_up_nothing_even_through_a_pager(study, outage, capsys):
    write_tables(study, outages=outage)
    ours, terminal = pty.openpty()
    words = [*COMMAND, "status", study.folder, "--alert"]
    paged = subprocess.run(words, stdin=terminal, capture_output=True, text=True, check=False)
    for descriptor in (ours, terminal):
        os.close(descriptor)
    assert (paged.returncode, paged.stdout[:24]) == (3, "SLOW NOW: target OST0003")
    assert "target OST0003" in burstlab("status", study.folder).stdout
    assert [alert(study, record=True) for _ in range(2)] == [3, 0]
    capsys.readouterr()
    assert alert(study, record=False) == 0
    assert capsys.readouterr().out.startswith("STILL: target OST0003")


def test_slower_verdicts_do_not_repeat_an_outage_but_what_outlasts_it_is_told(
    study, outage, capsys
):
    def look(rows, last_seen):
        lately = {"name": "OST0003", "problem": "slow lately", "last_seen": last_seen}
        write_tables(study, outages=rows, suspects=[lately], components=[{"name": "OST0003"}])
        alert(study, record=True)
        return [line.partition(":")[0] for line in capsys.readouterr().out.splitlines()][:1]

    over = [row | {"state": "over", "end": "2024-01-11T08:00:00Z"} for row in outage]
    assert look(outage, outage[0]["last_seen"]) == ["SLOW NOW"]
    assert look(outage, outage[0]["last_seen"]) == []
    assert look(over, outage[0]["last_seen"]) == ["OVER"]
    assert look(over, outage[0]["last_seen"]) == []
    assert look(over, "2024-01-15T08:00:00Z") == ["SLOW LATELY"]


def test_of_a_triages_rows_only_failures_are_told(study, capsys):
    server = {"kind": "server", "name": "s9", "members": "t8;t9"}
    rows = [{"problem": "slow now"}, server | {"problem": "slow now"}]
    rows += [{"kind": "node", "name": "n9", "problem": "fails", "severity": "watch"}]
    write_tables(study, suspects=[*rows, server | {"name": "s7", "problem": "fails"}])
    assert [alert(study, record=True) for _ in range(2)] == [3, 0]
    lines = capsys.readouterr().out.splitlines()
    assert [line.partition(" on ")[0] for line in lines] == ["FAILS: node n9", "FAILS: server s7"]
