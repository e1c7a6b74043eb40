"""Which kept files each `import` command added."""

import contextlib
import hashlib
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from burstlab.base.publish import publish
from burstlab.formats.documents import encode, read_document
from burstlab.formats.plan import IMPORTED, JOB_RECORD, JOBS_FOLDER, SYNTHETIC
from burstlab.ledger.withdrawals import FOLDER, FORMAT_VERSION

_OF_IMPORTS = (
    *(f"[!_]*/*-{design}/[!.]*.h5" for design in (IMPORTED, SYNTHETIC)),
    *(f"{folder}/[!.]*" for folder in ("_darshan", "_iostat", "_observations", "_tools")),
    *("_telemetry/*/[!.]*", "_topology/imported-*"),
)
_CENSUSES = "_census/[!.]*"
"""No import adds one, but it can be withdrawn like any."""
_MEASURED = ("[!_]*/*/[!.]*.h5", f"{JOBS_FOLDER}/[0-9]*/{JOB_RECORD}")
"""These are part of an import only if they came from another study."""


@dataclass(frozen=True)
class Import:
    name: str
    """The number of its receipt; or without one, a short checksum."""
    time: float
    files: list[str]
    """From the study folder."""
    study: str = ""
    """Of a join: the name of the other study's folder."""


def _files(study: Path, *patterns: str) -> set[str]:
    paths = (path for pattern in patterns for path in (study / "measurements").glob(pattern))
    return {path.relative_to(study).as_posix() for path in paths}


def _receipts(study: Path) -> dict[int, Path]:
    paths = sorted((study / FOLDER).glob(f"import-{'[0-9]' * 6}.json"))
    return {int(path.stem.partition("-")[2]): path for path in paths}


def imported_files(study: Path) -> set[str]:
    """Return the kept files other than measured runs and jobs, in use or not."""
    return _files(study, *_OF_IMPORTS, _CENSUSES, "_topology/*")


def can_be_withdrawn(file: str) -> bool:
    """A topology from the config or from Slurm gives way to the next one instead."""
    return not file.startswith("measurements/_topology/") or "/imported-" in file


def add_receipt(study: Path, files: Sequence[str], /, **about: str) -> int:
    """Record these files as one import, and return its number."""
    number = max(_receipts(study), default=0) + 1
    receipt = {"format_version": FORMAT_VERSION, "time": time.time(), "files": [*files], **about}
    publish(study / FOLDER / f"import-{number:06d}.json", encode(receipt))
    return number


def add_join(study: Path, files: Sequence[str], other: str) -> None:
    """Record a join before it writes, since nothing else tells its runs from the study's own.

    It takes in what the last join of the same study wrote, if that was cut short."""
    receipts = map(read_document, reversed(_receipts(study).values()))
    planned: list[str] = next((own["files"] for own in receipts if own.get("study") == other), [])
    written = [file for file in planned if (study / file).exists()]
    resumes = written != planned
    if files:
        add_receipt(study, [*written, *files] if resumes else files, study=other)


@contextlib.contextmanager
def with_receipt(study: Path) -> Iterator[None]:
    """Record the files that appear during the block as one import, however it ends."""
    before, earlier = _files(study, *_OF_IMPORTS), _receipts(study)
    try:
        yield
    finally:
        with contextlib.suppress(OSError):  # Without a receipt, the files are listed one by one.
            for number in _receipts(study).keys() - earlier.keys():
                before.update(read_document(_receipts(study)[number]).get("files", ()))
            if added := sorted(_files(study, *_OF_IMPORTS) - before):
                add_receipt(study, added)


def list_imports(study: Path) -> list[Import]:
    """List the imports, oldest first. Of the files that have no receipt, as after a kill, each is
    an import by itself, and so is each experiment's folder of runs."""
    left, imports = _files(study, *_OF_IMPORTS, _CENSUSES, *_MEASURED), []
    # A name can come again if its file was moved away, and then the later receipt has it.
    for number, path in reversed(_receipts(study).items()):
        receipt = read_document(path)
        if files := [file for file in receipt.get("files", ()) if file in left]:
            imports.append(Import(str(number), receipt["time"], files, receipt.get("study", "")))
            left.difference_update(files)
    together = defaultdict(list)
    for file in sorted(left & _files(study, *_OF_IMPORTS, _CENSUSES)):
        together[file.rpartition("/")[0] if file.endswith(".h5") else file].append(file)
    for place, files in together.items():
        name = f"x{hashlib.sha256(place.encode(errors='replace')).hexdigest()[:7]}"
        imports.append(Import(name, max((study / file).stat().st_mtime for file in files), files))
    return sorted(imports, key=lambda own: own.time)
