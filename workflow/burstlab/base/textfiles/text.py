"""A user's file as text, and the limits on what it may hold."""

import gzip
import io
import zlib
from collections.abc import Iterable
from pathlib import Path

import webencodings

from burstlab.base.commands import without_colours
from burstlab.base.errors import UserError
from burstlab.base.units import MIB, format_size

MOST_BYTES = 256 * MIB
"""Login nodes often allow a process 4 GiB, and a parsed file takes about ten times its size."""
MOST_MAP_BYTES = 64 * MIB
"""Of a topology or a map of servers, which have a line for each node or target at most."""
MOST_NAME_CHARACTERS = 255
"""In a fixed-width column, every name takes the room of the longest."""
MOST_TEXT_CHARACTERS = 4096
"""Of a path or a remark."""
UNREADABLE = "\N{REPLACEMENT CHARACTER}"
"""Stands for bytes that are not UTF-8. It does harm only in a value that is used."""
SAVE_AS_UTF_8 = "that is not UTF-8 text; save the file as UTF-8"


def check_names(where: object, names: Iterable[str]) -> None:
    """Refuse a name that is too long. `where` is the file, line or option that gave it."""
    if len(longest := max(names, key=len, default="")) > MOST_NAME_CHARACTERS:
        fix = f"shorten it to {MOST_NAME_CHARACTERS} characters"
        raise UserError(f"{where}: the name that begins {longest[:40]!r} is too long; {fix}")


def _check_size(path: Path, size: int, most: int, state: str = "") -> None:
    if size > most:
        problem = f"{path} holds more than {format_size(most)}{state}, the limit for such a file"
        raise UserError(f"{problem}; split it, or check that it is the right one")


def _read_all(path: Path, file: io.BufferedIOBase, most: int, state: str = "") -> bytes:
    content = io.BytesIO()
    while piece := file.read(MIB):  # `read(most)` would reserve that much, even for a small file.
        _check_size(path, content.tell() + len(piece), most, state)
        content.write(piece)
    return content.getvalue()


def read_bytes(path: Path, most: int = MOST_BYTES) -> bytes:
    """Return the file's content, unpacked if it is gzipped."""
    try:
        _check_size(path, path.stat().st_size, most)
        with path.open("rb") as file:
            content = _read_all(path, file, most)
        if content.startswith(b"\x1f\x8b"):
            with gzip.GzipFile(fileobj=io.BytesIO(content)) as unpacked:
                return _read_all(path, unpacked, most, " when unpacked")
        return content
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise UserError(f"{path} is a damaged or incomplete gzip file; copy it again") from None
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None


def _as_text(content: bytes) -> str:
    text, _ = webencodings.decode(content, "utf-8")
    return without_colours(text.replace("\r\n", "\n").replace("\r", "\n"))


def decode(path: Path, content: bytes) -> str:
    """Return the text with plain line ends, and without a terminal's colours."""
    _check_size(path, len(content), MOST_BYTES)
    text = _as_text(content)
    if (place := text.find("\0")) >= 0:
        line = text.count("\n", 0, place) + 1
        raise UserError(
            f"{path}, line {line}: there is a zero byte, so the file is damaged or is not UTF-8 "
            "text; save a workbook as CSV, unpack anything but gzip, or save the file as UTF-8"
        )
    return text


def read_text(path: Path, most: int = MOST_BYTES) -> str:
    return decode(path, read_bytes(path, most))


def read_log(path: Path) -> str:
    """Return a program's output, less the zero bytes that a crash leaves for its last lines.

    This is only for readers that notice a line that was cut off.
    """
    return _as_text(read_bytes(path)).replace("\0", "")
