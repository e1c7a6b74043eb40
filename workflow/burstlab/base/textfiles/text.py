"""A user's file as text, and the limits on what it may hold."""

import contextlib
import gzip
import io
import zlib
from collections.abc import Iterable, Iterator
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
GZIP = b"\x1f\x8b"
"""How a gzipped file begins."""


def check_names(where: object, names: Iterable[str]) -> None:
    """Refuse a name that is too long. `where` is the file, line or option that gave it."""
    if len(longest := max(names, key=len, default="")) > MOST_NAME_CHARACTERS:
        fix = f"shorten it to {MOST_NAME_CHARACTERS} characters"
        raise UserError(f"{where}: the name that begins {longest[:40]!r} is too long; {fix}")


def check_size(path: Path, size: int, most: int, state: str = "") -> None:
    if size > most:
        problem = f"{path} holds more than {format_size(most)}{state}, the limit for such a file"
        raise UserError(f"{problem}; split it, or check that it is the right one")


def check_rows(path: Path, line_ends: int, most: int, width: int) -> None:
    if line_ends > most + 1:
        raise UserError(
            f"{path} has more than {most:,} rows, the limit for {width:,} columns; split it"
        )


def _read_all(path: Path, file: io.BufferedIOBase, most: int, state: str = "") -> bytes:
    content = io.BytesIO()
    while piece := file.read(MIB):  # `read(most)` would reserve that much, even for a small file.
        check_size(path, content.tell() + len(piece), most, state)
        content.write(piece)
    return content.getvalue()


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn a failure to read or unpack the file into a message."""
    try:
        yield
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise UserError(f"{path} is a damaged or incomplete gzip file; copy it again") from None
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None


def read_bytes(path: Path, most: int = MOST_BYTES) -> bytes:
    """Return the file's content, unpacked if it is gzipped."""
    with reading(path):
        check_size(path, path.stat().st_size, most)
        with path.open("rb") as file:
            content = _read_all(path, file, most)
        if content.startswith(GZIP):
            with gzip.GzipFile(fileobj=io.BytesIO(content)) as unpacked:
                return _read_all(path, unpacked, most, " when unpacked")
        return content


def plain_lines(text: str) -> str:
    """Return the text with plain line ends, and without a terminal's colours."""
    return without_colours(text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text)


def _as_text(content: bytes) -> str:
    return plain_lines(webencodings.decode(content, "utf-8")[0])


def check_zeros(path: Path, text: str, first_line: int = 1) -> None:
    if (place := text.find("\0")) >= 0:
        line = first_line + text.count("\n", 0, place)
        raise UserError(
            f"{path}, line {line}: there is a zero byte, so the file is damaged or is not UTF-8 "
            "text; save a workbook as CSV, unpack anything but gzip, or save the file as UTF-8"
        )


def decode(path: Path, content: bytes) -> str:
    """Return the text with plain line ends, and without a terminal's colours."""
    check_size(path, len(content), MOST_BYTES)
    check_zeros(path, text := _as_text(content))
    return text


def read_text(path: Path, most: int = MOST_BYTES) -> str:
    return decode(path, read_bytes(path, most))


def read_log(path: Path) -> str:
    """Return a program's output, less the zero bytes that a crash leaves for its last lines.

    This is only for readers that notice a line that was cut off.
    """
    return _as_text(read_bytes(path)).replace("\0", "")
