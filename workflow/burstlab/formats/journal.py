"""A job's journal: one line of JSON per event, flushed at once, so that a kill loses nothing."""

import json
import os
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from burstlab.base.publish import sync_folder

FILE_NAME = "journal.jsonl"
LAST_WORD = "probe.done"
"""A file that rank 0 leaves beside the journal once it has nothing more to save."""

Event = dict[str, Any]


class Journal:
    """The writing end. Creating it fails if the job has been started before."""

    def __init__(self, job_folder: Path) -> None:
        self.events: list[Event] = []
        self._file = (job_folder / FILE_NAME).open("x", encoding="utf-8")
        self._syncer = ThreadPoolExecutor(1)
        self._syncs: list[Future[None]] | None = None
        sync_folder(job_folder)

    def add(self, event: str, **fields: object) -> None:
        self.events.append({"event": event, **fields})
        self._file.write(json.dumps(self.events[-1], separators=(",", ":")) + "\n")
        self._file.flush()
        if self._syncs is None:
            os.fsync(self._file.fileno())
        else:
            self._syncs.append(self._syncer.submit(os.fsync, self._file.fileno()))

    @contextmanager
    def syncing_meanwhile(self) -> Iterator[None]:
        """Let the block go on while its events are synced. They are on the disk when it ends."""
        syncs: list[Future[None]] = []
        self._syncs = syncs
        try:
            yield
        finally:
            self._syncs = None
            for sync in syncs:
                sync.result()


def read_events(job_folder: Path, kind: str = "") -> list[Event]:
    """Every whole event, or those of one kind. A line that a crash tore is passed over."""
    events, word = [], kind.encode()
    with suppress(FileNotFoundError):
        for line in (job_folder / FILE_NAME).read_bytes().splitlines():
            if word in line:
                with suppress(ValueError):
                    events.append(json.loads(line))
    return of_kind(events, kind) if kind else events


def of_kind(events: list[Event], kind: str) -> list[Event]:
    return [event for event in events if event["event"] == kind]
