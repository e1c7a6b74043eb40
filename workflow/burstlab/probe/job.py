"""A whole job: every instance of every run of the plan, in one MPI launch."""

import contextlib
import socket
from pathlib import Path
from typing import TYPE_CHECKING

from burstlab.errors import UserError
from burstlab.filesystems.registry import open_backend
from burstlab.probe import node
from burstlab.probe.instance import Member, Problem, Step
from burstlab.probe.placement import ranks_of_clients
from burstlab.probe.team import Team
from burstlab.probe.watch import Overdue, Watch
from burstlab.schema.plan import FILE_NAME, Plan

if TYPE_CHECKING:
    from burstlab.probe.recorder import Recorder


def execute(job_folder: Path, team: Team, watch: Watch) -> bool:
    """Whether the job ran to its end."""
    frozen = (job_folder / FILE_NAME).read_bytes() if team.rank == 0 else None
    plan = Plan.from_bytes(team.comm.bcast(frozen))
    if team.size != plan.ranks:
        raise UserError(
            f"the plan needs {plan.ranks} ranks, but MPI's world has {team.size}: the launcher "
            f"`{plan.provenance['launcher']}` does not fit {team.library}. Set launch.launcher to "
            "one that does, with -n {ranks} (for srun and MPICH, add --mpi=pmi2)"
        )
    watch.set_walltime(plan.walltime_s)
    backend = open_backend(plan.storage, plan.job)
    hosts: list[str] = team.comm.allgather(socket.gethostname())
    client_ranks = ranks_of_clients(plan, hosts)
    epoch_offset, clock_ahead_s = team.compare_clocks()
    member = Member(team, watch, backend, hosts, client_ranks, epoch_offset)

    speakers = sorted({host: rank for rank, host in reversed(list(enumerate(hosts)))}.values())
    facts = node.describe(backend.roots(), team.library) if team.rank in speakers else {}
    nodes = team.report({**facts, "clock_ahead_s": round(clock_ahead_s, 3)}, speakers)
    recorder = None
    if team.rank == 0:
        from burstlab.probe.recorder import Recorder

        recorder = Recorder(job_folder, plan, backend)
        recorder.begin(
            [hosts[ranks[0]] for ranks in client_ranks],
            {hosts[rank]: found for rank, found in zip(speakers, nodes, strict=True)},
        )
    team.first()

    problem = None
    for run in range(len(plan.runs)):
        problem = _measure_run(plan, run, member, recorder)
        if recorder:
            recorder.seal(run)
        if problem:
            break
    if recorder:
        # The ledger tries again, and tells the user if that fails too.
        with contextlib.suppress(OSError, Overdue):
            watch.call(recorder.remove_folders)
    # A rank that left now would make the launcher kill rank 0 while it is still saving.
    team.first()
    return problem is None


def _measure_run(
    plan: Plan, run: int, member: Member, recorder: "Recorder | None"
) -> Problem | None:
    for number, instance in enumerate(plan.runs[run].instances):
        step = Step(member, instance, f"{run}-{number}")
        outcome = step.measure()
        if outcome.problem and outcome.problem.full:
            step.remove_files()  # The journal may need the very space that they hold.
        if recorder and outcome.samples:
            recorder.add(run, number, outcome)
        if problem := outcome.problem or step.remove_files():
            if recorder:
                recorder.stop(problem.reason)
            return problem
    return None
