"""Import 5,000 Darshan logs on two cores, import them again, and analyse them.

The logs are those in pydarshan's wheel in turn, each made distinct by a few bytes at its end. One
in nine is the incident of 2,048 files.
"""

import importlib.util
import os
import resource
import subprocess
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path

from burstlab.base.units import format_size
from burstlab.topics.darshan.store import read_logs

COMMAND = [sys.executable, "-P", "-m", "burstlab"]
LOGS, GOAL_PER_S = 5000, 20


def timed(*words: object) -> tuple[float, float]:
    """Seconds on the clock, and of CPU in all processes."""
    began, before = time.monotonic(), resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([*COMMAND, *map(str, words)], check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu_s = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return time.monotonic() - began, cpu_s


def main(folder: Path) -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    wheel = Path(importlib.util.find_spec("darshan").origin).parent
    contents = [path.read_bytes() for path in sorted(wheel.rglob("*.darshan"))]
    study, logs = folder / "study", folder / "logs"
    logs.mkdir()
    for number, content in zip(range(LOGS), cycle(contents)):
        (logs / f"{number}.darshan").write_bytes(content + str(number).encode())
    wall_s, cpu_s = timed("import", "darshan", study, logs)
    kept = sum(path.stat().st_size for path in study.glob("measurements/_darshan/*"))
    count = int(read_logs(study).logs["copy_of"].isna().sum())
    print(
        f"{count:,} logs: {wall_s:.1f} s, {count / wall_s:.0f} a second, {cpu_s:.1f} s of CPU, "
        f"{format_size(kept)} kept"
    )
    print("Again: {:.1f} s, {:.1f} s of CPU".format(*timed("import", "darshan", study, logs)))
    print("Analysis: {:.1f} s, {:.1f} s of CPU".format(*timed("analyse", study)))
    if count != LOGS or count / wall_s < GOAL_PER_S:
        sys.exit(f"missed the goal: {LOGS:,} logs at {GOAL_PER_S} a second")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
