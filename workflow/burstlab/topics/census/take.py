"""Taking a census, and filing it."""

import contextlib
import getpass
import math
import os
import socket
import time
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from pathlib import Path
from signal import Signals

from burstlab.base import signals
from burstlab.base.errors import Say, UserError
from burstlab.base.publish import draft_beside
from burstlab.base.space import error_message
from burstlab.base.units import format_time
from burstlab.machine.filesystems.hung import Hung, patience_s
from burstlab.probe.watch import usable_time
from burstlab.topics.census.forecast import Commentary, Forecast, forecast
from burstlab.topics.census.kept import FOLDER
from burstlab.topics.census.pace import DEFAULT_RATE, Governor
from burstlab.topics.census.record import Census, save
from burstlab.topics.census.resume import Checkpoint, Unfinished
from burstlab.topics.census.roots import find_roots, shown
from burstlab.topics.census.totals import Totals
from burstlab.topics.census.walker import WalkResult, first_task
from burstlab.topics.census.worker_pool import WorkerPool

CHECKPOINT_S = 120.0
_FAILOVER_S = 600.0
"""How long a batch job waits for a file system that does not answer."""


@dataclass(frozen=True)
class Options:
    workers: int
    rate: float | None = None
    """Entries a second, of all workers together; None for the default."""
    stripes: bool = True
    back_off: bool = True
    afresh: bool = False
    """Whether to start again where an unfinished census could be carried on."""
    walltime_s: float = 0
    """Of its batch job, if it has one."""


def pace_in_words(options: Options, expected: Forecast, done: int = 0) -> str:
    rate = options.rate or DEFAULT_RATE
    slower = ", and fewer while the server is slow" if options.back_off else ""
    pace = f"looking at up to {rate:,.0f} entries a second (--rate){slower}"
    return f"{pace}; at that pace, {expected.time_left(done, rate)}"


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


def _walk(
    walk: Generator[WalkResult],
    totals: Totals,
    after_each: Callable[[], None],
    received: list[Signals],
    deadline: float,
) -> str:
    """Add up the walk, and return why it stopped short, if it did."""
    try:
        with contextlib.closing(walk):
            for part in walk:
                totals.add(part)
                after_each()
                if received:
                    return f"it was stopped by {received[0].name}"
                if time.monotonic() > deadline:
                    return "its job's walltime was nearly over"
    except Hung as error:
        return error.silence
    except UserError as error:
        return str(error)
    return ""


def take_census(
    study: Path,
    paths: Sequence[Path],
    options: Options,
    say: Say,
    progress: Callable[[int], None] = lambda entries: None,
    label: str = "",
) -> tuple[Census, Path]:
    """Walk and file a census; a stopped one too, marked so. `label` ends its file's name."""
    deadline = time.monotonic() + (usable_time(options.walltime_s) or math.inf)
    roots = find_roots(paths)
    check_writable(study)
    checkpoint = Checkpoint(study, roots, options.stripes)
    if begun := None if options.afresh else checkpoint.load():
        earlier = f"the census of {format_time(begun.start)}"
        say(f"carrying on {earlier}, after {begun.totals.result.entries:,} entries (see --afresh)")
    else:
        begun = Unfinished(time.time(), Totals(), [first_task(r, options.stripes) for r in roots])
    start, totals, expected = begun.start, begun.totals, forecast(study, roots)
    say(pace_in_words(options, expected, totals.result.entries))
    governor = Governor(options.rate or DEFAULT_RATE, options.workers, options.back_off)
    pool = WorkerPool(roots, start, options.workers, governor)
    commentary = Commentary(expected, totals.result.entries, governor, say)
    saved_at = time.monotonic()

    def keep_place() -> None:
        nonlocal saved_at
        try:
            checkpoint.save(Unfinished(start, totals, pool.unfinished()))
        except OSError as error:
            say(f"the census could not note how far it has got: {error_message(error)}")
        saved_at = time.monotonic()

    def after_each() -> None:
        progress(totals.result.entries)
        commentary.update(totals.result.entries)
        if time.monotonic() - saved_at > CHECKPOINT_S:
            keep_place()

    give_up_s = max(patience_s(), _FAILOVER_S if options.walltime_s else 0)
    with signals.noted() as received:  # An exception could strike halfway through a sum.
        walk = pool.walk(begun.tasks, give_up_s, say)
        if stopped := _walk(walk, totals, after_each, received, deadline):
            keep_place()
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
        path = save(study, census, label)
        if not stopped:
            checkpoint.path.unlink(missing_ok=True)
        return census, path
