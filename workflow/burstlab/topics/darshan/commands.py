"""`import darshan`, `import sacct` and `import projects`."""

import os
from collections.abc import Sequence
from pathlib import Path

from burstlab.base.errors import UserError
from burstlab.base.terminal import note, out, progress_bar
from burstlab.base.units import counted, some_of
from burstlab.topics.darshan.import_application import (
    check_application,
    file_instances,
    find_instances,
)
from burstlab.topics.darshan.importing import projects, sacct
from burstlab.topics.darshan.importing.archive import Archive
from burstlab.topics.darshan.importing.logs import Outcome, import_logs
from burstlab.topics.darshan.kept import PROJECTS, SACCT, analysed_files
from burstlab.topics.darshan.store import KEY_FILE

_MOST_PROCESSES = 8
"""By default. This is often a login node."""


def _tell(archive: Archive, outcome: Outcome) -> None:
    if outcome.others:
        note(f"passed over, as they are no Darshan logs: {some_of(outcome.others)}")
    if not (outcome.added or outcome.known):
        raise UserError("there is no readable Darshan log among these, so nothing was imported")
    if not outcome.added:
        out.print(f"No log is new: {archive.folder} has {counted(outcome.known, 'log')} of these.")
    else:
        known = f" ({outcome.known:,} more are known already, or stand twice)" * bool(outcome.known)
        out.print(f"Imported {counted(outcome.added, 'log')}{known}.")
    if outcome.copies:
        out.print(
            f"Listed, but counted once: {counted(outcome.copies, 'log')} under a second name."
        )
    if outcome.skipped:
        out.print(f"Skipped {counted(outcome.skipped, 'file')}.")
    if outcome.added and archive.hidden.key:
        out.print(f"Anonymised with {archive.folder / KEY_FILE}; keep it, and do not pass it on.")


def import_darshan(
    folder: Path,
    given: Sequence[Path],
    anonymise: bool = False,
    application: str | None = None,
    nodes: int | None = None,
    processes: int | None = None,
) -> None:
    check_application(application, nodes)
    processes = processes or min(len(os.sched_getaffinity(0)), _MOST_PROCESSES)
    archive = Archive(folder, anonymise, note)
    if application:  # First, since instances may clash with the study's, and logs cannot.
        instances = find_instances(archive, given, application, nodes, processes)
        file_instances(archive, instances, application, nodes)
    with progress_bar() as bar:
        outcome = import_logs(
            archive, given, processes, note, lambda it: bar.track(it, description="Importing")
        )
    _tell(archive, outcome)
    if outcome.added or application:
        out.print(f"Next: burstlab analyse {folder}")


def _next(folder: Path) -> None:
    step = f"analyse {folder}" if analysed_files(folder) else f"import darshan {folder} LOG..."
    out.print(f"Next: burstlab {step}")


def import_sacct(folder: Path, files: Sequence[Path], anonymise: bool = False) -> None:
    archive = Archive(folder, anonymise, note)
    read = [sacct.read_sacct(path, archive.hidden) for path in files]
    for path, (rows, remarks) in zip(files, read, strict=True):
        for remark in remarks:
            note(remark)
        said = "Imported" if archive.add_once(SACCT, rows) else "Already there:"
        out.print(f"{said} {path}: {counted(sum(not it['step'] for it in rows), 'job')}.")
    _next(folder)


def import_projects(folder: Path, files: Sequence[Path], anonymise: bool = False) -> None:
    archive = Archive(folder, anonymise, note)
    read = [projects.read_map(path, archive.hidden) for path in files]
    for path, rows in zip(files, read, strict=True):
        said = "Imported" if archive.add_once(PROJECTS, rows) else "Already there:"
        out.print(f"{said} {path}: {counted(len(rows), 'row')}.")
    _next(folder)
