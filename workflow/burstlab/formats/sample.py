"""What the probe measures of one burst."""

from dataclasses import dataclass
from typing import Any

STATUSES = ("ok", "failed", "at_least")
OK, FAILED, AT_LEAST = range(len(STATUSES))


@dataclass
class Sample:
    """One pair's timings. A sample is `at_least` until its burst has ended one way or the other."""

    rank: int
    status: int = AT_LEAST
    errno: int = 0
    bytes: int = 0
    """Bytes really moved."""
    start: float = 0.0
    """Epoch seconds at the barrier, on rank 0's clock."""
    seconds: float = 0.0
    """From the barrier to the end of fsync, or of the last read."""
    open_s: float = 0.0
    write_s: float = 0.0
    read_s: float = 0.0
    fsync_s: float = 0.0
    close_s: float = 0.0
    cached: bool = False
    """A read that may have come from this node's memory, or a write that may have ended there."""
    create_s: float = 0.0
    """The part of `seconds` that went into creating files."""
    calls: int = 0
    """The reads or writes that the burst was made of."""
    together: dict[str, Any] | None = None
    """In the first sample of an instance through MPI-IO or HDF5: its `aggregation`, each rank's
    `io_bytes`, and how the library was set up."""
