"""One interface for every kind of imported file that a study keeps beside its runs."""

import zlib
from collections.abc import Iterable
from fnmatch import fnmatch
from pathlib import Path
from zipfile import BadZipFile

from burstlab.base.errors import UserError
from burstlab.base.publish import publish
from burstlab.ledger.withdrawals import withdrawn

DAMAGE = (OSError, EOFError, zlib.error, BadZipFile, ValueError, KeyError, TypeError)
"""What reading a truncated or corrupt file may raise."""


class DamagedFile(ValueError):
    """A kept file cannot be read. The message says why."""


class KeptFolder:
    """A folder under `measurements/`. It stands for its path from the study folder."""

    def __init__(self, name: str, *patterns: str) -> None:
        self._path, self._patterns = f"measurements/{name}", patterns

    def __fspath__(self) -> str:
        return self._path

    def files(self, study: Path, kind: str = "*") -> list[str]:
        """List the files in use by name, as paths from the study folder. `kind` fills `{}` in
        patterns."""
        try:
            names = sorted(path.name for path in (study / self).iterdir())
        except FileNotFoundError:
            return []
        except OSError as error:  # A closed folder is not an empty one.
            message = f"cannot read {study / self}: {error.strerror}; ask for access"
            raise UserError(message) from None
        globs = [pattern.format(kind) for pattern in self._patterns]
        files = [f"{self._path}/{name}" for name in names if any(fnmatch(name, g) for g in globs)]
        gone = withdrawn(study)
        return [file for file in files if file not in gone]

    def withdrawn(self, study: Path) -> list[str]:
        """List the files that are kept but not in use. Their names stay taken."""
        return [file for file in withdrawn(study) if file.startswith(f"{self._path}/")]

    def add(self, study: Path, name: str, content: bytes) -> Path:
        """Publish a new file and return its path. Raises FileExistsError rather than overwrite."""
        publish(path := study / self / name, content)
        return path


def next_number(files: Iterable[str]) -> int:
    """Return the number after those that begin these files' names."""
    return max((int(Path(file).name.partition("-")[0]) for file in files), default=0) + 1


def from_study(files: Iterable[Path]) -> list[str]:
    """Name a rule's kept files as the tables do, from the study folder."""
    return [Path(*file.parts[-3:]).as_posix() for file in files]
