"""One import at a time, so that a study cannot change between an import's checks and its writes.

Shared file systems often have no flock. So an import first makes a claim file of its own, and then
goes on only if it sees no other live claim. Of two that do so at once, at least one sees the other.
"""

import contextlib
import os
import random
import secrets
import threading
import time
from collections.abc import Iterator
from dataclasses import asdict
from functools import cache
from pathlib import Path

from burstlab.base.errors import Say
from burstlab.base.publish import publish
from burstlab.formats.documents import encode, read_document
from burstlab.ledger.process import Process
from burstlab.ledger.receipts import with_receipt

_PREFIX = ".importing-"
_RENEW_S, _EXPIRY_S = 2.0, 60.0
"""A process on another host cannot be seen, so its claim lasts only while it renews the date."""


def _live_rival(claim: Path, first_seen: dict[tuple[Path, int], float]) -> str:
    """Name another import that has a claim, if any. Claims of killed imports are removed."""
    for path in set(claim.parent.glob(f"{_PREFIX}*")) - {claim}:
        with contextlib.suppress(FileNotFoundError):
            owner = read_document(path)
            running = Process(**owner).is_running() if owner else None
            if running is None:  # By our own clock, since the hosts' clocks may differ.
                now = time.monotonic()
                since = first_seen.setdefault((path, path.stat().st_mtime_ns), now)
                running = now - since < _EXPIRY_S
            if running:
                return f"process {owner['pid']} on {owner['host']}" if owner else path.name
            path.unlink()
    return ""


def _acquire(claim: Path, say: Say) -> None:
    owner = encode(asdict(Process.with_id(os.getpid())))
    first_seen: dict[tuple[Path, int], float] = {}
    while True:
        if rival := _live_rival(claim, first_seen):
            say(f"waiting for another import into this study ({rival})")
        else:
            with contextlib.suppress(FileNotFoundError):  # A failed import removed its new folder.
                publish(claim, owner)
                if not _live_rival(claim, first_seen):
                    return
                claim.unlink()
        time.sleep(random.uniform(0.05, 0.5))


def _renew(claim: Path, ended: threading.Event) -> None:
    while not ended.wait(_RENEW_S):
        with contextlib.suppress(OSError):
            os.utime(claim)


@contextlib.contextmanager
def import_lock(study: Path, say: Say) -> Iterator[None]:
    """Wait for other imports into `study`, and keep new ones waiting until the block ends.

    What the block adds is recorded as one import."""
    new_folders = [folder for folder in (study, *study.parents) if not folder.exists()]
    claim, ended = study / f"{_PREFIX}{secrets.token_hex(8)}", threading.Event()
    study.mkdir(parents=True, exist_ok=True)
    try:
        _acquire(claim, cache(say))
        threading.Thread(target=_renew, args=(claim, ended), daemon=True).start()
        with with_receipt(study):
            yield
    finally:
        ended.set()
        claim.unlink(missing_ok=True)
        with contextlib.suppress(OSError):  # Only a failed import leaves them empty.
            for folder in new_folders:
                folder.rmdir()
