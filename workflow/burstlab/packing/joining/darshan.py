"""The other study's Darshan logs, scheduler's jobs and projects that we lack.

A log is known by its checksum and a job by its id and start, so pseudonyms hide no repeat.
"""

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from burstlab.base.errors import UserError
from burstlab.base.units import counted
from burstlab.ledger.kept import DamagedFile
from burstlab.packing.joining.join import Addition, Join, changed
from burstlab.results.pseudonyms import is_pseudonym
from burstlab.topics.darshan import format as schema
from burstlab.topics.darshan.format import Row
from burstlab.topics.darshan.kept import FOLDER, LOGS, PROJECTS, SACCT, kept_files, kind_of
from burstlab.topics.darshan.store import KEY_FILE, Pseudonyms

_IDENTITY = {LOGS: ("sha256",), SACCT: ("job", "step", "start"), PROJECTS: ("by", "name")}


@dataclass(frozen=True)
class _File:
    name: str
    header: Row
    rows: list[Row]

    @property
    def kind(self) -> str:
        return kind_of(self.name)

    @property
    def reading(self) -> int:
        return int(self.header.get("reading", 1))

    def key(self, row: Row) -> tuple[object, ...]:
        return self.kind, *map(row.get, _IDENTITY[self.kind])


Index = dict[tuple[object, ...], list[tuple[Row, int]]]
"""The rows of each identity, each with its reading, in the order of import."""


def _read(study: Path, names: Iterable[str | Path], damaged: list[str]) -> Iterator[_File]:
    for name in map(str, names):
        try:
            yield _File(name, *schema.read(study / name))
        except (DamagedFile, FileNotFoundError):
            damaged.append(name)


def _index(files: Iterable[_File]) -> Index:
    index = defaultdict(list)
    for file in files:
        for row in file.rows:
            index[file.key(row)].append((row, file.reading))
    return dict(index)


def _names_in(kind: str, row: Row) -> list[tuple[str, str]]:
    if kind != LOGS:
        return [(column, row.get(column) or "") for column in ("user", "project")]
    names: list[tuple[str, str]] = []

    def collect(kind: str, name: str) -> str:
        names.append((kind, name))
        return name

    schema.with_names_hidden(row, collect)
    return names


def _paired(one: list[tuple[str, str]], other: list[tuple[str, str]]) -> dict[tuple[str, str], str]:
    """Return our name for each of theirs in one row, where either is a pseudonym."""
    pairs = zip(one, other, strict=True) if len(one) == len(other) else ()
    return {
        (kind, name): own
        for (kind, name), (_, own) in pairs
        if name and own and any(map(is_pseudonym, [*name.split("/"), *own.split("/")]))
    }


class _Names:
    """Their names as we have them. What both studies hold shows which pseudonym is whose."""

    def __init__(self, ours: Index, theirs: Index, hide: Pseudonyms) -> None:
        self._hide, self._known = hide, dict[tuple[str, str], str]()
        for key in (key for key in theirs if key in ours and key[0] != PROJECTS):
            self._known |= _paired(
                *(_names_in(str(key[0]), own[key][0][0]) for own in (theirs, ours))
            )

    def __call__(self, kind: str, name: str) -> str:
        return self._known.get((kind, name)) or self._hide(kind, name)

    def row(self, kind: str, row: Row) -> Row:
        if kind == LOGS:
            return schema.with_names_hidden(row, self)
        own: Row = {
            column: self(column, row[column]) for column in ("user", "project") if column in row
        }
        if kind == PROJECTS and row["by"] != "job":
            own["name"] = self("program" if row["by"] == "executable" else row["by"], row["name"])
        return row | own


def _is_new_log(row: Row, reading: int, ours: list[tuple[Row, int]]) -> bool:
    """A log under a second name is listed, as by an import, unless one name is a pseudonym."""
    names = [own["log"] for own, _ in ours]
    second_name = row["log"] not in names and not any(map(is_pseudonym, [row["log"], *names]))
    return reading > max(own for _, own in ours) or second_name


def _is_new_job(join: Join, file: _File, row: Row, ours: list[Row], is_latest: bool) -> bool:
    """A later row of a job wins, so it is added only if it has run longer or says more."""
    have = {column: cell for own in ours for column, cell in own.items() if cell is not None}
    for column in ("nodes", "user", "project") if is_latest else ():
        both = {own[column] for own in (row, have) if own.get(column) is not None}
        # One of ours that has the same is an earlier state, which we have corrected since.
        if len(both) > 1 and not any(map(is_pseudonym, map(str, both))) and row not in ours:
            raise join.contradiction(f"job {row['job']} has other `{column}` in each", file.name)
    longer = (row.get("seconds") or 0) - (have.get("seconds") or 0)
    says_more = any(cell is not None and column not in have for column, cell in row.items())
    return bool(longer > 0 or (longer == 0 and says_more))


def _new_rows(join: Join, file: _File, names: _Names, ours: Index, theirs: Index) -> Iterator[Row]:
    for stored in file.rows:
        row, versions = names.row(file.kind, stored), theirs[file.key(stored)]
        known, is_latest = ours.get(file.key(row)), stored is versions[-1][0]
        if file.kind == PROJECTS:
            yield from [row] if is_latest and not known else []
        elif not known:
            yield row
        elif file.kind == LOGS:
            yield from [row] if _is_new_log(row, file.reading, known) else []
        elif (kept := [own for own, _ in known])[-1] in (own for own, _ in versions):
            yield from [row] if is_latest and row not in kept else []
        elif _is_new_job(join, file, row, kept, is_latest):
            yield row


def _marks(files: Iterable[Path]) -> Iterator[str]:
    return (file.header["key"] for file in _read(Path(), sorted(files), []))


def fits_our_names(join: Join, origin: str) -> bool:
    """Whether a file of theirs has real names or pseudonyms as our own files do."""
    return all(mark == _mark(join, mark) for mark in _marks([join.theirs.folder / origin]))


def _mark(join: Join, mark: str) -> str:
    """Return the mark of the key under which we keep names, or are to. `mark` is theirs."""
    if (own := next(_marks((join.ours.folder / FOLDER).glob("[!.]*")), None)) is not None:
        return own
    key = Pseudonyms.of_study(join.ours.folder).mark or Pseudonyms.of_study(join.theirs.folder).mark
    # Without its key, a mark would bar every later import.
    return mark if join.is_new or key == mark else ""


def key_to_copy(join: Join) -> bytes:
    """Return their key, if we are to have their pseudonyms and lack it."""
    with contextlib.suppress(OSError):
        if not any((join.ours.folder / name).exists() for name in (FOLDER, KEY_FILE)):
            return (join.theirs.folder / KEY_FILE).read_bytes()
    return b""


def new_darshan(join: Join) -> Iterator[Addition]:
    folder = join.ours.folder
    files = list(_read(join.theirs.folder, kept_files(join.theirs.folder), join.damaged))
    if not files:
        return
    ours, theirs = _index(_read(folder, kept_files(folder), [])), _index(files)
    mark = _mark(join, files[0].header["key"])
    barred = _index(_read(folder, join.barred(FOLDER), []))
    key = Pseudonyms.of_study(folder)
    hides = mark and not files[0].header["key"]
    names, strangers = _Names(ours, theirs, key if hides else Pseudonyms()), 0
    for file in files:
        new = list(_new_rows(join, file, names, ours, theirs))
        if not join.brings(file.name, list(map(file.key, new)), barred):
            continue
        if hides and key.mark != mark:
            raise UserError(
                f"{folder} has pseudonyms and not their key, so it takes no jobs with real names; "
                "join the two the other way round"
            )
        if new == file.rows and file.header["key"] == mark:
            yield join.as_it_is(file.name)
            continue
        strangers += len(new) if file.kind == LOGS and file.header["key"] not in ("", mark) else 0
        header = {name: file.header[name] for name in file.header.keys() & {"reading"}}
        if file.kind == LOGS:
            header["logs"] = [(row["sha256"], row["log"]) for row in new]
        yield changed(file.name, file.name, schema.encode(new, mark, **header))
    if strangers and ours:
        join.notes.append(
            f"{counted(strangers, 'new log')} came with pseudonyms; a user or program that is in "
            "no log of both studies is listed apart from its name here"
        )
    maps = (key for key in theirs if key[0] == PROJECTS and key in ours)
    projects = ([own[key][-1][0]["project"] or "" for own in (ours, theirs)] for key in maps)
    if count := sum(a != b and not (is_pseudonym(a) or is_pseudonym(b)) for a, b in projects):
        join.notes.append(f"the maps of projects differ in {counted(count, 'row')}; ours stand")
