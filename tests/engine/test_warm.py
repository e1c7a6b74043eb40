"""Steps that start from the warm process."""

import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from burstlab.engine import delegate
from support.studies import wait_until

pytestmark = pytest.mark.slow

PARENT = f"""
import os, sys
from burstlab.engine.warm import kept_warm
with kept_warm():
    print(os.environ["{delegate.VARIABLE}"], flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def parent():
    """A process that keeps another warm, as Snakemake's does."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", PARENT], text=True, **pipes) as process:
        process.socket = Path(process.stdout.readline().strip())
        yield process


def step(folder, parent, *answers, **options):
    environment = {delegate.VARIABLE: str(parent.socket)}
    command = [sys.executable, "-I", "-S", delegate.__file__, ".", "recipe.json"]
    command += ["--answers", *answers, "--findings", "results/findings.json"]
    return subprocess.Popen(command, cwd=folder, env=os.environ | environment, text=True, **options)


def test_a_warm_step_has_its_callers_folder_output_and_exit_code(tmp_path, parent):
    settings = {"questions": {}, "synthetic": False}
    (tmp_path / "recipe.json").write_text(
        json.dumps({"step": "report.findings", "settings": settings})
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    failing = step(tmp_path, parent, *["absent.json"] * 9000, **pipes)  # Over 64 KiB.
    output, log = failing.communicate()
    assert (failing.returncode, "absent.json" in output, "Traceback" in log) == (1, True, True)
    parent.kill()
    wait_until(lambda: not parent.socket.parent.exists(), "the warm process to clear up", 30)
    assert step(tmp_path, parent).wait() == 0
    assert (tmp_path / "results/findings.json").exists()


def readers_of(pipe):
    found = []
    for link in Path("/proc").glob("[0-9]*/fd/*"):
        with contextlib.suppress(OSError):
            found += [int(link.parts[2])] * (link.readlink() == pipe)
    return set(found) - {os.getpid()}


def test_a_worker_takes_step_after_step_until_one_fails(tmp_path, parent):
    good = json.dumps(
        {"step": "report.findings", "settings": {"questions": {}, "synthetic": False}}
    )

    def worker_of(name, text, code):
        (folder := tmp_path / name).mkdir()
        os.mkfifo(recipe := folder / "recipe.json")
        caller = step(folder, parent, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        with recipe.open("w") as file:
            (worker,) = wait_until(lambda: readers_of(recipe), "the step to start")
            file.write(text)
        log = caller.communicate(timeout=60)[1]  # Which ends only if the worker lets the pipes go.
        assert (caller.returncode, bool(log)) == (code, bool(code))
        assert (folder / "results/findings.json").exists() != bool(code)
        return worker

    assert (first := worker_of("a", good, 0)) == worker_of("b", good, 0) == worker_of("c", "{", 1)
    assert worker_of("d", good, 0) != first


def test_a_warm_step_ends_with_its_caller(tmp_path, parent):
    os.mkfifo(recipe := tmp_path / "recipe.json")
    caller = step(tmp_path, parent)
    with recipe.open("w"):
        (worker,) = wait_until(lambda: readers_of(recipe), "the step to start")
        assert worker != caller.pid
        caller.kill()
        caller.wait()
        wait_until(lambda: not readers_of(recipe), "the step to stop", 30)
