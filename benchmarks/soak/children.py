"""burstlab's commands in forked children, which can be stopped at any file-system call."""

import contextlib
import itertools
import os
import re
import signal
import sys
import time
import traceback
from pathlib import Path

from burstlab.base.messages import ERROR_PREFIX
from burstlab.cli.main import main
from burstlab.ledger.process import Process

_CALLS = {
    *("open", "os.link", "os.rename", "os.remove", "os.mkdir", "os.rmdir"),
    *("os.listdir", "os.scandir"),
}
_PATIENCE_S = 600


def wait_until(condition, what):
    deadline = time.monotonic() + _PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.005)


def command(*words):
    def work():
        sys.argv = ["burstlab", *map(str, words)]
        main()

    return work


def _on_calls(folder, action):
    """Call `action` before each of this process's calls on a path under `folder`."""
    own = os.getpid()

    def hook(event, arguments):
        if event in _CALLS and os.getpid() == own and str(arguments[0]).startswith(str(folder)):
            action()

    sys.addaudithook(hook)


def count_points(work, folder, log):
    """Do the work undisturbed, and return the number of points at which it can be stopped."""
    tally = log.with_suffix(".calls")

    def counting():
        descriptor = os.open(tally, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        _on_calls(folder, lambda: os.write(descriptor, b"."))
        work()

    Child(counting, log).succeeds()
    return 2 * tally.stat().st_size


def signalled_at(point, number, work, folder):
    """An even point is just before a call on a path under `folder`, and an odd one just after."""

    def send(*_):
        sys.setprofile(None)
        os.kill(os.getpid(), number)

    def disturbed():
        calls = itertools.count()

        def before_call():
            if next(calls) == point // 2:
                sys.setprofile(send) if point % 2 else send()

        _on_calls(folder, before_call)
        work()

    return disturbed


def _descendants(pid):
    found = []
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in map(int, children.read_text().split()):
                found += [child, *_descendants(child)]
    return found


def words_of(process):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{process.pid}/cmdline").read_text().split("\0")
    return []


def send(processes, number):
    for process in processes:
        if process.is_running():
            with contextlib.suppress(ProcessLookupError):
                os.kill(process.pid, number)


class Child:
    """It leads a session of its own, and all that it prints goes to `log`."""

    def __init__(self, work, log):
        self.log, self.code = log, None
        descriptor = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        self.pid = os.fork()
        if self.pid:
            os.close(descriptor)
            self.process = Process.with_id(self.pid)
            return
        code = 1
        try:
            os.setsid()
            for stream in (1, 2):
                os.dup2(descriptor, stream)
            sys.stdout = sys.stderr = os.fdopen(descriptor, "w", buffering=1)
            work()
            code = 0
        except SystemExit as ending:
            code = ending.code or 0
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(code)

    def family(self):
        return [self.process, *map(Process.with_id, _descendants(self.pid))]

    def has_ended(self):
        return not self.process.is_running()

    def wait_until_stopped(self):
        os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)

    def wait(self):
        if self.code is None:
            try:
                wait_until(self.has_ended, f"the command to end: {self.log}")
            except BaseException:
                send(self.family(), signal.SIGKILL)
                raise
            finally:
                self.code = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        return self.code

    def output(self):
        self.wait()
        text = self.log.read_text(errors="replace")
        assert "Traceback" not in text, text
        return text

    def succeeds(self):
        assert self.wait() == 0, self.output()
        return self.output()

    def errors(self):
        return [line for line in self.output().splitlines() if line.startswith(ERROR_PREFIX)]

    def met_a_full_disk(self, disk):
        """Whether it failed. If so, it has to say why and where, once."""
        errors = self.errors()
        if self.wait():
            assert len(errors) == 1, self.output()
            said = re.search("[Nn]o space left|free some space", errors[0])
            assert said and (str(disk) in errors[0] or ", target " in errors[0]), errors[0]
        return bool(self.code)
