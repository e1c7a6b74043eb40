"""A workload's setting as text, `key=value;key=value`, with values as the config may have them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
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


def _joined(parts: Iterable[tuple[str, str]]) -> str:
    return ", ".join(map("=".join, parts))


def _common(settings: Sequence[str]) -> list[tuple[str, str]]:
    every = [parts_of(setting).items() for setting in settings]
    return [part for first in every[:1] for part in first if all(part in own for own in every)]


def common_name(settings: Iterable[str]) -> str:
    """Name what all the settings share."""
    return _joined(_common(list(settings)))


def difference(setting: str, known: Collection[tuple[str, str]]) -> str:
    """Name the parts that are not `known`. A DAOS pool keeps its `api`, by which it is given a
    pseudonym."""
    parts = parts_of(setting)
    keys = {key for key, value in parts.items() if (key, value) not in known}
    if "pool" in keys and parts.get("api", "").lower() in ("dfs", "daos"):
        keys.add("api")
    return _joined(part for part in parts.items() if part[0] in keys)


def short_names(settings: Iterable[str]) -> dict[str, str]:
    """Name each setting by only what tells it from the others."""
    common = _common(every := list(settings))
    return {own: difference(own, common) for own in every}
