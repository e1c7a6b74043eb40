"""Where a study keeps its censuses."""

from pathlib import Path

from burstlab.ledger.kept import files_like

FOLDER = Path("measurements/_census")
WHOLE, PARTIAL = ".whole.json.gz", ".partial.json.gz"


def kept_files(study: Path) -> list[str]:
    """Oldest first, from the study folder. Those that were cut short are among them."""
    return files_like(study, FOLDER, f"[!.]*{WHOLE}", f"[!.]*{PARTIAL}")
