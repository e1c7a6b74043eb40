"""`import darshan --application`: each log's writes as an instance, for the probes to predict."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from burstlab.base.errors import UserError
from burstlab.base.terminal import note, out
from burstlab.base.units import counted, some_of
from burstlab.bursts.importing import filing
from burstlab.bursts.importing.rows import LONGEST_NAME, Source
from burstlab.design.base import describe
from burstlab.design.registry import EXPERIMENTS
from burstlab.formats import runfile
from burstlab.formats.plan import APPLICATION, HDF5, MPI_IO, POSIX
from burstlab.formats.sample import OK
from burstlab.ledger.scan import take_inventory
from burstlab.ledger.withdrawals import Change, record
from burstlab.machine.filesystems.lustre.names import ost_name
from burstlab.topics.darshan.format import NO_TIME, READING, SUSPECT
from burstlab.topics.darshan.importing.archive import Archive
from burstlab.topics.darshan.importing.digest import writing_ranks
from burstlab.topics.darshan.importing.header import Damaged
from burstlab.topics.darshan.importing.log import ONE_RANK, REDUCED, Array, Log, alike, busy_s
from burstlab.topics.darshan.importing.logs import checksum_of, find, reader
from burstlab.topics.darshan.importing.workers import in_children
from burstlab.topics.darshan.owners import node_counts
from burstlab.topics.darshan.settings import Darshan
from burstlab.topics.darshan.store import probed_mounts, read_map, read_sacct

_MOST_ASIDE = 0.1
"""The share of bytes that may be of another kind, as logs and input files are."""
_OF_FILES = "(posix|stdio|daos)_bytes"
_SLIGHT = 0.001
_MOST_SPREAD = 1.5
_MOST_IMBALANCE = 2.0


@dataclass(frozen=True)
class Output:
    mount: str
    rows: pd.DataFrame
    """A row for each rank, or one for all where Darshan has reduced them."""
    start: float
    job: str
    nprocs: int


def _main_files(log: Log) -> Array | str:
    files = log.files
    written = np.flatnonzero(files["BYTES_WRITTEN"] > 0)
    if any(doubt in (NO_TIME, SUSPECT) or re.match(_OF_FILES, doubt) for doubt in log.doubts):
        return "its counters are impossible, or of a Darshan that corrupts them"
    if not log.run_s:
        return "its job did not finish"
    if {*log.partial} - {"LUSTRE"}:
        return "Darshan ran out of memory, so some of its files are missing"
    if not len(written):
        return "it wrote no file"
    keys = (log.mount_of, log.writers >= ONE_RANK, log.stripes, files["rank"] == REDUCED)
    kinds = [written[group] for group in alike(*(key[written] for key in keys))]
    rows = max(kinds, key=lambda kind: files["BYTES_WRITTEN"][kind].sum())
    total = files["BYTES_WRITTEN"][rows].sum()
    if total < (1 - _MOST_ASIDE) * files["BYTES_WRITTEN"].sum():
        return "its files differ in file system, sharing or stripe count"
    if files["BYTES_READ"][rows].sum() > _MOST_ASIDE * total:
        return "it also read the files that it wrote, and the two times cannot be told apart"
    # A rank's log file would stretch the output over the whole run, and add a writer.
    sizes = files["BYTES_WRITTEN"][rows]
    slight = sizes < _SLIGHT * sizes.max()
    return rows if sizes[slight].sum() > _MOST_ASIDE * total else rows[~slight]


def _bursts(log: Log, rows: Array) -> pd.DataFrame:
    files = log.files[rows]
    reduced = files["rank"] == REDUCED
    targets = [";".join(map(ost_name, log.layout_of[row].osts)) for row in rows]
    uses = pd.DataFrame({"rank": files["rank"].clip(0), "target": targets}).assign(
        bytes=files["BYTES_WRITTEN"],
        seconds=np.where(reduced, files["F_SLOWEST_RANK_TIME"], busy_s(files)),
    )
    ranks = uses.groupby("rank")
    bursts = ranks[["bytes", "seconds"]].sum()
    # A burst has one layout, so a rank's several files cannot be placed.
    placed = (ranks["target"].nunique() == 1).all()
    return bursts.assign(target=ranks["target"].first() if placed else "").reset_index()


def _interface(log: Log, ids: Array) -> str:
    for module, name in (("H5F", HDF5), ("MPI-IO", MPI_IO)):
        if module in log.modules and np.isin(ids, log.modules[module]["id"]).all():
            return name
    return POSIX


def output_of(log: Log) -> Output | str:
    """Return a log's writes as one burst, or why that would misdescribe the log."""
    if isinstance(rows := _main_files(log), str):
        return rows
    files, bursts, first = log.files[rows], _bursts(log, rows), rows[0]
    began = files["F_WRITE_START_TIMESTAMP"].min()
    span_s, slowest_s = files["F_WRITE_END_TIMESTAMP"].max() - began, bursts["seconds"].max()
    if not bursts["seconds"].min() > 0:
        return "it has no times for its writes"
    if span_s > _MOST_SPREAD * slowest_s:
        return (
            f"its writes are not one burst: they took a rank {slowest_s:.3g} s at most, and are "
            f"spread over {span_s:.3g} s"
        )
    if bursts["bytes"].max() > _MOST_IMBALANCE * bursts["bytes"].mean():
        return "its ranks wrote very different amounts"
    # Each writer has to have synced each of its files. DAOS has no cache on the client.
    unsynced = files["FSYNCS"] + files["FDSYNCS"] < log.ranks[rows].round()
    described = bursts.assign(
        writers=writing_ranks(log, rows),
        files=len(np.unique(files["id"])),
        shared=bool(log.writers[first] >= ONE_RANK),
        stripe_count=log.stripes[first],
        stripe_bytes=log.layout_of[first].stripe_bytes,
        interface=_interface(log, files["id"]),
        cached=bool((unsynced & (files["interface"] != "daos")).any()),
        start=log.start + began,
    )
    return Output(str(log.mount_of[first]), described, log.start, str(log.job), log.nprocs)


def _run_name(checksum: str) -> str:
    return f"darshan-{checksum[:12]}"


def as_source(output: Output, checksum: str, experiment: str, nodes: int) -> Source:
    """Return an instance, named by its checksum: a log's own name has its user's in it."""
    rows, name = output.rows, _run_name(checksum)
    first = rows.iloc[0]
    writers = int(first["writers"])
    # Ranks are taken to fill one node after the other, and aggregators to be spread over nodes.
    per_node = math.ceil(output.nprocs / nodes)
    clients = (rows["rank"] // per_node).nunique() if len(rows) > 1 else min(writers, nodes)
    burst_bytes = rows["bytes"].sum() / writers
    # To 7 bits, so that runs of one input share a setting although a few bytes differ.
    step = 2 ** max(math.floor(math.log2(burst_bytes)) - 6, 0)
    setting = describe(
        clients=clients,
        writers=writers,
        burst_bytes=round(burst_bytes / step) * step,
        files=first["files"],
        shared=int(first["shared"]),
        stripe_count=first["stripe_count"],
        interface=first["interface"],
    )
    rows = rows.assign(experiment=experiment, run=name, job=name, instance=0, line=1, client=-1)
    rows = rows.assign(role=APPLICATION, direction="write", status=OK, setting=setting)
    rows = rows.assign(nodes=clients, size_bytes=round(burst_bytes))
    facts = {"tool": "Darshan", "sha256": checksum, "log_reading": str(READING)}
    return Source(Path(name), checksum.encode(), rows, facts)


def _withdraw_earlier_readings(archive: Archive, experiment: str, runs: set[str]) -> None:
    """Withdraw what an earlier release made of these logs: it missed syncs and bad counters."""
    if not archive.study:
        return
    campaign, outdated = archive.study.config.campaign, []
    for attempt in take_inventory(archive.folder).attempts:
        key = attempt.key
        if (key.campaign, key.experiment) == (campaign, experiment) and key.run in runs:
            provenance = runfile.read(archive.folder / attempt.path, columns={}).provenance
            if provenance["imported"][0].get("log_reading") != str(READING):
                outdated.append(attempt.path)
    if outdated:
        what = f"{counted(len(outdated), 'instance')} of {experiment}"
        why = "an earlier release's reading of logs that were read again"
        record(archive.folder, Change(True, outdated, "earlier", "runs", what, why))
        note(f"withdrew {what}: {why}")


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


def import_instances(
    archive: Archive, given: Sequence[Path], name: str, nodes: int | None, processes: int
) -> None:
    """File each log that is one burst as an instance. Finding none changes nothing."""
    read_log, outputs, damaged, unfit = reader(), {}, [], set()
    paths = filter(Path.is_file, find(given, archive.folder.resolve(), say=lambda _: None))
    for path, answer in in_children(lambda path: output_of(read_log(path)), paths, processes):
        if isinstance(answer, Output):
            outputs[path] = answer
        elif isinstance(answer, Damaged):
            damaged.append(f"{path} ({answer})")  # The import names them, if it comes to that.
        else:
            note(f"{path} is no instance of {name}: {answer}")
            unfit.add(_run_name(checksum_of(path, {})))
    sources = {s.path: s for s in _sources(archive, outputs, name, nodes)} if outputs else {}
    _withdraw_earlier_readings(archive, name, unfit | {path.name for path in sources})
    if not sources:
        unread = f"; not readable: {some_of(damaged, 3)}" if damaged else ""
        raise UserError(f"no log is an instance of {name}, so nothing was imported{unread}")
    filed = filing.import_sources(archive.folder, list(sources.values()))
    archive.study, added = filed.study, len(filed.added)
    known = f" ({len(sources) - added:,} more were there already)" if added < len(sources) else ""
    out.print(f"Filed {counted(added, 'instance')} of the application {name}{known}.")
    if known and nodes:
        note("those keep the nodes that they were filed with; to correct them, use another name")
