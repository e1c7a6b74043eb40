"""What notes leave out, and where they show, in SYNTHETIC studies."""

import json
from datetime import date, timedelta

import pandas as pd
import pytest

from burstlab.base.errors import UserError
from burstlab.cli.plan import show_plan
from burstlab.cli.status import show_status
from burstlab.design.study import Study
from burstlab.ledger.inventory import Inventory
from burstlab.overview.trend import line_of
from burstlab.plotting.canvas import arrange
from burstlab.plotting.dates import NOTE, add_notes
from burstlab.plotting.style import styled
from burstlab.results.marks import marks_of
from burstlab.topics.compare.load import read_side
from burstlab.topics.history.figures import year_heat_map
from burstlab.topics.iostat.figures import device_throughput
from burstlab.topics.notes.systems_named import check_systems
from support.browser import chromium, opened
from support.histories import day, history, imported
from support.iostat import START, add, analysed, recording
from support.overlaps import flaws_of
from support.pair_tables import import_table, pair_table, slowed
from support.reports import report_without_figures
from support.studies import edit_config, make_study, measurements
from support.synthetic import Model, fill, synthetic_study
from support.workflow import findings_of, run_rules, table_of
from support.workload_runs import add_runs, site_of

HOSTILE = "</script><img src=x onerror=alert(1)> $x^{$"


def out(first, last=None, **more):
    return {"from": first, "to": last or first, "text": "Rebuild", "exclude": True} | more


def test_runs_that_a_note_leaves_out_reach_no_analysis(tmp_path):
    pairs = slowed(pair_table(jobs=6, hours=24), "target == 't3' and run > 3", 0.6)
    pairs.loc[pairs.eval("target == 't5' and run > 3"), "status"] = "failed"
    import_table(whole := tmp_path / "whole/s", pairs)
    import_table(half := tmp_path / "half/s", pairs.query("run <= 3"))
    kept = measurements(whole)
    edit_config(whole, notes=[out("2026-01-08", "2026-01-10")])
    for study in (whole, half):
        run_rules(
            study, "instances", "components", "coverage", *(["notes"] if study == whole else [])
        )
    for name in ("instances", "components", "suspects", "failures"):
        pd.testing.assert_frame_equal(table_of(whole, name), table_of(half, name))
    assert table_of(whole, "notes")["runs_left_out"].tolist() == [3]
    assert table_of(whole, "left_out")["reason"].tolist() == ["3 runs left out by a note"]
    side = read_side(Study.open(whole))
    assert side.instances["job"].nunique() == 3
    assert side.notes == [
        "notes leave out 3 runs",
        "note of 2026-01-08 to 2026-01-10 (left out): Rebuild",
    ]
    assert measurements(whole) == kept


def test_a_study_that_is_wholly_left_out_says_so(tmp_path):
    import_table(tmp_path, pair_table(jobs=3))
    edit_config(tmp_path, notes=[out("2026-01-01", "2026-02-01")])
    page = report_without_figures(tmp_path).read_text()
    assert "Notes leave out every measurement (3 runs)" in page
    assert "Nothing has been measured" not in page
    with pytest.raises(UserError, match=r"notes leave out all that .* \(3 runs\)"):
        read_side(Study.open(tmp_path))


def test_a_verdict_says_what_it_does_not_rest_on(tmp_path, blank_figures):
    workloads = {"w": {"operation": "write", "file_size": "64MiB"}}
    asked = {"workloads": workloads, "acceptance": [{"workload": "w", "bandwidth": "1MB/s"}]}
    add_runs(make_study(tmp_path, experiments={}, runs=9, **asked), site_of(4))
    edit_config(tmp_path, notes=[out("2026-05-28", text=HOSTILE)], analysis={"timezone": "UTC"})
    run_rules(tmp_path, "acceptance_page")
    assert table_of(tmp_path, "acceptance")["jobs"].tolist() == [6]
    sentence = "Notes in the config leave 3 runs out of this verdict."
    assert findings_of(tmp_path)["acceptance"]["statement"].endswith(sentence)
    page = (tmp_path / "results/acceptance.html").read_text()
    assert sentence in page and "&lt;/script&gt;&lt;img src=x" in page


def test_a_day_that_is_left_out_was_not_missed(tmp_path, quick_run_files):
    synthetic_study(tmp_path, experiments={"daily": {"motifs": ["fpp"]}})
    for number in range(3):
        study = Study.open(tmp_path)
        study.__dict__["today"] = date(2023, 11, 14) + timedelta(number)
        fill(study, Model(), tamper=_a_day_later if number else lambda *_: None)
    edit_config(tmp_path, notes=[out("2023-11-15")])
    run_rules(tmp_path, "daily")
    assert table_of(tmp_path, "daily")["day"].unique()[:2].tolist() == ["2023-11-14", "2023-11-16"]


def _a_day_later(_, events):
    for event in events:
        for sample in event.get("samples", ()):
            sample["start"] += 86400


@pytest.fixture(scope="module")
def two_systems(tmp_path_factory):
    rows = [history(days=60).assign(system=name) for name in ("SYNTHETIC a", "SYNTHETIC old")]
    return imported(tmp_path_factory.mktemp("notes") / "s", pd.concat(rows))


def remarks_on(folder, systems, same_system):
    edit_config(folder, notes=[out(day(3), systems=systems)], same_system=same_system)
    return check_systems(Study.open(folder), Inventory([], {}, []))


def test_names_are_held_against_what_the_study_has(two_systems):
    assert (
        remarks_on(two_systems, ["SYNTHETIC old", "b", "SYNTHETIC a"], {"b": ["SYNTHETIC old"]})
        == []
    )
    assert (
        "no file system next b"
        in remarks_on(two_systems, [], {"b": ["SYNTHETIC old", "next b"]})[0]
    )
    with pytest.raises(
        UserError, match=r"line \d+: the note is about b, .*SYNTHETIC a, SYNTHETIC old"
    ):
        remarks_on(two_systems, ["b"], {})
    with pytest.raises(UserError, match="has no file system olb b; it has"):
        remarks_on(two_systems, [], {"b": ["olb b"]})


@pytest.mark.parametrize("show", [show_plan, show_status])
def test_plan_and_status_warn_of_a_wrong_name(tmp_path, capsys, show):
    make_study(tmp_path, notes=[out(day(3), systems=["scrach"])])
    show(Study.open(tmp_path))
    assert " ".join(capsys.readouterr().err.split()).count("the note is about scrach") == 1


def test_a_note_changes_the_recipes_of_only_the_figures_over_time(two_systems):
    def recipes(text):
        edit_config(two_systems, notes=[{"from": day(3), "text": text}], same_system={})
        run_rules(two_systems)
        return set(two_systems.glob("work/recipes/figure-*"))

    first = recipes("One")
    changed = recipes("Two") - first
    modules = {json.loads(path.read_text())["settings"]["module"] for path in changed}
    over_time = "shifts heat_map excerpts regions scatter correlation_times"
    assert {module.rpartition(".year_")[2] for module in modules} == {*over_time.split()}


def test_many_long_notes_stay_legible_and_on_their_own_system():
    rows = pd.concat([history(days=90).assign(system=name) for name in "ab"], ignore_index=True)
    rows = rows.assign(fraction_of_peak=0.5)
    notes = [{"from": day(n), "text": HOSTILE + "x" * 500, "systems": ["b"]} for n in range(-9, 99)]
    with styled(3.33, {}):
        figure = year_heat_map.draw(rows)
        add_notes(figure, marks_of(notes, "UTC"), "a")
        arrange(figure, 100)
        assert flaws_of(figure) == []
    a, b = (
        [patch for patch in axes.patches if patch.get_gid() == NOTE] for axes in figure.axes[:2]
    )
    assert (len(a), len(b)) == (0, 90)
    assert "And 84 more in notes.csv" in figure.texts[1].get_text()


def test_iostat_is_not_said_to_be_left_out(tmp_path):
    add(study := tmp_path / "s", recording([5, 7]))
    tables = analysed(study)
    with styled(7, {}):
        figure = device_throughput.draw(tables["device_throughput"], tables["device_summary"])
        add_notes(figure, marks_of([out(str(START.date()))], "UTC"), "s")
    assert figure.texts[1].get_text().endswith(f"Note 1, {START.date()}: Rebuild")


def test_the_overviews_line_has_the_notes_that_meet_it():
    marks = marks_of([out(day(-9)), out(day(0), day(30))], "UTC")
    ((left, width, is_out),) = line_of(history(days=61), marks).bands
    assert (left, width, is_out) == (3, pytest.approx(108.8, abs=0.1), True)


@pytest.mark.slow
def test_the_reports_plots_show_each_systems_notes(two_systems):
    notes = [
        out(day(3), day(9), text=HOSTILE, systems=["SYNTHETIC old"]),
        {"from": day(40), "text": "All"},
    ]
    edit_config(two_systems, notes=notes, same_system={"b": ["SYNTHETIC old"]})
    with chromium() as browser, opened(browser, report_without_figures(two_systems)) as page:
        assert "Notes leave 7 observations out of this analysis" in page.inner_text("header")
        assert HOSTILE in page.inner_text("#notes")
        for plot, numbers in zip(
            page.locator("#history .plot").all(), (["2"], ["1", "2"]), strict=True
        ):
            plot.scroll_into_view_if_needed()
            plot.locator(".annotation").first.wait_for()
            assert plot.locator(".annotation-text").all_text_contents() == numbers
        plot.locator(".annotation rect").first.hover(force=True)
        assert "<img src=x" in page.locator(".hovertext").text_content()
