"""Saying how long a census will take, and how it is getting on."""

import contextlib
import os
import time
from dataclasses import dataclass
from pathlib import Path

from burstlab.base.errors import Say
from burstlab.base.units import format_duration, format_seconds
from burstlab.ledger.kept import DamagedFile
from burstlab.machine.filesystems.hung import GLANCE_S, Hung, unless_hung
from burstlab.topics.census.kept import kept_files
from burstlab.topics.census.pace import Governor
from burstlab.topics.census.record import load
from burstlab.topics.census.roots import Root, shown

_ENTRIES = ("files", "directories", "symlinks", "others", "extra_links")
_CENSUSES_TRIED = 10
_FIRST_NOTE_S, _LONGEST_GAP_S = 30.0, 900.0
_SLOW_FOR_S = 2.0


@dataclass(frozen=True)
class Forecast:
    entries: int = 0
    """0 if unknown."""
    is_limit: bool = False
    """Whether that is the whole file system's, of which the roots may be a small part."""

    def time_left(self, done: int, rate: float) -> str:
        if self.entries <= done or not rate:
            return f"a million entries take {format_duration(1e6 / rate)}" if rate else ""
        seconds = format_duration(max((self.entries - done) / rate, 1))
        if self.is_limit:
            return f"up to {seconds} to go, if it is all of the file system's {self.entries:,}"
        return f"about {seconds} to go, by the last census's {self.entries:,}"


def _inodes_in_use(roots: list[Root]) -> int:
    by_device = {root.identity[0]: os.statvfs(root.path) for root in roots}
    used = [status.f_files - status.f_ffree for status in by_device.values()]
    return sum(used) if min(used) > 0 else 0


def forecast(study: Path, roots: list[Root]) -> Forecast:
    whole = [name for name in kept_files(study) if ".whole." in name]
    for name in whole[::-1][:_CENSUSES_TRIED]:
        with contextlib.suppress(DamagedFile):
            if set((census := load(study / name)).roots) == {shown(root.path) for root in roots}:
                return Forecast(sum(census.whole.counts[kind] for kind in _ENTRIES))
    with contextlib.suppress(Hung, OSError):
        paths = [root.as_path for root in roots]
        return Forecast(unless_hung(paths, lambda: _inodes_in_use(roots), GLANCE_S), True)
    return Forecast()


class Commentary:
    """Notes on a walk's progress, ever more seldom, and on its backing off and recovering."""

    def __init__(self, expected: Forecast, done: int, governor: Governor, say: Say) -> None:
        self._expected, self._governor, self._say = expected, governor, say
        self._done, self._gap_s = done, _FIRST_NOTE_S
        self._noted_at = self._as_told_at = time.monotonic()
        self._told_slow, self._settling_s = False, _SLOW_FOR_S

    def update(self, done: int) -> None:
        now, governor = time.monotonic(), self._governor
        if governor.is_holding_back == self._told_slow:
            self._as_told_at = now
        elif now - self._as_told_at > self._settling_s:
            self._told_slow = governor.is_holding_back
            self._settling_s = min(2 * self._settling_s, _LONGEST_GAP_S)
            self._say(
                f"the server is slow ({format_seconds(governor.latency_s)} a request), so the "
                f"census backs off to {governor.rate:,.0f} entries a second (see --no-back-off)"
                if self._told_slow
                else "the server has recovered, and the census speeds up again"
            )
        if now - self._noted_at > self._gap_s:
            rate = (done - self._done) / (now - self._noted_at)
            so_far = f"{done:,} entries so far, now {rate:,.0f} a second"
            self._say("; ".join(filter(None, [so_far, self._expected.time_left(done, rate)])))
            self._done, self._noted_at = done, now
            self._gap_s = min(2 * self._gap_s, _LONGEST_GAP_S)
