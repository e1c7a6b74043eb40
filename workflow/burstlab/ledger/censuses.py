"""Where a study keeps its censuses."""

from pathlib import Path

FOLDER = Path("measurements/_census")
WHOLE, PARTIAL = ".whole.json.gz", ".partial.json.gz"


def kept_files(study: Path) -> list[str]:
    """Oldest first, from the study folder. Those that were cut short are among them."""
    names = (
        sorted(it.name for it in (study / FOLDER).iterdir()) if (study / FOLDER).is_dir() else []
    )
    return [str(FOLDER / it) for it in names if it.endswith((WHOLE, PARTIAL)) and it[0] != "."]
