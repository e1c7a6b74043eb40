"""The files under `measurements/_darshan/`: gzipped JSON, a header line and then a line a row."""

import gzip
import json
import zlib
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from burstlab.base.units import KIB
from burstlab.formats.versions import refuse_newer
from burstlab.ledger.kept import DamagedFile

FORMAT_VERSION = 1
READING = 3
"""Goes up when logs or sacct's output are read in a way that cannot be made up for afterwards.
A file's header has it, unless it is 1."""
_SACCT_READING = 2
"""The last that changed anything for sacct's output."""
SACCT_COMMAND = (
    "SLURM_TIME_FORMAT=%s sacct -aDP "
    "-o JobID,JobIDRaw,Account,User,NNodes,NTasks,AllocCPUS,Start,ElapsedRaw"
)
MODULES = {"POSIX": "posix", "STDIO": "stdio", "MPI-IO": "mpiio", "DFS": "daos", "DAOS": "daos"}
"""Those that count bytes and time, each with the name in its columns."""
NO_TIME, MAYBE_MAPPED, SUSPECT = "time", "maybe_mapped", "suspect"
"""Among a log's `doubts`, beside the columns that are unknown."""
INTERFACE_NAMES = {
    name.lower().replace("-", ""): name
    for name in ("POSIX", "STDIO", "MPI-IO", "HDF5", "PnetCDF", "DAOS")
}
INTERFACES = tuple(INTERFACE_NAMES)
"""Each lies above those before it, but for DAOS, which takes the place of POSIX."""
SHARING = ("unique", "shared", "partially_shared")
_SIZE_EDGES = ("0", "100", "1K", "10K", "100K", "1M", "4M", "10M", "100M", "1G", "PLUS")
SIZE_BINS = [f"{low}_{high}" for low, high in pairwise(_SIZE_EDGES)]
"""Darshan's own."""
CALL_COLUMNS = [f"{direction}_{size}" for direction in ("reads", "writes") for size in SIZE_BINS]
OVERWRITES = ("files_overwritten", "files_updated", "files_rewritten", "files_partly_written")
LATER_COUNTS = (*OVERWRITES, "mpiio_writes")
"""Logs that an earlier release imported lack these."""
DAOS_COUNTS = (
    *("daos_bytes_read", "daos_bytes_written", "daos_time_slowest_s"),
    *("files_daos", "bytes_read_daos", "bytes_written_daos"),
)
LATER_GROUP_COLUMNS = ("mount_type", "bytes_read", "readers", "reads", "writes")
"""Logs that an earlier release imported lack these. The last two count calls, but not STDIO's,
which go to a buffer."""
GROUP_COLUMNS = (
    *("mount", "shared", "stripe_count", "stripe_bytes", "files", "writers", "writers_per_file"),
    *("bytes", "bursts", "read_s", "write_s", "meta_s", *LATER_GROUP_COLUMNS),
)
"""Of a log's `groups`: files that were used alike, and the slowest rank's time on them."""
TIMERS = ["read_s", "write_s", "meta_s"]
SMALL_CALL = 100 * KIB
DAOS_MOUNT = "DAOS"
"""Stands for the mount point of what went to DAOS by its own API."""
TARGET_COLUMNS = (
    *("mount", "direction", "stripe_count", "index", "files", "ranks"),
    *("median_bytes_per_s", "upper_bytes_per_s"),
)
"""Of a log's `targets`: the median and upper quartile of like files on one OST."""

Row = dict[str, Any]


def encode(rows: Sequence[Row], key_mark: str, **header: object) -> bytes:
    """Return a file's bytes. `key_mark` tells which key anonymised the rows, if any did."""
    lines = [{"format_version": FORMAT_VERSION, "key": key_mark, **header}, *rows]
    text = "\n".join(json.dumps(line, separators=(",", ":")) for line in lines)
    return gzip.compress(text.encode(), compresslevel=6, mtime=0)


def read(path: Path, with_rows: bool = True) -> tuple[Row, list[Row]]:
    """Return the header and the rows. The whole file is checked either way."""
    try:
        with gzip.open(path) as file:
            first, *lines = file
        header = json.loads(first)
        refuse_newer(path, header["format_version"], FORMAT_VERSION)
        return header, [json.loads(line) for line in lines if with_rows]
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise DamagedFile(str(error)) from None
    except (ValueError, LookupError, TypeError):
        raise DamagedFile("it is not in burstlab's format") from None


def is_outdated(header: Row) -> bool:
    return bool(header.get("reading", 1) < (READING if "logs" in header else _SACCT_READING))


def with_names_hidden(log: Row, hide: Callable[[str, str], str]) -> Row:
    """Return a log's row with each name replaced by `hide(kind, name)`."""
    kinds = {"log": "log", "uid": "user", "user": "user", "executable": "program"}
    hidden: Row = {column: hide(kind, log[column]) for column, kind in kinds.items()}
    for part in ("groups", "targets"):
        hidden[part] = [[hide("mount", mount), *rest] for mount, *rest in log[part]]
    return log | hidden
