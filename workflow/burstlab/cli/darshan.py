"""`import darshan`, `import sacct` and `import projects`."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from burstlab.analysis.darshan.owners import node_counts
from burstlab.cli.terminal import note, out, progress_bar
from burstlab.design.registry import EXPERIMENTS
from burstlab.design.study import Study
from burstlab.errors import UserError
from burstlab.importers import filing
from burstlab.importers.darshan import accounting
from burstlab.importers.darshan.application import Output, as_source, output_of
from burstlab.importers.darshan.archive import Archive
from burstlab.importers.darshan.logs import Outcome, import_logs, reader
from burstlab.importers.darshan.workers import in_children
from burstlab.importers.rows import LONGEST_NAME, Source
from burstlab.ledger.darshan import PROJECTS, SACCT, analysed_files
from burstlab.store.darshan import KEY_FILE, probed_mounts, read_map, read_sacct
from burstlab.units import counted, some_of

_MOST_PROCESSES = 8
"""By default. This is often a login node."""


def _check_application(name: str | None, nodes: int | None) -> None:
    if name is None:
        if nodes:
            raise UserError(
                "--nodes goes with --application; for the analysis, use `burstlab import sacct` "
                "or set `analysis.darshan.processes_per_node`"
            )
    elif not 0 < len(name.encode(errors="replace")) <= LONGEST_NAME:
        raise UserError(f"--application needs a name of 1 to {LONGEST_NAME} bytes")
    elif name in EXPERIMENTS:
        raise UserError(f"{name} is one of burstlab's experiments; give --application another name")


def _sources(
    study: Study, outputs: dict[str, Output], paths: dict[str, Path], name: str, nodes: int | None
) -> Iterator[Source]:
    settings, path = study.config.analysis.darshan, study.config.filesystem.path
    logs = pd.DataFrame(list(map(vars, outputs.values())), list(outputs))
    sacct, mapped = read_sacct(study.folder, []), read_map(study.folder, [])
    counts = node_counts(logs, sacct, mapped, settings.processes_per_node)["nodes"]
    probed = probed_mounts(study.folder, list(logs["mount"].unique()), settings.mounts, path)
    for checksum, output in outputs.items():
        left_out = f"{paths[checksum]} is no instance of {name}"
        if (path or settings.mounts) and output.mount not in probed:
            note(
                f"{left_out}: it wrote to {output.mount or 'an unknown mount point'}; if that is "
                "the study's file system, list it under `analysis.darshan.mounts`"
            )
        elif pd.isna(count := min(nodes, output.nprocs) if nodes else counts[checksum]):
            note(f"{left_out}: its nodes are unknown; give --nodes, or `burstlab import sacct`")
        else:
            yield as_source(output, checksum, name, int(count))


def _file_application(
    study: Study, logs: dict[str, Path], name: str, nodes: int | None, processes: int
) -> None:
    read_log, outputs = reader(), {}
    checksums = {path: checksum for checksum, path in logs.items()}
    for path, answer in in_children(lambda it: output_of(read_log(it)), checksums, processes):
        if isinstance(answer, Output):
            outputs[checksums[path]] = answer
        else:
            note(f"{path} is no instance of {name}: {answer}")
    if not (sources := list(_sources(study, outputs, logs, name, nodes)) if outputs else []):
        raise UserError(f"no log could be filed as an instance of {name}; they are kept as jobs")
    added = len(filing.import_sources(study.folder, sources).added)
    known = f" ({len(sources) - added:,} more were there already)" * (added < len(sources))
    out.print(f"Filed {counted(added, 'instance')} of the application {name}{known}.")
    if known and nodes:
        note("those keep the nodes that they were filed with; to correct them, use another name")


def _tell(archive: Archive, outcome: Outcome) -> None:
    if outcome.others:
        note(f"passed over, as they are no Darshan logs: {some_of(outcome.others)}")
    if not outcome.good:
        raise UserError("there is no readable Darshan log among these, so nothing was imported")
    if not outcome.added:
        out.print(f"Nothing is new: {archive.folder} has {counted(outcome.known, 'log')} of these.")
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
    _check_application(application, nodes)
    processes = processes or min(len(os.sched_getaffinity(0)), _MOST_PROCESSES)
    archive = Archive(folder, anonymise, note)
    with progress_bar() as bar:
        outcome = import_logs(
            archive, given, processes, note, lambda it: bar.track(it, description="Importing")
        )
    _tell(archive, outcome)
    if application:
        _file_application(Study.open(folder), outcome.good, application, nodes, processes)
    if outcome.added or application:
        out.print(f"Next: burstlab analyse {folder}")


def _next(folder: Path) -> None:
    step = f"analyse {folder}" if analysed_files(folder) else f"import darshan {folder} LOG..."
    out.print(f"Next: burstlab {step}")


def import_sacct(folder: Path, files: Sequence[Path], anonymise: bool = False) -> None:
    archive = Archive(folder, anonymise, note)
    read = [accounting.read_sacct(path, archive.hidden) for path in files]
    for path, (rows, remarks) in zip(files, read, strict=True):
        for remark in remarks:
            note(remark)
        said = "Imported" if archive.add_once(SACCT, rows) else "Already there:"
        out.print(f"{said} {path}: {counted(sum(not it['step'] for it in rows), 'job')}.")
    _next(folder)


def import_projects(folder: Path, files: Sequence[Path], anonymise: bool = False) -> None:
    archive = Archive(folder, anonymise, note)
    read = [accounting.read_map(path, archive.hidden) for path in files]
    for path, rows in zip(files, read, strict=True):
        said = "Imported" if archive.add_once(PROJECTS, rows) else "Already there:"
        out.print(f"{said} {path}: {counted(len(rows), 'row')}.")
    _next(folder)
