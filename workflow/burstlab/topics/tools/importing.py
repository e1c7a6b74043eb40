"""Adding another tool's results to a study. Everything is read before anything is written."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from burstlab.base.batch import Batch
from burstlab.base.errors import Say, UserError
from burstlab.base.progress import track_files
from burstlab.base.textfiles.names import spelled_as
from burstlab.base.textfiles.text import decode, read_bytes
from burstlab.base.units import counted, format_date, some_of
from burstlab.design.command_checks import existing_real_study
from burstlab.design.creation import create_bare
from burstlab.ledger.kept import next_number
from burstlab.topics.tools.kept import FOLDER
from burstlab.topics.tools.readers import elbencho, fio, io500, mdtest, reframe
from burstlab.topics.tools.result import MOST_BYTES, Result
from burstlab.topics.tools.store import Row, encode, read_kept

Reader = Callable[[Path, str, str, Say], list[Result]]
"""Takes a file's path and text, and the zone of times that name none."""
READERS: dict[str, Reader] = {
    "io500": io500.read,
    "mdtest": mdtest.read,
    "fio": fio.read,
    "elbencho": elbencho.read,
    "reframe": reframe.read,
}
_WITHOUT_ZONE = ("io500", "mdtest")


@dataclass(frozen=True)
class Source:
    path: Path
    sha256: str
    rows: list[Row]


def read_source(tool: str, path: Path, timezone: str, say: Say) -> Source:
    content = read_bytes(path, MOST_BYTES)
    if not (text := decode(path, content)).strip():
        raise UserError(f"{path} is empty")
    rows = [result.as_row(path, tool) for result in READERS[tool](path, text, timezone, say)]
    return Source(path, hashlib.sha256(content).hexdigest(), rows)


def _detail(row: Row) -> int:
    return sum(value is not None for value in row.values()) + str(row["setting"]).count("=")


def _changes(sources: Sequence[Source], known: dict[str, Row], system: str) -> dict[str, Row]:
    """Return the new results, and those that are read otherwise now, unless in less detail."""
    changes: dict[str, Row] = {}
    for row in ({**row, "system": system} for source in sources for row in source.rows):
        old = changes.get(row["key"]) or known.get(row["key"])
        if not old or (row != old and _detail(row) >= _detail(old)):
            changes[row["key"]] = row
    return changes


def _summary(new: list[Row], changed: int, same: int) -> str:
    sentences = []
    if new:
        workloads = some_of(list(dict.fromkeys(row["workload"] for row in new)))
        jobs = counted(len({row["job"] for row in new}), "job")
        starts = [row["start"] for row in new if row["start"]]
        days = f", from {format_date(min(starts))} to {format_date(max(starts))}" if starts else ""
        more = f" ({same:,} more were there already)" if same else ""
        results = counted(len(new), "result")
        sentences.append(f"Imported {results} of {workloads} in {jobs}{days}{more}.")
    if changed:
        sentences.append(f"Replaced the earlier reading of {counted(changed, 'result')}.")
    return " ".join(sentences)


def _remark(sources: Sequence[Source], say: Say) -> None:
    for source in sources:
        if failed := sum(row["status"] == "failed" for row in source.rows):
            say(f"{source.path}: kept as failed: {counted(failed, 'result')}")
    dated = {own.path for own in sources if any(row["start"] for row in own.rows)}
    if undated := [str(own.path) for own in sources if own.path not in dated]:
        say(f"no time is given in {some_of(undated)}, so those results are in no history")
    rows = (row for own in sources if own.path in dated for row in own.rows)
    if workloads := sorted({row["workload"] for row in rows if not row["start"]}):
        say(f"some results of {some_of(workloads)} have no time, so they are in no history")


def import_results(
    tool: str,
    folder: Path,
    paths: Sequence[Path],
    say: Say,
    timezone: str | None = None,
    system: str | None = None,
) -> str:
    """Add the results to the study, which is made if new, and return the closing line."""
    study, batch, say = existing_real_study(folder), Batch(tool, say), cache(say)
    zone = timezone or (study and study.config.analysis.timezone) or "UTC"
    files = batch.files(paths)
    files = io500.one_file_for_each_run(files) if tool == "io500" else files
    tracked = track_files(files, "Reading")
    attempts = [batch.attempt(f, lambda path: read_source(tool, path, zone, say)) for f in tracked]
    batch.close()
    sources = [source for source in attempts if source]
    _remark(sources, say)
    if tool in _WITHOUT_ZONE and any(row["start"] for source in sources for row in source.rows):
        say(f"the times have no zone, and were read as {zone}; --timezone changes that")
    study = study or create_bare(folder, system or "", timezone=timezone)
    kept = FOLDER.files(folder)
    known = read_kept(folder, kept).results
    own = study.config.filesystem.system
    systems = dict.fromkeys([own, *(row["system"] for row in known.values())])
    system = spelled_as(systems, [system])[system] if system else own
    changes = _changes(sources, known, study.filed(system))
    if not changes:
        return f"Nothing is new: {folder} has all of this already.{batch.counts()}"
    origins = [{"file": source.path.name, "sha256": source.sha256} for source in sources]
    try:
        name = f"{next_number([*kept, *FOLDER.withdrawn(folder)]):06d}-{tool}.jsonl.gz"
        FOLDER.add(folder, name, encode(tool, origins, list(changes.values())))
    except FileExistsError:
        problem = f"another import added to {folder} just now, so this one added nothing"
        raise UserError(f"{problem}; run it again") from None
    new = [row for key, row in changes.items() if key not in known]
    same = len({row["key"] for source in sources for row in source.rows}) - len(changes)
    return _summary(new, len(changes) - len(new), same) + batch.counts()
