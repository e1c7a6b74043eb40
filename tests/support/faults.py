"""Test double: the real probe, with a fault planted in the system calls of some ranks.

`faults.py FAULT ARGUMENTS... python -P -m burstlab.probe JOB_FOLDER`, under mpiexec.
"""

import errno
import itertools
import json
import os
import socket
import sys
import time
from pathlib import Path

from burstlab.probe.__main__ import main

RANK = int(os.environ["PMI_RANK"])


def _path(descriptor):
    return Path(f"/proc/self/fd/{descriptor}").readlink()


def _is_probe_file(descriptor):
    return _path(descriptor).parent.name.startswith("burstlab-job-")


def _wrap(name, wrapper):
    """Route `os.<name>` through `wrapper` where it acts on a probe file."""
    real = getattr(os, name)

    def routed(descriptor, *rest):
        if _is_probe_file(descriptor):
            return wrapper(real, descriptor, *rest)
        return real(descriptor, *rest)

    setattr(os, name, routed)


def _on_call(name, rank, call, action):
    calls = itertools.count(1)

    def wrapper(real, *arguments):
        return action(real, *arguments) if next(calls) == int(call) else real(*arguments)

    if int(rank) == RANK:
        _wrap(name, wrapper)


def error(name, code, rank, call):
    def fail(real, *arguments):
        real(*arguments)
        raise OSError(getattr(errno, code), os.strerror(getattr(errno, code)))

    _on_call(name, rank, call, fail)


def close_error(rank):
    """The close that follows an fsync fails, once."""
    synced, failures = set(), itertools.count()

    def close(real, descriptor):
        real(descriptor)
        if descriptor in synced and next(failures) == 0:
            raise OSError(errno.EIO, os.strerror(errno.EIO))

    if int(rank) == RANK:
        _wrap("fsync", lambda real, descriptor: (synced.add(descriptor), real(descriptor)))
        _wrap("close", close)


def crash(rank, call):
    _on_call("fsync", rank, call, lambda *_: 1 / 0)


def hang(rank, call, marker=os.devnull):
    """The fsync never returns, unless `marker`, which is created on the way in, is removed."""

    def wait(real, descriptor):
        Path(marker).write_text(str(os.getpid()))
        while Path(marker).exists():
            time.sleep(0.05)
        real(descriptor)

    if marker == os.devnull or not Path(f"{marker}.off").exists():
        _on_call("fsync", rank, call, wait)


def slow_fsync(seconds):
    _wrap("fsync", lambda real, descriptor: (time.sleep(float(seconds)), real(descriptor)))


def slow_journal(seconds, code=""):
    """Syncing an instance's line takes this long, and then fails if there is a `code`."""
    real = os.fsync

    def fsync(descriptor):
        if (path := _path(descriptor)).name == "journal.jsonl" and '"instance"' in path.read_text():
            time.sleep(float(seconds))
            if code:
                raise OSError(getattr(errno, code), os.strerror(getattr(errno, code)))
        real(descriptor)

    os.fsync = fsync


def signal_after(seconds):
    """SIGTERM, this long after the first fsync."""
    import signal
    import threading

    timer = threading.Timer(float(seconds), os.kill, (os.getpid(), signal.SIGTERM))
    _on_call("fsync", RANK, 1, lambda real, descriptor: (real(descriptor), timer.start()))


def suspend(rank, call, seconds):
    """The rank is really stopped in an fsync, and goes on after that long."""
    import subprocess

    def stop(real, descriptor):
        pid = os.getpid()
        subprocess.run(f"kill -STOP {pid}; sleep {seconds}; kill -CONT {pid}", shell=True)
        real(descriptor)

    _on_call("fsync", rank, call, stop)


def wrong_clock(rank):
    """The wall clock is an hour off, and steps by another hour in every burst."""
    real_time, error_s = time.time, [3600.0]

    def step(real, descriptor):
        error_s[0] += 3600
        real(descriptor)

    if int(rank) == RANK:
        time.time = lambda: real_time() + error_s[0]
        _wrap("fsync", step)
    hosts("a,b")


def hosts(names):
    socket.gethostname = lambda: names.split(",")[RANK]


def late_at_barrier(rank, seconds):
    """The rank does not get a core until some time after the barrier has opened."""
    from burstlab.probe.team import Team

    real = Team.barrier

    def barrier(self, ranks):
        real(self, ranks)
        time.sleep(float(seconds))

    if int(rank) == RANK:
        Team.barrier = barrier


def keep_copies(folder):
    """Copy each probe file when it is synced."""
    numbers = itertools.count()

    def copy(real, descriptor):
        Path(folder, f"{RANK}-{next(numbers)}").write_bytes(_path(descriptor).read_bytes())
        real(descriptor)

    _wrap("fsync", copy)


def measure_waiting(folder, seconds):
    """Slow fsyncs, and on every rank a note of the CPU time that its instances used."""
    from burstlab.probe.instance import Step

    slow_fsync(seconds)
    real, used = Step.measure, []

    def measure(self):
        began = time.process_time()
        outcome = real(self)
        used.append(time.process_time() - began)
        Path(folder, f"cpu-{RANK}").write_text(json.dumps(used))
        return outcome

    Step.measure = measure


def ignore_placement(target):
    """Every file lands on `target`, whatever was asked."""
    from burstlab.machine.filesystems.directories import Directories

    real = Directories._part
    Directories._part = lambda self, _, name, position: real(self, target, name, position)


def stop_ost(kbytesavail, after_instances):
    """From some instance on, this file answers as a stopped OST's does."""
    from burstlab.probe.instance import Step

    steps, read_text, measure = itertools.count(1), Path.read_text, Step.measure

    def stopped(path, **options):
        if path == Path(kbytesavail):
            raise OSError(errno.EAGAIN, os.strerror(errno.EAGAIN))
        return read_text(path, **options)

    def counted(self):
        if next(steps) > int(after_instances):
            Path.read_text = stopped
        return measure(self)

    Step.measure = counted


def on_nodes(names, folder, *cut_off):
    """The ranks are on these hosts, and note each request to an OST in `folder`. Each of `cut_off`
    is `HOST:OSTxxxx`, which then answers as a stopped one does."""
    hosts(names)
    host, read_text = socket.gethostname(), Path.read_text

    def noted(path, **options):
        if path.name in ("ping", "kbytesavail") and path.exists():
            ost = path.parent.name.split("-")[1]
            with Path(folder, "requests").open("a") as file:
                print(host, ost, path.name, file=file)
            if f"{host}:{ost}" in cut_off:
                raise OSError(errno.EAGAIN, os.strerror(errno.EAGAIN))
        return read_text(path, **options)

    Path.read_text = noted


def leave_helper(marker):
    """A child that keeps the rank's output open after the rank has gone. In the end it removes
    `marker`, which holds its id."""
    import subprocess

    if RANK == 1:
        script = "import os, sys, time; time.sleep(300); os.unlink(sys.argv[1])"
        helper = subprocess.Popen([sys.executable, "-c", script, marker], close_fds=False)
        Path(marker).write_text(str(helper.pid))


def list_imports(folder):
    import atexit

    atexit.register(lambda: Path(folder, f"imports-{RANK}").write_text(" ".join(sys.modules)))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:-5])
    sys.exit(main(Path(sys.argv[-1])))
