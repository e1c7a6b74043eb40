"""`triage`: one job, its progress, and its answer."""

import contextlib
import json
import math
import shlex
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from burstlab.base.errors import UserError
from burstlab.base.terminal import err, note, out, progress_bar
from burstlab.base.units import DAY_S, capitalised, counted, format_duration, percent
from burstlab.design.creation import write_config
from burstlab.design.planner import derive_seed
from burstlab.design.study import Study
from burstlab.design.triage import deadline_s, nodes_for, policy_for, targets_for
from burstlab.engine.phases import run_phase
from burstlab.formats import journal
from burstlab.formats.plan import SEARCH, Plan, Run, Target
from burstlab.launch import one_job
from burstlab.launch.profiles import Profile
from burstlab.ledger.inventory import Inventory
from burstlab.ledger.jobs import Job, running_job
from burstlab.ledger.scan import take_inventory
from burstlab.probe.watch import usable_time
from burstlab.telemetry.job_stats_command import snapshot
from burstlab.topics.triage.answer import Answer, answer_of, claim_of
from burstlab.topics.triage.history import usual_instance
from burstlab.topics.triage.kept import kept_files, key_of
from burstlab.topics.triage.suspect import Suspect
from burstlab.topics.triage.suspects import AGAIN, next_command
from burstlab.topics.variation.peers import configured_classes
from burstlab.topics.variation.settings import Components

FOUND = 3
_MOST_SHOWN, _MOST_ON_ONE_HOST = 8, 16
_TELL_EVERY_S, _JOB_STATS_EVERY_S = 15, 60
_TAIL_BYTES = 1 << 20


def create(folder: Path, path: Path) -> None:
    """Start a study that has only a path, unless it is there already."""
    if study := Study.find(folder):
        if study.probed_paths[:1] == [path.absolute()]:
            return
        raise UserError(f"{folder}/config.yaml names another path; leave out --path")
    if not path.is_dir():
        raise UserError(f"--path {path} is not a directory; create it, or correct the path")
    text = f"filesystem:\n  path: {json.dumps(str(path.absolute()), ensure_ascii=False)}\n"
    write_config(folder, f"# docs/config.md lists every key.\n{text}")


def _classes(study: Study, targets: list[Target]) -> list[list[str]]:
    classes = study.config.analysis.section(Components).classes
    class_of = configured_classes({"target": [t.name for t in targets]}, classes)["target"]
    return [[name for name, own in class_of.items() if own == label] for label in classes]


def _plan(
    study: Study, inventory: Inventory, scheduler: str, nodes: int, walltime_s: float
) -> Plan:
    config = study.config
    storage, targets = targets_for(study, deadline_s(walltime_s))
    policy = policy_for(study, storage, targets, nodes, walltime_s)
    attempts = inventory.attempts_of(**study.selection)
    on_one_host = not (scheduler or config.launch.launcher)
    usual = usual_instance(study.folder, attempts, nodes, on_one_host, policy)
    keys = [key for job in inventory.jobs for key in job.runs] + [a.key for a in inventory.attempts]
    last = max((int(key.run) for key in keys if key.design == SEARCH), default=0)
    key = key_of(config.campaign, last + 1)
    seed = derive_seed(config.seed, key.campaign, key.experiment, key.run)
    run = Run(key, seed, (), policy=replace(policy, classes=_classes(study, targets), usual=usual))
    recorded = {"seed": config.seed, "config": study.recorded_config()}
    return Plan("", storage, tuple(targets), nodes, 1, not scheduler, walltime_s, (run,), recorded)


def _latest_decision(job: Job) -> journal.Event | None:
    with (
        contextlib.suppress(OSError, ValueError),
        (job.folder / journal.FILE_NAME).open("rb") as file,
    ):
        file.seek(max(file.seek(0, 2) - _TAIL_BYTES, 0))
        lines = [line for line in file if line.startswith(b'{"event":"decision"')]
        return dict(json.loads(lines[-1])) if lines else None
    return None


@contextlib.contextmanager
def _progress(job: Job) -> Iterator[Callable[[], None]]:
    all_s, told_at = int(usable_time(job.record()["walltime_s"])), -float("inf")
    with progress_bar() as bar:
        task = bar.add_task("Starting", total=all_s)

        def look() -> None:
            nonlocal told_at
            if decision := _latest_decision(job):
                left_s, why = decision["left_s"], decision["why"]
                bar.update(task, completed=int(all_s - left_s), description=capitalised(why))
                if not err.is_terminal and time.monotonic() - told_at > _TELL_EVERY_S:
                    note(f"{why}; at most {format_duration(left_s)} to go")
                    told_at = time.monotonic()

        yield look


@contextlib.contextmanager
def _job_stats(study: Study) -> Iterator[Callable[[], None]]:
    """Keep the servers' job_stats now and then while the probe runs, and once more at its end."""
    command, due = study.config.filesystem.job_stats_command, -math.inf

    errors: list[UserError] = []

    def take() -> None:
        nonlocal due
        if command and time.monotonic() >= due:
            try:
                snapshot(study.folder, command)
            except UserError as error:  # What the other servers gave is kept.
                if not errors:
                    note(f"job_stats may be incomplete: {error}")
                errors.append(error)
            due = time.monotonic() + _JOB_STATS_EVERY_S

    yield take
    if due > -math.inf:
        due = time.monotonic()
        take()


def _line(suspect: Suspect) -> str:
    facts = [f"server {suspect.server}"] if suspect.server else []
    facts += [] if suspect.fullness is None else [f"{percent(suspect.fullness)} full"]
    facts += [suspect.state] if suspect.state else []
    facts += [suspect.name] if suspect.members else []
    return capitalised(claim_of(suspect)) + (f" ({', '.join(facts)})" if facts else "")


def _show(given: Answer, again: str) -> None:
    finding = given.finding()
    out.print(f"{given.total()}\n")
    for rank, suspect in enumerate(given.suspects[:_MOST_SHOWN], 1):
        out.print(f"{rank}. {_line(suspect)}\n   {capitalised(suspect.evidence)}.")
    if more := len(given.suspects[_MOST_SHOWN:]):
        out.print(f"And {more:,} more in suspects.csv.")
    if not given.suspects:
        out.print(finding.statement)
    if notes := list(given.notes()):
        out.print("\n" + "\n".join(notes))
    if given.suspects:
        command = next_command(given.latest, first := given.suspects[0])
        when = "In four hours" if AGAIN in first.next_step and not command else "Next"
        out.print(f"\n{first.next_step}.\n{when}: {command or again}")
    elif finding.needs:
        out.print(f"\nNext: {again}")


def _in_the_way(study: Study, job: Job) -> UserError:
    what = job.ticket() or "a job"
    if job.has_ended():
        return UserError(f"{what} of this study has not left its nodes yet; try again once it has")
    path = shlex.quote(str(study.probed_paths[0]))
    return UserError(
        f"{what} of this study is queued or running, and a triage would disturb it; wait for it, "
        f"cancel it, or use a study of its own: `burstlab triage NEW_FOLDER --path {path}`"
    )


def triage(study: Study, minutes: float, nodes: int | None, scheduler: str, again: str) -> bool:
    """Measure, print the answer, and return whether anything was found. `again` is the command."""
    if study.config.synthetic or not study.config.filesystem.path:
        raise UserError(f"{study.folder} is synthetic or names no `filesystem.path` to measure")
    nodes, settings = nodes or nodes_for(study, scheduler), study.config.scheduler
    if not (scheduler or study.config.launch.launcher):
        if settings.account or settings.queue or settings.queues:
            note("measuring from this one host; --profile slurm or pbs would use compute nodes")
        if nodes > _MOST_ON_ONE_HOST:
            raise UserError(f"one host cannot stand in for {nodes:,} nodes; add --profile")
    if (hours := nodes * minutes / 60) > (allowed := study.config.budget.node_hours or hours):
        raise UserError(
            f"the triage may take {hours:.3g} node-hours, and `budget.node_hours` allows "
            f"{allowed:g}; lower --minutes or --nodes"
        )
    inventory = take_inventory(study.folder)  # It also closes the jobs that have died.
    job = running_job(study.folder)
    if job and (job.has_ended() or not job.searches):
        raise _in_the_way(study, job)
    if is_new := not job:
        job = one_job.claim(
            study, _plan(study, inventory, scheduler, nodes, 60 * minutes), scheduler, note
        )
        where = counted(nodes, "node") if scheduler else "this host"
        note(f"triage from {where}, for {minutes:g} min at most")
    assert job
    if not is_new:
        note("waiting for the triage that an earlier command started")
    with _job_stats(study) as take_job_stats, _progress(job) as show_progress:
        one_job.see_through(study, job, is_new, (show_progress, take_job_stats), note)
    files = [study.folder / name for name in kept_files(study.folder, study.config.campaign)]
    # A triage that was asked for gets its answer, even on a day that a note leaves out.
    past = [span for span in study.spans_left_out if span[1] < time.time() - DAY_S]
    given = answer_of(study.folder, files, study.joined_names, past)
    if not given or given.latest.run.header.job != job.record()["job"]:
        raise UserError(f"{job.failure() or 'the job measured nothing'} (log: {job.log})")
    _show(given, again)
    for folder in job.ending()["leftovers"]:
        note(f"could not remove {folder}; the next job tries again")
    if job.failure() and not given.suspects:
        raise UserError(f"the triage is not whole: {job.failure()} (log: {job.log})")
    return bool(given.suspects)


def repeated(study: Path, options: Mapping[str, object]) -> str:
    """Return the command that triages again, with those of the options that were given."""
    words = (word for name, own in options.items() if own for word in (name, str(own)))
    return shlex.join(["burstlab", "triage", str(study), *words])


def triage_and_report(
    study: Study, minutes: float, nodes: int | None, profile: Profile, again: str
) -> int:
    """Return the exit code."""
    found = triage(study, minutes, nodes, profile.scheduler, again)
    if analysed := run_phase(study, "analyse", profile, ()):
        out.print(f"\nReport: {study.folder / 'results' / 'report.html'}")
    return FOUND if found else 0 if analysed else 1
