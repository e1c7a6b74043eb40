"""What mdtest prints, from version 1.9 on. A result is an operation's mean over the iterations."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from burstlab.base.digests import digest
from burstlab.base.errors import Say, UserError
from burstlab.base.textfiles import dates
from burstlab.bursts.importing.ior_setting import count
from burstlab.bursts.importing.logs import command_options, lasting_folder, without_labels
from burstlab.topics.tools.result import Result

_OPERATIONS = {
    **{"file creation": "create", "file stat": "stat", "file read": "open"},
    **{"file removal": "delete", "directory creation": "mkdir", "directory stat": "dirstat"},
    **{"directory rename": "dirrename", "directory removal": "rmdir"},
}
"""Not the tree's creation and removal, which only one rank times."""
_LOOKUPS = {"stat": 1, "dirstat": 1, "open": 2}
"""How many times the ranks have shifted by then."""
_FLAGS = "BCTErUDFgkLPRSctuvXyYZ"
_VALUES = {"n": "items", "I": "items_per_directory", "z": "depth", "b": "branches"}
_VALUES |= {"w": "write_bytes", "e": "read_bytes", "N": "shift", "W": "stonewall_s"}
_SWITCHES = {"S": "shared_file", "c": "collective", "k": "mknod", "R": "random", "L": "leaves_only"}
_SWITCHES |= {"y": "fsync", "Y": "sync", "B": "no_barriers"}

STARTED = re.compile(r"-- started at (.{10,30}) --")
LAUNCHED = re.compile(r"mdtest\S* was launched with (\d{1,9}) total task\(s\) on (\d{1,9}) node")
SHIFTS_BY_NODES = "Shifting ranks by"
"""Versions that print this count `-N` in nodes, and earlier ones in ranks."""
_TASKS = re.compile(r"(\d{1,9}) tasks, \d+ (?:file|director)")
_SUMMARY = re.compile(r"SUMMARY( rate| time)?(?: \([^)]*\))?: \(of (\d+) iterations")
_ROW = re.compile(rf"\b({'|'.join(_OPERATIONS)})(?: ?:)?((?: [-+]?(?:\d\S*|nan|inf))*)", re.I)
_FAILURE = re.compile(
    r"(?:WARNING|ERROR).{0,20}?(?:unable to (\w+) (file|directory|write)|verifying the data)", re.I
)
_FAILED_OPERATIONS = {
    **dict.fromkeys(("create file", "mknode file", "write file", "verify write"), "create"),
    **{"stat file": "stat", "open file": "open", "read file": "open", "remove file": "delete"},
    **{"create directory": "mkdir", "stat directory": "dirstat", "remove directory": "rmdir"},
    "rename directory": "dirrename",
}


@dataclass
class _Round:
    """The iterations on one number of tasks. With `-f` and `-l`, a start has several."""

    tasks: int | None = None
    rates: dict[str, tuple[int, float]] = field(default_factory=dict)
    """Each operation's line and rate."""
    seconds: dict[str, float] = field(default_factory=dict)
    failed: set[str] = field(default_factory=set)


@dataclass
class _Start:
    began: str = ""
    tasks: int | None = None
    nodes: int | None = None
    command: str = ""
    folder: str = ""
    shifts_by_nodes: bool = False
    rounds: list[_Round] = field(default_factory=lambda: [_Round()])


def setting_of(command: str, folder: str = "") -> dict[str, object]:
    """Return what makes two starts of mdtest unlike. `folder` is the one that it printed."""
    if not command:
        return {"path": lasting_folder(folder)}
    options = command_options(command, _FLAGS)
    given = options.get("d", "").partition("@")[0]
    return {
        "api": options.get("a", "POSIX").upper(),
        "directory": "own" if "u" in options else "shared",
        **{name: options[letter] for letter, name in _VALUES.items() if letter in options},
        **{name: "yes" for letter, name in _SWITCHES.items() if letter in options},
        "path": lasting_folder(given if given.startswith("/") else folder or given),
    }


def is_cached(operation: str, setting: dict[str, object], nodes: int, places: int) -> bool:
    """Whether a node may have looked up what it had made itself.

    `-N` shifts the ranks round a ring of `places`, which are the nodes or the ranks.
    """
    if operation not in _LOOKUPS:
        return False
    if nodes < 2 or places < nodes:
        return True
    shift = _LOOKUPS[operation] * count({"N": str(setting.get("shift"))}, "N") % places
    return min(shift, places - shift) < places / nodes


def _statistics(where: str, row: re.Match[str], columns: int) -> tuple[float, float, float]:
    """Return the most, the least and the mean. Statistics by rank may stand before those."""
    cells = row[2].replace(",", ".").split()
    whole = len(cells) == columns and re.fullmatch(r"\d+\.\d{3}|-?nan|inf", cells[-1])
    if not (whole and all(re.fullmatch(r"\d+(?:\.\d+)?", cell) for cell in cells[-4:-1])):
        raise UserError(f"{where}: this result is cut short or garbled; correct or remove it")
    most, least, mean = map(float, cells[-4:-1])
    if not least - 0.002 <= mean <= most + 0.002:
        raise UserError(f"{where}: the mean is not between the least and the most; correct it")
    return most, least, mean


def _starts(path: Path, text: str) -> list[_Start]:
    starts, table, columns, is_single = [_Start()], "", 4, False
    for number, written in enumerate(without_labels(text).split("\n"), 1):
        line, start = " ".join(written[:5000].split()), starts[-1]
        current = start.rounds[-1]
        if began := STARTED.search(line):
            starts.append(_Start(began[1]))
        elif launched := LAUNCHED.search(line):
            if start.tasks or current.rates:
                starts.append(start := _Start())
            start.tasks, start.nodes = map(int, launched.groups())
        elif line.startswith("Command line used:") and not (start.command or current.rates):
            start.command = line.partition(":")[2]
        elif re.match(r"Path ?:", line) and not (start.folder or current.rates):
            start.folder = line.partition(":")[2].strip()
        elif SHIFTS_BY_NODES in line:
            start.shifts_by_nodes = True
        elif tasks := _TASKS.match(line):
            start.rounds.append(_Round(int(tasks[1])))
        elif failure := _FAILURE.search(line):
            current.failed.add(_FAILED_OPERATIONS.get(f"{failure[1]} {failure[2]}", "open"))
        elif summary := _SUMMARY.search(line):
            # Some versions label the table of times with the unit of rates.
            table, columns = (summary[1] or "rate").strip(), 4
            is_single = summary[2] == "1"
            if table == "rate" and current.rates:
                start.rounds.append(_Round())
        elif line.startswith("Operation") and "per Rank" in line:
            columns = 7
        elif line.startswith("-- finished") or re.search(r"Operation Duration Rate", line):
            table = ""
        elif table and not line.startswith("V-1") and (row := _ROW.search(line)):
            operation = _OPERATIONS[row[1].lower()]
            most, least, mean = _statistics(f"{path}, line {number}", row, columns)
            # Some versions divide all files by each rank's own time, but they took the slowest's.
            mean = (most if table == "time" else least) if is_single else mean
            if table == "time":
                current.seconds[operation] = mean
            elif operation in current.rates:
                raise UserError(f"{path}, line {number}: two starts of mdtest are mixed up here")
            else:
                current.rates[operation] = number, mean
        table = "" if began or starts[-1] is not start else table
    return starts


def _results(start: _Start, timezone: str) -> Iterator[Result]:
    setting = setting_of(start.command, start.folder)
    first_rates = next((list(own.rates.values()) for own in start.rounds if own.rates), [])
    job = digest(start.began, [rate for _, rate in first_rates])
    for own in start.rounds:
        tasks = own.tasks or start.tasks
        # The ranks that take part are the first ones, and nothing says where those are.
        nodes = start.nodes if tasks == start.tasks or start.nodes == 1 else None
        places = (nodes if start.shifts_by_nodes else tasks) or 0
        for operation, (line, rate) in own.rates.items():
            if rate:  # An operation that was not asked for is listed with 0.
                yield Result(
                    *(line, "mdtest", operation, setting, f"mdtest-{job}", (job, tasks)),
                    start=dates.epoch_of(start.began, timezone),
                    seconds=own.seconds.get(operation) or None,
                    ops_per_s=rate,
                    nodes=nodes,
                    processes=tasks,
                    cached=is_cached(operation, setting, nodes or 0, places),
                    failed=operation in own.failed,
                )


def read(path: Path, text: str, timezone: str, say: Say) -> list[Result]:
    results, reasons = [], []
    for start in _starts(path, text):
        which = f"the start at {start.began}" if start.began else "a start"
        if setting_of(start.command).get("api") == "DUMMY":
            reasons.append(f"{which} used `-a DUMMY`, which touches no file system")
        elif own := list(_results(start, timezone)):
            results += own
        elif any(each.seconds and not each.rates for each in start.rounds):
            reasons.append(f"{which} printed times and no rates; use -P in place of -Z")
        elif start.tasks:
            reasons.append(f"{which} ended without a result")
    if not results:
        reason = reasons[0] if reasons else "give its output, whole"
        raise UserError(f"{path} holds no result of mdtest: {reason}")
    for reason in reasons:
        say(f"{path}: left out: {reason}")
    return results
