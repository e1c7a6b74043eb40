"""The walk in parallel: each process has its own stack, and shares it when another is idle."""

import contextlib
import gc
import multiprocessing
import signal
import time
from collections.abc import Generator, Iterator
from multiprocessing.connection import Connection, wait

from burstlab.base.errors import Say, UserError
from burstlab.base.signals import STOPPING
from burstlab.base.units import format_duration
from burstlab.topics.census.roots import Root, mount_points, shown
from burstlab.topics.census.walker import Place, Task, Walker, WalkResult

BATCH = 500
SILENCE_S = 300.0
_REPORT_S = 0.2
_MOST_HELD = 2000
"""Linked files and top-level directories that a process holds before it reports."""
_PATH_SHOWN = 400
# A forked process imports nothing, which matters on the file systems that this is for.
_FORK = multiprocessing.get_context("fork")


class WorkerPool:
    def __init__(self, roots: list[Root], start: float, workers: int, rate: float | None) -> None:
        self._roots, self._start, self._rate = roots, start, rate
        self._mounts = mount_points()
        self._batch = max(1, min(BATCH, int(rate / 20))) if rate else BATCH
        self._idle = _FORK.RawValue("i", 0)
        self._booked_until = _FORK.Value("d", 0.0) if rate else None
        self._places = [_FORK.RawArray("c", _PATH_SHOWN + 1) for _ in range(workers)]

    def _pace(self, entries: int) -> None:
        """Wait for a turn in the processes' one timetable. Unused time is not made up later."""
        if self._rate and self._booked_until:
            with self._booked_until.get_lock():
                turn = max(self._booked_until.value, time.monotonic()) + entries / self._rate
                self._booked_until.value = turn
            time.sleep(max(turn - time.monotonic(), 0))

    def _serve(self, number: int, pipe: Connection, others: list[Connection]) -> None:
        for other in others:  # Or this process would outlive a leader that was killed.
            other.close()
        for stop in STOPPING:
            signal.signal(stop, signal.SIG_IGN)
        gc.freeze()
        walker = Walker(self._roots, self._mounts, self._start, self._batch, self._pace)
        with contextlib.suppress(EOFError, ConnectionError):
            while True:
                walker.stack = walker.stack or pipe.recv()
                spare = self._work(number, walker)
                pipe.send((walker.result, spare, not walker.stack))
                walker.result = WalkResult()

    def _work(self, number: int, walker: Walker) -> list[Task]:
        """Walk until there is something to report, and return the work that is given up."""
        due, result = time.monotonic() + _REPORT_S, walker.result
        while walker.stack and time.monotonic() < due:
            self._places[number].value = walker.stack[-1].place.path[:_PATH_SHOWN]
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
        processes = []
        try:
            for number in range(len(self._places)):
                ours, theirs = _FORK.Pipe()
                pipes.append(ours)
                process = _FORK.Process(target=self._serve, args=(number, theirs, pipes))
                process.start()
                processes.append(process)
                theirs.close()
            yield pipes
        finally:
            for process in processes:
                process.kill()
            for process, pipe in zip(processes, pipes, strict=False):
                process.join(1)
                pipe.close()

    def _report_silence(self, heard: dict[int, float], say: Say) -> None:
        for number, last in heard.items():
            if time.monotonic() - last > SILENCE_S:
                heard[number] = float("inf")
                say(
                    f"no answer for {format_duration(SILENCE_S)} in "
                    f"{shown(self._places[number].value)}; still waiting. On Lustre, a file on a "
                    "stopped OST does this"
                )

    def walk(self, stripes: bool, say: Say) -> Generator[WalkResult]:
        """Yield what is counted. It ends without an exception only when the walk is whole."""
        waiting = []
        for root in self._roots:
            with_stripes = stripes and root.mount["type"].endswith("lustre")
            waiting.append(Task(Place(root.path, root.identity, root.path, True, with_stripes)))
        with self._started() as pipes:
            heard: dict[int, float] = {}
            """When each busy process last spoke."""
            try:
                while waiting or heard:
                    idle = [number for number in range(len(pipes)) if number not in heard]
                    for place, number in enumerate(idle[: len(waiting)]):
                        pipes[number].send(waiting[place :: len(idle)])
                        heard[number] = time.monotonic()
                    waiting = [] if idle else waiting
                    self._idle.value = len(pipes) - len(heard)
                    ready = wait(pipes, min(1.0, SILENCE_S))
                    for number in [place for place, pipe in enumerate(pipes) if pipe in ready]:
                        result, spare, done = pipes[number].recv()
                        waiting += spare
                        heard[number] = time.monotonic()
                        if done:
                            del heard[number]
                        yield result
                    self._report_silence(heard, say)
                    yield WalkResult()  # So that the caller can stop a walk that hangs.
            except (EOFError, ConnectionError):
                raise UserError("one of its processes died, perhaps for lack of memory") from None
