"""Wall time and disk space of the quick preset, and the CPU time of reruns.

`quick.py [FOLDER_ON_THE_DISK_TO_USE [TRIALS]]`, after one `./burstlab run` has done the set-up.
"""

import contextlib
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from burstlab.base.project import ROOT
from burstlab.base.units import format_size
from trials import BURSTLAB, cost, show_over_libraries

RUN = [*BURSTLAB, "run"]


def space_used(folder: Path) -> int:
    used = 0
    with contextlib.suppress(FileNotFoundError):  # Probe files come and go.
        for path in folder.rglob("*"):
            with contextlib.suppress(FileNotFoundError):
                used += path.lstat().st_blocks * 512
    return used


def timed_run(study: Path) -> tuple[float, int]:
    """Seconds, and the most space seen in use, looking four times a second."""
    began, most = time.monotonic(), 0
    with subprocess.Popen([*RUN, study], stdout=subprocess.DEVNULL) as process:
        while process.returncode is None:
            most = max(most, space_used(study))
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.25)
    if process.returncode:
        sys.exit("the run failed")
    return time.monotonic() - began, most


def rerun(study: Path, project: Path, steps: int) -> float:
    seconds = cost("env", f"PYTHONPATH={project / 'workflow'}", *RUN, study).cpu_s
    assert (study / "work/logs/analyse.log").read_text().count("log: work/logs/") == steps
    return seconds


def reruns(study: Path, project: Path) -> dict[str, float]:
    """After an edit of one figure's code, its recipe, the figure and the report are made again."""
    idle_s = rerun(study, project, steps=0)
    with (project / "workflow/burstlab/topics/limits/figures/many_pairs.py").open("a") as module:
        print(f"EDIT = {time.time()}", file=module)
    return {"idle rerun": idle_s, "one figure": rerun(study, project, steps=3)}


def copy_of_project(copy: Path) -> Path:
    for name in ("workflow", "config", "profiles", "envs", "containers", "resources"):
        shutil.copytree(ROOT / name, copy / name)
    shutil.copy(ROOT / "Snakefile", copy)
    return copy


def main(disk: str = ".", trials: str = "5") -> None:
    with tempfile.TemporaryDirectory(dir=disk) as folder:
        study, project = Path(folder, "study"), copy_of_project(Path(folder, "copy").resolve())
        seconds, space = timed_run(study)
        facts = json.loads((study / "results/provenance.json").read_text())["facts"]
        print(f"container: {facts['container'][0]['value']}")
        print(f"whole study: {seconds:.0f} s, in {format_size(space)} at most", flush=True)
        cost("env", f"PYTHONPATH={project / 'workflow'}", *RUN, study)  # The copy has no commit.
        show_over_libraries(lambda: reruns(study, project), int(trials))


if __name__ == "__main__":
    main(*sys.argv[1:])
