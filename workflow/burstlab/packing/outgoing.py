"""Each kept file as it goes into a pack: without secrets, and with pseudonyms unless names are
asked for. Nothing is changed in the study."""

import contextlib
import csv
import gzip
import json
import os
import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from burstlab.base.plugins import topics
from burstlab.design.study import Study
from burstlab.formats import decisions, job_script, journal, runfile, trace
from burstlab.formats import plan as plans
from burstlab.formats.documents import encode, read_document
from burstlab.formats.masking import SECRETS_FILE, Secrets
from burstlab.ledger import job_secrets, withdrawals
from burstlab.ledger.jobs import FOLDER_NAME
from burstlab.ledger.kept import DAMAGE, DamagedFile
from burstlab.packing.archive import Entry
from burstlab.results.pseudonyms import Names
from burstlab.search import PROCESS_NAME
from burstlab.telemetry.kept import JOBS_NAME, folder_of
from burstlab.telemetry.loaders import own_job_names
from burstlab.telemetry.snapshots import Snapshots
from burstlab.topics.history import kept as observations
from burstlab.topics.history.store import read_kept
from burstlab.topics.triage import kept as triages

_WITHOUT_NAMES = (
    *("_iostat/*.npz", "_telemetry/*/*.hdf5", "_topology/*", "_experiments/*/*.py"),
    "_experiments/*/*.json",
)
"""The kept files that go into a pack as they are."""
_CORRUPT = (runfile.UnreadableRunFile, gzip.BadGzipFile, zlib.error, EOFError, csv.Error)
_DAMAGE = (*_CORRUPT, ValueError, LookupError, TypeError)
Convert = Callable[[Path], bytes]


class Outgoing:
    def __init__(self, study: Study, names: Names | None) -> None:
        self._study, self._names = study, names
        self.damaged: list[str] = []
        self.unknown: list[str] = []
        """These two list what was left out, since there is no telling what it holds."""
        self._of_job = lru_cache(1)(self._read_job)

    def entry(self, entry: Entry) -> Entry | None:
        """Return the entry as it is packed, or None to leave it out."""
        name = PurePosixPath(entry.name)
        if isinstance(entry.source, bytes):
            return entry
        if name.parts[1] == FOLDER_NAME and name.name == SECRETS_FILE:
            return None
        if convert := self._converter(name):
            return replace(entry, convert=partial(self._guarded, entry.name, convert))
        if not self._names:
            return entry
        if name.match("measurements/_telemetry/*/*") and JOBS_NAME.fullmatch(name.name):
            hide = partial(_job_stats, self._names, self._own_jobs)
            entry = replace(entry, convert=partial(self._guarded, entry.name, hide))
        elif not any(name.match(f"measurements/{pattern}") for pattern in _WITHOUT_NAMES):
            self.unknown.append(entry.name)
            return None
        if name.parts[1] != "_telemetry":
            return entry
        if folder := self._telemetry_folders.get(Path(name.parent)):
            return replace(entry, name=str(folder / name.name))
        self.unknown.append(entry.name)
        return None

    @cached_property
    def _telemetry_folders(self) -> dict[Path, Path]:
        """Telemetry is filed under its file system's name, which may be a path."""
        assert self._names
        study = self._study
        files = observations.kept_files(study.folder, "*")
        rows = read_kept(study.folder, files + observations.FOLDER.withdrawn(study.folder)).rows
        return {
            folder_of(Path(), system): folder_of(Path(), self._names.text(system))
            for system in {
                study.config.filesystem.system,
                study.filed_name,
                *study.joined_names,
                *rows["system"].dropna(),
            }
        }

    @cached_property
    def _own_jobs(self) -> set[str]:
        """What job_stats may call the study's triages."""
        names = [PROCESS_NAME]
        for campaign in filter(Path.is_dir, self._study.measurements.iterdir()):
            for file in triages.kept_files(self._study.folder, campaign.name):
                with contextlib.suppress(*_DAMAGE):
                    names.append(
                        runfile.read(self._study.folder / file).provenance["scheduler_job"]
                    )
        return set(own_job_names(names))

    def _converter(self, name: PurePosixPath) -> Convert | None:
        if name.parts[1] == FOLDER_NAME and len(name.parts) > 3:
            return partial(self._job_file, len(name.parts) - 4)
        if name.suffix == ".h5":
            return self._run
        if not (names := self._names):
            return None
        if name.is_relative_to(withdrawals.FOLDER):
            return partial(self._about_imports, names)
        if name.parts[1] == decisions.FOLDER_NAME and name.suffix == ".json":
            return lambda path: encode(names.document(json.loads(path.read_bytes())))
        for topic in topics():
            kept, pack = topic.module("kept"), topic.module("pack")
            if kept and pack and name.is_relative_to(kept.FOLDER):
                return partial(pack.with_pseudonyms, names, self._study.folder)
        if name.match("measurements/_alerts/*/*.json") or name.match("measurements/planted.json"):
            return lambda path: encode(names.document(json.loads(path.read_bytes())))
        return None

    def _about_imports(self, names: Names, path: Path) -> bytes:
        """Return a receipt or a withdrawal, with its files under the names that the pack has."""
        document, files = json.loads(path.read_bytes()), []
        for file in map(Path, document.pop("files")):
            if file.parts[1] != "_telemetry":
                files.append(str(file))
            elif folder := self._telemetry_folders.get(file.parent):
                files.append(str(folder / file.name))
        if "study" in document:
            document["study"] = names.path(document["study"])
        return encode(names.document(document) | {"files": files})

    def _guarded(self, name: str, convert: Convert, path: Path) -> bytes | None:
        try:
            return convert(path)
        except _DAMAGE:
            self.damaged.append(name)
            return None

    def _run(self, path: Path) -> bytes:
        stored = runfile.read(path)
        run, same_tables = job_secrets.masked_run(stored), True
        if self._names:
            names = self._names.knowing(run.provenance.get("config"))
            texts = {key: getattr(run.header, key) for key in ("system", "stopped_because")}
            tables = {name: dict(table) for name, table in run.tables.items()}
            for table in tables.values():
                for column, values in table.items():
                    table[column] = _hidden_column(names, values)
                    same_tables &= table[column] is values
            header = replace(run.header, **names.document(texts))
            run = runfile.RunFile(header, tables, names.document(run.provenance))
        same = same_tables and (run.header, run.provenance) == (stored.header, stored.provenance)
        return path.read_bytes() if same else runfile.to_bytes(run)

    def _read_job(self, folder: Path) -> tuple[Secrets, Names | None]:
        secrets = job_secrets.secrets_of(folder)
        secrets.document(self._study.config.model_dump(mode="json"))
        if not self._names:
            return secrets, None
        record = read_document(folder / "job.json")
        measured_in = str(Path(record.get("folder", "")).parent.parent.parent)
        return secrets, self._names.knowing([record, measured_in])

    def _job_file(self, depth: int, path: Path) -> bytes:
        content, (secrets, names) = path.read_bytes(), self._of_job(path.parents[depth])

        def hide(document: Any) -> Any:
            document = secrets.document(document)
            return names.knowing(document).document(document) if names else document

        if path.name == plans.FILE_NAME:
            return _plan(content, hide)
        if path.suffix in (".json", trace.RANK_SUFFIX):
            hidden = hide(document := json.loads(content))
            return content if hidden == document else encode(hidden)
        if path.name == journal.FILE_NAME:  # Its last line may be torn.
            events = map(json.loads, content.split(b"\n")[:-1])
            return "".join(f"{json.dumps(hide(event))}\n" for event in events).encode()
        if path.suffix == trace.TRACE_SUFFIX:
            content = job_secrets.with_paths(content, secrets.text)
            return job_secrets.with_paths(content, names.path) if names else content
        text = os.fsdecode(content)
        text = secrets.text(
            job_script.without_setup(text) if path.name == job_script.NAME else text
        )
        return os.fsencode(names.text(text) if names else text)


def _hidden_column(names: Names, values: Any) -> Any:
    if values.dtype.kind != "U":
        return values
    cells = values.tolist()
    hidden = {cell: names.text(cell) for cell in set(cells)}
    same = all(cell == text for cell, text in hidden.items())
    return values if same else np.array([hidden[cell] for cell in cells])


def _job_stats(names: Names, ours: set[str], path: Path) -> bytes:
    try:
        snapshots = Snapshots.read(path)
    except DAMAGE as error:
        raise DamagedFile(error) from None
    return replace(snapshots, jobs=[names.job(job, ours) for job in snapshots.jobs]).to_bytes()


def _plan(content: bytes, hide: Callable[[Any], Any]) -> bytes:
    """The instances are most of a plan, and hold no text but their targets' names."""
    plan = json.loads(gzip.decompress(content))
    instances = [run.pop("instances") for run in plan["runs"]]
    if (hidden := hide(plan)) == plan:
        return content
    for run, own in zip(hidden["runs"], instances, strict=True):
        run["instances"] = own if hidden["targets"] == plan["targets"] else hide(own)
    return gzip.compress(json.dumps(hidden).encode(), 3, mtime=0)
