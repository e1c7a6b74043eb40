"""`import darshan`, `import sacct` and `import projects`."""

from pathlib import Path
from typing import Annotated

import typer

from burstlab.base.options import Files, Folder
from burstlab.base.terminal import note
from burstlab.ledger.import_lock import import_lock

imports = typer.Typer()


Anonymise = Annotated[
    bool,
    typer.Option(
        "--anonymise",
        help="Keep users, programs and paths out of the study, from its first import.",
    ),
]


@imports.command("darshan")
def import_darshan(
    study: Folder,
    logs: Annotated[list[Path], typer.Argument(metavar="FILE_OR_FOLDER...")],
    anonymise: Anonymise = False,
    application: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Also file each log's writes as an instance, for probes to predict.",
        ),
    ] = None,
    nodes: Annotated[
        int | None, typer.Option(min=1, help="That application's nodes, if sacct does not say.")
    ] = None,
    processes: Annotated[
        int | None, typer.Option(min=1, max=256, help="Readers; by default one a core, up to 8.")
    ] = None,
) -> None:
    """Import Darshan logs. Only new ones are read, and damaged ones are named and skipped."""
    from burstlab.topics.darshan import commands

    with import_lock(study, note):
        commands.import_darshan(study, logs, anonymise, application, nodes, processes)


@imports.command("sacct")
def import_sacct(study: Folder, files: Files, anonymise: Anonymise = False) -> None:
    """Import sacct's output, for the projects, nodes and coverage of Darshan logs."""
    from burstlab.topics.darshan import commands

    with import_lock(study, note):
        commands.import_sacct(study, files, anonymise)


@imports.command("projects")
def import_projects(study: Folder, files: Files, anonymise: Anonymise = False) -> None:
    """Import a table that gives the project of each job, user or executable in Darshan logs."""
    from burstlab.topics.darshan import commands

    with import_lock(study, note):
        commands.import_projects(study, files, anonymise)
