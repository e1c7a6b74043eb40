"""Where a study keeps its iostat recordings."""

from pathlib import Path

from burstlab.ledger.kept import files_like

FOLDER = Path("measurements/_iostat")
SUFFIX = ".npz"


def kept_files(study: Path) -> list[str]:
    """From the study folder."""
    return files_like(study, FOLDER, f"[!.]*{SUFFIX}")
