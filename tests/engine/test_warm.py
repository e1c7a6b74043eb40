"""Steps that start from the warm process."""

import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from burstlab.engine import warm
from support.studies import wait_until

pytestmark = pytest.mark.slow


def step(folder, environment, *answers, **options):
    command = [sys.executable, "-P", "-m", "burstlab.engine.step", ".", "recipe.json"]
    command += ["--answers", *answers, "--findings", "results/findings.json"]
    return subprocess.Popen(command, cwd=folder, env=os.environ | environment, text=True, **options)


def test_a_warm_step_has_its_callers_folder_output_and_exit_code(tmp_path):
    settings = {"questions": {}, "synthetic": False}
    (tmp_path / "recipe.json").write_text(
        json.dumps({"step": "report.findings", "settings": settings})
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with warm.kept_warm(True) as environment:
        failing = step(tmp_path, environment, *["absent.json"] * 9000, **pipes)  # Over 64 KiB.
        output, log = failing.communicate()
        assert (failing.returncode, "absent.json" in output, "Traceback" in log) == (1, True, True)
    assert step(tmp_path, environment).wait() == 0  # The warm process has gone by now.
    assert (tmp_path / "results/findings.json").exists()


def readers_of(pipe):
    found = []
    for link in Path("/proc").glob("[0-9]*/fd/*"):
        with contextlib.suppress(OSError):
            found += [int(link.parts[2])] * (link.readlink() == pipe)
    return set(found) - {os.getpid()}


def test_a_warm_step_ends_with_its_caller(tmp_path):
    os.mkfifo(recipe := tmp_path / "recipe.json")
    with warm.kept_warm(True) as environment:
        caller = step(tmp_path, environment)
        with recipe.open("w"):
            (worker,) = wait_until(lambda: readers_of(recipe), "the step to start")
            assert worker != caller.pid
            caller.kill()
            caller.wait()
            wait_until(lambda: not readers_of(recipe), "the step to stop", 30)
