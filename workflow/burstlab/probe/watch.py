"""Keeping a rank responsive while its I/O may block for ever."""

import queue
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from burstlab.base.signals import heeded

T = TypeVar("T")

_POLL_S = 0.1
_GRACE_S = 1.0
"""How long work may go on once the job has to stop: most bursts still finish in it."""


class Overdue(Exception):
    """The work was still running when the job had to stop."""


def usable_time(walltime_s: float) -> float:
    """The rest is for saving the results and clearing the files."""
    return walltime_s - min(0.2 * walltime_s, 120)


def _start_worker() -> "queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]]]":
    """A daemon thread's inbox. An executor's thread would block the exit once it is stuck."""
    tasks: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = queue.SimpleQueue()

    def work() -> None:
        while True:
            task, future = tasks.get()
            try:
                future.set_result(task())
            except BaseException as error:
                future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return tasks


class Watch:
    """Runs file I/O in a second thread, and gives up on it at the deadline or on a signal."""

    def __init__(self) -> None:
        self._born = time.monotonic()
        self._deadline = float("inf")
        self._signal = ""
        self._tasks = _start_worker()
        for number in heeded():
            signal.signal(number, self._note_signal)
        self.resumed = 0
        """How often this rank has gone on after a suspension."""
        signal.signal(signal.SIGCONT, self._note_resumption)
        signal.siginterrupt(signal.SIGCONT, False)

    def _note_resumption(self, number: int, frame: object) -> None:
        self.resumed += 1

    def _note_signal(self, number: int, frame: object) -> None:
        self._signal = signal.Signals(number).name

    def set_walltime(self, walltime_s: float) -> None:
        self._deadline = self._born + usable_time(walltime_s)

    def left_s(self) -> float:
        return self._deadline - time.monotonic()

    def reason_to_stop(self) -> str:
        if self._signal:
            return f"the job was interrupted ({self._signal})"
        if time.monotonic() > self._deadline:
            return "the walltime ran out; raise launch.walltime"
        return ""

    def sleep_until(self, due: float) -> None:
        """Sleep until `due` on the monotonic clock, or until the job has to stop."""
        while (left := due - time.monotonic()) > 0 and not self.reason_to_stop():
            time.sleep(min(left, _POLL_S))

    def call(self, task: Callable[[], T], may_give_up: Callable[[], bool] = lambda: True) -> T:
        """`task()`, or Overdue. `may_give_up` is false while the task is inside MPI."""
        future: Future[T] = Future()
        self._tasks.put((task, future))
        give_up_at = float("inf")
        while not wait([future], _POLL_S).done:
            if reason := self.reason_to_stop():
                give_up_at = min(give_up_at, time.monotonic() + _GRACE_S)
                if time.monotonic() > give_up_at and may_give_up():
                    self._tasks = _start_worker()
                    raise Overdue(reason)
        return future.result()
