"""PBS Pro and OpenPBS, with job history on or off."""

import contextlib
import math
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from burstlab.base.commands import CommandFailed, ask
from burstlab.machine.schedulers.base import (
    ASK_ABOUT_THE_HOLD,
    FIT_THE_QUEUE,
    FORGOTTEN,
    LOG_NAME,
    TIMEOUT_S,
    UNKNOWN,
    WALLTIME_REACHED,
    Request,
    Scheduler,
    State,
    job_id_in,
    may_have_been_taken,
)

_UNKNOWN_JOB, _FINISHED_JOB = 153, 35
_WALLTIME_EXCEEDED = -29
_MEMORY_EXCEEDED = (-26, -27)
_KILLED_BY_SIGNAL = 256
_JOB_ID = r"^\d+(?:\.\S+)?$"


def _attributes(listing: str) -> dict[str, str]:
    """Parse `qstat -f`, which folds long values onto lines that start with a tab.

    The JSON form would be simpler, but it carries the job's whole environment, and one stray
    backslash in that makes it invalid.
    """
    return dict(re.findall(r"^    (\w+) = (.*)$", listing.replace("\n\t", ""), re.MULTILINE))


def _fix(job: dict[str, str]) -> str:
    comment = job.get("comment", "")
    if comment.startswith("Can Never Run"):
        return FIT_THE_QUEUE
    # Users can lift only their own holds. The server lifts the one that waits for another job.
    not_ours = set(job.get("Hold_Types", "")) & set("osp") and "depend" not in job
    is_held = job["job_state"] == "H" and (not_ours or comment.startswith("job held"))
    return ASK_ABOUT_THE_HOLD if is_held else ""


def _state(job: dict[str, str]) -> State:
    letter, comment = job["job_state"], job.get("comment", "")
    if letter in "QWHTM":
        detail = comment or {"H": "held", "W": "waiting for its start"}.get(letter, "")
        return State("queued", detail, fix=_fix(job))
    if letter in "SU":
        return State("suspended", comment)
    if letter not in "FX":
        return State("running")
    if "Exit_status" not in job:
        return State("over", "the job was deleted before it started", failed=True)
    status = int(job["Exit_status"])
    if status == _WALLTIME_EXCEEDED:
        return State("over", WALLTIME_REACHED, failed=True)
    if status in _MEMORY_EXCEEDED:
        return State("over", "the job ran out of memory; see `scheduler.memory`", failed=True)
    if status < 0 or status >= _KILLED_BY_SIGNAL:
        return State("over", f"the job was deleted or killed: {comment}", failed=True)
    return State("over", failed=status != 0)


def _resource_lists(flags: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Yield the place and the text of each argument of `-l`, which needs no space after it."""
    for place, (before, flag) in enumerate(pairwise(["", *flags])):
        if before == "-l" or (flag.startswith("-l") and flag != "-l"):
            yield place, flag.removeprefix("-l")


def _resources(request: Request) -> list[str]:
    """Return our resources and the user's flags, which replace or add to them."""
    ranks, flags = request.ranks_per_node, list(request.flags)
    chunks = f"{request.nodes}:ncpus={request.cores_per_node or ranks}:mpiprocs={ranks}"
    if memory := request.memory_mb:
        chunks += f":mem={memory}mb" if memory % 1024 else f":mem={memory // 1024}gb"

    def with_addition(addition: re.Match[str]) -> str:
        """To each chunk, such as a node type. PBS refuses a chunk that has a resource twice."""
        added = {part.partition("=")[0] for part in addition[1].split(":")}
        ours = (part for part in chunks.split(":") if part.partition("=")[0] not in added)
        return f"select={':'.join(ours)}:{addition[1]}"

    given: set[str] = set()
    for place, text in _resource_lists(request.flags):
        given.update(re.findall(r"(?:^|,)\s*(\w+)=", text))
        flags[place] = re.sub(r"(?:^|(?<=,)|(?<=^-l))select=:([^,]+)", with_addition, flags[place])
    if given & {"ncpus", "nodes"}:  # PBS refuses these beside `select` and `place`.
        given |= {"select", "place"}
    minutes, seconds = divmod(math.ceil(request.walltime_s), 60)
    ours = {
        "select": chunks,
        "place": "scatter:excl" if request.exclusive else "scatter",
        "walltime": f"{minutes // 60:02d}:{minutes % 60:02d}:{seconds:02d}",
    }
    pairs = (("-l", f"{name}={value}") for name, value in ours.items() if name not in given)
    return [*(word for pair in pairs for word in pair), *flags]


class Pbs(Scheduler):
    NAME = "PBS"
    SUBMIT_PROGRAM = "qsub"
    ID_VARIABLE = "PBS_JOBID"
    # MPICH's mpiexec has no launcher for PBS, and would try ssh.
    LAUNCHER = "mpiexec -launcher rsh -launcher-exec {pbs_shell} -n {ranks} -ppn {ranks_per_node}"
    KILL_LINE = re.compile(r"=>> PBS: job killed: (.+)")

    def command(self, request: Request) -> list[str]:
        start = time.strftime("%Y%m%d%H%M.%S", time.localtime(time.time() + request.delay_s))
        as_project = ("-P", request.account) in list(pairwise(request.flags))
        account = None if as_project else request.account
        options = {"-A": account, "-q": request.queue, "-a": request.delay_s and start}
        words = ["-N", request.name, *(["-V"] if request.inherits else [])]
        words += ["-r", "n", "-j", "oe", "-o", LOG_NAME]
        words += [str(word) for option in options.items() if option[1] for word in option]
        return ["qsub", *words, *_resources(request), request.script.name]

    def preamble(self, request: Request) -> list[str]:
        return (
            ['export PATH="$PBS_O_PATH"'] if request.inherits else []
        )  # PBS resets it, despite -V.

    def submit(self, request: Request) -> str:
        return job_id_in(ask(self.command(request), TIMEOUT_S, request.script.parent), _JOB_ID)

    def dry_run(self, request: Request) -> str:
        """PBS has none. A held job meets the server's limits and hooks, and cannot start."""
        try:
            job_id = self.submit(replace(request, flags=[*request.flags, "-h"]))
        except CommandFailed as error:
            with contextlib.suppress(CommandFailed):
                if may_have_been_taken(error) and (taken := self.find(request.name, "")):
                    self.cancel(taken)
            raise
        try:
            self.cancel(job_id)
        except CommandFailed as error:
            raise CommandFailed(f"qsub took it as {job_id}, but qdel failed: {error}") from None
        return "qsub took it on hold; that tests neither routing nor whether such nodes exist"

    def state(self, job_id: str, name: str, folder: str) -> State:
        answer = ask(["qstat", "-x", "-f", job_id], TIMEOUT_S)
        if "job history" in answer.errors:
            answer = ask(["qstat", "-f", job_id], TIMEOUT_S)
        if answer.code in (_UNKNOWN_JOB, _FINISHED_JOB):
            return UNKNOWN if answer.code == _UNKNOWN_JOB else FORGOTTEN
        job = _attributes(answer.checked())
        if "job_state" not in job:
            raise CommandFailed(f"qstat did not give the state of {job_id}")
        ours = job.get("Job_Name") == name or f":{folder}/" in job.get("Output_Path", "")
        return _state(job) if ours else FORGOTTEN

    def find(self, name: str, folder: str) -> str:
        listing = ask(["qselect", "-N", name], TIMEOUT_S).checked()
        return str(next(iter(re.findall(_JOB_ID, listing, re.MULTILINE)), ""))

    def cancel(self, job_id: str) -> None:
        answer = ask(["qdel", job_id], TIMEOUT_S)
        if answer.code not in (_UNKNOWN_JOB, _FINISHED_JOB):
            answer.checked()
