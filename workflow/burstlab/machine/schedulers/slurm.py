"""Slurm. It needs no accounting database."""

import contextlib
import math
import os
import re

from burstlab.base.commands import Answer, CommandFailed, ask
from burstlab.base.units import parse_duration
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
    accepted,
    job_id_in,
)

_ENDINGS = {
    "COMPLETED": "",
    "FAILED": "",
    "CANCELLED": "the job was cancelled",
    "TIMEOUT": WALLTIME_REACHED,
    "DEADLINE": "the job missed its deadline",
    "PREEMPTED": "the job was pre-empted",
    "NODE_FAIL": "a node of the job failed",
    "BOOT_FAIL": "a node of the job did not boot",
    "OUT_OF_MEMORY": "the job ran out of memory; see `scheduler.memory`",
    "SPECIAL_EXIT": "the job was ended and held",
}
_QUEUED = ("PENDING", "REQUEUED", "REQUEUE_FED", "REQUEUE_HOLD", "RESV_DEL_HOLD", "EXPEDITING")
_LASTING = {
    r"Mem(ory)?Per(Job|Node|Limit)|QOSMinMemory": "set `scheduler.memory` to what the queue allows",
    r"Partition(\w+Limit|Config)|Per(Job|Node)\b|PerJobLimit|QOSMin": FIT_THE_QUEUE,
    r"Invalid(Account|QOS)|NotAllowed|permitted to use": (
        "choose an account, a queue and a QOS that you may use, under `scheduler`"
    ),
    # The limits on `RunMinutes` count only the jobs that are running.
    r"Grp(?!\w*RunMinutes)\w*(Minutes|Wall)": (
        "the allocation is used up, so ask for more or change `scheduler.account`"
    ),
    r"BadConstraints|DependencyNeverSatisfied|Reservation(Deleted|Invalid)|RESV_DEL_HOLD": (
        "correct `scheduler.flags`"
    ),
    r"JobHeldAdmin|JobHoldMaxRequeue|requeued.held|REQUEUE_HOLD": ASK_ABOUT_THE_HOLD,
}
"""The reasons and states that waiting does not mend, each with its fix."""
_OF_THE_USER = re.compile(r"SLURM_(CONF|CONF_SERVER|JWT|CLUSTERS|MPI_TYPE|HINT)")


def _addressing(job_id: str) -> list[str]:
    """Return the words that name a job. With several clusters, sbatch answers `id;cluster`."""
    number, _, cluster = job_id.partition(";")
    return [f"--clusters={cluster}", number] if cluster else [number]


def _state(state: str, reason: str) -> State:
    if state in _ENDINGS:
        return State("over", _ENDINGS[state], failed=state != "COMPLETED")
    if state in _QUEUED:
        why = reason if state == "PENDING" else f"{state}, {reason}"
        fixes = (fix for pattern, fix in _LASTING.items() if re.search(pattern, why))
        return State("queued", why, fix=next(fixes, ""))
    if state in ("SUSPENDED", "STOPPED"):
        return State("suspended", state)
    # Another cluster of the federation has taken a revoked job.
    return UNKNOWN if state == "REVOKED" else State("running")


def _is_ours(name_and_folder: str, name: str, folder: str) -> bool:
    return name_and_folder.startswith(f"{name}|") or name_and_folder.endswith(f"|{folder}")


def _squeue(*words: str) -> Answer:
    # SQUEUE_PARTITION and its kin would hide the job.
    return ask(["squeue", "--noheader", *words], TIMEOUT_S, without_prefix="SQUEUE_")


def _sbatch(words: list[str], request: Request) -> Answer:
    # Under scrontab this is a job itself, and srun would take its variables for the new job's.
    outer = "SLURM_" if "SLURM_JOB_ID" in os.environ else "SLURM_MEM_PER_"
    kept = {name: value for name, value in os.environ.items() if _OF_THE_USER.fullmatch(name)}
    return ask(words, TIMEOUT_S, request.script.parent, kept, without_prefix=outer)


def _check_time_limit(partition: str, request: Request) -> None:
    """Unless a site sets EnforcePartLimits, sbatch takes a job that is too long ever to start."""
    if any(re.match(r"--time(=|$)|-t", flag) for flag in request.flags):
        return
    shown = ask(["scontrol", "show", "partition", partition], TIMEOUT_S).output
    limit = re.search(r"MaxTime=([\d:-]+)", shown)
    if not limit or request.walltime_s <= parse_duration(limit[1]):
        return
    with contextlib.suppress(CommandFailed):
        query = ["sacctmgr", "--noheader", "--parsable2", "show", "qos", "format=flags"]
        if "PartitionTimeLimit" in ask(query, TIMEOUT_S).output:  # A QOS may lift the limit.
            return
    raise CommandFailed(f"partition {partition} has {limit[0]}")


class Slurm(Scheduler):
    NAME = "Slurm"
    SUBMIT_PROGRAM = "sbatch"
    ID_VARIABLE = "SLURM_JOB_ID"
    # Without -N, srun spreads the ranks over all the job's nodes, however few they need.
    LAUNCHER = (
        "srun --mpi=pmi2 --kill-on-bad-exit -N {nodes} -n {ranks} "
        "--ntasks-per-node {ranks_per_node}"
    )
    KILL_LINE = re.compile(r"\*\*\* JOB \d+ ON \S+ CANCELLED AT \S+ DUE TO ([^*,]+)")

    def command(self, request: Request) -> list[str]:
        options = {
            "job-name": request.name,
            "nodes": request.nodes,
            "ntasks-per-node": request.ranks_per_node,
            "time": math.ceil(request.walltime_s / 60),
            "begin": request.delay_s and f"now+{math.ceil(request.delay_s)}",
            "account": request.account,
            "partition": request.queue,
            "output": LOG_NAME,
            "export": "ALL" if request.inherits else "NONE",
        }
        words = [f"--{name}={value}" for name, value in options.items() if value]
        words += ["--parsable", "--no-requeue"]
        if request.exclusive:
            words.append("--exclusive")
        # sbatch refuses two ways of asking for memory.
        own = any(re.match(r"--mem(=|$|-per-)", flag) for flag in request.flags)
        if request.memory_mb is not None and not own:
            words.append(f"--mem={request.memory_mb}")
        return ["sbatch", *words, *request.flags, request.script.name]

    def preamble(self, request: Request) -> list[str]:
        # Otherwise srun too would pass nothing on, not even what the script sets.
        return [] if request.inherits else ["unset SLURM_EXPORT_ENV"]

    def submit(self, request: Request) -> str:
        return job_id_in(_sbatch(self.command(request), request), r"^\d+(?:;\S+)?$")

    def dry_run(self, request: Request) -> str:
        program, *words = self.command(request)
        accepted(answer := _sbatch([program, "--test-only", *words], request))
        if not (start := re.search(r"to start at (\S+) .* in partition (\S+)", answer.errors)):
            return "sbatch --test-only takes it"
        _check_time_limit(start[2], request)
        return f"sbatch --test-only takes it, and would start it at {start[1]}"

    def state(self, job_id: str, name: str, folder: str) -> State:
        *cluster, number = _addressing(job_id)
        answer = _squeue(*cluster, "--states=all", f"--jobs={number}", "--format=%T|%r|%j|%Z")
        listing = "" if "Invalid job id" in answer.errors else answer.checked()
        listed = re.findall(r"^(\w+)\|(.*?)\|(.*)$", listing, re.MULTILINE)
        for state, reason, whose in listed:
            if _is_ours(whose, name, folder):
                return _state(state, reason)
        with contextlib.suppress(CommandFailed):
            query = ["sacct", *cluster, "--noheader", "--allocations", "--parsable2"]
            history = ask([*query, f"--jobs={number}", "--format=State,JobName"], TIMEOUT_S)
            for state, job_name in re.findall(r"^([A-Z_]+).*\|(.*)$", history.checked(), re.M):
                if job_name == name and state in _ENDINGS:
                    return _state(state, "")
        return FORGOTTEN if listed else UNKNOWN

    def find(self, name: str, folder: str) -> str:
        listing = _squeue("--all", f"--user={os.getuid()}", "--format=%i|%j|%Z").checked()
        listed = re.findall(r"^(\d+)\|(.*)$", listing, re.MULTILINE)
        return next((number for number, whose in listed if _is_ours(whose, name, folder)), "")

    def cancel(self, job_id: str) -> None:
        answer = ask(["scancel", *_addressing(job_id)], TIMEOUT_S, without_prefix="SCANCEL_")
        if not re.search("Invalid job id|already complet", answer.errors):
            answer.checked()

    def topology(self) -> str:
        # SLURM_TOPO_LEN would cut the lines short.
        output = ask(["scontrol", "show", "topology"], TIMEOUT_S, without_prefix="SLURM_TOPO_LEN")
        if (
            "TorusName=" in output.checked()
        ):  # There its nodes are not in the order of their places.
            return ask(["scontrol", "show", "topoconf"], TIMEOUT_S).checked()
        keys = "SwitchName|BlockName|AggregatedBlock|RingName"
        lines = re.findall(rf"(?m)^(?:{keys})=.*\n?", output.output)
        return "".join(lines) if any(re.search(r"Nodes=\w", line) for line in lines) else ""
