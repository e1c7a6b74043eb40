"""CPU time of each tool's reader on a synthetic file, and on one ten times as long."""

import argparse
import json
import tempfile
import time
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from statistics import median

from burstlab.base.project import ROOT
from burstlab.base.startup import relax_gc
from burstlab.bursts.importing.ior import read_ior
from burstlab.topics.tools.importing import import_results
from trials import in_turn, ratios, spread

DATA = ROOT / "tests/data"
MDTEST = (DATA / "tools/mdtest-4.1.txt").read_text()
IO500 = (DATA / "tools/io500-result_summary.txt").read_text()
FIO = json.loads((DATA / "tools/fio.json").read_text())
IOR = (DATA / "ior-cases/3.2-no-nodes-line.txt").read_text()
ELBENCHO = "ISO date,hosts,threads,operation,time ms [last],MiB/s [last],MiB [last]\n"
PERFLOG = "{}Z|reframe 3.12.0|Ior on s:p using e|jobid={}|write_bw={}|ref=0 (l=0, u=0)|MiB/s\n"


def _time(number: int) -> datetime:
    return datetime(2020, 1, 1) + timedelta(hours=number)


STARTS: dict[str, Callable[[int], str]] = {
    "io500": lambda n: IO500.replace("12.500000", f"{n + 1}.000000"),
    "mdtest": lambda n: MDTEST.replace("12/31/2026 03:37:52", f"{_time(n):%m/%d/%Y %T}"),
    "fio": lambda n: json.dumps({**FIO, "timestamp": 1_600_000_000 + 3600 * n}, indent=2),
    "elbencho": lambda n: f"{_time(n).isoformat()}Z,4,8,WRITE,8000,{n + 99},{8 * (n + 99)}\n",
    "reframe": lambda n: PERFLOG.format(_time(n).isoformat(), n, n + 1),
    "ior": lambda n: IOR.replace("Tue Mar  3 10:00:00 2026", _time(n).ctime()),
}


def cpu_seconds(tool: str, starts: int) -> float:
    """Return the time of one import. IOR's log is only read."""
    text = (ELBENCHO if tool == "elbencho" else "") + "".join(map(STARTS[tool], range(starts)))
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "results")).write_text(text)
        began = time.process_time()
        if tool == "ior":
            assert len(read_ior([path], "ior", "UTC", lambda note: None)) == starts
        else:
            said = import_results(tool, Path(folder, "study"), [path], lambda note: None)
            assert f" in {starts:,} jobs" in said
        return time.process_time() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--starts", type=int, default=365, help="in the shorter file")
    starts = parser.parse_args().starts
    relax_gc()  # As the command does.
    for tool in STARTS:
        cpu_seconds(tool, 2)  # The first call pays for imports.
        sizes = {"short": starts, "long": 10 * starts}
        seconds = in_turn({name: partial(cpu_seconds, tool, n) for name, n in sizes.items()}, 3)
        growth = spread(ratios(seconds["long"], seconds["short"]), ".1f")
        print(f"{tool}: {growth} times a tenth; {median(seconds['long']):.2f} s")


if __name__ == "__main__":
    main()
