"""Where a study keeps its iostat recordings."""

from pathlib import Path

FOLDER = Path("measurements/_iostat")
SUFFIX = ".npz"


def kept_files(study: Path) -> list[str]:
    """From the study folder."""
    names = (
        sorted(it.name for it in (study / FOLDER).iterdir()) if (study / FOLDER).is_dir() else []
    )
    return [str(FOLDER / it) for it in names if it.endswith(SUFFIX) and it[0] != "."]
