"""Verdicts on SYNTHETIC adaptive surveys. `benchmarks/adaptive.py` has the rates."""

import pytest

from burstlab.topics.variation.part_history import evidence_tables
from support.cases.tables import DAY, HOUR
from support.surveys import machine_of, slowed, surveyed

BAD = "OST0011"


@pytest.mark.parametrize("seed", [0, 1])
def test_one_slow_target_among_400_is_established_cheaply(seed):
    study = surveyed(machine_of(seed, target=slowed(0.8, "target == 17")))
    assert study.blamed == study.named("act") == {BAD}
    assert study.decisions[-1].stop == "settled"
    assert study.decisions[-1].named("slow") == [BAD]
    assert study.node_hours < 0.8
    row = study.components.loc[BAD]
    assert row["effect_low"] < -0.19 < row["effect_high"] < -0.05
    assert "a loss of 20 % for 399 of 400 targets in writes" in " ".join(study.finding.notes)
    cleared = study.components.query("verdict == 'normal'")
    assert (cleared["jobs"] >= 5).all()


@pytest.mark.parametrize("machine", [{"spacing": HOUR}, {"busy": ((0.05, 120), (0.03, DAY))}])
def test_other_users_are_not_taken_for_faults(machine):
    study = surveyed(machine_of(0, **machine))
    assert not study.blamed
    assert study.finding.verdict == "unknown"
    assert study.finding.headline.startswith("No target is 20 % slow")
    assert "`loss: 0.1` and `least_runs: 5`" in study.finding.needs


def test_a_slow_server_is_blamed_and_not_its_targets():
    study = surveyed(machine_of(0, targets=96, burst=slowed(0.7, "server == 5")))
    assert study.blamed == set(study.suspects["name"]) == {"oss05"}
    assert set(study.components.query("server == 'oss05' and kind == 'target'")["verdict"]) == {
        "inherited"
    }
    # The later jobs visit mostly its targets, which are no peers for each other.
    history = evidence_tables(study.scores, study.suspects, 0.1)[0].query("name == 'oss05'")
    assert len(history) > 4 and history["effect"].max() < -0.15


def test_reads_are_followed_on_their_own_and_a_slow_node_blames_no_target():
    def faults(rows):
        return slowed(0.5, "node == 3")(rows) * slowed(0.6, "target == 17 and direction == 'read'")(
            rows
        )

    study = surveyed(machine_of(0, targets=96, nodes=8, burst=faults), directions=["read", "write"])
    problems = study.suspects.set_index("name")["problem"].to_dict()
    assert problems == {"cn0003": "slow", BAD: "slow reads"}
    assert list(study.components.loc[BAD, ["survey", "read_survey"]]) == ["passed", "slow"]


def test_a_load_that_fills_no_target_clears_none():
    machine = machine_of(0, targets=48, process=250, target=slowed(0.6, "target == 17"))
    study = surveyed(machine, processes=[1, 2], clients_per_target=[1, 2])
    assert set(study.components.query("kind == 'target'")["verdict"]) == {"untested"}
    assert "more processes" in study.finding.needs
    assert "ruled out a loss" not in " ".join(study.finding.notes)
