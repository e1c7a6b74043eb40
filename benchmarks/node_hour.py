"""What a minute of two nodes buys, against launching a peer for each instance.

    .venv/bin/python benchmarks/node_hour.py [FOLDER...]

The probe's time is that of a whole job in the container: planning, launch, filing and clearing up.
"""

import sys
import tempfile
import time
from collections import defaultdict
from functools import partial
from pathlib import Path
from statistics import median

from burstlab.base.units import MIB
from burstlab.launch.runtime import choose_runtime
from burstlab.machine.filesystems.mounts import mount_of
from peers import Bench

TRIALS, INSTANCES, LAUNCHES = 5, 500, 10


def main() -> None:
    runtime = choose_runtime("auto", None, print)
    print(f"container: {'yes' if runtime.apptainer else runtime.native_because}")
    for place in map(Path, sys.argv[1:] or ["/dev/shm", "."]):
        with (
            tempfile.TemporaryDirectory(dir=place) as data,
            tempfile.TemporaryDirectory(dir=".") as rest,
        ):
            bench = Bench(Path(rest).resolve(), Path(data).resolve(), 2, 16 * MIB, None)
            launches = {"probe": [partial(bench.probe, INSTANCES, runtime)]}
            launches |= {name: [partial(it, 1)] * LAUNCHES for name, it in bench.peers().items()}
            rates, outside = defaultdict(list), defaultdict(list)
            for _ in range(TRIALS):
                for name, calls in launches.items():
                    began = time.monotonic()
                    seconds = [each for call in calls for each in call()]
                    took = time.monotonic() - began
                    rates[name].append(60 * len(seconds) / took)
                    outside[name].append(1 - sum(seconds) / took)
        for name, found in rates.items():
            ratio = median(a / b for a, b in zip(rates["probe"], found, strict=True))
            print(
                f"{mount_of(place).type:<6} {name:<6} {median(found):5.0f} instances a minute "
                f"(the probe has {ratio:.1f} times as many), "
                f"{median(outside[name]):.0%} of the time outside timed I/O"
            )


if __name__ == "__main__":
    main()
