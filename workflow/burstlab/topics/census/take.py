"""Taking a census, and filing it."""

import contextlib
import getpass
import os
import socket
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from burstlab.base import signals
from burstlab.base.errors import Say, UserError
from burstlab.base.publish import draft_beside
from burstlab.topics.census.kept import FOLDER
from burstlab.topics.census.record import Census, save
from burstlab.topics.census.roots import find_roots, shown
from burstlab.topics.census.totals import Totals
from burstlab.topics.census.worker_pool import WorkerPool


@dataclass(frozen=True)
class Options:
    workers: int
    rate: float | None = None
    """Entries a second, of all workers together."""
    stripes: bool = True


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return str(os.getuid())


def check_writable(study: Path) -> None:
    """Refuse a study that cannot be written now, and not after hours of walking."""
    try:
        draft = draft_beside(study / FOLDER / "trial")
        draft.touch()
        draft.unlink()
    except OSError as error:
        raise UserError(f"cannot write in {study / FOLDER}: {error.strerror}") from None


def take_census(
    study: Path,
    paths: Sequence[Path],
    options: Options,
    say: Say,
    progress: Callable[[int], None] = lambda entries: None,
    label: str = "",
) -> tuple[Census, Path]:
    """Walk and file a census; a stopped one too, marked so. `label` ends its file's name."""
    roots = find_roots(paths)
    check_writable(study)
    start, totals, stopped = time.time(), Totals(), ""
    walk = WorkerPool(roots, start, options.workers, options.rate).walk(options.stripes, say)
    with signals.noted() as received:  # An exception could strike halfway through a sum.
        try:
            with contextlib.closing(walk):
                for part in walk:
                    totals.add(part)
                    progress(totals.result.entries)
                    if received:
                        stopped = f"it was stopped by {received[0].name}"
                        break
        except UserError as error:
            stopped = str(error)
        tallies = totals.close(start)
        for root in roots:
            tallies[root.path].counts["directories"] += 1
        census = Census(
            roots={shown(root.path): root.mount for root in roots},
            start=start,
            end=time.time(),
            host=socket.gethostname(),
            user=_user(),
            stopped=stopped,
            tallies={shown(top): tallies[top] for top in sorted(tallies)},
            examples=[
                [kind, shown(path), reason]
                for kind, examples in sorted(totals.result.examples.items())
                for path, reason in sorted(examples)
            ],
        )
        return census, save(study, census, label)
