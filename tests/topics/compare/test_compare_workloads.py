"""`compare` on SYNTHETIC studies that have only workloads, or only other tools' results."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from burstlab.base.errors import UserError
from burstlab.base.units import DAY_S
from burstlab.cli.main import app
from burstlab.design.creation import create_bare
from burstlab.design.study import Study
from burstlab.topics.tools.kept import FOLDER
from burstlab.topics.tools.result import Result
from burstlab.topics.tools.store import encode
from support import workload_runs
from support.studies import edit_config, make_study

NEW_YEAR = 1_704_067_200


def run(*words):
    return CliRunner().invoke(app, ["compare", *map(str, words)], catch_exceptions=False)


def effects(tmp_path, *words):
    done = run(*words, "--fail-on-slowdown", "--output", tmp_path / "effects.csv")
    return done, pd.read_csv(tmp_path / "effects.csv")


def imported(folder, days, stat=9000, write=1e9, dated=True, tool="io500", **written):
    """A job on each of these days, with a metadata phase and a data phase."""
    if not folder.exists():
        create_bare(folder, "fs")
    results, random = [], np.random.default_rng(days[0])
    for day in days:
        job = {"job": f"j{day}", "mark": day, "nodes": 2, "processes": 8, "cached": False}
        job["start"], load = NEW_YEAR + day * DAY_S if dated else None, random.lognormal(0, 0.01)
        results.append(Result(1, "easy", "stat", {}, ops_per_s=stat * load, **job))
        rates = {"bytes_per_s": write * load, "ops_per_s": 1000}
        results.append(Result(1, "easy", "write", {}, **rates, **job | written))
    rows = [result.as_row(Path(), tool) | {"system": "fs"} for result in results]
    name = f"{len(FOLDER.files(folder)) + 1:06d}-{tool}.jsonl.gz"
    FOLDER.add(folder, name, encode(tool, [], rows))
    return folder


BEFORE, AFTER = range(0, 20, 2), range(40, 60, 2)


def test_metadata_goes_by_operations_and_data_by_bandwidth(tmp_path):
    a, b = imported(tmp_path / "a", BEFORE), imported(tmp_path / "b", AFTER, stat=4500, write=2e9)
    done, table = effects(tmp_path, a, b, "--page", tmp_path / "page.html")
    rows = table[table["level"] == "experiment"].set_index("direction")
    assert (done.exit_code, rows["verdict"].to_dict()) == (3, {"stat": "slower", "write": "faster"})
    assert list(rows["ratio"]) == pytest.approx([0.5, 2], rel=0.02)
    assert rows.loc["stat", "ops_per_s_a"] == pytest.approx(9000, rel=0.02)
    assert list(rows["bytes_per_s_a"].isna()) == [True, False]
    assert "B is slower: io500 easy (stat) (-50 %)" in done.output
    assert " op/s<" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize("unlike", [{"cached": True}, {"processes": 16}, {"failed": True}])
def test_unlike_or_failed_results_are_not_compared_and_do_not_pass(tmp_path, unlike):
    a, b = imported(tmp_path / "a", BEFORE), imported(tmp_path / "b", AFTER, write=1e8, **unlike)
    done, table = effects(tmp_path, a, b)
    assert table.loc[table["direction"] == "write", "ratio"].isna().all()
    assert (done.exit_code, "B has no result for 1 setting of A" in done.output) == (4, True)


def test_two_tools_are_never_held_against_each_other(tmp_path):
    a, b = imported(tmp_path / "a", BEFORE), imported(tmp_path / "b", AFTER, tool="fio")
    with pytest.raises(UserError, match="no setting in common"):
        run(a, b)


def test_results_without_a_time_are_one_sitting(tmp_path):
    a = imported(tmp_path / "a", BEFORE, dated=False)
    b = imported(tmp_path / "b", AFTER, write=0.8e9, dated=False)
    done, table = effects(tmp_path, a, b)
    assert (done.exit_code, set(table["verdict"])) == (4, {"unknown"})
    assert "10 jobs, undated" in done.output


def test_one_study_is_split_at_a_day_and_a_copy_adds_no_jobs(tmp_path):
    study = imported(tmp_path / "study", BEFORE)
    copy = shutil.copytree(study, tmp_path / "copy")
    imported(study, AFTER, write=0.5e9)
    for words in ([study, "--split", "2024-02-01"], [copy, study]):
        done, table = effects(tmp_path, *words)
        row = table[table["direction"] == "write"].iloc[0]
        assert [done.exit_code, *row[["verdict", "jobs_a", "jobs_b"]]] == [3, "slower", 10, 10]
    for words, message in (
        ([study, "--split", "2023-01-01"], "no usable results before 2023-01-01"),
        ([study, "--split", "1/2/24"], "write it like"),
        ([study, copy, "--split", "2024-02-01"], "name no second"),
        ([study, "--campaigns", "x", "y"], "no usable runs"),
    ):
        with pytest.raises(UserError, match=message):
            run(*words)


def test_our_own_workloads_and_their_targets(tmp_path, monkeypatch):
    workloads = {
        "stream": {"operation": "write", "processes": 2, "file_size": "64MiB"},
        "meta": {"operation": "create", "files_per_process": 100},
    }
    clients = {"nodes": 4, "processes_per_node": 2}
    folder, site = tmp_path / "study", workload_runs.site_of(8)
    make_study(folder, workloads=workloads, experiments={}, clients=clients, runs=6, rounds=1)
    for campaign, slow in (("before", {}), ("after", {"OST0002": 0.3})):
        edit_config(folder, campaign=campaign)
        workload_runs.add_runs(Study.open(folder), site, slow)
        monkeypatch.setattr(workload_runs, "START", workload_runs.START + 1800)
    words = "--campaigns", "before", "after", "--targets", tmp_path / "targets.csv"
    done, table = effects(tmp_path, folder, *words)
    rows = table[table["level"] == "experiment"].set_index("experiment")
    assert rows["verdict"].to_dict() == {"meta": "same", "stream": "slower"}
    assert list(rows["unit"]) == ["operations/s", "bytes/s"]
    targets = pd.read_csv(tmp_path / "targets.csv").set_index("name")
    assert targets["verdict"][targets["verdict"] != "same"].to_dict() == {"OST0002": "slower"}
    assert targets.loc["OST0002", "bytes_per_s_b"] == pytest.approx(0.3e8, rel=0.05)
    assert done.exit_code == 3
