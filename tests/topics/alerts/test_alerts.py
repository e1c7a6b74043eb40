"""`status --alert`: each alert once, none lost, and no all-clear from stale results."""

import errno
import shutil

import pytest

from burstlab.base.errors import UserError
from burstlab.design.study import Study
from burstlab.topics.alerts import kept as alerts
from burstlab.topics.alerts.commands import alert
from support.studies import edit_config, make_study
from support.synthetic import Model, fill, synthetic_study
from support.watched import day, write_tables

QUIET = (0, "")
SLOW = {"components": [{"verdict": "slow"}], "suspects": [{}]}
FALL = {"start": day(50)}


@pytest.fixture
def study(tmp_path):
    experiments = {"many_pairs": {"pairs": 2}}
    return synthetic_study(tmp_path / "study", Model(), runs=1, experiments=experiments)


@pytest.fixture
def look(study, capsys):
    """Write these tables, if any, and ask for alerts."""

    def look(**tables):
        if tables:
            write_tables(study, **tables)
        return alert(Study.open(study.folder)), capsys.readouterr().out

    return look


def test_a_regression_is_told_once_whatever_is_deleted(study, look):
    fall = FALL | {"provenance_change": "Lustre client went from 2.15 to 2.17"}
    assert look(changes=[fall]) == (
        3,
        "REGRESSION: hacc on fs is at -35 % (interval -40 % to -30 %) since 2024-02-20. "
        "Changed at that time: Lustre client went from 2.15 to 2.17.\n",
    )
    shutil.rmtree(study.work)
    assert look() == QUIET
    shutil.rmtree(study.folder / "results")
    assert look()[0] == 4
    assert look(changes=[fall]) == QUIET
    assert len(list((study.folder / alerts.FOLDER).glob("*/*"))) == 1


def test_a_probe_that_turns_out_to_be_plain_is_not_told_of_again(look):
    assert look(changes=[FALL | {"probe": "vpic_write"}])[0] == 3
    assert look(changes=[FALL | {"probe": "vpic_write_plain"}]) == QUIET


def test_only_regressions_in_force_count(look):
    rise = {"start": day(90), "ratio": 1.5, "regression": False}
    over, slight = FALL | {"lasting": False}, {"start": day(10), "regression": False}
    assert look(changes=[slight, over, rise]) == QUIET
    assert look(changes=[slight | {"regression": True}])[0] == 3


def test_a_date_that_drifts_or_evidence_that_wavers_is_not_new(look):
    assert look(changes=[FALL])[0] == 3
    for number in (53, 47, 40, 33):
        assert look(changes=[{"start": day(number)}]) == QUIET
    assert look(changes=[]) == QUIET
    assert look(changes=[{"start": day(35), "lasting": False}]) == QUIET
    assert look(changes=[{"start": day(35)}]) == QUIET


def test_a_step_that_turns_out_to_be_gradual_is_not_new(look):
    gradual = {"gradual": True, "start": day(20), "earliest": day(10), "end": day(90)}
    assert look(changes=[FALL], observations=[{"start": day(60)}])[0] == 3
    assert look(changes=[gradual]) == QUIET
    assert "gradually since" in look(changes=[gradual, gradual | {"probe": "vpic"}])[1]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ([FALL, {"start": day(55)}], "2024-02-25"),
        ([FALL | {"lasting": False}, {"start": day(58)}], "2024-02-28"),
        ([{"start": day(62)}], "2024-03-03"),
        ([{"start": day(20)}], "2024-01-21"),
        ([FALL, FALL | {"probe": "vpic"}], "vpic"),
        ([FALL, FALL | {"system": "other"}], "other"),
        ([FALL | {"ratio": 0.3, "ratio_low": 0.25, "ratio_high": 0.35}], "worse than first told"),
    ],
)
def test_another_fall_is_new(look, changes, words):
    look(changes=[FALL], observations=[{"start": day(60)}])
    code, shown = look(changes=changes)
    assert (code, shown.count("\n")) == (3, 1)
    assert words in shown
    assert look() == QUIET


def test_a_component_is_new_again_after_recovering_but_not_after_doubt(look):
    assert look(**SLOW) == (3, "SLOW: target t0 on SYNTHETIC: it lags. Look at it.\n")
    assert look(components=[{"verdict": "too_few"}]) == QUIET
    assert look(components=[]) == QUIET
    assert look(**SLOW) == QUIET
    assert look(components=[{"verdict": "normal"}]) == QUIET
    assert look(**SLOW)[0] == 3


def history(*effects):
    return [{"start": day(number), "effect": effect} for number, effect in enumerate(effects)]


@pytest.mark.parametrize("part", [{}, {"kind": "server", "name": "s0"}])
def test_a_relapse_is_new_although_the_verdict_never_changed(look, part):
    components = [{"verdict": "inherited"}] * bool(part) + [part | {"verdict": "slow"}]
    tables = {"components": components, "suspects": [part]}
    effects = [-0.5] * 20
    assert look(**tables, target_history=history(*effects))[0] == 3
    for more, code in (([0, 0, -0.5] * 3, 0), ([0] * 5, 0), ([-0.5] * 5, 3), ([-0.5] * 9, 0)):
        effects += more
        assert look(**tables, target_history=history(*effects))[0] == code


def test_one_good_job_does_not_end_a_recent_decline(look):
    lately = {"components": [{}], "suspects": [{"problem": "slow lately"}]}
    effects = [0] * 50 + [-0.3] * 5
    assert "SLOW LATELY" in look(**lately, target_history=history(*effects))[1]
    assert look(components=[{}], target_history=history(*effects, 0)) == QUIET
    assert look(**lately, target_history=history(*effects, 0, *[-0.3] * 5)) == QUIET
    assert look(**SLOW) == QUIET


def test_what_is_told_of_components(look):
    confounded = {"verdict": "confounded", "confounded_with": "pairing"}
    crowded = confounded | {"confounded_with": "more pairs than its peers"}
    suspects = [{"problem": "confounded"}]
    assert look(components=[{"verdict": "inherited"}]) == QUIET
    assert look(components=[crowded], suspects=suspects) == QUIET
    assert look(components=[confounded], suspects=suspects)[1].startswith("CONFOUNDED: ")
    assert look(**SLOW)[1].startswith("SLOW: ")
    code, shown = look(components=SLOW["components"], suspects=[{"problem": "fails"}])
    assert (code, shown.count("\n"), shown[:6]) == (3, 1, "FAILS:")
    assert "SLOW: node t0" in look(components=[{"kind": "node", "verdict": "slow"}])[1]


def test_a_lead_is_not_told_until_it_is_one_to_act_on(look):
    undecided = [{"verdict": "too_few"}]
    for problem in ("slow", "slow reads", "slow now", "episode", "intermittent", "stalls"):
        lead = {"problem": problem, "severity": "watch"}
        assert look(components=undecided, suspects=[lead]) == QUIET
    assert look(components=undecided, suspects=[{"problem": "stalls"}])[1].startswith("STALLS: ")
    assert (
        look(**SLOW)[0] == look(components=undecided, suspects=[{"problem": "slow reads"}])[0] == 3
    )


def test_servers_that_are_slow_together_are_told_once_they_have_been_for_a_day(look):
    group = {"kind": "server", "name": "s[0-1]", "members": "s0;s1", "severity": "watch"}
    brief, lasting = (group | {"first_seen": day(1), "last_seen": day(n)} for n in (1.5, 3))
    assert look(components=[{}], suspects=[brief]) == QUIET
    assert look(components=[{}], suspects=[lasting])[1].startswith("SLOW: server s[0-1] ")
    assert look() == look(components=[{}]) == QUIET
    assert look(components=[{}], suspects=[lasting])[0] == 3


def more_runs(folder):
    edit_config(folder, runs=2)
    fill(Study.open(folder), Model())


def an_import(folder):
    (folder / "measurements/_observations").mkdir()
    (folder / "measurements/_observations/history.csv").write_text("")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (more_runs, "measurements have changed"),
        (an_import, "measurements have changed"),
        (lambda folder: edit_config(folder, campaign="autumn"), "of campaign main, not autumn"),
        (lambda folder: edit_config(folder, rounds=7), "config has changed"),
        (
            lambda folder: edit_config(folder, analysis={"practical_size": 0.05}),
            "config has changed",
        ),
        (lambda folder: (folder / "results/tables/changes.csv").unlink(), "changes.csv is missing"),
        (
            lambda folder: (folder / "results/tables/suspects.csv").write_text(""),
            "suspects.csv is not",
        ),
        (lambda folder: (folder / "results/analysed.json").write_text("{"), "no results"),
    ],
)
def test_no_all_clear_from_stale_results(study, look, change, words):
    assert look(components=[{}]) == QUIET
    change(study.folder)
    code, shown = look()
    assert code == 4
    assert words in shown


def test_results_that_lag_still_give_their_news_and_a_copy_is_not_stale(study, look, tmp_path):
    write_tables(study, **SLOW)
    copy = shutil.copytree(study.folder, tmp_path / "copy", copy_function=shutil.copy)
    more_runs(study.folder)
    code, shown = look()
    assert (code, [line.partition(":")[0] for line in shown.splitlines()]) == (
        3,
        ["SLOW", "No all-clear"],
    )
    assert look()[0] == 4
    assert [alert(Study.open(copy)) for _ in range(2)] == [3, 0]


def test_no_all_clear_without_measurements(tmp_path, capsys):
    study = make_study(tmp_path)
    write_tables(study)
    assert alert(study) == 4
    assert "nothing has been measured" in capsys.readouterr().out


@pytest.mark.parametrize(
    "what", ["burstlab.topics.alerts.commands.out.print", "burstlab.topics.alerts.kept.publish"]
)
def test_an_alert_that_was_not_printed_or_recorded_comes_again(study, look, monkeypatch, what):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(what, full)
        if what.endswith("print"):
            with pytest.raises(OSError, match="No space"):
                look(**SLOW)
        else:
            assert look(**SLOW)[0] == 3
    assert [look()[0] for _ in range(2)] == [3, 0]


def test_a_damaged_record_repeats_alerts_once_and_a_newer_one_is_refused(study, look):
    look(**SLOW)
    folder = study.folder / alerts.FOLDER / "main"
    (folder / "000002.json").write_text('{"format_version": 1, "told": [{')
    assert [look()[0] for _ in range(2)] == [3, 0]
    (folder / "000004.json").write_text('{"format_version": 2}')
    with pytest.raises(UserError, match="newer burstlab"):
        look()
