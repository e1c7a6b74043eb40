"""Where a job's time goes, and what a minute of it buys against launching IOR for each instance.

    .venv/bin/python benchmarks/node_hour.py [--trials N] [--seconds N] [--burst SIZE] [FOLDER...]

The probe's time is that of a whole job in the container: planning, launch, filing and clearing up.
Without IOR on PATH, the peer is fio.
"""

import argparse
import os
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path
from statistics import mean, median

from burstlab.base.units import MIB, format_size, parse_size
from burstlab.launch.runtime import Runtime, choose_runtime
from burstlab.machine.filesystems.mounts import mount_of
from peers import Bench
from trials import spread

RANKS, REPEATS, MOST_INSTANCES = 2, 5, 1000


def removal_s(bench: Bench) -> float:
    """Return how long the file system takes to remove an instance's files, side by side."""
    paths, data = [bench.data / f"bare-{rank}" for rank in range(RANKS)], os.urandom(MIB)
    for path in paths:
        with path.open("wb", buffering=0) as file:
            file.writelines([data] * (bench.burst_bytes // MIB))
            os.fsync(file)
    with ThreadPoolExecutor(RANKS) as pool:
        began = time.monotonic()
        list(pool.map(os.unlink, paths))
        return time.monotonic() - began


def launch_s(bench: Bench, peer: str) -> float:
    bench.peers()[peer](1)
    return bench.launches_s[-1]


def trial(bench: Bench, instances: int, runtime: Runtime, peer: str) -> dict[str, float]:
    starts, seconds = bench.job(instances, runtime)
    job_s, bursting_s = bench.launches_s[-1], starts[-1] + seconds[-1] - starts[0]
    launch = median(launch_s(bench, peer) for _ in range(REPEATS))
    removal = mean(removal_s(bench) for _ in range(REPEATS))
    return {
        "share of the job in timed I/O": sum(seconds) / job_s,
        "  between bursts": (bursting_s - sum(seconds)) / job_s,
        "    what a bare unlink of the files takes": instances * removal / job_s,
        "  before the first burst and after the last": 1 - bursting_s / job_s,
        f"instances a minute, over {peer}'s": launch * instances / job_s,
        "  if a job were nothing but timed I/O": launch / mean(seconds),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, default=[Path("/dev/shm"), Path.cwd()])
    parser.add_argument("--trials", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=30, help="about how long a job is")
    parser.add_argument("--burst", type=parse_size, action="append", help="whole MiB")
    given, runtime = parser.parse_args(), choose_runtime("auto", None, print)
    print(f"container: {'yes' if runtime.apptainer else runtime.native_because}")
    for place, size in product(given.folders, given.burst or (MIB, 16 * MIB, 256 * MIB)):
        with (
            tempfile.TemporaryDirectory(dir=place) as data,
            tempfile.TemporaryDirectory(dir=".") as rest,
        ):
            bench = Bench(Path(rest).resolve(), Path(data).resolve(), RANKS, size, None)
            starts, _ = bench.job(REPEATS, runtime)
            instances = min(round(given.seconds / (starts[-1] - starts[-3]) * 2), MOST_INSTANCES)
            figures, peer = defaultdict(list), list(bench.peers())[-1]
            for _ in range(given.trials):
                for name, value in trial(bench, instances, runtime, peer).items():
                    figures[name].append(value)
        print(f"{mount_of(place).type}, {instances} instances of {RANKS} x {format_size(size)}")
        for name, values in figures.items():
            print(f"  {name}: {spread(values)}", flush=True)


if __name__ == "__main__":
    main()
