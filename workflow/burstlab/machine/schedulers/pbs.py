"""PBS Pro and OpenPBS, with job history on or off."""

import math
import re
import time

from burstlab.base.commands import CommandFailed, ask
from burstlab.machine.schedulers.base import FORGOTTEN, TIMEOUT_S, Request, Scheduler, State

_UNKNOWN_JOB, _FINISHED_JOB = 153, 35
_WALLTIME_EXCEEDED = -29
_KILLED_BY_SIGNAL = 256


def _attributes(listing: str) -> dict[str, str]:
    """Parse `qstat -f`, which folds long values onto lines that start with a tab.

    The JSON form would be simpler, but it carries the job's whole environment, and one stray
    backslash in that makes it invalid.
    """
    return dict(re.findall(r"^    (\w+) = (.*)$", listing.replace("\n\t", ""), re.MULTILINE))


def _state(job: dict[str, str]) -> State:
    letter, comment = job["job_state"], job.get("comment", "")
    if letter in "QWHTM":
        detail = comment or {"H": "held", "W": "waiting for its start"}.get(letter, "")
        return State("queued", detail, blocked=comment.startswith("Can Never Run"))
    if letter not in "FX":
        return State("running")
    if "Exit_status" not in job:
        return State("over", "the job was deleted before it started", failed=True)
    status = int(job["Exit_status"])
    if status == _WALLTIME_EXCEEDED:
        return State("over", "the job reached its walltime", failed=True)
    if status < 0 or status >= _KILLED_BY_SIGNAL:
        return State("over", f"the job was deleted or killed: {comment}", failed=True)
    return State("over", failed=status != 0)


class Pbs(Scheduler):
    NAME = "PBS"
    SUBMIT_PROGRAM = "qsub"
    ID_VARIABLE = "PBS_JOBID"
    # MPICH's mpiexec has no launcher for PBS, and would try ssh.
    LAUNCHER = "mpiexec -launcher rsh -launcher-exec {pbs_shell} -n {ranks} -ppn {ranks_per_node}"
    PREAMBLE = ('export PATH="$PBS_O_PATH"',)  # PBS resets it, despite -V.

    def submit(self, request: Request) -> str:
        minutes, seconds = divmod(math.ceil(request.walltime_s), 60)
        ranks = request.ranks_per_node
        resources = {
            "select": f"{request.nodes}:ncpus={ranks}:mpiprocs={ranks}",
            "place": "scatter:excl" if request.exclusive else "scatter",
            "walltime": f"{minutes // 60:02d}:{minutes % 60:02d}:{seconds:02d}",
        }
        flags = list(request.flags)
        for number, flag in enumerate(flags):
            if flag.startswith("select=:"):  # An addition to each chunk, such as a node type.
                flags[number] = f"select={resources['select']}{flag.removeprefix('select=')}"
        start = time.strftime("%Y%m%d%H%M.%S", time.localtime(time.time() + request.delay_s))
        options = {"-A": request.account, "-q": request.queue, "-a": request.delay_s and start}
        words = ["-N", request.name, "-V", "-r", "n", "-j", "oe", "-o", request.log]
        words += [str(word) for option in options.items() if option[1] for word in option]
        for name, value in resources.items():
            if not any(flag.startswith(f"{name}=") for flag in flags):
                words += ["-l", f"{name}={value}"]
        return request.send(["qsub", *words, *flags], r"^\d+(?:\.\S+)?$")

    def state(self, job_id: str, name: str, folder: str) -> State:
        answer = ask(["qstat", "-x", "-f", job_id], TIMEOUT_S)
        if "job history" in answer.errors:
            answer = ask(["qstat", "-f", job_id], TIMEOUT_S)
        if answer.code in (_UNKNOWN_JOB, _FINISHED_JOB):
            return FORGOTTEN
        job = _attributes(answer.checked())
        if "job_state" not in job:
            raise CommandFailed(f"qstat did not give the state of {job_id}")
        ours = job.get("Job_Name") == name or f":{folder}/" in job.get("Output_Path", "")
        return _state(job) if ours else FORGOTTEN

    def cancel(self, job_id: str) -> None:
        answer = ask(["qdel", job_id], TIMEOUT_S)
        if answer.code not in (_UNKNOWN_JOB, _FINISHED_JOB):
            answer.checked()
