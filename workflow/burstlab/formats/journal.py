"""A job's journal: one line of JSON per event, flushed at once, so that a kill loses nothing."""

import json
import os
from contextlib import suppress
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
        sync_folder(job_folder)

    def add(self, event: str, **fields: object) -> None:
        self.events.append({"event": event, **fields})
        self._file.write(json.dumps(self.events[-1], separators=(",", ":")) + "\n")
        self._file.flush()
        os.fsync(self._file.fileno())


def read_events(job_folder: Path) -> list[Event]:
    """Every whole event. A line that a crash tore is passed over."""
    events = []
    with suppress(FileNotFoundError):
        for line in (job_folder / FILE_NAME).read_bytes().splitlines():
            with suppress(ValueError):
                events.append(json.loads(line))
    return events


def of_kind(events: list[Event], kind: str) -> list[Event]:
    return [event for event in events if event["event"] == kind]
