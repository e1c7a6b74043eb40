"""Wall time and disk space of the quick preset, and the time of reruns.

Run it with the project's Python, after one `./burstlab run` has done the set-up:

    .venv/bin/python benchmarks/quick.py [FOLDER_ON_THE_DISK_TO_USE]
"""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from burstlab.base.project import ROOT
from burstlab.base.units import format_size

RUN = [sys.executable, "-P", "-m", "burstlab", "run"]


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


def rerun(study: Path, steps: int = 0, **variables: str) -> float:
    began = time.monotonic()
    subprocess.run([*RUN, study], check=True, stdout=subprocess.DEVNULL, env=os.environ | variables)
    seconds = time.monotonic() - began
    assert (study / "work/logs/analyse.log").read_text().count("log: work/logs/") == steps
    return seconds


def after_edits(study: Path, copy: Path) -> Iterator[float]:
    """Of one figure's code, in a copy of the project. The figure and the report are made again."""
    for name in ("workflow", "config", "profiles"):
        shutil.copytree(ROOT / name, copy / name)
    shutil.copy(ROOT / "Snakefile", copy)
    for number in range(5):
        with (copy / "workflow/burstlab/topics/limits/figures/many_pairs.py").open("a") as module:
            print(f"EDIT = {number}", file=module)
        yield rerun(study, steps=2, PYTHONPATH=str(copy / "workflow"))


def main() -> None:
    with tempfile.TemporaryDirectory(dir=sys.argv[1] if sys.argv[1:] else ".") as folder:
        study = Path(folder, "study")
        seconds, space = timed_run(study)
        facts = json.loads((study / "results/provenance.json").read_text())["facts"]
        print(f"container:   {facts['container'][0]['value']}")
        print(f"whole study: {seconds:.0f} s")
        print(f"most space:  {format_size(space)}")
        print(f"idle rerun:  {median(rerun(study) for _ in range(5)):.1f} s")
        print(f"one figure:  {median(after_edits(study, Path(folder, 'copy').resolve())):.1f} s")


if __name__ == "__main__":
    main()
