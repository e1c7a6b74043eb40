"""The process that the user starts. It forks the command, and touches no file itself.

So it can always answer. If a file system that the command works in hangs, it says which, kills the
command and exits, even though a process of the command may be stuck for good. The command gets
pipes of its own for that reason, and none of the caller's locks.
"""

import contextlib
import ctypes
import os
import select
import signal
import stat
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NoReturn

from burstlab.base.apart import open_descriptors
from burstlab.base.errors import UserError
from burstlab.base.messages import ERROR_PREFIX
from burstlab.base.signals import STOPPING
from burstlab.machine.filesystems.hung import Hung, MountWatch

_PR_SET_PDEATHSIG = 1
_POLL_S = 0.2
_PATIENCE_FACTOR = 1.6
"""So that a command that notices the same hang can end in its own way first."""
_LEAVING_S = 4
_MOST_IN_A_FOLDER = 8
_to_supervisor: int | None = None
_watched: Counter[Path] = Counter()


def _tell(change: bytes, path: Path) -> None:
    if _to_supervisor is not None:
        with contextlib.suppress(OSError):
            os.write(_to_supervisor, change + bytes(path.absolute()) + b"\0")


def needs(path: Path) -> None:
    """In the command: have it ended if the file system of `path` hangs."""
    _watched[path.parent] += 1
    if _watched[path.parent] <= _MOST_IN_A_FOLDER:
        _tell(b"+", path)


@contextlib.contextmanager
def needing(paths: Sequence[Path]) -> Iterator[None]:
    """Likewise, but only within the block."""
    for path in paths:
        _tell(b"+", path)
    try:
        yield
    finally:
        for path in paths:
            _tell(b"-", path)


def _piped_outputs() -> list[list[int]]:
    """Return the outputs whose reader waits for every writer. Two into one pipe stay together."""
    by_pipe: dict[int, list[int]] = {}
    for output in (1, 2):
        with contextlib.suppress(OSError):
            status = os.fstat(output)
            if stat.S_ISFIFO(status.st_mode) or stat.S_ISSOCK(status.st_mode):
                by_pipe.setdefault(status.st_ino, []).append(output)
    return list(by_pipe.values())


def _available(pipe: int) -> bytes:
    try:
        return os.read(pipe, 1 << 16)
    except BlockingIOError:
        return b""


def _family(pid: int) -> list[int]:
    family = [pid]
    with contextlib.suppress(OSError):
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in listing.read_text().split():
                family += _family(int(child))
    return family


class _Supervisor:
    def __init__(self, command: int, outputs: dict[int, int], paths: int, heard: int) -> None:
        """The pipes bring the command's output, the paths it needs, and the signals it has had."""
        self._command, self._outputs, self._paths, self._heard = command, outputs, paths, heard
        self._ours, wake = os.pipe()
        for pipe in (paths, heard, self._ours, wake):
            os.set_blocking(pipe, False)
        signal.set_wakeup_fd(wake)
        for number in (*STOPPING, signal.SIGCHLD):
            signal.signal(number, lambda *_: None)
        self._unsent = dict.fromkeys(outputs, b"")
        self._path = b""

    def _relay(self, wait_s: float) -> bool:
        """Pass on some output, and return whether there was any. A slow reader blocks nothing."""
        sources = [pipe for pipe in self._outputs if not self._unsent[pipe]]
        sinks = {self._outputs[pipe]: pipe for pipe in self._outputs if self._unsent[pipe]}
        readable, writable, _ = select.select([*sources, self._ours], sinks, [], wait_s)
        filled = [pipe for pipe in readable if pipe in sources]
        for pipe in (*filled, *(sinks[output] for output in writable)):
            try:
                if unsent := self._unsent[pipe]:
                    sent = os.write(self._outputs[pipe], unsent[: select.PIPE_BUF])
                    self._unsent[pipe] = unsent[sent:]
                elif part := os.read(pipe, 1 << 16):
                    self._unsent[pipe] = part
                else:
                    raise EOFError
            except (OSError, EOFError):  # So the command, too, finds that nobody reads.
                os.close(pipe)
                del self._outputs[pipe]
        return bool(sinks or filled)

    def _pass_signals_on(self) -> None:
        """Ctrl-C reaches the command by itself, and twice would cut its clearing up short."""
        numbers = set(_available(self._ours)) & {*STOPPING}
        if numbers:
            time.sleep(_POLL_S)
            for number in numbers - set(_available(self._heard)):
                os.kill(self._command, number)
                select.select([self._heard], [], [], _POLL_S)
                _available(self._heard)

    def _read_paths(self, watch: MountWatch) -> None:
        *changes, self._path = (self._path + _available(self._paths)).split(b"\0")
        for change in map(os.fsdecode, changes):
            if change[0] == "+":
                watch.paths.append(Path(change[1:]))
            else:
                watch.paths.remove(Path(change[1:]))
                watch.forget()

    def _has_ended(self) -> bool:
        return bool(os.waitid(os.P_PID, self._command, os.WEXITED | os.WNOHANG | os.WNOWAIT))

    def _give_up(self) -> None:
        family, deadline = _family(self._command), time.monotonic() + _LEAVING_S
        os.kill(self._command, signal.SIGTERM)
        while not self._has_ended() and time.monotonic() < deadline:
            self._relay(_POLL_S)
            _available(self._ours)
        for pid in {*family, *_family(self._command)}:
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)

    def wait(self, watch: MountWatch) -> int:
        """Return the command's exit code, which is negative after a signal."""
        silence = ""
        with watch:
            while not self._has_ended():
                self._relay(_POLL_S)
                self._pass_signals_on()
                self._read_paths(watch)
                if silence := watch.silence():
                    self._give_up()
                    break
        while self._relay(_POLL_S if any(self._unsent.values()) else 0):
            if set(_available(self._ours)) & {*STOPPING}:
                break
        if silence:
            print(f"{ERROR_PREFIX}{Hung(silence)}", file=sys.stderr, flush=True)
            return 1
        return os.waitstatus_to_exitcode(os.waitpid(self._command, 0)[1])


def _exit(code: int) -> NoReturn:
    if code < 0:
        with contextlib.suppress(OSError):  # SIGKILL has no handler.
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    os._exit(code if code >= 0 else 128 - code)


def _fork_command() -> None:
    """Return in the command's process only."""
    global _to_supervisor
    watch, supervisor = MountWatch(patience_factor=_PATIENCE_FACTOR), os.getpid()
    # `<(zcat FILE)` names a descriptor. Any other, such as that of `flock`, stays behind.
    named = " ".join(sys.argv)
    inherited = [
        number
        for number in open_descriptors()
        if number > 2 and os.get_inheritable(number) and f"/fd/{number}" not in named
    ]
    outputs = [(os.pipe(), streams) for streams in _piped_outputs()]
    paths, heard = os.pipe(), os.pipe()
    pipes = [paths, heard, *(pipe for pipe, _ in outputs)]
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOPPING)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    if command := os.fork():
        for _, writing in pipes:
            os.close(writing)
        relayed = {pipe[0]: streams[0] for pipe, streams in outputs}
        waiting = _Supervisor(command, relayed, paths[0], heard[0])
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        _exit(waiting.wait(watch))
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    if os.getppid() != supervisor:
        os._exit(1)
    for (_, writing), streams in outputs:
        for stream in streams:
            os.dup2(writing, stream)
        os.close(writing)
    for descriptor in (*inherited, *(reading for reading, _ in pipes)):
        os.close(descriptor)
    _to_supervisor = paths[1]
    os.set_blocking(heard[1], False)
    signal.set_wakeup_fd(heard[1], warn_on_full_buffer=False)
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def supervise() -> None:
    try:
        if sys.platform == "linux":
            _fork_command()
    except (UserError, OSError) as error:
        sys.exit(f"{ERROR_PREFIX}{error}")
