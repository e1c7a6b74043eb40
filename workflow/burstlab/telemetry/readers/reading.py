"""A file that is being read, with what the user has said about its times."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from burstlab.base.errors import Say, UserError
from burstlab.telemetry.clock import LATEST_S, ZONE_FIX, from_wall_clock

_BEGIN = re.compile(r"^[ \t\ufeff]*BEGIN\b(.*)", re.MULTILINE)


@dataclass
class Reading:
    path: Path
    zone: str | None
    time: float | None
    """Of a capture that has none."""
    say: Say
    parts: Collection[str] = ()
    """Those that the study has, whose spelling a table's take."""
    used_zone: bool = False
    used_time: bool = False

    def error(self, text: str, place: int, problem: str) -> UserError:
        """Return an error about the line of `text` that has `place`."""
        line = text.count("\n", 0, place) + 1
        return UserError(f"{self.path}, line {line}: {problem}")

    def epoch(self, clock: pd.DatetimeIndex) -> NDArray[np.float64]:
        """Return wall-clock times, given in the order of their recording, as epoch seconds."""
        if not self.zone:
            raise UserError(f"{self.path} has wall-clock times and names no zone; {ZONE_FIX}")
        self.used_zone = True
        try:
            seconds = from_wall_clock(clock, self.zone)
        except ValueError as error:
            raise UserError(f"{self.path}: {error}; give the file's own --timezone") from None
        if (odd := (seconds < 0) | (seconds > LATEST_S)).any():
            raise UserError(f"{self.path} has a sample of {clock[odd][0]}; correct or remove it")
        if np.isnan(seconds).any():
            self.say(
                f"{self.path}: the hour around {clock[np.isnan(seconds)][0]} came twice and the "
                "file does not show which it has, so those samples are left out"
            )
        return seconds

    def captures(self, text: str) -> Iterator[tuple[float | None, int, int]]:
        """Yield the time, start and end of each stretch between `BEGIN <epoch>` lines."""
        time, start = None, 0
        for line in _BEGIN.finditer(text):
            if line.end() == len(text):  # The log is being written just now.
                break
            yield time, start, line.start()
            if not re.fullmatch(r"[1-4]\d{9}(\.\d+)?", line[1].strip()):
                problem = "BEGIN needs seconds since 1970, as `date +%s` prints them"
                raise self.error(text, line.start(), problem)
            time, start = float(line[1]), line.end()
        yield time, start, len(text)

    def dated(self, time: float | None) -> float:
        """Return a capture's own time, or else the user's."""
        if time is not None:
            return time
        if self.time is None:
            fix = "give --time, or put a line `BEGIN <seconds since 1970>` before it"
            raise UserError(f"{self.path} has a capture with no time; {fix}")
        self.used_time = True
        return self.time
