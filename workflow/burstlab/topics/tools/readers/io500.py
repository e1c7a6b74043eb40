"""IO500's results: the summary, with what the files beside it say of times and settings."""

import contextlib
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import geometric_mean

from burstlab.base.digests import digest
from burstlab.base.errors import Say, UserError
from burstlab.base.textfiles import dates
from burstlab.base.textfiles.text import read_text
from burstlab.base.units import GIB
from burstlab.bursts.importing import ior_setting
from burstlab.bursts.importing.ior_output import FSYNC_DROPPED
from burstlab.bursts.importing.logs import command_options, lasting_folder, without_labels
from burstlab.topics.tools.readers import mdtest
from burstlab.topics.tools.result import MOST_BYTES, Result

SUMMARY, DETAILS = "result_summary.txt", "result.txt"
_PARTS = re.compile(r"(?:ior|mdtest|mdworkbench|mdt|find|pfind|config|result|timestamp).*")
_LABEL = re.compile(r"\[(RESULT(?:-\w+)?| )\] (?=\S)")
_PHASE = re.compile(
    r"(?:(?:BW|IOPS) phase \d+ )?(?P<name>[\w-]+) (?P<score>-?(?:\d+[.,]\d+|nan|inf)) "
    r"(?P<unit>Gi?B/s|kiops) : time (?P<seconds>\d+(?:[.,]\d+)?) seconds(?P<rest>.*)",
    re.IGNORECASE,
)
_SCORE = re.compile(r"\[SCORE(?: |-\w+)?\] Bandwidth (\d+\.\d+) Gi?B/s : IOPS (\d+\.?\d*) ")
_SCORED = re.compile(r"(?:ior|mdtest)-(?:easy|hard)-\w+|find")
_STEPS = ("write", "read", "stat", "delete", "create", "bench")
_OF_METADATA = {"write": "create", "read": "open"}
_IOR_FIELD = re.compile(r"^\s*(Began|Command line|nodes|tasks|clients per node) *: (.*)", re.M)


@dataclass
class _Phase:
    line: int
    name: str
    score: float
    """In 1,000 operations a second. For IOR in GiB/s, though IO500 wrote GB/s up to 2019."""
    seconds: float | None = None
    invalid: bool = False
    facts: dict[str, str] = field(default_factory=dict)
    """Under the names that result.txt has for them, and `nodes`, `errors`, `unsynced` and
    `shifts_by`."""


def one_file_for_each_run(files: Sequence[Path]) -> list[Path]:
    """Put a result folder's summary in place of its other files."""

    def leading(path: Path) -> Path:
        beside = (path.with_name(name) for name in (SUMMARY, DETAILS))
        is_part = _PARTS.fullmatch(path.name) and not path.name.startswith("result_")
        leaders = (file for file in beside if file.is_file() and file.stat().st_size)
        return next(leaders, path) if is_part and path.is_file() else path

    return list(dict.fromkeys(map(leading, files)))


def _check_score(where: str, phases: list[_Phase], score: re.Match[str]) -> None:
    """Hold the phases against IO500's own two means, if all that make up one are there."""
    scored = [phase for phase in phases if _SCORED.fullmatch(phase.name)]
    for is_ior, count, stated in ((True, 4, score[1]), (False, 8, score[2])):
        scores = [phase.score for phase in scored if phase.name.startswith("ior") == is_ior]
        if len(scores) == count and all(own > 0 for own in scores):
            rounding = 0.01 + 0.0005 / min(scores)
            if not math.isclose(mean := geometric_mean(scores), float(stated), rel_tol=rounding):
                raise UserError(
                    f"{where}: the score is {stated}, but the results above it give {mean:.6g}; "
                    "give the file as IO500 wrote it"
                )


def _printed_runs(path: Path, text: str) -> list[list[_Phase]]:
    runs: list[list[_Phase]] = [[]]
    names: set[str] = set()
    for number, written in enumerate(without_labels(text).split("\n"), 1):
        line, where = " ".join(written[:1000].split()), f"{path}, line {number}"
        if (score := _SCORE.search(line)) or "IO500 version" in line:
            if score:
                _check_score(where, runs[-1], score)
            runs.append([])
            names = set()
        elif (label := _LABEL.search(line)) and (row := _PHASE.match(line, label.end())):
            name = row["name"].replace("_", "-")
            if name.startswith("ior") != row["unit"].upper().startswith("G"):
                raise UserError(f"{where}: IO500 does not give {name} in {row['unit']}")
            if name in names:
                runs.append([])
                names = set()
            names.add(name)
            value, seconds = (float(row[key].replace(",", ".")) for key in ("score", "seconds"))
            invalid = "invalid" in (label[1] + row["rest"]).lower()
            runs[-1].append(_Phase(number, name, value, seconds, invalid))
        elif "[RESULT" in line:
            raise UserError(f"{where}: this result is cut short or garbled; correct or remove it")
    return [run for run in runs if run]


def _detailed_phases(text: str) -> list[_Phase]:
    """Read result.txt, which has a section for each phase."""
    sections = [_Phase(0, "", math.nan)]
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if section := re.fullmatch(r"\[([\w-]+)\]", line):
            sections.append(_Phase(number, section[1], math.nan))
        elif line.startswith("; ERROR INVALID"):
            sections[-1].invalid = True
            sections[-1].facts |= {"errors": line} if "Errors (" in line else {}
        elif pair := re.fullmatch(r"([\w-]+) *= (.*)", line):
            sections[-1].facts[pair[1]] = pair[2]
    procs = next((own.facts["procs"] for own in sections if "procs" in own.facts), "")
    phases = []
    for phase in sections:
        # A score is whole if it has its six decimals.
        if score := re.match(r"\d+\.\d{6}", phase.facts.get("score", "")):
            seconds = re.fullmatch(r"\d+\.\d{4}", phase.facts.get("t_delta", ""))
            phase.score, phase.seconds = float(score[0]), float(seconds[0]) if seconds else None
            phase.facts["procs"] = procs
            phases.append(phase)
    return phases


def _beside(path: Path, *names: str) -> str:
    for name in names:
        with contextlib.suppress(UserError):
            return read_text(path.with_name(name), MOST_BYTES)
    return ""


def _logged_facts(text: str) -> dict[str, str]:
    """Return what the output of a phase's IOR or mdtest says."""
    if launched := mdtest.LAUNCHED.search(text):
        began, command = mdtest.STARTED.search(text), re.search("Command line used:(.*)", text)
        facts = {"t_start": began[1] if began else "", "exe": command[1] if command else ""}
        facts["shifts_by"] = "nodes" if mdtest.SHIFTS_BY_NODES in text else "procs"
        return {**facts, "procs": launched[1], "nodes": launched[2]}
    fields = {name.lower(): value.strip() for name, value in _IOR_FIELD.findall(text)}
    facts = {"t_start": fields.get("began", ""), "exe": fields.get("command line", "")}
    facts["unsynced"] = "yes" if FSYNC_DROPPED.search(text) else ""
    tasks, nodes = ior_setting.count(fields, "tasks"), ior_setting.nodes(fields)
    return {**facts, "procs": str(tasks or ""), "nodes": str(nodes or "")}


def _add_facts(path: Path, text: str, phases: list[_Phase]) -> None:
    """Add what the folder's other files say, unless they are of another run."""
    details = text if path.name == DETAILS else _beside(path, DETAILS)
    _refuse_dry_run(path, details)
    detailed = {(phase.name, phase.score): phase.facts for phase in _detailed_phases(details)}
    for phase in phases:
        log = _beside(path, f"{phase.name}.txt", f"{phase.name.replace('-', '_')}.txt")
        logged = {name: value for name, value in _logged_facts(log).items() if value}
        own = detailed.get((phase.name, phase.score), {})
        phase.facts = logged | {name: value for name, value in own.items() if value}
        if re.search(r"""-a['" =]*DUMMY""", phase.facts.get("exe", ""), re.IGNORECASE):
            raise UserError(f"{path} is of a run with `-a DUMMY`, which touches no file system")
    for name in ("procs", "nodes"):  # `find` names neither.
        known = {phase.facts[name] for phase in phases if name in phase.facts}
        for phase in phases if len(known) == 1 else ():
            phase.facts.setdefault(name, min(known))


def _refuse_dry_run(path: Path, text: str) -> None:
    if "DRY RUN MODE" in text:
        raise UserError(f"{path} is of a dry run, which measures nothing")


def _ior_setting(command: str) -> dict[str, object]:
    options = command_options(command, ior_setting.FLAGS)
    if not options:
        return {}
    return {
        "api": options.get("a", "POSIX").upper(),
        "access": "file-per-process" if "F" in options else "single-shared-file",
        "transfer_size": options.get("t", "").lower(),
        "collective": "yes" if "c" in options else "",
        "direct": "yes" if ior_setting.is_direct(options) else "",
        **ior_setting.layout(options),
        "path": lasting_folder(options.get("o", "").rpartition("/")[0]),
    }


def _is_cached(step: str, facts: dict[str, str]) -> bool:
    """Of a phase of IOR. If no command is known, the rules stand: `-e` and `-C`."""
    options = command_options(facts.get("exe", "-e -C"), ior_setting.FLAGS)
    if ior_setting.is_direct(options) and options.get("a", "POSIX").upper() in ("POSIX", "AIO"):
        return False
    if step == "read":
        return ior_setting.rereads({**options, "nodes": facts.get("nodes", "")})
    return "unsynced" in facts or not options.keys() & {"e", "Y"}


def _result(phase: _Phase, job: str, timezone: str) -> Result:
    workload, _, step = phase.name.rpartition("-")
    if step not in _STEPS:
        workload, step = phase.name, "find" if phase.name.startswith("find") else phase.name
    facts, is_ior = phase.facts, phase.name.startswith("ior")
    nodes, processes = (ior_setting.count(facts, name) or None for name in ("nodes", "procs"))
    operation = step if is_ior else _OF_METADATA.get(step, step)
    setting: dict[str, object] = {}
    if is_ior:
        setting, cached = _ior_setting(facts.get("exe", "")), _is_cached(step, facts)
    elif operation in ("find", "bench"):  # Both look up files that earlier phases made.
        cached = (nodes or 0) < 2
    else:
        if workload.startswith("mdtest"):
            setting = mdtest.setting_of(facts.get("exe", ""))
        places = ior_setting.count(facts, facts.get("shifts_by", "nodes"))
        cached = mdtest.is_cached(operation, setting, nodes or 0, places)
        # With a stonewall, the number of files is only a bound, which sites raise at will.
        setting.pop("items", None)
    score = phase.score if math.isfinite(phase.score) else 0
    return Result(
        *(phase.line, workload, operation, {**setting, "valid": "no" if phase.invalid else ""}),
        *(job, job),
        start=dates.epoch_of(facts.get("t_start", ""), timezone),
        seconds=phase.seconds,
        bytes_per_s=score * GIB if is_ior else None,
        ops_per_s=None if is_ior else score * 1000,
        nodes=nodes,
        processes=processes,
        cached=cached or phase.invalid,  # The rules' least time is there to outlast caches.
        failed="errors" in facts,
    )


def read(path: Path, text: str, timezone: str, say: Say) -> list[Result]:
    _refuse_dry_run(path, text)
    runs = _printed_runs(path, text) or [_detailed_phases(text)]
    runs = [[phase for phase in run if phase.name != "timestamp"] for run in runs]
    if not (runs := [run for run in runs if run]):
        raise UserError(f"{path} holds no result of IO500; give its result folder, or {SUMMARY}")
    if len(runs) == 1 and path.name in (SUMMARY, DETAILS):
        _add_facts(path, text, runs[0])
    results = []
    for run in runs:
        # The summary has no date, so a run is known by its first results.
        job = f"io500-{digest([(phase.name, phase.score) for phase in run[:2]])}"
        results += [_result(phase, job, timezone) for phase in run]
        if any(phase.invalid for phase in run):
            say(f"{path}: what IO500 calls invalid has `valid=no`, and counts as cached")
    return results
