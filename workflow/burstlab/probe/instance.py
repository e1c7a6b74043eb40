"""One instance, as every rank goes through it in step."""

import errno
import os
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from burstlab.base.space import NO_SPACE
from burstlab.base.units import some_of
from burstlab.formats.plan import HDF5, POSIX, Instance, Layout, Writer
from burstlab.formats.sample import FAILED, Sample
from burstlab.machine.filesystems import blockdevice, pagecache
from burstlab.machine.filesystems.base import Backend, TargetsRefuse
from burstlab.machine.filesystems.bounds import Bounds, OutOfBounds, Reach
from burstlab.probe.burst import Burst
from burstlab.probe.creation import CreatingBurst, created_files
from burstlab.probe.health import Health, Reasons
from burstlab.probe.payload import Payload
from burstlab.probe.stream import StreamBurst, is_stream
from burstlab.probe.team import Team
from burstlab.probe.watch import Overdue, Watch

_PARTICLES = 100_000


@dataclass(frozen=True)
class Problem:
    """Why the job has to stop or, if only some targets refuse, to go round them."""

    reason: str
    full: bool = False
    refusing: Reasons = field(default_factory=dict)
    out_of_bounds: bool = False
    """Whether only this instance cannot be measured."""


SUSPENDED = Problem("The job was suspended in the middle of a burst, which was then made again")


@dataclass
class Measured:
    problem: Problem | None = None
    samples: list[Sample] = field(default_factory=list)
    """On rank 0, in the order of the writers. Empty if the burst never started."""
    layouts: list[Layout] = field(default_factory=list)
    device_bytes: int = 0
    """What rank 0's local disks moved meanwhile, for anyone; 0 if the files are not on one."""
    unwoken: bool = False
    """Whether a node may have had to open connections inside the burst."""


@dataclass(frozen=True)
class Member:
    """This rank's place in the job."""

    team: Team
    watch: Watch
    backend: Backend
    hosts: list[str]
    client_ranks: list[list[int]]
    epoch_offset: float
    """Added to this rank's monotonic clock, gives rank 0's wall clock."""
    devices: list[Path]
    """On rank 0, the counters of the local disks that hold the files."""
    health: Health
    payload: Payload = field(default_factory=Payload)

    def host_of(self, client: int) -> str:
        return self.hosts[self.client_ranks[client][0]]

    def users(self, instance: Instance, client: int) -> list[str]:
        """Return the hosts that touch a client's file: its own, and that which fills it."""
        clients = [client, (client + 1) % len(self.client_ranks)]
        return list(map(self.host_of, clients[: 1 + (instance.direction == "read")]))


class Step:
    """Create, (fill, for a read,) open, burst, read the layout back, report."""

    def __init__(self, member: Member, instance: Instance, name: str) -> None:
        self.member, self.instance, self.name = member, instance, name
        self.rank = member.team.rank
        self.ranks = [member.client_ranks[w.client][w.process] for w in instance.writers]
        self.writer = dict(zip(self.ranks, instance.writers, strict=True)).get(self.rank)
        creators: dict[int, int] = {}
        for rank, writer in zip(self.ranks, instance.writers, strict=True):
            creators.setdefault(writer.file, rank)
        self.own_files = [file for file, rank in creators.items() if rank == self.rank]
        self.layouts = dict.fromkeys(self.own_files, Layout())
        self.collective = instance.interface != POSIX
        self.complaints: Reasons = {}
        """The targets that failed for this rank."""
        self._device_before = 0
        self._unwoken = False
        self._reaches = {n: Reach(file.targets) for n, file in enumerate(instance.files)}
        self._bounds = Bounds()
        self._by_default = member.backend.REMOTE and not all(f.targets for f in instance.files)
        if self._by_default:
            clients = {writer.client for writer in instance.writers}
            users = (host for client in clients for host in member.users(instance, client))
            self._bounds = member.health.bounds(users, member.backend.folder_name + name)

    def measure(self) -> Measured:
        team = self.member.team
        burst = self._burst(self.instance, self.writer) if self.writer else None
        preparations: list[Callable[[], None]] = [self._create]
        if self.member.backend.REMOTE:
            # A create can wait long for a stopped target, but the default's are not known before.
            preparations.insert(self._by_default, self._check)
        if self.instance.compute_s:
            preparations.insert(0, self._compute)
        if self.instance.direction == "read":
            # Ranks that evict one file at the same time see each other's pages, until the next try.
            preparations += [self._fill] + [lambda: self._evict(burst)] * (1 + self.instance.shared)
        if self.instance.quiet_s:
            preparations.append(self.keep_quiet)
        preparations.append(lambda: self._open(burst))
        for preparation in preparations:
            if problem := self._prepare(preparation):
                if burst and problem.refusing:
                    burst.close()
                return Measured(problem)
            if self._by_default and preparation == self._create:
                self._share_reaches()

        problem = sample = None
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
        problem = problem or team.first_problem(self._attempt(self._read_layouts))
        unwoken = self.member.backend.REMOTE and bool(team.first_problem(self._unwoken or None))
        message = (sample, burst and burst.began, self.member.epoch_offset, self.layouts)
        reports = team.report(message, self.ranks)
        if not reports:
            return Measured(problem)
        layouts = {file: layout for *_, own in reports for file, layout in own.items()}
        in_order = [layouts[n] for n in sorted(layouts)]
        return Measured(problem, self._align(reports), in_order, max(device_bytes, 0), unwoken)

    def _prepare(self, preparation: Callable[[], None]) -> Problem | None:
        team, reason = self.member.team, self.member.watch.reason_to_stop()
        stop = Problem(reason) if reason else None
        if self.collective:  # One rank that stayed out would leave the others waiting for ever.
            stop = team.first_problem(stop)
        return team.first_problem(stop or self._attempt(preparation, lambda: not self.collective))

    def keep_quiet(self) -> None:
        self.member.watch.sleep_until(time.monotonic() + self.instance.quiet_s)

    def _compute(self) -> None:
        """Keep a writer's core and its caches busy, with arithmetic on particles."""
        due = time.monotonic() + self.instance.compute_s
        position, velocity = np.linspace(0, 1, _PARTICLES), np.zeros(_PARTICLES)
        while self.writer and time.monotonic() < due and not self.member.watch.reason_to_stop():
            velocity -= 0.01 * np.sin(position)
            position += 0.01 * velocity

    def _device_bytes(self) -> int:
        return blockdevice.bytes_moved(self.member.devices)

    def remove_files(self) -> Problem | None:
        def remove() -> None:
            for file in self.own_files:
                located = self.member.backend.locate(*self._file(file))
                for path in created_files(located, self.instance):
                    path.unlink(missing_ok=True)
                located.remove()

        team = self.member.team
        if problem := team.first_problem(self._attempt(remove)):
            return problem
        # Otherwise the next burst's fsync would pay for committing these deletions.
        sync = self.member.backend.sync_folders
        return team.first_problem(self._attempt(sync) if self.rank == 0 else None)

    def _file(self, file: int) -> tuple[str, Layout]:
        return f"{self.name}-{file}", self.instance.files[file]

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

    def _create(self) -> None:
        for file in self.own_files:
            self.member.backend.create(*self._file(file))
            if self._by_default and not self.instance.files[file].targets:
                (path,) = self.member.backend.locate(*self._file(file)).paths
                self._reaches[file] = self._confine(path, file, file)
        self._read_layouts()

    def _confine(self, path: Path, file: int, turn: int) -> Reach:
        return self.member.backend.confine(path, self._sizes[file], self._bounds, turn)

    @cached_property
    def _sizes(self) -> dict[int, int]:
        """How long each file gets. Writers that take turns in it begin near its start."""
        totals, ends = Counter[int](), Counter[int]()
        for writer in self.instance.writers:
            totals[writer.file] += writer.bytes
            ends[writer.file] = max(ends[writer.file], writer.offset + writer.bytes)
        return {
            file: size // (self.instance.creates or 1) for file, size in (totals | ends).items()
        }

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

    def _share_reaches(self) -> None:
        team = self.member.team
        gathered = team.report({file: self._reaches[file] for file in self.own_files}, self.ranks)
        self._reaches = team.comm.bcast({file: own[file] for own in gathered for file in own})

    def _check(self) -> None:
        if self.member.health.asks:
            first = {w.file: self.member.host_of(w.client) for w in self.instance.writers[::-1]}
            uses = ((first[file], self._reaches[file]) for file in sorted(first))
            self.member.health.check(uses, self._bounds)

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

    def _read_layouts(self) -> None:
        for file in self.own_files:
            self.layouts[file] = self.member.backend.read_layout(*self._file(file))

    def _open(self, burst: Burst | None) -> None:
        if burst and self.writer:
            burst.open()
        if self.member.health.asks:
            self._wake()
        self._device_before = self._device_bytes()

    def _filler(self, writer: Writer) -> int:
        """The rank that writes what `writer` will read: the next client's, if it has the choice."""
        if self.collective:
            return self.member.client_ranks[writer.client][writer.process]
        clients = self.member.client_ranks
        return clients[(writer.client + 1) % len(clients)][writer.process]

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

    def _attempt(
        self, task: Callable[[], None], may_give_up: Callable[[], bool] = lambda: True
    ) -> Problem | None:
        try:
            self.member.watch.call(task, may_give_up)
        except Overdue as overdue:
            return Problem(f"{overdue} (still busy: {self._whereabouts()})")
        except TargetsRefuse as refusal:
            self.complaints = refusal.reasons
            named = some_of([f"{name} {why}" for name, why in refusal.reasons.items()])
            return Problem(f"{self._whereabouts()}: {named}", refusing=refusal.reasons)
        except OutOfBounds as error:
            return Problem(str(error), out_of_bounds=True)
        except OSError as error:
            return self._blame(error)
        return None

    def _whereabouts(self) -> str:
        who = f"rank {self.rank} on host {self.member.hosts[self.rank]}"
        writers = [w for w in self.instance.writers if self._filler(w) == self.rank]
        for writer in [self.writer] if self.writer else writers:
            layout = self.layouts.get(writer.file, Layout())
            targets = layout.targets or self.instance.files[writer.file].targets
            return f"{who}, target {', '.join(targets) or self.member.backend.storage.path}"
        return who

    def _blame(self, error: OSError) -> Problem:
        reason = f"{self._whereabouts()}: {error.strerror or error}"
        if error.filename:
            reason += f" ({error.filename})"
        if error.errno in NO_SPACE:
            return Problem(f"{reason}; free some space, inodes or quota", full=True)
        if error.errno == errno.EINVAL and self.instance.direct:
            return Problem(f"{reason}; the file system refuses O_DIRECT, so set direct: false")
        return Problem(reason)

    def _align(self, reports: list[tuple[Sample, float, float, object]]) -> list[Sample]:
        """Time each burst from the moment the barrier opened on its host.

        A writer that had to wait for a core sees the barrier late. By its own clock it would look
        fast, and bursts that ran one after the other would add up as if they had run together.
        """
        hosts = self.member.hosts
        opened: dict[str, tuple[float, float]] = {}
        for sample, began, epoch_offset, _ in sorted(reports, key=lambda report: report[1]):
            opened.setdefault(hosts[sample.rank], (began, began + epoch_offset))
        samples = []
        for sample, began, _, _ in reports:
            barrier, start = opened[hosts[sample.rank]]
            samples.append(replace(sample, start=start, seconds=sample.seconds + began - barrier))
        return samples
