"""The format: a .tar.gz of one folder, with only plain files and a list for `sha256sum -c`."""

import gzip
import hashlib
import os
import re
import tarfile
import time
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import IO

from burstlab.errors import UserError
from burstlab.units import some_of

SUMS = "SHA256SUMS"
_CHUNK_BYTES = 1 << 20
_ESCAPES = {b"\\": b"\\\\", b"\n": b"\\n", b"\r": b"\\r"}


@dataclass(frozen=True)
class Entry:
    name: str
    source: Path | bytes
    live: bool = False
    """A running job may append to it, or remove it."""


class Refused(Exception):
    """The message says what is wrong with the archive."""


class _Hashing:
    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.digest = file, hashlib.sha256()

    def read(self, size: int = -1, /) -> bytes:
        chunk = self._file.read(size)
        self.digest.update(chunk)
        return chunk


def _line(name: str, checksum: str) -> bytes:
    """As sha256sum writes it, which marks a line whose name it had to escape."""
    raw = os.fsencode(name)
    escaped = re.sub(rb"[\\\n\r]", lambda found: _ESCAPES[found[0]], raw)
    return b"\\" * (escaped != raw) + checksum.encode() + b"  " + escaped + b"\n"


def _add(tar: tarfile.TarFile, top: str, entry: Entry) -> bytes:
    """Returns its line in the list. Owners are left out, since they mean nothing elsewhere."""
    member = tarfile.TarInfo(f"{top}/{entry.name}")
    if isinstance(entry.source, bytes):
        member.size, member.mtime = len(entry.source), int(time.time())
        tar.addfile(member, BytesIO(entry.source))
        return _line(entry.name, hashlib.sha256(entry.source).hexdigest())
    try:
        file = entry.source.open("rb")
    except OSError as error:
        if entry.live and isinstance(error, FileNotFoundError):
            return b""
        raise UserError(f"cannot read {entry.source}: {error.strerror}") from None
    with file:
        status, hashing = os.fstat(file.fileno()), _Hashing(file)
        member.size, member.mtime = status.st_size, int(status.st_mtime)
        member.mode = status.st_mode & 0o666 | 0o400
        tar.addfile(member, hashing)
        if not entry.live and file.read(1):
            raise UserError(f"{entry.source} grew while it was being packed; try again")
    return _line(entry.name, hashing.digest.hexdigest())


def write(path: Path, top: str, entries: Iterable[Entry]) -> int:
    """Returns the number of files. Each is read once, so its checksum is of the bytes stored."""
    with path.open("xb") as file:
        # Most measurements are compressed already. GNU's format keeps names as bytes in any locale.
        with (
            gzip.GzipFile("", "wb", compresslevel=1, fileobj=file) as compressed,
            tarfile.open(fileobj=compressed, mode="w", format=tarfile.GNU_FORMAT) as tar,
        ):
            lines = [line for entry in entries if (line := _add(tar, top, entry))]
            _add(tar, top, Entry(SUMS, b"".join(lines)))
        file.flush()
        os.fsync(file.fileno())
    return len(lines)


def _save(source: IO[bytes], path: Path, mode: int) -> str:
    path.parent.mkdir(parents=True, exist_ok=True)
    hashing = _Hashing(source)
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
        while chunk := hashing.read(_CHUNK_BYTES):
            file.write(chunk)
        file.flush()
        os.fsync(file.fileno())
    return hashing.digest.hexdigest()


def _save_all(tar: tarfile.TarFile, folder: Path, belongs: Callable[[str], bool]) -> dict[str, str]:
    checksums: dict[str, str] = {}
    tops = set()
    for member in tar:
        parts = member.name.split("/")
        if {"", ".", ".."} & set(parts) or "\0" in member.name:
            raise Refused(f"the name {member.name!r} could lead out of the study")
        if member.isdir():
            continue
        if not member.isreg() or member.issparse() or not (source := tar.extractfile(member)):
            raise Refused(f"{member.name!r} is a link or another special file")
        tops.add(parts[0])
        name = "/".join(parts[1:])
        if len(tops) > 1 or not (name == SUMS or belongs(name)):
            raise Refused(f"{member.name!r} is no part of a packed study")
        try:
            checksums[name] = _save(source, folder / name, member.mode & 0o666 | 0o400)
        except (FileExistsError, NotADirectoryError):
            raise Refused(f"{member.name!r} would replace another of its files") from None
    return checksums


def extract(path: Path, folder: Path, belongs: Callable[[str], bool]) -> int:
    """Into an empty folder, which the caller removes on failure. Returns the number of files."""
    try:
        with gzip.open(path) as compressed:
            with tarfile.open(fileobj=compressed, mode="r|") as tar:
                checksums = _save_all(tar, folder, belongs)
            while compressed.read(_CHUNK_BYTES):  # gzip checks its own sum only at the end.
                pass
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise Refused(f"it is damaged, cut short or not a .tar.gz ({error})") from None
    if not checksums.pop(SUMS, None):
        raise Refused(f"it has no {SUMS}")
    listed = set((folder / SUMS).read_bytes().splitlines(keepends=True))
    found = {_line(name, checksum): name for name, checksum in checksums.items()}
    if wrong := [name for line, name in found.items() if line not in listed]:
        raise Refused(f"it is damaged: {SUMS} does not match {some_of(wrong)}")
    if absent := [os.fsdecode(line.partition(b"  ")[2].strip()) for line in listed - set(found)]:
        raise Refused(f"it is damaged: it lacks {some_of(sorted(absent))}")
    return len(checksums)
