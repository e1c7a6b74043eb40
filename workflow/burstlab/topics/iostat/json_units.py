"""The JSON of sysstat 12.1.2 to 12.2.0 has sectors under its keys for kB and MB, and no version."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from burstlab.base.units import KIB, MIB

SECTOR_BYTES = 512
_FIRST, _LAST = (12, 1, 2), (12, 2, 0)
_KEYS = {"kB_dscd/s": KIB, "dkB/s": KIB, "MB_dscd/s": MIB, "dMB/s": MIB}
"""Discards came with the first of those versions."""
_LARGEST_REQUEST_MB = 256
_FEWEST_TOTALS, _IMPOSSIBLE = 3, 1e12
_LAST_KERNEL = (5, 15)
"""Of Ubuntu 20.04, which has 12.2.0. No Red Hat release has one of those versions."""


def has_sectors(version: str) -> bool:
    """Raises ValueError unless `version` is like 12.2.0."""
    if not (match := re.fullmatch(r"(\d{1,3})\.(\d{1,3})\.(\d{1,3})(?:[-.+].*)?", version)):
        raise ValueError(f"{version!r} is no version; write it like 12.2.0, as `iostat -V` does")
    return _FIRST <= tuple(map(int, match.groups())) <= _LAST


@dataclass
class Evidence:
    """What one recording shows of the unit of its numbers."""

    kernel: str = ""
    unit_bytes: int = 0
    """As its keys have it; 0 if it cannot be of those versions."""
    _moved: float = 0
    _requests: float = 0
    _by_sizes_kb: float = 0
    _remainders: Counter[int] = field(default_factory=Counter)

    def add(self, disk: Mapping[str, Any]) -> None:
        if "f/s" in disk or not (keys := _KEYS.keys() & disk.keys()):  # Flushes came later.
            return
        self.unit_bytes = _KEYS[keys.pop()]
        unit = "kB" if self.unit_bytes == KIB else "MB"

        def number(key: str) -> float:  # A counter that wrapped would outweigh all others.
            return value if 0 <= (value := float(disk.get(key, 0))) < _IMPOSSIBLE else 0

        for way, word in (("r", "read"), ("w", "wrtn")):
            self._moved += number(f"{way}{unit}/s") + number(f"{unit}_{word}/s")
            self._by_sizes_kb += number(f"{way}/s") * number(f"{way}areq-sz")
            if total := int(number(f"kB_{word}")):
                self._remainders[total % 16] += 1
        self._requests += number("tps")

    def _by_totals(self) -> bool | None:
        """Most I/O is in pages of 4 kB, or 8 sectors. So half of the totals in kB are odd numbers
        of fours, and half of those in sectors odd numbers of eights."""
        fours = self._remainders[4] + self._remainders[12]
        uneven = sum(count for rest, count in self._remainders.items() if rest % 4)
        if fours >= max(uneven, _FEWEST_TOTALS):
            return False
        # Larger blocks look the same.
        return None if self._remainders[8] >= max(4 * fours, _FEWEST_TOTALS) else self._by_kernel()

    def _by_kernel(self) -> bool | None:
        version = tuple(map(int, re.findall(r"\d{1,3}", self.kernel)[:2]))
        return False if version > _LAST_KERNEL or ".el" in self.kernel else None

    def in_sectors(self) -> bool | None:
        """Whether the numbers are sectors, or None if the recording does not tell."""
        if not (self.unit_bytes and self._moved):
            return False
        if self._by_sizes_kb:  # With -x, the requests' sizes are in kB in every version.
            return self._moved / self._by_sizes_kb > 1.5
        if self.unit_bytes == KIB:
            return self._by_totals()
        if self._moved > _LARGEST_REQUEST_MB * self._requests > 0:
            return True
        return False if self._moved < self._requests else self._by_kernel()
