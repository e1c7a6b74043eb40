"""Slurm. It needs no accounting database."""

import contextlib
import math
import re

from burstlab.base.commands import CommandFailed, ask
from burstlab.machine.schedulers.base import FORGOTTEN, TIMEOUT_S, Request, Scheduler, State

_ENDINGS = {
    "COMPLETED": "",
    "FAILED": "",
    "CANCELLED": "the job was cancelled",
    "TIMEOUT": "the job reached its walltime",
    "DEADLINE": "the job missed its deadline",
    "PREEMPTED": "the job was pre-empted",
    "NODE_FAIL": "a node of the job failed",
    "BOOT_FAIL": "a node of the job did not boot",
    "OUT_OF_MEMORY": "the job ran out of memory",
    "SPECIAL_EXIT": "the job was ended and held",
}
_LASTING_REASON = re.compile(r"Partition(\w+Limit|Config)|PerJob|BadConstraints|Invalid")


def _addressing(job_id: str) -> list[str]:
    """Return the words that name a job. With several clusters, sbatch answers `id;cluster`."""
    number, _, cluster = job_id.partition(";")
    return [f"--clusters={cluster}", number] if cluster else [number]


def _ended(state: str) -> State:
    return State("over", _ENDINGS[state], failed=state != "COMPLETED")


class Slurm(Scheduler):
    NAME = "Slurm"
    SUBMIT_PROGRAM = "sbatch"
    ID_VARIABLE = "SLURM_JOB_ID"
    LAUNCHER = "srun --mpi=pmi2 --kill-on-bad-exit -n {ranks} --ntasks-per-node {ranks_per_node}"

    def submit(self, request: Request) -> str:
        options = {
            "job-name": request.name,
            "nodes": request.nodes,
            "ntasks-per-node": request.ranks_per_node,
            "time": math.ceil(request.walltime_s / 60),
            "begin": request.delay_s and f"now+{math.ceil(request.delay_s)}",
            "account": request.account,
            "partition": request.queue,
            "output": request.log,
        }
        words = [f"--{name}={value}" for name, value in options.items() if value]
        words += ["--parsable", "--no-requeue", "--export=ALL"]
        if request.exclusive:
            words.append("--exclusive")
        return request.send(["sbatch", *words, *request.flags], r"^\d+(?:;\S+)?$")

    def state(self, job_id: str, name: str, folder: str) -> State:
        *cluster, number = _addressing(job_id)
        query = ["squeue", *cluster, "--noheader", "--states=all", f"--jobs={number}"]
        # SQUEUE_PARTITION and its kin would hide the job, which would then look vanished.
        answer = ask([*query, "--format=%T|%r|%j|%Z"], TIMEOUT_S, without_prefix="SQUEUE_")
        if "Invalid job id" not in answer.errors:
            for state, reason, whose in re.findall(r"^(\w+)\|(.*?)\|(.*)$", answer.checked(), re.M):
                if not (whose.startswith(f"{name}|") or whose.endswith(f"|{folder}")):
                    continue
                if state in _ENDINGS:
                    return _ended(state)
                if state in ("PENDING", "REQUEUED", "REQUEUE_HOLD"):
                    return State("queued", reason, blocked=bool(_LASTING_REASON.search(reason)))
                return State("running")
        with contextlib.suppress(CommandFailed):
            query = ["sacct", *cluster, "--noheader", "--allocations", "--parsable2"]
            history = ask([*query, f"--jobs={number}", "--format=State,JobName"], TIMEOUT_S)
            for state, job_name in re.findall(r"^([A-Z_]+).*\|(.*)$", history.checked(), re.M):
                if job_name == name and state in _ENDINGS:
                    return _ended(state)
        return FORGOTTEN

    def cancel(self, job_id: str) -> None:
        ask(["scancel", *_addressing(job_id)], TIMEOUT_S, without_prefix="SCANCEL_").checked()

    def topology(self) -> str:
        # SLURM_TOPO_LEN would cut the lines short.
        output = ask(["scontrol", "show", "topology"], TIMEOUT_S, without_prefix="SLURM_TOPO_LEN")
        lines = re.findall(r"(?m)^(?:SwitchName|BlockName|AggregatedBlock)=.*\n?", output.checked())
        return "".join(lines) if any(re.search(r"Nodes=\w", line) for line in lines) else ""
