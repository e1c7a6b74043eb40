"""Reading many run files, each of them unpacked only once.

HDF5 takes far longer to open a small run's sixty columns than anything takes to use them. So a step
keeps what it read in one file of its own under `work/`. Each entry is under a hash of the run
file's bytes, of what was asked for, and of the code. The bytes are checked at every reading, so an
entry can be missing but never stale, and a file that decays is noticed.
"""

import contextlib
import hashlib
import io
import json
import multiprocessing
import struct
import zlib
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from burstlab.base.errors import UserError
from burstlab.base.publish import remove_old_drafts, replacing
from burstlab.formats import runfile
from burstlab.formats.masking import masked
from burstlab.formats.plan import RunKey
from burstlab.ledger.inventory import CACHE
from burstlab.ledger.marks import code_mark, content_mark

FOLDER = Path("work/unpacked")
_ENTRY = struct.Struct("<16sQ")
"""An entry's key, and the length of what follows."""
_MANY_FILES, _AT_ONCE = 200, 256
_ALIGNMENT = 8

Columns = Mapping[str, Sequence[str]]


def read_run(study: Path, path: str, columns: Columns, with_provenance: bool) -> runfile.RunFile:
    """Read a run file that the inventory found intact."""
    try:
        return runfile.read(study / path, columns, with_provenance)
    except runfile.UnreadableRunFile as error:
        (study / CACHE).unlink(missing_ok=True)
        fix = "run the command again to analyse the rest without it"
        raise UserError(f"{path} has become unreadable ({error}); {fix}") from None


def _pack(key: bytes, run: runfile.RunFile) -> bytes:
    """Return plain JSON and arrays. A pickle would run whatever someone else's study holds."""
    arrays = bytearray()
    places: dict[str, dict[str, tuple[str, int, int]]] = {}
    for name, table in run.tables.items():
        places[name] = {}
        for column, values in table.items():
            places[name][column] = values.dtype.str, len(values), len(arrays)
            arrays += values.tobytes() + bytes(-values.nbytes % _ALIGNMENT)
    outline = json.dumps([key.hex(), run.header, run.provenance, places], default=vars)
    return zlib.compress(outline.encode() + b"\n" + arrays, 1)


def _unpack(key: bytes, packed: bytes) -> runfile.RunFile | None:
    """Return the run, or None if the entry is damaged."""
    try:
        outline, _, rest = zlib.decompress(packed).partition(b"\n")
    except zlib.error:
        return None
    arrays, (own_key, header, provenance, places) = bytearray(rest), json.loads(outline)
    if own_key != key.hex():
        return None
    tables = {
        name: {column: np.frombuffer(arrays, *place) for column, place in table.items()}
        for name, table in places.items()
    }
    return runfile.RunFile(
        runfile.Header(**header | {"key": RunKey(**header["key"])}), tables, provenance
    )


@dataclass(frozen=True)
class _Request:
    study: Path
    columns: Columns
    with_provenance: bool

    def keys(self, paths: Sequence[str]) -> Iterator[bytes]:
        asked = json.dumps([code_mark(), self.columns, self.with_provenance])
        for path in paths:
            try:
                content = content_mark(f"{self.study}/{path}")
            except OSError:  # Reading it will say why.
                content = ""
            yield hashlib.sha256(f"{asked} {path!a} {content}".encode()).digest()[:16]

    def entry(self, path: str, key: bytes) -> tuple[bytes, bytes]:
        """Return the run's key, and the run packed."""
        run = read_run(self.study, path, self.columns, self.with_provenance)
        if key not in self.keys([path]):  # It was replaced just now, so which was read is unknown.
            key = bytes(len(key))
        return key, _pack(key, runfile.RunFile(run.header, run.tables, masked(run.provenance)))


def _index(file: BinaryIO) -> dict[bytes, tuple[int, int]]:
    """Return where each whole entry starts, and its length."""
    entries, end, start = {}, file.seek(0, io.SEEK_END), 0
    while file.seek(start) + _ENTRY.size <= end:
        key, length = _ENTRY.unpack(file.read(_ENTRY.size))
        if (start := start + _ENTRY.size + length) > end:
            break
        entries[key] = start - length, length
    return entries


def _entries(
    request: _Request, paths: Sequence[str], kept: BinaryIO, readers: int
) -> Iterator[tuple[bytes, bytes, runfile.RunFile]]:
    index, keys = _index(kept), list(request.keys(paths))
    # HDF5 reads in one thread only, so many files get several processes.
    many = readers > 1 and sum(key not in index for key in keys) >= _MANY_FILES
    with ProcessPoolExecutor(readers, multiprocessing.get_context("fork")) as pool:
        for first in range(0, len(paths), _AT_ONCE):
            wanted = dict(zip(paths[first : first + _AT_ONCE], keys[first:], strict=False))
            new = {path: key for path, key in wanted.items() if key not in index}
            calls = request.entry, new, new.values()
            fresh = pool.map(*calls, chunksize=8) if many else map(*calls)
            for path, key in wanted.items():
                if path in new:
                    key, packed = next(fresh)
                else:
                    kept.seek(index[key][0])
                    packed = kept.read(index[key][1])
                if not (run := _unpack(key, packed)):
                    key, packed = request.entry(path, key)
                    run = _unpack(key, packed)
                assert run
                yield key, packed, run


def read_runs(
    study: Path,
    paths: Sequence[str],
    columns: Columns,
    kept_as: str | None,
    with_provenance: bool = True,
    readers: int = 1,
) -> Iterator[runfile.RunFile]:
    """Yield these columns of each run, and its provenance without secrets.

    Once all are read, they replace those that were `kept_as` that name. Without one, nothing is
    kept. `paths` are from the study's folder."""
    request = _Request(study, {name: list(own) for name, own in columns.items()}, with_provenance)
    if not (kept_as and paths):
        yield from (run for _, _, run in _entries(request, paths, io.BytesIO(), readers))
        return
    path = study / FOLDER / kept_as
    remove_old_drafts(path.parent)
    with contextlib.ExitStack() as files:
        kept = files.enter_context(path.open("rb")) if path.exists() else io.BytesIO()
        draft = files.enter_context(files.enter_context(replacing(path)).open("wb"))
        for key, packed, run in _entries(request, paths, kept, readers):
            draft.write(_ENTRY.pack(key, len(packed)) + packed)
            yield run
