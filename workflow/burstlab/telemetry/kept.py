"""Where a study keeps its telemetry. The Snakefile calls this, so it imports no pandas."""

import hashlib
import re
from pathlib import Path

FOLDER = Path("measurements/_telemetry")
# Not `.h5`, which at this depth is a run.
NAME = re.compile(r"(?P<number>\d+)-(?P<first>\d+)-(?P<last>\d+)-[0-9a-f]+\.hdf5")
"""The order of import, the times of the first and the last sample, and a checksum."""


def folder_of(study: Path, system: str) -> Path:
    readable = re.sub(r"[^A-Za-z0-9]+", "_", system).strip("_")[:40]
    digest = hashlib.sha256(system.encode(errors="replace")).hexdigest()
    return study / FOLDER / f"{readable}-{digest[:8]}"


def files_in(folder: Path) -> list[Path]:
    """List one file system's files, in the order of import."""
    paths = folder.iterdir() if folder.is_dir() else ()
    return sorted(path for path in paths if NAME.fullmatch(path.name))


def kept_files(study: Path) -> list[str]:
    """List the files of all file systems, as paths from the study folder."""
    folders = sorted((study / FOLDER).glob("*"))
    return [str(path.relative_to(study)) for folder in folders for path in files_in(folder)]
