"""The plan of a triage: one run, whose instances the job chooses."""

import os
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

from burstlab.base.errors import UserError
from burstlab.base.units import GIB, KIB, MIB, format_duration, format_size
from burstlab.design.registry import Experiments
from burstlab.design.site import survey
from burstlab.design.study import Study
from burstlab.formats.plan import BLOCK_BYTES, Policy, Storage, Target
from burstlab.formats.unusable import HANGS
from burstlab.machine.filesystems.hung import Hung, unless_hung
from burstlab.machine.filesystems.lustre.client import is_silent
from burstlab.machine.filesystems.registry import open_backend
from burstlab.probe.watch import usable_time

MOST_NODES = 8
"""Unless more are asked for: a small job starts soon."""
_STREAMS, _MOST_STREAMS = 16, 64
_STREAM_BYTES, _LEAST_STREAM_BYTES = 256 * MIB, 32 * KIB
_SHARE_OF_SPACE, _AMPLE_BYTES = 0.25, 128 * GIB


def deadline_s(walltime_s: float) -> float:
    return min(max(usable_time(walltime_s) / 12, 4), 12)


def nodes_for(study: Study, scheduler: str) -> int:
    """Return the config's, or else the two that it takes to tell a node from a target."""
    clients = study.config.clients
    if "nodes" in clients.model_fields_set:
        return min(clients.nodes, MOST_NODES)
    return 2 if scheduler else 1


def _answers(path: Path, seconds: float) -> bool:
    try:
        unless_hung([path], partial(os.path.lexists, path / f".burstlab-{os.getpid()}"), seconds)
    except Hung:
        return False
    return True


def _without(study: Study, directories: list[str]) -> Study:
    """Also leave out the experiments, whose bursts need no room now."""
    settings = study.config.filesystem
    left = [name for name in settings.directories if name not in directories]
    if directories and not left:
        raise UserError(f"no directory under {settings.path} answers; see the mount")
    changes: dict[str, object] = {"filesystem": settings.model_copy(update={"directories": left})}
    changes |= {"experiments": Experiments(), "applications": {}, "workloads": {}}
    return Study(study.folder, study.config.model_copy(update=changes), filed_as=study.filed_name)


def _with_free_bytes(storage: Storage, targets: list[Target]) -> list[Target]:
    """Give directories their free space, as OSTs have it."""
    for root in open_backend(storage).roots():
        if not os.access(root, os.W_OK | os.X_OK):
            raise UserError(f"you may not write to {root}; choose another `filesystem.path`")
    disks = {name: shutil.disk_usage(path) for name, path in storage.directories.items()}
    free = {name: disk.free for name, disk in disks.items() if disk.total}
    return [replace(t, available_bytes=free.get(t.name, t.available_bytes)) for t in targets]


def _cramped(targets: list[Target]) -> set[str]:
    """Return those with so little room that it would shrink the bursts on all the others."""
    free = {t.name: t.available_bytes for t in targets if t.available_bytes is not None}
    least = min(median(free.values() or [0]) / 4, _AMPLE_BYTES)
    return {name for name, own in free.items() if own < least}


def targets_for(study: Study, patience_s: float) -> tuple[Storage, list[Target]]:
    """List the targets. One that gives this node no answer is left for the job's nodes to try,
    unless it is a directory, which would hold up the job's start."""
    settings, paths = study.config.filesystem, study.probed_paths
    unless_hung(paths[:1], partial(os.path.isdir, paths[0]))  # The whole mount is no one target.
    named = zip(settings.directories, paths[1:], strict=False)
    silent = [name for name, path in named if not _answers(path, patience_s)]
    storage, site = survey(_without(study, silent), patience_s=patience_s)
    usable = unless_hung(paths[:1], partial(_with_free_bytes, storage, list(site.targets)))
    cramped, hung = _cramped(usable), f"{HANGS}{format_duration(patience_s)}"
    directories = {name: own for name, own in storage.directories.items() if name not in cramped}
    return replace(storage, directories=directories), [
        *(replace(t, unusable="too little free space") if t.name in cramped else t for t in usable),
        *(replace(t, unusable="") if is_silent(t) else t for t in site.unusable),
        *(Target(name, storage.servers.get(name, ""), unusable=hung) for name in silent),
    ]


def _room(storage: Storage, targets: list[Target]) -> float:
    """Return how much one step may write. All of it may go to one target."""
    free = [t.available_bytes for t in targets if t.available_bytes is not None and not t.unusable]
    if not targets and (disk := shutil.disk_usage(storage.path)).total:
        free.append(disk.free)
    return _SHARE_OF_SPACE * min(free, default=float("inf"))


def policy_for(
    study: Study, storage: Storage, targets: list[Target], nodes: int, walltime_s: float
) -> Policy:
    config = study.config
    streams = min(max(config.clients.processes_per_node, _STREAMS), _MOST_STREAMS)
    room = unless_hung([Path(storage.path)], partial(_room, storage, targets))
    room = min(room, config.budget.peak_space or room)
    if (size := int(min(room / (nodes * streams), _STREAM_BYTES))) < _LEAST_STREAM_BYTES:
        needed = format_size(_LEAST_STREAM_BYTES * nodes * streams)
        raise UserError(
            f"a triage needs {needed} at a time, and a quarter of the free space or "
            f"`budget.peak_space` leaves {format_size(room)}; free some space, or raise that"
        )
    return Policy(
        deadline_s=deadline_s(walltime_s),
        practical_size=config.analysis.practical_size,
        streams=streams,
        stream_bytes=size - size % BLOCK_BYTES,
        most_bytes=config.budget.bytes_written or 0,
    )
