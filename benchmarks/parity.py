"""The probe's time for a burst over that of the faster of fio and IOR.

    .venv/bin/python benchmarks/parity.py [--trials N] [--burst SIZE] [--repeating] [--warm-up N]
                                          [--only CELL] [FOLDER...]

IOR is used if it is on PATH, and must be built with the MPI in .venv.
"""

import argparse
import tempfile
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median

from burstlab.base.units import KIB, MIB, format_size, parse_size
from burstlab.machine.filesystems.mounts import mount_of
from peers import Bench
from trials import in_turn, ratios, spread

TRANSFERS = (4 * KIB, 64 * KIB, MIB, None)
BURSTS_PER_LAUNCH = 5
"""Their median counts, since a virtual machine stalls now and then."""


def over_peers(bench: Bench, trials: int, warm_up: int) -> dict[str, list[float]]:
    tools = {"probe": bench.probe, **bench.peers()}
    calls = {name: partial(tools[name], warm_up + BURSTS_PER_LAUNCH) for name in tools}
    launches = in_turn(calls, trials)
    seconds = {name: [median(each[warm_up:]) for each in own] for name, own in launches.items()}
    probe = seconds.pop("probe")
    return {name: ratios(probe, peer) for name, peer in seconds.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, default=[Path("/dev/shm"), Path.cwd()])
    parser.add_argument("--trials", type=int, default=7)
    parser.add_argument("--burst", type=parse_size, default=128 * MIB)
    parser.add_argument("--repeating", action="store_true", help="the peers' data may compress")
    parser.add_argument("--warm-up", type=int, default=0, help="bursts of a launch not to count")
    parser.add_argument("--only", default="", help="such as '1 x 4 KiB'")
    given, cells = parser.parse_args(), []
    for place, ranks, transfer in product(given.folders, (1, 2), TRANSFERS):
        label = f"{mount_of(place).type:<6} {ranks} x {format_size(transfer or given.burst):<7}"
        if given.only not in label:
            continue
        with tempfile.TemporaryDirectory(dir=place) as data, tempfile.TemporaryDirectory() as rest:
            folders = Path(rest), Path(data).resolve()
            bench = Bench(*folders, ranks, given.burst, transfer, given.repeating)
            over = over_peers(bench, given.trials, given.warm_up)
        cells.append(max(map(median, over.values())))
        print(label, *(f"over {name} {spread(own)}" for name, own in over.items()), flush=True)
    print(f"over the faster peer: median cell {median(cells):.2f}, worst cell {max(cells):.2f}")


if __name__ == "__main__":
    main()
