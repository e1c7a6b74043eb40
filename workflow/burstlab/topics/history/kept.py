"""Where a study keeps imported observations: a file for each import, never changed."""

from pathlib import Path

from burstlab.base.errors import UserError
from burstlab.base.publish import publish
from burstlab.ledger.kept import files_like

FOLDER = Path("measurements/_observations")


def kept_files(study: Path, kind: str) -> list[str]:
    """From the study folder, oldest first. `kind` is `Study.imports`, or `*` for any."""
    return files_like(study, FOLDER, f"{'[0-9]' * 6}-{kind}.csv.gz")


def keep(study: Path, kind: str, known: list[str], content: bytes) -> None:
    """`known` is what `kept_files` gave when the content was checked against the study."""
    number = int(Path(known[-1]).name[:6]) + 1 if known else 1
    try:
        publish(study / FOLDER / f"{number:06d}-{kind}.csv.gz", content)
    except FileExistsError:
        raise UserError(
            f"another import added to {study} just now, so this one added nothing; run it again"
        ) from None
