"""Which kept files each `import` command added."""

import contextlib
import hashlib
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from burstlab.base.publish import publish
from burstlab.formats.documents import encode, read_document
from burstlab.formats.plan import IMPORTED, SYNTHETIC
from burstlab.ledger.withdrawals import FOLDER, FORMAT_VERSION

_OF_IMPORTS = (
    *(f"[!_]*/*-{design}/[!.]*.h5" for design in (IMPORTED, SYNTHETIC)),
    *(f"{folder}/[!.]*" for folder in ("_darshan", "_iostat", "_observations", "_tools")),
    *("_telemetry/*/[!.]*", "_topology/imported-*"),
)
_CENSUSES = "_census/[!.]*"
"""No import adds one, but it can be withdrawn like any."""


@dataclass(frozen=True)
class Import:
    name: str
    """The number of its receipt; or without one, a short checksum."""
    time: float
    files: list[str]
    """From the study folder."""


def _files(study: Path, *patterns: str) -> set[str]:
    paths = (path for pattern in patterns for path in (study / "measurements").glob(pattern))
    return {path.relative_to(study).as_posix() for path in paths}


def _receipts(study: Path) -> dict[int, Path]:
    paths = sorted((study / FOLDER).glob(f"import-{'[0-9]' * 6}.json"))
    return {int(path.stem.partition("-")[2]): path for path in paths}


@contextlib.contextmanager
def with_receipt(study: Path) -> Iterator[None]:
    """Record the files that appear during the block as one import, however it ends."""
    before = _files(study, *_OF_IMPORTS)
    try:
        yield
    finally:
        with contextlib.suppress(OSError):  # Without a receipt, the files are listed one by one.
            if added := sorted(_files(study, *_OF_IMPORTS) - before):
                name = f"import-{max(_receipts(study), default=0) + 1:06d}.json"
                receipt = {"format_version": FORMAT_VERSION, "time": time.time(), "files": added}
                publish(study / FOLDER / name, encode(receipt))


def list_imports(study: Path) -> list[Import]:
    """List the imports, oldest first. Of the files that have no receipt, as after a kill, each is
    an import by itself, and so is each experiment's folder of runs."""
    left, imports = _files(study, *_OF_IMPORTS, _CENSUSES), []
    # A name can come again if its file was moved away, and then the later receipt has it.
    for number, path in reversed(_receipts(study).items()):
        receipt = read_document(path)
        if files := [file for file in receipt.get("files", ()) if file in left]:
            imports.append(Import(str(number), receipt["time"], files))
            left.difference_update(files)
    together = defaultdict(list)
    for file in sorted(left):
        together[file.rpartition("/")[0] if file.endswith(".h5") else file].append(file)
    for place, files in together.items():
        name = f"x{hashlib.sha256(place.encode(errors='replace')).hexdigest()[:7]}"
        imports.append(Import(name, max((study / file).stat().st_mtime for file in files), files))
    return sorted(imports, key=lambda own: own.time)
