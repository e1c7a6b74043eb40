"""A workload's setting as text, `key=value;key=value`, with values as the config may have them."""

from collections.abc import Iterable, Mapping
from typing import Any

from burstlab.base.units import parse_duration, parse_size


def size_text(size: int) -> str:
    """Return the size exactly, in the largest unit that divides it."""
    power = max(n for n in range(6) if size % 1024**n == 0) if size else 0
    return f"{size // 1024**power}{' KMGTP'[power]}iB" if power else str(size)


def value_text(key: str, value: object) -> str:
    if key.endswith("_size") and isinstance(value, int):
        return size_text(value)
    if isinstance(value, float):
        return f"{value:.10g}" + ("s" if key == "duration" else "")
    return str(value).lower() if isinstance(value, bool) else str(value)


def plain_value(key: str, written: str) -> str:
    """Return one spelling for all that mean the same, as 1M and 1MiB do."""
    try:
        if key.endswith(("_size", "_bytes")):
            return size_text(parse_size(written))
        return value_text(key, float(parse_duration(written) if key == "duration" else written))
    except ValueError:
        return written


def parts_of(setting: str) -> dict[str, str]:
    parts = (part.partition("=") for part in setting.split(";") if part.strip())
    return {key.strip(): value.strip() for key, _, value in parts}


def is_about(criterion: Mapping[str, Any], workload: str, operation: str, setting: str) -> bool:
    """Whether a criterion of `acceptance` applies to this result."""
    parts = {key: plain_value(key, value) for key, value in parts_of(setting).items()}
    named = criterion["workload"] in (None, workload) and criterion["operation"] in (
        None,
        operation,
    )
    return named and bool(criterion["setting"].items() <= parts.items())


def short_names(settings: Iterable[str]) -> dict[str, str]:
    """Name each setting by only what tells it from the others."""
    parts = {setting: parts_of(setting) for setting in settings}
    every = [set(own.items()) for own in parts.values()]
    common = set.intersection(*every) if every else set()
    return {
        setting: ", ".join(
            f"{key}={value}" for key, value in own.items() if (key, value) not in common
        )
        for setting, own in parts.items()
    }
