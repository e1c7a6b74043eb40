"""The files of one import: a bad one is named and skipped, and the rest go in."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from burstlab.base.errors import Say, UserError
from burstlab.base.importers import kinds_of, naming_the_right_command, right_command
from burstlab.base.progress import track_files
from burstlab.base.units import counted

T = TypeVar("T")


class Batch:
    def __init__(self, kind: str, say: Say) -> None:
        """`kind` is the command's name under `import`."""
        self._kind, self._say = kind, say
        self._read: set[Path] = set()
        self._problems: dict[Path, str] = {}
        self._in_folders: set[Path] = set()
        self._of_other_kinds: list[Path] = []

    def _walk(self, folder: Path) -> Iterator[Path]:
        def closed(error: OSError) -> None:
            self._problems[Path(error.filename)] = f"cannot read {error.filename}: {error.strerror}"

        for parent, folders, names in os.walk(folder, onerror=closed):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            paths = (Path(parent, name) for name in sorted(names) if not name.startswith("."))
            yield from filter(Path.is_file, paths)

    def files(self, paths: Iterable[Path]) -> list[Path]:
        """List each file once, with a folder's files in place of the folder."""
        files: dict[str, Path] = {}
        for path in paths:
            inside = list(self._walk(path)) if path.is_dir() else [path]
            if not inside:
                self._problems.setdefault(path, f"{path} has no files")
            self._in_folders.update(file for file in inside if file != path)
            for file in inside:
                files.setdefault(os.path.realpath(file), file)
        return list(files.values())

    def attempt(self, path: Path, read: Callable[[Path], T]) -> T | None:
        """Return what `read` makes of the file, or None if it refuses the file."""
        try:
            with naming_the_right_command(path, self._kind):
                content = read(path)
        except UserError as error:
            self._read.discard(path)
            # A folder of results also holds scripts and notes. An empty file may be a lost result.
            is_stray = path in self._in_folders and path.stat().st_size
            if is_stray and os.access(path, os.R_OK) and self._kind not in kinds_of(path):
                self._of_other_kinds.append(path)
            else:
                self._problems[path] = str(error)
            return None
        self._read.add(path)
        return content

    def forget(self, path: Path) -> None:
        """Do not count a file as read: it is of no use without one that was skipped."""
        self._read.discard(path)

    def close(self) -> None:
        """Name the files that were skipped. Raises UserError if no other was read."""
        problems = list(self._problems.values())
        if not self._read and len(problems) == 1 and not self._of_other_kinds:
            raise UserError(problems[0])
        for problem in problems:
            self._say(f"skipped: {problem}")
        if not self._read:
            files = counted(len(problems) + len(self._of_other_kinds), "file")
            advice = (right_command(path, self._kind) for path in self._of_other_kinds)
            problem = f"`import {self._kind}` can read nothing in the {files}"
            raise UserError(": ".join(filter(None, [problem, next(filter(None, advice), "")])))

    def read(self, paths: Iterable[Path], read: Callable[[Path], T]) -> list[T]:
        """Return what `read` makes of each good file among these files and folders."""
        contents = [self.attempt(path, read) for path in track_files(self.files(paths), "Reading")]
        self.close()
        return [content for content in contents if content is not None]

    def counts(self) -> str:
        """Return a sentence to add to the closing line, or nothing if every file was read."""
        if not (self._problems or self._of_other_kinds):
            return ""
        others = len(self._of_other_kinds)
        rest = f", and passed over {others:,} of other kinds" if others else ""
        return f" Read {counted(len(self._read), 'file')}, skipped {len(self._problems):,}{rest}."
