"""Joining the campaign's run files into pairs.h5."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from burstlab.base.errors import UserError
from burstlab.bursts.pairs import TARGET_COLUMNS, collect, first_instance_numbers, read_frame
from burstlab.formats import runfile
from burstlab.formats.plan import WORKLOAD
from burstlab.ledger.inventory import CACHE, Attempt, Inventory
from burstlab.ledger.stored_outputs import rejudged
from burstlab.results.tables import write_table

_MANY_FILES = 200


def _read(study: Path, attempt: Attempt) -> runfile.RunFile:
    try:
        run = runfile.read(study / attempt.path, with_provenance=False)
    except runfile.UnreadableRunFile as error:
        (study / CACHE).unlink(missing_ok=True)
        fix = "run the command again to analyse the rest without it"
        raise UserError(f"{attempt.path} has become unreadable ({error}); {fix}") from None
    return rejudged(study / "measurements", run)


def join_runs(study: Path, attempts: list[Attempt], pairs: Path, readers: int) -> None:
    """Write `pairs`. HDF5 reads in one thread only, so many files get several processes."""
    read, attempts = partial(_read, study), [own for own in attempts if own.role != WORKLOAD]
    pool = ProcessPoolExecutor(readers, multiprocessing.get_context("fork"))
    try:
        many = len(attempts) >= _MANY_FILES
        runs = pool.map(read, attempts, chunksize=16) if many else map(read, attempts)
        collect(pairs, zip(attempts, runs, strict=True), first_instance_numbers(attempts))
    finally:
        pool.shutdown(cancel_futures=True)


def run(
    study: Path, inventory: Path, pairs: Path, targets: Path, readers: int, **selection: Any
) -> None:
    join_runs(study, Inventory.load(inventory).attempts_of(**selection), pairs, readers)
    described = read_frame(pairs, "targets", TARGET_COLUMNS)
    write_table(targets, described.rename(columns={"name": "target"}))
