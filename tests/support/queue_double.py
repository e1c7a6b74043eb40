"""TEST DOUBLE of a site's Slurm and PBS commands, in this process and on a clock that tests move.

No job runs. The listings (`qstat`, `squeue`) come from a cache that is `lag_s` old, as at NCAR.
"""

import os
import time
from dataclasses import dataclass, field

from burstlab.base.commands import Answer, CommandFailed
from burstlab.launch.batch import advance
from burstlab.launch.runtime import SAVED, Runtime
from burstlab.launch.watch import Memo
from burstlab.machine.schedulers import pbs, slurm
from support.pbs_double import captured
from support.studies import make_study


@dataclass
class Queued:
    name: str
    words: list
    script: str
    at: float
    gone_at: float = float("inf")


@dataclass
class Site:
    scheduler: str
    lag_s: float = 0
    ahead_s: float = 0
    jobs: list = field(default_factory=list)
    cancels: int = 0
    broken: dict = field(default_factory=dict)
    """For a program, the error that it gives in place of doing anything."""
    loses_answers: bool = False
    said: list = field(default_factory=list)
    memo: Memo = field(default_factory=lambda: Memo("command"))

    def install(self, monkeypatch):
        now = time.time
        monkeypatch.setattr(time, "time", lambda: now() + self.ahead_s)
        for module in (pbs, slurm):
            monkeypatch.setattr(module, "ask", self.ask)
        return self

    def listed(self, lag_s=0):
        then = time.time() - lag_s
        return {str(n): job for n, job in enumerate(self.jobs, 1) if job.at <= then < job.gone_at}

    def ask(self, words, timeout_s, folder=None, *_, **__):
        program, cached = words[0], self.listed(self.lag_s)
        if program in self.broken:
            raise CommandFailed(self.broken[program])
        if program in ("qsub", "sbatch"):
            name = words[2] if program == "qsub" else words[1].removeprefix("--job-name=")
            self.jobs.append(Queued(name, words, (folder / words[-1]).read_text(), time.time()))
            if self.loses_answers:
                raise CommandFailed(f"{program} did not finish in 60 s")
            return Answer(0, f"{len(self.jobs)}\n", "")
        if program in ("qdel", "scancel"):
            self.cancels += 1
            if job := self.listed().get(words[1]):
                job.gone_at = time.time()
            return Answer(0, "", "")
        if program == "qselect":
            ids = (f"{n}\n" for n, job in self.listed().items() if job.name == words[2])
            return Answer(0, "".join(ids), "")
        if program == "qstat":
            if not (job := cached.get(words[-1])):
                return Answer(*captured("unknown.full"))
            return Answer(0, f"    Job_Name = {job.name}\n    job_state = Q\n", "")
        if program == "sacct":
            return Answer(1, "", "Slurm accounting storage is disabled")
        if not (asked := [word[7:] for word in words if word.startswith("--jobs=")]):
            return Answer(0, "".join(f"{n}|{job.name}|/\n" for n, job in cached.items()), "")
        if job := cached.get(asked[0]):
            return Answer(0, f"PENDING|Priority|{job.name}|/\n", "")
        return Answer(1, "", "slurm_load_jobs error: Invalid job id specified")

    def wait(self, study, seconds=0, step_s=20, beating=None):
        """Let a driver poll for that long. The job in the folder `beating` shows signs of life."""
        for step in (0, *[step_s] * int(seconds // step_s)):
            self.ahead_s += step
            if beating:
                os.utime(beating, (time.time(), time.time()))
            advance(study, study.wanted(), self.scheduler, self.memo, self.said.append)


def ready(folder, **changes):
    Runtime().save(folder / SAVED)
    return make_study(folder, **changes)
