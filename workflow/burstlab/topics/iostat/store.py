"""Samples as they are kept: NumPy's zip format, one file for each server of an imported file.

All devices are kept, so that the choice among them can change.
"""

import contextlib
import hashlib
import io
import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np

from burstlab.formats.versions import refuse_newer
from burstlab.ledger.kept import DAMAGE, DamagedFile
from burstlab.topics.iostat.kept import FOLDER
from burstlab.topics.iostat.samples import Samples

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Header:
    server: str
    source: str
    reports: int
    reports_digest: str
    """Of the reports as they were printed, by which a file that has grown is known."""
    samples_digest: str
    """Of what they were taken to mean, which depends on the import's options."""
    assumed_utc: bool
    replaces: list[str] = field(default_factory=list)
    """The names of kept files with an earlier state, or another reading, of the same reports."""
    json_units: str | None = None
    """What the numbers of JSON were taken for. An earlier release did not ask."""

    @property
    def import_again(self) -> bool:
        return self.json_units is None and ".json" in self.source.lower()


_FIELDS = Header.__dataclass_fields__.keys()


def encode(header: Header, samples: Samples) -> bytes:
    document = {**asdict(header), "devices": samples.devices, "format_version": FORMAT_VERSION}
    content, encoded = io.BytesIO(), np.frombuffer(json.dumps(document).encode(), np.uint8)
    moved = samples.moved.round().astype(np.int64)
    np.savez_compressed(content, header=encoded, start=samples.start, end=samples.end, moved=moved)
    return content.getvalue()


def save(study: Path, stem: str, header: Header, samples: Samples) -> None:
    """Add a file that is named by its content, so that two imports at once add one."""
    identity = [header.reports_digest, header.samples_digest, sorted(header.replaces)]
    digest, taken = hashlib.sha256(json.dumps(identity).encode()), FOLDER.withdrawn(study)
    while f"{os.fspath(FOLDER)}/{(name := f'{stem}-{digest.hexdigest()[:8]}')}.npz" in taken:
        digest.update(b"again")
    with contextlib.suppress(FileExistsError):
        FOLDER.add(study, f"{name}.npz", encode(header, samples))


def _read(path: Path, arrays: tuple[str, ...]) -> tuple[Header, list[str], list[np.ndarray]]:
    try:
        with path.open("rb") as stream, np.load(stream) as file:
            document = json.loads(file["header"].tobytes())
            refuse_newer(path, document["format_version"], FORMAT_VERSION)
            header = Header(**{name: document[name] for name in document.keys() & _FIELDS})
            return header, document["devices"], [file[name].astype(float) for name in arrays]
    except DAMAGE:
        raise DamagedFile("it is damaged or unreadable; import its source again") from None


def read_header(path: Path) -> Header:
    return _read(path, ())[0]


def read_samples(path: Path) -> Samples:
    header, devices, arrays = _read(path, ("start", "end", "moved"))
    return Samples(header.server, devices, *arrays)


def in_force(paths: list[Path]) -> tuple[dict[Path, Header], dict[Path, str]]:
    """Return the headers of the files that no other replaces, and why any cannot be read."""
    headers, unreadable = {}, {}
    for path in paths:
        try:
            headers[path] = read_header(path)
        except DamagedFile as error:
            unreadable[path] = str(error)
    for name in {name for header in headers.values() for name in header.replaces}:
        headers.pop(paths[0].parent / name, None)
        unreadable.pop(paths[0].parent / name, None)
    return headers, unreadable
