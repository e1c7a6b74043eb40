"""A workload's time for each call over that of fio, and of mdtest.

    .venv/bin/python benchmarks/workloads.py [--trials N] [--processes N] [--only NAME] [FOLDER...]

Each trial launches both tools once, in a random order, since the speed of a virtual machine drifts.
mdtest must be built with the MPI in .venv.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from burstlab.bursts.workloads import read_workloads
from burstlab.design.study import Study
from burstlab.launch.measure import measure
from burstlab.launch.runtime import SAVED, Runtime
from burstlab.ledger.scan import take_inventory
from burstlab.machine.filesystems.mounts import mount_of
from peers import MPIEXEC
from trials import in_turn, ratios, spread

_RANDOM = {"operation": "read", "access": "random", "transfer_size": "4k", "file_size": "128m"}
WORKLOADS = {
    "sustained": {"operation": ["write", "read"], "transfer_size": "1m", "file_size": "512m"},
    "random": _RANDOM,
    "random, direct": {**_RANDOM, "file_size": "64m", "direct": True},
    "metadata": {"operation": ["create", "stat", "delete"], "files_per_process": 20_000},
}
_MDTEST_ROWS = {"create": "creation", "stat": "stat", "delete": "removal"}


@dataclass(frozen=True)
class Bench:
    """Each tool's method launches it, and returns each operation's calls a second."""

    folder: Path
    data: Path
    processes: int
    workload: dict

    def burstlab(self) -> dict[str, float]:
        shutil.rmtree(self.folder / "measurements", ignore_errors=True)
        workloads = {"bench": self.workload | {"processes": self.processes}}
        config = {"filesystem": {"path": str(self.data)}, "runs": 1, "rounds": 1}
        (self.folder / "config.yaml").write_text(json.dumps(config | {"workloads": workloads}))
        study = Study.open(self.folder)
        Runtime().save(study.folder / SAVED)
        measure(study, study.wanted(), print)
        results = read_workloads(study.folder, take_inventory(study.folder).attempts).results
        assert set(results["status"]) == {"ok"}
        return dict(zip(results["operation"], results["ops_per_s"], strict=True))

    def fio(self) -> dict[str, float]:
        """With its default data, which is its fastest, and with its latencies, as we have ours."""
        own = self.workload
        options = {
            **{"ioengine": "psync", "fallocate": "none", "end_fsync": 1, "disk_util": 0},
            **{"size": own["file_size"], "numjobs": self.processes, "group_reporting": 1},
            **{"filename_format": "data.$jobnum", "output-format": "json"},
            "mem": "mmap",  # Into a buffer that is not aligned, some processors copy at half speed.
        }
        command = ["fio", *(f"--{key}={value}" for key, value in options.items())]
        reading = [f"--rw={'randread' if 'access' in own else 'read'}", "--unlink=1"]
        reading += [f"--bs={own['transfer_size']}", f"--direct={own.get('direct', 0):d}"]
        rates = {}
        # In one launch, fio would lay the files out for the read before it timed the write.
        for way, words in (
            ("write", ["--rw=write", "--bs=1m", "--create_on_open=1"]),
            ("read", reading),
        ):
            said = subprocess.check_output([*command, f"--name={way}", *words], cwd=self.data)
            done = json.loads(said)["jobs"][0][way]
            rates[way] = 1000 * done["total_ios"] / done["runtime"]
        return rates

    def mdtest(self) -> dict[str, float]:
        files = str(self.workload["files_per_process"])
        command = [
            MPIEXEC,
            "-n",
            str(self.processes),
            "mdtest",
            "-n",
            files,
            "-F",
            "-C",
            "-T",
            "-r",
        ]
        command += ["-u", "-d", self.data / "mdtest"]
        said = subprocess.check_output(command, text=True)
        assert f"launched with {self.processes} total task" in said, "mdtest has another MPI"
        return {
            operation: float(re.findall(rf"File {row}\s+:?\s*([\d.]+)", said)[0])
            for operation, row in _MDTEST_ROWS.items()
        }


def compare(bench: Bench, trials: int) -> list[str]:
    peer = bench.mdtest if "files_per_process" in bench.workload else bench.fio
    rates = in_turn({"own": bench.burstlab, "peer": peer}, trials)
    lines = []
    for operation in rates["own"][0]:
        own, theirs = ([trial[operation] for trial in rates[tool]] for tool in ("own", "peer"))
        over = f"time over {peer.__name__}'s {spread(ratios(theirs, own))}"
        lines.append(f"{operation:<7} {median(own):>10,.0f}/s, {over}")
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, default=[Path.cwd()])
    parser.add_argument("--trials", type=int, default=15)
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--only", choices=list(WORKLOADS), action="append")
    given = parser.parse_args()
    if lacking := [name for name in ("fio", "mdtest") if not shutil.which(name)]:
        sys.exit(f"{lacking[0]} is not on PATH")
    for place in given.folders:
        for name in given.only or WORKLOADS:
            with (
                tempfile.TemporaryDirectory(dir=place) as data,
                tempfile.TemporaryDirectory() as rest,
            ):
                bench = Bench(Path(rest), Path(data).resolve(), given.processes, WORKLOADS[name])
                for line in compare(bench, given.trials):
                    print(f"{mount_of(place).type:<6} {name:<15} {line}", flush=True)


if __name__ == "__main__":
    main()
