"""What an unfinished census has counted and has still to count, so that the next carries on."""

import gzip
import hashlib
import json
import os
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from burstlab.base.publish import replacing
from burstlab.base.units import DAY_S
from burstlab.ledger.kept import DAMAGE
from burstlab.topics.census.roots import Root
from burstlab.topics.census.totals import Totals
from burstlab.topics.census.walker import Place, Task

_VERSION = 2
_LONGEST_BREAK_S = 7 * DAY_S


@dataclass(frozen=True)
class Unfinished:
    start: float
    totals: Totals
    tasks: list[Task]


def _task(fields: list[Any], devices: dict[int, int]) -> Task:
    (path, (device, inode), top, *flags), names, listed, last = fields
    identity = devices.get(device, device), inode
    place = Place(path.encode("latin-1"), identity, top.encode("latin-1"), *flags)
    names = names and [name.encode("latin-1") for name in names]
    return Task(place, names, listed, last.encode("latin-1"))


class Checkpoint:
    """One for each set of roots, under `work/`."""

    def __init__(self, study: Path, roots: list[Root], stripes: bool) -> None:
        self._roots = roots
        kind = _VERSION, [root.path for root in roots], stripes, os.getuid()
        name = hashlib.sha256(repr(kind).encode()).hexdigest()[:16]
        self.path = study / "work" / "census" / f"unfinished-{name}.json.gz"

    def save(self, census: Unfinished) -> None:
        document = {
            "start": census.start,
            "saved": time.time(),
            "roots": [root.identity for root in self._roots],
            "totals": census.totals.document(),
            "tasks": census.tasks,
        }
        with replacing(self.path) as draft, gzip.open(draft, "wt", 1, encoding="ascii") as file:
            json.dump(document, file, default=lambda name: name.decode("latin-1"))

    def load(self) -> Unfinished | None:
        """Return None if there is none, or it is old, damaged or of directories since replaced."""
        try:
            document = json.loads(gzip.decompress(self.path.read_bytes()))
            pairs = list(zip(document["roots"], self._roots, strict=True))
            replaced = any(inode != root.identity[1] for (_, inode), root in pairs)
            if replaced or time.time() - document["saved"] > _LONGEST_BREAK_S:
                return None
            # Another node, or a new mount, may give the same file system another number.
            devices = {device: root.identity[0] for (device, _), root in pairs}
            tasks = [_task(fields, devices) for fields in document["tasks"]]
            totals = Totals.from_document(document["totals"], devices)
            return Unfinished(document["start"], totals, tasks)
        except DAMAGE:
            return None
