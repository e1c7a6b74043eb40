"""How the CPU time of reading sacct's output, job_stats and topology.yaml grows with ten times the
input, on SYNTHETIC files.

    .venv/bin/python benchmarks/site_readers.py
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from burstlab.base.startup import relax_gc
from burstlab.base.units import MIB, format_size
from burstlab.machine.topology.model import parse_topology
from burstlab.telemetry.readers.detect import read_telemetry
from burstlab.telemetry.readers.reading import Reading
from burstlab.topics.darshan.importing.sacct import read_sacct
from burstlab.topics.darshan.store import Pseudonyms

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.job_stats import Work, listing
from support.telemetry import T0
from trials import ratios, spread

REPEATS = 3


def sacct_json(jobs: int) -> str:
    def job(number: int) -> dict[str, object]:
        when = {"start": T0 + number, "elapsed": 600}
        step = {"step": {"id": f"{number}.0"}, "tasks": {"count": 8}, "time": when}
        return {"job_id": number, "account": "a", "user": "u", "time": when, "steps": [step]}

    return json.dumps({"jobs": list(map(job, range(jobs)))}, indent=2)


def sacct_with_bars(jobs: int) -> str:
    rows = (f"{number}|sort|uniq|a|u|2|{T0 + number}|600\n" for number in range(jobs))
    return "JobIDRaw|JobName|Account|User|NNodes|Start|ElapsedRaw\n" + "".join(rows)


def job_stats(targets: int) -> str:
    jobs = listing([Work(f"{job}", -500, 900, MIB, MIB) for job in range(30)], 0).split("\n", 1)[1]
    return "".join(f"obdfilter.fs-OST{n:04x}.job_stats=\n{jobs}" for n in range(targets))


def topology_yaml(leaves: int) -> str:
    switches = [f"switch: top\n        children: leaf[0-{leaves - 1}]"]
    switches += [f"switch: leaf{n}\n        nodes: r{n}n[1-32]" for n in range(leaves)]
    return "- topology: t\n  tree:\n    switches:\n" + "".join(f"      - {s}\n" for s in switches)


def sacct(path: Path) -> object:
    return read_sacct(path, Pseudonyms())


def telemetry(path: Path) -> object:
    return read_telemetry(Reading(path, "UTC", None, print), path.read_bytes())


def topology(path: Path) -> object:
    return parse_topology(path, path.read_text())


def cpu_s(read: Callable[[Path], object], path: Path) -> float:
    """Return the mean time of one reading, over as much input for the small file as the large."""
    begun, readings = time.process_time(), 10 // int(path.name)
    for _ in range(readings):
        read(path)
    return (time.process_time() - begun) / readings


if __name__ == "__main__":
    relax_gc()  # As the command does.
    with tempfile.TemporaryDirectory() as scratch:
        for make, read, usual in (
            (sacct_json, sacct, 3000),
            (sacct_with_bars, sacct, 3000),
            (job_stats, telemetry, 50),
            (topology_yaml, topology, 100),
        ):
            paths = [Path(scratch, f"{times}") for times in (1, 10)]
            for path in paths:
                path.write_text(make(usual * int(path.name)))
            rounds = [[cpu_s(read, path) for path in paths] for _ in range(REPEATS)]
            small, large = zip(*rounds, strict=True)
            size, growth = format_size(paths[1].stat().st_size), spread(ratios(large, small), ".1f")
            print(f"{make.__name__}: {growth} times a tenth; {median(large):.2f} s for {size}")
