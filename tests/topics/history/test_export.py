"""`export observations`, and back. The data are SYNTHETIC."""

import csv
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from burstlab.base.errors import UserError
from burstlab.cli.export import export_observations
from burstlab.design.study import Study
from burstlab.results.catalog import columns_of
from burstlab.topics.alerts.commands import alert, quiet_probes
from burstlab.topics.history.cli import import_observations
from burstlab.topics.history.kept import kept_files
from burstlab.topics.history.store import encode, read_kept, save
from support.histories import PERFLOG, day, history, imported
from support.studies import edit_config, make_study
from support.synthetic import Model, fill, synthetic_study
from support.user_files import run_import, saved
from support.workflow import run_rules, table_of

NO_RUNS = pd.DataFrame(columns=columns_of("runs"))


def stored(study):
    rows = read_kept(study, kept_files(study, "*")).rows
    return rows.sort_values(["start", "probe", "status"], ignore_index=True).sort_index(axis=1)


def there_and_back(study, name="out.csv"):
    """Return the new study. The old one must gain nothing from its own export."""
    export_observations(Study.open(study), path := study.with_name(name))
    files = kept_files(study, "*")
    for folder in (study, copy := study.with_name("copy")):
        import_observations(folder, [path], None, False)
    assert kept_files(study, "*") == files
    return copy


def test_every_digit_and_every_text_comes_back(tmp_path):
    random, rows = np.random.default_rng(0), history(days=20, probes=2)
    texts = ["=1+1", "'=a", "+x", "@y", "007", "5.10", 'a,"b"\nc', "ü;#", "1,250", ""]
    rows = rows.replace({"probe0": "=cmd()"}).assign(
        end=rows["start"].str.replace(":00Z", ":59.123456Z"),
        status=random.choice(["ok", "ok", "at_least", "failed", "missed"], 40),
        bytes=random.integers(2**40, size=40),
        fullness=random.random(40) ** 20,
        job_radius=[f"{number:.3f}0" for number in random.uniform(1, 900, 40)],
        kernel=random.choice(texts, 40),
        **{"=remark": random.choice(texts, 40), "day": "Monday"},
    )
    rows.loc[30:, ["probe", "bytes_per_s", "bytes", "ops_per_s"]] = "stat", np.nan, np.nan, 1e4 / 3
    study = imported(tmp_path / "s", rows)
    assert set(stored(study)["bytes_per_s"].dropna()) <= set(rows["bytes_per_s"])
    copy = there_and_back(study)
    pd.testing.assert_frame_equal(stored(copy), stored(study), check_exact=True)
    cells = [cell for row in csv.reader((tmp_path / "out.csv").open(newline="")) for cell in row]
    assert not [cell for cell in cells if cell.startswith(tuple("=+-@"))]
    assert Study.open(copy).config.synthetic


def test_a_study_that_keeps_two_statuses_of_one_result_is_analysed_and_exported(tmp_path):
    study = imported(tmp_path / "s", history(days=3).assign(day="Monday"))
    failed = stored(study)[:1].assign(status="failed", bytes_per_s=np.nan)
    save(study, Study.open(study).imports, kept_files(study, "*"), encode(failed, []))
    run_rules(study, "changes", "outages")
    assert sorted(table_of(study, "observations")["status"]) == ["failed", "ok", "ok", "ok"]
    pd.testing.assert_frame_equal(stored(there_and_back(study, "out.csv.gz")), stored(study))


def test_rows_that_the_analysis_leaves_out_are_exported_and_marked(tmp_path):
    study = imported(tmp_path / "s", history(days=5).assign(processes=[2, 8, 16, 8, 8]))
    notes = [{"from": day(3), "text": "Firmware", "exclude": True}]
    edit_config(study, analysis={"year": {"rows": {"above_processes": 2}}}, notes=notes)
    there_and_back(study)
    names = pd.read_csv(tmp_path / "out.csv", keep_default_na=False)["analysed_as"]
    assert list(names) == ["", "probe0", "probe0 (16 processes)", "", "probe0"]


def test_a_study_without_observations_writes_no_file(tmp_path):
    with pytest.raises(UserError, match="has no observations"):
        export_observations(make_study(tmp_path / "s"), tmp_path / "out.csv")
    assert not (tmp_path / "out.csv").exists()


@pytest.mark.usefixtures("quick_run_files")
def test_own_probes_under_two_names_are_one_history_that_a_note_keeps_quiet(tmp_path):
    folder, daily = tmp_path / "s", {"motifs": "fpp", "clients": 2, "processes": 1}
    for name, days in (("made-up-old", (9, 8)), ("made-up-new", (6, 5))):
        where = {"path": f"/{name}", "name": name}
        synthetic_study(folder, experiments={"daily": daily}, filesystem=where)
        for days_ago in days:
            study = Study.open(folder)
            today = study.today
            study.__dict__["today"] = today - timedelta(days_ago)
            fill(study, Model(), days_ago)
    with pytest.raises(UserError, match="burstlab analyse"):
        export_observations(Study.open(folder), tmp_path / "out.csv")
    designs = Study.open(folder).designs
    note = {"from": str(today - timedelta(3)), "to": str(today), "text": "Away", "exclude": True}
    edit_config(folder, same_system={"made-up-new": ["made-up-old"]}, notes=[note])
    run_rules(folder, "analysed")
    assert Study.open(folder).designs == designs
    own = table_of(folder, "observations")
    assert (set(own["system"]), own["bytes_per_s"].count()) == ({"made-up-new"}, 8)
    assert (own["status"] == "missed").sum() == 4
    states = table_of(folder, "coverage")["state"].value_counts().to_dict()
    assert states == {"done": 4, "missed": 2, "skipped": 4}
    assert alert(Study.open(folder), record=True) == 0
    run_rules(copy := there_and_back(folder), "observations")
    pd.testing.assert_frame_equal(table_of(copy, "observations"), own)
    edit_config(folder, notes=[])
    assert quiet_probes(Study.open(folder), {"observations": own, "runs": NO_RUNS})


@pytest.mark.usefixtures("quick_run_files")
def test_own_runs_and_other_tools_results_under_a_note_are_exported(tmp_path):
    folder, daily = tmp_path / "s", {"motifs": "fpp", "clients": 2, "processes": 1}
    where = {"path": "/made-up", "name": "made-up"}
    fill(synthetic_study(folder, experiments={"daily": daily}, filesystem=where), Model())
    log = "".join(PERFLOG.format(day(number), number) for number in range(4))
    run_import("reframe", folder, saved(tmp_path, log))
    edit_config(folder, notes=[{"from": "2020-01-01", "to": day(0), "text": "A", "exclude": True}])
    run_rules(folder, "analysed")
    export_observations(Study.open(folder), tmp_path / "out.csv")
    import_observations(folder, [tmp_path / "out.csv"], None, False)
    assert not kept_files(folder, "*")
    rows = pd.read_csv(tmp_path / "out.csv", keep_default_na=False)
    assert sorted(rows["probe"]) == ["fpp_read", "fpp_write", *["reframe Ior write"] * 4]
    assert list(rows["analysed_as"] != "") == [False] * 3 + [True] * 3
    assert (rows["bytes_per_s"] > 0).all()
