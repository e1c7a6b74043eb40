"""Listing what a study keeps beside its runs."""

from collections.abc import Iterable
from fnmatch import fnmatch
from pathlib import Path

from burstlab.base.errors import UserError


def files_like(study: Path, folder: Path, *patterns: str) -> list[str]:
    """From the study folder, in the order of their names. A closed folder is not an empty one."""
    try:
        names = sorted(path.name for path in (study / folder).iterdir())
    except FileNotFoundError:
        return []
    except OSError as error:
        raise UserError(f"cannot read {error.filename}: {error.strerror}; ask for access") from None
    return [(folder / it).as_posix() for it in names if any(fnmatch(it, p) for p in patterns)]


def from_study(files: Iterable[Path]) -> list[str]:
    """Name a rule's kept files as the tables do, from the study folder."""
    return [Path(*file.parts[-3:]).as_posix() for file in files]
