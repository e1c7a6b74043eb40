"""Wall-clock times as epoch seconds."""

from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from burstlab.base.errors import UserError
from burstlab.base.textfiles.dates import FIX
from burstlab.base.units import DAY_S

ZONE_FIX = "give --timezone, such as America/Los_Angeles or UTC, or set `analysis.timezone`"
EARLIEST_S, LATEST_S = 1e9, 5e9
"""Below these lie a date written as 20260301, and seconds since a boot."""


def _epoch(clock: pd.DatetimeIndex, zone: str, first_pass: bool) -> NDArray[np.float64]:
    local = clock.tz_localize(zone, np.full(len(clock), first_pass), "NaT")
    return np.array((local - pd.Timestamp(0, tz="UTC")).total_seconds(), float)


def from_wall_clock(clock: pd.DatetimeIndex, zone: str) -> NDArray[np.float64]:
    """Return times as epoch seconds. Their order of recording settles autumn's repeated hour.

    Where it does not, they are NaN. Raises ValueError for a time that spring skips.
    """
    passes = _epoch(clock, zone, True), _epoch(clock, zone, False)
    seconds, later = np.minimum(*passes), np.maximum(*passes)
    if np.isnan(seconds).any():
        raise ValueError(f"there was no {clock[np.isnan(seconds)][0]} in {zone}")
    repeated = np.flatnonzero(seconds != later)
    apart = (np.diff(repeated) > 1) | (np.abs(np.diff(seconds[repeated])) > DAY_S)
    for run in np.split(repeated, np.flatnonzero(apart) + 1) if len(repeated) else ():
        steps = np.diff(seconds[run])
        # Hourly samples show the change as one time twice.
        back = np.flatnonzero(steps < 0 if steps.any() else steps == 0)
        opens, closes = run[0] == 0, run[-1] == len(seconds) - 1
        if len(back) == 1:
            seconds[run[back[0] + 1 :]] = later[run[back[0] + 1 :]]
        elif len(back) or opens == closes:
            seconds[run] = np.nan
        elif opens:
            seconds[run] = later[run]
    return seconds


def parse_moment(option: str, text: str, zone: str | None) -> float:
    """Return a time on the command line as epoch seconds."""
    try:
        seconds = float(text)
    except ValueError:
        seconds = _from_iso(option, text, zone)
    if not EARLIEST_S <= seconds < LATEST_S:
        raise UserError(f"{option}: {text!r} is not a time; {FIX}")
    return seconds


def _from_iso(option: str, text: str, zone: str | None) -> float:
    try:
        moment = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        return np.nan
    if moment.tzinfo:
        return moment.timestamp()
    if not zone:
        raise UserError(f"{option}: {text} names no zone; {ZONE_FIX}")
    moment = moment.replace(tzinfo=ZoneInfo(zone))
    if moment.utcoffset() != moment.replace(fold=1).utcoffset():
        fix = f"add the offset from UTC, as in {moment.isoformat()}"
        raise UserError(f"{option}: the clocks of {zone} changed around {text}; {fix}")
    return moment.timestamp()
