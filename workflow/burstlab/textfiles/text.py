"""A user's file as text."""

import gzip
import io
import zlib
from pathlib import Path

from burstlab.commands import without_colours
from burstlab.errors import UserError
from burstlab.units import GIB, MIB, format_size

MOST_BYTES = 4 * GIB
MOST_MAP_BYTES = 64 * MIB
"""Of a topology or a map of servers, which have a line for each node or target at most."""
UNREADABLE = "\N{REPLACEMENT CHARACTER}"
"""Stands for bytes that are not UTF-8. It does harm only in a value that is used."""
SAVE_AS_UTF_8 = "that is not UTF-8 text; save the file as UTF-8"

_NOT_TEXT = {
    b"PK\x03\x04": "a workbook or a zip archive, not text; save it as CSV",
    b"\xd0\xcf\x11\xe0": "a workbook, not text; save it as CSV",
    b"\x89HDF": "an HDF5 file, not text; save it as CSV",
    b"BZh91AY": "packed by bzip2; unpack it, or use gzip",
    b"\xfd7zXZ": "packed by xz; unpack it, or use gzip",
    b"\x28\xb5\x2f\xfd": "packed by zstd; unpack it, or use gzip",
}


def _too_large(path: Path, most: int, state: str = "") -> UserError:
    return UserError(
        f"{path} holds more than {format_size(most)}{state}, the limit for such a file; split "
        "it, or check that it is the right one"
    )


def _unpacked(path: Path, content: bytes, most: int) -> bytes:
    with gzip.GzipFile(fileobj=io.BytesIO(content)) as file:
        if file.seek(most + 1) > most:  # Seeking keeps nothing in memory.
            raise _too_large(path, most, " when unpacked")
        file.seek(0)
        return file.read()


def read_bytes(path: Path, most: int = MOST_BYTES) -> bytes:
    """Unpacked, if it is gzipped."""
    try:
        if path.stat().st_size > most:
            raise _too_large(path, most)
        with path.open("rb") as file:
            content = file.read(most + 1)
        if len(content) > most:  # A pipe has no size beforehand.
            raise _too_large(path, most)
        return _unpacked(path, content, most) if content.startswith(b"\x1f\x8b") else content
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise UserError(f"{path} is a damaged or incomplete gzip file; copy it again") from None
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None


def _as_text(path: Path, content: bytes) -> str:
    for mark, problem in _NOT_TEXT.items():
        if content.startswith(mark):
            raise UserError(f"{path} is {problem}")
    encoding = "utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    text = io.TextIOWrapper(io.BytesIO(content), encoding, errors="replace").read()
    return without_colours(text)


def decode(path: Path, content: bytes) -> str:
    """With plain line ends, and without a terminal's colours."""
    text = _as_text(path, content)
    if (place := text.find("\0")) >= 0:
        line = text.count("\n", 0, place) + 1
        raise UserError(
            f"{path}, line {line}: there is a zero byte, so the file is damaged or is not UTF-8 "
            "text; remove the line, or save the file as UTF-8"
        )
    return text


def read_text(path: Path, most: int = MOST_BYTES) -> str:
    return decode(path, read_bytes(path, most))


def read_log(path: Path) -> str:
    """A program's output. A machine that crashes leaves zero bytes where its last lines were to
    go, so this is only for readers that notice a line that was cut off."""
    return _as_text(path, read_bytes(path)).replace("\0", "")
