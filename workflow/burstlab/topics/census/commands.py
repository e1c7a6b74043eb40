"""`census`: count the files under some directories."""

import os
from collections.abc import Sequence
from pathlib import Path

from rich.progress import Progress, TextColumn, TimeElapsedColumn

from burstlab.base.errors import UserError
from burstlab.base.terminal import err, note, out
from burstlab.base.units import counted, format_duration, format_size, parse_duration, some_of
from burstlab.design.command_checks import existing_real_study, parsed_option
from burstlab.design.creation import create_bare
from burstlab.design.study import Study
from burstlab.topics.census import tally
from burstlab.topics.census.record import Census, UnreadableCensus, load
from burstlab.topics.census.roots import find_roots
from burstlab.topics.census.take import Options, check_writable, take_census

JOB_WORKERS = MOST_DEFAULT_WORKERS = 8
JOB_WALLTIME = "4h"


def _walltime_s(text: str) -> float:
    seconds = parsed_option("walltime", text, parse_duration)
    if not seconds:
        raise UserError("--walltime should be longer than nothing")
    return seconds


def _here(study: Study, paths: Sequence[Path], options: Options) -> tuple[Census, Path]:
    columns = TextColumn("Counting: {task.completed:,} entries"), TimeElapsedColumn()
    # No thread of its own, since the walk forks.
    with Progress(
        *columns, console=err, transient=True, disable=not err.is_terminal, auto_refresh=False
    ) as bar:
        task, drawn = bar.add_task(""), 0.0

        def show(entries: int) -> None:
            nonlocal drawn
            if bar.get_time() - drawn > 0.5:
                bar.update(task, completed=entries, refresh=True)
                drawn = bar.get_time()

        return take_census(study.folder, paths, options, note, show)


def _as_job(
    study: Study,
    paths: Sequence[Path],
    options: Options,
    scheduler: str,
    walltime_s: float,
    wait: bool,
) -> tuple[Census, Path] | None:
    from burstlab.topics.census import batch_job

    check_writable(study.folder)
    job = batch_job.submit(study, paths, options, scheduler, walltime_s)
    note(f"submitted {job.ticket} (log: {job.log})")
    if not wait:
        return None
    try:
        path = batch_job.wait_for(job, study.config.scheduler.max_wait, note)
        return load(path), path
    except UnreadableCensus as error:
        raise UserError(f"{job.ticket} left a census, but {error}") from None
    except KeyboardInterrupt:
        note(f"{job.ticket} goes on, and files its census itself")
        raise


def _tell(census: Census) -> None:
    counts = census.whole.counts
    out.print(
        f"Counted {counted(counts['files'], 'file')} ({format_size(counts['bytes'])}) in "
        f"{counted(counts['directories'], 'folder')}, in "
        f"{format_duration(census.end - census.start)}."
    )
    for kind, words in (
        (tally.UNREADABLE_DIRECTORY, "folders that could not be read, with all below them"),
        (tally.UNREADABLE_ENTRY, "entries that could not be read"),
        (tally.VANISHED, "entries that vanished meanwhile"),
        (tally.MOUNT, "other mounts, which count only if they are named too"),
    ):
        if counts[kind]:
            paths = [path[:200] for it, path, _ in census.examples if it == kind]
            note(f"left out: {words}: {counts[kind]:,}, such as {some_of(paths[:3])}")


def census(
    folder: Path,
    paths: Sequence[Path],
    scheduler: str,
    workers: int | None,
    rate: float | None,
    stripes: bool,
    walltime: str | None,
    wait: bool,
) -> None:
    if not scheduler and (walltime or not wait):
        raise UserError("--walltime and --no-wait are for a job; add --profile slurm or pbs")
    walltime_s = _walltime_s(walltime or JOB_WALLTIME)
    paths = [Path(os.fsdecode(root.path)) for root in find_roots(paths)]
    cores = JOB_WORKERS if scheduler else len(os.sched_getaffinity(0))
    options = Options(workers or min(cores, MOST_DEFAULT_WORKERS), rate, stripes)
    study = existing_real_study(folder) or create_bare(folder)
    if not scheduler:
        taken, path = _here(study, paths, options)
    elif result := _as_job(study, paths, options, scheduler, walltime_s, wait):
        taken, path = result
    else:
        return
    if taken.stopped:
        fix = "; if the job reached its walltime, raise --walltime" * bool(scheduler)
        raise UserError(
            f"the census is not whole, since {taken.stopped} after "
            f"{counted(taken.whole.counts['files'], 'file')}. No analysis uses it ({path}){fix}"
        )
    _tell(taken)
    out.print(f"Next: burstlab analyse {folder}")
