"""Child processes that may crash or hang on a file without taking the import with them."""

import contextlib
import faulthandler
import math
import multiprocessing
import os
import resource
import signal
import time
from collections.abc import Callable, Generator, Iterable
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

from burstlab.topics.darshan.importing.header import Damaged

_PATIENCE_S, _MOST_HELD_UP = 900, 500
_FILES_A_LIFE = 500
"""The library leaks a little with each log."""

Work = Callable[[Path], Any]


def _serve(pipe: Connection, parents: list[Connection], work: Work) -> None:
    for end in parents:  # Otherwise a child would outlive a killed import.
        end.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    faulthandler.disable()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # The library's messages name no file.
    with contextlib.suppress(EOFError, ConnectionError):
        while path := pipe.recv():
            try:
                answer = work(path)
            except Damaged as error:
                answer = Damaged(str(error))
            except OSError as error:
                answer = Damaged(f"it cannot be read: {error.strerror}")
            except MemoryError:
                answer = Damaged("there is not enough memory to read it here")
            except Exception as error:
                answer = Damaged(f"it is damaged, or burstlab has a bug: {error!r}")
            pipe.send(answer)


class _Worker:
    def __init__(self, work: Work, others: Iterable["_Worker"]) -> None:
        self.pipe, theirs = multiprocessing.Pipe()
        arguments = (theirs, [self.pipe, *(other.pipe for other in others)], work)
        self._process = multiprocessing.get_context("fork").Process(target=_serve, args=arguments)
        self._process.start()
        theirs.close()
        self.files = 0

    def give(self, place: int, path: Path, patience_s: float) -> None:
        self.place, self.path, self.deadline = place, path, time.monotonic() + patience_s
        self.files += 1
        with contextlib.suppress(ConnectionError):  # `answer` says how it ended.
            self.pipe.send(path)

    def answer(self) -> Any:
        if not self.pipe.poll():
            return Damaged("pydarshan never finished reading it")
        try:
            return self.pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            if self._process.exitcode == -signal.SIGKILL:
                return Damaged("its reader was killed, perhaps for want of memory")
            return Damaged("it is damaged: pydarshan crashed on it")

    def stop(self) -> None:
        self._process.kill()
        self._process.join()
        self.pipe.close()


def in_children(
    work: Work, paths: Iterable[Path], processes: int, patience_s: float = _PATIENCE_S
) -> Generator[tuple[Path, Any]]:
    """Yield each path with its result or with a `Damaged`, in their order and not as they finish.

    Only a file that holds up hundreds of others comes later."""
    waiting = enumerate(paths)
    finished: dict[int, tuple[Path, Any]] = {}
    idle: list[_Worker] = []
    busy: list[_Worker] = []
    try:
        while True:
            while len(busy) < processes and (numbered := next(waiting, None)):
                busy.append(idle.pop() if idle else _Worker(work, busy))
                busy[-1].give(*numbered, patience_s)
            if not busy:
                return
            left_s = min(worker.deadline for worker in busy) - time.monotonic()
            ready = wait([worker.pipe for worker in busy], max(left_s, 0))
            for worker in [
                worker
                for worker in busy
                if worker.pipe in ready or worker.deadline < time.monotonic()
            ]:
                answer = worker.answer()
                busy.remove(worker)
                if isinstance(answer, Damaged) or worker.files >= _FILES_A_LIFE:
                    worker.stop()
                else:
                    idle.append(worker)
                finished[worker.place] = worker.path, answer
            first_busy = min((worker.place for worker in busy), default=math.inf)
            for place in sorted(finished):
                if place < first_busy or len(finished) > _MOST_HELD_UP:
                    yield finished.pop(place)
    finally:
        for worker in (*idle, *busy):
            worker.stop()
