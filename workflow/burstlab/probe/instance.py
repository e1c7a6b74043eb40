"""One instance, as every rank goes through it in step."""

import os
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from burstlab.base.space import NO_SPACE
from burstlab.formats.plan import HDF5, Instance, Writer
from burstlab.formats.sample import FAILED
from burstlab.machine.filesystems import blockdevice, pagecache
from burstlab.machine.filesystems.bounds import Reach
from burstlab.probe.burst import Burst
from burstlab.probe.creation import CreatingBurst
from burstlab.probe.files import InstanceFiles
from burstlab.probe.member import SUSPENDED, Measured, Member
from burstlab.probe.stream import StreamBurst, is_stream

_PARTICLES = 100_000


class Step(InstanceFiles):
    """Create, (fill, for a read,) open, burst, read the layout back, report."""

    def __init__(self, member: Member, instance: Instance, name: str) -> None:
        super().__init__(member, instance, name)
        self._device_before = 0
        self._unwoken = False

    def measure(self) -> Measured:
        team = self.member.team
        burst = self._burst(self.instance, self.writer) if self.writer else None
        preparations = self._making()
        if self.instance.compute_s:
            preparations.insert(0, self._compute)
        if self.instance.direction == "read":
            # Ranks that evict one file at the same time see each other's pages, until the next try.
            preparations += [self._fill] + [lambda: self._evict(burst)] * (1 + self.instance.shared)
        if self.instance.quiet_s:
            preparations.append(self.keep_quiet)
        preparations.append(lambda: self._open(burst))
        if problem := self._prepare_all(preparations):
            if burst and problem.refusing:
                burst.close()
            return Measured(problem)

        sample = None
        if burst:
            watch, resumed = self.member.watch, self.member.watch.resumed
            problem = self._attempt(
                lambda: burst.run(lambda: team.barrier(self.ranks)),
                may_give_up=lambda: burst.began is not None and not self.collective,
            )
            sample = burst.so_far()
            if sample.errno in NO_SPACE:
                problem = self._blame(OSError(sample.errno, os.strerror(sample.errno)))
            # Slurm also sends SIGCONT just before it ends a job.
            elif watch.resumed > resumed and not (problem or watch.reason_to_stop()):
                problem = SUSPENDED
        # Nobody touches the file system again until the last writer has finished.
        if (problem := team.first_problem(problem)) == SUSPENDED:
            return Measured(problem)  # Its times are the suspension's.
        device_bytes = self._device_bytes() - self._device_before if self._device_before else 0
        # A layout can grow with its file, so it is read again after the burst.
        problem = problem or self._agree(self._attempt(self._read_layouts))
        unwoken = self.member.backend.REMOTE and bool(
            team.first_problem(self._unwoken or None, eager=True)
        )
        message = (sample, burst and burst.began, self.member.epoch_offset, self.layouts)
        reports = team.report(message, self.ranks, eager=True)
        if not reports:
            return Measured(problem)
        layouts = {file: layout for *_, own in reports for file, layout in own.items()}
        in_order = [layouts[n] for n in sorted(layouts)]
        return Measured(problem, self._align(reports), in_order, max(device_bytes, 0), unwoken)

    def _compute(self) -> None:
        """Keep a writer's core and its caches busy, with arithmetic on particles."""
        due = time.monotonic() + self.instance.compute_s
        position, velocity = np.linspace(0, 1, _PARTICLES), np.zeros(_PARTICLES)
        while self.writer and time.monotonic() < due and not self.member.watch.reason_to_stop():
            velocity -= 0.01 * np.sin(position)
            position += 0.01 * velocity

    def _device_bytes(self) -> int:
        return blockdevice.bytes_moved(self.member.devices)

    def _burst(self, instance: Instance, writer: Writer) -> Burst:
        file = self.member.backend.locate(*self._file(writer.file))
        arguments = self.rank, instance, writer, file, self.member.payload
        if instance.creates and not self.collective:
            return CreatingBurst(*arguments, self._confiner(writer))
        if not self.collective:
            return (StreamBurst if is_stream(instance, file) else Burst)(*arguments)
        from burstlab.probe.collective import Hdf5Burst, MpiIoBurst  # Few jobs need them.

        together = Hdf5Burst if instance.interface == HDF5 else MpiIoBurst
        hosts = [self.member.hosts[rank] for rank in self.ranks]
        return together(
            *arguments, lambda: self.member.team.among(self.ranks), hosts, lambda: self.layouts[0]
        )

    def _confiner(self, writer: Writer) -> Callable[[Path, int], Reach] | None:
        """Return what keeps the files that a burst creates within bounds, if they could stray."""
        if not self._by_default or self.instance.files[writer.file].targets:
            return None
        if not self._bounds.shunned[""] and not self._too_many_targets():
            return None
        first = writer.file * self.instance.creates
        return lambda path, number: self._confine(path, writer.file, first + number)

    def _too_many_targets(self) -> bool:
        return 0 < self.member.backend.storage.most_stripes < len(self._bounds.allowed[""])

    def _reach(self, writer: Writer) -> Reach:
        layout = self.instance.files[writer.file]
        if not layout.targets or self.collective or self.instance.piece_bytes:
            return self._reaches[writer.file]
        return Reach(tuple(layout.targets_holding(writer.offset, writer.bytes)))

    def _wake(self) -> None:
        member, writers = self.member, self.instance.writers
        if self.instance.quiet_s or self.instance.direction == "read":
            self._check()  # Time has passed.
        hosts = [member.host_of(writer.client) for writer in writers]
        own = [
            self._reach(w) for w, at in zip(writers, hosts, strict=True) if at == member.health.host
        ]
        self._unwoken = not member.health.wake(own, self._bounds, len(set(hosts)))

    def _open(self, burst: Burst | None) -> None:
        if burst and self.writer:
            burst.open()
        if self.member.health.asks:
            self._wake()
        self._device_before = self._device_bytes()

    def _fill(self) -> None:
        writing = replace(self.instance, direction="write", direct=False, transfer_bytes=0)
        for writer in self.instance.writers:
            if self._filler(writer) == self.rank:
                burst = self._burst(writing, writer)
                burst.open()
                burst.run(barrier=lambda: None)
                if burst.sample.status == FAILED:
                    raise OSError(burst.sample.errno, os.strerror(burst.sample.errno))

    def _evict(self, burst: Burst | None) -> None:
        if not (burst and self.writer):
            return
        paths = self.member.backend.locate(*self._file(self.writer.file)).paths
        evicted = [pagecache.evict(path) for path in paths]
        hosts = self.member.hosts
        written_here = hosts[self._filler(self.writer)] == hosts[self.rank]
        burst.sample.cached = written_here and not all(evicted)
        if self.instance.evict_from_servers:
            burst.sample.cached |= not all(map(self.member.backend.evict_from_servers, paths))
