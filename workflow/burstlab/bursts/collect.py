"""Join the campaign's run files into pairs.h5."""

import contextlib
import multiprocessing
import os
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from burstlab.base.errors import UserError
from burstlab.bursts import pairs
from burstlab.formats import runfile
from burstlab.ledger.inventory import CACHE, Attempt, Inventory
from burstlab.results.tables import write_table

_MANY_FILES, _MOST_READERS = 200, 4


def _read(attempt: Attempt) -> runfile.RunFile:
    try:
        return runfile.read(Path(attempt.path), with_provenance=False)
    except runfile.UnreadableRunFile as error:
        CACHE.unlink(missing_ok=True)
        raise UserError(
            f"{attempt.path} has become unreadable ({error}); run the command again to "
            "analyse the rest without it"
        ) from None


@contextlib.contextmanager
def _reading(attempts: list[Attempt]) -> Iterator[Iterator[runfile.RunFile]]:
    """The run files in order. HDF5 reads in one thread only, so many get several processes."""
    if len(attempts) < _MANY_FILES:
        yield map(_read, attempts)
        return
    readers = min(os.cpu_count() or 1, _MOST_READERS)
    pool = ProcessPoolExecutor(readers, multiprocessing.get_context("fork"))
    try:
        yield pool.map(_read, attempts, chunksize=16)
    finally:
        pool.shutdown(cancel_futures=True)


def run(campaign: str, designs: dict[str, str], imports: str) -> None:
    attempts = Inventory.load(Path.cwd()).attempts_of(campaign, designs, imports)
    with _reading(attempts) as runs:
        pairs.collect(zip(attempts, runs, strict=True), pairs.first_instance_numbers(attempts))
    write_table(
        "targets",
        pairs.read_frame("targets", pairs.TARGET_COLUMNS).rename(columns={"name": "target"}),
    )
