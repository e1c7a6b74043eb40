"""The files under `measurements/_darshan/`: gzipped JSON, a header line and then a line a row."""

import gzip
import json
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from burstlab.formats.versions import refuse_newer

FORMAT_VERSION = 1
INTERFACES = ("posix", "stdio", "mpiio", "hdf5", "pnetcdf")
"""From the lowest layer up."""
SHARING = ("unique", "shared", "partially_shared")
SIZE_BINS = (
    *("0_100", "100_1K", "1K_10K", "10K_100K", "100K_1M"),
    *("1M_4M", "4M_10M", "10M_100M", "100M_1G", "1G_PLUS"),
)
"""Darshan's own."""
INTERFACE_NAMES = {
    "posix": "POSIX",
    "stdio": "STDIO",
    "mpiio": "MPI-IO",
    "hdf5": "HDF5",
    "pnetcdf": "PnetCDF",
}
GROUP_COLUMNS = (
    *("mount", "shared", "stripe_count", "stripe_bytes", "files", "writers", "writers_per_file"),
    *("bytes", "bursts", "read_s", "write_s", "meta_s"),
)
"""Of a log's `groups`: files that were written alike, and the slowest rank's time on them."""
TARGET_COLUMNS = (
    *("mount", "direction", "stripe_count", "index", "files", "ranks"),
    *("median_bytes_per_s", "upper_bytes_per_s"),
)
"""Of a log's `targets`: the median and upper quartile of like files on one OST."""

Row = dict[str, Any]


class UnreadableFile(Exception):
    """A kept file is truncated or corrupt."""


def encode(rows: Sequence[Row], key_mark: str, **header: object) -> bytes:
    """`key_mark` tells which key anonymised the rows, and is empty if none did."""
    lines = [{"format_version": FORMAT_VERSION, "key": key_mark, **header}, *rows]
    text = "\n".join(json.dumps(line, separators=(",", ":")) for line in lines)
    return gzip.compress(text.encode(), compresslevel=6, mtime=0)


def _lines(path: Path) -> Iterator[bytes]:
    try:
        with gzip.open(path) as file:
            yield from file
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise UnreadableFile(str(error)) from None


def read(path: Path, with_rows: bool = True) -> tuple[Row, list[Row]]:
    """The header and the rows. The whole file is checked either way."""
    lines = list(_lines(path))
    try:
        header = json.loads(lines[0])
        refuse_newer(path, header["format_version"], FORMAT_VERSION)
        return header, [json.loads(line) for line in lines[1:] if with_rows]
    except (ValueError, LookupError, TypeError):
        raise UnreadableFile("it is not in burstlab's format") from None
