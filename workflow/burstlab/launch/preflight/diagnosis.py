"""What the preflight's job shows, whether it failed or ran."""

import os
import platform
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from burstlab.base.errors import UserError
from burstlab.base.units import counted, some_of
from burstlab.formats import runfile
from burstlab.formats.plan import Target
from burstlab.formats.sample import OK
from burstlab.formats.unusable import skipped_targets
from burstlab.launch import alternatives
from burstlab.launch.preflight.result import Result
from burstlab.launch.ranks import DID_NOT_START
from burstlab.ledger.jobs import Job

_CLOCK_TOLERANCE_S = 1.0
_SUBJECTS = {
    "MPI's world has": "world size",
    "the launcher placed": "hosts",
    "is not the same directory": "path",
    "quota": "quota",
    DID_NOT_START: "mpi",
    "`launch.mpi` ": "mpi",
    "mpi4py": "mpi",
    "`container: required`": "container",
}
_OTHER_MACHINE = re.compile("Exec format error|cannot execute binary file", re.IGNORECASE)
_UNSEEN_PATH = re.compile(r"mount source (.+?) doesn't exist")


def container_result(provenance: Mapping[str, str]) -> Result:
    if title := provenance["container_runtime"]:
        return Result("container", "ok", title)
    return Result(
        "container", "not checked", f"probes run natively: {provenance['native_because']}"
    )


def job_failure(error: UserError, jobs: Sequence[Job]) -> Result:
    message = str(error)
    if unseen := _UNSEEN_PATH.search(message):
        fix = "keep the study, burstlab and the file system on paths that all nodes mount"
        return Result("path", "failed", f"a node cannot see {unseen[1]}; {fix}. {message}")
    for job in jobs[-1:]:
        if job.log.exists() and _OTHER_MACHINE.search(job.log.read_text(errors="replace")):
            fix = "set `launch.architecture` to what `uname -m` prints on them"
            cause = f"the nodes cannot run this {platform.machine()} machine's programs"
            return Result("job", "failed", f"{cause}; {fix}. {message}")
        if outcome := alternatives.outcome(job):
            message += f". {outcome}"
    for words, subject in _SUBJECTS.items():
        if words in message:
            return Result(subject, "failed", message)
    if "the launcher ended" in message and message == str(error):
        message += "; check `launch.launcher`, `launch.binds` and `scheduler.modules`"
    return Result("job", "failed", message)


def _placement(runs: list[runfile.RunFile]) -> Iterator[Result]:
    if runs[0].header.backend == "posix":
        yield Result("placement", "not checked", "files cannot be placed on this file system")
        return
    tables = [run.tables["targets"] for run in runs]
    states = (zip(table["name"], table["unusable"], strict=True) for table in tables)
    unusable = {str(name): str(why) for pairs in states for name, why in pairs if why}
    for clause in skipped_targets(Target(name, unusable=why) for name, why in unusable.items()):
        yield Result("targets", "warning", f"{clause}; the study goes on without")
    for text in dict.fromkeys(text for run in runs for text in run.provenance.get("cautions", ())):
        yield Result("targets", "warning", text)
    if misplaced := sum(int((~run.tables["instances"]["placed_as_asked"]).sum()) for run in runs):
        detail = (
            f"files did not land where asked in {counted(misplaced, 'instance')}; ask whether "
            "users may set layouts (llite.*.enable_setstripe_gid)"
        )
        yield Result("placement", "failed", detail)
    else:
        used = len(tables[0]["name"]) - len(unusable)
        yield Result("placement", "ok", f"read back as asked, on {counted(used, 'target')}")


def _library(facts: Mapping[str, Any]) -> Result:
    detail = f"{facts['mpi_library']}, from {facts['mpi_file'] or 'an unknown file'}"
    if facts["environment"].get("FI_PROVIDER") == "tcp":
        detail += ", over TCP between nodes"
    return Result("mpi", "ok", detail)


def from_runs(runs: list[runfile.RunFile], processes: int) -> Iterator[Result]:
    header, nodes = runs[0].header, runs[0].provenance["nodes"]
    yield _library(next(iter(nodes.values())))
    yield Result("world size", "ok", f"{counted(header.clients * processes, 'rank')} in one world")
    if header.hosts == header.clients:
        yield Result("hosts", "ok", f"{counted(header.hosts, 'host')}: {some_of(list(nodes))}")
    else:
        fix = "for real nodes, use --profile slurm or --profile pbs"
        yield Result("hosts", "warning", f"{header.clients} clients share a host; {fix}")
    pairs = [run.tables["pairs"] for run in runs]
    if errors := {int(code) for table in pairs for code in table["errno"][table["status"] != OK]}:
        causes = ", ".join(map(os.strerror, errors))
        yield Result("path", "failed", f"some writes failed ({causes}); check the mount's health")
    else:
        inside = ", inside the container" if runs[0].provenance["image_digest"] != "" else ""
        yield Result("path", "ok", f"written from every node{inside}")
    yield from _placement(runs)
    host, facts = max(nodes.items(), key=lambda node: abs(node[1]["clock_ahead_s"]))
    offset = abs(facts["clock_ahead_s"])
    if offset <= _CLOCK_TOLERANCE_S:
        yield Result("clocks", "ok", f"within {offset:.3f} s of the first node's")
    else:
        fix = "timings do not depend on it, but dates do, so have its time service checked"
        yield Result("clocks", "warning", f"{host} is {offset:.1f} s off the first node; {fix}")
