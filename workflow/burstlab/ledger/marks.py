"""What tells that something derived from `measurements/` is still true."""

import hashlib
import os
import zlib
from functools import cache
from pathlib import Path

from burstlab import __version__
from burstlab.base.project import PACKAGE

_READERS = ("formats", "ledger")
_BLOCK_BYTES = 1 << 20


@cache
def code_mark() -> str:
    """Return a hash of the code that reads run files and jobs' notes."""
    sources = sorted(path for name in _READERS for path in (PACKAGE / name).glob("*.py"))
    code = b"".join(map(Path.read_bytes, sources))
    return hashlib.sha256(__version__.encode() + code).hexdigest()[:12]


def content_mark(path: Path | str) -> str:
    """Return the file's size and checksum."""
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        checksum = 0
        while block := file.read(_BLOCK_BYTES):
            checksum = zlib.crc32(block, checksum)
        return f"{file.tell()} {checksum}"


def status_mark(status: os.stat_result) -> str:
    """Return what any change to a file changes, short of decay on its device."""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
