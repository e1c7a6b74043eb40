"""Workloads and other tools' results in a study's history. All of them are synthetic."""

import numpy as np
import pandas as pd
import pytest

from burstlab.results.catalog import columns_of
from burstlab.topics.history.workload_probes import as_observations
from support.user_files import run_import, saved
from support.workflow import findings_of, run_rules, table_of

PERFLOG = "{}Z|reframe 3.12.0|{} on s:p using e|jobid={}|{}={:.1f}|ref=0 (l=0, u=0)|{}\n"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Creates fall by 30 % on day 30, and to a tenth on the last three. Writes are steady, though
    from day 30 they come from one node and not eight."""
    folder, random, lines = tmp_path_factory.mktemp("history"), np.random.default_rng(0), []
    for day in range(60):
        time = (pd.Timestamp("2026-03-01T02:00") + pd.Timedelta(days=day)).isoformat()
        creates = 20_000 * (1 if day < 30 else 0.7 if day < 57 else 0.07) * random.normal(1, 0.02)
        writes, test = (4000, "Ior %nodes=8") if day < 30 else (500, "Ior %nodes=1")
        lines.append(PERFLOG.format(time, "Md", day, "file_create", creates, "ops/s"))
        lines.append(PERFLOG.format(time, test, day, "write", random.normal(writes, 5), "MiB/s"))
    run_import("reframe", folder / "study", saved(folder, "".join(lines)), "--system", "SYNTH")
    run_rules(folder / "study", "changes", "outages")
    return folder / "study"


def test_a_fall_of_metadata_is_in_operations_and_a_new_setting_is_none(study):
    (fall,) = table_of(study, "changes").to_dict("records")
    assert (fall["probe"], fall["start"][:10]) == ("reframe Md create", "2026-03-31")
    assert (fall["ops_per_s_before"], fall["ratio"]) == pytest.approx((20_000, 0.7), rel=0.03)
    assert np.isnan(fall["bytes_per_s_before"])
    statement = findings_of(study)["regression"]["statement"]
    assert statement.startswith("The operation rate of reframe Md create on SYNTH fell")
    histories = table_of(study, "histories").set_index("probe")
    assert histories["mean_bytes_per_s"].notna().to_dict() == {
        "reframe Ior write": True,
        "reframe Ior write (nodes=1)": True,
        "reframe Md create": False,
    }
    assert histories["failed"].sum() == 0


def test_so_is_its_outage(study):
    outages = table_of(study, "outages")
    (outage,) = outages[outages["kind"] == "probe"].to_dict("records")
    assert outage["usual_ops_per_s"] == pytest.approx(14_000, rel=0.05)
    assert outages["bytes_per_s"].isna().all()
    summary = outages["summary"].dropna().iloc[0]
    assert "operations/s against 1" in summary
    assert "B/s" not in summary


def test_such_a_history_can_be_imported_elsewhere(study, tmp_path):
    run_import("observations", tmp_path, study / "results/tables/observations.csv")
    run_rules(tmp_path, "observations")
    columns = ["probe", "status", "bytes_per_s", "ops_per_s"]
    there, here = (table_of(folder, "observations")[columns] for folder in (study, tmp_path))
    pd.testing.assert_frame_equal(there, here)


def test_a_job_is_one_observation_of_all_that_it_moved():
    def phase(day, seconds, status="ok", setting="processes=8", cached=False):
        start, rate = f"2026-03-0{day}T02:00:00Z", 100 / seconds if status != "failed" else None
        return "fs", "stream", "write", setting, str(day), start, seconds, rate, cached, status

    phases = [phase(1, 1), phase(1, 9), phase(1, 0.1, cached=True), phase(2, 1, "failed")]
    phases += [phase(3, 2), phase(3, 1, setting="processes=1")]
    columns = "system workload operation setting job start seconds bytes_per_s cached status"
    results = pd.DataFrame(phases, columns=columns.split()).assign(source="burstlab")
    rows = as_observations(results, pd.DataFrame(columns=columns_of("provenance")))
    assert list(rows["status"]) == ["ok", "failed", "ok"]
    assert list(rows["bytes_per_s"].dropna()) == [20, 50]
    assert set(rows["probe"]) == {"workload stream write"}
