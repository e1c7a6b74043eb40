"""Touching a file system that may have stopped answering, and naming it if it has."""

import contextlib
import math
import os
import secrets
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from burstlab.base.apart import Apart, is_apart, note_place
from burstlab.base.errors import UserError, as_user_error
from burstlab.base.units import format_duration, parse_duration
from burstlab.machine.filesystems.mounts import mount_above

T = TypeVar("T")

VARIABLE = "BURSTLAB_PATIENCE"
SILENT = "has not answered for"
"""In every message about a hung file system, so that the driver can tell it from others."""
GLANCE_S = 2.0
"""The patience for what can be done without."""
_POLL_S = 0.2
_MOST_LINKS = 40
_hung_at = -math.inf


class Hung(UserError):
    """A file system does not answer. The message names it."""

    def __init__(self, silence: str) -> None:
        fix = "what was done is kept, so run the same command once it is back"
        super().__init__(f"{silence}; {fix}")
        self.silence = silence


def patience_s() -> float:
    with as_user_error(VARIABLE):
        if (seconds := parse_duration(os.environ.get(VARIABLE) or "25s")) < 1:
            raise ValueError("it should be at least 1s")
    return seconds


def no_answer(place: str, seconds: float) -> str:
    """Say which mount holds `place`, which has no links in it. This touches neither."""
    point, mount = mount_above(Path(place))
    inside = "" if Path(place) == point else f", at {place}"
    what = f"the file system {point} ({mount.type} from {mount.source})"
    return f"{what} {SILENT} {format_duration(seconds)}{inside}"


def _follow(path: Path, links_left: int = _MOST_LINKS) -> Path:
    """Resolve `path` a name at a time, so that a link into a hung mount is blamed on that mount."""
    here = Path("/")
    for name in path.absolute().parts[1:]:
        here = here.parent if name == ".." else here / name
        note_place(str(here))
        if links_left and os.path.islink(here):  # noqa: PTH114 (It never raises.)
            here = _follow(here.parent / here.readlink(), links_left - 1)
    return here


def _ask(paths: Iterable[Path]) -> list[Path]:
    """Look up a name that no cache can know, which is one request to a metadata server."""
    places = []
    for path in paths:
        with contextlib.suppress(OSError, ValueError):
            places.append(place := _follow(path))
            folder = next(filter(os.path.isdir, (place, *place.parents)))
            note_place(str(folder))
            os.path.lexists(folder / f".burstlab-{secrets.token_hex(6)}")
    return places


def _ends(apart: Apart[T], seconds: float) -> bool:
    while not apart.ends_within(_POLL_S, 1):
        if apart.silent_s >= seconds:
            return False
    return True


def _culprit(paths: Sequence[Path]) -> str:
    """Return the place that does not answer; if all do, some file in the first is stuck."""
    with contextlib.closing(Apart(partial(_ask, paths))) as asking:
        return str([*asking.result(), *paths][0]) if _ends(asking, 1) else asking.place


def unless_hung(paths: Sequence[Path], task: Callable[[], T], seconds: float | None = None) -> T:
    """Return `task()`, which touches `paths`, or raise Hung if one of its calls does not return.

    It may take any time in all. It runs in another process, so it can print and change nothing
    in this one.
    """
    global _hung_at
    if is_apart() or not paths:
        return task()
    full_s = patience_s()
    just_hung = time.monotonic() - _hung_at < full_s  # One command waits that long only once.
    wait_s = min(seconds or (GLANCE_S if just_hung else full_s), full_s)
    with contextlib.closing(Apart(task)) as apart:
        if _ends(apart, wait_s):
            return apart.result()
    if not (seconds or just_hung):
        _hung_at = time.monotonic()
    raise Hung(no_answer(_culprit(paths), seconds or full_s))


class MountWatch(contextlib.AbstractContextManager["MountWatch"]):
    """Asks after some paths every few seconds, for a process that is waiting for other things."""

    def __init__(self, paths: Iterable[Path] = (), patience_factor: float = 1) -> None:
        self.paths = list(paths)
        self._patience_s = patience_factor * patience_s()
        self._pause_s = min(patience_s() / 5, 60)
        self._due = time.monotonic() + self._pause_s / 5
        self._asking: Apart[list[Path]] | None = None

    def silence(self) -> str:
        """Return, at once, which file system does not answer; empty if all do."""
        global _hung_at
        if not self._asking:
            if self.paths and time.monotonic() > self._due:
                self._due = time.monotonic() + self._pause_s
                with contextlib.suppress(OSError):  # There may be no room for a process just now.
                    self._asking = Apart(partial(_ask, self.paths))
        elif self._asking.ends_within(0, 2 * self._pause_s):
            self.forget()
        elif self._asking.silent_s >= self._patience_s:
            _hung_at = time.monotonic()
            return no_answer(self._asking.place, self._patience_s)
        return ""

    def __exit__(self, *_: object) -> None:
        self.forget()

    def forget(self) -> None:
        """Stop waiting for the answer to the latest question."""
        if self._asking:
            self._asking.close()
        self._asking = None
