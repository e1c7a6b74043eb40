"""Reasons to refuse a plan before anything starts."""

import io
import mmap
import os
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from burstlab.base.units import MIB, format_duration, format_size
from burstlab.design.application import Launched
from burstlab.design.cost import USABLE_SHARE, RunCost, Schedule, Spent, bytes_by_target
from burstlab.design.study import Study
from burstlab.formats.plan import BLOCK_BYTES, POSIX, Program, Storage
from burstlab.machine.filesystems import pagecache
from burstlab.machine.filesystems.lustre.layout import request
from burstlab.machine.filesystems.registry import open_backend


def refusals(study: Study, storage: Storage, schedule: Schedule, spent: Spent) -> Iterator[str]:
    """Yield each reason to refuse the plan, with its fix."""
    if not schedule.jobs:
        return
    yield from over_budget(study, schedule, spent)
    yield from _too_long(study, schedule)
    by_device = defaultdict(list)
    for root in open_backend(storage).roots():
        if not os.access(root, os.W_OK | os.X_OK):
            yield f"you may not write to {root}; choose another directory under `filesystem`"
            return
        by_device[root.stat().st_dev].append(root)
    for roots in by_device.values():
        yield from _over_free_space(roots, schedule, whole=len(by_device) == 1)
    for name, cost in schedule.costs.items():
        if storage.backend == "lustre":
            yield from _unfit_for_lustre(name, cost)
        if isinstance(settings := study.designs[name].settings, Launched):
            yield from _not_there(name, settings.program(study.folder), study)
        if cost.sweep[0].direct and not cost.sweep[0].work:
            yield from _misaligned(name, cost)
    if any(instance.direct for cost in schedule.costs.values() for instance in cost.sweep):
        for roots in by_device.values():
            yield from _no_direct_io(roots[0])


def over_budget(
    study: Study, schedule: Schedule, spent: Spent, subject: str = "the plan"
) -> Iterator[str]:
    for key, needed, used, show in (
        ("bytes_written", schedule.bytes_written, spent.bytes_written, format_size),
        ("peak_space", schedule.peak_bytes, 0, format_size),
        ("node_hours", schedule.node_hours, spent.node_hours, "{:,.4g} node-hours".format),
    ):
        if (allowed := getattr(study.config.budget, key)) is not None and used + needed > allowed:
            problem = f"{subject} needs {show(needed)} and `budget.{key}` allows {show(allowed)}"
            if used:
                problem += f", of which this campaign's jobs have spent {show(used)}"
            yield f"{problem}; raise the budget, or ask for fewer runs or smaller sweeps"


def _too_long(study: Study, schedule: Schedule) -> Iterator[str]:
    walltime = study.config.launch.walltime
    for name, cost in schedule.costs.items():
        if cost.seconds > USABLE_SHARE * walltime:
            yield (
                f"one run of {name} would take about {format_duration(cost.seconds)}, too long for "
                f"`launch.walltime` of {format_duration(walltime)}; raise that, or "
                "`budget.assumed_bandwidth` if your targets are faster"
            )


def _over_free_space(roots: list[Path], schedule: Schedule, whole: bool) -> Iterator[str]:
    needed = float(schedule.peak_bytes)
    if not whole:
        # Targets are drawn at random, so the busiest ones may all fall on this device.
        needed = max(
            sum(sorted(bytes_by_target(instance).values())[-len(roots) :])
            if all(file.targets for file in instance.files)
            else instance.bytes
            for cost in schedule.costs.values()
            for instance in cost.sweep
        )
    free = shutil.disk_usage(roots[0]).free
    if needed > free:
        yield (
            f"the plan needs {format_size(needed)} at a time in {roots[0]}, which has "
            f"{format_size(free)} free; free some space, or use smaller sizes"
        )


def _not_there(name: str, program: Program, study: Study) -> Iterator[str]:
    """Yield what the application lacks: now, and not after a wait in the queue."""
    directory, first = Path(program.directory), program.command[0]
    if directory.is_absolute() and not directory.is_dir():
        yield f"the working directory of {name}, {directory}, does not exist; correct `directory`"
    elif "{" not in first and ("/" in first or not study.config.scheduler.prepares_jobs):
        search = program.environment.get("PATH")
        if not shutil.which(directory / first if "/" in first else first, path=search):
            yield f"{name} runs {first!r}, which is no program that can be found; correct its path"


def _unfit_for_lustre(name: str, cost: RunCost) -> Iterator[str]:
    shapes = {(len(f.targets), f.stripe_bytes) for instance in cost.sweep for f in instance.files}
    try:
        for count, stripe_bytes in sorted(shapes - {(0, 0)}):
            request(range(count), stripe_bytes, existing=range(count))
    except ValueError as error:
        yield f"`{'workloads' if cost.sweep[0].work else 'experiments'}.{name}`: on Lustre {error}"


def _misaligned(name: str, cost: RunCost) -> Iterator[str]:
    for instance in cost.sweep:
        if instance.interface != POSIX:
            yield f"`experiments.{name}` uses MPI-IO or HDF5, never O_DIRECT; set direct: false"
            return
        sizes = [instance.size_bytes, instance.transfer_bytes, instance.piece_bytes]
        sizes += instance.array_bytes(instance.writers[0])
        for size in (*sizes, *(file.stripe_bytes for file in instance.files)):
            if size % BLOCK_BYTES:
                problem = f"`experiments.{name}` has direct: true and a size of {size:,} bytes"
                yield f"{problem}; O_DIRECT needs multiples of {BLOCK_BYTES:,}"
                return


def _no_direct_io(root: Path) -> Iterator[str]:
    """Try O_DIRECT. Some file systems refuse it, and some accept it and buffer all the same."""
    fix = "set direct: false"
    with tempfile.NamedTemporaryFile(prefix=".burstlab-direct-", dir=root) as file:
        try:
            with io.FileIO(os.open(file.name, os.O_WRONLY | os.O_DIRECT), "w") as direct:
                direct.write(mmap.mmap(-1, MIB))
        except OSError as error:
            yield f"{root} refuses O_DIRECT ({error.strerror}); {fix}"
            return
        if pagecache.resident_pages(Path(file.name)):
            yield f"{root} accepts O_DIRECT but buffers the data anyway; {fix}"
