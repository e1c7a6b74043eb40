"""Small real studies, and ways to drive them."""

import hashlib
import json
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd

from burstlab.base.errors import UserError
from burstlab.bursts.export import pair_rows
from burstlab.design.study import Study
from burstlab.formats import runfile
from burstlab.formats.plan import run_of
from burstlab.launch.measure import measure
from burstlab.launch.runtime import SAVED, Runtime, with_applications
from burstlab.ledger.scan import take_inventory
from burstlab.packing.config_text import plain_config
from support import preloaded

BIN = Path(sys.executable).parent
COMMAND = [sys.executable, "-P", "-m", "burstlab"]
TWO_DIRECTORIES = {"path": "scratch", "directories": ["a", "b"], "servers": {"s": ["a", "b"]}}
PAIRS = {"many_pairs": {"pairs": [2], "burst_size": "64K"}}


def write_config(folder, **changes):
    """JSON is YAML too."""
    config = {
        "filesystem": TWO_DIRECTORIES,
        "clients": {"nodes": 2},
        "runs": 1,
        "rounds": 2,
        "container": "never",
        "experiments": PAIRS,
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.yaml").write_text(json.dumps(config | changes, indent=1))
    return folder


def make_study(folder, **changes):
    return Study.open(write_config(folder, **changes))


def edit_config(folder, **changes):
    path = folder / "config.yaml"
    path.write_text(json.dumps(plain_config(path) | changes, indent=1))


def with_fault(fault, *arguments, launcher=f"{BIN / 'mpiexec'} -n {{ranks}}", **launch):
    """A `launch` section under which the real probe runs with one of `faults.py`'s faults."""
    script = Path(__file__).with_name("faults.py")
    words = [sys.executable, str(script), fault, *map(str, arguments)]
    return {"launcher": f"{launcher} {shlex.join(words)}", **launch}


def probe(study, runtime=None, numbers=(1,)):
    """Measure the study's first runs through real MPI. Returns the error message, if any."""
    with_applications(runtime or Runtime(), study.programs(), print).save(study.folder / SAVED)
    try:
        numbers = (*numbers, run_of(study.today))
        measure(study, [key for key in study.wanted() if key.run in numbers], print)
    except UserError as error:
        return str(error)
    return ""


def run_files(study):
    return [runfile.read(study.folder / it.path) for it in take_inventory(study.folder).attempts]


def pairs_of(study):
    return pd.concat(map(pair_rows, run_files(study)), ignore_index=True)


def probe_files(folder):
    return sorted((folder / "scratch").rglob("burstlab-job-*"))


def burstlab(*words, expect=0, afresh=False, **options):
    """`afresh` is for a test of the start itself, or of what differs between interpreters."""
    done = (subprocess if afresh else preloaded).run(
        [*COMMAND, *map(str, words)], capture_output=True, text=True, timeout=900, **options
    )
    assert done.returncode == expect, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def until(*rules):
    """The end of a `run` or `analyse` command that leaves out the rest of the analysis."""
    return "--", "--until", *(rules or ["probe"])


def measurements(folder):
    """Each run file's content, date and identity."""
    return {
        str(path.relative_to(folder)): (
            hashlib.sha256(path.read_bytes()).hexdigest(),
            path.stat().st_mtime_ns,
            path.stat().st_ino,
        )
        for path in folder.glob("measurements/*/*/*.h5")
    }


def jobs_started(folder):
    return len(list(folder.glob("measurements/_jobs/[0-9]*")))


def steps_run(folder):
    """The steps of the latest analysis, by the names of their logs."""
    log = (folder / "work/logs/analyse.log").read_text()
    return set(re.findall(r"log: work/logs/(\S+)\.log", log))


def wait_until(condition, what, patience_s=180):
    deadline = time.monotonic() + patience_s
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return found
