"""What each kept file holds, in a few words, for listing and withdrawing imports."""

import gzip
import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

import h5py

from burstlab.base.units import counted, listed, some_of
from burstlab.formats import runfile
from burstlab.ledger.kept import DAMAGE
from burstlab.topics.darshan import format as darshan
from burstlab.topics.darshan.kept import LOGS, SACCT, kind_of
from burstlab.topics.iostat import store as iostat

_MOST_NAMED = 3


@dataclass(frozen=True)
class Contents:
    kind: str
    noun: str
    count: int = 1
    sources: list[str] = field(default_factory=list)
    """The names of the user's files, where they are kept."""
    marks: list[str] = field(default_factory=list)
    """Two kept files with a mark in common are from one source, and may hold the same twice."""


def _from_sources(kind: str, noun: str, count: int, sources: list[dict[str, str]]) -> Contents:
    names = [source["file"] for source in sources]
    return Contents(kind, noun, count, names, [source.get("sha256", "") for source in sources])


def _checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _run(path: Path) -> Contents:
    provenance = runfile.read(path, columns={}).provenance
    return _from_sources("runs", "run", 1, provenance.get("imported", []))


def _table(path: Path) -> Contents:
    with gzip.open(path) as file:
        head, rows = json.loads(file.readline()), sum(1 for _ in file) - 1
    return _from_sources(head.get("tool", "observations"), "row", rows, head["sources"])


def _darshan(path: Path) -> Contents:
    if (kind := kind_of(path.name)) == LOGS:
        logs = darshan.read(path, with_rows=False)[0]["logs"]
        return Contents("darshan", "log", len(logs), [name for _, name in logs])
    count = sum(not row.get("step") for row in darshan.read(path)[1])
    return Contents(kind, "job" if kind == SACCT else "row", count)


def _iostat(path: Path) -> Contents:
    header = iostat.read_header(path)
    return Contents("iostat", "report", header.reports, [header.source], [path.name.split("-")[0]])


def _telemetry(path: Path) -> Contents:
    if path.suffix == ".npz":
        return Contents("telemetry", "job_stats file", marks=[_checksum(path)])
    with h5py.File(path, "r", locking=False) as file:
        origin = json.loads(file["header"][:].tobytes())["origin"]
        samples = sum(len(file[name]) for name in file if name != "header")
    return _from_sources("telemetry", "sample", samples, [origin])


_READERS: dict[str, Callable[[Path], Contents]] = {
    "_census": lambda path: Contents("census", "census"),
    "_darshan": _darshan,
    "_iostat": _iostat,
    "_jobs": lambda path: Contents("runs", "job record"),
    "_observations": _table,
    "_telemetry": _telemetry,
    "_tools": _table,
    "_topology": lambda path: Contents("topology", "file", marks=[_checksum(path)]),
}


def contents_of(study: Path, file: str) -> Contents:
    folder = Path(file).parts[1]
    try:
        return _READERS.get(folder, _run)(study / file)
    except (*DAMAGE, runfile.UnreadableRunFile):
        return Contents(folder.lstrip("_") if folder in _READERS else "runs", "damaged file")


def kind_in_words(parts: Iterable[Contents]) -> str:
    return listed(list(dict.fromkeys(part.kind for part in parts)))


def amount_in_words(parts: Iterable[Contents]) -> str:
    counts = Counter[str]()
    for part in parts:
        counts[part.noun] += part.count
    return listed(
        [counted(count, noun).replace("censuss", "censuses") for noun, count in counts.items()]
    )


def in_words(parts: list[Contents]) -> str:
    """Return such as `12 runs from a.out, b.out, c.out and 9 more`."""
    sources = list(dict.fromkeys(name for part in parts for name in part.sources))
    return " from ".join(filter(None, [amount_in_words(parts), some_of(sources, _MOST_NAMED)]))
