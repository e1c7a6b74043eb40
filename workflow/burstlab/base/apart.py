"""Work in a process of its own, which can be left behind.

A call to a hung file system may never return, and no signal ends it. In a thread it would keep its
whole process from exiting.
"""

import contextlib
import gc
import mmap
import os
import pickle
import select
import signal
import sys
import time
import traceback
from collections.abc import Callable, Collection
from typing import Generic, NoReturn, TypeVar

from burstlab.base.errors import UserError
from burstlab.base.signals import STOPPING

T = TypeVar("T")

_PATH_BYTES = 4096
_COMPUTING_S = 0.05
_own: "Apart[object] | None" = None


def open_descriptors() -> list[int]:
    listed = map(int, os.listdir("/dev/fd"))  # noqa: PTH208
    return [number for number in sorted(listed) if os.path.lexists(f"/dev/fd/{number}")]


def drop_descriptors(keep: Collection[int]) -> None:
    """In a fork: let go of the parent's files, pipes and locks."""
    nothing = os.open(os.devnull, os.O_RDWR)
    # Not closed: the objects that own these numbers would then write to other files.
    for descriptor in open_descriptors():
        if descriptor != nothing and descriptor not in keep:
            os.dup2(nothing, descriptor, inheritable=descriptor < 3)


def fork(task: Callable[[], object], keep: Collection[int]) -> int:
    """Start a process that holds none of this one's pipes and locks but `keep`; return its id.

    It ignores requests to stop, which are for this process to act on.
    """
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOPPING)
    try:
        if pid := os.fork():
            return pid
        _serve(task, keep)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _serve(task: Callable[[], object], keep: Collection[int]) -> NoReturn:
    try:
        gc.freeze()
        for number in STOPPING:
            signal.signal(number, signal.SIG_IGN)
        drop_descriptors(keep)
        task()
    finally:
        os._exit(0)


def leave_behind(pids: Collection[int]) -> None:
    """Kill these children. One that is stuck ends when its call returns, and is not waited for."""
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    deadline = time.monotonic() + 0.5
    for pid in pids:
        with contextlib.suppress(ChildProcessError):
            while not os.waitpid(pid, os.WNOHANG)[0] and time.monotonic() < deadline:
                time.sleep(0.002)


def is_apart() -> bool:
    return _own is not None


def note_place(path: str) -> None:
    """In a task: tell the process that waits which path is about to be touched."""
    assert _own
    name = os.fsencode(path)[:_PATH_BYTES] + b"\0"
    _own.shared[1 : 1 + len(name)] = name


class Apart(Generic[T]):
    """A task under way. Its result, or its exception, comes back pickled."""

    def __init__(self, task: Callable[[], T]) -> None:
        self.shared = mmap.mmap(-1, _PATH_BYTES + 2)
        """A byte that the task sets at each sign of life, and then its place."""
        self.silent_s = 0.0
        self._received = bytearray()
        self._looked_at = time.monotonic()
        self._pipe, theirs = os.pipe()
        try:
            self._pid = fork(lambda: self._perform(task, theirs), keep=[theirs])
        finally:
            os.close(theirs)

    def _perform(self, task: Callable[[], T], pipe: int) -> None:
        global _own
        _own = self  # type: ignore[assignment]

        def beat(*_: object) -> None:
            self.shared[0] = 1

        # It lives while it computes, and each time that it opens, lists or removes something.
        sys.addaudithook(beat)
        signal.signal(signal.SIGVTALRM, beat)
        signal.setitimer(signal.ITIMER_VIRTUAL, _COMPUTING_S, _COMPUTING_S)
        try:
            answer = pickle.dumps((task(), None))
        except Exception as error:
            if not isinstance(error, UserError | OSError):
                error.add_note(traceback.format_exc())
            answer = pickle.dumps((None, error))
        with os.fdopen(pipe, "wb") as file:
            file.write(answer)

    @property
    def place(self) -> str:
        return os.fsdecode(self.shared[1:].partition(b"\0")[0])

    def ends_within(self, seconds: float, longest_gap_s: float) -> bool:
        """Wait for its end, and bring `silent_s` up to date.

        A longer gap between two looks counts only in part: both processes may have been suspended.
        """
        ready = select.poll()
        ready.register(self._pipe, select.POLLIN)
        while ready.poll(1000 * seconds):
            if not (part := os.read(self._pipe, 1 << 20)):
                return True
            self._received += part
        gap_s, self._looked_at = time.monotonic() - self._looked_at, time.monotonic()
        self.silent_s = 0 if self.shared[0] else self.silent_s + min(gap_s, longest_gap_s)
        self.shared[0] = 0
        return False

    def result(self) -> T:
        try:
            value, error = pickle.loads(self._received)
        except (EOFError, pickle.UnpicklingError):
            raise UserError("one of its processes died, perhaps for lack of memory") from None
        if error:
            raise error
        return value  # type: ignore[no-any-return]

    def close(self) -> None:
        os.close(self._pipe)
        leave_behind([self._pid])
