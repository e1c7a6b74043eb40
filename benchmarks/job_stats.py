"""job_stats on SYNTHETIC files: the time for 1,000 targets, and how often the job named is right.

Jobs there write in bursts, whereas burstlab takes them to be steady between snapshots.

    .venv/bin/python benchmarks/job_stats.py speed JOBS_ON_EACH_TARGET
    .venv/bin/python benchmarks/job_stats.py accuracy
"""

import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from burstlab.base.units import GIB, MIB, format_size
from burstlab.telemetry.loaders import load_on

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.job_stats import Work, listing, log
from support.telemetry import T0, imported
from trials import cpu_of, own_peak_bytes, show_over_libraries

TARGETS = [f"OST{index:04x}" for index in range(1000)]
JOBS, TRIALS = 300, 3


def speed(folder: Path, each: int) -> None:
    random = np.random.default_rng(0)
    chosen = {target: random.choice(JOBS, each, replace=False) for target in TARGETS}
    paths = [folder / "before", folder / "after"]
    for path, second in zip(paths, (0, 60), strict=True):
        works = [Work(f"{job}", -500, 900, (job + 1) * MIB, MIB) for job in range(JOBS)]
        entries = [listing([work], second).split("\n", 2)[2] for work in works]
        with path.open("w") as file:
            file.write(f"BEGIN {T0 + second}\n")
            for target, jobs in chosen.items():
                file.write(f"obdfilter.fs-{target}.job_stats=\njob_stats:\n")
                file.writelines(entries[job] for job in jobs)

    def trial() -> dict[str, float]:
        shutil.rmtree(study := folder / "study", ignore_errors=True)
        return {
            "Importing two snapshots": cpu_of(lambda: imported(folder, *paths)),
            "The load on all targets": cpu_of(
                lambda: load_on(study, "fs", TARGETS, T0, T0 + 60, [])
            ),
        }

    show_over_libraries(trial, TRIALS)
    size, peak = format_size(paths[0].stat().st_size), format_size(own_peak_bytes())
    print(f"A snapshot has {size}; at most {peak} of memory")


def accuracy(folder: Path, release: str) -> None:
    random, targets, works = np.random.default_rng(1), TARGETS[:200], {}
    for target in targets:
        works[target] = []
        for job in range(random.integers(1, 5)):
            period, duty, rate = 10 ** random.uniform([1.3, -1.3, -1.5], [2.7, 0, 0.3])
            starts = np.arange(-random.uniform(300, 800), 600, period)
            works[target] += [
                Work(f"{job}", start, start + period * duty, rate * GIB, 0, target)
                for start in starts
            ]
    times = list(range(0, 601, 60))
    imported(folder, "".join(log(own, times, release, [at]) for at, own in works.items()))
    for start, end in ((17, 583), (257, 317), (275, 280)):
        tally: Counter[str] = Counter()
        loads = load_on(folder / "study", "fs", targets, T0 + start, T0 + end, [])
        for target, load in loads.items():
            done: Counter[str] = Counter()
            for work in works[target]:
                if (seconds := min(work.end, end) - max(work.start, start)) > 0:
                    done[work.job] += seconds * work.write
            if done:
                tally["loaded"] += 1
                tally["called free"] += not load.jobs
                tally["busiest named first"] += [job.name for job in load.jobs[:1]] == [
                    done.most_common(1)[0][0]
                ]
            else:
                tally["free"] += 1
                tally["free, yet a job named"] += bool(load.jobs)
        print(f"Lustre {release}, a span of {end - start} s: {dict(tally)}")


if __name__ == "__main__":
    if sys.argv[1:2] == ["speed"]:
        with tempfile.TemporaryDirectory() as scratch:
            speed(Path(scratch), int(sys.argv[2]))
    else:
        for version in ("2.14", "2.17"):
            with tempfile.TemporaryDirectory() as scratch:
                accuracy(Path(scratch), version)
