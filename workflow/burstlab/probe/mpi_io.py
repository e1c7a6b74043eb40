"""What the MPI library's own collective I/O does with a file, found out by trying."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from mpi4py import MPI

from burstlab.formats.aggregation import COLLECTIVE
from burstlab.formats.plan import BLOCK_BYTES
from burstlab.probe.traffic import Traffic, aggregation, counters, socket_bytes

_INSISTING = {"romio_cb_write": "enable", "romio_cb_read": "enable"}
"""A library that aggregated the trial is not to stop at a larger size."""
_HINT = re.compile(r"(romio|cray|cb|striping|ind)_\w+|collective_buffering|direct_\w+")
_HARMLESS = re.compile(r"[\d*:-]+|enabled?|disabled?|automatic|true|false")
"""A site's hints come from its environment, whose other values are not recorded."""

_aggregating: dict[int, set[bool]] = {}
"""By the number of ranks: True if the library aggregates writes, and False if it does reads."""


def _tried(comm: MPI.Intracomm, file: MPI.File, writing: bool) -> bool:
    block, move = bytearray(BLOCK_BYTES), file.Write_at_all if writing else file.Read_at_all
    comm.Barrier()
    sockets, (size, calls) = socket_bytes(writing), counters(writing)
    comm.Barrier()
    with suppress(MPI.Exception):  # The burst will meet the same error, and report it.
        move(comm.rank * BLOCK_BYTES, block)
    after = counters(writing)
    own = Traffic(
        BLOCK_BYTES, 1, after[0] - size, after[1] - calls, socket_bytes(writing) - sockets
    )
    comm.Barrier()
    ranks = comm.gather(own)
    return bool(comm.bcast(ranks and aggregation(ranks, BLOCK_BYTES) == COLLECTIVE))


def library_aggregates(comm: MPI.Intracomm, name: str, writing: bool) -> bool:
    """Return whether the library, as the site set it up, aggregates these ranks' regions.

    Open MPI 4 reports no hints, so nothing but a trial tells. It is made once for each number of
    ranks, on the empty file, which it leaves empty. So a file is written before it is read.
    """
    knowing = comm.allreduce(comm.rank if comm.size in _aggregating else -1, MPI.MAX)
    if knowing >= 0:
        _aggregating[comm.size] = comm.bcast(_aggregating.get(comm.size), knowing)
    else:
        file = MPI.File.Open(comm, name, MPI.MODE_RDWR)
        _aggregating[comm.size] = {way for way in (True, False) if _tried(comm, file, way)}
        file.Set_size(0)
        file.Close()
    return writing in _aggregating[comm.size]


@contextmanager
def hints_for(by_library: bool) -> Iterator[MPI.Info]:
    info = MPI.Info.Create()
    info.update(_INSISTING if by_library else {})
    try:
        yield info
    finally:
        info.Free()


def described(info: MPI.Info) -> dict[str, object]:
    """Return the library, and the driver and hints that it reports in `info`, which is freed."""
    reported = dict(info.items()) if info else {}
    if info:
        info.Free()
    hints = {k: v for k, v in reported.items() if _HINT.fullmatch(k) and _HARMLESS.fullmatch(v)}
    vendor, version = MPI.get_vendor()
    return {
        "library": f"{vendor} {'.'.join(map(str, version))}",
        "driver": reported.get("romio_filesystem_type", "").partition(":")[0] or None,
        "hints": hints,
    }
