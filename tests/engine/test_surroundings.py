"""Running as cron does, and saying why Snakemake failed."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from burstlab.engine.cause import cause_of
from burstlab.engine.surroundings import FALLBACK, settle
from support.mounts import small_tmpfs
from support.studies import burstlab, measurements, until, write_config


@pytest.fixture
def environment(monkeypatch):
    monkeypatch.setattr(os, "environ", {"PATH": os.defpath})
    return os.environ


def test_a_good_home_is_left_alone(environment, tmp_path):
    environment["HOME"] = str(tmp_path)
    before = dict(environment)
    settle(tmp_path / "study")
    assert environment == before
    assert not list(tmp_path.iterdir())


def test_a_missing_home_is_not_made_and_a_chosen_cache_stays(environment, tmp_path):
    environment |= {"HOME": str(tmp_path / "gone"), "BURSTLAB_CACHE": "/project/cache"}
    settle(tmp_path / "study")
    assert environment["BURSTLAB_CACHE"] == "/project/cache"
    for variable in ("XDG_CACHE_HOME", "MPLCONFIGDIR", "CONDA_PKGS_DIRS"):
        assert Path(environment[variable]).is_relative_to(tmp_path / "study" / FALLBACK)
    assert not (tmp_path / "gone").exists()


def test_a_full_home_still_lends_its_image(environment, tmp_path):
    with small_tmpfs(tmp_path / "home", "nr_inodes=4") as home:
        (home / ".cache/burstlab").mkdir(parents=True)
        (home / ".cache/burstlab/probe-1.sif").write_text("image")
        environment["HOME"] = str(home)
        settle(tmp_path / "study")
        cache = Path(environment["BURSTLAB_CACHE"])
        assert cache.is_relative_to(tmp_path / "study")
        assert (cache / "probe-1.sif").read_text() == "image"


@pytest.mark.slow
def test_a_study_is_measured_with_no_home_and_no_path(tmp_path):
    study = write_config(tmp_path / "study")
    burstlab("run", study, *until(), env={"HOME": "/proc/nowhere", "PATH": "/nowhere"})
    assert len(measurements(study)) == 1


FAILURES = {
    'rule a:\n  shell: "echo no licence >&2; exit 3"': "rule a: no licence; returned non-zero exit",
    'rule a:\n  log: "a.log"\n  shell: "echo lost > {log}; kill -9 $$"': "rule a: lost",
    'rule a:\n  input: "absent"': "Missing input files for rule a: affected files: absent",
}


@pytest.mark.slow
@pytest.mark.parametrize(("rules", "cause"), FAILURES.items(), ids=["shell", "log", "input"])
def test_the_cause_is_taken_from_a_real_log(tmp_path, rules, cause):
    (tmp_path / "Snakefile").write_text(rules + "\n")
    command = [sys.executable, "-m", "snakemake", "--cores", "1", "--scheduler", "greedy"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert cause in cause_of(tmp_path, done.stderr, done.returncode)


def test_other_causes(tmp_path):
    crash = "Traceback (most recent call last):\n  File x\nPermissionError: [Errno 13] no\n"
    assert cause_of(tmp_path, crash, 1) == "PermissionError: [Errno 13] no"
    assert "unrecognized" in cause_of(tmp_path, "usage: x\nsnakemake: error: unrecognized\n", 2)
    assert "signal 9" in cause_of(tmp_path, "", -signal.SIGKILL)
    assert cause_of(tmp_path, "", 1) == "it printed nothing"
