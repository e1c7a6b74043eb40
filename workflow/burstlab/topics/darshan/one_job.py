"""One Darshan log as a job: what it wrote, in which shapes, and where. Nothing of it is kept."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from burstlab.base.errors import UserError
from burstlab.base.units import counted, format_size, some_of
from burstlab.design.study import Study
from burstlab.topics.darshan import owners
from burstlab.topics.darshan.caveats import CAUSES
from burstlab.topics.darshan.format import GROUP_COLUMNS, Row
from burstlab.topics.darshan.groups import completed
from burstlab.topics.darshan.importing.digest import digest
from burstlab.topics.darshan.importing.header import Damaged
from burstlab.topics.darshan.importing.logs import reader
from burstlab.topics.darshan.importing.workers import in_children
from burstlab.topics.darshan.jobs import UNSOUND, with_measures
from burstlab.topics.darshan.settings import Darshan, Harms
from burstlab.topics.darshan.store import probed_mounts, read_map, read_sacct


@dataclass(frozen=True)
class Files:
    """Files that the job wrote alike."""

    group: Any
    """Has `GROUP_COLUMNS`."""
    nodes: int
    """Those that wrote them."""
    collective: bool

    @property
    def call_bytes(self) -> float:
        """The mean size of a write. Only if the calls were counted."""
        return float(self.group.bytes / self.group.writes)

    @property
    def burst_bytes(self) -> float:
        return float(self.group.bytes / self.group.bursts)

    @property
    def node_bytes(self) -> float:
        """What a node writes in one output."""
        return float(self.burst_bytes * self.group.writers / self.nodes)

    @property
    def writers_per_node(self) -> int:
        return max(round(float(self.group.writers / self.nodes)), 1)

    def in_words(self) -> str:
        group = self.group
        files = counted(group.files, "shared file" if group.shared else "file")
        stripes = f" with {counted(group.stripe_count, 'stripe')}" if group.stripe_count else ""
        ranks = f"{counted(group.writers, 'rank')} on {counted(self.nodes, 'node')}"
        return f"{format_size(group.bytes)} to {files}{stripes}, from {ranks}"


@dataclass(frozen=True)
class Job:
    row: Any
    """Has the columns of jobs.csv."""
    groups: pd.DataFrame
    """Of its files on the study's file system."""
    elsewhere: pd.DataFrame

    def least_s(self, settings: Harms) -> float:
        """The shortest time that is worth a word. A small share of a wide job may still be much."""
        return float(np.fmin(settings.least_share * self.row.run_s, 3600 / self.row.nodes))

    def without(self, mounts: Collection[str]) -> "Job":
        """Return the job with its files under these mount points taken to be elsewhere."""
        away = self.groups["mount"].isin(mounts)
        return Job(self.row, self.groups[~away], pd.concat([self.elsewhere, self.groups[away]]))

    @cached_property
    def written(self) -> list[Files]:
        """The files that it wrote on the study's file system, the slowest first."""
        job, groups = self.row, self.groups[self.groups["bytes"] > 0]
        written = []
        for group in groups.sort_values("write_s", ascending=False).itertuples():
            # Only the aggregators of a collective write are seen to write, but all nodes take part.
            collective = bool(group.shared and job.collective)
            nodes = int(job.nodes if collective else min(group.writers, job.nodes))
            written.append(Files(group, nodes, collective))
        return written


def _digested(read: Any, path: Path) -> Row:
    row = digest(log := read(path))
    mpiio = log.modules.get("MPI-IO")
    together = 0 if mpiio is None else mpiio["COLL_WRITES"].sum() + mpiio["SPLIT_WRITES"].sum()
    through = row["mpiio_bytes_written"] >= row["posix_bytes_written"] / 2
    return row | {"collective": bool(through and together > row["mpiio_writes"] / 2)}


def _read(path: Path) -> Row:
    if not path.is_file():
        cause = "it is not a file; name one log" if path.exists() else "there is no such file"
        raise UserError(f"cannot read {path}: {cause}")
    ((_, row),) = in_children(partial(_digested, reader()), [path], 1)
    if isinstance(row, Damaged):
        raise UserError(f"{path}: {row}")
    return dict(row)


def _nodes(log: pd.DataFrame, study: Path, settings: Darshan, given: int | None) -> float:
    processes = int(log["nprocs"].iloc[0])
    if given and given > processes:
        raise UserError(f"--nodes is {given}, but the log has only {counted(processes, 'rank')}")
    if given:
        return given
    known = read_sacct(study, []), read_map(study, []), settings.processes_per_node
    return float(owners.node_counts(log, *known)["nodes"].iloc[0])


def _mounts(study: Study, settings: Darshan, seen: list[str], given: str | None) -> list[str]:
    configured = [given] if given else settings.mounts
    mounts = probed_mounts(study.folder, seen, configured, study.config.filesystem.path)
    if given and not mounts:
        named = some_of(list(filter(None, seen))) or "no mount point"
        raise UserError(f"--mount is {given}, but the log's files are under {named}")
    return mounts


def read_job(
    path: Path, study: Study, settings: Darshan, nodes: int | None, mount: str | None
) -> Job:
    """Read a log. `nodes` and `mount` stand in for what the study knows of them."""
    row = _read(path)
    groups = pd.DataFrame(row.pop("groups"), columns=list(GROUP_COLUMNS))
    log = pd.DataFrame([row])
    log = with_measures(log.assign(nodes=_nodes(log, study.folder, settings, nodes)))
    job = next(log.itertuples())
    if job.status in (*UNSOUND, "unfinished"):
        raise UserError(f"{path}: {CAUSES[job.status]}; give the log of another run")
    groups = completed(groups.assign(row=0), log)
    here = groups["mount"].isin(_mounts(study, settings, list(groups["mount"].unique()), mount))
    if math.isnan(job.nodes) and groups.loc[here, "bytes"].any():
        raise UserError(
            f"a Darshan log does not say how many nodes its {job.nprocs:,} ranks had; add --nodes"
        )
    return Job(job, groups[here], groups[~here])
