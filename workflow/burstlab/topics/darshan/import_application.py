"""`import darshan --application`: logs as instances, for the probes to predict."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from burstlab.base.errors import UserError
from burstlab.base.terminal import note, out
from burstlab.base.units import counted, some_of
from burstlab.bursts.importing import filing
from burstlab.bursts.importing.rows import LONGEST_NAME, Source
from burstlab.design.registry import EXPERIMENTS
from burstlab.topics.darshan.importing.application import Output, as_source, output_of
from burstlab.topics.darshan.importing.archive import Archive
from burstlab.topics.darshan.importing.header import Damaged
from burstlab.topics.darshan.importing.logs import checksum_of, find, reader
from burstlab.topics.darshan.importing.workers import in_children
from burstlab.topics.darshan.owners import node_counts
from burstlab.topics.darshan.settings import Darshan
from burstlab.topics.darshan.store import probed_mounts, read_map, read_sacct


def check_application(name: str | None, nodes: int | None) -> None:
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
    archive: Archive, outputs: dict[Path, Output], name: str, nodes: int | None
) -> Iterator[Source]:
    config, folder = archive.study and archive.study.config, archive.folder
    settings = config.analysis.section(Darshan) if config else Darshan()
    probed_path = config.filesystem.path if config else None
    logs = pd.DataFrame(list(map(vars, outputs.values())))
    sacct, mapped = read_sacct(folder, []), read_map(folder, [])
    counts = node_counts(logs, sacct, mapped, settings.processes_per_node)["nodes"]
    probed = probed_mounts(folder, list(logs["mount"].unique()), settings.mounts, probed_path)
    for (path, output), known in zip(outputs.items(), counts, strict=True):
        left_out = f"{path} is no instance of {name}"
        if (probed_path or settings.mounts) and output.mount not in probed:
            note(
                f"{left_out}: it wrote to {output.mount or 'an unknown mount point'}; if that is "
                "the study's file system, list it under `analysis.darshan.mounts`"
            )
        elif pd.isna(count := min(nodes, output.nprocs) if nodes else known):
            note(f"{left_out}: its nodes are unknown; give --nodes, or `burstlab import sacct`")
        else:
            yield as_source(output, checksum_of(path, {}), name, int(count))


def find_instances(
    archive: Archive, given: Sequence[Path], name: str, nodes: int | None, processes: int
) -> list[Source]:
    """Before any log is imported, so that finding none changes nothing."""
    read_log, outputs = reader(), {}
    paths = find(given, archive.folder.resolve(), say=lambda _: None)
    damaged = []
    for path, answer in in_children(
        lambda it: output_of(read_log(it)), filter(Path.is_file, paths), processes
    ):
        if isinstance(answer, Output):
            outputs[path] = answer
        elif isinstance(answer, Damaged):
            damaged.append(f"{path} ({answer})")  # The import names them, if it comes to that.
        else:
            note(f"{path} is no instance of {name}: {answer}")
    sources = list(_sources(archive, outputs, name, nodes)) if outputs else []
    if not sources:
        unread = f"; not readable: {some_of(damaged, 3)}" * bool(damaged)
        raise UserError(f"no log is an instance of {name}, so nothing was imported{unread}")
    return list({it.path: it for it in sources}.values())


def file_instances(
    archive: Archive, sources: Sequence[Source], name: str, nodes: int | None
) -> None:
    outcome = filing.import_sources(archive.folder, sources)
    archive.study, added = outcome.study, len(outcome.added)
    known = f" ({len(sources) - added:,} more were there already)" * (added < len(sources))
    out.print(f"Filed {counted(added, 'instance')} of the application {name}{known}.")
    if known and nodes:
        note("those keep the nodes that they were filed with; to correct them, use another name")
