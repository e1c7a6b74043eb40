"""A whole job: every instance of every run of the plan, in one MPI launch."""

import contextlib
import socket
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from burstlab.base.errors import UserError
from burstlab.base.units import some_of
from burstlab.formats.journal import LAST_WORD
from burstlab.formats.plan import FILE_NAME, HDF5, Instance, Plan
from burstlab.machine.filesystems import blockdevice
from burstlab.machine.filesystems.registry import open_backend
from burstlab.probe import node
from burstlab.probe.detour import avoiding
from burstlab.probe.files import InstanceFiles
from burstlab.probe.health import Health, Reasons, judge, juries
from burstlab.probe.instance import Step
from burstlab.probe.member import SUSPENDED, Measured, Member, Problem
from burstlab.probe.mpi_library import why_no_parallel_hdf5
from burstlab.probe.placement import ranks_of_clients
from burstlab.probe.team import Team
from burstlab.probe.watch import Overdue, Watch

if TYPE_CHECKING:
    from burstlab.probe.recorder import Recorder

_MOST_TRIES_IN_VAIN = 3
"""At an instance whose failure no second look bears out."""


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
    team.share_host_with(hosts.count(hosts[team.rank]))
    client_ranks = ranks_of_clients(plan, hosts)
    epoch_offset, clock_ahead_s = team.compare_clocks()
    for root in backend.roots() if team.rank == 0 else ():
        if not root.is_dir():
            fix = "set `filesystem.path` to one that all nodes share"
            raise UserError(f"{root} is no directory on {hosts[0]}; {fix}")
    devices = blockdevice.counters_of(backend.roots()) if team.rank == 0 else []
    health = Health(backend, plan.targets, hosts, team.rank)
    member = Member(team, watch, backend, hosts, client_ranks, epoch_offset, devices, health)

    reporters = sorted({host: rank for rank, host in reversed(list(enumerate(hosts)))}.values())
    facts = node.describe(backend.roots(), team.library) if team.rank in reporters else {}
    nodes = team.report({**facts, "clock_ahead_s": round(clock_ahead_s, 3)}, reporters)
    recorder, start = None, None
    if team.rank == 0:
        from burstlab.probe.recorder import Recorder

        recorder = Recorder(job_folder, plan, backend)
        by_host = {hosts[rank]: own for rank, own in zip(reporters, nodes, strict=True)}
        start = recorder.begin([hosts[ranks[0]] for ranks in client_ranks], by_host)
    closed, unreached = team.first_problem(start) or (set(), {})
    health.closed |= closed

    problem = team.first_problem(_unshared_folder(member) if team.rank in reporters else None)
    if unreached and not (problem or plan.searches):
        problem = _hear(member, unreached if team.rank == 0 else {}, recorder)
    if problem:
        _note(recorder, "stopped", reason=problem.reason)
    for run in range(len(plan.runs)):
        if problem:
            break
        if plan.runs[run].program:
            continue
        if plan.runs[run].policy:
            from burstlab.probe.searching import search  # Few jobs need it.

            problem = search(plan, run, member, recorder)
        else:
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
        if not instance.work and (reason := _why_unavailable(instance.interface)):
            _note(recorder, "passed_over", run=run, instance=number, reason=reason)
            continue
        member.watch.sleep_until(due)
        due = time.monotonic() + instance.lasts_s
        if problem := _measure_instance(plan, run, number, member, recorder):
            _note(recorder, "stopped", reason=problem.reason)
            return problem
    return None


def _hear(member: Member, complaints: Reasons, recorder: "Recorder | None") -> Problem | None:
    """Have several nodes try the targets that failed for some rank, and heed what they find."""
    team, health = member.team, member.health
    by_host: dict[str, Reasons] = {}
    for host, own in zip(member.hosts, team.report(complaints, range(team.size)), strict=False):
        by_host.setdefault(host, {}).update(own)
    jury_of = team.comm.bcast(juries(by_host, list(by_host)))
    mine = [target for target, jury in jury_of.items() if health.asks and health.host in jury]
    answer, problem = {}, None
    try:
        answer = member.watch.call(partial(member.backend.refusing, mine, f"trial-{team.rank}"))
    except (Overdue, OSError) as error:
        problem = Problem(f"{error} (while {health.host} tried {some_of(mine)})")
    if problem := team.first_problem(problem):
        return problem
    answers = team.report((health.host, answer) if mine else None, range(team.size))
    verdict = team.comm.bcast(judge(jury_of, dict(filter(None, answers))))
    health.heed(verdict)
    if verdict.dropped:
        _note(recorder, "refused", targets=verdict.dropped)
    for host, reasons in verdict.cut_off.items():
        named = some_of([f"{target} ({why})" for target, why in reasons.items()])
        _note(recorder, "caution", text=f"{host} could not use {named}, though other nodes could")
    return _nothing_left(health, verdict.dropped)


def _nothing_left(health: Health, last: Reasons) -> Problem | None:
    if not (left := {target.name for target in health.targets} - health.bad):
        named = "".join(f" (the last: {name} {why})" for name, why in [*last.items()][-1:])
        return Problem(f"every target has stopped or refuses files{named}; see `lfs df -v` there")
    for host, lost in health.cut_off.items():
        if left <= lost:
            return Problem(f"{host} can use no target, though other nodes can; see its mount")
    return None


def _step(
    member: Member, instance: Instance, name: str, record: Callable[[Measured], None]
) -> InstanceFiles:
    if not instance.work:
        return Step(member, instance, name)
    from burstlab.probe.work.data import DataStep  # Few jobs need them.
    from burstlab.probe.work.metadata import MetadataStep

    return (MetadataStep if instance.work.entry else DataStep)(member, instance, name, record)


def _record(
    recorder: "Recorder | None", run: int, number: int, instance: Instance, measured: Measured
) -> None:
    if recorder and measured.samples:
        recorder.add(run, number, instance, measured)


def _measure_instance(
    plan: Plan, run: int, number: int, member: Member, recorder: "Recorder | None"
) -> Problem | None:
    planned, health, in_vain = plan.runs[run].instances[number], member.health, 0
    users, reason = partial(member.users, planned), "no healthy target was left"
    while instance := avoiding(planned, health.to_avoid(planned, users), plan.targets):
        record = partial(_record, recorder, run, number, instance)
        step = _step(member, instance, f"{run}-{number}", record)
        measured = step.measure()
        failure = measured.problem
        if failure == SUSPENDED:
            _note(recorder, "caution", run=run, text=SUSPENDED.reason)
            if problem := step.remove_files():
                return problem
            continue
        if not failure:
            with recorder.journal.syncing_meanwhile() if recorder else contextlib.nullcontext():
                record(measured)
                step.keep_quiet()
                health.rest(burst_ran=True)
                return step.remove_files()
        if failure.full:
            step.remove_files()  # The journal may need the very space that they hold.
        record(measured)
        health.rest(burst_ran=False)
        if not (failure.refusing or failure.out_of_bounds):
            return failure
        if problem := step.remove_files():
            return problem
        if failure.out_of_bounds:
            reason = failure.reason
            break
        known = len(health.dropped), sum(map(len, health.cut_off.values()))
        if problem := _hear(member, step.complaints, recorder):
            return problem
        in_vain += known == (len(health.dropped), sum(map(len, health.cut_off.values())))
        if in_vain == _MOST_TRIES_IN_VAIN:
            return Problem(failure.reason)
    if plan.targets and (problem := _nothing_left(health, {})):
        return problem
    _note(recorder, "passed_over", run=run, instance=number, reason=reason)
    return None
