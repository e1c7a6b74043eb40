"""The walk in parallel: each process has its own stack, and shares it when another is idle."""

import contextlib
import multiprocessing
import os
import time
from collections.abc import Generator, Iterator
from functools import partial
from multiprocessing.connection import Connection, wait

from burstlab.base import apart
from burstlab.base.errors import Say, UserError
from burstlab.machine.filesystems.hung import Hung, no_answer, patience_s
from burstlab.topics.census.pace import Governor, Timetable
from burstlab.topics.census.roots import Root, mount_points, shown
from burstlab.topics.census.walker import Task, Walker, WalkResult

BATCH = 500
_BATCHES_A_SECOND = 20
_REPORT_S = 0.2
_MOST_HELD = 2000
"""Linked files and top-level directories that a process holds before it reports."""
_PATH_SHOWN = 400
# A forked process imports nothing, which matters on the file systems that this is for.
_FORK = multiprocessing.get_context("fork")


class WorkerPool:
    def __init__(self, roots: list[Root], start: float, workers: int, governor: Governor) -> None:
        self._roots, self._start, self._governor = roots, start, governor
        self._mounts = mount_points()
        self._timetable = Timetable(governor.rate)
        self._idle = _FORK.RawValue("i", 0)
        self._places = [_FORK.RawArray("c", _PATH_SHOWN + 1) for _ in range(workers)]
        self._alive = _FORK.RawArray("b", workers)
        self._waiting: list[Task] = []
        self._busy: dict[int, list[Task]] = {}
        """What each busy process had left to do when it last spoke."""
        self._silent_s = [0.0] * workers
        self._has_warned = False

    def unfinished(self) -> list[Task]:
        """Return all that is not among the results so far."""
        return [*self._waiting, *(task for tasks in self._busy.values() for task in tasks)]

    def _serve(self, number: int, pipe: Connection) -> None:
        beat = partial(self._alive.__setitem__, number, 1)
        pace = partial(self._timetable.wait, sign_of_life=beat)
        walker = Walker(self._roots, self._mounts, self._start, pace, beat)
        try:
            while True:
                if not walker.stack:
                    walker.stack = pipe.recv()
                spare = self._work(number, walker)
                pipe.send((walker.result, spare, walker.unfinished()))
                walker.result = WalkResult()
        except Exception as error:
            pipe.send(error)

    def _work(self, number: int, walker: Walker) -> list[Task]:
        """Walk until there is something to report, and return the work that is given up."""
        due, result = time.monotonic() + _REPORT_S, walker.result
        while walker.stack and time.monotonic() < due:
            self._places[number].value = walker.stack[-1].place.path[:_PATH_SHOWN]
            walker.batch = max(1, min(BATCH, int(self._timetable.rate.value / _BATCHES_A_SECOND)))
            walker.step()
            if (idle := self._idle.value) and (spare := walker.spare(idle)):
                self._idle.value = 0
                return spare
            if len(result.linked) + len(result.tallies) > _MOST_HELD:
                break
        return []

    @contextlib.contextmanager
    def _started(self) -> Iterator[list[Connection]]:
        pipes: list[Connection] = []
        pids = []
        try:
            for number in range(len(self._places)):
                ours, theirs = _FORK.Pipe()
                pipes.append(ours)
                with theirs:
                    pids.append(apart.fork(partial(self._serve, number, theirs), [theirs.fileno()]))
            yield pipes
        finally:
            apart.leave_behind(pids)
            for pipe in pipes:
                pipe.close()

    def _silence(self, number: int) -> str:
        place = os.fsdecode(self._places[number].value)
        text = no_answer(place, self._silent_s[number])
        return text.replace(place, shown(os.fsencode(place)))

    def _check_silence(self, passed_s: float, give_up_s: float, say: Say) -> None:
        """Name a place that does not answer, and raise Hung once no process gets any further."""
        for number, silent_s in enumerate(self._silent_s):
            lives = self._alive[number] or number not in self._busy
            self._silent_s[number], self._alive[number] = 0 if lives else silent_s + passed_s, 0
        stuck = [number for number in self._busy if self._silent_s[number] >= patience_s()]
        if stuck and min(self._silent_s[number] for number in self._busy) >= give_up_s:
            raise Hung(self._silence(stuck[0]))
        lasting = [number for number in stuck if self._silent_s[number] >= 1.2 * patience_s()]
        if lasting and not self._has_warned:
            cause = "On Lustre, a file on a stopped OST does this"
            say(f"{self._silence(lasting[0])}; still waiting. {cause}")
        self._has_warned = bool(lasting)

    def _hand_out(self, pipes: list[Connection]) -> None:
        idle = [number for number in range(len(pipes)) if number not in self._busy]
        shares = {n: self._waiting[place :: len(idle)] for place, n in enumerate(idle)}
        shares = {number: tasks for number, tasks in shares.items() if tasks}
        if shares:
            self._busy, self._waiting = self._busy | shares, []
        for number, tasks in shares.items():
            pipes[number].send(tasks)
        self._idle.value = len(pipes) - len(self._busy)

    def _receive(self, number: int, pipe: Connection) -> WalkResult:
        if isinstance(report := pipe.recv(), Exception):
            raise report
        result: WalkResult = report[0]
        spare, self._busy[number] = report[1:]
        self._waiting += spare
        self._alive[number] = 1
        if not self._busy[number]:
            del self._busy[number]
        self._governor.observe(result.requests, result.waited_s, time.monotonic())
        self._timetable.rate.value = self._governor.rate
        return result

    def walk(self, tasks: list[Task], give_up_s: float, say: Say) -> Generator[WalkResult]:
        """Yield what is counted. It ends without an exception only when the walk is whole."""
        self._waiting, checked_at = list(tasks), time.monotonic()
        with self._started() as pipes:
            try:
                while self._waiting or self._busy:
                    self._hand_out(pipes)
                    ready = wait(pipes, _REPORT_S)
                    for number, pipe in enumerate(pipes):
                        if pipe in ready:
                            yield self._receive(number, pipe)
                    if (passed_s := time.monotonic() - checked_at) >= _REPORT_S:
                        checked_at = time.monotonic()
                        self._check_silence(min(passed_s, 1), give_up_s, say)
                    yield WalkResult()  # So that the caller can stop a walk that hangs.
            except (EOFError, ConnectionError):
                raise UserError("one of its processes died, perhaps for lack of memory") from None
