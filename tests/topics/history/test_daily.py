"""The daily probes, for real."""

import contextlib
import os
import threading
import time
from datetime import date, timedelta

import pandas as pd
import pytest

from burstlab.design.study import Study
from support.mounts import own_disk
from support.studies import (
    burstlab,
    jobs_started,
    make_study,
    measurements,
    pairs_of,
    probe,
    probe_files,
    run_files,
    until,
    with_fault,
)
from support.synthetic import Model, fill, synthetic_study
from support.workflow import findings_of, run_rules

pytestmark = pytest.mark.slow

PROBES = {
    *(f"{motif}_{way}" for motif in ("shared", "fpp", "hacc") for way in ("read", "write")),
    *("vpic_write", "bdcats_read"),
}
SMALL = {"burst_size": "1M", "small_transfer": "64K"}


def table(folder, name):
    return pd.read_csv(folder / f"results/tables/{name}.csv")


def days_ago(study, days):
    study = Study.open(study.folder)
    study.__dict__["today"] = study.today - timedelta(days)
    return study


def test_the_daily_preset(container, tmp_path):
    burstlab("init", tmp_path, "--preset", "daily")
    began = date.today()
    burstlab("run", tmp_path)
    rows = table(tmp_path, "observations").dropna(subset="bytes_per_s")
    assert set(rows["probe"].str.removesuffix("_cached")) == PROBES
    assert rows["bytes"].between(512 * 2**20 - 200, 512 * 2**20).all()
    assert rows["fullness"].between(0, 1).all() and rows["kernel"].notna().all()
    assert probe_files(tmp_path) == []
    kept = measurements(tmp_path)
    burstlab("run", tmp_path)
    assert (measurements(tmp_path), jobs_started(tmp_path)) == (kept, 1) or date.today() > began
    assert "How did performance change" in (tmp_path / "results/report.html").read_text()


def test_without_parallel_hdf5_those_probes_are_skipped_with_the_reason(tmp_path):
    study = make_study(tmp_path, experiments={"daily": SMALL})
    assert probe(study) == ""
    (run,) = run_files(study)
    assert run.header.complete and len(run.tables["instances"]["instance"]) == 6
    assert {skipped["reason"] for skipped in run.provenance["skipped"]} == {
        "h5py has no parallel HDF5 outside the container"
    }
    calls = pairs_of(study).groupby("setting")["calls"].first()
    assert (calls["motif=fpp"], calls["motif=hacc"]) == (16, 9)


def test_missed_and_failed_days_are_shown_as_such(tmp_path):
    config = {"experiments": {"daily": {**SMALL, "motifs": "fpp", "directions": "write"}}}
    study = make_study(tmp_path, **config)
    assert probe(days_ago(study, 4)) == ""
    failing = make_study(tmp_path, **config, launch=with_fault("error", "pwrite", "ENOSPC", 0, 1))
    assert "No space left" in probe(days_ago(failing, 2))
    make_study(tmp_path, **config)
    burstlab("run", tmp_path)

    rows = table(tmp_path, "daily")
    assert list(rows["status"]) == ["ok", "missed", "failed", "missed", "ok"]
    assert rows["day"].iloc[0] == str(days_ago(study, 4).today)
    assert list(rows["bytes_per_s"].notna()) == [True, False, False, False, True]
    assert sorted(table(tmp_path, "observations")["status"]) == sorted(rows["status"])
    status = burstlab("status", tmp_path).stdout
    assert "Missed: daily run" in status and "No space left" in status
    assert "No daily probe was started on 2 days" in (tmp_path / "results/report.html").read_text()


@contextlib.contextmanager
def rival_writer(path):
    stop = threading.Event()

    def write():
        block = os.urandom(4 * 2**20)
        with path.open("wb", buffering=0) as file:
            while not stop.is_set():
                os.pwrite(file.fileno(), block, 0)
                os.fsync(file.fileno())

    thread = threading.Thread(target=write)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def test_a_rival_writer_lowers_the_coverage_factor(container, tmp_path):
    with own_disk(tmp_path / "disk") as disk:
        daily = {"burst_size": "32M", "motifs": ["fpp", "shared", "vpic"]}
        study = make_study(
            tmp_path / "study", filesystem={"path": str(disk)}, experiments={"daily": daily}
        )
        assert probe(days_ago(study, 1), container) == ""
        with rival_writer(disk / "rival"):
            assert probe(study, container) == ""
    run_rules(study.folder, "observations")
    rows = table(study.folder, "observations")
    assert set(rows["probe"]) <= PROBES  # No read came from the cache,
    alone, beside = (day["coverage_bandwidth"] for _, day in rows.groupby("day"))
    assert alone.between(0.95, 1.01).all()  # and the disk saw all of them.
    assert beside.median() < 0.9


def test_imported_telemetry_reaches_the_observations(tmp_path):
    daily = {**SMALL, "motifs": "fpp", "pause": "0.3s"}
    study = make_study(tmp_path / "study", experiments={"daily": daily})
    first = int(time.time()) - 2
    assert probe(study) == ""
    starts = pairs_of(study).groupby("instance")["start"].first().astype("datetime64[us, UTC]")
    assert starts.diff().iloc[1].total_seconds() > 0.6
    samples = "".join(f"{at},37\n" for at in range(first, int(time.time()) + 3))
    (tmp_path / "SYNTHETIC.csv").write_text(f"time,oss_cpu\n{samples}")
    burstlab("import", "telemetry", study.folder, tmp_path / "SYNTHETIC.csv")
    run_rules(study.folder, "observations", "changes")
    assert list(table(study.folder, "observations")["oss_cpu"]) == pytest.approx([37, 37])
    assert len(table(study.folder, "features")) == 2
    assert findings_of(study.folder)["regression"]["verdict"] == "unknown"


def history(folder, days, model=lambda day: Model(), tamper=lambda day, events: None):
    """A SYNTHETIC daily study with a run on each of these days ago, as its table of results."""
    daily = {"motifs": "fpp", "directions": "write", "clients": 2, "processes": 1}
    study = synthetic_study(folder, experiments={"daily": daily})
    for day in days:
        fill(days_ago(study, day), model(day), day, lambda _, events, day=day: tamper(day, events))
    burstlab("analyse", folder, *until("analysed", "findings"))
    return table(folder, "daily")


def test_bounds_count_flagged_runs_do_not_and_silence_is_no_all_clear(tmp_path):
    def cut_off(day, events):
        for sample in events[-1]["samples"] if day == 4 else ():
            sample.update(status=2, seconds=30 * sample["seconds"])

    rows = history(tmp_path, [7, 6, 5, 4], lambda day: Model(one_host=day == 7), cut_off)
    assert list(rows["status"]) == ["missed", "ok", "ok", "at_least", *["missed"] * 3]
    assert rows["bytes_per_s"][3] < rows["bytes_per_s"][2] / 20
    assert table(tmp_path, "histories")["failed"].tolist() == [0]
    said = burstlab("status", tmp_path, "--alert", expect=4).stdout
    assert "without a result of fpp_write" in said
