"""Where a study keeps its telemetry. The Snakefile calls this, so it imports no pandas."""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path

from burstlab.ledger.withdrawals import withdrawn

FOLDER = Path("measurements/_telemetry")
# Not `.h5`, which at this depth is a run.
NAME = re.compile(r"(?P<number>\d+)-(?P<first>\d+)-(?P<last>\d+)-[0-9a-f]+\.hdf5")
"""The order of import, the times of the first and the last sample, and a checksum."""
JOBS_NAME = re.compile(r"jobs-\d+-\d+-[0-9a-f]+\.npz")
"""Of job_stats: the first and the last time, and a checksum. These files hold names."""


def folder_of(study: Path, system: str) -> Path:
    readable = re.sub(r"[^A-Za-z0-9]+", "_", system).strip("_")[:40]
    digest = hashlib.sha256(system.encode(errors="replace")).hexdigest()
    return study / FOLDER / f"{readable}-{digest[:8]}"


def folders_of(study: Path, system: str, renamed: Mapping[str, str]) -> list[Path]:
    """List the folders of all of a file system's names. New files go into the first."""
    shown = renamed.get(system, system)
    names = [system, shown, *(old for old, new in renamed.items() if new == shown)]
    return [folder_of(study, name) for name in dict.fromkeys(names)]


def known_systems(study: Path) -> list[str]:
    """List the names that have telemetry, of those that a folder's name shows in full."""
    folders = sorted((study / FOLDER).glob("*"))
    names = {folder: folder.name.rpartition("-")[0] for folder in folders}
    spellings = ((at, name.replace("_", mark)) for at, name in names.items() for mark in "_-. ")
    return [name for folder, name in spellings if folder_of(study, name) == folder]


def withdrawn_in(folder: Path) -> list[Path]:
    """List one file system's files that are kept but not in use. Their names stay taken."""
    study = folder.parents[len(FOLDER.parts)]
    return [study / file for file in withdrawn(study) if (study / file).parent == folder]


def _in_use(folder: Path, name: re.Pattern[str]) -> list[Path]:
    paths = {*folder.iterdir()}.difference(withdrawn_in(folder)) if folder.is_dir() else ()
    return sorted(path for path in paths if name.fullmatch(path.name))


def files_in(folder: Path) -> list[Path]:
    """List one file system's files, in the order of import."""
    return _in_use(folder, NAME)


def kept_files(study: Path) -> list[str]:
    """List the files of all file systems, as paths from the study folder."""
    folders = sorted((study / FOLDER).glob("*"))
    return [str(path.relative_to(study)) for folder in folders for path in files_in(folder)]


def job_files_in(folder: Path) -> list[Path]:
    """List one file system's snapshots of job_stats, by time."""
    return _in_use(folder, JOBS_NAME)


def load_files(study: Path) -> list[str]:
    """List every file that `loaders.load_on` may read, as paths from the study folder."""
    folders = sorted((study / FOLDER).glob("*"))
    of_jobs = [str(path.relative_to(study)) for own in folders for path in job_files_in(own)]
    return [*kept_files(study), *of_jobs]
