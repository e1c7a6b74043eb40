"""`lfs df`: how full each OST is."""

import re

import pandas as pd

from burstlab.base.errors import UserError
from burstlab.base.units import parse_size
from burstlab.machine.filesystems.lustre.names import ost_index, ost_name
from burstlab.telemetry.readers.reading import Reading
from burstlab.telemetry.series import Series, make_series

SOURCE = "lfs df"
MARK = re.compile(r"\[OST:\d+\]")
_LINE = re.compile(
    r"^[ \t]*(?:UUID[ \t]+(?P<unit>\S+)"
    r"|(?P<target>(?P<filesystem>\S+)-OST[0-9a-f]{4})(?:_UUID)?[ \t]+(?P<total>\S+)[ \t]+"
    r"(?P<used>\S+)[ \t]+\S+[ \t]+\S+[ \t]+(?P<mount>.*)\[OST:\d+\])",
    re.MULTILINE,
)


def _fullness(reading: Reading, row: re.Match[str]) -> float | None:
    """Return used over total. `Use%` leaves out the reserved space, and is rounded up."""
    try:
        used, total = (parse_size(row[column].replace(",", ".")) for column in ("used", "total"))
    except ValueError as error:
        raise reading.error(row.string, row.start(), str(error)) from None
    if used > total:
        raise reading.error(row.string, row.start(), "more is used than there is; correct the row")
    return used / total if total else None


def read(reading: Reading, text: str) -> list[Series]:
    rows, inodes = [], False
    for time, start, end in reading.captures(text):
        seen: dict[tuple[str, str], re.Match[str]] = {}
        for row in _LINE.finditer(text, start, end):
            if row["unit"]:
                inodes = row["unit"] == "Inodes"
            elif not inodes:
                if seen.setdefault((row["target"], row["mount"]), row) is not row:
                    problem = "a second capture begins; put `BEGIN <seconds since 1970>` before it"
                    raise reading.error(text, row.start(), problem)
                target, fullness = ost_name(ost_index(row["target"])), _fullness(reading, row)
                names = row["filesystem"], row["mount"]
                rows.append((*names, reading.dated(time), target, fullness))
    if inodes and not rows:
        raise UserError(f"{reading.path} counts inodes; record `lfs df` without -i")
    frame = pd.DataFrame(rows, columns=["filesystem", "mount", "time", "part", "fullness"])
    series = []
    for name, own in frame.groupby("filesystem"):
        series += make_series(SOURCE, "fullness", "state", own, name, own["mount"].iloc[0])
    return series
