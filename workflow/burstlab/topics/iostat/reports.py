"""iostat's text and JSON as reports. Columns are found by name, and carry their unit in it."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from burstlab.base.errors import Say, UserError
from burstlab.base.units import GIB, KIB, MIB
from burstlab.topics.iostat.json_units import Evidence

HOW_TO_RECORD = "record with `S_TIME_FORMAT=ISO iostat -dkt 60`"
READ_RATE, WRITE_RATE, READ_TOTAL, WRITE_TOTAL = range(4)
TELLING_BYTES_PER_S = 1024
"""Below this, a rate has too few digits to divide by."""

_UNITS = {"sec": 512, "Blk": 512, "kB": KIB, "MB": MIB, "GB": GIB}
_UNIT = f"({'|'.join(_UNITS)})"
_HEADINGS = {
    READ_RATE: re.compile(rf"r{_UNIT}/s|{_UNIT}_read/s"),
    WRITE_RATE: re.compile(rf"w{_UNIT}/s|{_UNIT}_wrtn/s"),
    # Totals in MB are cut to whole numbers, and so say less than the rates do.
    READ_TOTAL: re.compile(r"(kB|Blk)_read"),
    WRITE_TOTAL: re.compile(r"(kB|Blk)_wrtn"),
}
_SUFFIXES = {letter: 1024**power for power, letter in enumerate("BkMGTP")}
_BANNER = re.compile(r"Linux \S+ \((.*?)\)\s")
_STAMP = re.compile(r"\d{10}$|\d{1,4}(?:([-/.]) ?\d\d?\1|[年년] ?\d\d?\D) ?\d+\D+\d+\D+\d\d\D+\d\d")
_JSON_PART = re.compile(r'"nodename":\s*("(?:[^"\\\n]|\\.)*")|\{\s*"(?:timestamp|avg-cpu|disk)"')
_KERNEL = re.compile(r'[^{}]{0,100}"release":\s*"([^"\n]*)"')
_CLOCK = (
    r"^(?:\[[^\]\n]{0,30}\d:\d\d[^\]\n]{0,30}\] ?"
    r"|(?:[A-Z][a-z]{2} +\d\d? |\d{4}-\d\d-\d\d[ T])?\d\d:\d\d:\d\d\S{0,20}(?: |$))"
)
"""What a terminal's log, or `ts`, puts before each line."""
_AFTER_PREFIX = r"(?:Device:? +(?:tps|r/s|rrqm/s)|\s*\{\"disk_device)"
_DECIMAL_COMMA = re.compile(r'(": \d+),(?=\d)')
_DEVICE = ("Device", "Device:")


@dataclass(slots=True)
class Report:
    line: int
    stamp: str = ""
    devices: dict[str, list[float]] = field(default_factory=dict)
    """Bytes a second read and written, then bytes read and written; NaN where not given."""
    whole: bool = True

    @property
    def stated_s(self) -> float:
        """How long it covers, where it has both totals and rates; or else NaN."""
        rate = sum(values[READ_RATE] + values[WRITE_RATE] for values in self.devices.values())
        total = sum(values[READ_TOTAL] + values[WRITE_TOTAL] for values in self.devices.values())
        return total / rate if rate >= TELLING_BYTES_PER_S else math.nan


@dataclass
class Recording:
    """The output of one iostat command."""

    host: str
    """Empty if the file starts after the line that names it."""
    reports: list[Report] = field(default_factory=list)
    units: Evidence | None = None
    """Of JSON."""


@cache
def _columns(headings: tuple[str, ...]) -> list[tuple[int, int, int]]:
    """Return which value each known heading is, its place, and its unit in bytes."""
    return [
        (value, place, _UNITS[match[match.lastindex or 0]])
        for place, heading in enumerate(headings)
        for value, pattern in _HEADINGS.items()
        if (match := pattern.fullmatch(heading))
    ]


def _fill(report: Report, name: str, headings: tuple[str, ...], cells: Sequence[Any]) -> None:
    """Add a device's row to the report.  Raises ValueError for a cell that is no number."""
    values = report.devices.setdefault(name, [math.nan] * 4)
    for value, place, unit in _columns(headings):
        try:
            values[value] = float(cells[place]) * unit
        except ValueError:
            cell = cells[place].replace(",", ".")
            if cell[-1:] not in _SUFFIXES:
                values[value] = float(cell) * unit
            elif value in (READ_RATE, WRITE_RATE):  # With -h, whatever the heading says.
                values[value] = float(cell[:-1]) * _SUFFIXES[cell[-1]]


class _TextReader:
    def __init__(self) -> None:
        self.recordings = [Recording("")]
        self._headings: tuple[str, ...] = ()
        self._blocks: set[tuple[str, ...]] = set()
        """Those of this report: `--pretty` splits it into several."""
        self._report: Report | None = None
        self._name_first, self._stamp, self._wrapped = True, "", ""

    def read(self, number: int, line: str) -> None:
        words = line.split()
        if not words:
            return
        if words[0] in _DEVICE or words[-1] in _DEVICE:
            self._begin_block(number, words)
        elif "Linux " in line and (banner := _BANNER.search(line)):
            if banner.start() and self._report and self._headings:
                self._report.whole = False  # A killed iostat's last line runs into it.
            self.recordings.append(Recording(banner[1]))
            self._report, self._headings, self._stamp = None, (), ""
        elif words[0][0].isdigit() and len(words) < 8 and _STAMP.match(line.strip()):
            self._stamp, self._report, self._headings = line.strip(), None, ()
        elif words[0] in ("avg-cpu:", "Filesystem:"):
            self._headings = ()
        elif self._report and self._headings:
            self._row(self._report, words, line.endswith("\n"))

    def _begin_block(self, number: int, words: list[str]) -> None:
        self._name_first = words[0] in _DEVICE
        self._headings = tuple(words[1:] if self._name_first else words[:-1])
        if self._report is None or self._headings in self._blocks:
            self._report, self._blocks, self._stamp = Report(number, self._stamp), set(), ""
            self.recordings[-1].reports.append(self._report)
        self._blocks.add(self._headings)

    def _row(self, report: Report, words: list[str], ended: bool) -> None:
        if words[0] == "iostat:" or words[0][0] == "#":
            return
        if len(words) == 1 and not self._wrapped:  # Older versions give a long name its own line.
            self._wrapped = words[0]
            return
        if self._wrapped and len(words) == len(self._headings):
            words = [self._wrapped, *words]
        self._wrapped = ""
        name, cells = (words[0], words[1:]) if self._name_first else (words[-1], words[:-1])
        try:
            # Without its end, a line may have lost digits.
            if len(cells) != len(self._headings) or not ended:
                raise ValueError
            _fill(report, name, self._headings, cells)
        except ValueError:
            report.whole = False


def _doubt_last(reports: list[Report]) -> None:
    """Mark the last report as cut if it lacks devices: a kill may fall between two lines."""
    if len(reports) > 1:
        last, before = reports[-1].devices, reports[-2].devices
        steady = all(report.devices.keys() == before.keys() for report in reports[-6:-1])
        if steady and len(last) < len(before):
            reports[-1].whole = False


def _from_text(text: str) -> list[Recording]:
    reader = _TextReader()
    for number, line in enumerate(re.finditer(r".*\n|.+", text), 1):
        reader.read(number, line[0])
    if not text.endswith("\n\n"):
        _doubt_last(reader.recordings[-1].reports)
    for recording in reader.recordings[:-1]:
        _doubt_last(recording.reports)
    return reader.recordings


def _json_report(document: dict[str, Any], line: int, units: Evidence) -> Report:
    report = Report(line, str(document.get("timestamp", "")))
    try:
        for disk in document["disk"]:
            name = str(disk["disk_device"]).strip()
            _fill(report, name, tuple(disk), list(disk.values()))
            units.add(disk)
    except (KeyError, TypeError, ValueError, AttributeError):
        report.whole = False
    return report


def _from_json(text: str) -> list[Recording]:
    """Read the reports one by one: a killed iostat never closes its brackets."""
    recordings = [Recording("", units=(units := Evidence()))]
    decoder, place, line, counted = json.JSONDecoder(), 0, 1, 0
    while match := _JSON_PART.search(text, place):
        line, counted = line + text.count("\n", counted, match.start()), match.start()
        place = match.end()
        try:
            if match[1]:
                units = Evidence(kernel[1] if (kernel := _KERNEL.match(text, place)) else "")
                recordings.append(Recording(json.loads(match[1]).strip(), units=units))
                continue
            document, place = decoder.raw_decode(text, match.start())
            report = _json_report(document, line, units)
        except (ValueError, RecursionError):
            stamp = re.compile(r':\s*"([^"\n]*)"').match(text, match.end())
            report = Report(line, stamp[1] if stamp else "", whole=False)
        recordings[-1].reports.append(report)
    return recordings


def _has_rates(values: list[float]) -> bool:
    return values[READ_RATE] >= 0 and values[WRITE_RATE] >= 0


def read_recordings(path: Path, text: str, note: Say) -> list[Recording]:
    if re.search(_CLOCK + _AFTER_PREFIX, text[:100_000], re.MULTILINE):
        text = re.sub(_CLOCK, "", text, flags=re.MULTILINE)
    is_json = '"disk_device"' in text
    recordings = _from_json(_DECIMAL_COMMA.sub(r"\1.", text)) if is_json else _from_text(text)
    reports = [report for recording in recordings for report in recording.reports]
    if not any(report.devices for report in reports):
        if prefix := re.search(rf"^(\S.{{0,80}}?){_AFTER_PREFIX}", text[:100_000], re.MULTILINE):
            fix = "remove that from every line, and give each server's lines as a file"
            raise UserError(f"{path} has {prefix[1]!r} before iostat's own text; {fix}")
        raise UserError(f"{path} holds no device report of iostat; {HOW_TO_RECORD}")
    if not any(_has_rates(values) for report in reports for values in report.devices.values()):
        raise UserError(
            f"{path}, line {reports[0].line}: no columns give the bytes read and written apart "
            f"(-s leaves them out); {HOW_TO_RECORD}"
        )
    for report in reports:
        report.whole &= all(map(_has_rates, report.devices.values()))
    if broken := [report.line for report in reports if not report.whole]:
        more = f", and {len(broken) - 1:,} more" if len(broken) > 1 else ""
        note(f"{path}: left out the incomplete report at line {broken[0]}{more}")
    return [recording for recording in recordings if recording.reports]
