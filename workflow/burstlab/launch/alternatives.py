"""When a check's ranks do not start: trying other launchers and libraries, in the same job."""

import contextlib
import itertools
import json
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from burstlab.base.errors import UserError
from burstlab.base.publish import publish
from burstlab.config.launch import Launch
from burstlab.formats.documents import encode, read_document
from burstlab.formats.plan import Plan
from burstlab.launch import containers
from burstlab.launch.launcher import STUCK, launcher_template, supervise
from burstlab.launch.ranks import has_begun, is_check, python_ranks
from burstlab.launch.runtime import Runtime
from burstlab.ledger.jobs import Job
from burstlab.machine.schedulers.slurm import Slurm
from burstlab.probe import WORLD_PREFIX, mpi_library

_FILE_NAME = "alternatives.json"
_TRIAL_S = 45
_SRUN = {pmi: Slurm.LAUNCHER.replace("pmi2", pmi) for pmi in ("pmix", "cray_shasta")}
_MPIRUN = "mpirun -n {ranks} --map-by ppr:{ranks_per_node}:node --bind-to none"
_FOR_OPEN_MPI = {
    "": ["mpirun -n {ranks} --oversubscribe --bind-to none"],
    "slurm": [_SRUN["pmix"], _MPIRUN],
    "pbs": [_MPIRUN],
}
_FOR_MPICH = {
    "": ["mpiexec -n {ranks}"],
    # Cray MPICH takes what srun offers by default. PALS and Hydra both know `-ppn`.
    "slurm": [Slurm.LAUNCHER.replace(" --mpi=pmi2", ""), *_SRUN.values()],
    "pbs": ["mpiexec -n {ranks} -ppn {ranks_per_node}"],
}


@dataclass(frozen=True)
class Combination:
    launcher: str | None
    mpi: str | None
    in_container: bool


def _libraries(wanted: str | None) -> Iterator[tuple[str | None, Path | None]]:
    """Yield each value of `launch.mpi` that is worth a try, with its file if it is the site's."""
    yield None, None
    files = mpi_library.site_libraries()
    names = {file.resolve(): str(file) if n else mpi_library.SITE for n, file in enumerate(files)}
    with contextlib.suppress(UserError):
        if wanted:
            names[mpi_library.find(wanted).resolve()] = wanted
    yield from ((name, file) for file, name in names.items())


def combinations(own: Combination, scheduler: str, may_leave_container: bool) -> list[Combination]:
    """Return those that could work, nearest to `own` first."""
    default = launcher_template(Launch(), scheduler)
    # Written out, `mpiexec` would mean the site's, and the default is burstlab's own.
    usual = default if default.startswith("srun") else None
    places = {own.in_container, own.in_container and not may_leave_container}
    candidates = []
    for mpi, file in _libraries(own.mpi):
        launchers = [own.launcher, usual if own.launcher else None]
        if file:
            by_scheduler = _FOR_OPEN_MPI if mpi_library.is_open_mpi(file) else _FOR_MPICH
            launchers += by_scheduler[scheduler]
        pairs = itertools.product(launchers, places)
        candidates += [Combination(launcher, mpi, place) for launcher, place in pairs]

    def distance(other: Combination) -> tuple[bool, bool, bool]:
        moved = other.in_container != own.in_container
        return other.mpi != own.mpi, moved, other.launcher != own.launcher

    return sorted((other for other in dict.fromkeys(candidates) if other != own), key=distance)


def _as_config(own: Combination, other: Combination) -> str:
    changes = {key: getattr(other, key) for key in ("launcher", "mpi")}
    texts = [f"{k}: {json.dumps(new)}" for k, new in changes.items() if new != getattr(own, k)]
    advice = [f"`{'` and `'.join(texts)}` under `launch`"] if texts else []
    if other.in_container != own.in_container:
        advice.append("`container: never`")
    return ", and ".join(advice)


def search(
    job: Job, plan: Plan, launch: Launch, runtime: Runtime, scheduler: str, limit_s: float
) -> None:
    """If this is a check whose ranks did not start, note the nearest combination that does."""
    if not is_check(job) or has_begun(job):
        return
    own = Combination(launch.launcher, launch.mpi, bool(runtime.apptainer))
    may_leave = plan.provenance["config"].get("container") != "required"
    candidates = combinations(own, scheduler, may_leave)
    if containers.keeps_images(runtime.apptainer):  # The node's paths mean nothing in there.
        inside = (None, mpi_library.SITE, own.mpi)
        candidates = [
            other for other in candidates if not other.in_container or other.mpi in inside
        ]
    hosts = "" if plan.clients_may_share_hosts else f"{plan.clients} hosts"
    deadline, tried, advice = time.monotonic() + limit_s, 0, ""
    for other in candidates:
        if advice or (due := time.monotonic() + _TRIAL_S) > deadline:
            break
        changed = launch.model_copy(update={"launcher": other.launcher, "mpi": other.mpi})
        place = runtime if other.in_container else runtime.native("")
        try:
            command, environment = python_ranks(job, plan, changed, place, scheduler)
        except UserError:
            continue
        tried += 1
        log = job.folder / f"alternative{tried}.log"
        command += ["-m", "burstlab.probe.hello"]
        ending = supervise(job, command, log, environment, limit_s, is_stuck=partial(_is_past, due))
        if ending.stopped not in ("", STUCK):
            break
        world = f"{WORLD_PREFIX}{plan.ranks} ranks on {hosts}"
        if not ending.code and world in log.read_text(errors="replace"):
            advice = _as_config(own, other)
    publish(job.folder / _FILE_NAME, encode({"tried": tried, "advice": advice}))


def _is_past(due: float) -> bool:
    return time.monotonic() > due


def outcome(job: Job) -> str:
    """Return what the search found, as a sentence; empty if there was none."""
    noted = read_document(job.folder / _FILE_NAME)
    if noted.get("advice"):
        return f"In the same job the ranks did start another way: write {noted['advice']}"
    if noted.get("tried"):
        logs = job.folder / "alternative*.log"
        return (
            f"No other launcher or MPI in the job's sight worked ({noted['tried']} tried: {logs})"
        )
    return ""
