"""Reading what IOR prints or saves: its text, its JSON, its summary CSV and its per-rank CSV."""

import contextlib
import errno
import os
import re
from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from burstlab.base.errors import UserError
from burstlab.base.textfiles import numerals
from burstlab.base.textfiles.header import SEPARATORS, TOTAL, split
from burstlab.base.textfiles.table import parse_table
from burstlab.base.units import KIB, MIB
from burstlab.bursts.importing import ior_setting
from burstlab.bursts.importing.logs import without_labels
from burstlab.bursts.importing.stripe_listings import listed_layouts

_JSON_FIELD = re.compile(r'"([^"\n]+)"\s*:\s*(?:"((?:[^"\\\n]|\\.)*)"|([-+\w.]+)(?=\s*[,}\n]))')
_TEXT_FIELD = re.compile(r"\s*([A-Za-z][\w /()-]{0,80}?)\s*[:=]\s*(.*)")
_RESULT_KEYS = {
    **{"bw(mib/s)": "bwmib", "block(kib)": "blockkib", "xfer(kib)": "xferkib", "iops": "iops"},
    **{"wr/rd(s)": "wrrdtime", "total(s)": "totaltime"},
}
_DIRECTIONS = ("write", "read")
_NEEDED = ("bwmib", "blockkib", "xferkib", "wrrdtime", "totaltime")
_FAILURE = re.compile(
    r"(?:^|ior )(?:WARNING|ERROR): (?:fsync|close|write|read|open(?:64)?)\(.*failed"
)
_WRONG_DATA = re.compile(r"WARNING: incorrect data on (write|read)", re.IGNORECASE)
FSYNC_DROPPED = re.compile(r"WARNING: fsync\(\) (?:not supported|only available)")
_BANNER = re.compile(r"^\s*IOR-(\S+):|IOR-(\d\S{0,40}): MPI Coordinated")
_CLOCK = re.compile(r"[A-Z][a-z]{2} [A-Z][a-z]{2} +\d+ [\d:]{8} \d{4}")
_OF_ONE_TEST = (
    *("dryrun", "stonewallingtime", "stonewallingwearout"),
    *(key for keys in ior_setting.LAYOUT.values() for key in keys),
)
"""What is printed only if it is set, so that a script's next test must not inherit it."""
_MOVED = re.compile(r"actual aggregate bytes moved\s*=\s*(\d+)")
_GARBLED = "this result is cut short or garbled"
_RANK_COLUMNS = ("access", "rank", "runtime", "throughput")


@dataclass
class Result:
    """One write or read of one iteration."""

    line: int
    direction: str
    options: dict[str, str]
    """All that IOR had said of its test by then, in lower case."""
    numbers: dict[str, float] = field(default_factory=dict)
    moved_bytes: int = 0
    """Where IOR says that it differs from the plan."""
    failure: str = ""
    began: str = ""
    """As a verbose IOR printed it."""
    removal_s: float = 0
    """What removing the files took after it."""
    is_mean: bool = False
    """Whether it stands for all iterations, with opening and closing."""

    @property
    def errno(self) -> int:
        return next((code for code in errno.errorcode if os.strerror(code) in self.failure), 0)


@dataclass(frozen=True)
class RankTimes:
    """One write or read in a per-rank file."""

    line: int
    direction: str
    seconds: list[float]
    mean_bytes: int
    """IOR gives every rank the mean, whatever it moved."""


class _Reader:
    """Goes by lines, so that stray ones and a missing end do no harm."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.invocations: list[list[Result]] = [[]]
        self.options: dict[str, str] = {}
        self.header: list[str] = []
        self.separator = " "
        self.failure: tuple[int, str] = (0, "")
        self.moved_bytes = 0
        self.open: Result | None = None
        self.began: str | None = None
        self.fsync_dropped = self.dropped_for_next = self.test_has_rows = self.in_means = False
        self.banners: list[int] = []

    def _add(self, line: int, direction: str) -> Result:
        result = Result(line, direction, dict(self.options), {}, self.moved_bytes, self.failure[1])
        result.began = self.began or ""
        if self.fsync_dropped:
            result.options["fsync dropped"] = ""
        self.invocations[-1].append(result)
        self.failure, self.moved_bytes, self.began, self.dropped_for_next = (0, ""), 0, None, False
        return result

    def end_invocation(self) -> None:
        """Close one start of IOR. A failure with no result after it is what ended it."""
        if self.failure[1] and "finished" in self.options:
            # Its errors were appended to its output, so any of its writes may be the one.
            for result in self.invocations[-1]:
                if result.direction == "write" and not result.failure:
                    result.failure = self.failure[1]
            self.failure = (0, "")
        elif self.failure[1]:
            line, message = self.failure
            self._add(line, "read" if "read" in message.lower()[:20] else "write")
        if self.invocations[-1]:
            self.invocations.append([])
        self.options, self.header, self.open = {}, [], None
        self.moved_bytes, self.began, self.test_has_rows, self.in_means = 0, None, False, False
        self.fsync_dropped = self.dropped_for_next  # The warning may come before the banner.

    def _set(self, key: str, value: str) -> None:
        if re.fullmatch(r"test \d+ started", key):
            self.options["starttime"] = value
        if key in ("testid", "summary"):
            self.test_has_rows = self.in_means = False
            for name in _OF_ONE_TEST:
                self.options.pop(name, None)
        if key.startswith("commencing"):
            self.began = value
        self.options["began" if key == "run began" else key] = value

    def _removal(self, seconds: str) -> None:
        for result in self.invocations[-1][-1:]:
            result.removal_s = float(np.nan_to_num(numerals.clear_number(seconds)).clip(0, 1e5))

    def _wrong_data(self, line: int, text: str, direction: str) -> None:
        """Since version 3.1 a read is checked as it runs. Other checks follow their result."""
        earlier = (own for own in reversed(self.invocations[-1]) if own.direction == direction)
        is_late = direction == "write" or ior_setting.is_older(self.options, 3, 1)
        if is_late and (result := next(earlier, None)):
            result.failure = result.failure or text
        elif not self.failure[1]:
            self.failure = line, text

    def _json(self, line: int, key: str, value: str) -> None:
        if key == "version":
            self.end_invocation()
            self.banners.append(line)
        if key == "access" and value.strip().lower() in _DIRECTIONS:
            self.open = self._add(line, value.strip().lower())
        elif key == "access" and value.strip().lower() == "remove":
            self.open = None
        elif key == "totaltime" and not self.open:
            self._removal(value)
        elif key == "bwmib" and (not self.open or key in self.open.numbers):
            raise self._garbled(line)
        elif self.open and key in _RESULT_KEYS.values():
            with contextlib.suppress(ValueError):
                self.open.numbers[key] = float(value)
        else:
            self._set(key, value)

    def _garbled(self, line: int) -> UserError:
        return UserError(f"{self.path}, line {line}: {_GARBLED}; correct or remove it")

    def _number(self, cell: str, row: list[str]) -> float:
        if not re.fullmatch(numerals.UNCLEAR, cell):
            return numerals.clear_number(cell)
        decimal = numerals.decimal_mark(cell[-4], row, self.separator, lambda _: False)
        return numerals.read_number(cell, decimal) if decimal else np.nan

    def _is_row(self, cells: list[str]) -> bool:
        if self.separator == " ":  # Among whatever else a job printed.
            return cells[0] in _DIRECTIONS and bool(re.match(r"\d|$", "".join(cells[1:2])))
        numbers = sum(not np.isnan(numerals.clear_number(cell)) for cell in cells)
        access = "".join(cells[self.header.index("access") :][:1])
        is_total = any(re.fullmatch(TOTAL, cell) for cell in cells)
        return access in _DIRECTIONS or (numbers >= len(_NEEDED) and not is_total)

    def _row(self, line: int, cells: list[str]) -> None:
        cells = cells[:-1] if cells[-1] == "xxcel" else cells  # Version 2 ends its rows so.
        row = dict(zip(self.header, cells, strict=False))
        if len(cells) < len(self.header) or any(cells[len(self.header) :]):
            raise self._garbled(line)
        if row["access"] not in _DIRECTIONS:
            problem = f"`access` is {row['access'][:80]!r}; IOR writes write or read"
            raise UserError(f"{self.path}, line {line}: {problem}")
        result = self._add(line, row["access"])
        for name, key in _RESULT_KEYS.items():
            if not np.isnan(number := self._number(row.get(name, ""), cells)):
                result.numbers[key] = number
        self.test_has_rows = True
        if "total(s)" not in row and result.numbers.get("bwmib"):  # Before version 2.10.2.
            result.numbers["totaltime"] = self._planned_bytes() / MIB / result.numbers["bwmib"]
        if "numtasks" in row:
            tasks = row["numtasks"]
            is_marked = re.fullmatch(numerals.UNCLEAR, tasks) and not tasks.endswith("000")
            number = float(re.sub("[.,]", "", tasks)) if is_marked else self._number(tasks, cells)
            result.options["tasks"] = f"{number:.0f}"

    def _planned_bytes(self) -> int:
        options = ior_setting.said(self.options)
        block = self._size(options, "b", "blocksize") * ior_setting.tasks(options)
        whole = ior_setting.size_in(options.get("aggregate filesize", ""))
        return block * (ior_setting.segments(options) or round(whole / max(block, 1)))

    @staticmethod
    def _size(options: dict[str, str], flag: str, key: str) -> int:
        """Return a printed size, with the digits of the command line if the two agree."""
        asked, printed = (ior_setting.size_in(options.get(name, "")) for name in (flag, key))
        return asked if abs(asked - printed) <= 0.005 * printed else printed

    def _mean(self, line: int, cells: list[str]) -> None:
        """Take a row of version 2's summary, which is all that it prints unless it is verbose."""
        numbers = [numerals.read_number(cell, ".") for cell in cells[1:10]]
        if len(numbers) < 9 or not all(numbers[n] > 0 for n in (0, 1, 2, 8)):
            raise self._garbled(line)
        (most, least, mean), size = numbers[:3], self._planned_bytes()
        slowest, fastest = (size / MIB / max(numbers[8] + gap, 1e-9) for gap in (1e-5, -1e-5))
        if not (least <= mean <= most and 0.99 * least <= fastest and slowest <= 1.01 * most):
            raise UserError(
                f"{self.path}, line {line}: IOR {self.options['version']} printed only means, "
                "which do not fit the planned size, as after a stonewall; run it with -v"
            )
        result, options = self._add(line, cells[0]), ior_setting.said(self.options)
        result.is_mean, seconds = True, size / MIB / mean
        result.numbers = {"bwmib": mean, "wrrdtime": seconds, "totaltime": seconds}
        result.numbers["blockkib"] = self._size(options, "b", "blocksize") / KIB
        result.numbers["xferkib"] = self._size(options, "t", "xfersize") / KIB

    def _take_header(self, text: str) -> bool:
        for separator in SEPARATORS if "mib/s" in text.lower() else ():
            names = [re.sub(r"[\s_]", "", cell) for cell in split(text.lower(), separator)]
            if "access" in names and "bw(mib/s)" in names:
                self.header, self.separator = names, separator
                return True
        return False

    def read(self, line: int, text: str) -> None:
        # Another program's output may have come before a result on its line.
        if self.header and (inside := re.search(r"(?<=\s)(write|read)(\s+[\d.]+){8,}\s*$", text)):
            text = inside[0]
        cells = split(text.lower(), self.separator) or [""]
        if _FAILURE.search(text):
            self.failure = self.failure if self.failure[1] else (line, text.strip())
        elif wrong := _WRONG_DATA.search(text):
            self._wrong_data(line, text.strip(), wrong[1].lower())
        elif FSYNC_DROPPED.search(text):
            self.fsync_dropped = self.dropped_for_next = True
        elif moved := _MOVED.search(text):
            self.moved_bytes = int(moved[1])
        if fields := _JSON_FIELD.findall(text + "\n"):
            for key, quoted, bare in fields:
                self._json(line, key.lower(), quoted or bare)
        elif version := _BANNER.search(text):
            self.end_invocation()
            self.banners.append(line)
            self.options["version"] = version[1] or version[2]
        elif self._take_header(text):
            return
        elif text.lower().split()[:1] == ["operation"]:  # The summary's rows begin as results do.
            self.header, self.separator = [], " "
            self.in_means = ior_setting.is_older(self.options, 2, 99) and not self.test_has_rows
        elif self.header and self._is_row(cells):
            self._row(line, cells)
        elif self.in_means and self._is_row(cells):
            self._mean(line, cells)
        elif cells[0] == "remove" and len(cells) == len(self.header):
            self._removal(cells[-2])
        elif text.startswith("Commencing") and text.rstrip().endswith("test."):
            self.began = ""  # Version 2 has the time on the next line.
        elif self.began == "" and _CLOCK.fullmatch(text.strip()):
            self.began = text
        elif option := _TEXT_FIELD.fullmatch(text):
            self._set(option[1].lower(), option[2].strip())


def parse_results(path: Path, text: str) -> Iterator[list[Result]]:
    """Yield the results of each time that IOR was started. A file may hold several."""
    if 0 <= text.find('"Began"') < text.find('"Version"'):
        raise UserError(f"{path}: its keys were sorted or moved; give the JSON as IOR wrote it")
    reader, text = _Reader(path), without_labels(text)
    for number, line in enumerate(text.split("\n"), 1):
        reader.read(number, line)
    reader.end_invocation()
    if not reader.invocations[0]:
        raise UserError(f"{path} holds no result of IOR; give its text, JSON or CSV output, whole")
    layouts = listed_layouts(text, reader.banners)
    for results in filter(None, reader.invocations):
        layout = layouts[bisect(reader.banners, results[0].line)]
        for result in results:
            result.options |= layout
            numbers = np.array([result.numbers.get(key, np.nan) for key in _NEEDED])
            sound = (numbers >= 0).all() and (numbers[:3] > 0).all() and np.isfinite(numbers).all()
            sound = sound and numbers[3] <= 1.01 * numbers[4] + 1e-4  # A part of the total time.
            if not (sound or result.failure):
                raise UserError(f"{path}, line {result.line}: {_GARBLED}; remove it")
        yield results


def is_rank_file(text: str) -> bool:
    return "runtime-with-openclose" in text[:4096].lower()


def parse_rank_times(path: Path, text: str) -> list[RankTimes]:
    table = parse_table(path, text, _RANK_COLUMNS)
    direction = table.choice("access", {"write": "write", "read": "read"})
    rank = table.numbers("rank", whole=True)
    seconds, rate = table.numbers("runtime"), table.numbers("throughput")
    for column, values in (("runtime", seconds), ("throughput", rate)):
        table.refuse(~(values > 0), column, "it has to be a number above 0")
    phase = (rank == 0).cumsum()
    misplaced = rank != rank.groupby(phase).cumcount()
    table.refuse(misplaced, "rank", "IOR lists the ranks in order, from 0")
    moved = (seconds * rate).groupby(phase).median()
    return [
        RankTimes(lines[0], direction[lines[0]], seconds[lines].tolist(), round(moved[number]))
        for number, lines in phase.groupby(phase).groups.items()
    ]
