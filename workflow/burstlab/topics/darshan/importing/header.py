"""A log's uncompressed header, which shows a foreign or truncated file before the library can
crash on it."""

import struct
from typing import IO

_MAGIC = 6567223
_MAPS_AT = {16: 24, 64: 32}
"""Where the offsets and lengths of the parts begin, by the number of modules that there is room
for. Format 3.41 widened the field before them."""


class Damaged(Exception):
    """The message says what is wrong with the file."""


class Foreign(Damaged):
    def __init__(self, reason: str = "it is not a Darshan log") -> None:
        super().__init__(reason)


def check(file: IO[bytes]) -> str:
    """Return the log's byte order, `<` or `>`."""
    head, size = file.read(2048), file.seek(0, 2)
    if not size:
        raise Foreign("it is empty")
    order = next((mark for mark in "<>" if head[8:16] == struct.pack(f"{mark}q", _MAGIC)), "")
    if not order:
        raise Foreign
    version = head[:8].rstrip(b"\0").decode(errors="replace")
    if not (version.startswith("3.") and version[2:].isdecimal()):
        raise Damaged(f"it has format {version!r}, and pydarshan reads only 3.x")
    modules = 64 if int(version[2:]) >= 41 else 16
    maps = struct.Struct(f"{order}{_MAPS_AT[modules]}x{2 * (modules + 1)}Q")
    if len(head) < maps.size:
        raise Damaged("it is truncated within its header")
    numbers = maps.unpack_from(head)
    parts = zip(numbers[::2], numbers[1::2], strict=True)
    if size < (whole := max((offset + length for offset, length in parts if length), default=0)):
        raise Damaged(f"it is truncated, to {size:,} of {whole:,} bytes")
    return order
