"""Finding the logs that a study lacks, and filing them as they are read."""

import contextlib
import hashlib
import json
import os
import re
import stat
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from burstlab.base.errors import Say, UserError
from burstlab.base.importers import right_command
from burstlab.base.progress import track
from burstlab.base.publish import write_if_changed
from burstlab.base.terminal import note, out
from burstlab.base.units import counted, some_of
from burstlab.topics.darshan.format import Row, is_outdated, with_names_hidden
from burstlab.topics.darshan.importing import header
from burstlab.topics.darshan.importing.archive import Archive
from burstlab.topics.darshan.importing.digest import digest
from burstlab.topics.darshan.importing.header import Damaged, Foreign
from burstlab.topics.darshan.importing.log import Log
from burstlab.topics.darshan.importing.workers import in_children
from burstlab.topics.darshan.kept import LOGS
from burstlab.topics.darshan.store import KEY_FILE, Pseudonyms

_SEEN = "work/darshan-seen.json"
"""Checksums by path, size and dates, which save opening a known log again."""
_LOGS_A_FILE, _LONGEST_UNFILED_S = 500, 5.0


def reader() -> Callable[[Path], Log]:
    try:
        from burstlab.topics.darshan.importing.records import read_log
    except (ImportError, RuntimeError) as error:
        raise UserError(
            f"pydarshan does not load ({error}); where it has no wheel, it needs darshan-util of "
            "the same version"
        ) from None
    return read_log


def find(given: Sequence[Path], study: Path, say: Say) -> list[Path]:
    """List the files themselves, and all but hidden ones under the folders."""
    files: list[Path] = []
    for path in given:
        if not path.exists():
            raise UserError(f"cannot read {path}: there is no such file or folder")
        if not path.is_dir():
            files.append(path)
            continue
        walk = os.walk(path, onerror=lambda e: say(f"skipped {e.filename}: {e.strerror}"))
        for folder, folders, names in walk:
            own = {"measurements", "results", "work"} if Path(folder).resolve() == study else ()
            folders[:] = sorted(name for name in folders if name[0] != "." and name not in own)
            for link in filter(Path.is_symlink, (Path(folder, name) for name in folders)):
                say(f"skipped {link}: it is a link to a folder; name it to have it read")
            files += [Path(folder, name) for name in sorted(names) if name[0] != "."]
    return list(dict.fromkeys(files))


def checksum_of(path: Path, seen: dict[str, str]) -> str:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise Foreign
        facts = (str(path.absolute()), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        mark = hashlib.sha256(ascii(facts).encode()).hexdigest()[:32]
        if mark not in seen:
            with path.open("rb") as file:
                header.check(file)
                file.seek(0)
                seen[mark] = hashlib.file_digest(file, "sha256").hexdigest()
        return seen[mark]
    except OSError as error:
        raise Damaged(f"it cannot be read: {error.strerror}") from None


def _name(path: Path) -> str:
    return os.fsencode(path.name).decode(errors="replace")


def named(row: Row, path: Path, checksum: str, hidden: Pseudonyms) -> Row:
    """Return the row with the log's name, and with pseudonyms if there is a key."""
    # Darshan names a log USER_PROGRAM_idJOB...
    user = re.match(rf"(.+?)_{re.escape(row['executable'])}_id{row['job']}[-_]", _name(path))
    names = {"log": _name(path), "sha256": checksum, "user": user and user[1]}
    return with_names_hidden(row | names, hidden)


class _Import:
    def __init__(self, archive: Archive, given: Sequence[Path]) -> None:
        self.archive, self._given, self.counts = archive, set(given), Counter[str]()
        self._others: list[str] = []
        """Files in folders that neither are logs nor are named like one."""
        self._advice = ""
        self._known, self._outdated = (
            {
                tuple(log)
                for header in archive.headers
                if is_outdated(header) == outdated
                for log in header.get("logs", ())
            }
            for outdated in (False, True)
        )
        self._contents = {checksum for checksum, _ in self._known}
        self._checksums: dict[Path, str] = {}
        self._unfiled: list[Row] = []
        self._filed_at = time.monotonic()
        self._seen: dict[str, str] = {}
        with contextlib.suppress(OSError, ValueError, TypeError):
            self._seen = dict(json.loads((archive.folder / _SEEN).read_text()))

    def _skip(self, path: Path, error: Damaged) -> None:
        if isinstance(error, Foreign) and path not in self._given and "darshan" not in path.suffix:
            self._others.append(_name(path))
        else:
            self.counts["skipped"] += 1
            note(f"skipped {os.fsencode(path).decode(errors='replace')}: {error}")
        if isinstance(error, Foreign) and not self._advice:
            self._advice = right_command(path, "darshan")

    def _is_known(self, path: Path, checksum: str) -> bool:
        if known := (checksum, self.archive.hidden("log", _name(path))) in self._known:
            self.counts["known"] += 1
        return known

    def new(self, paths: Iterable[Path]) -> Iterator[Path]:
        for path in paths:
            try:
                checksum = checksum_of(path, self._seen)
            except Damaged as error:
                self._skip(path, error)
                continue
            if not self._is_known(path, checksum):
                self._checksums[path] = checksum
                yield path

    def take(self, path: Path, answer: Row | Damaged) -> None:
        checksum = self._checksums.pop(path)
        if isinstance(answer, Damaged):
            self._skip(path, answer)
        elif not self._is_known(path, checksum):
            self._unfiled.append(row := named(answer, path, checksum, self.archive.hidden))
            self.counts["added"] += 1
            self.counts["again"] += (checksum, row["log"]) in self._outdated
            self.counts["copies"] += checksum in self._contents
            self._known.add((checksum, row["log"]))
            self._contents.add(checksum)
        waited_s = time.monotonic() - self._filed_at
        if len(self._unfiled) >= _LOGS_A_FILE or waited_s > _LONGEST_UNFILED_S:
            self.file()

    def file(self) -> None:
        rows, self._unfiled, self._filed_at = self._unfiled, [], time.monotonic()
        if rows:
            self.archive.add(LOGS, rows, logs=[(row["sha256"], row["log"]) for row in rows])

    def finish(self) -> None:
        self.file()
        if self.archive.study:
            with contextlib.suppress(OSError):
                write_if_changed(self.archive.folder / _SEEN, json.dumps(self._seen))

    def report(self) -> None:
        added, known, folder = self.counts["added"], self.counts["known"], self.archive.folder
        if self._others:
            note(f"passed over, as they are no Darshan logs: {some_of(self._others)}")
        if not (added or known):
            problem = "there is no readable Darshan log among these, so nothing was imported"
            raise UserError(": ".join(filter(None, [problem, self._advice])))
        if again := self.counts["again"]:
            out.print(
                f"Read again, in place of an earlier release's reading: {counted(again, 'log')}."
            )
        if left := sorted(
            {name for checksum, name in self._outdated if checksum not in self._contents}
        ):
            note(
                f"an earlier release may have misread {counted(len(left), 'other log')} of this "
                f"study; import them again: {some_of(left, 3)}"
            )
        if copies := self.counts["copies"]:
            out.print(f"Listed, but counted once: {counted(copies, 'log')} under a second name.")
        if added and self.archive.hidden.key:
            out.print(f"Anonymised with {folder / KEY_FILE}; keep it, and do not pass it on.")
        skipped = self.counts["skipped"]
        lost = f", and skipped {counted(skipped, 'file')}" if skipped else ""
        if added:
            more = f" ({known:,} more are known already, or stand twice)" if known else ""
            out.print(f"Imported {counted(added, 'log')}{more}{lost}.")
        else:
            out.print(f"No log is new: {folder} has {counted(known, 'log')} of these{lost}.")


def import_logs(archive: Archive, given: Sequence[Path], processes: int) -> int:
    """Add the new logs and return their number. They are filed every few seconds, and on Ctrl-C."""
    paths = find(given, archive.folder.resolve(), note)
    read_log, state = reader(), _Import(archive, given)
    # Logs that are known already take no time, so the pace says nothing once there are some.
    tracked = track(paths, what="Importing", unit="logs", even=not archive.headers)
    with contextlib.closing(tracked):
        new = state.new(tracked)
        answers = in_children(lambda path: digest(read_log(path)), new, processes)
        try:
            with contextlib.closing(answers):
                for path, answer in answers:
                    state.take(path, answer)
        finally:
            state.finish()
    state.report()
    return state.counts["added"]
