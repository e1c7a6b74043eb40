"""Rank 0's bookkeeping, all of it outside the timed bursts. No other rank imports h5py."""

import os
import shutil
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import h5py

from burstlab.base.errors import UserError
from burstlab.formats.documents import read_document
from burstlab.formats.journal import Journal, of_kind
from burstlab.formats.plan import Instance, Layout, Plan, Target
from burstlab.formats.seal import assemble, file_run
from burstlab.machine.filesystems.base import Backend, remove_job_folder
from burstlab.probe import LAUNCHED, node, side_by_side
from burstlab.probe.health import Reasons
from burstlab.probe.member import Measured
from burstlab.probe.rival_probes import RivalWatch

_CLEARING_S = 3
"""For a search, whose files are few and may lie on a target that hangs."""
_UNWOKEN = "Some wide files' times include opening idle connections, too many to open beforehand"


def _fields(layout: Layout) -> dict[str, object]:
    """Return what `asdict` does, in a tenth of its time."""
    return vars(layout) | {"components": [vars(component) for component in layout.components]}


class Recorder:
    def __init__(self, job_folder: Path, plan: Plan, backend: Backend) -> None:
        self._measurements = job_folder.parents[1]
        self._plan, self._backend = plan, backend
        self._launched = read_document(job_folder / LAUNCHED)
        try:
            self.journal = Journal(job_folder)
        except FileExistsError:
            raise UserError(f"job {plan.job} has been started before; it runs only once") from None
        self._rivals = RivalWatch(backend)
        self.targets: list[Target] = []
        """As they were when the job began."""

    def begin(
        self, client_hosts: list[str], nodes: dict[str, dict[str, object]]
    ) -> tuple[set[str], Reasons]:
        """Record the start and make the job's folders.

        Returns the targets that now say that they take no files, and those that gave this node no
        answer. Others have yet to agree about these."""
        targets = self._backend.targets_now(self._plan.targets)
        listed_now = {target.name for target in targets}
        targets += [t for t in self._plan.targets if t.unusable and t.name not in listed_now]
        planned = {target.name for target in self._plan.targets if not target.unusable}
        ailing = [target for target in targets if target.unusable and target.name in planned]
        unreached = {t.name: t.unusable for t in ailing if t.available_bytes is None}
        targets = [replace(t, unusable="") if t.name in unreached else t for t in targets]
        versions = {"h5py": h5py.__version__, "hdf5": h5py.version.hdf5_version}
        provenance: dict[str, object] = {**node.scheduler(), **versions, "nodes": nodes}
        provenance |= self._launched
        spaces = [disk for disk in map(shutil.disk_usage, self._backend.roots()) if disk.total]
        if spaces:
            provenance["fullness"] = max(disk.used / disk.total for disk in spaces)
        self.targets, listed = targets, [vars(target) for target in targets]
        self.journal.add("begin", client_hosts=client_hosts, targets=listed, provenance=provenance)
        for folder in self._backend.folders():
            if os.path.lexists(folder):
                raise UserError(f"{folder} exists already and is not this job's; it is untouched")
            # Journalled first, so that the folder is found again wherever a kill falls.
            self.journal.add("folder", path=str(folder))
            try:
                folder.mkdir(mode=0o700)
            except OSError as error:
                raise UserError(f"cannot create {folder}: {error.strerror}") from error
        self._rivals.start()
        return {target.name for target in ailing} - unreached.keys(), unreached

    def add(self, run: int, instance: int, as_run: Instance, measured: Measured) -> None:
        """Journal an instance, and what it was if the plan does not say."""
        planned = self._plan.runs[run].instances[instance : instance + 1]
        if measured.unwoken:
            self.journal.add("caution", run=run, text=_UNWOKEN)
        self.journal.add(
            "instance",
            run=run,
            instance=instance,
            detour=None if planned and as_run is planned[0] else asdict(as_run),
            cut_short=measured.problem is not None,
            # After a problem or in a search the file system may hang, and saving comes first.
            rival_probe=bool(planned) and not measured.problem and self._rivals.saw_a_rival(),
            device_bytes=measured.device_bytes,
            layouts=[_fields(layout) for layout in measured.layouts],
            samples=[vars(sample) for sample in measured.samples],
            phase=measured.phase and asdict(measured.phase),
        )

    def seal(self, run: int) -> None:
        if measured := assemble(self._plan, run, self.journal.events):
            file_run(self._measurements, measured)

    def remove_folders(self) -> None:
        folders = [event["path"] for event in of_kind(self.journal.events, "folder")]
        if not self._plan.searches:
            for folder in folders:
                remove_job_folder(Path(folder))
            return
        futures = side_by_side.start(
            {own: partial(remove_job_folder, Path(own)) for own in folders}
        )
        side_by_side.finish(futures, _CLEARING_S, None)
        self.journal.add("stuck", paths=[own for own in folders if not futures[own].done()])
