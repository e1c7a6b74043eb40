"""The format: a .tar.gz of one folder, with only plain files and a list for `sha256sum -c`."""

import gzip
import hashlib
import itertools
import os
import re
import shutil
import tarfile
import time
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import IO, Any

from burstlab.base.errors import UserError
from burstlab.base.units import GIB, MIB, format_size, some_of

SUMS = "SHA256SUMS"
MOST_BYTES = 100 * GIB
MOST_MEMBERS = 200_000
"""Files and folders, also those that only a file's name implies."""
MOST_DEPTH = 16
MOST_NAME_BYTES = 1024
_MOST_SUMS_BYTES = 64 * MIB
_MOST_HEADER_BYTES = 8192
_CHUNK_BYTES = 1 << 20
_ESCAPES = {b"\\": b"\\\\", b"\n": b"\\n", b"\r": b"\\r"}


@dataclass(frozen=True)
class Entry:
    name: str
    source: Path | bytes
    live: bool = False
    """A running job may append to it, or remove it."""
    convert: Callable[[Path], bytes | None] | None = None
    """Gives what is packed in the file's place, or None to leave it out."""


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
    """Return a line as sha256sum writes it, which marks a name that it had to escape."""
    raw = os.fsencode(name)
    escaped = re.sub(rb"[\\\n\r]", lambda match: _ESCAPES[match[0]], raw)
    return (b"" if escaped == raw else b"\\") + checksum.encode() + b"  " + escaped + b"\n"


def _add(tar: tarfile.TarFile, top: str, entry: Entry) -> bytes:
    """Add a file, and return its line in the list. Owners mean nothing elsewhere, so they go."""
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
        if entry.convert:
            try:
                content = entry.convert(entry.source)
            except FileNotFoundError:
                if not entry.live:
                    raise
                content = None
            if content is None:
                return b""
            member.size, hashing = len(content), _Hashing(BytesIO(content))
        tar.addfile(member, hashing)
        if not (entry.live or entry.convert) and file.read(1):
            raise UserError(f"{entry.source} grew while it was being packed; try again")
    return _line(entry.name, hashing.digest.hexdigest())


def write(path: Path, top: str, entries: Iterable[Entry]) -> int:
    """Write the files, and return their number. Each is read once, for archive and checksum."""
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
        shutil.copyfileobj(hashing, file, _CHUNK_BYTES)
    return hashing.digest.hexdigest()


def _beyond(limit: str) -> Refused:
    return Refused(f"it has {limit}, which is the limit; if you trust it, unpack it with `tar xzf`")


class _Member(tarfile.TarInfo):
    def _proc_member(self, tar: tarfile.TarFile) -> Any:
        """tarfile's hook for subclasses. It would read a long name or a sparse file's map whole."""
        extensions = (tarfile.XHDTYPE, tarfile.SOLARIS_XHDTYPE, *tarfile.GNU_TYPES)
        if self.type in (tarfile.GNUTYPE_SPARSE, tarfile.XGLTYPE):
            raise Refused(f"{self.name!r} is a link or another special file")
        if self.size < 0 or (self.type in extensions and self.size > _MOST_HEADER_BYTES):
            raise _beyond(f"a name of over {MOST_NAME_BYTES:,} bytes")
        return super()._proc_member(tar)  # type: ignore[misc]


def _parts(member: tarfile.TarInfo) -> list[str]:
    parts = re.sub(r"^(\./)+", "", member.name).split("/")
    if len(os.fsencode(member.name)) > MOST_NAME_BYTES:
        raise _beyond(f"a name of over {MOST_NAME_BYTES:,} bytes")
    if len(parts) > MOST_DEPTH:
        raise _beyond(f"a name over {MOST_DEPTH} levels deep")
    is_top = member.isdir() and parts == ["."]
    if not is_top and ({"", ".", ".."} & set(parts) or "\0" in member.name):
        raise Refused(f"the name {member.name!r} could lead out of the study")
    return parts


def _save_all(tar: tarfile.TarFile, folder: Path, belongs: Callable[[str], bool]) -> dict[str, str]:
    checksums: dict[str, str] = {}
    folders: set[tuple[str, ...]] = set()
    tops, total_bytes, free_bytes = set(), 0, shutil.disk_usage(folder).free
    for count, member in enumerate(tar, 1):
        parts = _parts(member)
        folders.update(tuple(parts[:depth]) for depth in range(1, len(parts)))
        if max(count, len(checksums) + len(folders)) > MOST_MEMBERS:
            raise _beyond(f"over {MOST_MEMBERS:,} files and folders")
        member.pax_headers = {}  # tarfile keeps every member.
        if member.isdir():
            continue
        if not member.isreg() or member.issparse() or not (source := tar.extractfile(member)):
            raise Refused(f"{member.name!r} is a link or another special file")
        # `tar czf FILE .` in the study's folder gives no folder at the top.
        name = "/".join(parts)
        has_top = not (member.name.startswith("./") and (name == SUMS or belongs(name)))
        name = "/".join(parts[has_top:])
        tops.add(parts[0] if has_top else ".")
        if len(tops) > 1 or not (name == SUMS or belongs(name)):
            raise Refused(f"{member.name!r} is no part of a packed study")
        if (total_bytes := total_bytes + member.size) > MOST_BYTES:
            raise _beyond(f"over {format_size(MOST_BYTES)} of files")
        if name == SUMS and member.size > _MOST_SUMS_BYTES:
            raise _beyond(f"a {SUMS} of over {format_size(_MOST_SUMS_BYTES)}")
        if total_bytes > free_bytes:
            raise Refused(f"it needs more than the {format_size(free_bytes)} that are free there")
        try:
            checksums[name] = _save(source, folder / name, member.mode & 0o666 | 0o400)
        except (FileExistsError, NotADirectoryError):
            raise Refused(f"{member.name!r} would replace another of its files") from None
    return checksums


def extract(path: Path, folder: Path, belongs: Callable[[str], bool]) -> int:
    """Fill an empty folder, which the caller removes on failure. Return the number of files."""
    try:
        with gzip.open(path) as compressed:
            with tarfile.open(fileobj=compressed, mode="r|", tarinfo=_Member) as tar:
                checksums = _save_all(tar, folder, belongs)
            compressed.read(_CHUNK_BYTES)  # Tar's padding: gzip checks its sum only at the end.
            if compressed.read(1):
                raise Refused("it goes on after its last file")
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, RecursionError) as error:
        raise Refused(f"it is damaged, cut short or not a .tar.gz ({error})") from None
    if not checksums.pop(SUMS, None):
        raise Refused(f"it has no {SUMS}")
    with (folder / SUMS).open("rb") as sums:
        listed = set(itertools.islice(sums, MOST_MEMBERS))
    saved = {_line(name, checksum): name for name, checksum in checksums.items()}
    if wrong := [name for line, name in saved.items() if line not in listed]:
        raise Refused(f"it is damaged: {SUMS} does not match {some_of(wrong)}")
    if absent := [os.fsdecode(line.partition(b"  ")[2].strip()) for line in listed - set(saved)]:
        raise Refused(f"it is damaged: it lacks {some_of(sorted(absent))}")
    for name in (*checksums, SUMS):  # Only now, so that a refusal never waits for the disk.
        with (folder / name).open("rb") as file:
            os.fsync(file.fileno())
    return len(checksums)
