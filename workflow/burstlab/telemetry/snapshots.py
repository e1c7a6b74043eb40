"""Snapshots of Lustre's job_stats, and the file that keeps them."""

import io
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from burstlab.formats.versions import refuse_newer

FORMAT_VERSION = 1
COUNTERS = ("read", "written", "operations")
LISTING = np.dtype([("time", "f8"), ("target", "u4"), ("live", "?")])
"""One target's list of jobs at one time. It is `live` if any target of its snapshot lists a job:
where clients send no job ids, all lists are empty however busy the targets are."""
COUNT = np.dtype(
    [("listing", "u4"), ("job", "u4"), *((name, "f8") for name in ("first", "last", *COUNTERS))]
)
"""A job's totals in a listing. `first` and `last` are the times of its first and latest request by
the server's clock. Before Lustre 2.15, `first` is NaN."""
Table = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Snapshots:
    source: ClassVar[str] = "job_stats"
    mount: ClassVar[str] = ""

    filesystem: str
    targets: list[str]
    jobs: list[str]
    listings: Table
    counts: Table

    def only(self, wanted: NDArray[np.bool_]) -> "Snapshots":
        """Return the wanted listings, with the jobs that they name."""
        counts = self.counts[wanted[self.counts["listing"]]]
        counts["listing"] = (np.cumsum(wanted) - 1)[counts["listing"]]
        jobs, counts["job"] = np.unique(counts["job"], return_inverse=True)
        names = [self.jobs[job] for job in jobs]
        return replace(self, jobs=names, listings=self.listings[wanted], counts=counts)

    def to_bytes(self) -> bytes:
        names = {"filesystem": self.filesystem, "targets": self.targets, "jobs": self.jobs}
        header = json.dumps({"format_version": FORMAT_VERSION, **names}).encode()
        np.savez_compressed(
            content := io.BytesIO(),
            header=np.frombuffer(header, "u1"),
            listings=self.listings,
            allow_pickle=False,
            **{name: self.counts[name] for name in COUNT.names or ()},
        )
        return content.getvalue()

    @classmethod
    def read(cls, path: Path, with_counts: bool = True) -> "Snapshots":
        """Raises one of `ledger.kept.DAMAGE` for a damaged file."""
        with path.open("rb") as file, np.load(file) as arrays:
            header = json.loads(arrays["header"].tobytes())
            refuse_newer(path, header.pop("format_version"), FORMAT_VERSION)
            counts = np.empty(len(arrays["job"]) if with_counts else 0, COUNT)
            for name in (COUNT.names or ()) if with_counts else ():
                counts[name] = arrays[name]
            return cls(**header, listings=arrays["listings"], counts=counts)
