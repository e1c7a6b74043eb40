"""Where a study keeps what it took from Darshan logs, from `sacct` and from maps of projects."""

import secrets
from pathlib import Path

from burstlab.base.publish import publish
from burstlab.ledger.kept import files_like

FOLDER = Path("measurements/_darshan")
LOGS, SACCT, PROJECTS = "logs", "sacct", "projects"


def kept_files(study: Path, kind: str = "*") -> list[str]:
    """From the study folder, oldest first."""
    return files_like(study, FOLDER, f"{'[0-9]' * 8}-*-{kind}.jsonl.gz")


def analysed_files(study: Path) -> list[str]:
    """None until there is a log."""
    return kept_files(study) if kept_files(study, LOGS) else []


def keep(study: Path, kind: str, content: bytes) -> None:
    """Two imports at once may both keep a log. Readers count it once."""
    number = max((int(Path(it).name[:8]) for it in kept_files(study)), default=0) + 1
    publish(study / FOLDER / f"{number:08d}-{secrets.token_hex(4)}-{kind}.jsonl.gz", content)
