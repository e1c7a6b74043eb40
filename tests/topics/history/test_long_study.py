"""Periods, series that stop, joined names and notes, through the rules and the alerts.

The histories are SYNTHETIC.
"""

import shutil

import numpy as np
import pandas as pd
import pytest

from burstlab.base.times import epoch_seconds
from burstlab.base.units import DAY_S
from burstlab.design.study import Study
from burstlab.results.notebook import Notebook
from burstlab.results.series import have_stopped
from burstlab.topics.alerts.commands import alert
from burstlab.topics.history.kept import kept_files
from support.histories import FIRST_DAY, PERFLOG, day, history, imported
from support.studies import edit_config
from support.user_files import run_import, saved
from support.workflow import findings_of, run_rules, table_of

OLD, NEW = "SYNTHETIC old", "SYNTHETIC new"


def quiet(system=NEW, days=120, **shape):
    return history(days=days, kind="skewed", scatter=0.02, **shape).assign(system=system)


def note(first, last, **more):
    return {"from": day(first), "to": day(last), "text": "Firmware", "exclude": True} | more


@pytest.fixture
def look(tmp_path, capsys):
    def look(*further_rules, **config):
        """Analyse with these keys in the config, and return the alerts' lines."""
        edit_config(tmp_path / "s", **config)
        run_rules(tmp_path / "s", "analysed", *further_rules)
        capsys.readouterr()
        code = alert(Study.open(tmp_path / "s"), record=True)
        lines = capsys.readouterr().out.replace("(Synthetic data) ", "").splitlines()
        assert code == (3 if lines else 0)
        return lines

    return look


def in_period(study, first, end):
    rows = {"since": day(first), "before": day(end)}
    run_rules(study, "changes", "outages", year={"rows": rows})
    return findings_of(study)["regression"]


def test_a_period_chooses_what_is_shown_and_all_days_are_evidence(tmp_path):
    rows = quiet(days=200, shifts=[(100, 0.6)])
    rows.loc[[40, 41, 103], "bytes_per_s"] *= 0.1
    study = imported(tmp_path / "s", rows)
    assert day(100) in in_period(study, 98, 104)["headline"]
    assert len(table_of(study, "observations")) == table_of(study, "histories")["days"][0] == 6
    assert set(table_of(study, "outages")["start"].str[:10]) == {day(103)}

    later = in_period(study, 150, 160)
    assert (later["verdict"], later["needs"]) == ("no", "")
    assert f"from {day(150)} to {day(159)}" in later["statement"]
    assert later["notes"][0].startswith("In force from before this period: probe0")
    assert table_of(study, "events").empty

    empty = in_period(study, 300, 310)
    assert f"the history runs from {day(0)} to {day(199)}" in empty["statement"]
    assert "probe" not in empty["needs"]


def test_a_renamed_system_has_stopped_until_its_names_are_joined(tmp_path, look):
    rows = quiet(OLD, days=160, shifts=[(40, 0.7), (100, 0.7)])
    rows.loc[98:99, "bytes_per_s"] = np.nan
    again = rows[90:].assign(system=NEW, bytes_per_s=rows["bytes_per_s"].round(-6))
    study = imported(tmp_path / "s", rows[:100])
    assert [line.partition(":")[0] for line in look()] == ["FAILS", "REGRESSION"]

    imported(study, again)
    told = [line for line in look("metrics") if OLD in line]
    assert [line.partition(":")[0] for line in told] == ["STOPPED"]
    assert f"after {day(97)}" in told[0] and "same_system" in told[0]
    assert "not recovered" not in str(findings_of(study)["regression"]).partition(OLD)[2]
    fall = table_of(study, "changes").query("system == @OLD").iloc[0]
    assert (fall["lasting"], fall["stopped"][:10]) == (False, day(97))
    assert set(table_of(study, "outages").query("system == @OLD")["state"]) == {"unseen"}
    metrics = [line for line in (study / "results/metrics.prom").open() if OLD in line]
    assert not [line for line in metrics if "_regression" in line or "_outage{" in line]
    assert [line[-4:] for line in metrics if "probe_stopped" in line] == ["1.0\n"]

    files = kept_files(study, "*")
    assert not [line for line in look("metrics", same_system={NEW: [OLD]}) if day(40) in line]
    changes = table_of(study, "changes")
    assert list(changes["start"].str[:10]) == [day(40), day(100)]
    assert changes["lasting"].all() and set(changes["system"]) == {NEW}
    assert len(table_of(study, "observations")) == 160
    assert OLD not in (study / "results/metrics.prom").read_text()
    assert kept_files(imported(study, rows), "*") == files


def test_telemetry_and_other_tools_results_follow_the_joined_names(tmp_path):
    study, names = tmp_path / "s", ("made-up-a", "made-up-b", "made-up-c")
    imported(study, quiet(names[0], days=3).assign(end=lambda rows: rows["start"]))
    first = int(FIRST_DAY.timestamp())
    for number, name in enumerate(names[1:]):
        times = range(first + number * DAY_S - 60, first + number * DAY_S + 61, 5)
        samples = "".join(f"{time},0.{number + 1}\n" for time in times)
        run_import(
            "telemetry", study, saved(tmp_path, f"time,fullness\n{samples}"), "--system", name
        )
        log = "".join(PERFLOG.format(day(2 * number + n), f"{number}{n}") for n in range(2))
        run_import("reframe", study, saved(tmp_path, log), "--system", name)
    edit_config(study, same_system={names[2]: list(names[:2])})
    run_rules(study, "observations")
    rows = table_of(study, "observations")
    assert set(rows["system"]) == {names[2]}
    assert list(rows.query("probe == 'probe0'")["fullness"].fillna(0)) == pytest.approx(
        [0.1, 0.2, 0]
    )
    assert (rows["probe"] == "reframe Ior write").sum() == 4


def test_the_first_look_tells_only_that_a_series_has_stopped(tmp_path, look):
    old = quiet(OLD, days=100, shifts=[(40, 0.7)])
    old.loc[97:, "bytes_per_s"] *= 0.1
    study = imported(tmp_path / "s", pd.concat([old, quiet()]))
    assert [line.partition(":")[0] for line in look()] == ["STOPPED"]
    finding = findings_of(study)["regression"]
    assert (finding["severity"], finding["headline"][-18:]) == ("watch", "the series stopped")
    assert alert(Study.open(study), record=True) == 0
    in_period(study, 0, 50)
    assert not table_of(study, "histories")["stopped"].any()


@pytest.mark.parametrize(
    ("days", "status", "notes", "stopped"),
    [
        (range(100), "ok", [], True),
        (range(110), "ok", [], False),
        (range(0, 100, 30), "ok", [], False),
        (range(120), "failed", [], False),
        (range(100), "ok", [note(100, 109), note(105, 112)], False),
        (range(100), "ok", [note(100, 102), note(100, 102)], True),
        (range(100), "ok", [note(100, 200)], False),
        (range(100), "ok", [note(100, 200, systems=[NEW])], True),
        (range(100), "ok", [note(100, 200, exclude=False)], True),
    ],
)
def test_what_has_stopped(days, status, notes, stopped):
    rows = quiet().assign(status="ok")
    rows = pd.concat([rows, rows.loc[days].assign(system=OLD, status=status)])
    rows["start"] = epoch_seconds(rows["start"])
    expected = {(OLD,)} if stopped else set()
    assert have_stopped(rows, ["system"], Notebook.of(notes, "UTC")) == expected


def test_a_notes_days_are_those_of_the_studys_zone():
    midnight = epoch_seconds(pd.Series([f"{day(1)}T00:00:00Z"]))[0]
    starts = midnight + 8 * 3600 + np.array([-1, 0, DAY_S - 1, DAY_S, -8 * 3600])
    rows = pd.DataFrame({"system": NEW, "start": starts, "end": np.nan, "day": None})
    rows.loc[4, "day"] = day(1)  # A missed day stands at midnight in UTC.
    notebook = Notebook.of([note(1, 1)], "America/Los_Angeles")
    assert list(notebook.leaving_out(rows)) == [0, 1, 1, 0, 1]


def test_a_bad_week_that_is_left_out_gives_no_event_and_no_alert(tmp_path, look):
    rows = pd.concat([quiet(OLD, days=200), quiet(days=200)])
    rows.loc[rows.index.isin(range(180, 187)), "bytes_per_s"] *= ([0.2] * 6 + [np.nan]) * 2
    study = imported(tmp_path / "s", rows)
    lines = look(notes=[note(180, 186, systems=[NEW]), note(181, 181, text="Rain", exclude=False)])
    assert lines and all(OLD in line and f"Rain ({day(181)})" in line for line in lines)
    assert set(table_of(study, "outages")["system"]) == {OLD}
    assert table_of(study, "noted_observations").to_numpy().tolist() == [[1, NEW, 7]]
    judged = table_of(study, "histories").set_index("system").loc[NEW]
    assert list(judged[["verdict", "failed", "days_without"]]) == ["no", 0, 0]

    shutil.rmtree(study / "measurements/_alerts")
    assert look(notes=[note(180, 186)]) == []
    assert table_of(study, "events").empty and table_of(study, "outages").empty


def test_a_fall_that_begins_in_the_days_left_out_is_found_and_told_once(tmp_path, look):
    rows = quiet(days=140, shifts=[(82, 0.7)])
    study = imported(tmp_path / "s", rows[:95])
    (line,) = look()
    assert f"since {day(82)}." in line
    imported(study, rows)
    assert look(notes=[note(80, 104)]) == []
    (event,) = table_of(study, "events").itertuples()
    assert (event.earliest[:10], event.start[:10], event.in_force) == (day(80), day(105), 1)
    assert event.notes == f"Firmware ({day(80)} to {day(104)}, left out)"
    assert f"between {day(80)} and {day(105)}" in findings_of(study)["regression"]["headline"]
    shutil.rmtree(study / "measurements/_alerts")
    (line,) = look()
    assert f"since {day(105)}, or as early as {day(80)}" in line and event.notes in line


def test_an_outage_that_was_told_and_is_then_left_out_is_not_told_as_over(tmp_path, look):
    rows = quiet(days=60)
    rows.loc[57:, "bytes_per_s"] *= 0.1
    imported(tmp_path / "s", rows)
    assert look()[0].startswith("SLOW NOW")
    assert look(notes=[note(57, 70)]) == []
