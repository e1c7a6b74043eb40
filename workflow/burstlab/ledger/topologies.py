"""The study's own copies of topologies, so that `measurements/` is all that analysis needs."""

import contextlib
import hashlib
from pathlib import Path

from burstlab.base.errors import UserError
from burstlab.base.publish import publish
from burstlab.base.textfiles.text import MOST_MAP_BYTES, read_bytes
from burstlab.ledger.withdrawals import withdrawn

FOLDER = Path("measurements/_topology")
CONFIGURED, GIVEN, SLURM = "config", "imported", "slurm"
"""Most trusted first."""


def _copies(study: Path, source: str) -> list[Path]:
    """List the copies, latest first."""
    return sorted((study / FOLDER).glob(f"{source}-[0-9]*"), reverse=True)


def _in_use(study: Path, source: str) -> list[Path]:
    gone = {study / file for file in withdrawn(study)}
    return [path for path in _copies(study, source) if path not in gone]


def keep(study: Path, source: str, content: bytes) -> bool:
    """Store a copy, and return whether it is new. All imports count, of others only the latest."""
    while True:
        copies = _copies(study, source)
        if content in map(
            Path.read_bytes, _in_use(study, source) if source == GIVEN else copies[:1]
        ):
            return False
        number = int(copies[0].name.partition("-")[2][:6]) + 1 if copies else 1
        with contextlib.suppress(FileExistsError):  # Another command took it, so look again.
            publish(study / FOLDER / f"{source}-{number:06d}", content)
            return True


def configured_file(study: Path, file: str | None) -> Path | None:
    """None if the config names none, or if it is gone and the study has its copy."""
    if not file:
        return None
    path = study / Path(file).expanduser()
    if path.is_file():
        return path
    if not _copies(study, CONFIGURED):
        raise UserError(f"`analysis.topology.file`: there is no file {path}; correct the path")
    return None


def in_force(study: Path, configured: bool) -> list[str]:
    """List the copies in force, from the study folder, most trusted first."""
    copies = _copies(study, CONFIGURED)[:configured] + _in_use(study, GIVEN)
    return [str(path.relative_to(study)) for path in copies + _copies(study, SLURM)[:1]]


def checksums(study: Path, file: str | None) -> list[str]:
    """Hash the topologies in force, the same before and after the config's file is copied."""
    paths = [study / name for name in in_force(study, configured=bool(file))]
    if own := configured_file(study, file):
        paths = [own, *(path for path in paths if not path.name.startswith(CONFIGURED))]
    return [hashlib.sha256(read_bytes(path, MOST_MAP_BYTES)).hexdigest() for path in paths]
