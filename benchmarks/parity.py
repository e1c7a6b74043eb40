"""The probe's time for a burst over that of fio and, if it is on PATH, IOR.

    .venv/bin/python benchmarks/parity.py [--trials N] [--burst SIZE] [FOLDER...]

Each trial launches the three tools in a random order. IOR must be built with the MPI in .venv.
"""

import argparse
import random
import tempfile
from itertools import product
from pathlib import Path
from statistics import median, quantiles

from burstlab.base.units import KIB, MIB, format_size, parse_size
from burstlab.machine.filesystems.mounts import mount_of
from peers import Bench

TRANSFERS = (4 * KIB, 64 * KIB, MIB, None)
BURSTS_PER_LAUNCH = 7
"""Their median counts, since a virtual machine stalls now and then."""


def compare(bench: Bench, trials: int) -> str:
    tools = {"probe": bench.probe, **bench.peers()}
    seconds: dict[str, list[float]] = {name: [] for name in tools}
    for trial in range(trials):
        for name in random.Random(trial).sample(list(tools), len(tools)):
            seconds[name].append(median(tools[name](BURSTS_PER_LAUNCH)))
    own = seconds.pop("probe")
    ratios = {name: [a / b for a, b in zip(own, it, strict=True)] for name, it in seconds.items()}
    cells = [f"probe {1000 * median(own):4.0f} ms"]
    for name, found in ratios.items():
        low, middle, high = quantiles(found, method="inclusive")
        cells.append(f"over {name} {middle:.2f} (quartiles {low:.2f} to {high:.2f})")
    return ", ".join(cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, default=[Path("/dev/shm"), Path.cwd()])
    parser.add_argument("--trials", type=int, default=7)
    parser.add_argument("--burst", type=parse_size, default=128 * MIB)
    given = parser.parse_args()
    for place, ranks, transfer in product(given.folders, (1, 2), TRANSFERS):
        with tempfile.TemporaryDirectory(dir=place) as data, tempfile.TemporaryDirectory() as rest:
            bench = Bench(Path(rest), Path(data).resolve(), ranks, given.burst, transfer)
            size = format_size(transfer) if transfer else "whole"
            label = f"{mount_of(place).type:<6} {ranks} x {size:<7}"
            print(label, compare(bench, given.trials), flush=True)


if __name__ == "__main__":
    main()
