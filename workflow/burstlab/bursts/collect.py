"""Joining the campaign's run files into pairs.h5."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from numpy.typing import NDArray

from burstlab.bursts.pairs import TARGET_COLUMNS, collect, first_instance_numbers, read_frame
from burstlab.formats import runfile
from burstlab.formats.plan import WORKLOAD
from burstlab.ledger.inventory import Attempt, Inventory
from burstlab.ledger.stored_outputs import rejudged
from burstlab.ledger.unpacked import read_run, read_runs
from burstlab.results.tables import write_table

_LARGE_BYTES = 1 << 20
"""A larger run file is as quick to read as a copy would be, and may not fit in memory."""
_COLUMNS = {name: list(columns) for name, columns in runfile.COLUMNS.items()}


@dataclass(frozen=True)
class _PairsOnDisk(Mapping[str, NDArray[Any]]):
    """A run's pairs, of which a column is read whenever it is asked for."""

    study: Path
    path: str

    def __getitem__(self, column: str) -> NDArray[Any]:
        return read_run(self.study, self.path, {"pairs": [column]}, False).tables["pairs"][column]

    def __iter__(self) -> Iterator[str]:
        return iter(_COLUMNS["pairs"])

    def __len__(self) -> int:
        return len(_COLUMNS["pairs"])


def _runs(
    study: Path, attempts: list[Attempt], readers: int, kept_as: str | None
) -> Iterator[runfile.RunFile]:
    paths = [attempt.path for attempt in attempts if attempt.file_bytes <= _LARGE_BYTES]
    small = read_runs(study, paths, _COLUMNS, kept_as, with_provenance=False, readers=readers)
    for attempt in attempts:
        if attempt.file_bytes <= _LARGE_BYTES:
            run = next(small)
        else:
            run = read_run(study, attempt.path, _COLUMNS | {"pairs": []}, False)
            run.tables["pairs"] = cast(runfile.Table, _PairsOnDisk(study, attempt.path))
        yield rejudged(study / "measurements", run)
    next(small, None)  # Only at its end does it keep them.


def join_runs(
    study: Path, attempts: list[Attempt], pairs: Path, readers: int, kept_as: str | None = None
) -> None:
    """Write `pairs`. With `kept_as`, only the runs that are new since the last time are opened."""
    attempts = [attempt for attempt in attempts if attempt.role != WORKLOAD]
    runs = zip(attempts, _runs(study, attempts, readers, kept_as), strict=True)
    collect(pairs, runs, first_instance_numbers(attempts))


def run(
    study: Path, inventory: Path, pairs: Path, targets: Path, readers: int, **selection: Any
) -> None:
    join_runs(study, Inventory.load(inventory).attempts_of(**selection), pairs, readers, "pairs")
    described = read_frame(pairs, "targets", TARGET_COLUMNS)
    write_table(targets, described.rename(columns={"name": "target"}))
