"""One step of a search, as every rank goes through it. A rank is a client, and a thread a stream.

Every call has a deadline. A target that misses one drops out of the step, and the rest go on.
"""

import errno
import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from burstlab.base.units import MIB
from burstlab.formats.plan import BLOCK_BYTES, Instance, Layout, Writer
from burstlab.formats.sample import AT_LEAST, FAILED, OK, Sample
from burstlab.machine.filesystems import pagecache
from burstlab.machine.filesystems.base import Backend, TargetsRefuse
from burstlab.probe import side_by_side
from burstlab.probe.burst import Burst
from burstlab.probe.payload import Payload
from burstlab.probe.small_files import SmallFiles
from burstlab.probe.team import Team
from burstlab.probe.watch import Watch
from burstlab.search.steps import Step, target_of

_BUFFER_BYTES = 16 * MIB
"""Of a stream."""


@dataclass
class Outcome:
    """Of one instance, by file."""

    samples: dict[int, Sample] = field(default_factory=dict)
    layouts: dict[int, Layout] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)
    """By target."""
    unanswered: set[str] = field(default_factory=set)
    interrupted: bool = False
    """Whether a signal fell in it, so that its times mean nothing."""


def _try_one_block(path: Path, direction: str) -> None:
    """A target that has begun to hang then holds one call, and not a whole load of them."""
    with path.open("r+b", buffering=0) as file:
        if direction == "read":
            file.read(BLOCK_BYTES)
        else:
            file.write(os.urandom(BLOCK_BYTES))
            os.fsync(file)


class Visitor:
    def __init__(
        self, team: Team, watch: Watch, backend: Backend, client: int, epoch_offset: float
    ) -> None:
        self._team, self._watch, self._backend = team, watch, backend
        self._client, self._epoch_offset = client, epoch_offset
        self._payloads: dict[int, Payload] = defaultdict(Payload)
        self._stuck: list[tuple[str, Future[None]]] = []
        self._steps = 0
        self._written_here: set[int] = set()

    def unanswered(self) -> set[str]:
        self._stuck = [(target, future) for target, future in self._stuck if not future.done()]
        return {target for target, _ in self._stuck}

    def measure(self, step: Step, hosts: list[str]) -> list[Outcome]:
        """Return each instance's outcome, the same on all ranks. `hosts` has each client's."""
        self._steps += 1
        written, outcomes, lost = step.instances[0], [], set[str]()
        here = hosts[self._client]
        self._written_here = {w.file for w in written.writers if hosts[w.client] == here}
        for instance in step.instances:
            own = [w for w in instance.writers if w.client == self._client]
            own = [writer for writer in own if target_of(instance, writer) not in lost]
            outcomes.append(outcome := self._burst(instance, own, step.deadline_s))
            failed = (file for file, sample in outcome.samples.items() if sample.status != OK)
            lost.update(target_of(instance, instance.writers[file]) for file in failed)
        if not written.creates:
            self._remove(written, outcomes[-1].unanswered, step.deadline_s / 4)
        return outcomes

    def _name(self, writer: Writer) -> str:
        return f"{self._steps}-{writer.file}"

    def _by_target(self, instance: Instance, writers: list[Writer]) -> dict[str, list[Writer]]:
        by_target = defaultdict(list)
        for writer in writers:
            by_target[target_of(instance, writer)].append(writer)
        return by_target

    def _new_burst(self, instance: Instance, writer: Writer) -> Burst:
        name, payload = self._name(writer), self._payloads[writer.process]
        if instance.creates:
            return SmallFiles(writer.file, instance, writer, self._backend, name, payload)
        file = self._backend.locate(name, instance.files[writer.file])
        return Burst(writer.file, instance, writer, file, payload, _BUFFER_BYTES)

    def _prepare(
        self, instance: Instance, target: str, bursts: Mapping[Writer, Burst], outcome: Outcome
    ) -> None:
        """One file after the other, so that a stopped target holds one of the client's requests."""
        if target and (reasons := self._backend.unreachable([target])):
            raise TargetsRefuse(reasons)
        for number, (writer, burst) in enumerate(bursts.items()):
            if not instance.creates:
                file = self._name(writer), instance.files[writer.file]
                (path,) = self._backend.locate(*file).paths
                if instance.direction == "write":
                    self._backend.create(*file)
                if not number:
                    _try_one_block(path, instance.direction)
                if instance.direction == "read":
                    in_memory = not pagecache.evict(path) and writer.file in self._written_here
                    burst.sample.cached = not self._backend.evict_from_servers(path) or in_memory
                outcome.layouts[writer.file] = self._backend.read_layout(*file)
            burst.open()

    def _settle(self, future: "Future[None]", target: str, sample: Sample, into: Outcome) -> None:
        """Note in `sample` how a call ended."""
        if not future.done():
            self._stuck.append((target, future))
            self._payloads.clear()  # The call may still use its buffer.
        elif isinstance(error := future.exception(), TargetsRefuse):
            sample.status, sample.errno = FAILED, errno.EREMOTEIO
            into.errors[target] = "; ".join(error.reasons.values())
        elif isinstance(error, OSError):
            sample.status, sample.errno = FAILED, error.errno or errno.EIO
        elif error:
            raise error
        if sample.status == FAILED:
            into.errors.setdefault(target, os.strerror(sample.errno))

    def _burst(self, instance: Instance, own: list[Writer], deadline_s: float) -> Outcome:
        bursts = {
            target: {writer: self._new_burst(instance, writer) for writer in writers}
            for target, writers in self._by_target(instance, own).items()
        }
        outcome, resumed, began = Outcome(), self._watch.resumed, time.monotonic()
        tasks = {t: partial(self._prepare, instance, t, bursts[t], outcome) for t in bursts}
        side_by_side.finish(futures := side_by_side.start(tasks), deadline_s, self._watch)
        for target, future in futures.items():
            if not future.done() or future.exception():
                file = next(iter(bursts[target])).file
                start, seconds = began + self._epoch_offset, time.monotonic() - began
                outcome.samples[file] = Sample(file, start=start, seconds=seconds)
                self._settle(future, target, outcome.samples[file], outcome)
        failed = self._gathered([target_of(instance, instance.writers[f]) for f in outcome.samples])
        for target in {target for of_rank in failed for target in of_rank} & bursts.keys():
            dropped = bursts.pop(target).values()
            if futures[target].done():  # A close may hang too.
                side_by_side.start({burst: burst.close for burst in dropped})
        ready = {
            writer: burst for of_target in bursts.values() for writer, burst in of_target.items()
        }
        self._run(instance, ready, deadline_s, outcome)
        outcome.interrupted = self._watch.resumed > resumed or bool(self._watch.reason_to_stop())
        return self._joined(outcome)

    def _run(
        self, instance: Instance, bursts: dict[Writer, Burst], deadline_s: float, outcome: Outcome
    ) -> None:
        go = threading.Event()
        tasks = {writer: partial(burst.run, go.wait) for writer, burst in bursts.items()}
        futures = side_by_side.start(tasks)
        self._team.first_problem()
        self._team.barrier(range(self._team.size))
        began = time.monotonic()
        go.set()
        side_by_side.finish(futures, deadline_s, self._watch)
        for writer, burst in bursts.items():
            sample, future = burst.so_far(), futures[writer]
            sample.start = began + self._epoch_offset
            sample.seconds += (burst.began or time.monotonic()) - began
            if not future.done():
                sample.status, sample.seconds = AT_LEAST, time.monotonic() - began
            self._settle(future, target_of(instance, writer), sample, outcome)
            outcome.samples[writer.file] = sample
            if isinstance(burst, SmallFiles):
                outcome.layouts[writer.file] = burst.layout

    def _gathered(self, own: Any) -> list[Any]:
        everyone: list[Any] = self._team.report(own, range(self._team.size))
        self._team.first_problem()
        return list(self._team.comm.bcast(everyone))

    def _joined(self, own: Outcome) -> Outcome:
        # A copy, since a call that was given up may still add to it.
        own = replace(own, layouts=dict(own.layouts), unanswered=self.unanswered())
        whole = Outcome()
        for part in self._gathered(own):
            whole.samples |= part.samples
            whole.layouts |= part.layouts
            whole.errors |= part.errors
            whole.unanswered |= part.unanswered
            whole.interrupted |= part.interrupted
        return whole

    def _remove(self, written: Instance, unanswered: set[str], deadline_s: float) -> None:
        """Leave the files of a target that hangs: their removal would hold the directory's lock."""

        def remove(writers: list[Writer]) -> None:
            for writer in writers:
                self._backend.locate(self._name(writer), written.files[writer.file]).remove()

        own = self._by_target(written, [w for w in written.writers if w.client == self._client])
        tasks: dict[str, Callable[[], None]] = {
            target: partial(remove, writers)
            for target, writers in own.items()
            if target not in unanswered
        }
        side_by_side.finish(side_by_side.start(tasks), deadline_s, self._watch)

    def still_unanswered(self) -> set[str]:
        """Ask every rank."""
        return set[str]().union(*self._gathered(self.unanswered()))
