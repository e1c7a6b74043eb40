"""`import darshan`, `import sacct` and `import projects`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from burstlab.base.batch import Batch
from burstlab.base.options import Files, Folder
from burstlab.base.terminal import note, out
from burstlab.base.units import counted
from burstlab.ledger.import_lock import import_lock
from burstlab.topics.darshan.kept import LOGS, PROJECTS, SACCT, kept_files

imports = typer.Typer()

Anonymise = Annotated[
    bool,
    typer.Option(
        "--anonymise",
        help="Keep users, programs and paths out of the study, from its first import.",
    ),
]
_MOST_PROCESSES = 8
"""By default. This is often a login node."""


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
    from burstlab.topics.darshan.importing.application import check_application, import_instances
    from burstlab.topics.darshan.importing.archive import Archive
    from burstlab.topics.darshan.importing.logs import import_logs

    check_application(application, nodes)
    processes = processes or min(len(os.sched_getaffinity(0)), _MOST_PROCESSES)
    with import_lock(study, note):
        archive = Archive(study, anonymise)
        if application:  # First, since instances may clash with the study's, and logs cannot.
            import_instances(archive, logs, application, nodes, processes)
        if import_logs(archive, logs, processes) or application:
            _say_next(study)


def _say_next(study: Path, counts: str = "") -> None:
    if counts:
        out.print(counts.strip())
    step = f"analyse {study}" if kept_files(study, LOGS) else f"import darshan {study} LOG..."
    out.print(f"Next: burstlab {step}")


@imports.command("sacct")
def import_sacct(
    study: Folder,
    files: Files,
    anonymise: Anonymise = False,
    timezone: Annotated[
        str | None,
        typer.Option(help="The zone of times that name none; by default the logs show it."),
    ] = None,
) -> None:
    """Import sacct's output, for the projects, nodes and coverage of Darshan logs."""
    from burstlab.design.command_checks import checked_timezone
    from burstlab.topics.darshan.importing.archive import Archive
    from burstlab.topics.darshan.importing.sacct import read_sacct

    zone, batch = checked_timezone(timezone), Batch("sacct", note)
    with import_lock(study, note):
        archive = Archive(study, anonymise)
        tables = batch.read(files, lambda path: (path, *read_sacct(path, archive.hidden, zone)))
        for path, rows, remarks in tables:
            for remark in remarks:
                note(remark)
            jobs = counted(sum(not row["step"] for row in rows), "job")
            archive.add_table(SACCT, rows, f"{path}: {jobs}")
    _say_next(study, batch.counts())


@imports.command("projects")
def import_projects(study: Folder, files: Files, anonymise: Anonymise = False) -> None:
    """Import a table that gives the project of each job, user or executable in Darshan logs."""
    from burstlab.topics.darshan.importing.archive import Archive
    from burstlab.topics.darshan.importing.projects import read_map

    batch = Batch("projects", note)
    with import_lock(study, note):
        archive = Archive(study, anonymise)
        for path, rows in batch.read(files, lambda path: (path, read_map(path, archive.hidden))):
            archive.add_table(PROJECTS, rows, f"{path}: {counted(len(rows), 'row')}")
    _say_next(study, batch.counts())
