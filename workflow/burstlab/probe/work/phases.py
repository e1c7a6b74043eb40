"""What all phases share: the barrier, the timing, and gathering the result."""

import errno
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from burstlab.base.space import NO_SPACE
from burstlab.formats.phases import Phase, Process
from burstlab.formats.plan import Instance, Layout, Writer
from burstlab.formats.sample import AT_LEAST, FAILED, OK, Sample
from burstlab.probe.collective import FAILURES, as_os_error
from burstlab.probe.files import InstanceFiles
from burstlab.probe.member import SUSPENDED, Measured, Member, Problem
from burstlab.probe.work.calls import Calls
from burstlab.probe.work.timer import STEPS, Counts, Timer, coarser


@dataclass
class Part:
    """One process's part in a phase."""

    writer: Writer
    sample: Sample
    planned_calls: int = 0
    call_bytes: int = 0
    calls: Calls | None = None
    finish: Callable[[], object] = lambda: None
    """What makes its calls last, inside the timing."""
    timer: Timer = field(default_factory=Timer)
    metadata_target: str = ""
    servers_evicted: bool = False

    def sample_so_far(self) -> Sample:
        calls = self.timer.calls_so_far
        sample = replace(self.sample, calls=calls, bytes=calls * self.call_bytes)
        if sample.status == AT_LEAST:
            sample.seconds = (time.monotonic_ns() - self.timer.began_ns) / 1e9
        return sample

    def process(self) -> Process:
        timer, buckets = self.timer, np.flatnonzero(self.timer.histogram)
        times = (timer.ended_ns - timer.began_ns) / 1e9, timer.longest_ns / 1e9
        histogram = buckets.tolist(), timer.histogram[buckets].tolist()
        return Process(self.planned_calls, *times, *histogram, self.metadata_target)


def attempt_through_library(call: Callable[[], object]) -> None:
    """Raise what MPI-IO or HDF5 raise as an OSError."""
    try:
        call()
    except FAILURES as error:
        raise error if isinstance(error, OSError) and error.errno else as_os_error(error) from None


class PhasedStep(InstanceFiles):
    """An instance whose phases follow each other. All but the last go to `record` as they end."""

    def __init__(
        self, member: Member, instance: Instance, name: str, record: Callable[[Measured], None]
    ) -> None:
        super().__init__(member, instance, name)
        assert instance.work
        self.work, self._record = instance.work, record
        # Opening, syncing and closing a shared file through a library take all its ranks.
        self.collective = self.collective and instance.shared
        self.made = [0] * len(instance.writers)
        """The calls that each writer made in the phase that wrote or created."""

    def path_of(self, file: int) -> Path:
        return self.member.backend.locate(*self._file(file)).paths[0]

    def clients(self, shift: int) -> list[int]:
        """Return who does each writer's part, if it is the client `shift` places on."""
        count = len(self.member.client_ranks)
        return [(writer.client + shift) % count for writer in self.instance.writers]

    def ranks_for(self, shift: int) -> list[int]:
        places = zip(self.clients(shift), self.instance.writers, strict=True)
        return [self.member.client_ranks[client][writer.process] for client, writer in places]

    def number_for(self, shift: int) -> int | None:
        """Return which writer's part this rank does, if any."""
        ranks = self.ranks_for(shift)
        return ranks.index(self.rank) if self.rank in ranks else None

    def is_where_it_was_made(self, number: int) -> bool:
        return self.member.hosts[self.ranks[number]] == self.member.hosts[self.rank]

    def share_what_was_made(self, part: Part | None) -> None:
        team = self.member.team
        self.made = team.comm.bcast(team.report(part and part.timer.calls, self.ranks))

    def untimed(self, part: Part | None, duration_s: float = 0) -> Problem | None:
        """Make the calls only for what they leave behind."""

        def make() -> None:
            if part and part.calls:
                self._run(part, duration_s)
                if part.sample.errno:
                    raise OSError(part.sample.errno, os.strerror(part.sample.errno))

        return self._prepare(make) or self._stopped()

    def _stopped(self) -> Problem | None:
        reason = self.member.watch.reason_to_stop()
        return self.member.team.first_problem(Problem(reason) if reason else None)

    def _run(self, part: Part, duration_s: float) -> None:
        sample, timer, whole = part.sample, part.timer, []
        stop = self.member.watch.reason_to_stop

        def make() -> None:
            assert part.calls
            whole.append(timer.run(part.calls, part.planned_calls, duration_s, stop))

        # A rank that failed still joins the others' sync, or they would wait for it.
        for call in (make, part.finish):
            try:
                attempt_through_library(call)
            except OSError as error:
                sample.errno = sample.errno or error.errno or errno.EIO
        now_ns = time.monotonic_ns()
        sample.seconds, sample.fsync_s = (
            (now_ns - timer.began_ns) / 1e9,
            (now_ns - timer.ended_ns) / 1e9,
        )
        sample.status = FAILED if sample.errno else OK if all(whole) else AT_LEAST

    def timed(self, part: Part | None, shift: int) -> Problem | None:
        """Wait at the barrier, and make the calls. An I/O error only makes the sample `failed`."""
        team, watch, problem = self.member.team, self.member.watch, None
        if part:
            resumed, ranks = watch.resumed, self.ranks_for(shift)

            def run() -> None:
                team.barrier(ranks)
                self._run(part, self.work.duration_s)

            problem = self._attempt(run, lambda: bool(part.timer.began_ns) and not self.collective)
            if (number := part.sample.errno) in NO_SPACE:
                problem = self._blame(OSError(number, os.strerror(number)))
            elif part.sample.status == AT_LEAST:
                problem = problem or Problem(watch.reason_to_stop())
            elif watch.resumed > resumed and not (problem or watch.reason_to_stop()):
                problem = SUSPENDED
        return team.first_problem(problem)

    def gathered(
        self, operation: str, part: Part | None, shift: int, problem: Problem | None
    ) -> Measured:
        """Return the phase on rank 0. It is the last if none follows it, or if it went wrong."""
        if problem == SUSPENDED:
            return Measured(problem)  # Its times are the suspension's.
        team, ranks = self.member.team, self.ranks_for(shift)
        failed = team.first_problem((part and part.sample.status == FAILED) or None)
        is_last = bool(problem or failed) or operation == self.work.operations[-1]
        layouts = team.report(self.layouts, self.ranks)
        message = part and (
            (part.sample_so_far(), part.timer.began_ns / 1e9, self.member.epoch_offset, None),
            part.process(),
            (part.timer.step_ns, np.trim_zeros(part.timer.progress, "b")),
            (part.timer.batch.writes * part.call_bytes, part.servers_evicted),
        )
        phase = Phase(operation, self.work.duration_s, 0, [], self.clients(shift), is_last=is_last)
        if not (reports := team.report(message, ranks)):
            return Measured(problem, phase=phase)
        timings, phase.processes, timelines, extras = map(list, zip(*reports, strict=True))
        samples = self._align(timings)
        late_s = [late.seconds - own[0].seconds for late, own in zip(samples, timings, strict=True)]
        for process, late in zip(phase.processes, late_s, strict=True):
            process.calls_s += late
        phase.step_s, phase.progress = _together(timelines, late_s)
        phase.written_bytes = sum(written for written, _ in extras)
        phase.servers_evicted = all(evicted for _, evicted in extras)
        known: dict[int, Layout] = {file: own[file] for own in layouts for file in own}
        return Measured(problem, samples, [known[file] for file in sorted(known)], phase=phase)

    def _phase(self, operation: str) -> Measured:
        raise NotImplementedError

    def all_phases(self) -> Measured:
        """Return the last one. Each of the others is saved before the next begins."""
        for operation in self.work.operations:
            measured = self._phase(operation)
            if measured.problem or not measured.phase or measured.phase.is_last:
                break
            self._record(measured)
        return measured


def _together(timelines: list[tuple[int, Counts]], late_s: list[float]) -> tuple[float, list[int]]:
    """Add up the processes' progress. One that saw the barrier late is moved by as much."""
    step_ns = max(step for step, _ in timelines)
    delays = [round(1e9 * late / step_ns) for late in late_s]
    total = np.zeros(STEPS + max(delays), np.int64)
    for (step, progress), delay in zip(timelines, delays, strict=True):
        own = coarser(progress, step_ns // step)
        total[delay : delay + len(own)] += own
    return step_ns / 1e9, np.trim_zeros(total, "b").tolist()
