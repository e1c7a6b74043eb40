"""Imports that were taken out of the analysis, or put back. Their own files are never touched.

Each change is a new file, and the latest that names a kept file decides.
"""

import json
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from pathlib import Path

from burstlab.base.errors import UserError
from burstlab.base.publish import publish
from burstlab.formats.documents import encode
from burstlab.formats.versions import refuse_newer

FOLDER = Path("measurements/_imports")
FORMAT_VERSION = 1


@dataclass(frozen=True)
class Change:
    withdraws: bool
    """Or else it puts back."""
    files: list[str]
    """From the study folder."""
    of_import: str
    kind: str
    what: str
    reason: str = ""
    time: float = field(default_factory=time.time)


def change_files(study: Path) -> list[str]:
    """List the changes in order, as paths from the study folder."""
    try:
        names = sorted(path.name for path in (study / FOLDER).iterdir())
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:  # A closed folder is not an empty one.
        raise UserError(f"cannot read {study / FOLDER}: {error.strerror}; ask for access") from None
    return [f"{FOLDER}/{name}" for name in names if name.startswith("change-")]


@lru_cache(4096)
def _parsed(path: Path, content: bytes) -> Change:
    try:
        fields = json.loads(content)
        refuse_newer(path, fields.pop("format_version"), FORMAT_VERSION)
        return Change(**fields)
    except (ValueError, LookupError, TypeError, AttributeError):
        fix = "restore it, or move it away and see `burstlab imports`"
        raise UserError(f"{path} is damaged, so what is withdrawn is unknown; {fix}") from None


def in_force(changes: Sequence[Path]) -> dict[str, Change]:
    """Return each file that stands withdrawn after these changes, with the one that did it."""
    latest: dict[str, Change] = {}
    for path in changes:
        change = _parsed(path, path.read_bytes())
        latest |= dict.fromkeys(change.files, change)
    return {file: change for file, change in latest.items() if change.withdraws}


def withdrawn(study: Path) -> dict[str, Change]:
    """Return the study's withdrawn files, as paths from its folder."""
    return in_force([study / name for name in change_files(study)])


def record(study: Path, change: Change) -> None:
    """Add a change. The caller holds the `import_lock`."""
    numbers = (int(Path(name).stem.partition("-")[2]) for name in change_files(study))
    path = study / FOLDER / f"change-{max(numbers, default=0) + 1:06d}.json"
    publish(path, encode({"format_version": FORMAT_VERSION, **asdict(change)}))
