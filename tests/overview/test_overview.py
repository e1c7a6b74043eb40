"""`overview`, on SYNTHETIC studies: nothing looks healthy without fresh evidence."""

import json
import shutil
import time

import pandas as pd
import pytest
from typer.testing import CliRunner

from burstlab.base.errors import UserError
from burstlab.base.units import DAY_S, format_time
from burstlab.cli.main import app
from burstlab.design.study import Study
from burstlab.overview import command
from burstlab.overview.rows import State, rows_of
from burstlab.overview.trend import line_of
from burstlab.results.catalog import columns_of, table_in
from burstlab.results.tables import write_table
from burstlab.topics.alerts import analysed
from burstlab.topics.alerts.freshness import basis
from support.browser import chromium, opened
from support.quick_run_files import without_hdf5
from support.studies import edit_config
from support.synthetic import Model, fill, synthetic_study
from support.workflow import run_rules

pytestmark = pytest.mark.usefixtures("quick_run_files")

ENDED = 1.7e9 + 6 * DAY_S
HOSTILE = "<img src=x onerror=alert(1)>"
SUSPECT = {"kind": "target", "name": HOSTILE, "problem": "slow", "effect": -0.3, "severity": "act"}
PROBE = {"system": "SYNTHETIC", "probe": "ior", "days": 90, "recent_days": 0, "verdict": "unknown"}
FALL = {"system": "SYNTHETIC", "probe": "ior", "start": "2023-11-01T00:00:00Z", "ratio": 0.65}
FALL |= {"regression": True, "lasting": True}
OVER = FALL | {"lasting": False, "undone": "2023-11-15T00:00:00Z"}
STOPPED = {"stopped": True, "last_result": "2023-11-15T00:00:00Z"}


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("overview") / "healthy"
    experiments = {"target_survey": {"clients": 4, "processes": [1, 4]}}
    with without_hdf5():
        fill(synthetic_study(folder, experiments=experiments), Model(servers=2), hours=25)
        run_rules(folder, "analysed", "metrics")
    return folder


@pytest.fixture
def study(healthy, tmp_path):
    return shutil.copytree(healthy, tmp_path / "scratch")


def with_rows(study, **tables):
    """Put rows into the results, as if the analysis had found them."""
    for name, rows in tables.items():
        write_table(table_in(study, name), pd.DataFrame(rows, columns=columns_of(name)))
    watched = [table_in(study, name) for name in analysed.Analysed.load(study).tables]
    record, made_from = study / "results/analysed.json", basis(Study.open(study))
    analysed.run(watched, study / "work/inventory.json", record, made_from)


def rows(study, days=1, patience_s=None):
    return [row for row, _ in command.read_study(study, ENDED + days * DAY_S, patience_s)]


def test_an_all_clear_lasts_only_while_its_data_is_fresh(healthy):
    (row,) = rows(healthy)
    assert (row.state, row.suspects, row.stale) == (State.FINE, [], False)
    assert len(row.line.points) == 6
    for days, patience_s in ((40, None), (2, DAY_S), (-30, None)):
        assert [row.state for row in rows(healthy, days, patience_s)] == [State.STALE]


def test_days_that_a_note_leaves_out_do_not_make_data_stale(study):
    days = {"from": format_time(ENDED + 2 * DAY_S)[:10], "to": format_time(ENDED + 30 * DAY_S)[:10]}
    edit_config(study, notes=[days | {"text": "Rebuilt", "exclude": True}])
    with_rows(study)
    assert [rows(study, days)[0].state for days in (40, 70)] == [State.FINE, State.STALE]


def measure_more(study):
    fill(Study.open(study), Model(servers=2))


def unfinish(study):
    path = study / "results/findings.json"
    findings = json.loads(path.read_text())
    findings["slow_components"] |= {"severity": "info", "headline": "Too few jobs"}
    path.write_text(json.dumps(findings))


@pytest.mark.parametrize(
    ("damage", "state", "words"),
    [
        (lambda study: shutil.rmtree(study / "results"), State.UNANALYSED, "no results"),
        (lambda study: (study / "results/findings.json").unlink(), State.UNANALYSED, "not finish"),
        (lambda study: table_in(study, "suspects").write_text("x"), State.UNANALYSED, "suspects"),
        (lambda study: edit_config(study, campaign="next"), State.UNANALYSED, "campaign"),
        (
            lambda study: (edit_config(study, runs=7), measure_more(study)),
            State.UNANALYSED,
            "since",
        ),
        (
            lambda study: (study / "results/findings.json").write_text("{"),
            State.UNREADABLE,
            "damaged",
        ),
        (lambda study: table_in(study, "coverage").write_text(""), State.UNREADABLE, "damaged"),
        (lambda study: (study / "config.yaml").write_text("runs: ["), State.UNREADABLE, "config"),
        (shutil.rmtree, State.UNREADABLE, "no config.yaml"),
        (unfinish, State.UNSETTLED, "Too few jobs"),
    ],
)
def test_what_is_not_known_never_looks_healthy(study, damage, state, words):
    damage(study)
    (row,) = rows(study)
    assert (row.state, words in row.reasons[0]) == (state, True), row.reasons


@pytest.mark.parametrize(
    ("tables", "state", "trend"),
    [
        ({"suspects": [SUSPECT]}, State.PROBLEM, "Not known"),
        ({"suspects": [SUSPECT | {"severity": "watch"}]}, State.WATCH, "Not known"),
        ({"coverage": [{"state": "failed"}]}, State.WATCH, "Not known"),
        ({"histories": [PROBE], "changes": [FALL]}, State.PROBLEM, "Down 35 %"),
        ({"histories": [PROBE], "changes": [OVER]}, State.FINE, "Recovered"),
        (
            {"histories": [PROBE | STOPPED], "changes": [FALL | {"lasting": False}]},
            State.FINE,
            "Stopped",
        ),
        (
            {
                "histories": [
                    PROBE | {"recent_days": 3, "recent_ratio": 0.7, "recent_start": FALL["start"]}
                ]
            },
            State.WATCH,
            "May be falling",
        ),
        (
            {
                "outages": [
                    {"outage": 1, "system": "SYNTHETIC", "state": "open", "side_effect": False}
                ]
            },
            State.PROBLEM,
            "Not known",
        ),
    ],
)
def test_states_and_trends(study, tables, state, trend):
    with_rows(study, **tables)
    (row,) = rows_of(Study.open(study), ENDED, None)
    assert (row.state, row.trend.word) == (state, trend)


def test_each_imported_system_has_its_own_state_and_age(study):
    def result(system, days):
        return {"system": system, "probe": "ior", "start": format_time(ENDED - days * DAY_S)}

    ages = {"home": 1, "old": 400, "work": 1}
    histories = [
        PROBE | {"system": name, "verdict": "no", "last_result": result(name, days)["start"]}
        for name, days in ages.items()
    ]
    observations = [result(*own) | {"bytes_per_s": 1e9} for own in ages.items()]
    # A probe that is tried and fails does not make its data fresh.
    observations.append(result("old", 0))
    with_rows(
        study, observations=observations, histories=histories, changes=[FALL | {"system": "work"}]
    )
    assert {row.system: row.state.name for row in rows(study)} == {
        **{"home": "FINE", "old": "STALE", "work": "PROBLEM", "SYNTHETIC": "FINE"}
    }


def test_a_probe_that_comes_later_is_no_change_in_the_line():
    results = [("slow", format_time(day * DAY_S), 1.0) for day in range(9)]
    results += [("fast", format_time(day * DAY_S), 50.0) for day in range(5, 9)]
    line = line_of(pd.DataFrame(results, columns=["probe", "start", "bytes_per_s"]))
    assert {y for _, y in line.points} == {line.usual_y}


def test_a_study_that_hangs_becomes_a_row(study, monkeypatch):
    monkeypatch.setenv("BURSTLAB_PATIENCE", "1s")
    with monkeypatch.context() as patch:
        patch.setattr("burstlab.machine.filesystems.hung._hung_at", -1e9)
        patch.setattr(Study, "open", lambda folder: time.sleep(60))
        (row,) = rows(study)
    assert (row.state, "has not answered" in row.reasons[0]) == (State.UNREADABLE, True)


def test_the_page(study, healthy, tmp_path):
    with_rows(study, suspects=[SUSPECT])
    (broken := tmp_path / "other" / "scratch").mkdir(parents=True)
    (broken / "config.yaml").write_text("hunter2: 1")
    page = tmp_path / "all.html"
    words = ["overview", healthy, broken, study, study, "--output", page]
    done = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert (done.exit_code, "hunter2" in done.output) == (0, True)
    with chromium() as browser, opened(browser, page) as shown:
        states = shown.locator("#systems tbody td:nth-child(2) > .badge").all_inner_texts()
        assert states == ["Problem", "Unreadable", "Stale"]
        assert "other/scratch" in shown.inner_text("#systems")
        assert HOSTILE in shown.inner_text("#suspects")
        assert shown.is_hidden("#outdated")
        shown.clock.set_fixed_time(time.time() + 3 * DAY_S)
        shown.reload()
        assert shown.is_visible("#outdated")
    assert "hunter2" not in page.read_text()


def test_mistakes(study, tmp_path):
    for output, stale_after, words in (
        (study / "config.yaml", None, "keeps"),
        (study / "measurements/x.html", None, "keeps"),
        (tmp_path, None, "is a folder"),
        (study / "config.yaml/x.html", None, "cannot write"),
        (tmp_path / "x.html", "3", "not a duration"),
        (tmp_path / "x.html", "0", "cannot be 0"),
    ):
        with pytest.raises(UserError, match=words):
            command.overview([str(study)], output, stale_after)
