"""From `measurements/` to the report, for a synthetic year of pairs and for ten such years.

`year.py [FOLDER]`. The studies are written once, and kept in FOLDER if there is one.
"""

import resource
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

from burstlab.base.units import format_size
from burstlab.formats.runfile import open_hdf5

COMMAND = [sys.executable, "-P", "-m", "burstlab"]
RUNS_A_YEAR = 204
TITAN = ["--nodes", "18688", "--fault", "targets,nodes,server,nights,dense"]


@dataclass(frozen=True)
class Cost:
    pairs: int
    files: int
    wall_s: float
    cpu_s: float
    memory_bytes: int


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def memory_of(process: psutil.Process) -> int:
    """With all its descendants, and pages that they share counted once."""
    try:
        return sum(
            each.memory_full_info().pss for each in (process, *process.children(recursive=True))
        )
    except psutil.NoSuchProcess:
        return 0


def analyse(study: Path) -> Cost:
    """From nothing but the config and the measurements, so every file is verified anew."""
    for name in ("work", "results", ".snakemake"):
        shutil.rmtree(study / name, ignore_errors=True)
    began, cpu_before, peak = time.monotonic(), cpu_of_children(), 0
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with psutil.Popen([*COMMAND, "analyse", study, "--", "--cores", "2"], **quiet) as process:
        while process.poll() is None:
            peak = max(peak, memory_of(process))
            time.sleep(0.5)
    wall_s, cpu_s = time.monotonic() - began, cpu_of_children() - cpu_before
    if process.returncode:
        sys.exit(f"the analysis failed; see {study / 'work/logs'}")
    with open_hdf5(study / "results/pairs.h5") as file:
        return Cost(len(file["pairs/seconds"]), len(file["attempts/job"]), wall_s, cpu_s, peak)


def main(folder: Path) -> None:
    costs = []
    for years in (1, 10):
        study = folder / f"years-{years}"
        if not study.exists():
            length = ["--runs", str(years * RUNS_A_YEAR), "--days", str(years * 365)]
            subprocess.run([*COMMAND, "simulate", study, *TITAN, *length], check=True)
        costs.append(cost := analyse(study))
        print(
            f"{cost.pairs:,} pairs in {cost.files:,} files: {cost.wall_s:.0f} s, "
            f"{cost.cpu_s:.0f} s of CPU, {format_size(cost.memory_bytes)} in all processes at most"
        )
    small, large = costs
    print(
        f"{large.pairs / small.pairs:.1f} times the pairs take "
        f"{large.cpu_s / small.cpu_s:.1f} times the CPU time"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch))
