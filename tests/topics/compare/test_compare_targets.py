"""Single targets before and after, the page and the exit code, on SYNTHETIC measurements."""

import html
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from typer.testing import CliRunner

from burstlab.cli.main import app
from burstlab.design.study import Study
from burstlab.formats.sample import FAILED
from burstlab.topics.compare.targets import compare_targets, leads
from support.studies import edit_config
from support.synthetic import Model, fill, synthetic_study
from support.target_changes import loaded, visits

pytestmark = pytest.mark.usefixtures("quick_run_files")

DAYS = 25.0 * np.arange(10)
SITTING = np.arange(10) / 5


def judged(a, b, hours=(DAYS, 300 + DAYS), **described):
    sides = (visits(logs, own, **described) for logs, own in zip((a, b), hours, strict=True))
    return compare_targets(*sides, 0.1, True).set_index("name")


def quiet(targets, seed=0):
    return loaded(np.random.default_rng(seed), targets, DAYS, DAYS, noise=0.02, busy=0)


def changed(table):
    return table["verdict"][~table["verdict"].isin(["same", "unknown"])].to_dict()


@pytest.mark.parametrize(("targets", "whole"), [(4, 1), (4, 0.5), (1008, 0.5)])
def test_a_target_is_judged_against_what_the_whole_did(targets, whole):
    a, b = quiet(targets)
    b += np.log(whole)
    b[:, 2] += np.log(0.6)
    table = judged(a, b)
    own = table[table["kind"] == "target"]
    assert changed(own) == {"t2": "slower"}
    assert own.loc["t2", "relative_low"] < 0.6 < own.loc["t2", "relative_high"]
    assert (own["verdict"] == "same").sum() >= targets - 2


def test_a_slow_server_is_named_and_a_target_that_always_was_slow_is_not():
    a, b = quiet(40)
    a[:, 9], b[:, 9] = a[:, 9] - 1, b[:, 9] - 1
    b[:, :4] += np.log(0.7)
    assert changed(judged(a, b)) == dict.fromkeys(["s0", "t0", "t1", "t2", "t3"], "slower")


@pytest.mark.parametrize(("factor", "verdict"), [(0.5, "ahead"), (2, "behind")])
def test_a_target_that_stayed_while_most_changed_did_not_change(factor, verdict):
    a, b = (logs - np.median(logs, axis=1, keepdims=True) for logs in quiet(7))
    b[:, 1:] += np.log(factor)
    assert changed(judged(a, b)) == {"t0": verdict}


def test_new_and_faster_targets_do_not_make_the_old_ones_slow():
    a, b = quiet(12)
    b[:, 4:] += 1
    table = judged(a[:, :4], b)
    assert table["verdict"].value_counts().to_dict() == {"unknown": 8, "same": 4}
    assert table.loc["t5", "reason"] == "only in B"


def test_an_interval_is_welchs_over_jobs_and_widens_with_the_number_of_targets():
    a, b = np.zeros((2, 10, 3))
    a[:, 0], b[:, 0] = np.random.default_rng(0).normal([[0], [-1]], [[0.1], [0.2]], (2, 10))
    row, test = judged(a, b).loc["t0"], stats.ttest_ind(b[:, 0], a[:, 0], equal_var=False)
    for name, level in (("alone", 0.95), ("relative", 1 - 0.05 / 6)):
        expected = np.exp(test.confidence_interval(level))
        assert [row[f"{name}_low"], row[f"{name}_high"]] == pytest.approx(expected)


def test_what_may_not_be_the_targets_own_is_only_a_lead():
    a, b = quiet(8)
    b[:, 0] -= 1
    assert "t0" in leads(judged(a, b, (SITTING, 100 + SITTING))).index
    assert "t0" in leads(judged(a, b, nodes=np.arange(8))).index
    assert changed(judged(a, b, (SITTING, SITTING + 0.1))) == {"t0": "slower"}
    assert set(judged(a[:4], b, (DAYS[:4], 300 + DAYS))["reason"]) == {"under 5 jobs"}
    assert set(judged(a[:, :2], b[:, :2])["verdict"]) == {"unknown"}
    assert "same" not in set(judged(a, b, direction="read", cached=True)["verdict"])
    assert compare_targets(visits(a, DAYS), visits(b, DAYS, system="other"), 0.1, True).empty


@pytest.mark.parametrize(
    ("hours", "spell_hours"),
    [((SITTING, 100 + SITTING), 8), ((DAYS, 300 + DAYS), 8), ((DAYS, 300 + DAYS), 72)],
)
def test_other_users_on_some_servers_are_no_change(hours, spell_hours):
    random = np.random.default_rng(0)
    sides = (loaded(random, 200, *hours, spell_hours=spell_hours) for _ in range(3))
    assert [changed(judged(*logs, hours)) for logs in sides] == [{}] * 3


@settings(max_examples=3, derandomize=True, deadline=None)
@given(st.integers(3, 12), st.integers(0, 1000), st.floats(0, 0.5))
def test_swapping_the_sides_inverts_each_ratio_and_a_jobs_own_load_changes_none(count, seed, gaps):
    random = np.random.default_rng(seed)
    a, b = (np.where(random.random(logs.shape) < gaps, np.nan, logs) for logs in quiet(count, seed))
    forth = judged(a, b)["relative"].sort_index().astype(float)
    back = judged(b + random.normal(size=(10, 1)), a)["relative"].sort_index().astype(float)
    assert list(forth) == pytest.approx(list(1 / back), nan_ok=True)


SURVEY = {"target_survey": {"clients": 4}}
HOSTILE = "<img src=x onerror=alert(1)>"


def with_target(name, change):
    def tamper(plan, events):
        for event in events[1:]:
            for layout, sample in zip(event["layouts"], event["samples"], strict=True):
                if name in layout["targets"]:
                    change(sample)

    return tamper


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A campaign `before`, and one for each thing that may come after."""
    folder, model = tmp_path_factory.mktemp("compare") / "study", {"servers": 2, "job_noise": 0.005}
    scheduler = {"idle_node_hours": 10, "account": "climate42"}
    synthetic_study(folder, experiments=SURVEY, runs=10, scheduler=scheduler)
    halved = with_target("t3", lambda sample: sample.update(seconds=2 * sample["seconds"]))
    dead = with_target("t3", lambda sample: sample.update(status=FAILED, errno=5, bytes=0))
    for seed, (campaign, own, options) in enumerate(
        [
            ("before", {}, {}),
            ("same", {}, {}),
            ("dead", {}, {"tamper": dead}),
            ("brief", {"target": 150}, {}),
            ("halved", {"kernel": HOSTILE}, {"tamper": halved}),
        ]
    ):
        scheduler["account"] = "fusion17" if campaign == "halved" else "climate42"
        edit_config(
            folder, campaign=campaign, runs=2 if campaign == "brief" else 10, scheduler=scheduler
        )
        fill(Study.open(folder), Model(**model | own), seed, hours=25, **options)
    return folder


def run(study, after, *words):
    words = ["compare", study, "--campaigns", "before", after, *words]
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


@pytest.mark.parametrize(
    ("after", "code", "words"),
    [
        ("same", 0, "B is not slower"),
        ("dead", 4, "not ruled out: t3 no longer works"),
        ("brief", 4, "not ruled out: too little is known of target_survey"),
    ],
)
def test_only_a_slowdown_that_is_ruled_out_passes(study, after, code, words):
    done = run(study, after, "--fail-on-slowdown")
    assert (done.exit_code, words in done.output) == (code, True), done.output


def test_the_flag_the_table_and_the_page(study, tmp_path):
    page, table = tmp_path / "page.html", tmp_path / "targets.csv"
    done = run(study, "halved", "--fail-on-slowdown", "--targets", table, "--page", page)
    assert done.exit_code == 3
    worst = pd.read_csv(table).iloc[0]
    assert list(worst[["name", "verdict", "server"]]) == ["t3", "slower", "s1"]
    assert worst["relative"] == pytest.approx(0.5, rel=0.02)
    # What is left without scripts and styles.
    text = re.sub(r"<(script|style).*?</\1>", "", page.read_text(), flags=re.S)
    assert "against its peers, target t3 (-50 %)" in text
    assert (HOSTILE in text, html.escape(HOSTILE) in text) == (False, True)
    assert re.findall(r'class="cell problem" title="(\w+)', text) == ["t3"]
    assert text.count(">Like its peers<") == 7
    assert "scheduler.account" in text
    assert not re.search(f"climate42|fusion17|{re.escape(str(study.parent))}", text)
