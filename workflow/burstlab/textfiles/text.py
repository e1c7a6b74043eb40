"""A user's file as text."""

import gzip
import io
import zlib
from pathlib import Path

from burstlab.errors import UserError
from burstlab.units import GIB, format_size

MOST_BYTES = 4 * GIB
_NOT_TEXT = {b"PK\x03\x04": "a workbook or a zip archive", b"\x89HDF": "an HDF5 file"}


def read_bytes(path: Path) -> bytes:
    """Unpacked, if it is gzipped."""
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
        if content.startswith(b"\x1f\x8b"):
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MOST_BYTES + 1)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise UserError(f"{path} is a damaged or incomplete gzip file; copy it again") from None
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    if len(content) > MOST_BYTES:
        raise UserError(f"{path} holds more than {format_size(MOST_BYTES)}; split it")
    return content


def decode(path: Path, content: bytes) -> str:
    """With plain line ends."""
    if kind := _NOT_TEXT.get(content[:4]):
        raise UserError(f"{path} is {kind}, not text; save it as CSV")
    encoding = "utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    try:
        text = io.TextIOWrapper(io.BytesIO(content), encoding).read()
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise UserError(f"{path} is not UTF-8 text; save it as such")
    return text


def read_text(path: Path) -> str:
    return decode(path, read_bytes(path))
