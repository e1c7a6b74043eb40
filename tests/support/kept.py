"""Everything that a study keeps, read whole with burstlab's own readers."""

import hashlib
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd

from burstlab.design.study import Study
from burstlab.formats import runfile
from burstlab.formats.masking import SECRETS_FILE
from burstlab.ledger import topologies
from burstlab.ledger.scan import take_inventory
from burstlab.telemetry.archive import Archive
from burstlab.topics.alerts.kept import read_told
from burstlab.topics.census import kept as censuses
from burstlab.topics.census import record
from burstlab.topics.census.tally import Tally
from burstlab.topics.darshan import store as darshan
from burstlab.topics.history import kept as observations
from burstlab.topics.history.store import read_kept
from burstlab.topics.iostat import store as recordings
from burstlab.topics.iostat.kept import kept_files as kept_recordings

FORMAT_1 = Path(__file__).parents[1] / "data/format-1"
_STILL_WRITTEN = (".log", ".jsonl", ".done", ".rank", ".trace")


def published(folder):
    """The checksum of each file that must never change."""
    paths = [*folder.glob("config.yaml"), *folder.glob("*.key"), *folder.glob("measurements/**/*")]
    return {
        str(path.relative_to(folder)): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in paths
        if ".draft" not in str(path)
        and path.suffix not in _STILL_WRITTEN
        and path.name != SECRETS_FILE
        and path.is_file()
    }


def _plain(value):
    if isinstance(value, pd.DataFrame):
        return json.loads(value.to_json(orient="records", double_precision=15))
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return value.document() if isinstance(value, Tally) else vars(value)


def _refuse(message):
    raise AssertionError(message)


def _telemetry(study):
    """Each sample once, as the analysis takes them."""
    archive, found = Archive(study.folder, study.config.filesystem.system, _refuse), {}
    for entry in archive.entries():
        for time, part, value in archive.samples(entry, entry.first, entry.last).tolist():
            name = f"{entry.source} {entry.metric} {entry.parts[part]}"
            found.setdefault(name, set()).add((time, value))
    return {name: sorted(samples) for name, samples in found.items()}


def contents(folder):
    """As JSON would hold it. What differs from one import of a file to the next is left out."""
    study, inventory = Study.open(folder), take_inventory(folder)
    runs = {it.path: runfile.read(folder / it.path) for it in inventory.attempts}
    observed = read_kept(folder, observations.kept_files(folder, study.imports))
    logs, damaged = darshan.read_logs(folder), [*filter(None, observed.files["problem"])]
    headers, unreadable = recordings.in_force([folder / it for it in kept_recordings(folder)])
    samples = sorted(map(recordings.read_samples, headers), key=lambda it: it.server)
    told, warning = read_told(folder, study.config.campaign)
    found = {
        "system": study.config.filesystem.system,
        "runs": {path: {"header": it.header, **it.tables} for path, it in runs.items()},
        "observations": observed.rows.sort_values("start").dropna(axis="columns", how="all"),
        "darshan": logs.logs,
        "darshan_groups": logs.groups,
        "sacct": darshan.read_sacct(folder, damaged).drop(columns="file"),
        "projects": darshan.read_map(folder, damaged),
        "iostat": samples,
        "telemetry": _telemetry(study),
        "topologies": [(folder / it).read_text() for it in topologies.in_force(folder, True)],
        "censuses": [record.load(folder / it) for it in censuses.kept_files(folder)],
        "alerts": [it.model_dump() for it in told],
        "damaged": [
            *inventory.unreadable.items(),
            *damaged,
            *logs.unreadable,
            *unreadable.values(),
            *filter(None, [warning]),
        ],
    }
    return json.loads(json.dumps(found, default=_plain), parse_constant=lambda _: None)


def copy_of_format_1(folder):
    """Its killed job ran on another machine, and so counts as dead by its silence."""
    shutil.copytree(FORMAT_1, folder)
    for path in folder.glob("measurements/_jobs/**/*"):
        os.utime(path, (0, 0))
    return folder
