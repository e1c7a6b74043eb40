"""An instance's files: making them, blaming what fails on them, and removing them."""

import errno
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from burstlab.base.space import NO_SPACE
from burstlab.base.units import some_of
from burstlab.formats.plan import POSIX, Instance, Layout, Writer
from burstlab.formats.sample import Sample
from burstlab.machine.filesystems.base import TargetsRefuse
from burstlab.machine.filesystems.bounds import Bounds, OutOfBounds, Reach
from burstlab.probe.creation import created_files
from burstlab.probe.health import Reasons
from burstlab.probe.member import Measured, Member, Problem
from burstlab.probe.watch import Overdue


class InstanceFiles:
    """Every rank goes through each method in step."""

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
        self._reaches = {n: Reach(file.targets) for n, file in enumerate(instance.files)}
        self._bounds = Bounds()
        self._by_default = member.backend.REMOTE and not all(f.targets for f in instance.files)
        if self._by_default:
            clients = {writer.client for writer in instance.writers}
            users = (host for client in clients for host in member.users(instance, client))
            self._bounds = member.health.bounds(users, member.backend.folder_name + name)

    def measure(self) -> Measured:
        raise NotImplementedError

    def _making(self) -> list[Callable[[], None]]:
        """List the preparations that make the files."""
        preparations: list[Callable[[], None]] = [self._create]
        if self.member.backend.REMOTE:
            # A create can wait long for a stopped target, but the default's are not known before.
            preparations.insert(self._by_default, self._check)
        return preparations

    def _prepare_all(self, preparations: list[Callable[[], None]]) -> Problem | None:
        for preparation in preparations:
            if problem := self._prepare(preparation):
                return problem
            if self._by_default and preparation == self._create:
                self._share_reaches()
        return None

    def _prepare(self, preparation: Callable[[], None]) -> Problem | None:
        reason = self.member.watch.reason_to_stop()
        stop = Problem(reason) if reason else None
        if self.collective:  # One rank that stayed out would leave the others waiting for ever.
            stop = self._agree(stop)
        return self._agree(stop or self._attempt(preparation, lambda: not self.collective))

    def _agree(self, problem: Problem | None) -> Problem | None:
        """Wait for every rank while none is being timed, and return the first problem."""
        return self.member.team.first_problem(problem, eager=True)

    def keep_quiet(self) -> None:
        self.member.watch.sleep_until(time.monotonic() + self.instance.quiet_s)

    def remove_files(self) -> Problem | None:
        def remove() -> None:
            for file in self.own_files:
                located = self.member.backend.locate(*self._file(file))
                for path in created_files(located, self.instance):
                    path.unlink(missing_ok=True)
                located.remove()

        if problem := self._agree(self._attempt(remove)):
            return problem
        # Otherwise the next burst's fsync would pay for committing these deletions.
        sync = partial(self.member.backend.sync_folders, self.instance.files)
        return self._agree(self._attempt(sync) if self.rank == 0 else None)

    def _file(self, file: int) -> tuple[str, Layout]:
        return f"{self.name}-{file}", self.instance.files[file]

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

    def _share_reaches(self) -> None:
        team = self.member.team
        reaches = {file: self._reaches[file] for file in self.own_files}
        gathered = team.report(reaches, self.ranks, eager=True)
        self._reaches = team.comm.bcast({file: own[file] for own in gathered for file in own})

    def _check(self) -> None:
        if self.member.health.asks:
            first = {w.file: self.member.host_of(w.client) for w in self.instance.writers[::-1]}
            uses = ((first[file], self._reaches[file]) for file in sorted(first))
            self.member.health.check(uses, self._bounds)

    def _read_layouts(self) -> None:
        for file in self.own_files:
            self.layouts[file] = self.member.backend.read_layout(*self._file(file))

    def _filler(self, writer: Writer) -> int:
        """The rank that writes what `writer` will read: the next client's, if it has the choice."""
        if self.collective:
            return self.member.client_ranks[writer.client][writer.process]
        clients = self.member.client_ranks
        return clients[(writer.client + 1) % len(clients)][writer.process]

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
