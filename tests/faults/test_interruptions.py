"""Real drivers, stopped in the middle of a real burst."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from burstlab.base.project import ROOT
from burstlab.ledger.scan import take_inventory
from support.studies import (
    BIN,
    COMMAND,
    burstlab,
    edit_config,
    jobs_started,
    measurements,
    probe_files,
    until,
    wait_until,
    with_fault,
    write_config,
)

pytestmark = pytest.mark.slow

MEASURE = (*COMMAND, "run", *until())
SMALL = {"clients": 2, "burst_sizes": "16K"}


def descendants(pid):
    found = []
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in map(int, children.read_text().split()):
            found += [child, *descendants(child)]
    return found


class Driver:
    """A command whose first job gets through one run and one more instance, and then hangs."""

    def __init__(self, folder, command):
        self.marker = folder / "hanging"
        self.study = write_config(
            folder / "study",
            experiments={"target_saturation": {**SMALL, "rounds": 4}, "write_sharing": SMALL},
            launch=with_fault("hang", 1, 6, self.marker),
        )
        self.log = folder / "driver.log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                command, cwd=folder, stdout=log, stderr=log, start_new_session=True
            )
        wait_until(self.marker.exists, "the burst to hang")
        Path(f"{self.marker}.off").touch()
        self.family = [self.process.pid, *descendants(self.process.pid)]
        self.published = measurements(self.study)
        assert len(self.published) == 1
        assert probe_files(self.study)

    def kill(self, pids):
        for number in (signal.SIGSTOP, signal.SIGKILL):  # Stopped first, so that none can react.
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, number)
        self.process.wait()


@pytest.fixture
def start(tmp_path):
    drivers = []

    def start(command=MEASURE):
        drivers.append(Driver(tmp_path, command))
        return drivers[-1]

    yield start
    for driver in drivers:
        driver.marker.unlink(missing_ok=True)
        driver.process.kill()


def attempts(study):
    return sorted((it.number, it.complete) for it in take_inventory(study).attempts)


@pytest.mark.parametrize(
    "command",
    [(*COMMAND, "run"), (BIN / "snakemake", "-s", ROOT / "Snakefile", "--cores", "2")],
    ids=["burstlab", "snakemake"],
)
def test_ctrl_c_saves_what_was_measured_and_leaves_no_probe_file(start, command):
    driver = start(command)
    os.killpg(driver.process.pid, signal.SIGINT)
    assert driver.process.wait(120) != 0
    assert probe_files(driver.study) == []
    assert len(measurements(driver.study)) == 2
    assert "Traceback" not in driver.log.read_text()
    assert "interrupted" in burstlab("status", driver.study).stdout
    assert attempts(driver.study) == [(1, False), (1, True)]


def test_sigterm_stops_a_scripts_background_job(start):
    driver = start(["sh", "-c", 'trap "" INT; exec "$@"', "-", *COMMAND, "run"])
    driver.process.terminate()
    assert driver.process.wait(120) != 0
    assert probe_files(driver.study) == []
    assert attempts(driver.study) == [(1, False), (1, True)]


def test_a_killed_driver_loses_nothing_and_redoes_no_finished_run(start):
    driver = start()
    driver.kill(driver.family)
    burstlab("run", driver.study, *until("instances"))
    assert driver.published.items() < measurements(driver.study).items()
    assert attempts(driver.study) == [(1, False), (1, True), (2, True)]
    instances = pd.read_csv(driver.study / "results/tables/instances.csv")
    assert len(instances) == 4 + 1 + 4
    assert not instances.duplicated(["experiment", "run", "instance"]).any()
    assert probe_files(driver.study) == []


@pytest.mark.parametrize(
    "survivor", ["burstlab.engine.driver", "mpiexec"], ids=["snakemake", "mpiexec"]
)
def test_a_probe_that_outlives_its_driver_is_waited_for(start, survivor, tmp_path):
    driver = start()

    def is_survivor(pid):
        words = Path(f"/proc/{pid}/cmdline").read_text().split("\0")
        return any(Path(word).name == survivor for word in words[:4])

    first = next(place for place, pid in enumerate(driver.family) if is_survivor(pid))
    driver.kill(driver.family[:first])
    with (tmp_path / "second.log").open("w") as log:
        second = subprocess.Popen([*COMMAND, "run", driver.study, *until()], stdout=log, stderr=log)
    wait_until(lambda: "waiting for" in (tmp_path / "second.log").read_text(), "it to wait")
    driver.marker.unlink()
    assert second.wait(300) == 0
    assert attempts(driver.study) == [(1, True), (1, True)]
    assert jobs_started(driver.study) == 1
    assert probe_files(driver.study) == []


def test_a_config_edited_during_a_job_does_not_reach_it(start):
    driver = start()
    designs = {attempt.key.design for attempt in take_inventory(driver.study).attempts}
    edit_config(driver.study, rounds=9, experiments={"write_sharing": {**SMALL, "clients": 2}})
    driver.marker.unlink()
    driver.process.wait(300)
    done = take_inventory(driver.study).attempts
    assert [attempt.planned_instances for attempt in done] == [4, 4]
    assert designs < {attempt.key.design for attempt in done}


def test_failed_runs_are_reported_once_and_the_rest_is_still_analysed(tmp_path, blank_figures):
    write_config(
        tmp_path,
        experiments={"target_saturation": SMALL},
        runs=2,
        launch=with_fault("crash", 1, 2),
    )
    done = burstlab("run", tmp_path, expect=1)
    assert done.stderr.count("ZeroDivisionError") == 1
    assert "not measured: 2 of 2 runs" in done.stderr
    assert "2 instances and 2 jobs" in (tmp_path / "results/report.html").read_text()
    assert "probe.log" in burstlab("status", tmp_path).stdout
