"""The processes that run warm steps, one step after another.

A fork for each step would cost more than most steps do: it copies every page that it touches, and
begins with the libraries' own caches empty. A worker is replaced once a step has failed in it, or
has taken much memory.
"""

import contextlib
import gc
import os
import resource
import select
import signal
import socket
import sys
import threading
import warnings
from collections.abc import Sequence

from burstlab.engine.delegate import STREAMS
from burstlab.engine.perform import perform

_MOST_GROWTH = 3


def _peak_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def _take_streams(streams: Sequence[int]) -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    for number, stream in zip(STREAMS, streams, strict=True):
        os.dup2(stream, number)
        os.close(stream)


def _run_step(caller: socket.socket) -> int:
    """Run it with the caller's streams and folder, and stop it if the caller goes."""

    def stop_with_the_caller() -> None:
        with contextlib.suppress(OSError):
            caller.recv(1)
        os.kill(os.getpid(), signal.SIGINT)

    length, streams, _, _ = socket.recv_fds(caller, 8, len(STREAMS))
    _take_streams(streams)
    message = caller.recv(int.from_bytes(length), socket.MSG_WAITALL)
    folder, *arguments = os.fsdecode(message).split("\0")
    os.chdir(folder)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    (watch := threading.Thread(target=stop_with_the_caller, daemon=True)).start()
    with warnings.catch_warnings():  # So that each step's log has its own warnings.
        code = perform(arguments)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with contextlib.suppress(OSError):
        caller.shutdown(socket.SHUT_RD)
    watch.join()
    _take_streams([os.open(os.devnull, os.O_RDWR) for _ in STREAMS])
    return code


def _work(channel: socket.socket, most_memory: int) -> None:
    """Take callers from the channel, and answer on it when ready for the next."""
    carries_on = True
    while carries_on and (handed := socket.recv_fds(channel, 1, 1)[1]):
        with socket.socket(fileno=handed[0]) as caller:
            code = _run_step(caller)
            if carries_on := not code and _peak_memory() <= most_memory:
                gc.collect()
                gc.freeze()
                with contextlib.suppress(OSError):
                    channel.send(b".")  # First, or the next step could come and find no worker.
            caller.send(bytes([code]))


class Workers:
    """As many as there are steps at a time."""

    def __init__(self, listener: socket.socket) -> None:
        self._listener = listener
        self._pids: dict[socket.socket, int] = {}
        self._idle: list[socket.socket] = []

    def _start(self, caller: socket.socket) -> socket.socket:
        ours, theirs = socket.socketpair()
        most_memory = _MOST_GROWTH * _peak_memory()
        gc.freeze()
        if not (pid := os.fork()):
            try:
                for other in (self._listener, caller, ours, *self._pids):
                    other.close()
                _work(theirs, most_memory)
            finally:
                os._exit(0)
        theirs.close()
        self._pids[ours] = pid
        return ours

    def _hear(self) -> None:
        """Note which are ready, and which have ended."""
        for channel in select.select(list(self._pids), [], [], 0)[0]:
            with contextlib.suppress(OSError):
                if channel.recv(1):
                    self._idle.append(channel)
                    continue
            self._idle = [other for other in self._idle if other is not channel]
            channel.close()
            os.waitpid(self._pids.pop(channel), 0)

    def hand_over(self, caller: socket.socket) -> None:
        """If that fails, the caller starts its step afresh."""
        self._hear()
        with contextlib.suppress(OSError):
            channel = self._idle.pop() if self._idle else self._start(caller)
            socket.send_fds(channel, [b"."], [caller.fileno()])

    def close(self) -> None:
        for channel in self._pids:
            channel.close()
        for pid in self._pids.values():
            os.waitpid(pid, 0)
