"""`census`."""

from pathlib import Path
from typing import Annotated

import typer

from burstlab.base.options import Folder, Where
from burstlab.launch.profiles import find_profile

app = typer.Typer()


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
        int | None, typer.Option(min=1, max=10**9, help="The most entries to look at in a second.")
    ] = None,
    stripes: Annotated[bool, typer.Option(help="On Lustre, read each file's layout.")] = True,
    walltime: Annotated[str | None, typer.Option(help="Of the job; by default 4h.")] = None,
    wait: Annotated[bool, typer.Option(help="Wait for the job to end.")] = True,
) -> None:
    """Count files by size, age and stripe count, from their metadata alone."""
    from burstlab.topics.census import commands

    scheduler = find_profile(profile).scheduler
    commands.census(study, directories, scheduler, workers, rate, stripes, walltime, wait)
