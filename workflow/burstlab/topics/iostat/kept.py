"""Where a study keeps its iostat recordings."""

from pathlib import Path

from burstlab.ledger.kept import KeptFolder

FOLDER = KeptFolder("_iostat", "[!.]*.npz")
kept_files = FOLDER.files


def of_origin(study: Path, origin: str) -> list[str]:
    """List the files of the recording that begins with the report of this digest."""
    return [name for name in kept_files(study) if f"/{origin}-" in name]
