"""Phases that write, read, or do both."""

import os
import shutil
from collections.abc import Callable
from functools import partial

from mpi4py import MPI

from burstlab.formats.plan import HDF5, MPI_IO, RANDOM, STRIDED
from burstlab.formats.sample import Sample
from burstlab.machine.filesystems import pagecache
from burstlab.machine.filesystems.removal import wait_for_space
from burstlab.probe.member import Measured, Problem
from burstlab.probe.mpi_library import why_no_parallel_hdf5
from burstlab.probe.work import order
from burstlab.probe.work.calls import Ring, ring_for
from burstlab.probe.work.handles import Handle, Hdf5Handle, MpiIoHandle, PosixHandle, Transfers
from burstlab.probe.work.order import Blocks
from burstlab.probe.work.phases import Part, PhasedStep, attempt_through_library

_FILL_BYTES, _LARGE_BYTES = 4 << 20, 1 << 20
_WRITER, _READER = 0, 1
"""How many clients on from the planned one."""


class DataStep(PhasedStep):
    """Create, write or fill, and then read from the next client what really was written."""

    _handle: Handle | None = None
    _comm: MPI.Intracomm | None = None

    def measure(self) -> Measured:
        if self.collective and self.instance.interface == HDF5 and (why := why_no_parallel_hdf5()):
            return Measured(Problem(f"a shared HDF5 file cannot be measured: {why}"))
        if problem := self._prepare_all(self._making()):
            return Measured(problem)
        if self.work.operations[0] != "write" and (problem := self._fill()):
            return Measured(problem)
        return self.all_phases()

    def remove_files(self) -> Problem | None:
        """Also wait for their space, or the next instance would compete with freeing it."""
        roots, team, free_bytes = self.member.backend.roots(), self.member.team, []

        def look() -> None:
            free_bytes.append(shutil.disk_usage(roots[0]).free)

        def wait() -> None:
            removed = sum(self.made) * self.instance.transfer_bytes
            wait_for_space(roots[0], free_bytes[0], removed, self.member.watch.reason_to_stop)

        def on_first(task: Callable[[], None]) -> Problem | None:
            return team.first_problem(
                self._attempt(task) if not self.rank and len(roots) == 1 else None
            )

        return on_first(look) or super().remove_files() or on_first(wait)

    def _part(self, shift: int) -> Part | None:
        if (number := self.number_for(shift)) is None:
            return None
        planned = self.made[number] if shift else self.work.calls
        writer = self.instance.writers[number]
        return Part(writer, Sample(self.rank), planned, self.instance.transfer_bytes)

    def _offsets(self, number: int, blocks: Blocks) -> Blocks:
        size = self.instance.transfer_bytes
        if self.instance.piece_bytes:
            return (blocks * len(self.ranks) + number) * size
        return blocks * size + self.instance.writers[number].offset

    def _written(self, number: int, calls: Blocks) -> Blocks:
        """Return the blocks of these calls of the write or the fill."""
        if self.work.operations[0] != "write":
            return calls
        return self._in_order(calls, self.work.calls, self.work.seed + number)

    def _in_order(self, calls: Blocks, blocks: int, seed: int) -> Blocks:
        if self.work.access == RANDOM:
            return order.shuffled(calls, blocks, seed)
        return order.strided(calls, blocks) if self._strides_alone() else calls

    def _strides_alone(self) -> bool:
        return self.work.access == STRIDED and not self.instance.piece_bytes

    def _read(self, number: int, calls: Blocks) -> Blocks:
        """Return blocks that were written, since a hole costs nothing to read. Random reads do not
        retrace random writes, which a file system may have laid down one after the other."""
        if self.work.access == RANDOM or self.work.operations[0] != "write":
            calls = self._in_order(calls, self.made[number], 2 * self.work.seed + number + 1)
        return self._written(number, calls)

    def _open(self, part: Part, shift: int, writing: bool, direct: bool) -> Handle:
        path, interface = self.path_of(part.writer.file), self.instance.interface
        if self.collective:
            self._comm = self.member.team.among(self.ranks_for(shift))
        comm = self._comm or MPI.COMM_SELF
        if interface == MPI_IO:
            self._handle = MpiIoHandle(path, writing, comm)
        elif interface == HDF5:
            size = self._sizes[part.writer.file] if shift == _WRITER else 0
            self._handle = Hdf5Handle(path, writing, comm, size)
        else:
            self._handle = PosixHandle(path, writing, direct, self.work.access == RANDOM)
        if writing:
            part.finish = self._handle.sync
        return self._handle

    def _close(self) -> None:
        handle, comm, self._handle, self._comm = self._handle, self._comm, None, None
        if handle:
            attempt_through_library(handle.close)
        if comm:
            comm.Free()

    def _each(self, part: Part | None, task: Callable[[Part], object]) -> Problem | None:
        """Have each process that has a part do something for it."""
        return self._prepare(lambda: attempt_through_library(lambda: part and task(part)))

    def _fill(self) -> Problem | None:
        """Write what is to be read: in order, and in large calls where the blocks adjoin."""
        part, size, calls = self._part(_WRITER), self.instance.transfer_bytes, self.work.calls
        at_once = 1 if self.instance.piece_bytes else max(min(_FILL_BYTES // size, calls), 1)
        while calls % at_once:
            at_once -= 1

        def prepare(part: Part) -> None:
            number, handle = self.ranks.index(self.rank), self._open(part, _WRITER, True, False)
            part.planned_calls = calls // at_once
            ring = ring_for(self.member.payload, size * at_once, part.planned_calls, False)
            part.calls = Transfers(
                handle, size * at_once, lambda own: self._offsets(number, own * at_once), ring, 0
            )

        problem = self._each(part, prepare) or self.untimed(part, self.work.fill_s)
        if problem := self._after_writing(problem):
            return problem
        self.share_what_was_made(part)
        self.made = [own * at_once for own in self.made]
        return None

    def _after_writing(self, problem: Problem | None) -> Problem | None:
        """Close the files, unless a call may be stuck in one. A layout can grow with its file."""
        if problem and not (problem.full or problem.refusing) and self._stopped():
            return problem
        closing = self._prepare(self._close)
        return problem or closing or self._prepare(self._read_layouts)

    def _evict(self, number: int, part: Part) -> None:
        if self.instance.interface == HDF5:  # Closing the file wrote to it once more.
            with self.path_of(part.writer.file).open("rb") as file:
                os.fsync(file)
        if (left := pagecache.evict_and_count(self.path_of(part.writer.file))) is None:
            part.sample.cached = self.is_where_it_was_made(number)
        else:
            part.sample.cached = left > 0
        # Read-ahead, and pages or records larger than a call, would serve the later calls.
        scattered = self.work.access == RANDOM or self._strides_alone()
        part.sample.cached |= (
            scattered and not self.instance.direct and part.call_bytes < _LARGE_BYTES
        )
        backend, left_to_first = self.member.backend, self.instance.shared and number > 0
        part.servers_evicted = backend.REMOTE and (
            left_to_first or backend.evict_from_servers(self.path_of(part.writer.file))
        )

    def _begin(self, operation: str, shift: int, number: int, part: Part) -> None:
        share = {"write": 0, "read": 1}.get(operation, self.work.read_share)
        size, direct = self.instance.transfer_bytes, self.instance.direct
        handle = self._open(part, shift, share < 1, direct)
        ring = (
            ring_for(self.member.payload, size, part.planned_calls, direct) if share < 1 else Ring()
        )
        blocks = partial(self._read if shift else self._written, number)
        part.calls = Transfers(
            handle, size, lambda own: self._offsets(number, blocks(own)), ring, share
        )

    def _phase(self, operation: str) -> Measured:
        shift = _WRITER if operation == "write" else _READER
        part, number, problem = self._part(shift), self.number_for(shift) or 0, None
        if shift:
            # Ranks that evict one file at the same time see each other's pages, until the next try.
            for _ in range(1 + self.instance.shared):
                problem = problem or self._each(part, partial(self._evict, number))
            problem = problem or self._prepare(self._check)
        if problem := problem or self._each(part, partial(self._begin, operation, shift, number)):
            return Measured(problem)
        problem = self._after_writing(self.timed(part, shift))
        if part:
            spent_s = (part.timer.ended_ns - part.timer.began_ns) / 1e9
            setattr(part.sample, "read_s" if operation == "read" else "write_s", spent_s)
        measured = self.gathered(operation, part, shift, problem)
        if measured.phase and operation == self.work.operations[0] != "write":
            measured.phase.written_bytes += sum(self.made) * self.instance.transfer_bytes
        if not shift and not problem:
            self.share_what_was_made(part)
        return measured
