"""The times that `iostat -t` prints, in any locale's order, as epoch seconds."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from burstlab.base.errors import UserError
from burstlab.telemetry.clock import from_wall_clock
from burstlab.topics.iostat.reports import Recording, Report

ORDERS = ("mdy", "dmy", "ymd")
_FIELDS = re.compile(r"\D*(\d+)(\D+)(\d+)\D+(\d+)\D+(\d+)\D+(\d\d)\D+(\d\d)(.*)")
_OFFSET = re.compile(r"([+-])(\d\d):?(\d\d)$|(?:Z|UTC|GMT)$")
_AFTERNOON = re.compile(r"p\.? ?m\b|오후|下午|午後", re.IGNORECASE)
_MORNING = re.compile(r"a\.? ?m\b|오전|上午|午前", re.IGNORECASE)
_EPOCH = datetime(1970, 1, 1)


def _clock(stamp: str, order: str) -> datetime | None:
    """Return the time in that order, or None. A year in full at the front needs no order."""
    if not (match := _FIELDS.fullmatch(stamp)):
        return None
    first, _, second, third, *time, _ = match.groups()
    date = dict(zip("ymd" if len(first) == 4 else order, (first, second, third), strict=True))
    year, (hour, minute, sec) = int(date["y"]), map(int, time)
    if (afternoon := bool(_AFTERNOON.search(stamp))) or _MORNING.search(stamp):
        hour = hour % 12 + 12 * afternoon
    year += 2000 if year < 100 else 0
    try:
        clock = datetime(year, int(date["m"]), int(date["d"]), hour, minute, sec)
    except (ValueError, OverflowError):
        return None
    return clock if 1970 < clock.year < 2200 else None


def _is_epoch(stamp: str) -> bool:
    return bool(re.fullmatch(r"[0-9]{10}", stamp))


def _offset_s(stamp: str) -> int | None:
    if not (match := _OFFSET.search(stamp)):
        return None
    return int(f"{match[1]}1") * (int(match[2]) * 3600 + int(match[3]) * 60) if match[1] else 0


def names_zone(stamp: str) -> bool:
    return _is_epoch(stamp) or _offset_s(stamp) is not None


def _runs_on(recordings: Sequence[Recording], order: str) -> bool:
    """Whether each change of date leads to the next day, in that order."""
    pairs = (pair for recording in recordings for pair in pairwise(recording.reports))
    changes = ((one.stamp, other.stamp) for one, other in pairs if one.stamp[:8] != other.stamp[:8])
    clocks = [(_clock(one, order), _clock(other, order)) for one, other in changes]
    return all(abs(other - one) <= timedelta(days=1) for one, other in clocks if one and other)


def date_order(path: Path, recordings: Sequence[Recording], given: str | None) -> str:
    """Return the one order in which all dates exist, and in which midnight leads to the next
    day."""
    stamped = (report for each in recordings for report in each.reports if report.stamp)
    days = list(
        {report.stamp[:10]: report for report in stamped if not _is_epoch(report.stamp)}.values()
    )
    if not days:
        return ORDERS[0]
    parts = _FIELDS.fullmatch(days[0].stamp)
    usual = {"/": ["mdy", "dmy"], ".": ["dmy"]}.get(parts[2][0] if parts else "", ["dmy", "ymd"])
    orders = [given] if given else usual
    possible = [order for order in orders if all(_clock(day.stamp, order) for day in days)]
    if not possible:
        bad = next(day for day in days if not _clock(day.stamp, orders[0]))
        raise UserError(
            f"{path}, line {bad.line}: {bad.stamp!r} is no time in the order {orders[0]}; give "
            f"--date-order ({', '.join(ORDERS)})"
        )
    possible = [order for order in possible if _runs_on(recordings, order)] or possible
    for day in days:
        readings = sorted({f"{_clock(day.stamp, order):%Y-%m-%d}" for order in possible})
        if len(readings) > 1:
            raise UserError(
                f"{path}, line {day.line}: {day.stamp!r} may be {' or '.join(readings)}; give "
                f"--date-order {' or '.join(possible)}"
            )
    return possible[0]


def epoch_times(
    path: Path, reports: Sequence[Report], order: str, zone: str
) -> NDArray[np.float64]:
    """Return epoch seconds: NaN without a time, or where autumn's repeated hour is unclear."""
    times = np.full(len(reports), np.nan)
    local: dict[int, datetime] = {}
    for place, report in enumerate(reports):
        if _is_epoch(report.stamp):
            times[place] = int(report.stamp)
        elif clock := _clock(report.stamp, order):
            if (offset := _offset_s(report.stamp)) is None:
                local[place] = clock
            else:
                times[place] = (clock - _EPOCH).total_seconds() - offset
    if local:
        try:
            times[list(local)] = from_wall_clock(pd.DatetimeIndex(list(local.values())), zone)
        except ValueError as error:
            raise UserError(f"{path}: {error}; give the servers' zone with --timezone") from None
    return times
