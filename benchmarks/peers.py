"""The same bursts, a file per process, through the probe, fio and IOR."""

import json
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from burstlab.design import ior
from burstlab.design.planner import planned_run
from burstlab.design.site import survey
from burstlab.design.study import Study
from burstlab.formats import runfile
from burstlab.launch.measure import measure
from burstlab.launch.runtime import SAVED, Runtime
from burstlab.ledger.scan import take_inventory

MPIEXEC = Path(sys.executable).with_name("mpiexec")


@dataclass(frozen=True)
class Bench:
    """Each tool's method launches it once, and returns the seconds of each of its bursts."""

    folder: Path
    data: Path
    ranks: int
    burst_bytes: int
    transfer_bytes: int | None
    repeating: bool = False
    """Whether the peers write one buffer again and again: their fastest, but it compresses."""
    launches_s: list[float] = field(default_factory=list)
    """How long each launch took, from start to end."""

    @contextmanager
    def _launching(self) -> Iterator[None]:
        began = time.monotonic()
        yield
        self.launches_s.append(time.monotonic() - began)

    def study(self, bursts: int) -> Study:
        shutil.rmtree(self.folder / "measurements", ignore_errors=True)
        design = {"clients": self.ranks, "burst_sizes": self.burst_bytes}
        if self.transfer_bytes:
            design["transfer_size"] = self.transfer_bytes
        config = {
            "filesystem": {"path": str(self.data), "directories": ["one"]},
            "clients": {"nodes": self.ranks},
            **{"runs": 1, "rounds": bursts, "experiments": {"target_saturation": design}},
        }
        (self.folder / "config.yaml").write_text(json.dumps(config))
        return Study.open(self.folder)

    def job(self, bursts: int, runtime: Runtime) -> tuple[list[float], list[float]]:
        """Return when each of the probe's bursts began, and its seconds."""
        study = self.study(bursts)
        runtime.save(study.folder / SAVED)
        with self._launching():
            measure(study, study.wanted(), print)
        (attempt,) = take_inventory(study.folder).attempts
        pairs = runfile.read(study.folder / attempt.path).tables["pairs"]
        assert (pairs["bytes"] == self.burst_bytes).all()
        starts, seconds = (pairs[name].reshape(bursts, -1) for name in ("start", "seconds"))
        return starts.min(axis=1).tolist(), seconds.max(axis=1).tolist()

    def probe(self, bursts: int) -> list[float]:
        return self.job(bursts, Runtime())[1]

    def fio(self, bursts: int) -> list[float]:
        """It gives whole milliseconds."""
        options = {
            **{"ioengine": "psync", "rw": "write", "end_fsync": 1, "fallocate": "none"},
            **{"size": self.burst_bytes, "bs": self.transfer_bytes or self.burst_bytes},
            **{"numjobs": self.ranks, "group_reporting": 1, "unlink": 1, "create_on_open": 1},
            **{"gtod_reduce": 1, "disk_util": 0, "output-format": "json"},
            "refill_buffers": int(not self.repeating),
            "mem": "mmap",  # From a buffer that is not aligned, some processors copy at half speed.
        }
        command = ["fio", *(f"--{key}={value}" for key, value in options.items())]
        for number in range(bursts):
            command += [f"--name=burst{number}", "--stonewall"]
        with self._launching():
            said = subprocess.check_output(command, cwd=self.data)
        writes = [job["write"] for job in json.loads(said)["jobs"]]
        assert {it["io_bytes"] for it in writes} == {self.ranks * self.burst_bytes}
        return [it["runtime"] / 1000 for it in writes]

    def ior(self, bursts: int) -> list[float]:
        """With the arguments that `burstlab plan --ior` prints."""
        study = self.study(1)
        storage, site = survey(study)
        (instance,) = planned_run(study, site, study.wanted()[0], self.ranks).instances
        command = [MPIEXEC, "-n", str(self.ranks), "ior", *ior.arguments(instance, storage)]
        command += ["-l", "timestamp"] if self.repeating else []
        command += ["-i", str(bursts), "-O", "summaryFormat=JSON"]
        with self._launching():
            said = subprocess.check_output(command)
        (test,) = json.loads(said)["tests"]
        assert test["Options"]["tasks"] == self.ranks, "IOR was built with another MPI"
        return [result["wrRdTime"] for result in test["Results"]]

    def peers(self) -> dict[str, Callable[[int], list[float]]]:
        if not shutil.which("fio"):
            sys.exit("fio is not on PATH")
        return {"fio": self.fio, **({"IOR": self.ior} if shutil.which("ior") else {})}
