"""Sizes, times, shares and lists, as people write and read them."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from decimal import Decimal

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30

DAY_S = 86400
_PREFIXES = "KMGTP"
_SIZE = re.compile(rf"(\d+(?:\.\d+)?)\s*(?:([{_PREFIXES}])(?:i?B|i)?|B)?", re.IGNORECASE)
_SECONDS = {"s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": DAY_S}
_DURATION_PART = re.compile(r"(\d+(?:\.\d+)?)\s*(sec|min|[smhd])\s*", re.IGNORECASE)
_CLOCK = re.compile(r"(?:(\d+)-)?(\d+):([0-5]\d):([0-5]\d)")


def parse_size(text: str) -> int:
    """Bytes in `text`. Every unit is a power of 1,024, as in `lfs` and IOR: 64M = 64MB = 64MiB."""
    match = _SIZE.fullmatch(text.strip())
    if not match:
        raise ValueError(f"{text!r} is not a size; write it like 64MiB, 1.5G or 4096")
    power = _PREFIXES.index(match[2].upper()) + 1 if match[2] else 0
    size = Decimal(match[1]) * 1024**power
    if not power and size != int(size):
        raise ValueError(f"{text!r} is not a whole number of bytes; add a unit such as MiB")
    return int(size)


def rate_unit(unit: str) -> int:
    """Return the bytes of a unit such as `GB/s`, `gib` or `B`. It is decimal unless it has an i."""
    if not (match := re.fullmatch(rf"(?:([{_PREFIXES}])(I?))?B(?:/S)?", unit.strip().upper())):
        raise ValueError(f"{unit!r} is not a unit of bandwidth; write it like MiB/s or GB/s")
    power = _PREFIXES.index(match[1]) + 1 if match[1] else 0
    return int((1024 if match[2] else 1000) ** power)


def parse_duration(text: str) -> float:
    """Seconds in `90s`, `1h30m` or `[D-]HH:MM:SS`. Schedulers disagree on a bare number."""
    text = text.strip()
    if text == "0":
        return 0
    if clock := _CLOCK.fullmatch(text):
        days, hours, minutes, seconds = (int(part or 0) for part in clock.groups())
        return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    if not text or _DURATION_PART.sub("", text):
        raise ValueError(f"{text!r} is not a duration; write it like 90s, 30m, 2h or 01:30:00")
    return sum(float(n) * _SECONDS[unit.lower()] for n, unit in _DURATION_PART.findall(text))


def size_unit(size: float) -> tuple[int, str]:
    """The largest binary unit that `size` has one of: its bytes, and its name."""
    power = sum(bool(size >= 1024**n) for n in range(1, len(_PREFIXES) + 1))
    return 1024**power, f"{_PREFIXES[power - 1]}iB" if power else "B"


def format_size(size: float) -> str:
    """`size` to three or four digits, in binary units."""
    unit_bytes, unit = size_unit(size)
    size /= unit_bytes
    return f"{size:.0f} {unit}" if size >= 100 else f"{size:.3g} {unit}"


def format_rate(bytes_per_s: float) -> str:
    return f"{format_size(bytes_per_s)}/s"


def format_duration(seconds: float) -> str:
    for limit, length, unit in ((120, 1, "s"), (7200, 60, "min"), (172800, 3600, "h")):
        if seconds < limit:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds / DAY_S:.1f} days"


def format_seconds(seconds: float) -> str:
    """Format a time to three digits, however short."""
    if 0 < seconds < 0.9995:
        return f"{1000 * seconds:.3g} ms"
    return f"{seconds:.3g} s" if seconds < 999 else format_duration(seconds)


def format_time(epoch_s: float) -> str:
    return datetime.fromtimestamp(epoch_s, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def format_date(epoch_s: float) -> str:
    return format_time(epoch_s)[:10]


def to_the_minute(iso_time: str) -> str:
    """Shorten a time to such as `2026-03-01 14:05`."""
    return iso_time[:16].replace("T", " ")


def counted(number: int, noun: str) -> str:
    """Return such as `1 job` or `2 jobs`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some_of(names: Sequence[str], most: int = 8) -> str:
    """Join names as in `a, b and 3 more`."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def listed(parts: Sequence[str]) -> str:
    """Join parts as in `a, b and c`."""
    return " and ".join(filter(None, (", ".join(parts[:-1]), *parts[-1:])))


def percent(fraction: float, sign: str = "") -> str:
    digits = 1 if abs(fraction) < 0.095 else 0
    return f"{100 * fraction:{sign},.{digits}f} %"


def capitalised(text: str) -> str:
    """Capitalise the first letter. Unlike `str.capitalize`, leave names in the rest alone."""
    return text[:1].upper() + text[1:]
