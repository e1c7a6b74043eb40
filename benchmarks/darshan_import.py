"""Import 5,000 Darshan logs on two cores, import them again, and analyse them.

The logs are those in pydarshan's wheel in turn, each made distinct by a few bytes at its end. One
in nine is the incident of 2,048 files. Copies of a run would count once, so each stored log gets a
job of its own before the analysis.
"""

import importlib.util
import os
import tempfile
from functools import partial
from itertools import count, cycle
from pathlib import Path

from burstlab.topics.darshan import format as schema
from burstlab.topics.darshan.kept import kept_files
from burstlab.topics.darshan.store import read_logs
from trials import BURSTLAB, cost, show_over_libraries

LOGS, TRIALS = 5000, 3


def as_distinct_jobs(study: Path) -> None:
    jobs = count(1)
    for path in (study / name for name in kept_files(study)):
        header, rows = schema.read(path)
        path.unlink()
        rows = [row | {"job": str(next(jobs))} for row in rows]
        path.write_bytes(schema.encode(rows, header.pop("key"), **header))


def trial(logs: Path) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as study:
        importing = partial(cost, *BURSTLAB, "import", "darshan", study, logs)
        seconds = {f"Importing {LOGS:,} logs": importing().cpu_s, "Again": importing().cpu_s}
        as_distinct_jobs(Path(study))
        assert read_logs(Path(study)).logs["copy_of"].isna().sum() == LOGS
        return seconds | {"Analysing them": cost(*BURSTLAB, "analyse", study).cpu_s}


def main(logs: Path) -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    wheel = Path(importlib.util.find_spec("darshan").origin).parent
    contents = [path.read_bytes() for path in sorted(wheel.rglob("*.darshan"))]
    for number, content in zip(range(LOGS), cycle(contents)):
        (logs / f"{number}.darshan").write_bytes(content + str(number).encode())
    show_over_libraries(partial(trial, logs), TRIALS)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
