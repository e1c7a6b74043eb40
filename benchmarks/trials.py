"""Trials in turn, and ratios with their spread: what every benchmark of speed shares."""

import contextlib
import os
import random
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median, quantiles
from typing import TypeVar

import psutil

T = TypeVar("T")
PYTHON = [sys.executable, "-P"]
BURSTLAB = [*PYTHON, "-m", "burstlab"]
VARIABLES = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
_LIBRARIES = "import snakemake.api, pandas, scipy.stats, h5py, matplotlib.pyplot"
_QUARTILES_FROM = 7


@dataclass(frozen=True)
class Cost:
    wall_s: float
    cpu_s: float
    memory_bytes: int


def _cpu_of_children() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def _memory_of(process: psutil.Process) -> int:
    """With all its descendants, and pages that they share counted once."""
    total = 0
    with contextlib.suppress(psutil.NoSuchProcess):
        for each in (process, *process.children(recursive=True)):
            with contextlib.suppress(psutil.NoSuchProcess):
                total += each.memory_full_info().pss
    return total


def cost(*command: object, memory: bool = False) -> Cost:
    """Run a command, which must succeed. With `memory`, sample that four times a second."""
    began, cpu_before, peak = time.monotonic(), _cpu_of_children(), 0
    with psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, env=VARIABLES) as process:
        while memory and process.poll() is None:
            peak = max(peak, _memory_of(process))
            time.sleep(0.25)
    if process.returncode:
        sys.exit(f"failed: {' '.join(map(str, command))}")
    return Cost(time.monotonic() - began, _cpu_of_children() - cpu_before, peak)


def own_peak_bytes() -> int:
    return 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def libraries_s() -> float:
    """Return the CPU time of importing the analysis' libraries once: the unit of its costs."""
    return cost(*PYTHON, "-c", _LIBRARIES).cpu_s


def in_turn(calls: Mapping[str, Callable[[], T]], trials: int) -> dict[str, list[T]]:
    """Make every call once a trial, in a seeded random order, so that drift hits all alike."""
    results: dict[str, list[T]] = {name: [] for name in calls}
    for trial in range(trials):
        for name in random.Random(trial).sample(list(calls), len(calls)):
            results[name].append(calls[name]())
    return results


def ratios(own: Sequence[float], other: Sequence[float]) -> list[float]:
    return [above / below for above, below in zip(own, other, strict=True)]


def spread(values: Sequence[float], form: str = ".2f") -> str:
    """Return the median with its quartiles, or with the range where there are few trials."""
    if len(values) == 1:
        return f"{values[0]:{form}} (one trial)"
    name, low, high = "range", min(values), max(values)
    if len(values) >= _QUARTILES_FROM:
        name, (low, _, high) = "quartiles", quantiles(values, method="inclusive")
    return f"{median(values):{form}} ({name} {low:{form}} to {high:{form}}, {len(values)} trials)"


def cpu_of(call: Callable[[], object]) -> float:
    """Return the CPU time of a call in this process."""
    began = time.process_time()
    call()
    return time.process_time() - began


def show_over_libraries(trial: Callable[[], Mapping[str, float]], trials: int) -> None:
    """Print each of a trial's seconds over `libraries_s`, which is taken before and after it."""
    units, results = [libraries_s()], []
    for _ in range(trials):
        results.append(trial())
        units.append(libraries_s())
    means = [(before + after) / 2 for before, after in pairwise(units)]
    for name in results[0]:
        seconds = [result[name] for result in results]
        ratio = spread(ratios(seconds, means))
        print(f"{name}: {ratio} times the libraries, or {median(seconds):.2f} s", flush=True)
