"""`import pairs` of large SYNTHETIC tables, against `pandas.read_csv` of the same file.

    large_import.py [PAIRS] [TRIALS] [SHAPE...]  1,500,000 pairs, 3 trials and all shapes by default
    large_import.py report [PAIRS] [SHAPE]       15,000,000 pairs from CSV to the report

The import is the whole command, with its start. It is held against the call of `read_csv` alone,
and against a whole process that imports pandas and makes the call.
"""

import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from burstlab.base.times import iso_times
from burstlab.base.units import MIB
from burstlab.bursts.export import COLUMNS
from burstlab.bursts.importing.pairs import REQUIRED
from trials import BURSTLAB, PYTHON, VARIABLES, Cost, cost, in_turn, ratios, spread

NODES, TARGETS, SERVERS, PAIRS_AT_ONCE = 2000, 1000, 250, 250
FIRST_START = 1_735_689_600
_ROWS_AT_ONCE = 250_000
_READ_CSV = """
import sys, time, pandas
start = time.process_time()
table = pandas.read_csv(sys.argv[1])
print(time.process_time() - start, time.process_time())
"""
_AS_EXPORTED = {
    **dict.fromkeys(("stripe_count", "attempt", "files"), 1),
    **dict.fromkeys(("errno", "read_s", "create_s", "device_bytes", "io_ranks", "io_bytes"), 0),
    **dict.fromkeys(("shared", "direct", "cached", "default_layout", "half_seen"), False),
    **dict.fromkeys(("pool", "device", "aggregation"), ""),
    **dict.fromkeys(("stripe_bytes", "transfer_bytes"), MIB),
    **dict.fromkeys(("burst_bytes", "size_bytes"), 256 * MIB),
    **{"campaign": "main", "direction": "write", "status": "ok", "system": "SYNTHETIC"},
    **{"design": "synthetic", "backend": "synthetic", "role": "probe", "interface": "posix"},
    **{"setting": "burst_bytes=268435456", "placed_as_asked": True, "calls": 256},
    "writers": PAIRS_AT_ONCE,
}


@dataclass(frozen=True)
class Shape:
    runs: int = 30
    exported: bool = False
    """With all the columns that `export pairs` writes, and not only the required ones."""
    iso: bool = True
    own_starts: bool = False
    """Each row has a start of its own, and not that of its instance."""
    shuffled: bool = False
    again: bool = False
    """The study has all of it already."""


SHAPES = {
    "minimal": Shape(),
    "epoch": Shape(iso=False),
    "own-starts": Shape(own_starts=True),
    "shuffled": Shape(shuffled=True),
    "again": Shape(again=True),
    "3-runs": Shape(runs=3),
    "2000-runs": Shape(runs=2000),
    "exported": Shape(exported=True),
}


def _rows(numbers: np.ndarray, pairs: int, shape: Shape) -> pd.DataFrame:
    """Return the rows with these numbers. Target 7 takes twice as long as the others."""
    random = np.random.default_rng(numbers[0])
    instance, rank = np.divmod(numbers, PAIRS_AT_ONCE)
    run, in_run = np.divmod(instance, -(-pairs // PAIRS_AT_ONCE // shape.runs))
    # Each step is prime to the count, so that an instance has no node or target twice.
    node = (instance * 613 + rank * np.array([3, 7, 11, 13, 17])[instance % 5]) % NODES
    target = (instance * 251 + rank * np.array([1, 19, 23])[instance % 3]) % TARGETS
    seconds = random.lognormal(0, 0.1, len(numbers)) * np.where(target == 7, 2, 1)
    start = pd.Series(FIRST_START + 14_400 * run + 2.718281 * in_run)
    start += random.uniform(0, 0.01, len(numbers)) if shape.own_starts else 0
    rows = pd.DataFrame({"experiment": "probe", "run": run + 1, "instance": in_run})
    rows["node"] = np.array([f"nid{n:05d}" for n in range(NODES)], object)[node]
    rows["target"] = np.array([f"OST{n:04x}" for n in range(TARGETS)], object)[target]
    rows["bytes"], rows["seconds"] = 256 * MIB, seconds.round(6)
    rows["start"] = iso_times(start) if shape.iso else start.round(6)
    if not shape.exported:
        return rows[list(REQUIRED)]
    shares = {"open_s": 0.01, "write_s": 0.7, "fsync_s": 0.29, "close_s": 0.001}
    rows = rows.assign(**{name: (seconds * share).round(9) for name, share in shares.items()})
    rows["server"] = np.array([f"oss{n:03d}" for n in range(SERVERS)], object)[target % SERVERS]
    rows = rows.assign(job=run + 4000, round=in_run, client=node, rank=rank, fullness=target / 2000)
    return rows.assign(**_AS_EXPORTED)[COLUMNS]


def write_table(path: Path, pairs: int, shape: Shape) -> None:
    numbers = np.random.default_rng(0).permutation(pairs) if shape.shuffled else np.arange(pairs)
    with path.open("w") as file:
        for first in range(0, pairs, _ROWS_AT_ONCE):
            rows = _rows(numbers[first : first + _ROWS_AT_ONCE], pairs, shape)
            rows.to_csv(file, index=False, header=not first)


def _read_csv(table: Path) -> list[float]:
    """Return the CPU time of the call, and that of its process."""
    command = [*PYTHON, "-W", "ignore", "-c", _READ_CSV, table]
    return list(map(float, subprocess.check_output(command, env=VARIABLES).split()))


def compare(folder: Path, name: str, pairs: int, trials: int) -> None:
    shape, table, study = SHAPES[name], folder / "pairs.csv", folder / "study"
    write_table(table, pairs, shape)

    def imported(afresh: bool = not shape.again, memory: bool = False) -> Cost:
        if afresh:
            shutil.rmtree(study, ignore_errors=True)
        return cost(*BURSTLAB, "import", "pairs", study, table, memory=memory)

    if shape.again:
        imported(afresh=True)
    peak = imported(memory=True).memory_bytes  # Apart, since sampling it takes time.
    costs = in_turn({"own": imported, "pandas": lambda: _read_csv(table)}, trials)
    own_s = [each.cpu_s for each in costs["own"]]
    call, process = (
        spread(ratios(own_s, other), ".1f") for other in zip(*costs["pandas"], strict=True)
    )
    print(
        f"{name}, {table.stat().st_size / MIB:,.0f} MiB: over the call {call}; over its process "
        f"{process}; {np.median(own_s):.1f} s of CPU, {peak / MIB:,.0f} MiB",
        flush=True,
    )


def to_report(folder: Path, pairs: int = 15_000_000, name: str = "minimal") -> None:
    table, study = folder / "pairs.csv", folder / "study"
    write_table(table, pairs, SHAPES[name])
    print(f"{pairs:,} SYNTHETIC pairs ({name}), {table.stat().st_size / MIB:,.0f} MiB")
    for words in (("import", "pairs", study, table), ("analyse", study)):
        own = cost(*BURSTLAB, *words, memory=True)
        times = f"{own.wall_s:.0f} s, {own.cpu_s:.0f} s of CPU"
        print(f"{words[0]}: {times}, {own.memory_bytes / MIB:,.0f} MiB at its peak", flush=True)
    print(f"report.html: {(study / 'results/report.html').stat().st_size / MIB:.1f} MiB")


def main(words: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        if words[:1] == ["report"]:
            return to_report(Path(folder), *map(int, words[1:2]), *words[2:])
        pairs, trials = map(int, [*words[:2], *("1500000", "3")[len(words) :]])
        print(f"import pairs of {pairs:,} SYNTHETIC pairs, over pandas.read_csv")
        for name in words[2:] or SHAPES:
            compare(Path(folder), name, pairs, trials)


if __name__ == "__main__":
    main(sys.argv[1:])
