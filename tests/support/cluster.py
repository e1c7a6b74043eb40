"""The real Slurm cluster of tests/slurm-cluster, kept up for many commands."""

import contextlib
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import preloaded
from support.machine import lacking, need_root
from support.studies import COMMAND, until

SCRIPT = Path(__file__).parents[1] / "slurm-cluster"
POLL = ("--seconds-between-status-checks", "1")
FAST = (*until("instances", "provenance"), *POLL)


class Cluster:
    def __init__(self, pid):
        self.enter = ["nsenter", "--target", str(pid), "--mount", "--uts", "--net", "--pid"]
        self.environment = dict(os.environ)
        self._server = preloaded.Server(self.enter)

    def _checked(self, run, command, expect):
        options = {"cwd": "/", "env": self.environment, "timeout": 1500}
        done = run([*map(str, command)], capture_output=True, text=True, **options)
        assert done.returncode == expect, done.stdout + done.stderr
        return done

    def run(self, *words, expect=0):
        return self._checked(subprocess.run, [*self.enter, *words], expect)

    def burstlab(self, *words, expect=0):
        done = self._checked(self._server.run, [*COMMAND, *words], expect)
        assert "Traceback" not in done.stderr
        return done

    def meanwhile(self, log, *words):
        """burstlab in the background: the future of its exit code."""
        log.write_text("")
        command, options = [*COMMAND, *map(str, words)], {"env": self.environment, "log": log}
        return ThreadPoolExecutor().submit(lambda: self._server.run(command, **options).returncode)

    def start(self, log, *words):
        """The same in a new interpreter, as a process. Its child is the one to signal."""
        with log.open("w") as file:
            command = [*self.enter, *COMMAND, *map(str, words)]
            return subprocess.Popen(command, stdout=file, stderr=file, env=self.environment)


def first_child(pid):
    return int(Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[0])


def child_of(process):
    return first_child(process.pid)


@contextlib.contextmanager
def slurm_cluster():
    need_root("to give the test cluster its namespaces")
    if not shutil.which("slurmctld", path="/usr/sbin"):
        lacking("Slurm (Debian's slurm-wlm and munge)")
    command = [SCRIPT, "sh", "-c", "echo ready; cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        yield Cluster(child_of(process))
