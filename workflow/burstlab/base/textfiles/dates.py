"""Dates and times as scripts and spreadsheets spell them, rewritten in ISO 8601."""

import re
from collections.abc import Iterable
from datetime import datetime
from zoneinfo import ZoneInfo

ISO = r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d)?)?"
FIX = "write it like 2026-03-01T14:05:00Z, or in seconds since 1970"
YEAR_1990 = 631e6
"""A smaller number is hardly seconds since 1970."""
ZONE_HOURS = {
    **{"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3},
    **{"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7},
    **{"JST": 9, "KST": 9, "AWST": 8, "AEST": 10, "AEDT": 11},
}
"""Not CST, IST or BST, each of which several countries use for different zones."""

_MONTHS = "JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER"
_MONTH_NUMBERS = {
    name[:length]: number for number, name in enumerate(_MONTHS.split(), 1) for length in (3, 4, 9)
}
_WEEKDAY = re.compile(r"^(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*\.?,? ")
_CLOCK = re.compile(
    r"(?:T|,? |[-_:])(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r"(?: ?(?P<half>[AP])\.?M\b\.?)?"
    r"(?: ?(?P<zone>[A-Z]{1,5}))?"
    r"(?: ?(?P<sign>[+-])(?P<hours>\d\d?)(?::?(?P<minutes>\d\d))?(?: [A-Z]{3,5})?)?"
    r"(?P<year> \d{4})?$",
    re.ASCII,
)
_BASIC = re.compile(r"^(\d{4})-?(\d\d)-?(\d\d)[T_ ](\d\d)(\d\d)(\d\d)?(?![\d:])")
_EITHER_WAY = re.compile(r"(\d\d?)([/-])(\d\d?)\2(\d{4})", re.ASCII)
_DAYS = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"(?P<year>\d{4})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)",
        r"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>\d{4})",
        r"(?P<day>\d\d?)\.?[-/ ](?P<month>[A-Z]+)\.?[-/ ](?P<year>\d{4})",
        r"(?P<month>[A-Z]+)\.? (?P<day>\d\d?),? (?P<year>\d{4})",
    )
]


def day_orders(texts: Iterable[str]) -> set[bool]:
    """Return whether the day comes first, as each date with a number above 12 shows it."""
    days = filter(None, map(_EITHER_WAY.search, texts))
    return {place == 1 for day in days for place in (1, 3) if int(day[place]) > 12}


def _day(text: str, day_first: bool | None) -> str:
    if either := _EITHER_WAY.fullmatch(text):
        first, second = int(either[1]), int(either[3])
        if day_first is None and first != second:
            raise ValueError(f"its column does not settle whether day or month comes first; {FIX}")
        day, month = (first, second) if day_first else (second, first)
        return f"{either[4]}-{month:02d}-{day:02d}"
    for match in filter(None, (pattern.fullmatch(text) for pattern in _DAYS)):
        name = match["month"]
        if month := int(name) if name.isdigit() else _MONTH_NUMBERS.get(name, 0):
            return f"{match['year']}-{month:02d}-{int(match['day']):02d}"
    if re.fullmatch(r"\d\d?[-/.]\w{1,3}[-/.]\d\d", text):
        raise ValueError(f"its year has to have four digits; {FIX}")
    raise ValueError(FIX)


def _offset(clock: re.Match[str]) -> str:
    zone = clock["zone"]
    if zone and (zone not in ZONE_HOURS or (clock["sign"] and ZONE_HOURS[zone])):
        raise ValueError(f"{zone} does not settle the zone; write its offset, such as -06:00")
    if clock["sign"]:
        return f"{clock['sign']}{int(clock['hours']):02d}:{clock['minutes'] or '00'}"
    return f"{ZONE_HOURS[zone]:+03d}:00" if zone else ""


def to_iso(text: str, day_first: bool | None) -> str:
    """Rewrite a time in ISO 8601, or raise ValueError with the fix. The day may not exist."""
    text = _WEEKDAY.sub("", " ".join(text.upper().split()))
    text = _BASIC.sub(lambda match: "{}-{}-{}T{}:{}:{}".format(*match.groups("00")), text)
    if not (clock := _CLOCK.search(text)):
        return _day(text, day_first)
    day, hour = _day(text[: clock.start()] + (clock["year"] or ""), day_first), int(clock["hour"])
    if clock["half"]:
        if not 1 <= hour <= 12:
            raise ValueError(FIX)
        hour = hour % 12 + 12 * (clock["half"] == "P")
    second = (clock["second"] or "00").replace(",", ".")
    return f"{day}T{hour:02d}:{clock['minute']}:{second}{_offset(clock)}"


def epoch_of(text: str, timezone: str) -> float | None:
    """Read a time in a program's log, which has the month before the day; None if it is none."""
    try:
        moment = datetime.fromisoformat(to_iso(text, day_first=False))
        return moment.replace(tzinfo=moment.tzinfo or ZoneInfo(timezone)).timestamp()
    except (ValueError, OverflowError):
        return None
