"""Units of bandwidth, as other people's results spell them."""

import re

from burstlab.base.units import rate_unit

_UNIT = re.compile(r"([kmgtp]i?)?(?:b|bytes?)(?:/|_per_|_|p)s(?:ec|econd)?", re.IGNORECASE)
_OF_BITS = re.compile(r"[KMGTP]i?b(?!yte)|.?i?bps")


def bytes_per_s_in(unit: str) -> int | None:
    """Return the bytes a second in such as `MiB/s` or `gb_per_s`. None for bits, as in `Gb/s`."""
    match = _UNIT.fullmatch(unit.replace(" ", ""))
    return rate_unit(f"{match[1] or ''}B") if match and not _OF_BITS.match(unit) else None
