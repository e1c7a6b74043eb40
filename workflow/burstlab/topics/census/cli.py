"""`census`."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from rich.progress import Progress, TextColumn, TimeElapsedColumn

from burstlab.base.errors import UserError
from burstlab.base.options import Folder, Where
from burstlab.base.terminal import err, note, out
from burstlab.base.units import counted, format_duration, format_size, parse_duration, some_of
from burstlab.launch.profiles import find_profile
from burstlab.topics.census import tally
from burstlab.topics.census.pace import DEFAULT_RATE

app = typer.Typer()

_DEFAULT_WORKERS = 8
_LEFT_OUT = {
    tally.UNREADABLE_DIRECTORY: "folders that could not be read, with all below them",
    tally.UNREADABLE_ENTRY: "entries that could not be read",
    tally.VANISHED: "entries that vanished meanwhile",
    tally.MOUNT: "other mounts, which count only if they are named too",
    tally.SNAPSHOTS: "folders of snapshots, which repeat the files",
}


@contextmanager
def _counter() -> Iterator[Callable[[int], None]]:
    """Show the entries so far. It has no thread of its own, since the walk forks."""
    columns = TextColumn("Counting: {task.completed:,} entries"), TimeElapsedColumn()
    quiet = not err.is_terminal
    with Progress(*columns, console=err, transient=True, disable=quiet, auto_refresh=False) as bar:
        task, drawn = bar.add_task(""), 0.0

        def show(entries: int) -> None:
            nonlocal drawn
            if bar.get_time() - drawn > 0.5:
                bar.update(task, completed=entries, refresh=True)
                drawn = bar.get_time()

        yield show


@app.command()
def census(
    study: Folder,
    directories: Annotated[
        list[Path], typer.Argument(metavar="DIR...", help="The directories to count.")
    ],
    profile: Where = "local",
    workers: Annotated[
        int | None,
        typer.Option(min=1, max=256, help="By default one for each core, up to 8; in a job, 8."),
    ] = None,
    rate: Annotated[
        int, typer.Option(min=1, max=10**9, help="The most entries to look at in a second.")
    ] = DEFAULT_RATE,
    back_off: Annotated[bool, typer.Option(help="Look at fewer while the server is slow.")] = True,
    afresh: Annotated[
        bool,
        typer.Option("--afresh", help="Do not carry on an unfinished census."),
    ] = False,
    stripes: Annotated[bool, typer.Option(help="On Lustre, read each file's layout.")] = True,
    walltime: Annotated[str | None, typer.Option(help="Of the job; by default 4h.")] = None,
    wait: Annotated[bool, typer.Option(help="Wait for the job to end.")] = True,
) -> None:
    """Count files by size, age and stripe count, from their metadata alone."""
    from burstlab.design.command_checks import existing_real_study, parsed_option
    from burstlab.design.creation import create_bare
    from burstlab.topics.census.forecast import forecast
    from burstlab.topics.census.roots import find_roots
    from burstlab.topics.census.take import Options, pace_in_words, take_census

    scheduler = find_profile(profile).scheduler
    if not scheduler and (walltime or not wait):
        raise UserError("--walltime and --no-wait are for a job; add --profile slurm or pbs")
    if not (walltime_s := parsed_option("walltime", walltime or "4h", parse_duration)):
        raise UserError("--walltime should be longer than nothing")
    roots = find_roots(directories)
    paths = [root.as_path for root in roots]
    cores = _DEFAULT_WORKERS if scheduler else len(os.sched_getaffinity(0))
    options = Options(workers or min(cores, _DEFAULT_WORKERS), rate, stripes, back_off, afresh)
    opened = existing_real_study(study) or create_bare(study)
    if scheduler:
        from burstlab.topics.census import batch_job

        options = replace(options, walltime_s=walltime_s)
        job = batch_job.submit(opened, paths, options, scheduler, walltime_s)
        note(f"submitted {job.ticket} (log: {job.log})")
        expected, most = forecast(opened.folder, roots), int(rate * walltime_s)
        note(f"it will be {pace_in_words(options, expected)}")
        if not 0 < expected.entries < most:
            note(
                f"a job of {format_duration(walltime_s)} (--walltime) gets through {most:,} at "
                "most; if there are more, the same command carries on where it ends"
            )
        if not wait:
            return
        taken, path = batch_job.result_of(job, opened.config.scheduler.max_wait, note)
    else:
        with _counter() as show:
            taken, path = take_census(opened.folder, paths, options, note, show)
    counts = taken.whole.counts
    files, took = counted(counts["files"], "file"), format_duration(taken.end - taken.start)
    if taken.stopped:
        raise UserError(
            f"the census is not whole, since {taken.stopped}. No analysis uses its {files} "
            f"({path}); the same command carries on from there"
        )
    folders = counted(counts["directories"], "folder")
    out.print(f"Counted {files} ({format_size(counts['bytes'])}) in {folders}, in {took}.")
    for kind, words in _LEFT_OUT.items():
        if counts[kind]:
            examples = [place[:200] for own_kind, place, _ in taken.examples if own_kind == kind]
            note(f"left out: {words}: {counts[kind]:,}, such as {some_of(examples[:3])}")
    out.print(f"Next: burstlab analyse {study}")
