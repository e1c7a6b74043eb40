"""A whole job: every instance of every run of the plan, in one MPI launch."""

import contextlib
import socket
import time
from pathlib import Path
from typing import TYPE_CHECKING

from burstlab.base.errors import UserError
from burstlab.formats.journal import LAST_WORD
from burstlab.formats.plan import FILE_NAME, HDF5, Plan
from burstlab.machine.filesystems import blockdevice
from burstlab.machine.filesystems.registry import open_backend
from burstlab.probe import node
from burstlab.probe.detour import avoiding
from burstlab.probe.instance import Member, Problem, Step
from burstlab.probe.mpi_library import why_no_parallel_hdf5
from burstlab.probe.placement import ranks_of_clients
from burstlab.probe.team import Team
from burstlab.probe.watch import Overdue, Watch

if TYPE_CHECKING:
    from burstlab.probe.recorder import Recorder

_MOST_REDRAWS = 20


def execute(job_folder: Path, team: Team, watch: Watch) -> bool:
    """Measure the plan, and return whether the job ran to its end."""
    frozen = (job_folder / FILE_NAME).read_bytes() if team.rank == 0 else None
    plan = Plan.from_bytes(team.comm.bcast(frozen))
    if team.size != plan.ranks:
        raise UserError(
            f"the plan needs {plan.ranks} ranks, but MPI's world has {team.size}: the launcher "
            f"`{plan.provenance['launcher']}` does not fit {team.library}, or has no "
            "`-n {ranks}`; `burstlab check` looks for a `launch.launcher` that works"
        )
    watch.set_walltime(plan.walltime_s)
    backend = open_backend(plan.storage, plan.job)
    hosts: list[str] = team.comm.allgather(socket.gethostname())
    client_ranks = ranks_of_clients(plan, hosts)
    epoch_offset, clock_ahead_s = team.compare_clocks()
    devices = blockdevice.counters_of(backend.roots()) if team.rank == 0 else []
    member = Member(team, watch, backend, hosts, client_ranks, epoch_offset, devices)

    reporters = sorted({host: rank for rank, host in reversed(list(enumerate(hosts)))}.values())
    facts = node.describe(backend.roots(), team.library) if team.rank in reporters else {}
    nodes = team.report({**facts, "clock_ahead_s": round(clock_ahead_s, 3)}, reporters)
    recorder, unusable = None, None
    if team.rank == 0:
        from burstlab.probe.recorder import Recorder

        recorder = Recorder(job_folder, plan, backend)
        by_host = {hosts[rank]: own for rank, own in zip(reporters, nodes, strict=True)}
        unusable = recorder.begin([hosts[ranks[0]] for ranks in client_ranks], by_host)
    member.bad_targets.update(team.first_problem(unusable) or ())

    problem = team.first_problem(_unshared_folder(member) if team.rank in reporters else None)
    if problem:
        _note(recorder, "stopped", reason=problem.reason)
    for run in range(len(plan.runs)):
        if problem:
            break
        if plan.runs[run].program:
            continue
        problem = _measure_run(plan, run, member, recorder)
        if recorder:
            recorder.seal(run)
    if recorder:
        # The ledger tries again, and tells the user if that fails too.
        with contextlib.suppress(OSError, Overdue):
            watch.call(recorder.remove_folders)
        (job_folder / LAST_WORD).touch()
    # A rank that left now would make the launcher kill rank 0 while it is still saving.
    team.first_problem()
    return problem is None


def _note(recorder: "Recorder | None", event: str, **fields: object) -> None:
    if recorder:
        recorder.journal.add(event, **fields)


def _unshared_folder(member: Member) -> Problem | None:
    """Check that this node sees rank 0's folders. A path may be a local directory on each."""
    for folder in member.backend.folders():
        if not folder.is_dir():
            return Problem(
                f"{folder.parent} is not the same directory on {member.hosts[member.team.rank]} as "
                f"on {member.hosts[0]}; set `filesystem.path` to one that all nodes share"
            )
    return None


def _why_unavailable(interface: str) -> str:
    """Return why the interface cannot be used, if so. All ranks get the same answer."""
    return why_no_parallel_hdf5() if interface == HDF5 else ""


def _measure_run(
    plan: Plan, run: int, member: Member, recorder: "Recorder | None"
) -> Problem | None:
    due = 0.0
    for number, instance in enumerate(plan.runs[run].instances):
        if reason := _why_unavailable(instance.interface):
            _note(recorder, "passed_over", run=run, instance=number, reason=reason)
            continue
        member.watch.sleep_until(due)
        due = time.monotonic() + instance.lasts_s
        if problem := _measure_instance(plan, run, number, member, recorder):
            _note(recorder, "stopped", reason=problem.reason)
            return problem
    return None


def _measure_instance(
    plan: Plan, run: int, number: int, member: Member, recorder: "Recorder | None"
) -> Problem | None:
    bad, redraws, last = member.bad_targets, 0, ""
    while instance := avoiding(plan.runs[run].instances[number], bad, plan.targets):
        step = Step(member, instance, f"{run}-{number}")
        measured = step.measure()
        if measured.problem and measured.problem.full:
            step.remove_files()  # The journal may need the very space that they hold.
        if recorder and measured.samples:
            recorder.add(run, number, instance, measured)
        if not measured.problem:
            step.keep_quiet()
        if not (measured.problem and measured.problem.refusing):
            return measured.problem or step.remove_files()
        if problem := step.remove_files():
            return problem
        last = f" (the last: {measured.problem.reason})"
        # The default layout can put a file on a target that is known to be down, again and again.
        redraws += bad.issuperset(measured.problem.refusing)
        if redraws > _MOST_REDRAWS:
            break
        bad.update(measured.problem.refusing)
        _note(recorder, "refused", targets=measured.problem.refusing)
    if all(target.unusable or target.name in bad for target in plan.targets):
        return Problem(f"every target has stopped or refuses files{last}; see `lfs df -v` there")
    _note(recorder, "passed_over", run=run, instance=number, reason="no healthy target was left")
    return None
