"""Phases that create, stat, open and delete files or directories."""

import contextlib
import ctypes
import os
from collections.abc import Sequence
from functools import partial

from burstlab.formats.plan import METADATA_OPERATIONS
from burstlab.formats.sample import Sample
from burstlab.machine.filesystems.removal import remove_tree
from burstlab.probe.member import Measured, Problem
from burstlab.probe.work.calls import LIBRARY, Calls, Ring, address_of, ring_for, room_for
from burstlab.probe.work.phases import Part, PhasedStep

_SHIFTS = {"create": 0, "stat": 1, "open": 2, "delete": 3}
_LOOKS = 8
"""How many of a process's entries are asked for their metadata target."""


def _sync_file_system() -> None:
    """One call for all of a process's files, as an fsync of each would be what is measured."""
    descriptor = os.open(".", os.O_RDONLY)
    try:
        if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    finally:
        os.close(descriptor)


def _name(writer: int, number: int) -> str:
    return f"{writer}.{number}"


def entry_calls(operation: str, entry: str, writer: int, size: int, ring: Ring) -> Calls:
    """Return one operation on a writer's entries, which are in the working directory."""
    code, into = METADATA_OPERATIONS.index(operation), room_for(size)
    return lambda batch, first: LIBRARY.entries(
        batch, code, entry == "directory", writer, first, size, address_of(into), ring
    )


class MetadataStep(PhasedStep):
    """Each operation is made by another client than the one before, as far as there are any."""

    _creator: Part | None = None
    """This rank's part in creating."""
    _targets: Sequence[str] = ()
    """The metadata target of each writer's entries."""

    def measure(self) -> Measured:
        self._by_default = False  # Its files are directories, which have no stripes.
        problem = self._prepare(self._create)
        if not problem and self.work.operations[0] != "create":
            part = self._part("create", 0)
            problem = self._prepare(partial(self._enter, part)) or self.untimed(part)
            problem = self._after_creating(part, problem)
        if problem:
            return Measured(problem)
        return self.all_phases()

    def _create(self) -> None:
        for file in self.own_files:
            turn = None if self.instance.shared else file + self.work.seed
            self.member.backend.make_directory(self.path_of(file), turn)

    def _shift(self, operation: str) -> int:
        """Never all the way round to the creator, if there is another client."""
        others, wanted = len(self.member.client_ranks) - 1, _SHIFTS[operation]
        return wanted and others and 1 + (wanted - 1) % others

    def _part(self, operation: str, shift: int) -> Part | None:
        if (number := self.number_for(shift)) is None:
            return None
        size = self.instance.transfer_bytes
        planned = self.work.calls if operation == "create" else self.made[number]
        part = Part(self.instance.writers[number], Sample(self.rank), planned)
        part.call_bytes = size if operation in ("create", "open") else 0
        part.sample.cached = operation in ("stat", "open") and self.is_where_it_was_made(number)
        part.metadata_target = self._targets[number] if self._targets else ""
        ring = Ring()
        if operation == "create" and size:
            ring, part.finish = (
                ring_for(self.member.payload, size, planned, False),
                _sync_file_system,
            )
        part.calls = entry_calls(operation, self.work.entry, number, size, ring)
        if operation == "create":
            self._creator = part
        return part

    def _enter(self, part: Part | None) -> None:
        """Short names spare each call the walk down the path, which is this node's work alone."""
        os.chdir(self.path_of(part.writer.file) if part else "/")

    def _look_up_target(self, part: Part | None) -> None:
        if not part:
            return
        number, made, backend = self.ranks.index(self.rank), part.timer.calls, self.member.backend
        names = (_name(number, n * made // _LOOKS) for n in range(_LOOKS if made else 0))
        paths = {self.path_of(part.writer.file) / name for name in names}
        part.metadata_target = ";".join(sorted(set(map(backend.metadata_target, paths))))

    def _after_creating(self, part: Part | None, problem: Problem | None) -> Problem | None:
        team = self.member.team
        if problem := problem or self._prepare(partial(self._look_up_target, part)):
            return problem
        self.share_what_was_made(part)
        self._targets = team.comm.bcast(team.report(part and part.metadata_target, self.ranks))
        return None

    def _phase(self, operation: str) -> Measured:
        part = self._part(operation, shift := self._shift(operation))
        if problem := self._prepare(partial(self._enter, part)):
            return Measured(problem)
        problem = self.timed(part, shift)
        if operation == "create":
            problem = self._after_creating(part, problem)
        measured = self.gathered(operation, part, shift, problem)
        if measured.phase and not (self.rank or self.instance.shared or problem):
            measured.phase.metadata_targets = ";".join(self.member.backend.metadata_targets())
        if measured.phase and operation == self.work.operations[0]:
            measured.phase.written_bytes = sum(self.made) * self.instance.transfer_bytes
        return measured

    def _remove_entries(self) -> None:
        """Remove what is left of this rank's entries, which a timed delete takes from the front."""
        os.chdir("/")
        if not self.writer or not (folder := self.path_of(self.writer.file)).is_dir():
            return
        remove = os.rmdir if self.work.entry == "directory" else os.unlink
        number, prefix = self.ranks.index(self.rank), f"{folder}/"
        with contextlib.suppress(FileNotFoundError):
            for entry in reversed(range(self._creator.timer.calls_so_far if self._creator else 0)):
                remove(prefix + _name(number, entry))

    def remove_files(self) -> Problem | None:
        """All ranks remove their entries side by side, and then the directories go."""

        def remove_folders() -> None:
            for file in self.own_files:
                with contextlib.suppress(FileNotFoundError):
                    remove_tree(self.path_of(file))

        team, backend = self.member.team, self.member.backend
        tasks = [
            self._remove_entries,
            remove_folders,
            backend.sync_folders if not self.rank else None,
        ]
        for task in tasks:
            if problem := team.first_problem(self._attempt(task) if task else None):
                return problem
        return None
