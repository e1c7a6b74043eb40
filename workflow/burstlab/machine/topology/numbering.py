"""The number in a target's name."""

import re
from collections.abc import Sequence

_OST = re.compile(r"(?:.*[-_])?OST([0-9a-f]{4})(?:_UUID)?", re.IGNORECASE)
_LAST_NUMBER = re.compile(r"(.*?)(\d{1,6})(\D*)")


def target_numbers(names: Sequence[str]) -> list[int] | None:
    """Return each name's number, or None unless the names differ in nothing else."""
    osts = [match[1] for name in names if (match := _OST.fullmatch(name))]
    if len(osts) == len(names):
        # Lustre counts in hex. Many names without one letter were made by counting in decimal.
        decimal = len(osts) > 16 and all(digits.isdigit() for digits in osts)
        numbers = [int(digits, 10 if decimal else 16) for digits in osts]
    else:
        parts = [match for name in names if (match := _LAST_NUMBER.fullmatch(name))]
        alike = len({(match[1], match[3]) for match in parts}) == 1
        numbers = [int(match[2]) for match in parts if alike]
    return numbers if len(set(numbers)) == len(names) else None


def in_order(names: Sequence[str]) -> list[str]:
    """Sort by number, or else with `disk2` before `disk10`."""
    if numbers := target_numbers(names):
        return [name for _, name in sorted(zip(numbers, names, strict=True))]
    return sorted(names, key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(12), name))
